"""Estimates the mean of paired differences, one for each item."""

import math
from dataclasses import replace

import numpy as np

from benchledger.stats.estimate import (
    Bounds,
    Estimate,
    Floats,
    Ints,
    Z,
    normal_p,
    t_estimate,
    transformed,
    union,
    within,
)
from benchledger.stats.roots import crossing
from benchledger.stats.sample import differences, mean, ordered, total, variance

MIN_CLUSTERS = 5
# Keeps the tilt off the pole that an observation on the bound would put there.
_SHORT_OF_POLE = 1 - 1e-12


def score_difference(d: Floats, span: float, run_variance: float = 0.0) -> Estimate:
    """Give the score interval for differences in [−span, span]. For pass/fail it is Tango's."""
    span = float(span)
    sample = ordered(d)
    if max(-sample[0], sample[-1]) > span * (1 + 1e-9):
        raise ValueError(f"a difference is larger than the metric's span of {span}")
    sample = sample.clip(-span, span)
    centre = mean(sample)
    edges = np.flatnonzero(np.concatenate(([True], sample[1:] != sample[:-1], [True])))
    deviations, counts = sample[edges[:-1]] - centre, np.diff(edges).astype(np.float64)
    below = _Side(deviations, counts, span + centre, run_variance)
    above = _Side(-deviations[::-1], counts[::-1], span - centre, run_variance)

    def p_at(theta: float) -> float:
        return normal_p((below if theta < centre else above).z(abs(centre - theta)))

    estimate = Estimate(centre, centre - below.limit(), centre + above.limit(), "score", p_at)
    return within(estimate, (-span, span))


def t_difference(d: Floats, run_variance: float = 0.0) -> Estimate:
    """Give the t interval. Differences that are all the same, or only one, give no interval."""
    sample = ordered(d)
    spread = variance(sample)
    if spread == 0:
        return Estimate(mean(sample), None, None, "t")
    return t_estimate(mean(sample), spread / sample.size + run_variance, sample.size - 1, "t")


def clustered(
    estimate: Estimate,
    values: Floats,
    groups: Ints | None,
    bounds: Bounds | None = None,
    run_variance: float = 0.0,
) -> Estimate:
    """Widen an estimate of the values' mean to the leave-one-group-out interval, given groups."""
    labels, group_of = np.unique([] if groups is None else groups, return_inverse=True)
    if labels.size < MIN_CLUSTERS or estimate.low is None:
        return estimate
    method = f"{estimate.method}+cluster"
    spread = _jackknife_variance(values, group_of, estimate.value) + run_variance
    jackknife = t_estimate(estimate.value, spread, labels.size - 1, method, bounds)
    return replace(union(estimate, jackknife), method=method)


def clustered_level(level: Estimate, scores: Floats, groups: Ints | None) -> Estimate:
    """Widen a lopsided interval, such as Wilson's, by as much as clusters widen a t interval."""
    if groups is None:
        return level
    by_item = t_difference(scores)
    by_group = clustered(by_item, scores, groups)
    if by_item.high is None or by_group.high is None:
        return level
    value, k = level.value, by_group.reach[1] / by_item.reach[1]
    wide = transformed(level, lambda x: value + (x - value) * k, lambda x: value + (x - value) / k)
    return clustered(wide, scores, groups)


def _jackknife_variance(d: Floats, group_of: Ints, centre: float) -> float:
    order = np.argsort(d)
    deviations = differences(np.full(d.size, centre), d[order])
    sizes = np.bincount(group_of)
    moves = np.bincount(group_of[order], weights=deviations) / (d.size - sizes)
    return (sizes.size - 1) / sizes.size * total(np.square(moves))


class _Side:
    """The score test of hypotheses that put the true mean a `gap` below the observed one.

    The likeliest distribution with such a mean reweights each deviation c by 1/(1 + tilt·c).
    Both the gap and its variance are explicit in the tilt, so a limit takes one root search.
    Past the largest tilt, the remaining weight sits on the bound, `room` below the mean, and
    the variance is gap·(room − gap).
    """

    def __init__(
        self, deviations: Floats, counts: Floats, room: float, run_variance: float
    ) -> None:
        self._n = float(counts.sum())
        self._deviations = deviations
        self._squares = np.square(deviations) * counts / self._n
        self._room = room
        self._run_variance = run_variance
        self._max_tilt = _SHORT_OF_POLE / room if room > 0 else 0.0
        self._max_tilted_gap = self._tilted(self._max_tilt)[0]

    def limit(self) -> float:
        """Find the largest gap that the test accepts."""
        k = Z * Z / self._n
        linear = k * self._room
        root = math.sqrt(linear**2 + 4 * (1 + k) * Z * Z * self._run_variance)
        gap = (linear + root) / (2 * (1 + k))
        if gap < self._max_tilted_gap:
            tilt = crossing(lambda u: self._z(*self._tilted(u)) - Z, 0.0, self._max_tilt)
            gap = self._tilted(tilt)[0]
        return gap

    def z(self, gap: float) -> float:
        if gap >= self._max_tilted_gap:
            return self._z(gap, gap * max(self._room - gap, 0.0))
        tilt = crossing(lambda u: self._tilted(u)[0] - gap, 0.0, self._max_tilt)
        return self._z(*self._tilted(tilt))

    def _tilted(self, tilt: float) -> tuple[float, float]:
        """Give the gap and the variance at this tilt."""
        spread = float((self._squares / (1 + tilt * self._deviations)).sum())
        scale = 1 + tilt * tilt * spread
        return tilt * spread / scale, spread / scale**2

    def _z(self, gap: float, variance: float) -> float:
        if gap == 0:
            return 0.0
        error = math.sqrt(variance / self._n + self._run_variance)
        return gap / error if error > 0 else math.inf
