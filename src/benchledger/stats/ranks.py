"""Estimates the Hodges–Lehmann shift between two samples, with Mann–Whitney limits."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from benchledger.stats import ALPHA
from benchledger.stats.estimate import Estimate, Floats, Ints, Z, normal_p, t_critical, t_p
from benchledger.stats.sample import fuzz, ordered, sums_by

MIN_SAMPLES = 5
_EXACT_BELOW = 50
METHOD = "hodges-lehmann"
METHOD_IN_TURNS = "hodges-lehmann-in-turns"
_SMALL_TABLE = 65_536
_PROBES = 16_384
_PROBE_MARGIN = 192
# Offsets by the golden ratio keep evenly spaced probes from falling in step with the rows.
_GOLDEN = (5**0.5 - 1) / 2


def hodges_lehmann_shift(base: Floats, arm: Floats) -> Estimate:
    """Give the median of all differences arm − base. An interval needs five samples a side."""
    base, arm = ordered(base), ordered(arm)
    test = _MannWhitney(base, arm)
    middle = [(test.pairs - 1) // 2, test.pairs // 2]
    if min(len(base), len(arm)) < MIN_SAMPLES:
        return Estimate(sum(_ranked_differences(base, arm, middle)) / 2, None, None, METHOD)
    outside = test.largest_rejected_count()
    limits = [outside, test.pairs - 1 - outside]
    low, high, *centre = _ranked_differences(base, arm, limits + middle)
    return Estimate(sum(centre) / 2, low, high, METHOD, test.p_at)


def shift_in_turns(base: Sequence[Floats], arm: Sequence[Floats], usual: Estimate) -> Estimate:
    """Estimate the shift from alternating runs, or give `usual` if they are few or all tie.

    A busy machine makes a few trials several times slower. That scatters the runs' medians, but
    hardly moves this shift. So the interval comes from how the ranks vary between pairs of
    neighbouring runs, which also cancels whatever slows both runs of a pair.
    """
    runs = [sum(run.size > 0 for run in side) for side in (base, arm)]
    if min(runs) < MIN_SAMPLES or (usual_p := usual.p_at) is None:
        return usual
    before, after = ordered(np.concatenate(base)), ordered(np.concatenate(arm))
    pairs, rounding, degrees = before.size * after.size, fuzz(before, after), min(runs) - 1
    level = [run - usual.value for run in arm]
    shares = _rank_shares(level, base, rounding) - _rank_shares(base, level, rounding)
    # This is the standard error of the share of all pairs in which the arm's trial is the larger.
    if (error := math.sqrt(shares.size * shares.var(ddof=1))) <= rounding:
        return usual

    def p_at(theta: float) -> float:
        above, not_below = _pairs_above(before, after - theta, rounding)
        fewer = min(not_below, pairs - above)
        p = t_p(max(0.5 - fewer / pairs, 0.0) / error, degrees)
        # Beyond the last difference, ranks cannot tell near from far.
        return p if fewer else min(p, 2 / math.comb(sum(runs), runs[0]), usual_p(theta))

    outside = max(math.ceil(pairs * (0.5 - t_critical(degrees) * error)) - 1, 0)
    low, high = _ranked_differences(before, after, [outside, pairs - 1 - outside])
    return Estimate(usual.value, low, high, METHOD_IN_TURNS, p_at)


def _rank_shares(runs: Sequence[Floats], others: Sequence[Floats], rounding: float) -> Floats:
    """Give what each run adds to its side's mean rank among the other side's trials."""
    among, trials = ordered(np.concatenate(others)), np.concatenate(runs)
    places = among.searchsorted(trials - rounding) + among.searchsorted(trials + rounding, "right")
    run_of = np.repeat(np.arange(len(runs)), [run.size for run in runs])
    return sums_by(run_of, places - places.mean(), len(runs)) / (2 * among.size * trials.size)


def _pairs_above(base: Floats, arm: Floats, rounding: float) -> tuple[int, int]:
    """Count the pairs in which the arm's value is the larger, without ties and then with them."""
    above = base.searchsorted(arm - rounding).sum()
    return int(above), int(base.searchsorted(arm + rounding, "right").sum())


