"""Compares a judge's scores with trusted labels, to estimate its bias and correct for it."""

from dataclasses import replace

import numpy as np

from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, t_estimate
from benchledger.stats.levels import padded_moments
from benchledger.stats.paired import clustered
from benchledger.stats.sample import mean, ordered

MIN_LABELLED = 30
"""The fewest labelled items on which the intervals below have been calibrated."""


def favour(
    gaps: Floats, span: float, weights: Floats | None = None, clusters: Ints | None = None
) -> Estimate:
    """Estimate a judge's bias: the mean of `gaps`, its scores minus the trusted scores.

    `span` is the width of the metric's range. `weights` are those of the labelled items.
    """
    widest = max(span, float(np.abs(gaps).max()))  # Both arms of an item can be misjudged.
    if weights is not None:
        gaps, span = gaps * weights[: gaps.size], span * float(weights.max())
    centre, variance = padded_moments(ordered(gaps), -span, span)
    padded = t_estimate(centre, variance, gaps.size - 1, "padded-t", (-widest, widest))
    padded = replace(padded, value=float(np.clip(mean(ordered(gaps)), -widest, widest)))
    return clustered(padded, gaps, clusters, (-widest, widest))


def sample_weights(weights: Floats, shares: Floats) -> Floats:
    """Weight the labelled items so as to make up for their unequal chances of being drawn."""
    own: Floats = weights[: shares.size] * (shares.size / weights.size) / shares
    return own


def corrected_difference(
    trusted: Floats, judged: Floats, unlabelled: Floats, span: float, *weighting: Floats | None
) -> Estimate:
    """Correct a difference for the judge's bias. Each value is one item's arm difference."""
    return corrected(trusted, judged, unlabelled, (-span, span), *weighting, misjudged_as=(0, 0))


def corrected(
    trusted: Floats,
    judged: Floats,
    unlabelled: Floats,
    bounds: Bounds,
    weights: Floats | None = None,
    shares: Floats | None = None,
    *,
    misjudged_as: Bounds | None = None,
) -> Estimate:
    """Correct a judge's mean by prediction-powered inference (PPI++).

    The judge's scores are split into `judged`, with labels, and `unlabelled`. For a weighted
    average, `weights` has every item's, the labelled first, and their mean is 1. For a suite,
    `shares` gives each labelled item the share of its dataset that is labelled.

    Two made-up items at the bounds are misjudged, by default as the opposite bound. Without them,
    a judge that happens to match every label would get an interval of no width.
    """
    every = np.concatenate((judged, unlabelled))
    k, share = trusted.size, trusted.size / every.size
    y, g = np.append(trusted, bounds), np.append(judged, misjudged_as or bounds[::-1])
    if shares is not None and weights is None:
        weights = np.ones(every.size)
    if weights is not None:
        own = weights[:k] if shares is None else sample_weights(weights, shares)
        middle, own = sum(bounds) / 2, np.append(own, [own.max()] * 2)
        y, g = middle + own * (y - middle), middle + own * (g - middle)
        every = middle + weights * (every - middle)
    spread = max(g.var(), every.var())
    covariance = np.mean((y - y.mean()) * (g - g.mean()))
    trust = float(np.clip(covariance / spread, 0, 1)) if spread else 0.0
    misses = y - trust * g
    if shares is None:
        shift = (1 - share) * (every[k:].mean() - g.mean() if unlabelled.size else 0.0)
        variance = (share * y.var() + (1 - share) * misses.var()) / k
    else:
        shift = every.mean() - share * g[:k].mean() - (1 - share) * g.mean()
        each = np.append(shares, [share] * 2)
        terms = each * np.square(y - y.mean()) + (1 - each) * np.square(misses - misses.mean())
        variance = terms.mean() / k
    centre = y.mean() + trust * shift
    value = y[:k].mean() + trust * (every.mean() - g[:k].mean())
    padded = t_estimate(float(centre), float(variance), k - 2, "padded-ppi", bounds)
    return replace(padded, value=float(np.clip(value, *bounds)))
