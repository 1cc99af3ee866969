"""What an experiment needs: the cheapest thing that is right. It executes nothing."""

from dataclasses import dataclass
from typing import Literal

from benchledger.core.numbers import counted
from benchledger.core.text import some_of
from benchledger.ledger.store import started
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.derived import can_regrade
from benchledger.plans.freeze import require_files
from benchledger.plans.identity import Change, in_words
from benchledger.plans.plan import Plan
from benchledger.spec.roles import Role

Work = Literal["nothing", "reanalysis", "regrading", "resuming", "run"]
Cause = Literal["fresh", "manual", "holdout", "import-only"]

_EXPLANATIONS = {
    "fresh": "{name} is up to date: {round} has today's plan.",
    "manual": "{name} is manual: only `bench run {name}` starts it.",
    "holdout": "{name} touches a holdout: only `bench run {name}` starts it.",
    "import-only": "{name} has no command: `bench import {name}` records its rounds.",
}


@dataclass(frozen=True)
class NotRun:
    """Why `--if-stale` started nothing."""

    experiment: str
    cause: Cause
    round: str | None
    """The latest sealed round that is not withdrawn."""

    def __str__(self) -> str:
        return _EXPLANATIONS[self.cause].format(name=self.experiment, round=self.round)

    def to_dict(self) -> dict[str, object]:
        return {"ran": False, **vars(self)}


def not_run(workspace: Workspace, name: str, cause: Cause) -> NotRun:
    latest = workspace.ledger.latest(name)
    return NotRun(name, cause, latest.id if latest else None)


@dataclass(frozen=True)
class NeededWork:
    """The cheapest work that brings an experiment up to date."""

    work: Work
    because: str
    """A clause, with no full stop."""
    round: StoredRound | None = None
    """The one to derive from or to resume, or else the last one."""


def need_of(workspace: Workspace, name: str) -> NeededWork:
    require_files(workspace, name, workspace.config.experiment(name))
    need = _since_the_last_round(workspace, name)
    # A round that was begun by hand, with nothing stale, is not for `dvc repro` to pay for.
    if need.work == "run":
        for stored in interrupted_rounds(workspace, name):
            if not against_resuming(workspace, stored):
                done = f"{len(stored.finished_runs())} of {len(stored.plan.schedule)} runs"
                return NeededWork("resuming", f"{stored.id} was interrupted after {done}", stored)
    return need


def reason_not_to_start(workspace: Workspace, name: str, need: NeededWork) -> NotRun | None:
    """`dvc repro` reanalyses anything, since that is free and executes no benchmark."""
    if need.work == "reanalysis":
        return None
    cause = never_automatic(workspace, name) or ("fresh" if need.work == "nothing" else None)
    return not_run(workspace, name, cause) if cause else None


def is_dataset_needed(workspace: Workspace, dataset: str) -> bool:
    """A reanalysis that needs it fetches it."""
    return any(
        dataset in experiment.datasets
        and not never_automatic(workspace, name)
        and need_of(workspace, name).work not in ("nothing", "reanalysis")
        for name, experiment in workspace.config.experiments.items()
    )


def interrupted_rounds(workspace: Workspace, name: str) -> list[StoredRound]:
    """Newest first, less those that are withdrawn or that another round took over."""
    ledger = workspace.ledger
    rounds = ledger.rounds_of(name)
    unsealed = [s for s in rounds if not (s.is_sealed or ledger.withdrawal_of_answers(s))]
    seconds = {started(stored.id) for stored in unsealed}  # One that takes over keeps the time.
    taken_over = {stored.plan.continues for stored in rounds if started(stored.id) in seconds}
    return [s for s in reversed(unsealed) if s.plan.origin == "run" and s.id not in taken_over]


def against_resuming(
    workspace: Workspace, stored: StoredRound, item_set: str | None = None
) -> list[Change]:
    """A round goes on under the analysis that it froze, and with `grade` under any grading."""
    then, today = workspace.then_and_today(stored)
    allowed = [Role.ANALYSIS] + [Role.GRADING] * bool(
        then.declaration.grade and today.declaration.grade
    )
    return [c for c in workspace.changes_since(stored, item_set) if c.role not in allowed]


