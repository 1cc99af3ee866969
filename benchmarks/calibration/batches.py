"""How often `order: batches` says "improved" under shocks, beside three whole runs in a row.

The runner's own code lays out the executions, so each answer has the place in time that it would
have in a real round.
"""

import math
from datetime import UTC, datetime
from functools import partial

import numpy as np
from populations import FLIP_VARIANCE, ITEMS
from rounds import Design
from scipy.special import ndtri

from benchledger.plans.schedule import schedule
from benchledger.runner.executions import blocks_of

STANDARD_ERROR = math.sqrt(FLIP_VARIANCE * (1 / 2 + 1) / ITEMS)
_STEADINESS = math.cos(2 * math.pi * FLIP_VARIANCE)
_IDS = [f"{item:04}" for item in range(ITEMS)]


class Ordered(Design):
    """The baseline, the arm and the baseline again, in the given `order` of bench.yaml."""

    def __init__(self, order):
        super().__init__("aba", range(ITEMS))
        experiment = self._plan.declaration.model_copy(update={"order": order})
        planned = {"declaration": experiment, "schedule": schedule(experiment, seed="")}
        self._plan = self._plan.model_copy(update=planned)

    def laid_out(self, rng):
        """Two tables of runs × items: when each answer is given, and by which execution."""
        created = datetime.fromtimestamp(rng.integers(2**31), UTC)
        blocks = blocks_of(self._plan.model_copy(update={"created": created}), [_IDS], 1)
        moments, executions = np.zeros((2, 3, ITEMS), dtype=int)
        given = 0
        for number, execution in enumerate(e for block in blocks for e in block.executions):
            cells = execution.runs[0].position - 1, list(map(int, execution.items))
            moments[cells], executions[cells] = given + np.arange(execution.size), number
            given += execution.size
        return moments, executions


def with_time(changes):
    """The system's level jumps so many times, at even intervals, during the round."""

    def shocks(rng, moments, _):
        return rng.normal(size=changes + 1)[moments * (changes + 1) // moments.size]

    return shocks


def with_executions(rng, _, executions):
    return rng.normal(size=executions.max() + 1)[executions]


def improved(shocks, size, gain, *_):
    designs = {"whole-runs": Ordered(("a", "b", "a")), "batches": Ordered("batches")}

    def wins(design, rng):
        shift = shocks(rng, *design.laid_out(rng)) * size * STANDARD_ERROR
        rates = (0.5 + gain * design.is_arm[:, None] + shift).clip(0.001, 0.999)
        ease = rng.normal(0, math.sqrt(_STEADINESS), ITEMS)
        luck = rng.normal(0, math.sqrt(1 - _STEADINESS), rates.shape)
        return design.judge((ease + luck > ndtri(1 - rates)).astype(float)).verdict == "improved"

    return lambda rng: {name: wins(design, rng) for name, design in designs.items()}


COLUMNS = {
    "no_shock": partial(improved, with_time(2), 0, 0),
    **{f"time_{size}": partial(improved, with_time(2), size, 0) for size in (2, 5)},
    "often_5": partial(improved, with_time(25), 5, 0),
    "execution_5": partial(improved, with_executions, 5, 0),
    "power": partial(improved, with_time(2), 0, 0.08),
    "power_time_2": partial(improved, with_time(2), 2, 0.08),
}
