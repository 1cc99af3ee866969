"""Pooled rounds at different levels. No arm is better."""

import pytest

from benchledger.analysis.analyse import analyse
from benchledger.ledger.round import Round
from benchledger.plans.plan import TopUp
from tests.support.rounds import ERROR, SHARE, messages, round_of

PASSES = SHARE, lambda i, source: float(i % 10 < 2 + 6 * source)
GAPS = {"better": "lower"}, lambda i, source: i % 10 - 5 + 100 * source
TIMES = {"unit": "ms"}, lambda i, source: (100 + i % 10) * (1 + source)


def pooled(orders, metric, score, unit):
    """`orders` has a letter for each run, and a space between rounds."""
    runs = [(source, arm) for source, order in enumerate(orders.split()) for arm in order]
    tables = [
        (arm, [{"item": f"q{i * (unit == 'item')}", "x": score(i, source)} for i in range(60)])
        for source, arm in runs
    ]
    whole = round_of(*tables, metrics={"x": metric}, unit=unit)
    schedule = [
        run.model_copy(update={"source": source})
        for run, (source, _) in zip(whole.plan.schedule, runs, strict=True)
    ]
    plan = whole.plan.model_copy(update={"schedule": schedule, "derived_from": ("a", "b")})
    return {r.id: r for r in analyse(Round(plan, whole.items, whole.runs)).results}


@pytest.mark.parametrize(
    ("orders", "kind", "unit"),
    [
        *(("aabaa bbabab", kind, "item") for kind in (PASSES, GAPS, TIMES)),
        *(("aba aba", kind, "trial") for kind in (PASSES, GAPS)),
        ("aabaa bbabab", TIMES, "trial"),
    ],
)
def test_a_rounds_level_is_no_part_of_the_difference(orders, kind, unit):
    assert pooled(orders, *kind, unit)["x/b/a"].delta == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("kind", [PASSES, GAPS])
def test_unlike_shares_of_a_workloads_trials_are_refused_where_they_would_mislead(kind):
    result = pooled("aabaa bbabab", *kind, "trial")["x/b/a"]
    assert result.delta is None and "side by side" in messages(result, "unmeasured")


def test_an_arm_that_ran_most_on_the_fast_machine_does_not_rank_first():
    results = pooled("abc" + "b" * 12 + " abc" + "ac" * 12, *TIMES, "trial")
    assert [(r.rank.best, r.rank.worst) for r in results.values() if r.rank] == [(1, 3)] * 3


def test_a_workload_that_is_negative_only_in_an_earlier_sitting_keeps_its_later_ratio():
    def run(arm, level, *more):
        return arm, [{"item": "q"} | row for row in (*({"x": level + i} for i in range(9)), *more)]

    runs = run("a", -20), run("b", -30), run("a", -21), run("a", 96), run("c", 46, ERROR)
    whole = round_of(*runs, metrics={"x": {"better": "lower"}}, unit="trial")
    schedule = [run.replace(source=int(run.position > 3)) for run in whole.plan.schedule]
    plan = whole.plan.replace(schedule=schedule, top_up=TopUp(rounds=("first",)))
    results = {r.id: r for r in analyse(Round(plan, whole.items, whole.runs)).results}
    earlier, later = results["x/b/a"], results["x/c/a"]
    assert (earlier.scale, earlier.delta) == ("absolute", pytest.approx(-9.5, abs=0.5))
    assert (later.scale, later.delta) == ("relative", pytest.approx(-0.5))
