"""`bench run --smoke N`: tries each arm on a few items, and projects what a round would cost."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

from benchledger.core.errors import InputError
from benchledger.core.numbers import counted
from benchledger.core.record import Record
from benchledger.datasets.items import Items, load_items
from benchledger.ledger.spending import Spending, is_over, spending_text, total
from benchledger.plans.schedule import PlannedRun, shuffled
from benchledger.runner.conductor import Conductor
from benchledger.runner.executions import Wanted
from benchledger.runner.meter import Meter
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun, scaled
from benchledger.spec.experiment import Experiment
from benchledger.spec.functions import function_in
from benchledger.trials.columns import ERROR, ITEM, OK, REASON


class SmokeArm(Record):
    arm: str
    trials: int
    errored: int
    spent: Spending
    problems: tuple[str, ...]
    """The faults that would spoil a whole round."""


class Smoke(Record):
    """What a smoke test found. It holds no score, since a few items support no verdict."""

    experiment: str
    items: int
    arms: tuple[SmokeArm, ...]
    projected: Spending
    """What a whole round would spend, by metric."""
    projected_seconds: float
    """A whole round's time at this pace. Start-up weighs more here than it would in a round."""
    lines: tuple[str, ...]
    """The same in words."""

    @property
    def works(self) -> bool:
        return not any(arm.problems for arm in self.arms)

    def to_dict(self) -> dict[str, object]:
        """Return what `--json` prints."""
        return {"works": self.works, **self.model_dump(mode="json")}


def smoke_test(
    prepared: Prepared, size: int, *, jobs: int, scheduler: str | None, progress: Progress
) -> Smoke:
    if size < 1:
        raise InputError("A smoke test needs 1 item or more.", code="invalid-option")
    experiment, plan, items = prepared.experiment, prepared.plan, _outside_holdouts(prepared)
    tried = shuffled(items.table[ITEM])[:size]  # A file's first rows are seldom typical.
    order = "together" if experiment.order == "together" else tuple(experiment.arms)
    once = tuple(PlannedRun(position=n, arm=a, block=0) for n, a in enumerate(experiment.arms, 1))
    small = plan.replace(schedule=once, declaration=plan.declaration.replace(order=order))
    few = replace(prepared, plan=small, items=items.only(tried))
    with ExitStack() as stack:
        conductor = Conductor(stack, few, Meter(experiment, progress), jobs, scheduler)
        runs = list(conductor.buy(Wanted(once)))
    passes = total({run.arm: len(run.repeats)} for run in plan.schedule)
    scale = {arm: n * len(prepared.lines) / len(tried) for arm, n in passes.items()}
    spent = total(scaled(run.record.spent, scale[run.record.arm]) for run in runs)
    if experiment.pairwise:  # A round judges each run against every run of the other arm.
        for record in (run.record for run in runs):
            further = sum(run.arm != record.arm for run in plan.schedule) - 1
            spent = total([spent, scaled(record.spent_on_grading, scale[record.arm] * further)])
    times = [_seconds(experiment, run) * scale[run.record.arm] for run in runs]
    seconds = max(times) if order == "together" else sum(times)
    arms = tuple(
        SmokeArm(
            arm=run.record.arm,
            trials=len(run.trials),
            errored=len(run.trials.filter(status=ERROR)),
            spent=run.record.spent,
            problems=tuple(_problems(experiment, run, set(tried))),
        )
        for run in runs
    )
    lines = [*(_arm_line(experiment, arm) for arm in arms), *dict.fromkeys(conductor.notes)]
    return Smoke(
        experiment=plan.experiment,
        items=len(tried),
        arms=arms,
        projected=spent,
        projected_seconds=seconds,
        lines=(*lines, *_projection(prepared, spent, seconds)),
    )


def _outside_holdouts(prepared: Prepared) -> Items:
    """Return the experiment's items that no holdout has, or else the dataset's other items."""
    name, items = prepared.plan.experiment, prepared.items
    if items is None:
        cause = f"{name} has no dataset, so its command cannot be held to a few items."
        remedy = "Declare a `dataset`, and have the command read BENCH_ITEMS."
        raise InputError(cause, remedy, code="no-dataset-named")
    if set(items.table[ITEM]) <= items.held_out:
        whole = prepared.experiment.replace(split=None)
        items = load_items(prepared.root, prepared.workspace.config, whole, execute=True) or items
    if not (free := set(items.table[ITEM]) - items.held_out):
        cause = f"Every item that {name} could try is in a holdout, which `--smoke` never touches."
        remedy = "Add a few rows to the dataset that are outside the holdout's `where`."
        raise InputError(cause, remedy, code="touches-holdout")
    return items.only(free)


def _problems(experiment: Experiment, run: FinishedRun, tried: set[str]) -> Iterator[str]:
    reported, scored = set(run.trials[ITEM]), run.trials.filter(status=OK)
    if scored.is_empty():
        reason = next(filter(None, [run.record.reason, *run.trials[REASON]]), None)
        yield f"no trial was scored ({reason})" if reason else "no trial was scored"
        return
    if missing := len(tried - reported):
        yield f"it wrote no row for {counted(missing, 'item')}"
    if others := len(reported - tried):
        yield f"it attempted {counted(others, 'item')} outside BENCH_ITEMS"
    for name in experiment.expected_columns:
        if not scored[name].count():
            yield f"no row has a value of {name}"


def _seconds(experiment: Experiment, run: FinishedRun) -> float:
    """Return the run's time, less the share for which a function's `concurrency` went unused."""
    started, finished = run.record.started, run.record.finished
    slots = experiment.concurrency if function_in(experiment.command_of(run.record.arm)) else 1
    share = min(max(len(run.trials), 1) / slots, 1)
    return (finished - started).total_seconds() * share if started and finished else 0.0


def _arm_line(experiment: Experiment, arm: SmokeArm) -> str:
    errored = f"{arm.errored:,} errored" if arm.errored else ""
    facts = [counted(arm.trials, "trial"), errored, spending_text(experiment, arm.spent)]
    state = f"is broken: {'; '.join(arm.problems)}" if arm.problems else "works"
    return f"{arm.arm} {state} ({', '.join(filter(None, facts))})."


def _projection(prepared: Prepared, spent: Spending, seconds: float) -> Iterator[str]:
    experiment, runs = prepared.experiment, len(prepared.plan.schedule)
    cost = f"cost about {spending_text(experiment, spent)} and " if spent else ""
    yield (
        f"A round, of {counted(runs, 'run')} on {counted(len(prepared.lines), 'item')}, would "
        f"{cost}take up to {timedelta(seconds=round(seconds))} at this pace."
    )
    if passed := {m: limit for m, limit in experiment.budget.items() if is_over(spent, m, limit)}:
        yield f"That is more than its budget of {spending_text(experiment, passed)}."
    yield "Nothing was recorded."
