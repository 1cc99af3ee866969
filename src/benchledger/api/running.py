"""Carries out `Project.run`, `regrade` and `reanalyse`, and tells the user what they will cost."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchledger.analysis.confirming import unconfirmed_wins
from benchledger.api.trying import count_tries
from benchledger.core.errors import CheckError, InputError
from benchledger.core.files import locked, project_lock
from benchledger.core.notices import Note
from benchledger.datasets.pins import pin_datasets
from benchledger.history.looks import next_look, spend_look
from benchledger.history.privacy import PrivateItems
from benchledger.history.siblings import siblings_of
from benchledger.ledger.safekeeping import require_lasting_folder
from benchledger.ledger.spending import is_over, round_spending, spending_text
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
from benchledger.runner.recording import record_round
from benchledger.runner.staleness import NeededWork, NotRun, need_of, not_run, ungraded_answers
from benchledger.runner.top_up import item_hashes, shortfall_of
from benchledger.spec.roles import Role


class RunOptions(NamedTuple):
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
    """Do the needed work, after saying what it is.

    It is not `automatic` when the user asked for a top-up, and then no whole new round starts.
    """
    if need.work == "pinning":  # This raises the mismatch, unless the data were just restored.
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
    """Resume the interrupted round if that is possible, and otherwise start a new one."""
    if stored := resumable_round(workspace, name):
        options.say(f"{how_far(workspace, stored)}, so it goes on. `--fresh` would start again.")
        with _unless_the_system_changed(options):
            return run(workspace, name, options, resume=True)
    elif (need := need_of(workspace, name)).work == "top-up":
        text = need_text(status_of(workspace, name, need))
        options.say(f"This buys every answer again. `--top-up` would be enough: {name} {text}")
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
    earlier = next(iter(interrupted_rounds(workspace, name)), None) if resume else None
    if resume and not earlier and _has_failed_grades(workspace, name):
        return regrade(workspace.root, name, options.jobs, options.progress)
    workspace = workspace if resume else _with_pins(workspace, name, options.say)
    if options.reason:
        PrivateItems(workspace).refuse_quotation(options.reason)
    prepared = prepare(workspace, name, options.reason, earlier=earlier.plan if earlier else None)
    if automatic and prepared.items and prepared.items.holdouts:
        return not_run(workspace, name, "holdout")
    if (plan := _top_up_plan(prepared, last) if last else prepared.plan) is None:
        return not_run(workspace, name, "fresh")
    warnings = [*forewarnings(prepared.plan), *(() if last else _budget_warnings(prepared))]
    warnings += side_notes(workspace, earlier) if earlier else []
    prepared = replace(prepared, plan=plan.replace(tries=count_tries(prepared)))
    unheard: list[str] = []
    for warning in warnings:
        (options.warn or unheard.append)(warning)
    if not resume and (notice := confirming_notice(plan)):
        options.say(notice)
    if options.confirm and not resume and any(refusals(plan)):
        holdout = next_look(workspace, plan.dataset, prepared.table)
        outlay = f"a look at the holdout {holdout.name}" if holdout else "money"
        is_costly = holdout or plan.may_cost_money or plan.declaration.judge
        if is_costly and not options.confirm(f"Spend {outlay} on this plan?"):
            raise CheckError("Nothing was run.", "Follow the warnings first.", code="declined")

    def admit() -> None:
        spend_look(Workspace(workspace.root), plan.dataset, prepared.table, options.reason)

    how = options.jobs, options.scheduler, options.progress
    stored, notes = record_round(prepared, None if resume else admit, *how)
    after = _after_recording(workspace)
    if resume and _has_failed_grades(after, name):
        return regrade(workspace.root, name, options.jobs, options.progress)
    return new_outcome(after, stored, [*unheard, *notes])


def _budget_warnings(prepared: Prepared) -> Iterator[Note]:
    experiment, ledger = prepared.experiment, prepared.workspace.ledger
    if experiment.budget and (latest := ledger.latest(prepared.plan.experiment)):
        spent = round_spending(ledger.measured_rounds(latest)[-1], experiment.budget)
        for metric, limit in experiment.budget.items():
            if is_over(spent, metric, limit):
                then, now = (spending_text(experiment, {metric: n}) for n in (spent[metric], limit))
                text = f"The last round spent {then}, and `budget` would stop this one at {now}."
                yield Note(text, "budget-too-small")


def _with_pins(workspace: Workspace, name: str, say: Callable[[str], None]) -> Workspace:
    """Pin the experiment's unpinned datasets, since the gate refuses a round without a pin."""
    for dataset in workspace.config.experiment(name).datasets:
        if workspace.config.datasets[dataset].sha256 is None:
            pin_datasets(workspace.root, workspace.config, dataset, None, lambda _: True)
            text = f"The dataset {dataset} had no pin, so its hash is now in bench.yaml. Commit it."
            say(Note(text, "pinned-first", {"dataset": dataset}))
            workspace = Workspace(workspace.root)
            workspace.may_execute = True
    return workspace


