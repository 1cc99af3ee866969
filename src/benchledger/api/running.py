"""What `Project` does to make a round by executing or by deriving."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchledger.analysis.confirming import unconfirmed_wins
from benchledger.core.errors import CheckError, InputError
from benchledger.core.files import locked, project_lock
from benchledger.core.notices import note
from benchledger.datasets.pins import pin_datasets
from benchledger.history.looks import holdout_touched, spend_look
from benchledger.history.siblings import siblings_of
from benchledger.ledger.safekeeping import require_lasting_folder
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.forewarnings import confirming_notice, forewarnings, refusals
from benchledger.plans.plan import Plan
from benchledger.report.metrics_files import refresh_metrics
from benchledger.report.outcome import Outcome
from benchledger.report.status import need_text, side_notes, status_of
from benchledger.report.stored_outcome import new_outcome, stored_outcome
from benchledger.runner import derivation
from benchledger.runner.interrupted import how_far, interrupted_rounds, resumable_round
from benchledger.runner.preparation import Prepared, prepare
from benchledger.runner.progress import Progress
from benchledger.runner.rounds import budget_warnings, record_round
from benchledger.runner.staleness import (
    NeededWork,
    NotRun,
    need_of,
    not_run,
    ungraded_answers,
)
from benchledger.runner.top_up import item_hashes, shortfall_of
from benchledger.runner.tries import count_tries
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role


@dataclass(frozen=True)
class RunOptions:
    reason: str | None
    jobs: int
    scheduler: str | None
    progress: Progress
    warn: Callable[[str], None] | None
    say: Callable[[str], None]
    confirm: Callable[[str], bool] | None


def do_what_is_needed(
    workspace: Workspace, name: str, need: NeededWork, options: RunOptions, *, automatic: bool
) -> Outcome | NotRun:
    """Do the cheapest thing that is right, and say what it is before anything is spent.

    It is not `automatic` when the user asked for a top-up, and then it starts no whole new round.
    """
    if need.work == "pinning":
        pin_datasets(workspace.root, workspace.config, None, None, lambda _: False)
        return not_run(workspace, name, "fresh")
    if need.work != "nothing":
        options.say(f"{name} {need_text(status_of(workspace, name, need))}")
    if need.work == "regrading":
        return regrade(workspace.root, name, options.jobs, options.progress)
    if need.work == "reanalysis":
        return reanalyse(workspace.root, name, pool=False)
    if need.work == "resuming":
        outcome = run(workspace, name, options, resume=True, automatic=automatic)
        # A resumed round ends under the analysis that it began with.
        is_outdated = need_of(_afterwards(workspace), name).work == "reanalysis"
        return reanalyse(workspace.root, name, pool=False) if is_outdated else outcome
    if not automatic:
        return run(workspace, name, options, last=need.round or workspace.round_named(name))
    if need.work == "top-up":
        with _unless_the_system_changed(options):
            return run(workspace, name, options, last=need.round, automatic=True)
    return run(workspace, name, options, automatic=True)


def run_or_resume(workspace: Workspace, name: str, options: RunOptions) -> Outcome | NotRun:
    """Go on with the interrupted round if there is one that can, and otherwise start a new one."""
    if stored := resumable_round(workspace, name):
        options.say(f"{how_far(workspace, stored)}, so it goes on. `--fresh` would start again.")
        with _unless_the_system_changed(options):
            return run(workspace, name, options, resume=True)
    elif (need := need_of(workspace, name)).work == "top-up":
        status = status_of(workspace, name, need)
        options.say(
            f"This buys every answer anew. `{status.command}` would do: it {need_text(status)}"
        )
    return run(workspace, name, options)


@contextmanager
def _unless_the_system_changed(options: RunOptions) -> Iterator[None]:
    """Let the caller go on to a new round if the stored answers are of another state or version."""
    try:
        yield
    except CheckError as error:
        if error.code not in ("system-changed", "state-moved"):
            raise
        options.say(f"{error.problems[0]} A new round starts.")


def run(
    workspace: Workspace,
    name: str,
    options: RunOptions,
    *,
    resume: bool = False,
    last: StoredRound | None = None,
    automatic: bool = False,
) -> Outcome | NotRun:
    """Record a round: a new one, the interrupted one, or a top-up of the round `last`."""
    require_lasting_folder(workspace.root)
    earlier = next((s.plan for s in interrupted_rounds(workspace, name)), None) if resume else None
    if resume and not earlier and _has_failed_grades(workspace, name):
        return regrade(workspace.root, name, options.jobs, options.progress)
    if not resume:
        workspace = _with_pins(workspace, name, options.say)
    prepared = prepare(workspace, name, options.reason, earlier=earlier)
    if automatic and prepared.items and prepared.items.holdouts:
        return not_run(workspace, name, "holdout")
    warnings = [*forewarnings(prepared.plan)]
    plan = _top_up_plan(prepared, last) if last else prepared.plan
    if plan is None:
        return not_run(workspace, name, "fresh")
    tries = count_tries(workspace.root, prepared.items)
    prepared = replace(prepared, plan=plan.model_copy(update={"tries": tries}))
    unheard: list[str] = []
    warnings += budget_warnings(prepared)
    if resume:
        for interrupted in interrupted_rounds(workspace, name)[:1]:
            warnings += side_notes(workspace, interrupted)
    for warning in warnings:
        (options.warn or unheard.append)(warning)
    if not resume and (notice := confirming_notice(prepared.plan)):
        options.say(notice)
    items = prepared.items.table if prepared.items else None
    if options.confirm and not resume and any(refusals(prepared.plan)):
        holdout = holdout_touched(workspace, prepared.plan.dataset, items)
        outlay = f"a look at the holdout {holdout}" if holdout else "money"
        is_free = not holdout and _costs_nothing(prepared.experiment)
        if not (is_free or options.confirm(f"Spend {outlay} on this plan?")):
            raise CheckError(
                "Nothing was run.", "Do as the warnings say, and run it again.", code="declined"
            )

    def admit() -> None:
        spend_look(Workspace(workspace.root), prepared.plan.dataset, items, options.reason)

    stored, notes = record_round(
        prepared,
        resume=resume,
        admit=admit,
        jobs=options.jobs,
        scheduler=options.scheduler,
        progress=options.progress,
    )
    after = _after_recording(workspace)
    if resume and _has_failed_grades(after, name):
        return regrade(workspace.root, name, options.jobs, options.progress)
    return new_outcome(after, stored, [*unheard, *notes])


def _costs_nothing(experiment: Experiment) -> bool:
    is_priced = experiment.budget or any(map(experiment.is_in_dollars, experiment.metrics))
    has_model = experiment.judge or any(experiment.model_of(a) != "none" for a in experiment.arms)
    return not (is_priced or has_model)


def _with_pins(workspace: Workspace, name: str, say: Callable[[str], None]) -> Workspace:
    """Pin the experiment's unpinned datasets, since the gate refuses a round without a pin."""
    config = workspace.config
    unpinned = [d for d in config.experiment(name).datasets if config.datasets[d].sha256 is None]
    for dataset in unpinned:
        pin_datasets(workspace.root, config, dataset, None, lambda _: True)
        say(pinned_first(dataset))
    if unpinned:
        workspace = Workspace(workspace.root)
        workspace.may_execute = True
    return workspace


