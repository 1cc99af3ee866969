"""Valid rows on which a plain reading of a method would give a wrong number."""

from dataclasses import replace

import numpy as np
import pytest

from benchledger.analysis.analyse import analyse
from benchledger.analysis.breakdowns import flipped_items
from benchledger.analysis.power import needs
from tests.support.rounds import ERROR, messages, results_of, round_of, scored

COUNT = {"x": {"better": "lower"}}
TIME = {"x": {"unit": "ms"}}


def claim(expect, margin=None, **keys):
    return {"metric": "x", "arm": "b", "expect": expect, "margin": margin} | keys


def test_tiny_values_are_not_taken_for_rounding():
    before, after = ([[size * i, size * (i + 1)] for i in range(1, 21)] for size in (4e-18, 1e-18))
    found = results_of(("a", scored(before)), ("b", scored(after)), metrics=COUNT)["x/b/a"]
    assert (found.verdict, found.noise_floor_basis) == ("improved", "repeats")
    assert found.delta / 1e-18 == pytest.approx(-33)


def test_repeats_that_agree_are_deterministic_however_their_mean_rounds():
    level = results_of(("a", scored([[1e9 + 0.1] * 3, [0.1] * 3])), metrics=COUNT)["x/a"]
    assert level.noise_floor_basis == "deterministic"


def test_times_that_are_all_zero_get_no_invented_limit():
    level = results_of(("a", scored([0.0] * 9)), metrics=TIME)["x/a"]
    assert (level.arm_value, level.low, level.high) == (0, 0, 0)


def test_runs_that_only_share_a_median_are_not_deterministic():
    runs = ("a", scored([[4, 5, 5, 5, 9]])), ("a", scored([[3, 5, 5, 6, 7]]))
    level = results_of(*runs, metrics=TIME)["x/a"]
    assert (level.noise_floor, level.noise_floor_basis) == (0, "runs")


