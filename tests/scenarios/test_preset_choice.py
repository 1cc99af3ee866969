"""A team picks the default among four presets of a document assistant, and later moves on."""

import re

from benchledger.documents.decisions import then_and_now
from benchledger.documents.library import Library
from benchledger.ledger.workspace import Workspace
from tests.support.chance import around, solves
from tests.support.lab import SHARE, Lab, rows

QUESTIONS = 180
KINDS = ("lookup", "reasoning", "trick")
# For each preset: its skill at each kind of question, and its dollars for one.
PRESETS = {
    "bare": ((0.50, 0.20, 0.55), 0.002),
    "lean": ((0.75, 0.45, 0.70), 0.003),
    "deep": ((0.85, 0.60, 0.28), 0.009),
    "everything": ((0.55, 0.30, 0.50), 0.012),
}
ORDER = [*PRESETS, "lean", "bare"]


def answered(preset, run, progress=0.0):
    skills, dollars = PRESETS[preset]
    return rows(
        QUESTIONS,
        correct=lambda i: solves(i, skills[i % 3] + progress, run),
        cost_usd=lambda i: around(dollars, run, i),
        latency=lambda i: around(dollars * 1000, run, i, spread=0.4),
    )


def marks(matrix, label):
    """For each preset: `*` leads, and `~` is not shown to be behind."""
    return re.findall(r"% ([*~]?)", next(s for s in matrix.splitlines() if label in s))


def test_a_win_inside_the_noise_is_blocked_and_the_cheaper_preset_is_chosen(repo):
    lab = Lab(repo, QUESTIONS, kind=lambda i: KINDS[i % 3], manual=lambda i: f"m{i % 10}")
    lab.declare(
        "presets",
        arms={name: {"params": {"preset": name}} for name in PRESETS},
        baseline="bare",
        model="answerer-1",
        cluster="manual",
        slices=["kind"],
        order=ORDER,
        metrics={
            "correct": SHARE,
            "latency": {"unit": "s", "summary": "p95"},
            "cost_usd": {"better": "lower", "unit": "USD"},
        },
        claims={
            "gain": {"metric": "correct", "arm": "lean", "expect": "improved"},
            "best": {"metric": "correct", "arm": "lean", "against": "deep", "expect": "improved"},
            "cheap": {"metric": "cost_usd", "arm": "lean", "against": "deep", "expect": "improved"},
        },
        contract=[{"metric": "latency", "arm": "lean", "max": 2, "target": True}],
    )
    matrix = lab.run(*(answered(preset, n) for n, preset in enumerate(ORDER)), name="presets")
    shown = repo.bench("show", "presets").stdout
    assert "Pareto front, cheapest first: bare, lean\n" in shown
    assert marks(shown, "all items") == ["", "*", "~", ""]
    assert marks(shown, "kind=reasoning") == ["", "", "*", ""]

    # The top score leads by less than two runs of one preset differ, which is no win.
    lab.finding({"best": (matrix, "best", "improved")}, slug="lean-preset")
    assert lab.gate().blocking == {"noise-floor", "verdict"}
    needs = {need["result"]["id"]: need for need in repo.json("power", "presets")["needs"]}
    more = needs["best"]["options"][0]
    assert more["count"] > 10 * QUESTIONS and more["cost_usd"] > 10

    # What the round does support is enough to decide on.
    evidence = {
        "gain": (matrix, "gain", "improved"),
        "best": (matrix, "best", "inconclusive"),
        "cheap": (matrix, "cheap", "improved"),
        "tricks": (matrix, "correct/deep/bare[kind=trick]", "regressed"),
        "score": (matrix, "correct/lean"),
    }
    quoted = {"rival": {"value": "88%", "source": "A vendor's announcement"}}
    body = "Lean scores {{ score }}, and saves {{ cheap }}. A rival reports {{ rival }}."
    lab.finding(evidence, slug="lean-preset", body=body, quoted=quoted)
    report = lab.gate()
    assert report.passed and "short of its target" in report.says("contract")

    repo.write("settings.toml", '[assistant]\npreset = "lean"\n')
    repo.write(
        "ledger/decisions/default-preset.md",
        """
        ---
        title: Lean is the default
        date: 2026-03-02
        status: accepted
        findings: [lean-preset]
        locks: [{file: settings.toml, key: assistant.preset, value: lean}]
        rejected: [{option: deep, reason: It costs more and falls for trick questions.}]
        deferred: [{option: A preset for each kind of question, reason: It needs a classifier.}]
        ---
        It scored {{ lean-preset/score.value }}.
        """,
    )
    repo.write("README.md", "Accuracy: <!-- bench lean-preset/score.value --><!-- /bench -->\n")
    repo.bench("sync")
    assert lab.gate().passes("decision")

    # The default cannot change behind the decision's back.
    repo.edit("settings.toml", "lean", "deep")
    assert lab.gate().blocking == {"decision"}
    repo.edit("settings.toml", "deep", "lean")

    # Months of work later, the README must move on, while the decision keeps its day's numbers.
    repo.write("system.txt", "2\n")
    later = lab.run(*(answered(p, 10 + n, 0.2) for n, p in enumerate(ORDER)), name="presets")
    lab.finding({"score": (later, "correct/lean")}, slug="today", supersedes=["lean-preset"])
    report = lab.gate()
    assert (report.blocking, report.warning) == ({"numbers"}, {"decision"})
    repo.edit("README.md", "lean-preset/", "today/")
    repo.bench("sync")
    repo.edit("ledger/findings/lean-preset.md", '"current"', "historical")
    report = lab.gate()
    assert report.passed and not report.warning
    assert "84.7%" in repo.read("README.md")
    library = Library(Workspace(repo.root))
    *_, score = then_and_now(library, library.decisions["default-preset"])
    assert (score.then.stored.id, score.now.stored.id) == (matrix, later)
