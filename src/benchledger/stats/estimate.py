"""Defines `Estimate`: a value, its 95% interval, and a test that agrees with the interval."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from benchledger.stats import ALPHA

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bounds = tuple[float, float]

Z = NormalDist().inv_cdf(1 - ALPHA / 2)


@dataclass(frozen=True)
class Estimate:
    """A value with its interval and test. Without an interval, `low`, `high`, `p_at` are None.

    `p_at(theta)` is the two-sided p for "the true value is theta". It is below ALPHA exactly
    when theta is outside the interval, so a margin can be tested as well as zero.
    """

    value: float
    low: float | None
    high: float | None
    method: str
    p_at: Callable[[float], float] | None = field(default=None, compare=False, repr=False)

    @property
    def p(self) -> float | None:
        return None if self.p_at is None else self.p_at(0.0)

    @property
    def excludes_zero(self) -> bool:
        return (self.low or 0) > 0 or (self.high or 0) < 0

    @property
    def half_width(self) -> float | None:
        return None if self.low is None or self.high is None else (self.high - self.low) / 2

    @property
    def reach(self) -> tuple[float, float]:
        """How far the interval, which must exist, reaches below and above the value."""
        assert self.low is not None and self.high is not None
        return self.value - self.low, self.high - self.value


def moved(estimate: Estimate, by: float) -> Estimate:
    """Add a constant to an estimate, to its interval and to the values that it tests."""
    value, low, high, p_at = estimate.value + by, estimate.low, estimate.high, estimate.p_at
    if low is None or high is None or p_at is None:
        return replace(estimate, value=value)
    return Estimate(value, low + by, high + by, estimate.method, lambda theta: p_at(theta - by))


def union(first: Estimate, second: Estimate) -> Estimate:
    """Widen the first estimate to cover the second's interval too, and take the larger p."""
    first_p, second_p = first.p_at, second.p_at
    if second.low is None or second.high is None or second_p is None:
        return first
    if first.low is None or first.high is None or first_p is None:
        return replace(second, value=first.value)
    low, high = min(first.low, second.low), max(first.high, second.high)
    return replace(first, low=low, high=high, p_at=lambda x: max(first_p(x), second_p(x)))


def within(estimate: Estimate, bounds: Bounds | None) -> Estimate:
    """Cut an interval off at the least and greatest value that is possible."""
    low, high, p_at = estimate.low, estimate.high, estimate.p_at
    if bounds is None or low is None or high is None or p_at is None:
        return estimate
    least, most = bounds
    cut = replace(estimate, low=max(low, least), high=min(high, most))
    return replace(cut, p_at=lambda theta: p_at(theta) if least <= theta <= most else 0.0)