def _top_up_plan(prepared: Prepared, last: StoredRound) -> Plan | None:
    """Plan what `last` lacks. Return None if it lacks nothing, and has no win to confirm."""
    workspace = prepared.workspace
    last = derivation.source_named(workspace, last.id)
    items = prepared.items.table if prepared.items else last.items()
    shortfall = shortfall_of(workspace, last, item_hashes(items))
    plan = shortfall.planned(prepared.plan)
    if any(change.role is Role.MEASUREMENT for change in workspace.changes_since(last)):
        return plan
    has_wins = unconfirmed_wins(last.recorded.results, "warn", "note")
    return plan.replace(top_up=shortfall.top_up.replace(confirms_all=True)) if has_wins else None


def _has_failed_grades(workspace: Workspace, name: str) -> bool:
    """Whether the latest round has today's grader, and that grader failed on some answers."""
    if (latest := workspace.ledger.latest(name)) is None or latest.plan.origin != "run":
        return False
    return bool(ungraded_answers(latest)) and workspace.has_todays_grading(latest)


def regrade(root: Path, name: str, jobs: int, progress: Progress) -> Outcome:
    return _derive(root, name, partial(derivation.regrade, jobs=jobs, progress=progress))


def reanalyse(root: Path, name: str, *, pool: bool) -> Outcome:
    return _derive(root, name, _pool_siblings if pool else derivation.reanalyse)


def _pool_siblings(workspace: Workspace, source: StoredRound) -> derivation.Derived:
    """Pool every standing sibling, since a pool is meant to end choosing among them."""
    ledger = workspace.ledger
    while len(ledger.measured_rounds(source)) > 1:
        source = ledger.rounds[source.derived_from[0]]
    standing = [
        s for s in siblings_of(workspace, source) if s.is_sealed and not ledger.withdrawal(s)
    ]
    if not standing:
        cause = f"{source.id} has no sibling to pool with."
        remedy = "A sibling is a sealed round with the same items, instrument, arms and code."
        raise InputError(cause, remedy, code="no-sibling", round=source.id)
    siblings = (derivation.source_named(workspace, stored.id) for stored in standing)
    return derivation.pool(workspace, [source, *siblings])


def _derive(
    root: Path, name: str, derive: Callable[[Workspace, StoredRound], derivation.Derived]
) -> Outcome:
    """Derive a round under a lock, so that the second of two equal derivations finds the first."""
    require_lasting_folder(root)
    with locked(root / "build" / "deriving.lock"):
        workspace = Workspace(root)
        workspace.may_execute = True
        stored, notes = derive(workspace, derivation.source_named(workspace, name))
        after = _after_recording(workspace)
        return stored_outcome(after, after.ledger.rounds[stored.id], notes)


def _afterwards(workspace: Workspace) -> Workspace:
    after = Workspace(workspace.root)
    after.config = workspace.config  # bench.yaml may be half edited by now.
    return after


def _after_recording(workspace: Workspace) -> Workspace:
    after = _afterwards(workspace)
    with project_lock(workspace.root):  # Rounds can end at the same time.
        refresh_metrics(after)
    return after
