"""Finds the ranks that several systems could hold, all at once (Mogstad and others, 2024)."""

from collections.abc import Mapping

from benchledger.stats import ALPHA
from benchledger.stats.holm import holm


def rank_sets(size: int, leads: Mapping[tuple[int, int], float]) -> list[tuple[int, int]]:
    """Give each system's best and worst rank, from the two-sided p of each (ahead, behind) pair.

    Every ordered pair is a one-sided test, and Holm corrects them all. A pair that is left out,
    as the reverse of each lead is, shows nothing.
    """
    one_sided = [p / 2 for p in leads.values()]
    adjusted = holm(one_sided + [1.0] * (size * (size - 1) - len(leads)))
    best, worst = [1] * size, [size] * size
    for (ahead, behind), p in zip(leads, adjusted, strict=False):
        if p < ALPHA:
            best[behind] += 1
            worst[ahead] -= 1
    return list(zip(best, worst, strict=True))
