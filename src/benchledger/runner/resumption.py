"""Which interrupted round may go on, and whether it would still measure the same thing."""

from collections.abc import Collection, Sequence

from benchledger.core.errors import CheckError
from benchledger.core.text import some_of
from benchledger.ledger.records import RunRecord
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.derived import derived_plan
from benchledger.plans.plan import Plan
from benchledger.runner.executions import Block
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role
from benchledger.spec.state import movements

_START_ANEW = "Undo that change, or start a new round with `--fresh`."


def continuing_plan(workspace: Workspace, stored: StoredRound, today: Plan) -> Plan | None:
    """Where the grading has changed since, as when a broken `grade` is mended.

    A plan is never edited, so a new round takes over the answers, and grades them all again.
    """
    if not any(change.role is Role.GRADING for change in workspace.changes_since(stored)):
        return None
    then = stored.plan.before_confirming()
    graded = derived_plan(then, today, [Role.GRADING])
    graded = graded.with_arms_renamed(
        {new: old for old, new in today.declaration.renames_since(then.declaration).items()}
    )
    declaration = then.declaration.taking([Role.GRADING], graded.declaration)
    kept = {"declaration": declaration, "calibration": then.calibration, "continues": stored.id}
    return graded.model_copy(update=kept)


def require_whole_block(block: Block, recorded: Collection[int], begun: Collection[int]) -> None:
    """A block that was recorded in part needs the answers that its other runs gave alongside."""
    arms = [run.arm for run in block.runs if run.position in recorded]
    if arms and any(run.position not in begun for run in block.runs):
        raise CheckError(
            f"The round stopped after recording {some_of(arms)}, but not the arms that ran "
            "alongside. Running those now would not be running them together.",
            "Start a new round with `--fresh`.",
            code="block-incomplete",
        )


def require_same_system(
    experiment: Experiment, earlier: Sequence[RunRecord], coming: Sequence[RunRecord]
) -> None:
    for record in coming:
        own = [run for run in earlier if run.arm == record.arm]
        if own and own[0].version != record.version:
            change = f"the version of {record.arm} was {own[0].version}, and is {record.version}"
            raise CheckError(
                f"The round cannot go on: {change}.", _START_ANEW, code="system-changed"
            )
        comparable = own if experiment.has_setup else earlier
        before = comparable[0].state_before if comparable else None
        if before and (moved := movements(before, record.state_before or {}, experiment.probe)):
            raise CheckError(
                f"The round cannot go on: the state moved: {some_of(moved, 10)}.",
                _START_ANEW,
                code="state-moved",
            )
