"""The typical change in one workload, where the two sides ran in turn, as in `bench check`.

A busy machine makes a few trials several times slower. That scatters the runs' medians, and with
them the usual allowance for whole runs, but hardly moves the Hodges–Lehmann shift. So its interval
comes here from how the ranks vary between pairs of neighbouring runs, which also cancels whatever
slows both runs of a pair. The pair is the unit: trials of one run are never taken as independent.
"""

import math
from collections.abc import Sequence

import numpy as np

from benchledger.stats.distributions import t_critical, t_p
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.pairwise import ranked_differences
from benchledger.stats.sample import fuzz, ordered

METHOD = "hodges-lehmann-in-turns"
_FEWEST_PAIRS = 5


def shift_in_turns(base: Sequence[Floats], arm: Sequence[Floats], usual: Estimate) -> Estimate:
    """Estimate the shift from each side's runs, or give `usual` if they are few or all tie."""
    runs = [sum(run.size > 0 for run in side) for side in (base, arm)]
    if min(runs) < _FEWEST_PAIRS or (usual_p := usual.p_at) is None:
        return usual
    before, after = ordered(np.concatenate(base)), ordered(np.concatenate(arm))
    pairs, rounding, degrees = before.size * after.size, fuzz(before, after), min(runs) - 1
    error = _error_of_share(base, [run - usual.value for run in arm], rounding)
    if error <= rounding:
        return usual
    all_on_one_side = 2 / math.comb(sum(runs), runs[0])

    def p_at(theta: float) -> float:
        above = int(before.searchsorted(after - theta - rounding).sum())
        not_below = int(before.searchsorted(after - theta + rounding, "right").sum())
        fewer = min(not_below, pairs - above)
        p = t_p(max(0.5 - fewer / pairs, 0.0) / error, degrees)
        # Beyond the last difference, ranks cannot tell near from far.
        return p if fewer else min(p, all_on_one_side, usual_p(theta))

    outside = max(math.ceil(pairs * (0.5 - t_critical(degrees) * error)) - 1, 0)
    low, high = ranked_differences(before, after, [outside, pairs - 1 - outside], rounding)
    return Estimate(usual.value, low, high, METHOD, p_at)


def _error_of_share(base: Sequence[Floats], arm: Sequence[Floats], rounding: float) -> float:
    """The standard error of the share of all pairs of trials in which the arm's is the larger."""
    shares = _shares_of_mean_rank(arm, base, rounding) - _shares_of_mean_rank(base, arm, rounding)
    return math.sqrt(shares.size * shares.var(ddof=1))


def _shares_of_mean_rank(
    runs: Sequence[Floats], others: Sequence[Floats], rounding: float
) -> Floats:
    """Give what each run adds to its side's mean rank among the other side's trials."""
    among, trials = ordered(np.concatenate(others)), np.concatenate(runs)
    places = among.searchsorted(trials - rounding) + among.searchsorted(trials + rounding, "right")
    run_of = np.repeat(np.arange(len(runs)), [run.size for run in runs])
    sums = np.bincount(run_of, places - places.mean(), len(runs))
    return np.asarray(sums / (2 * among.size * trials.size), dtype=np.float64)
