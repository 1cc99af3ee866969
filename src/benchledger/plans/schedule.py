"""Lays out the runs of a round in order."""

import random
from collections.abc import Collection, Iterable, Sequence

from benchledger.core.hashing import hash_bytes
from benchledger.core.record import Record
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import function_in

_RUNS_FOR_A_TIMING = 3
_INTERLEAVED_REPEATS = 3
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
    if experiment.order not in ("interleaved", "together"):
        repeats = tuple(range(experiment.repeats or 1))
        batched = runs_in_batches(experiment)
        block = 0 if batched else None
        return tuple(
            PlannedRun(position=position, arm=arm, repeats=repeats, block=block, batched=batched)
            for position, arm in enumerate(_arm_order(experiment), 1)
        )
    shuffler = random.Random(seed)
    runs: list[PlannedRun] = []
    for block in range(experiment.repeats or _default_blocks(experiment)):
        arms = list(experiment.arms)
        if experiment.order == "interleaved":
            arms.sort(key=lambda _: shuffler.random())
        for arm in arms:
            runs.append(PlannedRun(position=len(runs) + 1, arm=arm, repeats=(block,), block=block))
    return tuple(runs)


def top_up_schedule(
    experiment: Experiment, arms: Collection[str], kept: Sequence[PlannedRun], sitting: int
) -> tuple[PlannedRun, ...]:
    """Plan a sitting in which `arms` meet the baseline, in the experiment's own order."""
    control, runs = experiment.control, list[PlannedRun]()
    for run in schedule(experiment, seed=str(sitting)) if arms else ():
        # In batches, the first sitting's two baseline runs have given the noise floor already.
        before = runs if run.batched and kept else runs[-1:] if run.block is None else []
        if run.arm in arms or (run.arm == control and all(r.arm != control for r in before)):
            runs.append(run)
    first = max((run.block + 1 for run in kept if run.block is not None), default=0)
    blocks = (None if run.block is None else first + run.block for run in runs)
    return tuple(
        run.model_copy(update={"source": sitting, "block": block})
        for run, block in zip(runs, blocks, strict=True)
    )


def runs_in_batches(experiment: Experiment) -> bool:
    """Say whether a new round would run in batches, which is the default for functions."""
    if experiment.order is not None:
        return experiment.order == "batches"
    obstacles = (experiment.has_setup, experiment.claims_a_timing, experiment.stop)
    is_functions = all(function_in(experiment.command_of(arm)) for arm in experiment.arms)
    return is_functions and experiment.unit == "item" and not any(obstacles)


def batch_of(item: str) -> int:
    """Return the item's batch. Its id alone decides, so adding or removing items moves no other."""
    return int(shuffle_key(item), 16) % BATCHES


def confirms(experiment: Experiment, runs: Sequence[PlannedRun]) -> bool:
    """Say whether the order is the default one in which each candidate runs only once."""
    is_single_pass = not (experiment.claims_a_timing or any(r.block is not None for r in runs))
    return experiment.order is None and is_single_pass and len(experiment.arms) > 1


def most_confirming_runs(experiment: Experiment, arms: Collection[str]) -> list[str]:
    """List the arm of every run that confirming the results of `arms` could add."""
    claims = [c for c in experiment.claims.values() if c.arm in arms]
    pairs = [(c.arm, experiment.comparator_of(c)) for c in claims if c.expect in CONFIRMED_CLAIMS]
    if not experiment.claims:
        pairs += [(arm, experiment.control) for arm in experiment.candidates if arm in arms][:1]
    again = dict.fromkeys(arm for arm, _ in pairs)
    return [*again, *dict.fromkeys(arm for pair in pairs for arm in pair if arm)]


def shuffled(items: Iterable[str]) -> list[str]:
    """Shuffle the items by their ids alone, so that a rerun cannot draw a luckier order."""
    return sorted(items, key=shuffle_key)


def shuffle_key(item: str) -> str:
    # Salted, since a dataset's own splits may have been made by hashing the same ids.
    return hash_bytes(f"order of items: {item}".encode())


def _arm_order(experiment: Experiment) -> list[str]:
    if isinstance(experiment.order, tuple):
        return list(experiment.order)
    one_pass = [experiment.control, *(a for a in experiment.arms if a != experiment.control)]
    if experiment.claims_a_timing:
        return one_pass * _RUNS_FOR_A_TIMING
    return [*one_pass, experiment.control]


def _default_blocks(experiment: Experiment) -> int:
    if experiment.order == "interleaved":
        return _INTERLEAVED_REPEATS
    return _RUNS_FOR_A_TIMING if experiment.claims_a_timing else 1
