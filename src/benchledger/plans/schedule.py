"""Lays out the runs of a round in order."""

import random
from collections.abc import Collection, Iterable, Sequence

from benchledger.core.hashing import hash_bytes
from benchledger.core.record import Record
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import function_in

_PASSES = 3
"""How often each arm runs by default when arms are interleaved, or a claim needs whole runs."""
BATCHES = 10

CONFIRMED_CLAIMS = ("improved", "regressed", "no-worse")
"""The expectations that a lucky run can meet, and that are therefore confirmed."""


class PlannedRun(Record):
    position: int
    """The run's place in the round, counted from 1."""
    arm: str
    repeats: tuple[int, ...] = (0,)
    """The `BENCH_REPEAT` of each execution that makes up the run."""
    block: int | None = None
    """Runs of one block are interleaved shard by shard, or come from one execution."""
    source: int = 0
    """Its sitting: which source of a pool, or which top-up, it was made in."""
    step: int = 0
    """For a run that was added to confirm a result: the step that added it, from 1."""
    batched: bool = False
    """It took turns with the other runs of its block over the batches that `batch_of` gives."""

    @property
    def folder(self) -> str:
        return f"{self.position:02}-{self.arm}"


def schedule(experiment: Experiment, seed: str) -> tuple[PlannedRun, ...]:
    """List a round's runs. When arms are interleaved or together, each repeat is its own run."""
    order, control, needs_runs = experiment.order, experiment.control, _needs_runs(experiment)
    if order in ("interleaved", "together"):
        shuffler, runs = random.Random(seed), list[PlannedRun]()
        usual_blocks = _PASSES if order == "interleaved" or needs_runs else 1
        for n in range(experiment.repeats or usual_blocks):
            drawn = sorted(experiment.arms, key=lambda _: shuffler.random())
            for arm in drawn if order == "interleaved" else experiment.arms:
                runs.append(PlannedRun(position=len(runs) + 1, arm=arm, repeats=(n,), block=n))
        return tuple(runs)
    one_pass = [control, *(arm for arm in experiment.arms if arm != control)]
    usual = one_pass * _PASSES if needs_runs else [*one_pass, control]
    # Functions run in batches by default, unless something needs whole runs.
    are_functions = all(function_in(experiment.command_of(arm)) for arm in experiment.arms)
    obstacles = (experiment.has_setup, needs_runs, experiment.stop, experiment.unit != "item")
    batched = order == "batches" or (order is None and are_functions and not any(obstacles))
    repeats, block = tuple(range(experiment.repeats or 1)), 0 if batched else None
    return tuple(
        PlannedRun(position=position, arm=arm, repeats=repeats, block=block, batched=batched)
        for position, arm in enumerate(order if isinstance(order, tuple) else usual, 1)
    )


def _needs_runs(experiment: Experiment) -> bool:
    return any(experiment.needs_whole_runs(claim.metric) for claim in experiment.claims.values())


def top_up_schedule(
    experiment: Experiment, arms: Collection[str], kept: Sequence[PlannedRun], sitting: int
) -> tuple[PlannedRun, ...]:
    """Schedule a top-up's runs of `arms` and the baseline, in the experiment's own order."""
    control, runs = experiment.control, list[PlannedRun]()
    for run in schedule(experiment, seed=str(sitting)) if arms else ():
        # In batches, the first sitting's two baseline runs have given the noise floor already.
        before = runs if run.batched and kept else runs[-1:] if run.block is None else []
        if run.arm in arms or (run.arm == control and all(r.arm != control for r in before)):
            runs.append(run)
    first = max((run.block + 1 for run in kept if run.block is not None), default=0)
    return tuple(
        run.replace(source=sitting, block=None if run.block is None else first + run.block)
        for run in runs
    )


def batch_of(item: str) -> int:
    """Return the item's batch. Its id alone decides, so adding or removing items moves no other."""
    return int(shuffle_key(item), 16) % BATCHES


def confirms(experiment: Experiment, runs: Sequence[PlannedRun]) -> bool:
    """Whether the order is the default one in which each candidate runs only once."""
    is_single_pass = not (_needs_runs(experiment) or any(r.block is not None for r in runs))
    return experiment.order is None and is_single_pass and len(experiment.arms) > 1


def shuffled(items: Iterable[str]) -> list[str]:
    """Shuffle the items by their ids alone, so that a rerun cannot draw a luckier order."""
    return sorted(items, key=shuffle_key)


def shuffle_key(item: str) -> str:
    # Salted, since a dataset's own splits may have been made by hashing the same ids.
    return hash_bytes(f"order of items: {item}".encode())
