"""Estimates differences between two samples that share no items."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, Z, normal_p, t_estimate
from benchledger.stats.levels import padded_moments
from benchledger.stats.roots import crossing
from benchledger.stats.sample import differences, mean, ordered, variance

_MIN_ITEMS = 2
# Beyond this the normal's tail is too small for a float.
_LARGEST_Z = 38.0


def newcombe(successes_base: int, n_base: int, successes_arm: int, n_arm: int) -> Estimate:
    """Estimate the arm's pass rate minus the baseline's, with Newcombe's hybrid score interval."""
    base, arm = successes_base / n_base, successes_arm / n_arm
    value = float(arm - base)

    def below(z: float) -> float:
        return math.hypot(_wilson_drop(arm, n_arm, z), _wilson_drop(1 - base, n_base, z))

    def above(z: float) -> float:
        return math.hypot(_wilson_drop(1 - arm, n_arm, z), _wilson_drop(base, n_base, z))

    def p_at(theta: float) -> float:
        reach = below if theta < value else above
        return normal_p(crossing(lambda z: reach(z) - abs(value - theta), 0.0, _LARGEST_Z))

    return Estimate(value, value - below(Z), value + above(Z), "newcombe", p_at)


def slice_contrast(
    a: Floats, b: Floats, bounds: Bounds | None, run_variance: float = 0.0
) -> Estimate:
    """Estimate mean(a) − mean(b) for disjoint sets of items. An interval needs two a side."""
    a, b = ordered(a), ordered(b)
    value = float(differences(np.array([mean(b)]), np.array([mean(a)]))[0])
    method = "welch" if bounds is None else "padded-z"
    if min(a.size, b.size) < _MIN_ITEMS:
        return Estimate(value, None, None, method)
    # Padding moves a centre by at most 1.23 standard errors, so the raw value stays inside.
    return replace(_contrast([(a, b)], bounds, run_variance, method), value=value)


def stratified_contrast(
    a: Floats, a_strata: Ints, b: Floats, b_strata: Ints, bounds: Bounds | None
) -> Estimate | None:
    """Estimate the weighted contrast within strata, or None if none has two items a side.

    With bounds, the value is the contrast of padded means, which small strata pull towards 0.
    """
    left, right = _by_stratum(a, a_strata), _by_stratum(b, b_strata)
    pairs = [(left[stratum], right[stratum]) for stratum in left if stratum in right]
    return _contrast(pairs, bounds, 0.0, "stratified") if pairs else None


def _contrast(
    pairs: Sequence[tuple[Floats, Floats]], bounds: Bounds | None, run_variance: float, method: str
) -> Estimate:
    weights = [a.size * b.size / (a.size + b.size) for a, b in pairs]
    whole = math.fsum(weights)
    centres, spreads, degrees = [], [], []
    for weight, (a, b) in zip(weights, pairs, strict=True):
        for share, sample in ((weight / whole, a), (-weight / whole, b)):
            centre, spread = _moments(sample, bounds)
            centres.append(share * centre)
            spreads.append(share**2 * spread)
            degrees.append(sample.size - 1)
    centre, spread = math.fsum(centres), math.fsum(spreads)
    if bounds is not None:
        span = bounds[1] - bounds[0]
        return t_estimate(centre, spread + run_variance, math.inf, method, (-span, span))
    if spread == 0:
        return Estimate(centre, None, None, method)
    welch = 1 / math.fsum((s / spread) ** 2 / df for s, df in zip(spreads, degrees, strict=True))
    return t_estimate(centre, spread + run_variance, welch, method)


def _moments(sample: Floats, bounds: Bounds | None) -> tuple[float, float]:
    if bounds is None:
        return mean(sample), variance(sample) / sample.size
    return padded_moments(sample, *bounds)


def _by_stratum(scores: Floats, strata: Ints) -> dict[int, Floats]:
    """Give the ordered scores of each stratum that has enough of them."""
    labels, starts, sizes = np.unique(np.sort(strata), return_index=True, return_counts=True)
    grouped = scores[np.argsort(strata)]
    enough = sizes >= _MIN_ITEMS
    return {
        label: ordered(grouped[start : start + size])
        for label, start, size in zip(labels[enough], starts[enough], sizes[enough], strict=True)
    }


def _wilson_drop(rate: float, n: int, z: float) -> float:
    """Give how far Wilson's lower limit lies below the rate."""
    if rate == 0:
        return 0.0
    k = z * z / n
    return rate - rate * rate / (rate + k / 2 + math.sqrt(k * rate * (1 - rate) + k * k / 4))
