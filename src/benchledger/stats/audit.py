"""A judge's scores against trusted labels: its error rates, its favour, and the corrected mean."""

from dataclasses import replace

import numpy as np

from benchledger.stats.distributions import t_estimate
from benchledger.stats.estimate import Bounds, Estimate, Floats
from benchledger.stats.levels import padded_moments
from benchledger.stats.sample import mean, ordered

MIN_LABELLED = 30
"""With fewer items, the intervals below have not been shown to keep their promise."""


def favour(trusted: Floats, judged: Floats, span: float, weights: Floats | None = None) -> Estimate:
    """How far the judge's mean lies above the trusted one. `span` is that of the metric's range."""
    gaps = judged - trusted
    widest = max(span, float(np.abs(gaps).max()))  # Both arms of an item can be misjudged.
    if weights is not None:
        gaps, span = gaps * weights[: gaps.size], span * float(weights.max())
    gaps = ordered(gaps)
    centre, variance = padded_moments(gaps, -span, span)
    padded = t_estimate(centre, variance, gaps.size - 1, "padded-t", (-widest, widest))
    return replace(padded, value=float(np.clip(mean(gaps), -widest, widest)))


def corrected_level(
    trusted: Floats,
    judged: Floats,
    unlabelled: Floats,
    bounds: Bounds,
    weights: Floats | None = None,
) -> Estimate:
    """`judged` has the judge's scores of the labelled items, and `unlabelled` those of the rest.

    For a weighted average, `weights` has every item's, the labelled first. Their mean is 1.
    """
    return _corrected(trusted, judged, unlabelled, bounds, (bounds[1], bounds[0]), weights)


def corrected_difference(
    trusted: Floats, judged: Floats, unlabelled: Floats, span: float, weights: Floats | None = None
) -> Estimate:
    """Every value is an item's difference between two arms."""
    return _corrected(trusted, judged, unlabelled, (-span, span), (0.0, 0.0), weights)


def _corrected(
    trusted: Floats,
    judged: Floats,
    unlabelled: Floats,
    bounds: Bounds,
    misjudged_as: Bounds,
    weights: Floats | None,
) -> Estimate:
    """Prediction-powered inference (PPI++), with two made-up items that the judge got wrong.

    Without them, a judge that happens to match every label would get an interval of no width.
    They weigh as much as any item does.
    """
    every = np.concatenate((judged, unlabelled))
    k, share = trusted.size, trusted.size / every.size
    y, g = np.append(trusted, bounds), np.append(judged, misjudged_as)
    if weights is not None:
        middle, own = sum(bounds) / 2, np.append(weights[:k], [weights.max()] * 2)
        y, g = middle + own * (y - middle), middle + own * (g - middle)
        every = middle + weights * (every - middle)
    spread = max(g.var(), every.var())
    covariance = np.mean((y - y.mean()) * (g - g.mean()))
    trust = float(np.clip(covariance / spread, 0, 1)) if spread else 0.0
    shift = every[k:].mean() - g.mean() if unlabelled.size else 0.0
    centre = y.mean() + (1 - share) * trust * shift
    variance = (share * y.var() + (1 - share) * (y - trust * g).var()) / k
    value = y[:k].mean() + trust * (every.mean() - g[:k].mean())
    padded = t_estimate(float(centre), float(variance), k - 2, "padded-ppi", bounds)
    return replace(padded, value=float(np.clip(value, *bounds)))
