"""Defines `Estimate`, the ways to combine estimates, and the distributions behind them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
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

    def covers(self, value: float) -> bool:
        return self.low is not None and self.high is not None and self.low <= value <= self.high

    @property
    def half_width(self) -> float | None:
        return None if self.low is None or self.high is None else (self.high - self.low) / 2

    @property
    def reach(self) -> tuple[float, float]:
        """The distances from the value down to `low` and up to `high`, which must exist."""
        assert self.low is not None and self.high is not None
        return self.value - self.low, self.high - self.value


def transformed(
    estimate: Estimate, forward: Callable[[float], float], back: Callable[[float], float]
) -> Estimate:
    """Apply an increasing function to an estimate, its interval and its test. `back` undoes it."""
    value, low, high, p_at = forward(estimate.value), estimate.low, estimate.high, estimate.p_at
    if low is None or high is None or p_at is None:
        return replace(estimate, value=value)
    return Estimate(value, forward(low), forward(high), estimate.method, lambda x: p_at(back(x)))


def moved(estimate: Estimate, by: float) -> Estimate:
    return transformed(estimate, lambda x: x + by, lambda x: x - by)


def minus(first: Estimate, second: Estimate) -> Estimate:
    """Subtract two independent estimates, adding half-widths in quadrature (Newcombe)."""
    if first.low is None or second.low is None:
        return Estimate(first.value - second.value, None, None, first.method)
    (under, over), (other_under, other_over) = first.reach, second.reach
    below, above = math.hypot(under, other_over), math.hypot(over, other_under)
    return lopsided(first.value - second.value, below, above, first.method)


def lopsided(value: float, below: float, above: float, method: str) -> Estimate:
    """Give a normal interval with a different half-width on each side."""

    def p_at(theta: float) -> float:
        return normal_p(Z * (theta - value) / max(below if theta < value else above, 1e-300))

    return Estimate(value, value - below, value + above, method, p_at)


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
    least, most = map(float, bounds)
    cut = (estimate.value, max(low, least), min(high, most), estimate.method)
    return Estimate(*cut, lambda theta: p_at(theta) if least <= theta <= most else 0.0)


def normal_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def t_p(t: float, degrees: float) -> float:
    """Give the two-sided p. Infinite degrees of freedom give the normal's."""
    if math.isinf(degrees):
        return normal_p(t)
    from scipy.special import stdtr

    return 2 * float(stdtr(degrees, -abs(t)))


@lru_cache(maxsize=1024)
def t_critical(degrees: float) -> float:
    if math.isinf(degrees):
        return Z
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 1 - ALPHA / 2))


def at_most(k: int, n: int, q: float) -> float:
    """Give P(B <= k) for B ~ Binomial(n, q)."""
    if not 0 <= k < n:
        return float(k >= n)
    from scipy.special import betainc

    return float(betainc(n - k, k + 1, 1 - q))


def at_least(k: int, n: int, q: float) -> float:
    """Give P(B >= k) for B ~ Binomial(n, q)."""
    return at_most(n - k, n, 1 - q)


def t_estimate(
    centre: float, variance: float, degrees: float, method: str, bounds: Bounds | None = None
) -> Estimate:
    """Give centre ± t·sqrt(variance) within the bounds. Without variance or df, no interval."""
    if degrees <= 0 or not 0 < variance < math.inf:
        return Estimate(centre, None, None, method)
    error = math.sqrt(variance)
    half = t_critical(degrees) * error

    def p_at(theta: float) -> float:
        return t_p((centre - theta) / error, degrees)

    return within(Estimate(centre, centre - half, centre + half, method, p_at), bounds)
