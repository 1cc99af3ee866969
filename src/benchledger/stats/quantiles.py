"""Estimates quantiles, with limits that are order statistics and assume no distribution."""

import math
from bisect import bisect_left
from functools import lru_cache

import numpy as np

from benchledger.stats import ALPHA
from benchledger.stats.distributions import at_least, at_most, t_critical
from benchledger.stats.estimate import Estimate, Floats, Ints, Z
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.stats.sample import fuzz, ordered

_METHOD = "order-statistics"


def samples_needed(q: float) -> int:
    """Count the fewest samples that give the q-quantile both its limits."""
    return math.ceil(math.log(ALPHA / 2) / math.log(max(q, 1 - q)))


def independent_size(values: Floats, groups: Ints | None, q: float) -> int:
    """Give how many independent values would locate the quantile as well as these groups do."""
    if groups is None:
        return values.size
    labels, group_of = np.unique(groups, return_inverse=True)
    sides = np.sign(values - np.quantile(values, q))
    sides -= sides.mean()
    by_group = float(np.square(np.bincount(group_of, sides)).sum())
    if labels.size < MIN_CLUSTERS or by_group == 0:
        return values.size
    degrees = labels.size - 1
    allowance = labels.size / degrees * (t_critical(degrees) / Z) ** 2
    size = round(values.size * float(np.square(sides).sum()) / (allowance * by_group))
    return min(values.size, max(size, samples_needed(0.5)))


def quantile_level(times: Floats, q: float) -> Estimate:
    """Estimate the interpolated quantile. Fewer than `samples_needed(q)` give no interval."""
    sample = ordered(times)
    n = sample.size
    place = (n - 1) * q
    below, above = float(sample[math.floor(place)]), float(sample[math.ceil(place)])
    value = below + (above - below) * (place % 1)
    if n < samples_needed(q):
        return Estimate(value, None, None, _METHOD)

    def p_at(theta: float) -> float:
        # A value equal to theta counts in its favour, as it does in the interval.
        slack = fuzz(np.array([theta]))
        up_to = int(sample.searchsorted(theta + slack, "right"))
        under = int(sample.searchsorted(theta - slack))
        return min(1.0, 2 * at_most(up_to, n, q), 2 * at_least(under, n, q))

    low, high = _limit_indices(n, q)
    return Estimate(value, float(sample[low]), float(sample[high]), _METHOD, p_at)


def tail_ratio(base: Floats, arm: Floats, q: float) -> Estimate:
    """Estimate the log ratio of two q-quantiles. Each limit pairs the arms' opposite limits."""
    before, after = quantile_level(base, q), quantile_level(arm, q)
    value = _log_ratio(before.value, after.value)
    if before.low is None or before.high is None or after.low is None or after.high is None:
        return Estimate(value, None, None, _METHOD)
    base_logs, arm_logs = np.log(ordered(base)), np.log(ordered(arm))
    slack = fuzz(base_logs, arm_logs)

    def p_at(theta: float) -> float:
        higher = _level_that_separates(base_logs, arm_logs - theta - slack, q)
        lower = _level_that_separates(arm_logs - theta + slack, base_logs, q)
        return min(1.0, higher, lower)

    low, high = _log_ratio(before.high, after.low), _log_ratio(before.low, after.high)
    return Estimate(value, low, high, _METHOD, p_at)


@lru_cache(maxsize=1024)
def _limit_indices(n: int, q: float) -> tuple[int, int]:
    low = bisect_left(range(n), True, key=lambda i: at_most(i, n, q) > ALPHA / 2) - 1
    high = bisect_left(range(n), True, key=lambda i: at_least(i + 1, n, q) <= ALPHA / 2)
    return low, high


def _level_that_separates(under: Floats, over: Floats, q: float) -> float:
    """Find the smallest α at which the interval of `over` lies wholly above that of `under`."""

    def over_level(i: int) -> float:
        return 2 * at_most(i, over.size, q)

    def under_level(i: int) -> float:
        return 2 * at_least(int(under.searchsorted(over[i])), under.size, q)

    # With over[i] as the lower limit, one level rises in i and the other falls.
    meet = bisect_left(range(over.size), True, key=lambda i: over_level(i) >= under_level(i))
    return min(max(over_level(i), under_level(i)) for i in (meet - 1, meet) if 0 <= i < over.size)


def _log_ratio(base: float, arm: float) -> float:
    return 0.0 if math.isclose(base, arm, rel_tol=1e-14) else math.log(arm) - math.log(base)
