import pytest

from benchledger.analysis.analyse import analyse
from benchledger.analysis.method_versions import is_change_of_methods
from benchledger.core.phrases import verdict_text
from tests.support.rounds import ERROR, SHARE, messages, results_of, round_of, scored

TIMES = {f"t{n}": {"unit": "ms"} for n in (8, *range(8))}


def timed(factor):
    """Eight items with a main metric and eight others, of which only t0 moves."""
    return [
        {"item": str(i)} | {t: (10 + i) * ((factor + i / 50) if t == "t0" else 1) for t in TIMES}
        for i in range(8)
    ]


def shares(**passes):
    return [{"item": str(i)} | {m: int(i < n) for m, n in passes.items()} for i in range(100)]


def claims(expect, *metrics, **keys):
    return {name: {"metric": name, "arm": "b", "expect": expect, **keys} for name in metrics}


@pytest.mark.parametrize("claimed", [{}, claims("improved", *TIMES)])
def test_a_slowdown_among_eight_metrics_reads_regressed_and_a_gain_keeps_holm(claimed):
    def first_result(*runs):
        results = analyse(round_of(*runs, metrics=TIMES, claims=claimed)).results
        return next(result for result in results if result.metric == "t0")

    harm = first_result(("a", timed(1)), ("b", timed(2.4)))
    assert verdict_text(harm).startswith("regressed; uncorrected") and harm.p_adjusted > 0.05
    assert [c.severity for c in harm.caveats if c.rule == "verdict"] == ["warn"]
    assert harm.publishable_verdict == "inconclusive"
    gain = first_result(("a", timed(2.4)), ("b", timed(1)))
    assert (gain.verdict, gain.uncorrected) == ("inconclusive", False)


def test_tracking_other_metrics_does_not_weaken_the_main_one():
    runs = [("a", shares(x=50, y=50, z=50)), ("b", shares(x=54, y=54, z=50))]
    results = results_of(*runs, metrics=dict.fromkeys("xyz", SHARE))
    main, side = results["x/b/a"], results["y/b/a"]
    assert (main.verdict, main.p_adjusted) == ("improved", main.p)
    assert (side.verdict, side.p_adjusted) == ("inconclusive", 2 * side.p)
    assert side.low > 0 and verdict_text(side) == "inconclusive after Holm's correction"
    recorded = side.model_copy(update={"id": main.id})
    assert is_change_of_methods(2, recorded, main) and not is_change_of_methods(3, recorded, main)
    assert not is_change_of_methods(2, main.model_copy(update={"verdict": "inconclusive"}), main)


def test_a_harm_that_was_the_claim_is_corrected():
    claimed = claims("regressed", *TIMES)
    found = results_of(("a", timed(1)), ("b", timed(2.4)), metrics=TIMES, claims=claimed)["t0"]
    assert (found.verdict, found.held) == ("inconclusive", False)


def test_guardrails_neither_weaken_a_primary_claim_nor_each_other():
    rails = [f"g{n}" for n in range(5)]
    same = dict.fromkeys(rails, 50)
    results = results_of(
        ("a", shares(x=50, **same)),
        ("b", shares(x=55, **same)),
        metrics=dict.fromkeys(["x", *rails], SHARE),
        claims=claims("improved", "x") | claims("no-worse", *rails, margin=0.04),
    )
    assert results["x"].held and results["x"].p_adjusted == results["x"].p > 0.05 / 6
    assert all(results[rail].held and results[rail].p_adjusted > 0.01 for rail in rails)


def test_only_a_smaller_family_excuses_a_claim_that_now_holds():
    claimed = claims("improved", "x") | claims("no-worse", "y", margin=0.04)
    runs = ("a", shares(x=50, y=50)), ("b", shares(x=55, y=50))
    today = results_of(*runs, metrics=dict.fromkeys("xy", SHARE), claims=claimed)["x"]
    edited = today.model_copy(update={"verdict": "inconclusive", "held": False})
    in_one_family = edited.model_copy(update={"p_adjusted": 2 * today.p})
    assert today.held and is_change_of_methods(1, in_one_family, today)
    assert not is_change_of_methods(1, edited, today)
    assert not is_change_of_methods(3, in_one_family, today)


def test_a_guardrail_is_no_way_to_an_uncorrected_gain():
    found = results_of(
        ("a", shares(x=50, y=50, z=50)),
        ("b", shares(x=55, y=50, z=50)),
        metrics=dict.fromkeys("xyz", SHARE),
        claims=claims("no-worse", "x", margin=0.01),
    )["x"]
    assert (found.verdict, found.held) == ("inconclusive", True)


def test_errors_are_tested_by_item():
    def errors(broken):
        arm = scored([[ERROR] * 10] * broken + [[1] * 10] * (40 - broken))
        return messages(results_of(("a", scored([[1] * 10] * 40)), ("b", arm))["x/b/a"], "errors")

    assert "different rates" not in errors(1)
    assert "different rates" in errors(6)


def test_the_change_of_methods_excuses_only_what_it_changed():
    harm = results_of(("a", timed(1)), ("b", timed(2.4)), metrics=TIMES)["t0/b/a"]
    old = harm.model_copy(update={"verdict": "inconclusive"})
    assert is_change_of_methods(1, old, harm)
    assert not is_change_of_methods(2, old, harm)
    for forged in ({"verdict": "improved"}, {"delta": 0.1}, {"held": True}):
        assert not is_change_of_methods(1, old.model_copy(update=forged), harm)


@pytest.mark.parametrize(("unit", "is_excused"), [("hours", True), ("h", False)])
def test_only_a_unit_that_has_become_a_time_excuses_another_test(unit, is_excused):
    runs = ("a", scored(range(1, 21))), ("b", scored(range(2, 42, 2)))
    today = results_of(*runs, metrics={"x": {"better": "lower", "unit": unit}})["x/b/a"]
    as_a_mean = results_of(*runs, metrics={"x": {"better": "lower"}})["x/b/a"]
    assert (as_a_mean.delta, today.delta) == (10.5, pytest.approx(1.0))
    assert is_change_of_methods(2, as_a_mean, today) == is_excused
    assert not is_change_of_methods(3, as_a_mean, today)
    assert not is_change_of_methods(2, as_a_mean.replace(n_items=19), today)
