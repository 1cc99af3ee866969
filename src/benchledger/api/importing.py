"""Carries out `Project.import_files`: records result files as a round, unless one holds them."""

from collections.abc import Sequence

from benchledger.amending.amendments import withdraw_replaced
from benchledger.core.notices import Note
from benchledger.history.looks import spend_look
from benchledger.history.privacy import PrivateItems
from benchledger.history.round_inputs import refuse_rounds
from benchledger.importer.recording import State, earlier_imports, prepare, record
from benchledger.ledger.workspace import Workspace
from benchledger.reading.options import Options
from benchledger.report.metrics_files import refresh_metrics
from benchledger.report.outcome import Outcome
from benchledger.report.stored_outcome import new_outcome, stored_outcome


def import_round(
    workspace: Workspace,
    name: str,
    inputs: Sequence[object],
    options: Options,
    states: Sequence[State],
    reason: str | None,
) -> Outcome:
    refuse_rounds(inputs)
    round_, notes = prepare(workspace, name, inputs, options, states, reason)
    same, replaced = earlier_imports(workspace, round_)
    if same:
        text = f"These files are already recorded as {same.id}: no round was added."
        return stored_outcome(workspace, same, [Note(text, "already-recorded", {"round": same.id})])
    if reason:
        PrivateItems(workspace).refuse_quotation(reason)
    spend_look(workspace, round_.plan.dataset, round_.items, reason)
    stored = record(workspace, round_)
    if name not in workspace.config.experiments:
        text = f"Added the experiment {name} to bench.yaml."
        notes.append(Note(text, "experiment-added", {"name": name}))
    if replaced:
        notes += withdraw_replaced(Workspace(workspace.root), replaced, stored.id)
    after = Workspace(workspace.root)
    refresh_metrics(after)
    return new_outcome(after, stored, notes)
