"""Works out how much data an effect needs to be found four times in five."""

import math

from benchledger.stats.estimate import Z

# Standard errors between no effect and one that a two-sided 5% test finds with 80% power.
POWER_FACTOR = 2.80


def items_needed(
    effect: float, variance_of_differences: float, span: float | None, run_variance: float = 0.0
) -> int | None:
    """Give the items that an effect needs, or None if the noise of whole runs always hides it."""
    allowed = _allowed_variance(effect, run_variance)
    if allowed <= 0:
        return None
    return max(2, _round_up(variance_of_differences / allowed), _fewest_items(effect, span))


def repeats_needed(
    effect: float,
    n_items: int,
    between_item_variance: float,
    within_variance: float,
    span: float | None,
    run_variance: float = 0.0,
) -> int | None:
    """Give the repeats that each item needs in each arm, or None if no number is enough.

    With k repeats an item's difference has variance `between_item_variance + within_variance/k`,
    so `within_variance` is the sum of the two arms' variances between repeats.
    """
    allowed = _allowed_variance(effect, run_variance) * n_items - between_item_variance
    if allowed <= 0 or n_items < max(2, _fewest_items(effect, span)):
        return None
    return max(1, _round_up(within_variance / allowed))


def _allowed_variance(effect: float, run_variance: float) -> float:
    return (effect / POWER_FACTOR) ** 2 - run_variance


def _fewest_items(effect: float, span: float | None) -> int:
    """Give the fewest items on which the score interval can resolve the effect at all."""
    return 0 if span is None else _round_up(Z * Z * span / abs(effect))


def _round_up(amount: float) -> int:
    return math.ceil(round(amount, 9))
