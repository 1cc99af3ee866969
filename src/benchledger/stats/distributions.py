"""Gives tail areas of the normal, t and binomial distributions, and t intervals."""

import math
from functools import lru_cache

from benchledger.stats import ALPHA
from benchledger.stats.estimate import Bounds, Estimate, Z

UNBOUNDED = (-math.inf, math.inf)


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
    centre: float, variance: float, degrees: float, method: str, bounds: Bounds = UNBOUNDED
) -> Estimate:
    """Give centre ± t·sqrt(variance) within the bounds. An interval needs variance and degrees."""
    if degrees <= 0 or not 0 < variance < math.inf:
        return Estimate(centre, None, None, method)
    error = math.sqrt(variance)
    half = t_critical(degrees) * error
    lo, hi = float(bounds[0]), float(bounds[1])

    def p_at(theta: float) -> float:
        return t_p((centre - theta) / error, degrees) if lo <= theta <= hi else 0.0

    return Estimate(centre, max(centre - half, lo), min(centre + half, hi), method, p_at)
