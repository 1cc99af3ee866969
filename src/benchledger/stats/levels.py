"""Estimates one arm's level from one score for each item."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchledger.stats.estimate import Estimate, Floats, Ints, Z, at_most, normal_p, t_estimate
from benchledger.stats.paired import t_difference
from benchledger.stats.sample import mean, ordered


def bounded_level(scores: Floats, lo: float, hi: float) -> Estimate:
    """Estimate the mean of scores that have a range, allowing for extremes the sample missed."""
    sample = ordered(scores)
    slack = 1e-9 * (hi - lo)
    if sample[0] < lo - slack or sample[-1] > hi + slack:
        raise ValueError(f"a score is outside the metric's range of {lo} to {hi}")
    centre, spread = padded_moments(sample, lo, hi)
    padded = t_estimate(centre, spread, sample.size - 1, "padded-t", (lo, hi))
    return replace(padded, value=mean(sample.clip(lo, hi)))


def t_level(scores: Floats) -> Estimate:
    """Estimate the mean with a t interval. Scores that are all the same give no interval."""
    return t_difference(scores)


def wilson(successes: float, n: float) -> Estimate:
    """Estimate a share, with Wilson's score interval."""
    rate, k = min(float(successes / n), 1.0), float(Z * Z / n)
    centre, half = rate + k / 2, math.sqrt(k * rate * (1 - rate) + k * k / 4)
    low = 0.0 if rate == 0 else (centre - half) / (1 + k)
    high = 1.0 if rate == 1 else (centre + half) / (1 + k)

    def p_at(theta: float) -> float:
        if not 0 < theta < 1:
            return float(theta == rate)
        return normal_p((rate - theta) / math.sqrt(theta * (1 - theta) / n))

    return Estimate(rate, low, high, "wilson", p_at)


def padded_moments(sample: Floats, lo: float, hi: float) -> tuple[float, float]:
    """Give the mean of an ordered sample with both bounds added, and that mean's variance."""
    padded = np.concatenate(([lo], sample, [hi]))
    centre = float(padded.mean())
    return centre, float(np.square(padded - centre).sum()) / padded.size**2


def pass_all_k(successes: Ints, attempts: Ints, k: int) -> float:
    """Give the mean chance that all of k attempts pass. Every item has at least k attempts."""
    tallies = Counter(zip(map(int, successes), map(int, attempts), strict=True))
    chances = (n * math.comb(c, k) / math.comb(m, k) for (c, m), n in tallies.items())
    return math.fsum(chances) / tallies.total()


def pass_chances(successes: Ints, attempts: Ints, k: int, needs_all: bool) -> Floats:
    """Give each item's pass^k, or its pass@k. Every item has at least k attempts."""
    return _by_tally(successes, attempts, lambda c, m: _pass_chance(c, m, k, needs_all))


def pass_chance_variances(successes: Ints, attempts: Ints, k: int, needs_all: bool) -> Floats:
    """Give how much each item's chance would vary if it were attempted as often again."""

    def variance(passed: int, tried: int) -> float:
        odds = np.diff([at_most(c, tried, passed / tried) for c in range(-1, tried + 1)])
        chances = np.array([_pass_chance(c, tried, k, needs_all) for c in range(tried + 1)])
        return float(odds @ np.square(chances - odds @ chances))

    return _by_tally(successes, attempts, variance)


def _pass_chance(passed: int, tried: int, k: int, needs_all: bool) -> float:
    every = math.comb(passed if needs_all else tried - passed, k) / math.comb(tried, k)
    return every if needs_all else 1 - every


def _by_tally(successes: Ints, attempts: Ints, value: Callable[[int, int], float]) -> Floats:
    """Compute a value for each item, once for all items with the same passes and attempts."""
    base = int(attempts.max(initial=0)) + 1
    tallies, places = np.unique(successes * base + attempts, return_inverse=True)
    return np.array([value(*divmod(int(tally), base)) for tally in tallies], np.float64)[places]