@pytest.mark.parametrize("summary", ["mean", "p50"])
def test_clusters_widen_the_level_of_a_timing(summary):
    rows = scored([100 + 10 * (i // 20) + i % 3 for i in range(120)], g=lambda i: str(i // 20))
    metrics = {"x": {"unit": "ms", "summary": summary}}
    alone = results_of(("a", rows), metrics=metrics)["x/a"]
    grouped = results_of(("a", rows), metrics=metrics, cluster="g")["x/a"]
    assert grouped.arm_value == alone.arm_value
    assert grouped.high - grouped.low > 2 * (alone.high - alone.low)


def test_a_tail_that_one_cluster_moved_is_inconclusive():
    times = np.linspace(100, 101, 300)
    slowed = times * np.where(np.arange(300) < 50, 3, 1)
    runs = [
        (arm, scored(values.tolist(), g=lambda i: str(i // 50)))
        for arm, values in (("a", times), ("b", slowed))
    ]
    metrics = {"x": {"unit": "ms", "summary": "p95"}}
    assert results_of(*runs, metrics=metrics)["x/b/a"].verdict == "regressed"
    found = results_of(*runs, metrics=metrics, cluster="g")["x/b/a"]
    assert found.verdict == "inconclusive" and "too few groups" in messages(found, "clusters")


def test_a_workload_that_often_fails_is_not_no_worse_because_it_typically_passes():
    runs = ("a", scored([[0.9] * 40])), ("b", scored([[0.9] * 34 + [0] * 6]))
    found = results_of(*runs, claims={"c": claim("no-worse", 0.05)})["c"]
    assert (found.low, found.held, found.verdict) == (0, False, "inconclusive")
    assert "means are not" in messages(found, "verdict")


def test_filling_an_exact_count_keeps_its_unit():
    runs = ("a", scored([[1200] * 9 + [ERROR]])), ("b", scored([[300] * 10]))
    found = results_of(*runs, metrics=COUNT)["x/b/a"]
    assert [other.value for other in found.alternatives] == [found.delta] == [-900]


def test_a_drift_of_one_byte_does_not_explain_a_halving():
    sizes = (("a", 1_000_000), ("b", 500_000), ("a", 1_000_001))
    found = results_of(*((arm, scored([[n] * 6])) for arm, n in sizes), metrics=COUNT)["x/b/a"]
    assert found.verdict == "improved" and "drifted" in messages(found, "drift")


def test_a_count_exactly_on_its_margin_holds_among_other_claims():
    claims = {"c": claim("no-worse", "29%"), "d": claim("regressed")}
    runs = ("a", scored([[100] * 3])), ("b", scored([[129] * 3]))
    assert results_of(*runs, metrics=COUNT, claims=claims)["c"].held


def test_a_margin_in_milliseconds_is_not_applied_to_a_ratio_of_ratios():
    def times(*factors):
        return scored(
            [(100 + i) * factors[i % 2] + i % 3 for i in range(40)], t=lambda i: str(i % 2)
        )

    sides = {"between": [{"t": "0"}, {"t": "1"}], "against": "a"}
    claims = {"c": claim("no-worse", 5, **sides)}
    found = results_of(("a", times(1, 1)), ("b", times(3, 1.01)), metrics=TIME, claims=claims)["c"]
    assert not found.held and "write it with `%`" in messages(found, "verdict")


def test_drift_between_two_leaders_leaves_their_levels_standing():
    passes = (("a", 10), ("b", 80), ("c", 82), ("a", 22))
    results = results_of(*((arm, scored([1] * n + [0] * (100 - n))) for arm, n in passes))
    assert [results[name].verdict for name in ("x/c/a", "x/c/b")] == ["improved", "invalid"]
    assert results["x/c"].verdict is None


def calibrated(factor, **keys):
    runs = ("a", scored(range(100, 140))), ("b", scored([n + 2 + n % 2 for n in range(100, 140)]))
    round_ = round_of(*runs, metrics={"x": COUNT["x"] | {"estimated": True}}, **keys)
    plan = round_.plan.model_copy(update={"calibration": {"x": {"a": 1.0, "b": factor}}})
    return replace(round_, plan=plan)


def test_a_margin_or_a_contract_that_only_the_raw_estimate_meets_warns():
    keys = {"claims": {"c": claim("no-worse", "10%")}, "contract": [{"metric": "x", "max": 130}]}
    results = {result.id: result for result in analyse(calibrated(1.25, **keys)).results}
    assert "Calibrated, the result is not no-worse" in messages(results["c"], "calibrated")
    assert "but 152.5 calibrated" in messages(results["x/b"], "contract")


def test_flipped_items_agree_with_a_result_that_calibration_reversed():
    round_ = calibrated(0.5)
    found = analyse(round_).results[0]
    assert flipped_items(round_, [found])[0]["gained"].sum() == found.flips.gained == 40


def test_a_plan_for_a_tail_never_asks_for_fewer_items_than_a_tail_needs():
    runs = [(arm, scored(np.linspace(n, n + 1, 100).tolist())) for arm, n in (("a", 99), ("b", 50))]
    round_ = round_of(*runs, metrics={"x": {"unit": "ms", "summary": "p95"}})
    assert needs(round_, analyse(round_).results, None, None)[0].options[0].count == 72


def test_two_slices_of_a_timing_say_that_they_compare_geometric_means():
    rows = scored([10, 1, 1000, 100], t=lambda i: str(i % 2))
    found = results_of(("a", rows), metrics=TIME, slices=["t"])["x/a[t=0|t=1]"]
    assert (found.summary, found.arm_value) == ("geometric mean", pytest.approx(100))


def test_items_without_their_cluster_are_not_silently_independent():
    rows = scored([0, 1] * 6, g=lambda i: None if i < 3 else str(i % 2))
    level = results_of(("a", rows), cluster="g")["x/a"]
    assert "No g is known for 3 items" in messages(level, "clusters")


def test_a_workload_is_not_asked_for_the_repeats_that_it_has():
    runs = ("a", scored([list(range(6))])), ("b", scored([list(range(9))]))
    assert "repeats" not in messages(results_of(*runs, metrics=COUNT)["x/b/a"], "noise-floor")


@pytest.mark.parametrize("metrics", [COUNT, TIME])
def test_the_largest_float_as_a_sentinel_is_unmeasured_and_spoils_no_other_arm(metrics):
    runs = ("a", scored([1, 1.7e308, 3])), ("b", scored([1, 2, 3])), ("a", scored([1, 2, 1.7e308]))
    results = results_of(*runs, metrics=metrics)
    assert (results["x/b/a"].delta, results["x/b"].arm_value) == (None, 2)
    assert "beyond 1e100" in messages(results["x/a"], "unmeasured")
