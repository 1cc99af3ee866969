"""How often an honest round with five metrics draws a warning that nobody could have avoided."""

from functools import partial

import numpy as np
from rounds import SHARE, Design

ITEMS = 100
TOKEN_LIMIT = 1300
"""It cuts off about three answers in a hundred."""
RETRY_RATE = 0.03
METRICS = {
    "x": SHARE,
    "overlap": SHARE,
    "cost": {"better": "lower", "unit": "usd"},
    "tokens": {"better": "lower"},
    "latency": {"unit": "ms"},
}


def honest_round(order, machine_noise, *_):
    """The arm helps and costs no more, so any warning is false.

    The machine's speed moves by `machine_noise` from run to run. In both arms, the longest
    answers are cut off and score 0, a few calls are retried and take three times as long, and the
    model answers under its dated name.
    """
    model = {"model": "small-2", "resolved_models": ("small-2-2026-03-01",)}
    design = Design(order, range(ITEMS), metrics=METRICS, **model)

    def simulate(rng):
        skill, length = rng.beta(0.6, 0.6, ITEMS), rng.lognormal(6, 0.6, ITEMS)

        def run(is_arm):
            tokens = np.minimum(length * rng.lognormal(0, 0.2, ITEMS), TOKEN_LIMIT)
            is_cut_off = tokens == TOKEN_LIMIT
            chance = (skill + 0.2 * is_arm * (1 - skill)) * ~is_cut_off
            retries = rng.binomial(1, RETRY_RATE, ITEMS)
            speed = rng.lognormal(0, machine_noise) * (1 + 2 * retries)
            return {
                "x": rng.binomial(1, chance).astype(float),
                "overlap": rng.binomial(10, chance) / 10,
                "cost": tokens * rng.lognormal(-13, 0.1, ITEMS),
                "tokens": tokens.round(),
                "latency": length * speed * rng.lognormal(0, 0.1, ITEMS),
                "finish_reason": np.where(is_cut_off, "length", "stop"),
                "retries": retries,
            }

        found = design.results(list(map(run, design.is_arm)))
        # A level is judged only where it is cited, and one more run of its arm quiets it.
        results = [result for result in found if result.kind == "difference"]
        return {
            "any-drift": any(abs(result.drift_z or 0) > 1.96 for result in results),
            "ours": any(c.severity != "note" for result in results for c in result.caveats),
        }

    return simulate


COLUMNS = {
    "three_runs": partial(honest_round, "aba", 0.02),
    "four_runs_busy": partial(honest_round, "abab", 0.03),
}
