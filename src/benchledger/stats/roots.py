"""Brent's root finder.

scipy's `brentq` stops at slightly different points, which would change the last digits of
recorded intervals.
"""

import math
from collections.abc import Callable

_RELATIVE_TOLERANCE = 1e-12
_MAX_STEPS = 200


def crossing(rising: Callable[[float], float], low: float, high: float) -> float:
    """Find where an increasing function crosses 0, or the end of [low, high] nearest to that."""
    last, f_last = low, rising(low)
    if f_last >= 0:
        return low
    best, f_best = high, rising(high)
    if f_best <= 0:
        return high
    far, f_far = last, f_last
    step = earlier_step = high - low
    for _ in range(_MAX_STEPS):
        if (f_best > 0) == (f_far > 0):
            far, f_far = last, f_last
            step = earlier_step = best - last
        if abs(f_far) < abs(f_best):
            last, best, far = best, far, best
            f_last, f_best, f_far = f_best, f_far, f_best
        tolerance, half = _RELATIVE_TOLERANCE * abs(best), (far - best) / 2
        if f_best == 0 or abs(half) <= tolerance:
            break
        guess = _interpolated_step((best, f_best), (last, f_last), (far, f_far))
        if guess * half > 0 and 2 * abs(guess) < min(abs(earlier_step), 3 * abs(half)):
            earlier_step, step = step, guess
        else:
            earlier_step = step = half
        last, f_last = best, f_best
        best += math.copysign(max(abs(step), tolerance), half)
        f_best = rising(best)
    return best


def _interpolated_step(
    best: tuple[float, float], last: tuple[float, float], far: tuple[float, float]
) -> float:
    """Give the step from `best` by inverse interpolation, or 0 if the last one gained nothing."""
    (x, fx), (y, fy), (z, fz) = best, last, far
    if abs(fx) >= abs(fy):
        return 0.0
    secant = (y - x) * (fx / (fx - fy))
    if fy == fz:
        return secant
    return secant * (fz / (fz - fy)) + (z - x) * (fx / (fx - fz)) * (fy / (fy - fz))
