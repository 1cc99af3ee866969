"""The two things done with a prepared experiment: record a round, or replicate one."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from benchledger.analysis.analyse import analyse
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import CheckError
from benchledger.core.files import project_lock
from benchledger.core.notices import Note
from benchledger.ledger.round import Round, under_plan
from benchledger.ledger.spending import is_over, round_spending, spending_text
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.ledger.writer import RoundWriter
from benchledger.plans.identity import in_words
from benchledger.runner.conductor import conducting
from benchledger.runner.course import WHOLE_ROUND, Course
from benchledger.runner.interrupted import keep_plan
from benchledger.runner.preparation import Prepared, prepare
from benchledger.runner.progress import Progress
from benchledger.runner.recording import Recorder
from benchledger.runner.replication import Replication, is_same_machine, replication_of
from benchledger.runner.resumption import claim_interrupted, continuing_plan
from benchledger.runner.scratch import scratch_for
from benchledger.runner.top_up import kept_runs


def record_round(
    prepared: Prepared,
    *,
    resume: bool,
    admit: Callable[[], None],
    jobs: int,
    scheduler: str | None,
    progress: Progress,
) -> tuple[StoredRound, list[str]]:
    """The sealed round, and notes for the user. `admit` may refuse to let a new round begin."""
    prepared.require_checked_out()
    with ExitStack() as stack:
        resumed = None
        if resume:
            resumed, scratch = claim_interrupted(prepared.workspace, prepared.plan, stack)
            if plan := continuing_plan(prepared.workspace, resumed, prepared.plan):
                with project_lock(prepared.root):
                    table = resumed.items() if resumed.has_items and prepared.items else None
                    resumed = RoundWriter.begin(prepared.root, plan, table).stored
                keep_plan(resumed, scratch)
            prepared = prepared.under(resumed.plan.before_confirming())
        else:
            admit()  # Also now, so that a refusal does not wait for the system to settle.
            scratch = stack.enter_context(scratch_for(prepared.root, prepared.plan))
        conductor = stack.enter_context(conducting(prepared, scratch, jobs, scheduler, progress))
        items = prepared.items
        kept = kept_runs(prepared.workspace, prepared.plan, items.table if items else None)
        return Recorder(conductor, admit, resumed, kept).record()


def budget_warnings(prepared: Prepared) -> Iterator[str]:
    """Before anything is paid for: what the experiment's last measured round shows of the cost."""
    experiment, ledger = prepared.experiment, prepared.workspace.ledger
    if (
        experiment.budget
        and not prepared.plan.top_up
        and (latest := ledger.latest(prepared.plan.experiment))
    ):
        spent = round_spending(ledger.measured_rounds(latest)[-1], experiment.budget)
        for metric, limit in experiment.budget.items():
            if is_over(spent, metric, limit):
                then, now = (spending_text(experiment, {metric: n}) for n in (spent[metric], limit))
                yield Note(
                    f"The last round spent {then}, and `budget` would stop this one at {now}.",
                    "budget-too-small",
                )


def replicate_round(
    workspace: Workspace,
    stored: StoredRound,
    on_holdout: bool,
    *,
    jobs: int,
    scheduler: str | None,
    progress: Progress,
) -> Replication:
    recorded = analysis_of(workspace, stored)
    prepared = prepare(workspace, workspace.ledger.name_today(stored.experiment))
    changes = workspace.changes_since(stored, prepared.plan.item_set)
    if changes and (on_holdout or (prepared.items and prepared.items.holdouts)):
        # With anything changed, running again would be a look that no ledger counts.
        raise CheckError(
            f"{stored.experiment} touches a holdout, and since {stored.id} {in_words(changes)}.",
            "Replicate it at the commit that it ran from. `bench run` records a new look.",
            code="touches-holdout",
            round=stored.id,
        )
    confirms = {"confirms": prepared.plan.confirms and stored.plan.confirms}
    prepared = replace(prepared, plan=prepared.plan.model_copy(update=confirms))
    again = _measure(prepared, jobs, scheduler, progress)
    renames = prepared.experiment.renames_since(stored.plan.declaration)
    again = under_plan(again, again.plan.with_arms_renamed({b: a for a, b in renames.items()}))
    notes = [Note(f"Since this round, {change}.", "changed-since") for change in changes]
    if withdrawal := workspace.ledger.withdrawal(stored):
        notes.append(Note(f"This round is withdrawn: {withdrawal.reason}", "round-withdrawn"))
    return replication_of(
        stored.id,
        stored.plan,
        recorded.results,
        analyse(again).results,
        same_machine=is_same_machine(stored.run_records(), [run.record for run in again.runs]),
        notes=notes,
    )


def _measure(prepared: Prepared, jobs: int, scheduler: str | None, progress: Progress) -> Round:
    """A round that exists only in memory."""
    with (
        scratch_for(prepared.root, prepared.plan) as scratch,
        conducting(prepared, scratch, jobs, scheduler, progress) as conductor,
    ):
        course = Course(prepared, conductor.buy)
        course.follow(*WHOLE_ROUND)
    return course.round
