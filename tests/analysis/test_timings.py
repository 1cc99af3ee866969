from dataclasses import replace

import numpy as np
import pytest

from benchledger.analysis.analyse import analyse
from benchledger.trials.facts import HarnessFacts
from tests.support.rounds import SHARE, messages, results_of, round_of, scored

TIME = {"x": {"unit": "ms"}}


def times(factor, n=30):
    return scored([factor * (100 + 10 * i) for i in range(n)])


def test_repeats_of_one_item_are_a_workload_without_being_told():
    runs = ("a", scored([[100, 102, 104, 106, 108]])), ("b", scored([[90, 91, 93, 95, 101]]))
    found = results_of(*runs, metrics=TIME)["x/b/a"]
    expected = (0.8962 - 1, 0.8491 - 1, 0.9712 - 1, 0.0159)
    assert (found.delta, found.low, found.high, found.p) == pytest.approx(expected, abs=5e-5)
    assert (found.scale, found.baseline_value, found.arm_value) == ("relative", 104, 93)
    assert (found.noise_floor, found.qualifier) == (None, "Only on this workload.")


def test_many_items_give_the_typical_change_per_item():
    found = results_of(("a", times(1)), ("b", times(0.8)), metrics=TIME)["x/b/a"]
    assert (found.delta, found.verdict, found.method) == (pytest.approx(-0.2), "improved", "sign")


def test_runs_that_shift_as_a_whole_hide_a_change_of_that_size():
    found = results_of(("a", times(1)), ("b", times(0.8)), ("a", times(1.1)), metrics=TIME)["x/b/a"]
    assert (found.verdict, found.noise_floor) == ("inconclusive", pytest.approx(0.1))


def test_medians_that_move_against_the_typical_item_are_inconclusive():
    before = [10.0] * 20 + [100.0] + [1000.0] * 20
    after = [9.0] * 20 + [150.0] + [900.0] * 20
    found = results_of(("a", scored(before)), ("b", scored(after)), metrics=TIME)["x/b/a"]
    assert found.high < 0 and found.verdict == "inconclusive"
    assert "the other" in messages(found, "verdict")


def test_a_time_of_zero_is_replaced_in_the_ratio_and_not_in_the_level():
    runs = ("a", scored([4.0] * 7)), ("b", scored([0.0] * 7))
    results = results_of(*runs, metrics=TIME)
    assert (results["x/b/a"].delta, results["x/b"].arm_value) == (pytest.approx(-0.5), 0)
    assert "7 times of exactly 0" in messages(results["x/b/a"], "unmeasured")


def test_a_negative_time_is_unmeasured():
    assert results_of(("a", scored([-1, 2, 3])), metrics=TIME)["x/a"].arm_value is None


def test_a_tail_is_that_of_the_trials_and_not_of_averaged_items():
    trials = np.random.default_rng(0).lognormal(3, 1, (80, 3))
    level = results_of(
        ("a", scored(trials.tolist())), metrics={"x": {"unit": "ms", "summary": "p95"}}
    )
    assert level["x/a"].arm_value == np.quantile(trials, 0.95)
    assert level["x/a"].low <= level["x/a"].arm_value <= level["x/a"].high


@pytest.mark.parametrize(
    ("margin", "held"), [("10%", True), ("4%", False), (25, True), (10, False)]
)
def test_a_margin_on_a_timing_is_relative_or_in_its_unit(margin, held):
    claims = {"c": {"metric": "x", "arm": "b", "expect": "no-worse", "margin": margin}}
    found = results_of(("a", times(1)), ("b", times(1.05)), metrics=TIME, claims=claims)["c"]
    assert (found.held, found.verdict) == (held, "regressed")


def test_each_workload_is_a_comparison_of_its_own():
    def samples(first, second):
        return scored([[first + i for i in range(6)], [second + i for i in range(9)]])

    results = results_of(
        ("a", samples(100, 100)), ("b", samples(50, 200)), metrics=TIME, unit="trial"
    )
    verdicts = {name: r.verdict for name, r in results.items() if r.kind == "difference"}
    assert verdicts == {"x/b/a[item=q000]": "improved", "x/b/a[item=q001]": "regressed"}


def test_none_of_five_against_all_of_five_is_a_difference():
    found = results_of(("a", scored([[0] * 5])), ("b", scored([[1] * 5])), metrics={"x": SHARE})
    assert (found["x/b/a"].method, found["x/b/a"].verdict) == ("newcombe", "improved")


def test_a_count_that_never_varies_is_exact():
    runs = ("a", scored([[12] * 3])), ("b", scored([[3] * 3]))
    found = results_of(*runs, metrics={"x": {"better": "lower", "unit": "calls"}})["x/b/a"]
    assert (found.method, found.delta, found.verdict) == ("exact", -9, "improved")
    assert found.noise_floor_basis == "deterministic"


def test_an_interval_without_width_is_explained():
    tied = results_of(("a", scored([[5.0] * 9])), ("b", scored([[5.0] * 9])), metrics=TIME)
    assert all("the times tie" in messages(result, "verdict") for result in tied.values())
    varied = results_of(("a", times(1)), metrics=TIME)["x/a"]
    assert not messages(varied, "verdict")


def test_a_workload_that_only_errored_is_not_the_headline():
    rows = scored([[{"status": "error"}] * 5, [5.0, 6.0, 7.0, 8.0, 9.0]])
    results = results_of(("a", rows), ("b", rows), metrics=TIME, unit="trial")
    assert list(results)[:2] == ["x/b/a[item=q001]", "x/b/a[item=q000]"]


def test_a_condition_that_every_workload_records_gets_one_remedy():
    def with_warmups(run, warmups):
        facts = HarnessFacts(conditions={f"op{n}.warmups": warmups for n in range(8)})
        return replace(run, record=run.record.replace(harness=facts))

    round_ = round_of(("a", times(1, 8)), ("b", times(2, 8)), metrics=TIME, unit="trial")
    runs = tuple(map(with_warmups, round_.runs, "15"))
    first = analyse(replace(round_, plan=round_.plan.replace(origin="compare"), runs=runs)).results[
        0
    ]
    assert first.verdict == "invalid" and "`--vary '*.warmups'`" in messages(first, "one-variable")
