"""Works out how much data an effect needs to be found four times in five."""

import math

from benchledger.stats.estimate import Estimate, Floats, Z
from benchledger.stats.sample import ordered, variance

# Standard errors between no effect and one that a two-sided 5% test finds with 80% power.
POWER_FACTOR = 2.80


def resolvable_effect(
    d: Floats, floor: float | None, run_variance: float, estimate: Estimate
) -> float | None:
    """Give the smallest true effect that these differences could have distinguished from none."""
    if estimate.half_width is None:
        return None
    error = math.sqrt(variance(ordered(d)) / d.size + run_variance)
    return max(floor or 0.0, POWER_FACTOR * error, estimate.half_width)


def items_needed(effect: float, spread: float, span: float | None, extra: float = 0) -> int | None:
    """Give the items that an effect needs, or None if the noise of whole runs always hides it.

    `spread` is the variance of the items' differences, and `extra` what whole runs add.
    """
    if (allowed := (effect / POWER_FACTOR) ** 2 - extra) <= 0:
        return None
    # However small the spread, the score interval needs this many.
    fewest = 0 if span is None else _round_up(Z * Z * span / abs(effect))
    return max(2, _round_up(spread / allowed), fewest)


def repeats_needed(
    effect: float, n: int, between: float, within: float, span: float | None, extra: float = 0
) -> int | None:
    """Give the repeats that each of `n` items needs in each arm, or None if no number is enough.

    With k repeats an item's difference has the variance `between + within / k`.
    """
    allowed = ((effect / POWER_FACTOR) ** 2 - extra) * n - between
    if allowed <= 0 or n < (items_needed(effect, 0.0, span) or 0):
        return None
    return max(1, _round_up(within / allowed))


def _round_up(amount: float) -> int:
    return math.ceil(round(amount, 9))
