"""Compares positive times. Every difference, and its `p_at`, is a log ratio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchledger.stats.distributions import t_critical, t_estimate, t_p
from benchledger.stats.estimate import Estimate, Floats, moved
from benchledger.stats.quantiles import quantile_level
from benchledger.stats.ranks import hodges_lehmann_shift
from benchledger.stats.roots import crossing
from benchledger.stats.sample import differences, mean, ordered, variance
from benchledger.stats.unpaired import slice_contrast

# A difference of logs carries the rounding of both, and a time's log can be in the tens.
_LOG_FUZZ = 1e-13


@dataclass(frozen=True)
class RunShift:
    """How far whole runs move, in logs: the noise floor, and the 95% half-width it adds."""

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
    """Estimate the shift from each arm's median log in each run. None if no arm ran twice."""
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
    degrees = shift.degrees
    error = shift.half_width / t_critical(degrees)

    def p_at(theta: float) -> float:
        """Find the significance level at which the combined half-width just reaches theta."""
        gap = theta - value

        def imbalance(run_part: float) -> float:
            sample_part = math.copysign(math.sqrt(max(gap * gap - run_part * run_part, 0.0)), gap)
            return sample_p(value + sample_part) - t_p(run_part / error, degrees)

        return t_p(crossing(imbalance, 0.0, abs(gap)) / error, degrees)

    low = value - math.hypot(value - low, shift.half_width)
    high = value + math.hypot(high - value, shift.half_width)
    return Estimate(value, low, high, estimate.method, p_at)


def widen_level(level: Estimate, shift: RunShift | None) -> Estimate:
    """Widen a level, which is in the metric's own unit, by the runs' shift in logs."""
    value, low, high = level.value, level.low, level.high
    if low is None or high is None or shift is None or value <= 0:
        return level if low is None else replace(level, low=max(low, 0.0))

    def stretch(limit: float) -> float:
        return math.exp(min(math.hypot(math.log(limit / value), shift.half_width), 100))

    return replace(level, low=value / stretch(low) if low > 0 else 0.0, high=value * stretch(high))
