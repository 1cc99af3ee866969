"""`bench run --smoke N`: tries each arm on a few items, and projects what a round would cost."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import polars as pl

from benchledger.core.errors import InputError
from benchledger.core.numbers import counted
from benchledger.core.record import Record
from benchledger.datasets.items import Items, load_items
from benchledger.ledger.spending import Spending, is_over, spending_text, total
from benchledger.plans.schedule import PlannedRun, shuffled
from benchledger.runner.conductor import conducting
from benchledger.runner.executions import Wanted
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun
from benchledger.runner.scratch import scratch_for
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import function_in
from benchledger.trials.columns import ERROR, ITEM, OK, REASON, STATUS


class SmokeArm(Record):
    arm: str
    trials: int
    errored: int
    spent: Spending
    problems: tuple[str, ...]
    """What would spoil a whole round."""


class Smoke(Record):
    """What a smoke test found. It holds no score: a few items support no verdict."""

    experiment: str
    items: int
    arms: tuple[SmokeArm, ...]
    projected: Spending
    """For a whole round, by metric."""
    projected_seconds: float
    """At the pace of these executions, whose start-up weighs more than it would in a round."""
    lines: tuple[str, ...]
    """All this in words."""

    @property
    def works(self) -> bool:
        return not any(arm.problems for arm in self.arms)

    def to_dict(self) -> dict[str, object]:
        """What `--json` prints."""
        return {"works": self.works, **self.model_dump(mode="json")}


def smoke_test(
    prepared: Prepared, size: int, *, jobs: int, scheduler: str | None, progress: Progress
) -> Smoke:
    if size < 1:
        raise InputError(
            f"A smoke test of {size} items tries nothing.", "Give 1 or more.", code="invalid-option"
        )
    small = _on_a_few(prepared, size)
    with (
        scratch_for(small.root, small.plan) as scratch,
        conducting(small, scratch, jobs, scheduler, progress) as conductor,
    ):
        runs = list(conductor.buy(Wanted(small.plan.schedule)))
    experiment, tried = prepared.experiment, list(small.lines)
    arms = tuple(_arm(experiment, run, tried) for run in runs)
    passes = total({run.arm: len(run.repeats)} for run in prepared.plan.schedule)
    scale = {arm: n * len(prepared.lines) / len(tried) for arm, n in passes.items()}
    projected = total({m: n * scale[arm.arm] for m, n in arm.spent.items()} for arm in arms)
    times = [_seconds(experiment, run) * scale[run.record.arm] for run in runs]
    seconds = max(times) if experiment.order == "together" else sum(times)
    lines = [_arm_line(experiment, arm) for arm in arms]
    lines += [*dict.fromkeys(conductor.notes), *_projection(prepared, projected, seconds)]
    return Smoke(
        experiment=prepared.plan.experiment,
        items=len(tried),
        arms=arms,
        projected=projected,
        projected_seconds=seconds,
        lines=tuple(lines),
    )


def _on_a_few(prepared: Prepared, size: int) -> Prepared:
    """Each arm once, on items drawn from the whole split, since a file's first are seldom usual."""
    items = _outside_holdouts(prepared)
    arms, together = tuple(prepared.experiment.arms), prepared.experiment.order == "together"
    once = {"order": "together" if together else arms, "stop": None}
    schedule = tuple(PlannedRun(position=n, arm=arm, block=0) for n, arm in enumerate(arms, 1))
    declaration = prepared.plan.declaration.model_copy(update=once)
    return replace(
        prepared,
        plan=prepared.plan.model_copy(update={"schedule": schedule, "declaration": declaration}),
        items=items.only(shuffled(items.table[ITEM])[:size]),
        experiment=prepared.experiment.model_copy(update=once),
    )


def _outside_holdouts(prepared: Prepared) -> Items:
    """The experiment's own items that no holdout has, or else the dataset's others."""
    name = prepared.plan.experiment
    if prepared.items is None:
        raise InputError(
            f"{name} has no dataset, so its command cannot be held to a few items.",
            "Declare a `dataset`, and have the command read BENCH_ITEMS.",
            code="no-dataset-named",
        )
    items = prepared.items
    if set(items.table[ITEM]) <= items.held_out:
        whole = prepared.experiment.model_copy(update={"split": None})
        items = load_items(prepared.root, prepared.workspace.config, whole, execute=True) or items
    if not (free := set(items.table[ITEM]) - items.held_out):
        raise InputError(
            f"Every item that {name} could try is in a holdout, which `--smoke` never touches.",
            "Add a few rows to the dataset that are outside the holdout's `where`.",
            code="touches-holdout",
        )
    return items.only(free)


def _arm(experiment: Experiment, run: FinishedRun, tried: list[str]) -> SmokeArm:
    return SmokeArm(
        arm=run.record.arm,
        trials=len(run.trials),
        errored=len(run.trials.filter(pl.col(STATUS) == ERROR)),
        spent=run.record.spent,
        problems=tuple(_problems(experiment, run, tried)),
    )


def _problems(experiment: Experiment, run: FinishedRun, tried: list[str]) -> Iterator[str]:
    reported, scored = set(run.trials[ITEM]), run.trials.filter(pl.col(STATUS) == OK)
    if scored.is_empty():
        reasons = [run.record.reason, *run.trials[REASON]]
        yield f"no trial was scored{next((f' ({r})' for r in reasons if r), '')}"
        return
    if missing := len(set(tried) - reported):
        yield f"it wrote no row for {counted(missing, 'item')}"
    if others := len(reported - set(tried)):
        yield f"it attempted {counted(others, 'item')} outside BENCH_ITEMS"
    for name in experiment.expected_columns:
        if not scored[name].count():
            yield f"no row has a value of {name}"


def _seconds(experiment: Experiment, run: FinishedRun) -> float:
    """A few items use only a share of the calls that a function may have in flight."""
    started, finished = run.record.started, run.record.finished
    slots = experiment.concurrency if function_in(experiment.command_of(run.record.arm)) else 1
    share = min(max(len(run.trials), 1) / slots, 1)
    return (finished - started).total_seconds() * share if started and finished else 0.0


def _arm_line(experiment: Experiment, arm: SmokeArm) -> str:
    facts = [counted(arm.trials, "trial")]
    facts += [f"{arm.errored:,} errored"] if arm.errored else []
    facts += [spending_text(experiment, arm.spent)] if arm.spent else []
    state = f"is broken: {'; '.join(arm.problems)}" if arm.problems else "works"
    return f"{arm.arm} {state} ({', '.join(facts)})."


def _projection(prepared: Prepared, spent: Spending, seconds: float) -> Iterator[str]:
    experiment, runs = prepared.experiment, len(prepared.plan.schedule)
    cost = f"cost about {spending_text(experiment, spent)} and " if spent else ""
    yield (
        f"A round, of {counted(runs, 'run')} on {counted(len(prepared.lines), 'item')}, would "
        f"{cost}take up to {timedelta(seconds=round(seconds))} at this pace."
    )
    if experiment.stop:
        yield "With `stop: early` it may need as little as a fifth of that."
    if passed := {m: limit for m, limit in experiment.budget.items() if is_over(spent, m, limit)}:
        yield f"That is more than its budget of {spending_text(experiment, passed)}."
    yield "Nothing was recorded."
