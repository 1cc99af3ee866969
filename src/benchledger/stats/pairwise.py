"""Finds order statistics of all differences between two samples, without listing them all."""

import numpy as np

from benchledger.stats.estimate import Floats, Ints

_SMALL_TABLE = 65_536
_PROBES = 16_384
_PROBE_MARGIN = 192
# Offsets by the golden ratio keep evenly spaced probes from falling in step with the rows.
_GOLDEN = (5**0.5 - 1) / 2


def ranked_differences(base: Floats, arm: Floats, ranks: list[int], fuzz: float) -> list[float]:
    """Give the values at these 0-based ranks among every arm[i] − base[j], for ordered samples."""
    if base.size * arm.size <= _SMALL_TABLE:
        values = np.sort(np.subtract.outer(arm, base), axis=None)[ranks].tolist()
    else:
        found = {rank: _select(arm, -base[::-1], rank, fuzz) for rank in set(ranks)}
        values = [found[rank] for rank in ranks]
    return [0.0 if abs(value) <= fuzz else value for value in values]


def _select(rows: Floats, columns: Floats, rank: int, fuzz: float) -> float:
    """Narrow each row's window of candidate sums around the rank until few are left."""
    start: Ints = np.zeros(rows.size, dtype=np.int64)
    stop: Ints = np.full(rows.size, columns.size, dtype=np.int64)
    steps = np.arange(_PROBES)
    fractions = (steps + steps * _GOLDEN % 1) / _PROBES
    while (left := int((stop - start).sum())) > _SMALL_TABLE:
        probes = _candidates(rows, columns, start, stop, (fractions * left).astype(np.int64))
        near = (rank - int(start.sum())) * _PROBES // left
        for pivot in probes.take([near - _PROBE_MARGIN, near + _PROBE_MARGIN], mode="clip"):
            below = columns.searchsorted(pivot - fuzz - rows).clip(start, stop)
            if rank < below.sum():
                stop = below
                break
            start = columns.searchsorted(pivot + fuzz - rows, "right").clip(start, stop)
            if rank < start.sum():
                return float(pivot)
    return float(_candidates(rows, columns, start, stop, np.arange(left))[rank - start.sum()])


def _candidates(rows: Floats, columns: Floats, start: Ints, stop: Ints, places: Ints) -> Floats:
    """Give the sorted sums at these places of the windows laid end to end."""
    ends: Ints = (stop - start).cumsum()
    row = ends.searchsorted(places, "right")
    column: Ints = stop[row] - (ends[row] - places)
    return np.sort(rows[row] + columns[column])
