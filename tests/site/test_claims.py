"""A page's picture is of what it claims, and each sentence on it is true."""

import re

import pytest

from benchledger.analysis.stopping import fifths_of
from tests.support.lab import GAIN, SHARE, Lab, passing, rows
from tests.support.repo import Repo
from tests.support.showcase import add_dataset, cite, latest, mentions, round_words, words

PRESETS = {"tiny": (18, 0.0004), "fast": (47, 0.003), "slow": (40, 0.02), "best": (49, 0.2)}
TIME = {"unit": "ms"}


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    """One project with each kind of claim, and its site. It is only to be read."""
    lab = Lab(Repo(tmp_path_factory.mktemp("claims")), 60, workers=lambda n: 4 ** (n % 3))
    for add in (
        _add_presets,
        _add_a_curve,
        _add_a_missed_target,
        _add_a_suite,
        _add_a_stop,
        _add_a_grid,
        _add_formulas,
    ):
        add(lab)
    lab.bench("site")
    return lab


def _add_presets(lab):
    arms = {name: {"params": {"depth": n}} for n, name in enumerate(PRESETS)}
    metrics = {"correct": SHARE, "cost_usd": {"better": "lower", "unit": "usd"}, "latency": TIME}
    keys = {"arms": arms, "baseline": "tiny", "metrics": metrics, "claims": None}
    runs = [
        passing(solved, cost_usd=cost, latency=lambda n, cost=cost: 100 + n + 9000 * cost)
        for solved, cost in PRESETS.values()
    ]
    lab.declare("presets", order=[*arms, "tiny"], **keys)
    name = lab.run(*runs, runs[0], name="presets")
    evidence = {
        "board": (name, "ranking/correct"),
        "time": (name, "latency/fast/tiny", "regressed"),
        "fast": (name, "correct/fast"),
    }
    lab.finding(
        evidence,
        "presets",
        waive={"noise-floor": "It is exact."},
        summary="The fast preset solves {{ fast.value }}.",
    )
    lab.write("config.json", '{"search": {"depth": 1}}')
    lab.bench("new", "decision", "default", "--from", "presets")
    lock = "locks: [{file: config.json, key: search.depth, value: 1}]"
    lab.edit("ledger/decisions/default.md", "locks: []", lock)
    lab.repo.decision("dropped", "status: superseded")


def _add_a_curve(lab):
    def timed(serial, parallel):
        return rows(60, latency=lambda n: serial + parallel / 4 ** (n % 3) + n / 20)

    gain = GAIN | {"metric": "latency", "expect": "inconclusive"}
    keys = {"metrics": {"latency": TIME}, "claims": {"gain": gain}, "order": ["old", "new", "old"]}
    lab.declare("curve", axis="workers", **keys)
    lab.run(timed(100, 0), timed(2, 400), timed(100, 0), name="curve")
    cite(lab, "curve", "curve", status="exploratory")


def _add_a_missed_target(lab):
    def timed(ratio):
        return rows(60, latency=lambda n: (50 + n) * ratio(n))

    gain = GAIN | {"metric": "latency", "expect": "no-worse", "margin": "100%"}
    keys = {"metrics": {"latency": TIME}, "claims": {"gain": gain}, "order": ["old", "new", "old"]}
    lab.declare("target", **keys)
    before = timed(lambda n: 1)
    for ratio in (lambda n: 1.5, lambda n: 1.1 + n / 37):
        lab.write("system.txt", f"{ratio(1)}\n")
        lab.commit()
        lab.run(before, timed(ratio), before, name="target")
    cite(lab, "target", "target", status="exploratory")


def _add_a_suite(lab):
    for name in ("chat", "notes"):
        add_dataset(lab, name, [{"id": f"{name}-{n}"} for n in range(20)])
    arms = {"old": {}, "mid": {"params": {"n": 1}}, "new": {"params": {"n": 2}}}
    lab.declare("suite", dataset=["chat", "notes"], arms=arms, claims=None, order=[*arms, "old"])
    scores = [
        passing(solved + extra, 20, item=f"{name}-{{}}".format)
        for solved in (4, 6, 15, 4)
        for name, extra in (("chat", 0), ("notes", 2))
    ]
    lab.run(*scores, name="suite")
    cite(lab, "suite", "suite", "correct/new/old", "improved")
    cite(lab, "mistake", "suite", "correct/mid/old", status="withdrawn")


def _add_a_stop(lab):
    ids = [f"m{n}" for n in range(100)]
    add_dataset(lab, "many", [{"id": item} for item in ids])
    first, *_, last = fifths_of(ids)
    lab.declare("early", dataset="many", stop="early")
    old, new = ([{"item": item, "correct": score} for item in first] for score in (0, 1))
    lab.run(old, new, old, name="early")
    excluded = "".join(f"{item},Ambiguous\n" for item in (*first[:2], *last[:3]))
    lab.write("errata.csv", f"item,reason\n{excluded}")
    lab.config["datasets"]["many"]["errata"] = "errata.csv"
    lab.save()
    lab.bench("reanalyse", "early")
    cite(lab, "early", "early", status="exploratory")