def graded_as_today(workspace: Workspace, stored: StoredRound) -> StoredRound | None:
    """The newest round of the same answers whose grades need not be paid for again."""
    forms = reversed(workspace.ledger.forms_of(stored))
    return next(filter(workspace.has_todays_grading, forms), None)


def ungraded_answers(stored: StoredRound) -> int:
    """Count the answers on which the grader failed, from the round's recorded results."""
    caveats = (caveat for result in stored.recorded.results for caveat in result.caveats)
    counts = (c.fields for c in caveats if c.code == "grader-failed")
    by_arm = dict(sorted((fields["arm"], fields["trials"]) for fields in counts))
    return sum(by_arm.values())


def _worth_grading_again(workspace: Workspace, last: StoredRound) -> int:
    """Count them, unless another try has already mended none: `dvc repro` must come to an end."""
    if not last.plan.declaration.grade or not (failed := ungraded_answers(last)):
        return 0
    tries = (each for each in workspace.ledger.forms_of(last) if each is not last)
    is_stuck = last.plan.derived_by and any(
        workspace.has_todays_grading(each) and ungraded_answers(each) == failed for each in tries
    )
    return 0 if is_stuck else failed


def lacking_columns(then: Plan, today: Plan) -> list[str]:
    """The metrics and tags that are declared today, and that the ledger did not keep."""
    kept, wanted = (
        [*p.declaration.number_columns, *p.declaration.kept_tags] for p in (then, today)
    )
    return [name for name in wanted if name not in kept]


def _since_the_last_round(workspace: Workspace, name: str) -> NeededWork:
    ledger = workspace.ledger
    last = ledger.newest(name, lambda stored: not ledger.withdrawal_of_answers(stored))
    if last is None:
        recorded = any(stored.is_sealed for stored in ledger.rounds_of(name))
        return NeededWork("run", "its rounds are withdrawn" if recorded else "it has no round yet")
    (then, today), changes = workspace.then_and_today(last), workspace.changes_since(last)
    by_role = {role: [change for change in changes if change.role is role] for role in Role}
    if by_role[Role.MEASUREMENT]:
        return NeededWork("run", in_words(by_role[Role.MEASUREMENT]), last)
    if then.declaration.stop and not today.declaration.stop:
        stop = last.run_record(then.schedule[0]).stop
        if stop and stop.reason != "end":
            return NeededWork("run", f"{last.id} stopped early, and `stop` is now taken out", last)
    if then.origin == "import" and not then.stands_for_a_run and today.declaration.is_runnable:
        return NeededWork(
            "run", f"{last.id} was imported, so the code that made it is unknown", last
        )
    if by_role[Role.GRADING] or ledger.withdrawal(last):
        because = in_words(by_role[Role.GRADING]) or "the instrument that graded it is withdrawn"
        if can_regrade(then, today):
            return NeededWork("regrading", because, last)
        lack = "kept no answers" if today.declaration.grade else "has no `grade`"
        return NeededWork("run", f"{because}, and it {lack}", last)
    if can_regrade(then, today) and (failed := _worth_grading_again(workspace, last)):
        return NeededWork("regrading", f"`grade` failed on {counted(failed, 'answer')}", last)
    if not changes:
        return NeededWork("nothing", f"{last.id} has today's plan", last)
    # A tag may be in the dataset, but only a stored output can give a metric.
    metrics = [c for c in lacking_columns(then, today) if c in today.declaration.number_columns]
    measured = ledger.measured_rounds(last)
    if metrics and not any(_can_give(stored.plan, metrics) for stored in measured):
        return NeededWork(
            "run", f"{last.id} has no column {some_of(metrics)}, and kept no output", last
        )
    return NeededWork("reanalysis", in_words(changes), last)


def _can_give(plan: Plan, metrics: list[str]) -> bool:
    kept_outputs = plan.origin == "run" and plan.keeps_outputs
    return kept_outputs or all(name in plan.declaration.number_columns for name in metrics)


def never_automatic(workspace: Workspace, name: str) -> Cause | None:
    config = workspace.config
    experiment = config.experiment(name)
    if not experiment.is_runnable:
        return "import-only"
    if experiment.manual:
        return "manual"
    for dataset in experiment.datasets:
        own, splits = config.split_of(experiment, dataset), config.datasets[dataset].splits
        takes_every_row = not own.where
        if own.holdout or (takes_every_row and any(split.holdout for split in splits.values())):
            return "holdout"
    return None
