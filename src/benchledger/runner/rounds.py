"""The two things done with a prepared experiment: record a round, or replicate one."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from benchledger.core.files import project_lock
from benchledger.core.notices import Note
from benchledger.ledger.spending import is_over, round_spending, spending_text
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.writer import RoundWriter
from benchledger.runner.conductor import conducting
from benchledger.runner.interrupted import claim_interrupted, keep_plan, scratch_folder
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.recording import Recorder
from benchledger.runner.resumption import continuing_plan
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
            resumed = claim_interrupted(prepared.workspace, prepared.plan, stack)
            scratch = scratch_folder(prepared.root, resumed.plan)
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
