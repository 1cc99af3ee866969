"""Estimates quantiles, and compares positive times. Every difference is a log ratio."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from benchledger.stats import ALPHA
from benchledger.stats.estimate import (
    Estimate,
    Floats,
    Ints,
    Z,
    at_least,
    at_most,
    moved,
    t_critical,
    t_estimate,
    t_p,
    transformed,
    within,
)
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.stats.ranks import hodges_lehmann_shift
from benchledger.stats.roots import crossing
from benchledger.stats.sample import differences, fuzz, mean, ordered, variance
from benchledger.stats.unpaired import slice_contrast

# A difference of logs carries the rounding of both, and a time's log can be in the tens.
_LOG_FUZZ = 1e-13
_METHOD = "order-statistics"


@dataclass(frozen=True)
class RunShift:
    """The variation between whole runs, in logs: the noise floor, and its 95% half-width."""

    floor: float
    half_width: float
    degrees: int


def positive_times(arrays: Sequence[Floats]) -> tuple[list[Floats], int]:
    """Replace each 0 with half the smallest positive time, and count the zeros.

    When every time is 0 they all become 1: any common value gives the same ratios.
    """
    if any((times < 0).any() for times in arrays):
        raise ValueError("a time cannot be negative")
    smallest = min((float(t[t > 0].min()) for t in arrays if (t > 0).any()), default=2.0)
    zeros = sum(int((times == 0).sum()) for times in arrays)
    return [np.where(times == 0, smallest / 2, times) for times in arrays], zeros


def paired_median_ratio(log_ratios: Floats) -> Estimate:
    """Estimate the typical change per item with the sign test. An interval needs six items."""
    cleaned = np.where(np.abs(log_ratios) <= _LOG_FUZZ, 0.0, log_ratios)
    return replace(quantile_level(cleaned, 0.5), method="sign")


def hodges_lehmann_ratio(base: Floats, arm: Floats) -> Estimate:
    """Estimate the median log ratio over all pairs of one sample from each arm."""
    return hodges_lehmann_shift(np.log(base), np.log(arm))


def mean_ratio(base: Floats, arm: Floats, paired: bool) -> Estimate:
    """Estimate the log of the ratio of the means, with the delta method's t interval."""
    base_mean, arm_mean = mean(ordered(base)), mean(ordered(arm))
    value = math.log(arm_mean / base_mean)
    value = 0.0 if abs(value) <= _LOG_FUZZ else value
    if paired:
        residuals = ordered(differences(base / base_mean, arm / arm_mean))
        return t_estimate(value, variance(residuals) / base.size, base.size - 1, "delta-t")
    around_zero = slice_contrast(arm / arm_mean, base / base_mean, None)
    return replace(moved(around_zero, value), value=value, method="delta-t")


def run_shift(arms: Sequence[Floats]) -> RunShift | None:
    """Estimate run-to-run variation from each run's median log. None if no arm ran twice."""
    degrees = sum(len(runs) - 1 for runs in arms)
    if degrees < 1:
        return None
    pooled = math.fsum(variance(ordered(runs)) * (len(runs) - 1) for runs in arms) / degrees
    error = math.sqrt(pooled * sum(1 / len(runs) for runs in arms))
    return RunShift(math.sqrt(2 * pooled), t_critical(degrees) * error, degrees)


def widen(estimate: Estimate, shift: RunShift | None) -> Estimate:
    """Widen an estimate in logs by adding the runs' half-width to each side in quadrature."""
    value, low, high, sample_p = estimate.value, estimate.low, estimate.high, estimate.p_at
    if shift is None or shift.half_width == 0 or low is None or high is None or sample_p is None:
        return estimate
    error = shift.half_width / t_critical(shift.degrees)

    def p_at(theta: float) -> float:
        """Find the significance level at which the combined half-width just reaches theta."""
        if math.isinf(gap := theta - value):
            return 0.0

        def imbalance(run_part: float) -> float:
            sample_part = math.copysign(math.sqrt(max(gap * gap - run_part * run_part, 0.0)), gap)
            return sample_p(value + sample_part) - t_p(run_part / error, shift.degrees)

        return t_p(crossing(imbalance, 0.0, abs(gap)) / error, shift.degrees)

    low = value - math.hypot(value - low, shift.half_width)
    high = value + math.hypot(high - value, shift.half_width)
    return Estimate(value, low, high, estimate.method, p_at)


def widen_level(level: Estimate, shift: RunShift | None) -> Estimate:
    """Widen a level, which is in the metric's own unit, by the runs' shift in logs."""
    level, value = within(level, (0, math.inf)), level.value
    if shift is None or value <= 0:
        return level

    def to_log(time: float) -> float:
        return math.log(time / value) if time > 0 else -math.inf

    def to_time(log: float) -> float:
        stretch = math.exp(min(abs(log), 100))
        return value * stretch if log > 0 else value / stretch if math.isfinite(log) else 0.0

    in_logs = widen(transformed(level, to_log, to_time), shift)
    return within(transformed(in_logs, to_time, to_log), (0, math.inf))


def samples_needed(q: float) -> int:
    """Count the fewest samples that give the q-quantile both its limits."""
    return math.ceil(math.log(ALPHA / 2) / math.log(max(q, 1 - q)))


def independent_size(values: Floats, groups: Ints | None, q: float) -> int:
    """Give the effective sample size for a quantile of values that come in groups."""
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
