"""What a person sees without asking for more."""

import re
import shlex

from click import unstyle

from benchledger import compare
from benchledger.cli.main import main
from benchledger.report.layout import sections_text
from benchledger.report.summary import screen_sections
from tests.support.chance import around, solves
from tests.support.lab import SHARE, THREE_RUNS, errored, rows

METRICS = {
    "correct": SHARE,
    "overlap": SHARE,
    "cost": {"better": "lower", "unit": "usd"},
    "tokens": {"better": "lower"},
    "ms": {"unit": "ms"},
}


def five_metrics(run, skill):
    return rows(
        60,
        correct=lambda i: solves(i, skill, run),
        overlap=lambda i: solves(i, skill, run + 7) / 2,
        cost=lambda i: around(0.002, run, i),
        tokens=lambda i: around(500, run + 3, i),
        ms=lambda i: around(80, run + 5, i),
    )


def test_five_metrics_with_errors_fit_a_screen_whose_next_command_works(lab):
    lab.declare(
        order=THREE_RUNS,
        metrics=METRICS,
        question="Does it help?",
        qualifier="Short questions only.",
    )
    lab.run(five_metrics(0, 0.3), errored(five_metrics(1, 0.8), {3}), five_metrics(2, 0.3))
    screen = lab.repo.bench("show", "trial").stdout
    assert len(screen.splitlines()) <= 24 and max(map(len, screen.splitlines())) <= 100
    assert all(metric in screen for metric in METRICS) and "1 of 60 trials of new errored" in screen
    lab.repo.bench(*shlex.split(re.search("Next: `bench (.*?)`", screen)[1]))

    everything = " ".join(lab.repo.bench("show", "trial", "--all").stdout.split())
    results = lab.results().values()
    assert all(caveat["message"] in everything for r in results for caveat in r["caveats"])


def test_a_cost_is_lower_on_items_and_never_gained(lab):
    old, new = (rows(20, cost=lambda i, n=n: n + i) for n in (10, 5))
    files = (lab.save_rows(name, table) for name, table in (("a.jsonl", old), ("b.jsonl", new)))
    screen = lab.repo.bench("compare", *files, "--lower-is-better").stdout
    assert "lower on 20" in screen and "gained" not in screen


def test_a_passing_gate_has_a_line_for_each_finding_and_a_total(lab):
    round_id = lab.declare().honest_run()
    for slug in ("first", "second"):
        lab.finding({"gain": (round_id, "gain", "improved")}, slug)
    assert lab.repo.bench("publish-gate").stdout.splitlines() == [
        "finding first: passes",
        "finding second: passes",
        "ledger: passes",
        "The gate passes: 0 blocks, 0 warnings, 0 waived checks.",
    ]
    assert "pass sealed:" in lab.repo.bench("publish-gate", "--all").stdout


def test_help_lists_every_command_with_its_whole_sentence(repo):
    listed = " ".join(repo.bench("--help").stdout.split())
    for name, command in main.commands.items():
        sentence = " ".join(command.help.split()).partition(". ")[0]
        assert command.hidden or f"{name} {sentence}" in listed


def test_an_audit_gives_up_its_table_to_fit_beside_errata_and_another_analysis(lab):
    keys = {"metrics": {name: METRICS[name] for name in ("correct", "cost", "tokens")}}
    lab.declare(**keys, question="Does it help?")
    lab.run(five_metrics(0, 0.3), five_metrics(1, 0.8), five_metrics(2, 0.3))
    lab.write("errata.csv", "item,reason\nq059,Two answers are right\n")
    lab.config["datasets"]["questions"]["errata"] = "errata.csv"
    lab.save()
    lab.bench("reanalyse", "trial")
    labels = lab.save_rows("labels.jsonl", rows(40, arm="new", label=1))
    lab.bench("audit", "record", "trial", labels, "--by", "a model")
    screen = lab.bench("show", "trial").stdout
    assert len(screen.splitlines()) <= 24
    assert "of 40 labels. No correction" in " ".join(screen.split())
    everything = " ".join(lab.bench("show", "trial", "--all").stdout.split())
    assert "false passes" in everything
    assert everything.count("leave out 1 item.") == 1 < everything.count("Without the errata")


def test_each_qualifier_is_shown_with_its_results_even_inside_a_longer_one():
    outcome = compare({"old": [0, 1] * 20, "new": [1] * 40})
    gain, *levels = outcome.results
    results = (
        gain.replace(qualifier="Not only short questions."),
        *(level.replace(qualifier="short questions.") for level in levels),
    )
    screen = unstyle(sections_text(screen_sections(outcome.replace(results=results))))
    assert "Qualifier of score/new/old: Not only short questions." in screen
    assert "Qualifier of score/old, score/new: short questions." in screen
