"""Compares arms in a top-up, whose baseline may have drifted between its sittings."""

import math
from collections.abc import Callable
from dataclasses import replace

from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores
from benchledger.stats.distributions import normal_p
from benchledger.stats.estimate import Estimate, Z

Difference = Callable[[ArmScores, ArmScores], Measure]


def across_sittings(
    measure: Measure, difference: Difference, control: ArmScores, base: ArmScores, arm: ArmScores
) -> Measure:
    """Widen the difference between arms of different sittings to hold with and without the drift.

    They are then told apart only if their scores say so, and so do their gains over the baseline.
    """
    direct = measure.estimate
    if base.sources == arm.sources or direct is None or direct.p_at is None:
        return measure
    moved = difference(control.of_source(*base.sources), control.of_source(*arm.sources))
    drift = moved.estimate
    if drift is None or drift.p_at is None or moved.in_logs != measure.in_logs:
        return replace(measure, estimate=Estimate(direct.value, None, None, direct.method))
    (under, over), (drift_under, drift_over) = _reach(direct), _reach(drift)
    value, direct_p = direct.value - drift.value, direct.p_at
    below, above = math.hypot(under, drift_over), math.hypot(over, drift_under)

    def p_at(theta: float) -> float:
        if min(value, direct.value) <= theta <= max(value, direct.value):
            return 1.0
        reach = below if theta < value else above
        return max(direct_p(theta), normal_p(Z * abs(theta - value) / reach) if reach else 0.0)

    low, high = min(direct.value - under, value - below), max(direct.value + over, value + above)
    return replace(measure, estimate=Estimate(direct.value, low, high, direct.method, p_at))


def with_first_floor(
    measure: Measure, difference: Difference, control: ArmScores, arm: ArmScores
) -> Measure:
    """Take the noise floor from the first sitting, where a later one ran the baseline only once."""
    first = control.of_source(*control.sources[:1])
    if measure.noise.floor is not None or len(first.runs) < 2:
        return measure
    return replace(measure, noise=difference(first, arm).noise)


def _reach(estimate: Estimate) -> tuple[float, float]:
    assert estimate.low is not None and estimate.high is not None  # It has a test.
    return estimate.value - estimate.low, estimate.high - estimate.value
