"""What must hold for every way of comparing two arms."""

import math

import numpy as np
import pytest
from pytest import approx

from benchledger.stats import ranks, timing
from benchledger.stats.levels import bounded_level
from benchledger.stats.paired import clustered, score_difference, t_difference
from benchledger.stats.unpaired import newcombe, slice_contrast, stratified_contrast

SHIFT = timing.RunShift(0.03, 0.1, 2)
# Each takes a baseline's and an arm's values in (0, 1], and the items' groups.
METHODS = {
    "score": lambda b, a, g: score_difference(a - b, 1),
    "score with runs": lambda b, a, g: score_difference(a - b, 1, 0.01),
    "t": lambda b, a, g: t_difference(a - b, 0.001),
    "cluster": lambda b, a, g: clustered(score_difference(a - b, 1), a - b, g, (-1, 1)),
    "newcombe": lambda b, a, g: newcombe((b > 0.5).sum(), b.size, (a > 0.5).sum(), a.size),
    "slices": lambda b, a, g: slice_contrast(a, b, (0, 1)),
    "welch": lambda b, a, g: slice_contrast(a, b, None),
    "strata": lambda b, a, g: stratified_contrast(a, g, b, g, (0, 1)),
    "unbounded strata": lambda b, a, g: stratified_contrast(a, g, b, g, None),
    "sign": lambda b, a, g: timing.paired_median_ratio(np.log(a) - np.log(b)),
    "shift": lambda b, a, g: ranks.hodges_lehmann_shift(b, a),
    "ratio": lambda b, a, g: timing.hodges_lehmann_ratio(b, a),
    "tail": lambda b, a, g: timing.tail_ratio(b, a, 0.7),
    "paired means": lambda b, a, g: timing.mean_ratio(b, a, True),
    "unpaired means": lambda b, a, g: timing.mean_ratio(b, a, False),
    "widened ratio": lambda b, a, g: timing.widen(timing.hodges_lehmann_ratio(b, a), SHIFT),
    "widened tail": lambda b, a, g: timing.widen(timing.tail_ratio(b, a, 0.7), SHIFT),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def datasets():
    rng = np.random.default_rng(0)
    for n in (12, 30, 90):
        for steps in (3, 10, 10**9):
            for power in (1, 0.4):
                base, arm = rng.random(n), rng.random(n) ** power
                yield np.ceil(base * steps) / steps, np.ceil(arm * steps) / steps, np.arange(n) % 6


@every_method
def test_p_is_small_exactly_outside_the_interval(method):
    for data in datasets():
        found = method(*data)
        assert found.low <= found.value <= found.high
        near_limits = [limit + step for limit in (found.low, found.high) for step in (-1e-7, 1e-7)]
        for theta in (0, found.value, -5, 5, *near_limits):
            assert 0 <= found.p_at(theta) <= 1
            assert (found.p_at(theta) < 0.05) == (not found.low <= theta <= found.high)


@every_method
def test_swapping_the_arms_mirrors_the_result(method):
    for base, arm, groups in datasets():
        found, mirror = method(base, arm, groups), method(arm, base, groups)
        assert (-mirror.value, -mirror.high, -mirror.low, mirror.p) == approx(
            (found.value, found.low, found.high, found.p)
        )


@every_method
def test_the_order_of_items_changes_no_bit(method):
    for data in datasets():
        order = np.random.default_rng(1).permutation(data[0].size)
        found, shuffled = method(*data), method(*(column[order] for column in data))
        assert (shuffled, shuffled.p) == (found, found.p)


@pytest.mark.parametrize(
    ("truth", "draw"),
    [
        (0.05, lambda r: score_difference(r.choice([1.0, -1, 0], 50, p=[0.1, 0.05, 0.85]), 1)),
        (-0.0106, lambda r: score_difference(np.where(r.random(19) < 0.03, -1, 0.02), 1)),
        (0.95, lambda r: bounded_level((r.random(30) < 0.95) / 1, 0, 1)),
        (math.log(20), lambda r: timing.quantile_level(r.exponential(size=100), 0.95)),
        (0.2, lambda r: timing.hodges_lehmann_ratio(r.lognormal(0, 1, 8), r.lognormal(0.2, 1, 8))),
    ],
    ids=["flips", "rare crashes", "level", "p95", "repeats"],
)
def test_intervals_cover_the_truth(truth, draw):
    rng = np.random.default_rng(0)
    found = [draw(rng) for _ in range(800)]
    assert np.mean([each.low <= truth <= each.high for each in found]) > 0.93