@note
def pinned_first(dataset: str) -> str:
    return f"The dataset {dataset} had no pin, so its hash is now in bench.yaml. Commit that too."


def _top_up_plan(prepared: Prepared, last: StoredRound) -> Plan | None:
    """Plan what `last` lacks. None if it lacks nothing, and has no win to confirm."""
    workspace = prepared.workspace
    last = derivation.source_named(workspace, last.id)
    items = prepared.items.table if prepared.items else last.items()
    shortfall = shortfall_of(workspace, last, item_hashes(items))
    if not any(change.role is Role.MEASUREMENT for change in workspace.changes_since(last)):
        if not unconfirmed_wins(last.recorded.results, "warn", "note"):
            return None
        top_up = shortfall.top_up.model_copy(update={"confirms_all": True})
        shortfall = replace(shortfall, top_up=top_up)
    return shortfall.planned(prepared.plan)


def _has_failed_grades(workspace: Workspace, name: str) -> bool:
    """Whether the latest round has today's grader, and that grader failed on some answers."""
    latest = workspace.ledger.latest(name)
    if latest is None or latest.plan.origin != "run" or not latest.plan.declaration.grade:
        return False
    return bool(ungraded_answers(latest)) and workspace.has_todays_grading(latest)


def regrade(root: Path, name: str, jobs: int, progress: Progress) -> Outcome:
    with _deriving(root) as workspace:
        source = derivation.source_named(workspace, name)
        return _outcome(workspace, *derivation.regrade(workspace, source, jobs, progress))


def reanalyse(root: Path, name: str, *, pool: bool) -> Outcome:
    with _deriving(root) as workspace:
        source = derivation.source_named(workspace, name)
        if pool:
            return _outcome(
                workspace, *derivation.pool(workspace, _with_siblings(workspace, source))
            )
        return _outcome(workspace, *derivation.reanalyse(workspace, source))


def _with_siblings(workspace: Workspace, source: StoredRound) -> list[StoredRound]:
    """Every standing one, since choosing among them is what a pool is meant to end."""
    ledger = workspace.ledger
    while len(ledger.measured_rounds(source)) > 1:
        source = ledger.rounds[source.derived_from[0]]
    siblings = siblings_of(workspace, source)
    if not (standing := [s for s in siblings if s.is_sealed and not ledger.withdrawal(s)]):
        raise InputError(
            f"{source.id} has no sibling to pool with.",
            "A sibling is a sealed round with the same items, instrument, arms and code.",
            code="no-sibling",
            round=source.id,
        )
    return [source, *(derivation.source_named(workspace, stored.id) for stored in standing)]


@contextmanager
def _deriving(root: Path) -> Iterator[Workspace]:
    """One derivation at a time, so that the second of two alike finds the first."""
    require_lasting_folder(root)
    with locked(root / "build" / "deriving.lock"):
        workspace = Workspace(root)
        workspace.may_execute = True
        yield workspace


def _afterwards(workspace: Workspace) -> Workspace:
    after = Workspace(workspace.root)
    after.config = workspace.config  # bench.yaml may be half edited by now.
    return after


def _after_recording(workspace: Workspace) -> Workspace:
    after = _afterwards(workspace)
    with project_lock(workspace.root):  # Rounds can end at the same time.
        refresh_metrics(after)
    return after


def _outcome(workspace: Workspace, stored: StoredRound, notes: Sequence[str]) -> Outcome:
    after = _after_recording(workspace)
    return stored_outcome(after, after.ledger.rounds[stored.id], notes)
