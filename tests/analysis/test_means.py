import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.rounds import SHARE, messages, results_of, scored


def first(n, of):
    return scored([int(i < n) for i in range(of)])


def near(*numbers):
    return pytest.approx(numbers, abs=5e-5)


def test_one_arm_gives_its_level():
    level = results_of(("a", first(47, 52)))["x/a"]
    assert (level.arm_value, level.low, level.high) == near(0.9038, 0.8030, 0.9747)
    assert (level.verdict, level.noise_floor, level.noise_floor_basis) == (None, None, "unmeasured")


def test_three_runs_give_a_floor_and_widen_the_interval():
    found = results_of(("a", first(6, 20)), ("b", first(16, 20)), ("a", first(9, 20)))["x/b/a"]
    assert (found.noise_floor, found.run_variance, found.drift_z) == near(0.15, 0.01125, 1.7321)
    assert (found.delta, found.low, found.high, found.p) == near(0.425, 0.0879, 0.7039, 0.0184)
    assert (found.verdict, found.replicated) == ("improved", ("a",))


def test_ties_leave_room_for_a_failure_that_the_sample_missed():
    found = results_of(("a", first(7, 20)), ("b", first(7, 20)))["x/b/a"]
    assert (found.delta, found.low, found.high, found.p) == near(0, -0.1611, 0.1611, 1)
    assert found.verdict == "inconclusive" and found.resolvable == pytest.approx(0.1611, abs=1e-4)


def test_repeats_are_averaged_within_a_run_and_then_runs():
    runs = [("a", scored([[1, 1, 1, 0], [0] * 4])), ("a", scored([[0, 0], [0, 1]]))]
    assert results_of(*runs)["x/a"].arm_value == ((0.75 + 0) / 2 + (0 + 0.5) / 2) / 2


def test_repeats_give_a_floor_and_pass_rates():
    results = results_of(("a", scored([[1, 0], [1, 1], [0, 0], [0, 1]])))
    level = results["x/a"]
    assert (level.noise_floor_basis, level.noise_floor) == ("repeats", math.sqrt(2 * 0.5 / 16))
    assert [(rate.any, rate.all) for rate in level.pass_rates] == [(0.5, 0.5), (0.75, 0.25)]


def test_improved_follows_the_direction_and_delta_does_not():
    runs = ("a", first(30, 40)), ("b", first(10, 40))
    found = results_of(*runs, metrics={"x": SHARE | {"better": "lower"}})["x/b/a"]
    assert (found.delta, found.verdict, found.flips.gained) == (-0.5, "improved", 20)


def test_an_unbounded_mean_that_does_not_vary_has_no_interval():
    runs = ("a", scored([3, 4, 5])), ("b", scored([4, 5, 6]))
    found = results_of(*runs, metrics={"x": {"better": "higher"}})["x/b/a"]
    assert (found.delta, found.low, found.verdict) == (1, None, "inconclusive")


def test_a_declared_t_interval_has_the_score_interval_beside_it():
    runs = ("a", scored([0.5] * 10)), ("b", scored([0.52, 0.53] * 5))
    found = results_of(*runs, metrics={"x": SHARE | {"interval": "t"}})["x/b/a"]
    (beside,) = found.alternatives
    assert (found.method, found.verdict, beside.name) == ("t", "improved", "score")
    assert beside.low < 0 < found.low


