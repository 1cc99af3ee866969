"""Estimates a ratio of sums, such as word error rate, with the jackknife's interval."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchledger.stats.estimate import Estimate, Floats, Ints, t_estimate, union
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.stats.sample import differences, ordered, sums_by, variance

_FEWEST_DENOMINATORS = 10
"""With fewer items that add to the denominator, a ratio has no interval."""

Terms = tuple[Floats, Floats]
"""What each item, or each cluster, adds to the numerator and to the denominator."""


def jackknife(
    value: float, arms: list[Terms], groups: Ints | None, in_logs: bool = False, extra: float = 0
) -> Estimate:
    """Put an interval on one arm's ratio, or on a change. Whole runs add the variance `extra`."""
    if any(np.count_nonzero(b) < _FEWEST_DENOMINATORS for _, b in arms):
        return Estimate(value, None, None, "jackknife")
    estimate = _leaving_one_out(value, arms, in_logs, extra)
    labels, group_of = np.unique([] if groups is None else groups, return_inverse=True)
    if labels.size < MIN_CLUSTERS:
        return estimate
    by_group = [(sums_by(group_of, a), sums_by(group_of, b)) for a, b in arms]
    clusters = _leaving_one_out(value, by_group, in_logs, extra)
    return replace(union(estimate, clusters), method="jackknife+cluster")


def _leaving_one_out(value: float, arms: Sequence[Terms], in_logs: bool, extra: float) -> Estimate:
    """Give the t interval, with fewer degrees of freedom where the tails are heavy."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = [(a.sum() - a) / (b.sum() - b) for a, b in arms]
        ratios = [np.log(each) for each in ratios] if in_logs else ratios
    if not all(np.isfinite(each).all() for each in ratios):
        return Estimate(value, None, None, "jackknife")
    left_out = ordered(differences(*ratios) if len(ratios) > 1 else ratios[0])
    n, spread = left_out.size, variance(left_out)
    if spread == 0:
        return Estimate(value, None, None, "jackknife")
    squares = np.square(left_out - left_out.mean()) / spread
    kurtosis = float(np.square(squares).mean() / squares.mean() ** 2)
    degrees = min(n - 1, 2 * n / (kurtosis - 1)) if kurtosis > 1 else n - 1
    return t_estimate(value, (n - 1) ** 2 / n * spread + extra, degrees, "jackknife")


def out_of_logs(estimate: Estimate, value: float) -> Estimate:
    """Turn an estimate of log(value) into one of the value."""
    low, high, in_logs = estimate.low, estimate.high, estimate.p_at
    if low is None or high is None or in_logs is None:
        return Estimate(value, None, None, estimate.method)

    def p_at(theta: float) -> float:
        return in_logs(math.log(theta)) if theta > 0 else 0.0

    return Estimate(value, math.exp(low), math.exp(min(high, 700)), estimate.method, p_at)
