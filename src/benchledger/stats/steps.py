"""Finds where a series of measurements moved to a new level, after asv's penalised fit.

Spikes are clipped first, and the penalty allows for noise that is correlated from point to point.
Slow drift reads as steps.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchledger.stats.estimate import Floats

FEWEST_POINTS = 30
MOST_POINTS = 100

_MOST_STEPS = 8
_SHORTEST_LEVEL = 5
_MEDIAN_WINDOW = 9
_MOST_CORRELATION = 0.9
_PENALTY = 4
_NO_RESIDUAL = 1e-12


@dataclass(frozen=True)
class ChangePoint:
    at: int
    """The index of the first point on the new level."""
    before: float
    after: float


def find_steps(series: Floats) -> list[ChangePoint]:
    """Find steps among the last hundred points. Fewer than thirty points give none."""
    skipped = max(0, series.size - MOST_POINTS)
    values = series[skipped:]
    if values.size < FEWEST_POINTS or not (spread := _spread(values)):
        return []
    centre = float(np.median(values))
    clipped = _without_spikes((values - centre) / spread)
    cuts = min(_best_cuts(clipped), key=lambda cuts: _penalised_misfit(clipped, cuts))
    levels = [centre + spread * float(part.mean()) for part in np.split(clipped, cuts)]
    return [
        ChangePoint(skipped + at, *pair)
        for at, pair in zip(cuts, pairwise(levels), strict=True)
        if values.size - at >= _SHORTEST_LEVEL
    ]


def _spread(values: Floats) -> float:
    """Estimate the standard deviation from successive differences, which a step hardly moves."""
    moves = np.abs(np.diff(values))
    return 1.048 * float(np.median(moves)) or 0.886 * float(moves.mean())


def _without_spikes(standardised: Floats) -> Floats:
    padded = np.pad(standardised, _MEDIAN_WINDOW // 2, mode="reflect")
    running = np.median(sliding_window_view(padded, _MEDIAN_WINDOW), axis=1)
    clipped: Floats = np.clip(standardised, running - 3, running + 3)
    return clipped


def _best_cuts(values: Floats) -> list[list[int]]:
    """For each number of steps, find the places that leave the least squared error."""
    size = values.size
    sums, squares = (np.concatenate([[0], np.cumsum(values**power)]) for power in (1, 2))
    start, end = np.ogrid[: size + 1, : size + 1]
    errors = squares[end] - squares[start] - (sums[end] - sums[start]) ** 2 / (end - start).clip(1)
    # The last level may be short. It is not reported until it has lasted, but it is fitted, since
    # a fresh move that counted as noise would drown the earlier steps.
    errors[end - start < np.where(end == size, 1, _SHORTEST_LEVEL)] = np.inf
    least = errors[0]
    cuts_up_to: list[list[int]] = [[] for _ in range(size + 1)]
    found = [cuts_up_to[size]]
    for _ in range(min(_MOST_STEPS, size // _SHORTEST_LEVEL - 1)):
        with_another = least[:, None] + errors
        least = with_another.min(axis=0)
        cuts_up_to = [[*cuts_up_to[last], last] for last in with_another.argmin(axis=0).tolist()]
        found.append(cuts_up_to[size])
    return found


def _penalised_misfit(values: Floats, cuts: list[int]) -> float:
    residuals = np.concatenate([part - part.mean() for part in np.split(values, cuts)])
    lagged = float(residuals[1:] @ residuals[:-1]) / max(float(residuals @ residuals), _NO_RESIDUAL)
    correlation = min(max(lagged, 0.0), _MOST_CORRELATION)
    fresh = residuals[1:] - correlation * residuals[:-1]
    misfit = max((1 - correlation**2) * residuals[0] ** 2 + fresh @ fresh, _NO_RESIDUAL)
    return values.size * math.log(misfit) + _PENALTY * len(cuts) * math.log(values.size)
