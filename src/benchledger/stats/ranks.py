"""The Hodges–Lehmann shift between two samples, with Mann–Whitney limits."""

import math
from functools import lru_cache

import numpy as np

from benchledger.stats import ALPHA
from benchledger.stats.distributions import normal_p
from benchledger.stats.estimate import Estimate, Floats, Z
from benchledger.stats.pairwise import ranked_differences
from benchledger.stats.sample import fuzz, ordered

MIN_SAMPLES = 5
_EXACT_BELOW = 50
_METHOD = "hodges-lehmann"


def hodges_lehmann_shift(base: Floats, arm: Floats) -> Estimate:
    """The median of all differences arm − base; no interval under five samples a side."""
    test = _MannWhitney(ordered(base), ordered(arm))
    middle = [(test.pairs - 1) // 2, test.pairs // 2]
    if min(len(base), len(arm)) < MIN_SAMPLES:
        return Estimate(sum(test.differences(middle)) / 2, None, None, _METHOD)
    outside = test.largest_rejected_count()
    low, high, *centre = test.differences([outside, test.pairs - 1 - outside, *middle])
    return Estimate(sum(centre) / 2, low, high, _METHOD, test.p_at)


class _MannWhitney:
    def __init__(self, base: Floats, arm: Floats) -> None:
        self._base, self._arm = base, arm
        self._fuzz = fuzz(base, arm)
        self.pairs = base.size * arm.size
        self._ties_within = self._ties(base) + self._ties(arm)
        self._exact = max(base.size, arm.size) < _EXACT_BELOW and self._pooled_ties(0.0) == 0

    def differences(self, ranks: list[int]) -> list[float]:
        return ranked_differences(self._base, self._arm, ranks, self._fuzz)

    def largest_rejected_count(self) -> int:
        """A shift is rejected when at most this many differences lie on one side of it."""
        if self._exact:
            return int((_exact_cdf(self._base.size, self._arm.size) < ALPHA / 2).sum()) - 1
        return math.floor((self.pairs - 1) / 2 - Z * self._deviation(self._ties_within))

    def p_at(self, theta: float) -> float:
        shifted = self._arm - theta
        above = int(self._base.searchsorted(shifted - self._fuzz).sum())
        not_below = int(self._base.searchsorted(shifted + self._fuzz, "right").sum())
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
        """The sum of t³ − t over the runs of t equal values in an ordered sample."""
        edges = np.flatnonzero(np.concatenate(([True], np.diff(sample) > self._fuzz, [True])))
        sizes = np.diff(edges).astype(np.float64)
        return float((sizes**3 - sizes).sum())


@lru_cache(maxsize=256)
def _exact_cdf(n: int, m: int) -> Floats:
    """P(U <= u) for every u, from the coefficients of the Gaussian binomial."""
    # Python's integers, because the counts outgrow a float's precision and then cancel.
    ways = np.zeros(n * m + 1, dtype=object)
    ways[0] = 1
    for i in range(1, n + 1):
        ways[m + i :] = ways[m + i :] - ways[: -(m + i)]
        for offset in range(i):
            ways[offset::i] = np.cumsum(ways[offset::i])
    return np.asarray(np.cumsum(ways) / math.comb(n + m, n), dtype=np.float64)
