"""Holm's correction for a family of claims."""

from collections.abc import Sequence


def holm(ps: Sequence[float]) -> list[float]:
    """Give each claim's adjusted p, in the order given."""
    adjusted = [1.0] * len(ps)
    largest = 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        largest = max(largest, (len(ps) - rank) * float(ps[index]))
        adjusted[index] = min(largest, 1.0)
    return adjusted