class _MannWhitney:
    def __init__(self, base: Floats, arm: Floats) -> None:
        self._base, self._arm = base, arm
        self._fuzz = fuzz(base, arm)
        self.pairs = base.size * arm.size
        self._ties_within = self._ties(base) + self._ties(arm)
        self._exact = max(base.size, arm.size) < _EXACT_BELOW and self._pooled_ties(0.0) == 0

    def largest_rejected_count(self) -> int:
        """Give the most differences that can lie on one side of a shift that is rejected."""
        if self._exact:
            return int((_exact_cdf(self._base.size, self._arm.size) < ALPHA / 2).sum()) - 1
        return math.floor((self.pairs - 1) / 2 - Z * self._deviation(self._ties_within))

    def p_at(self, theta: float) -> float:
        above, not_below = _pairs_above(self._base, self._arm - theta, self._fuzz)
        tied = not_below - above
        count = min(not_below, self.pairs - above)
        if self._exact:
            return min(1.0, 2 * float(_exact_cdf(self._base.size, self._arm.size)[count]))
        cautious = self._normal_p(count, self._ties_within)
        if tied == 0:
            return cautious
        midrank = self._normal_p(count - tied / 2, self._pooled_ties(theta))
        # Splitting the ties evenly must not reject a limit of the interval itself.
        return cautious if midrank < ALPHA <= cautious else midrank

    def _normal_p(self, count: float, ties: float) -> float:
        shortfall = (self.pairs - 1) / 2 - count
        return normal_p(shortfall / self._deviation(ties)) if shortfall > 0 else 1.0

    def _deviation(self, ties: float) -> float:
        n = self._base.size + self._arm.size
        return math.sqrt(self.pairs / 12 * (n + 1 - ties / (n * (n - 1))))

    def _pooled_ties(self, theta: float) -> float:
        return self._ties(np.sort(np.concatenate((self._base, self._arm - theta))))

    def _ties(self, sample: Floats) -> float:
        """Sum t³ − t over the runs of t equal values in an ordered sample."""
        edges = np.flatnonzero(np.concatenate(([True], np.diff(sample) > self._fuzz, [True])))
        sizes = np.diff(edges).astype(np.float64)
        return float((sizes**3 - sizes).sum())


@lru_cache(maxsize=256)
def _exact_cdf(n: int, m: int) -> Floats:
    """Give P(U <= u) for every u, from the coefficients of the Gaussian binomial."""
    # Python's integers, because the counts outgrow a float's precision and then cancel.
    ways = np.zeros(n * m + 1, dtype=object)
    ways[0] = 1
    for i in range(1, n + 1):
        ways[m + i :] = ways[m + i :] - ways[: -(m + i)]
        for offset in range(i):
            ways[offset::i] = np.cumsum(ways[offset::i])
    return np.asarray(np.cumsum(ways) / math.comb(n + m, n), dtype=np.float64)


def _ranked_differences(base: Floats, arm: Floats, ranks: list[int]) -> list[float]:
    """Find these 0-based ranks among all arm[i] − base[j], without listing every difference."""
    rounding = fuzz(base, arm)
    if base.size * arm.size <= _SMALL_TABLE:
        values = np.sort(np.subtract.outer(arm, base), axis=None)[ranks].tolist()
    else:
        found = {rank: _select(arm, -base[::-1], rank, rounding) for rank in set(ranks)}
        values = [found[rank] for rank in ranks]
    return [0.0 if abs(value) <= rounding else value for value in values]


def _select(rows: Floats, columns: Floats, rank: int, rounding: float) -> float:
    """Narrow each row's window of candidate sums around the rank until few are left."""
    start: Ints = np.zeros(rows.size, dtype=np.int64)
    stop: Ints = np.full(rows.size, columns.size, dtype=np.int64)
    steps = np.arange(_PROBES)
    fractions = (steps + steps * _GOLDEN % 1) / _PROBES
    while (left := int((stop - start).sum())) > _SMALL_TABLE:
        probes = _candidates(rows, columns, start, stop, (fractions * left).astype(np.int64))
        near = (rank - int(start.sum())) * _PROBES // left
        for pivot in probes.take([near - _PROBE_MARGIN, near + _PROBE_MARGIN], mode="clip"):
            below = columns.searchsorted(pivot - rounding - rows).clip(start, stop)
            if rank < below.sum():
                stop = below
                break
            start = columns.searchsorted(pivot + rounding - rows, "right").clip(start, stop)
            if rank < start.sum():
                return float(pivot)
    return float(_candidates(rows, columns, start, stop, np.arange(left))[rank - start.sum()])


def _candidates(rows: Floats, columns: Floats, start: Ints, stop: Ints, places: Ints) -> Floats:
    """Give the sorted sums at these places of the windows laid end to end."""
    ends: Ints = (stop - start).cumsum()
    row = ends.searchsorted(places, "right")
    column: Ints = stop[row] - (ends[row] - places)
    return np.sort(rows[row] + columns[column])
