"""What an experiment needs: the cheapest thing that is right. It executes nothing."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from benchledger.analysis.confirming import announced, unconfirmed_wins
from benchledger.core.errors import BenchError
from benchledger.core.numbers import counted
from benchledger.core.text import some_of
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.derived import can_regrade
from benchledger.plans.freeze import require_files
from benchledger.plans.identity import Change, in_words
from benchledger.plans.plan import Plan
from benchledger.runner.interrupted import interrupted_rounds, is_being_written, waiting_answers
from benchledger.spec.roles import Role

if TYPE_CHECKING:
    from benchledger.runner.top_up import ItemHashes, Shortfall

Work = Literal["nothing", "reanalysis", "regrading", "resuming", "top-up", "run"]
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
    shortfall: "Shortfall | None" = None
    """What a top-up of `round` would keep and buy, if one is possible."""

    @property
    def is_optional(self) -> bool:
        """Runs that confirm a win are offered, and `dvc repro` does not pay for them."""
        return self.work == "top-up" and self.shortfall is None


def need_of(workspace: Workspace, name: str) -> NeededWork:
    require_files(workspace, name, workspace.config.experiment(name))
    need = _since_the_last_round(workspace, name)
    # A round that was begun by hand, with nothing stale, is not for `dvc repro` to pay for.
    if need.work in ("run", "top-up"):
        for stored in interrupted_rounds(workspace, name):
            if not against_resuming(workspace, stored):
                return NeededWork("resuming", how_far(workspace, stored), stored)
    return need


def how_far(workspace: Workspace, stored: StoredRound) -> str:
    """Say what an interrupted round has paid for, in a clause."""
    done = f"{len(stored.finished_runs())} of {len(stored.plan.schedule)} runs"
    waiting = sum(waiting_answers(workspace.root, stored).values())
    more = f", with {counted(waiting, 'more paid answer')} waiting" if waiting else ""
    return f"{stored.id} was interrupted after {done}{more}"


def resumable_round(workspace: Workspace, name: str) -> StoredRound | None:
    """Find the interrupted round that repeating `bench run` goes on with."""
    last = workspace.ledger.newest(name, lambda stored: not stored.derived_from)
    for stored in interrupted_rounds(workspace, name):
        is_superseded = last and last.plan.created > stored.plan.created
        if not (
            is_superseded
            or is_being_written(workspace.root, stored)
            or against_resuming(workspace, stored)
        ):
            return stored
    return None


def todays_items(workspace: Workspace, name: str, last: StoredRound) -> "ItemHashes | None":
    """Give the items that a round would have today, or None if they cannot be read here."""
    from benchledger.datasets.items import load_items  # These load polars.
    from benchledger.datasets.pins import fetch_if_pinned
    from benchledger.runner.top_up import item_hashes

    then, today = (plan.dataset for plan in workspace.then_and_today(last))
    if not today or (
        then and (then.sha256, then.selection) == (today.sha256, today.selection) and today.sha256
    ):
        return item_hashes(last.items())
    root, config, experiment = workspace.root, workspace.config, workspace.config.experiment(name)
    with suppress(BenchError):  # A run reports it.
        for dataset in experiment.datasets if workspace.may_execute else ():
            fetch_if_pinned(root, config, dataset)
        if items := load_items(root, config, experiment, execute=workspace.may_execute):
            return item_hashes(items.table)
    return None


def reason_not_to_start(workspace: Workspace, name: str, need: NeededWork) -> NotRun | None:
    """`dvc repro` reanalyses anything, since that is free and executes no benchmark."""
    if need.work == "reanalysis":
        return None
    cause = never_automatic(workspace, name) or (
        "fresh" if need.work == "nothing" or need.is_optional else None
    )
    return not_run(workspace, name, cause) if cause else None


def is_dataset_needed(workspace: Workspace, dataset: str) -> bool:
    """A reanalysis that needs it fetches it."""
    return any(
        dataset in experiment.datasets
        and not never_automatic(workspace, name)
        and (need := need_of(workspace, name)).work not in ("nothing", "reanalysis")
        and not need.is_optional
        for name, experiment in workspace.config.experiments.items()
    )


def against_resuming(
    workspace: Workspace, stored: StoredRound, item_set: str | None = None
) -> list[Change]:
    """A round goes on under the analysis that it froze, and with `grade` under any grading."""
    then, today = workspace.then_and_today(stored)
    allowed = [Role.ANALYSIS] + [Role.GRADING] * bool(
        then.declaration.grade and today.declaration.grade
    )
    return [c for c in workspace.changes_since(stored, item_set) if c.role not in allowed]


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
        shortfall = _shortfall(workspace, name, last)
        work: Work = "top-up" if shortfall and shortfall.kept else "run"
        return NeededWork(work, in_words(by_role[Role.MEASUREMENT]), last, shortfall)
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
        results = last.recorded.results if then.confirms else ()
        main = announced(then.declaration, results, then.declaration.arms)
        if wins := sorted(main & unconfirmed_wins(results, "warn")):
            return NeededWork("top-up", f"the win {some_of(wins)} is unconfirmed", last)
        return NeededWork("nothing", f"{last.id} has today's plan", last)
    # A tag may be in the dataset, but only a stored output can give a metric.
    metrics = [c for c in lacking_columns(then, today) if c in today.declaration.number_columns]
    measured = ledger.measured_rounds(last)
    if metrics and not any(_can_give(stored.plan, metrics) for stored in measured):
        return NeededWork(
            "run", f"{last.id} has no column {some_of(metrics)}, and kept no output", last
        )
    return NeededWork("reanalysis", in_words(changes), last)


def _shortfall(workspace: Workspace, name: str, last: StoredRound) -> "Shortfall | None":
    from benchledger.runner.top_up import NothingToKeepError, shortfall_of  # It loads polars.

    with suppress(NothingToKeepError):
        if not last.seal_problems and (items := todays_items(workspace, name, last)):
            return shortfall_of(workspace, last, items)
    return None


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