def test_a_gain_confined_to_one_cluster_is_inconclusive():
    runs = [
        (arm, scored([int(i < n) for i in range(60)], g=lambda i: str(i // 10)))
        for arm, n in (("a", 0), ("b", 10))
    ]
    assert results_of(*runs)["x/b/a"].verdict == "improved"
    assert results_of(*runs, cluster="g")["x/b/a"].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("items", "margin", "expect", "held"),
    [
        (200, 0.05, "equivalent", True),
        (20, 0.05, "equivalent", False),
        (20, 0.05, "no-worse", False),
        (200, "10%", "no-worse", True),
        (200, "2%", "no-worse", False),
    ],
)
def test_a_margin_is_met_by_the_interval_and_not_by_a_lack_of_significance(
    items, margin, expect, held
):
    claims = {"c": {"metric": "x", "arm": "b", "expect": expect, "margin": margin}}
    same = first(items // 2, items)
    found = results_of(("a", same), ("b", same), claims=claims)["c"]
    assert (found.held, found.verdict) == (held, "equivalent" if held else "inconclusive")


def test_holm_makes_a_lone_marginal_win_among_several_inconclusive():
    runs = [("a", first(20, 60)), ("b", first(25, 60)), ("c", first(20, 60)), ("d", first(21, 60))]
    assert results_of(*runs[:2])["x/b/a"].verdict == "improved"
    found = results_of(*runs)["x/b/a"]
    assert (found.verdict, found.p_adjusted) == ("inconclusive", pytest.approx(3 * found.p))
    assert "one of 3 comparisons" in messages(found, "verdict")
    claimed = results_of(*runs, claims={"c": {"metric": "x", "arm": "b", "expect": "improved"}})[
        "c"
    ]
    assert claimed.held


def test_drift_spoils_the_levels_and_slices_of_its_metric():
    def run(n):
        return scored([int(i < n) for i in range(60)], g=lambda i: str(i % 6))

    results = results_of(("a", run(19)), ("b", run(34)), ("a", run(33)), slices=["g"])
    assert {result.verdict for result in results.values()} == {"invalid"}


def test_drift_that_is_small_beside_the_effect_only_warns():
    found = results_of(("a", first(5, 100)), ("b", first(90, 100)), ("a", first(16, 100)))["x/b/a"]
    assert found.verdict == "improved" and found.drift_z > 3
    assert [c.severity for c in found.caveats if c.rule == "drift"] == ["warn"]


SCORES = st.one_of(st.sampled_from([0.0, 1.0]), st.floats(0, 1).map(lambda x: round(x, 3)))
CELLS = st.one_of(SCORES, SCORES, SCORES, st.just({"status": "error"}))
PAIRS = st.integers(2, 12).flatmap(
    lambda n: st.tuples(
        *[st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=n, max_size=n)] * 2
    )
)
QUICK = settings(max_examples=60, deadline=None, derandomize=True, database=None)
OPPOSITE = {"improved": "regressed", "regressed": "improved"}


@QUICK
@given(PAIRS, st.sampled_from(["fail", "exclude"]))
def test_swapping_the_arms_mirrors_the_result(pair, errors):
    a, b = ("a", scored(pair[0])), ("b", scored(pair[1]))
    there, back = results_of(a, b, errors=errors)["x/b/a"], results_of(b, a, errors=errors)["x/a/b"]
    assert back.verdict == OPPOSITE.get(there.verdict, there.verdict)
    if there.delta is not None:
        mirrored = (-there.delta, -there.high, -there.low, there.p, there.noise_floor)
        assert (back.delta, back.low, back.high, back.p, back.noise_floor) == pytest.approx(
            mirrored
        )


@QUICK
@given(PAIRS, st.randoms(use_true_random=False))
def test_the_order_of_rows_changes_nothing(pair, random):
    runs = [(arm, scored(scores)) for arm, scores in zip("ab", pair, strict=True)]
    shuffled = [(arm, random.sample(rows, len(rows))) for arm, rows in runs]
    assert results_of(*shuffled) == results_of(*runs)


def test_a_near_miss_is_not_rounded_to_its_threshold():
    contract = [{"metric": "x", "arm": "a", "min": 0.94}]
    level = results_of(("a", scored([0.9398, 0.94])), contract=contract)["x/a"]
    assert "is 93.990%, and must be" in messages(level, "contract")


def test_a_percentage_has_no_interval_outside_0_to_100_unless_its_values_are():
    def level(values):
        metrics = {"x": {"better": "higher", "unit": "%"}}
        return results_of(("a", scored(values)), metrics=metrics)["x/a"]

    assert (level([100] * 9 + [80]).high, level([0] * 9 + [20]).low) == (100, 0)
    assert level([-1] + [0] * 8 + [20]).low < 0


def test_one_value_a_run_is_not_exact_and_a_count_in_every_trial_is():
    def change(trials):
        runs = [(arm, scored([[value] * trials])) for arm, value in (("a", 80), ("b", 81)) * 2]
        return results_of(*runs, unit="trial", metrics={"x": {"better": "higher"}})["x/b/a"]

    assert (change(1).method, change(1).verdict) == ("hodges-lehmann", "inconclusive")
    assert (change(3).method, change(3).verdict) == ("exact", "improved")
