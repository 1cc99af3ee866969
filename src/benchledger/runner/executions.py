"""The executions that make up a plan's runs, and the order in which they start.

A round has runs, and a run has one execution of the command for each repeat, dataset and shard.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from benchledger.core.errors import InputError
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import BATCHES, PlannedRun, batch_of


@dataclass(frozen=True)
class Wanted:
    """The answers that some runs should have."""

    runs: tuple[PlannedRun, ...]
    items: Sequence[str] | None = None
    """None stands for all of the round's items."""
    is_final: bool = True
    """No more items will be asked of these runs."""


@dataclass(frozen=True)
class Execution:
    """One start of the command. It serves one run, or a whole block when arms run together."""

    runs: tuple[PlannedRun, ...]
    repeat: int
    shard: int
    items: tuple[str, ...] | None
    """What it must attempt. None without a dataset."""

    @property
    def size(self) -> int:
        """For a progress bar: its items, or else itself."""
        return 1 if self.items is None else len(self.items)

    @property
    def arms(self) -> list[str]:
        return [run.arm for run in self.runs]


Batch = list[Execution]
"""Executions that may be under way at the same time."""


@dataclass(frozen=True)
class Block:
    """Runs that finish together, and so are recorded together. Most blocks are one run."""

    runs: tuple[PlannedRun, ...]
    turns: list[list[Batch]]
    """Each turn has its own set-up, and a reading of the state before and after it."""

    @property
    def executions(self) -> list[Execution]:
        return [execution for turn in self.turns for batch in turn for execution in batch]


Shards = Sequence[tuple[str, ...] | None]
"""The items of each shard."""


def blocks_of(plan: Plan, datasets: Sequence[Sequence[str]], most_shards: int) -> list[Block]:
    """Lay out the plan's runs. With `pairwise` they form one block, as they are judged together."""
    blocks = _apart(plan, datasets, most_shards)
    if not plan.declaration.pairwise:
        return blocks
    if len({run.arm for run in plan.schedule}) < 2:
        raise InputError(
            "`pairwise` judges two arms that run together, and this would run only one.",
            f"Use `bench run {plan.experiment}`.",
            code="pairwise-needs-both-arms",
        )
    return [Block(plan.schedule, [turn for block in blocks for turn in block.turns])]


def _apart(plan: Plan, datasets: Sequence[Sequence[str]], most_shards: int) -> list[Block]:
    """Each dataset's items are dealt into shards of their own."""
    order = plan.declaration.order
    if plan.schedule and plan.schedule[0].batched:
        return [_in_batches(plan, datasets, most_shards)]
    shards: Shards = [shard for items in datasets for shard in _dealt(items, most_shards)] or [None]
    if order == "together":
        return [_in_one_turn(runs, shards) for runs in _by_block(plan.schedule)]
    if order == "interleaved" and len(shards) > 1:
        return [_shard_by_shard(plan, runs, shards) for runs in _by_block(plan.schedule)]
    return [_in_one_turn((run,), shards) for run in plan.schedule]


def runs_in(turn: Sequence[Batch]) -> list[PlannedRun]:
    runs = {run for batch in turn for execution in batch for run in execution.runs}
    return sorted(runs, key=lambda run: run.position)


def _dealt(items: Sequence[str], most: int) -> Shards:
    return [tuple(items[shard::most]) for shard in range(min(most, len(items)))]


def _by_block(runs: Sequence[PlannedRun]) -> list[tuple[PlannedRun, ...]]:
    return [tuple(block) for _, block in groupby(runs, key=lambda run: run.block)]


def _in_one_turn(runs: tuple[PlannedRun, ...], shards: Shards) -> Block:
    batches = [[Execution(runs, n, *shard) for shard in enumerate(shards)] for n in runs[0].repeats]
    return Block(runs, [batches])


def _in_batches(plan: Plan, datasets: Sequence[Sequence[str]], most_shards: int) -> Block:
    """Give every run each batch of items in turn, in an order that is drawn for each batch."""
    batches: list[list[list[str]]] = [[[] for _ in datasets] for _ in range(BATCHES)]
    for index, items in enumerate(datasets):
        for item in items:
            batches[batch_of(item)][index].append(item)
    shuffler, executions = random.Random(plan.created.isoformat()), []
    for number, batch in enumerate(batches):
        shards = [shard for items in batch for shard in _dealt(items, most_shards)]
        passes = [(run, repeat) for run in plan.schedule for repeat in run.repeats]
        executions += [
            Execution((run,), repeat, *shard)
            for run, repeat in shuffler.sample(passes, len(passes))
            for shard in enumerate(shards, number * len(datasets) * most_shards)
        ]
    return Block(plan.schedule, [[executions]])


def _shard_by_shard(plan: Plan, runs: tuple[PlannedRun, ...], shards: Shards) -> Block:
    shuffler = random.Random(f"{plan.created.isoformat()} {runs[0].block}")
    executions = [
        Execution((run,), run.repeats[0], shard, items)
        for shard, items in enumerate(shards)
        for run in (sorted(runs, key=lambda _: shuffler.random()) if shard else runs)
    ]
    if plan.declaration.has_setup:  # One system cannot be set up for two arms at once.
        return Block(runs, [[[execution]] for execution in executions])
    return Block(runs, [[executions]])