def _add_a_grid(lab):
    keys = {"arms": None, "baseline": None, "claims": None}
    order = [f"k-{k}.prompt-{prompt}" for k in (1, 3, 10) for prompt in ("short", "long")]
    matrix = {"k": [1, 3, 10], "prompt": ["short", "long"]}
    lab.declare("grid", matrix=matrix, order=[*order, order[0]], **keys)
    lab.run(*map(passing, (10, 16, 30, 41, 33, 50, 10)), name="grid")
    cite(lab, "grid", "grid", "ranking/correct", status="exploratory")


def _add_formulas(lab):
    def guessed(right):
        def guess(n):
            return n % 2 if n < right else 1

        return rows(60, label=lambda n: n % 2, guess=guess, odds=lambda n: guess(n) + n * 7 % 9 / 5)

    metrics = {"f1": {"formula": "f1(guess, label)"}, "auc": {"formula": "auc(odds, label)"}}
    arms = {"old": {"params": {"filter": 1}}, "new": {"params": {"filter": 2}}}
    lab.declare("spam", arms=arms, metrics=metrics, claims=None, order=["old", "new", "old"])
    lab.run(guessed(20), guessed(50), guessed(20), name="spam")
    lab.run(guessed(20), guessed(50), guessed(20), name="spam")
    lab.bench("reanalyse", "spam", "--pool")
    for metric in metrics:
        cite(lab, metric, "spam", f"{metric}/new/old", status="exploratory")


def lead_figure(lab, address):
    return re.search("bl-lead-figure.*?</figure>", lab.read(f"public/{address}"), re.S)[0]


def test_a_choice_is_drawn_as_quality_against_cost_with_the_chosen_arm(claims):
    for address in ("decisions/default.html", "findings/presets.html"):
        figure = lead_figure(claims, address)
        assert "correct against cost" in figure and "log scale" in figure
        assert re.search(r"fast: 78.3% · 0.003 usd · 156 ms · chosen, on the front;", figure)
        assert re.search(r"slow: 66.7% [^;]* ms;", figure)
    assert "78.3%" in words(claims, "decisions/default.html").partition("What it rests on")[2]


def test_a_finding_leads_with_the_number_in_its_summary(claims):
    entry = words(claims, "experiments.html"), words(claims, "decisions/default.html")
    assert "81.7%" not in entry[1].partition("What it rests on")[2]
    assert re.search(r"presets 81.7% .* correct: best", entry[0])


def test_a_curve_is_headed_by_its_crossing(claims):
    crossing = "On latency p50, new overtakes old between workers 4 and 16."
    for address in ("index.html", "findings/curve.html", "experiments.html"):
        assert crossing in words(claims, address)
    assert "by workers" in lead_figure(claims, "findings/curve.html")


def test_a_suite_shows_the_cited_arm_and_each_datasets_scores(claims):
    figure = lead_figure(claims, "findings/suite.html")
    assert "new against old" in figure and "mid" not in figure
    assert "20.0% → 75.0%" in figure and "30.0% → 85.0%" in figure
    assert re.search(r"suite \+55.0 points .* new against old", words(claims, "experiments.html"))


def test_a_grid_is_drawn_by_its_factors_and_their_effects_are_listed(claims):
    figure = lead_figure(claims, "findings/grid.html")
    assert "correct by k and prompt" in figure and figure.count("<polyline") == 2
    assert "prompt: long against short 40.6% → 59.4%: +18.9 points" in round_words(claims, "grid")


def test_a_formula_shows_what_lies_behind_it_and_a_pool_its_sittings(claims):
    page = words(claims, "findings/f1.html").partition("The evidence in full")[0]
    assert "new f1 92.3% · precision 85.7%, recall 100.0%" in page
    assert re.search(r"sitting 1, \d{4}-.* sitting 2", page)
    assert "ROC curve" in words(claims, "findings/auc.html")


def test_a_replaced_round_says_so_and_links_to_the_one_that_missed(claims):
    earlier, later = (name for name in claims.rounds() if name.startswith("target/"))
    source = claims.read(f"public/rounds/{earlier}/index.html")
    assert f'rounds/{later}/index.html">a later round' in source
    assert re.search("replaced .* target failed", words(claims, f"rounds/{earlier}/index.html"))
    assert not re.search("bl-good[^>]*>(target )?held", source)
    assert "replaced" not in round_words(claims, "target")
    missed = "target failed : no worse than +100.0%; the interval crosses the target"
    assert missed in words(claims, "findings/target.html")


def test_a_note_on_how_a_change_is_estimated_names_its_metric(claims):
    page = words(claims, "decisions/default.html")
    assert "For latency p50, the change is the median" in page
    assert "The change is the median" not in page


def test_an_early_stop_counts_the_items_that_errata_leave_out(claims):
    page = words(claims, "findings/early.html")
    assert "Stopped early, after 20 of 100 items" in page
    assert latest(claims, "early") in page


def test_no_prompt_of_a_template_and_no_invented_successor_is_published(claims):
    assert "Say what was chosen." in claims.read("ledger/decisions/default.md")
    assert mentions(claims, "Say what was chosen", "A later decision has replaced") == []


def test_a_withdrawn_findings_figure_is_struck_out(claims):
    assert "bl-struck" in lead_figure(claims, "findings/mistake.html")
    assert "bl-struck" not in claims.read("public/findings/suite.html").partition("<article")[2]
