"""Divides a plan's runs into executions, and decides the order in which those start.

A round has runs, and a run has one execution of the command for each repeat, dataset and shard.
"""

import random
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from benchledger.core.errors import InputError
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import BATCHES, PlannedRun, batch_of


class Wanted(NamedTuple):
    """A request for the answers of some runs."""

    runs: tuple[PlannedRun, ...]
    items: Sequence[str] | None = None
    """None stands for all of the round's items."""
    is_final: bool = True
    """No more items will be asked of these runs."""


class Execution(NamedTuple):
    """One start of the command. It serves one run, or several when the arms run together."""

    runs: tuple[PlannedRun, ...]
    repeat: int
    shard: int
    items: tuple[str, ...] | None
    """The items to attempt, or None if there is no dataset."""

    @property
    def size(self) -> int:
        """The execution's share of the progress bar."""
        return 1 if self.items is None else len(self.items)


Turn = list[list[Execution]]
"""What happens between one set-up and the next: groups of executions that may run at once."""


class Block(NamedTuple):
    """Runs that finish together, and so are recorded together. Most blocks are one run."""

    runs: tuple[PlannedRun, ...]
    turns: list[Turn]

    @property
    def executions(self) -> list[Execution]:
        return [execution for turn in self.turns for group in turn for execution in group]


def blocks_of(plan: Plan, datasets: Sequence[Sequence[str]], most_shards: int) -> list[Block]:
    """Lay out the plan's runs over each dataset's items."""
    order, by_block = plan.declaration.order, groupby(plan.schedule, lambda run: run.block)
    shards = _dealt(datasets, most_shards) or [None]
    if plan.schedule and plan.schedule[0].batched:
        blocks = [_in_batches(plan, datasets, most_shards)]
    elif order == "together":
        blocks = [_in_one_turn(tuple(runs), shards) for _, runs in by_block]
    elif order == "interleaved" and len(shards) > 1:
        blocks = [_shard_by_shard(plan, tuple(runs), shards) for _, runs in by_block]
    else:
        blocks = [_in_one_turn((run,), shards) for run in plan.schedule]
    if not plan.declaration.pairwise:
        return blocks
    if len({run.arm for run in plan.schedule}) < 2:
        cause = "`pairwise` judges two arms against each other, and this would run only one."
        remedy = f"Use `bench run {plan.experiment}`."
        raise InputError(cause, remedy, code="pairwise-needs-both-arms")
    return [Block(plan.schedule, [turn for block in blocks for turn in block.turns])]


_Shards = list[tuple[str, ...] | None]


def _dealt(datasets: Sequence[Sequence[str]], most: int) -> _Shards:
    """Deal each dataset's items into shards of their own."""
    return [tuple(items[n::most]) for items in datasets for n in range(min(most, len(items)))]


def _in_one_turn(runs: tuple[PlannedRun, ...], shards: _Shards) -> Block:
    groups = [[Execution(runs, n, *shard) for shard in enumerate(shards)] for n in runs[0].repeats]
    return Block(runs, [groups])


def _in_batches(plan: Plan, datasets: Sequence[Sequence[str]], most_shards: int) -> Block:
    """Give every run each batch of items in turn, in an order that is drawn for each batch."""
    batches = {item: batch_of(item) for items in datasets for item in items}
    passes = [(run, repeat) for run in plan.schedule for repeat in run.repeats]
    shuffler, executions = random.Random(plan.created.isoformat()), []
    for batch in range(BATCHES):
        shards = _dealt([[i for i in own if batches[i] == batch] for own in datasets], most_shards)
        executions += [
            Execution((run,), repeat, *shard)
            for run, repeat in shuffler.sample(passes, len(passes))
            for shard in enumerate(shards, batch * len(datasets) * most_shards)
        ]
    return Block(plan.schedule, [[executions]])


def _shard_by_shard(plan: Plan, runs: tuple[PlannedRun, ...], shards: _Shards) -> Block:
    shuffler = random.Random(f"{plan.created.isoformat()} {runs[0].block}")
    executions = [
        Execution((run,), run.repeats[0], shard, items)
        for shard, items in enumerate(shards)
        for run in (sorted(runs, key=lambda _: shuffler.random()) if shard else runs)
    ]
    if plan.declaration.has_setup:  # One system cannot be set up for two arms at once.
        return Block(runs, [[[execution]] for execution in executions])
    return Block(runs, [[executions]])
