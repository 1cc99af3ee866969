"""Estimates the weighted mean of several groups' means, such as the datasets of a suite."""

import numpy as np

from benchledger.stats.estimate import Bounds, Estimate, Floats, t_estimate
from benchledger.stats.sample import mean, ordered, variance

MIN_GROUP_SIZE = 10


def weighted_mean(
    groups: list[Floats],
    weights: Floats,
    span: float | None,
    run_variance: float = 0.0,
    bounds: Bounds | None = None,
) -> Estimate:
    """Estimate the mean with Welch's t interval. The weights sum to 1.

    Given the metric's `span`, the group whose items weigh most is allowed two extreme items that
    its sample missed, so that groups which happen not to vary never give an interval of no width.
    """
    samples = [ordered(group) for group in groups]
    sizes = np.array([sample.size for sample in samples])
    terms = weights * np.array([mean(sample) for sample in samples])
    least, most = bounds or (-np.inf, np.inf)
    value = min(max(mean(ordered(terms)) * terms.size, least), most)
    spreads = weights**2 * np.array([variance(sample) for sample in samples]) / sizes
    if span is not None:
        per_item = weights / sizes
        spreads[per_item.argmax()] += 2 * (span * per_item.max()) ** 2
    spread = float(spreads.sum())
    if spread == 0:
        return Estimate(value, None, None, "weighted-t")
    degrees = 1 / float(((spreads / spread) ** 2 / (sizes - 1)).sum())
    return t_estimate(value, spread + run_variance, degrees, "weighted-t", bounds)
