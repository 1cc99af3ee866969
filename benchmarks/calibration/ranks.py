"""How often every arm's range of ranks holds its true rank, all at once."""

from functools import cache, partial
from itertools import permutations

import numpy as np
from rounds import Design

from benchledger.stats import ALPHA
from benchledger.stats.paired import score_difference
from benchledger.stats.rank_sets import rank_sets


def analysed(design, scores):
    """Each arm's best and worst rank, from the whole analysis."""
    results = design.results([{"x": run} for run in scores])
    return [(result.rank.best, result.rank.worst) for result in results if result.rank]


@cache
def p_of_lead(gained, lost, items):
    """Pass or fail gives few distinct pairs of counts, so each is tested only once."""
    return score_difference(np.repeat([1.0, -1.0, 0.0], [gained, lost, items - gained - lost]), 1).p


def leads_of(scores):
    gained = (scores @ (1 - scores).T).astype(int).tolist()
    return {
        (i, j): p_of_lead(gained[i][j], gained[j][i], scores.shape[1])
        for i, j in permutations(range(len(scores)), 2)
        if gained[i][j] > gained[j][i]
    }


def uncorrected(size, leads):
    """Each pair on its own 95% interval."""
    shown = np.array([pair for pair, p in leads.items() if p < ALPHA], dtype=int).reshape(-1, 2)
    beats, beaten = (np.bincount(side, minlength=size) for side in shown.T)
    return list(zip(1 + beaten, size - beats, strict=True))


def coverage(rates, items, *_, whole_analysis=False):
    """Arms that truly tie could hold any rank among themselves, and a range must allow them all."""
    rates = np.array(rates)
    truth = [(1 + (rates > rate).sum(), (rates >= rate).sum()) for rate in rates]
    design = whole_analysis and Design("abcdefghij"[: rates.size], range(items))

    def covers(ranges):
        pairs = zip(ranges, truth, strict=True)
        return all(best <= first and last <= worst for (best, worst), (first, last) in pairs)

    def simulate(rng):
        scores = (rng.random((rates.size, items)) < rates[:, None]).astype(float)
        leads = leads_of(scores)
        ours = analysed(design, scores) if design else rank_sets(rates.size, leads)
        return {"uncorrected": covers(uncorrected(rates.size, leads)), "ours": covers(ours)}

    return simulate


COLUMNS = {
    "tied_3": partial(coverage, [0.5] * 3, 200, whole_analysis=True),
    "tied_10": partial(coverage, [0.5] * 10, 50),
    "tied_30": partial(coverage, [0.5] * 30, 500),
    "tiers_30": partial(coverage, [0.4, 0.55, 0.7] * 10, 500),
    "spread_30": partial(coverage, np.linspace(0.3, 0.7, 30), 500),
}
