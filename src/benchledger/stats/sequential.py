"""Group-sequential stopping: five even checks, spending 0.05·t² at share t of the items."""

import math
from collections.abc import Callable
from statistics import NormalDist

from benchledger.stats import ALPHA
from benchledger.stats.estimate import Estimate, Z, normal_p
from benchledger.stats.power import POWER_FACTOR
from benchledger.stats.roots import crossing

CRITICAL_Z = (3.0902, 2.7141, 2.4728, 2.2799, 2.1140)
"""The critical value of each check. Chance crosses one of them 5% of the time."""
CHECKS = len(CRITICAL_Z)
FEWEST_ITEMS = 100
_FIRST_CHECK_FOR_FUTILITY = 3
_LEAST_CONDITIONAL_POWER = 0.10
_STEP_FROM_A_TIE = 1e-2
_NEXT_TO = 1e-9
_FARTHEST = 2.0**40


def widened(estimate: Estimate, check: int) -> Estimate:
    """Widen an estimate for a check. Its p stays below ALPHA exactly outside the interval."""
    low, high, own_p = estimate.low, estimate.high, estimate.p_at
    if low is None or high is None or own_p is None:
        return estimate
    shrink = Z / CRITICAL_Z[check - 1]

    def p_at(theta: float) -> float:
        return normal_p(_z_of(own_p(theta)) * shrink)

    step, size = (high - low) / 2, abs(estimate.value)
    if step <= _NEXT_TO * size:  # Where values tie, the interval has no width to go by.
        step = _STEP_FROM_A_TIE * (size or 1)
    low, high = _limit(p_at, low, -step), _limit(p_at, high, step)
    return Estimate(estimate.value, low, high, estimate.method, p_at)


def is_unbounded(wide: Estimate) -> bool:
    """Tell whether widening found no limit, as for a quantile of too few values for its check."""
    low, high, p_at = wide.low, wide.high, wide.p_at
    if low is None or high is None or p_at is None or low == high:
        return False
    return max(p_at(2 * low - high), p_at(2 * high - low)) >= ALPHA


def loss_of_resolution(check: int) -> float:
    """Give how many times larger an effect must be to be found as surely as by one fixed test."""
    return (POWER_FACTOR - Z + CRITICAL_Z[check - 1]) / POWER_FACTOR


def is_futile(p: float, check: int) -> bool:
    """Tell whether going on is unlikely to give a verdict. `p` is from a `widened` test."""
    if not _FIRST_CHECK_FOR_FUTILITY <= check < CHECKS:
        return False
    z, share = _z_of(p) * CRITICAL_Z[check - 1] / Z, check / CHECKS
    power = NormalDist().cdf((z / math.sqrt(share) - CRITICAL_Z[-1]) / math.sqrt(1 - share))
    return power < _LEAST_CONDITIONAL_POWER


def _z_of(p: float) -> float:
    return math.inf if p / 2 <= 0 else -NormalDist().inv_cdf(min(p, 1) / 2)


def _limit(p_at: Callable[[float], float], inside: float, step: float) -> float:
    """Find the last value that the test accepts, going from `inside` in the direction of `step`."""
    if p_at(inside + step * _NEXT_TO) < ALPHA:
        return inside  # The limit is already at the end of the metric's range.
    reach = 1.0
    while p_at(inside + reach * step) >= ALPHA and reach < _FARTHEST:
        reach *= 2
    return inside + step * crossing(lambda x: ALPHA - p_at(inside + x * step), 0.0, reach)
