"""False wins from top-ups: when the baseline drifts between sittings, and when a team shops."""

from functools import partial

import numpy as np
from populations import ITEMS, passes
from rounds import Design

from benchledger.plans.plan import TopUp
from benchledger.stats.paired import score_difference

DRIFT = 0.05
"""How much easier the second sitting is than the first, for every arm."""
ADDITIONS, ADDED = 10, 50


def looks_better(base, arm):
    """The verdict with no guard: the paired interval of the mean scores."""
    return score_difference(np.mean(arm, axis=0) - np.mean(base, axis=0), 1).low > 0


def is_published(result):
    return result.held and not any(caveat.severity == "block" for caveat in result.caveats)


def later_arm(against, gain, *_):
    """`c` joins in a second sitting, and is compared with the baseline or with the earlier `b`."""
    design = Design("aba aca", range(ITEMS), claim={"against": against}).topped_up(
        TopUp(rounds=["0"])
    )

    def simulate(rng):
        runs = passes(rng, 0.5 + np.array([0, 0, 0, DRIFT, DRIFT + gain, DRIFT]))
        stored = runs[[1]] if against == "b" else runs[[0, 2]]
        return {
            "unguarded": looks_better(stored, runs[[4]]),
            "ours": is_published(design.judge(runs)),
        }

    return simulate


def bought_again(count, *_):
    """The team edits the items that the arm lost by most, so that they are answered again."""
    design = Design("aba", range(ITEMS)).topped_up(TopUp(rounds=["0"]))

    def simulate(rng):
        first, again = np.split(passes(rng, [0.5] * 6), 2)
        lost = np.argsort(first[1] - first[[0, 2]].mean(axis=0), kind="stable")[:count]
        runs = first.copy()
        runs[:, lost] = again[:, lost]
        is_win = looks_better(runs[[0, 2]], runs[[1]])
        set_aside = [{int(item): score[item] for item in lost} for score in first]
        return {"unguarded": is_win, "ours": is_win and is_published(design.judge(runs, set_aside))}

    return simulate


def added_items(*_):
    """The team adds items until the arm wins."""
    sizes = [ITEMS + ADDED * n for n in range(ADDITIONS + 1)]
    designs = [
        Design("aba", range(size)).topped_up(TopUp(rounds=["0"], additions=n))
        for n, size in enumerate(sizes)
    ]

    def simulate(rng):
        runs = np.hstack([passes(rng, [0.5] * 3) for _ in range(sizes[-1] // ITEMS + 1)])
        # No verdict of ours is a win unless the plain interval is, so only those are analysed.
        wins = [
            (design, runs[:, :size])
            for design, size in zip(designs, sizes, strict=True)
            if looks_better(runs[[0, 2], :size], runs[[1], :size])
        ]
        return {"unguarded": bool(wins), "ours": any(is_published(d.judge(r)) for d, r in wins)}

    return simulate


COLUMNS = {
    "drift_baseline": partial(later_arm, "a", 0),
    "drift_arm": partial(later_arm, "b", 0),
    "bought_again_10": partial(bought_again, 10),
    "bought_again_20": partial(bought_again, 20),
    "added_items": added_items,
    "power": partial(later_arm, "a", 0.08),
}
