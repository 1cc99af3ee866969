"""Builds the outcome of a recorded round, with what the rest of the project knows about it."""

from collections.abc import Sequence

from benchledger.analysis.method_versions import disagreement_text
from benchledger.analysis.stored import analysis_of, recomputed_differences
from benchledger.core.errors import BenchError
from benchledger.core.notices import Note
from benchledger.documents.citing import is_source_cited
from benchledger.documents.records import FINDINGS
from benchledger.history.across_rounds import change_since
from benchledger.history.looks import looks_at
from benchledger.ledger.safekeeping import notes_on_keeping
from benchledger.ledger.spending import paid, round_spending, spending_text
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.report.outcome import Outcome, outcome_of


def named_outcome(workspace: Workspace, name: str) -> Outcome:
    """Build the outcome of a round, or of an experiment's latest, noting later ones passed over."""
    stored, rounds = workspace.round_named(name), workspace.ledger.rounds_of(name)
    notes = []
    for later in rounds[rounds.index(stored) + 1 :] if rounds else ():
        why = "analyses older answers" if later.is_sealed else "is interrupted"
        if later.is_sealed and workspace.ledger.withdrawal(later):
            why = "is withdrawn"
        text = f"The later round {later.id} {why}."
        notes.append(Note(text, "later-round-passed-over", {"round": later.id}))
    return stored_outcome(workspace, stored, notes)


def new_outcome(workspace: Workspace, stored: StoredRound, notes: Sequence[str]) -> Outcome:
    """Build the outcome of a new round. A fault in an earlier round must not hide its results."""
    try:
        since = change_since(workspace, stored)
    except BenchError as error:
        failure = Note(f"The earlier rounds could not be compared: {error}", "comparison-failed")
        since, notes = None, [*notes, failure]
    return stored_outcome(workspace, stored, notes).replace(since=since)


def stored_outcome(workspace: Workspace, stored: StoredRound, notes: Sequence[str] = ()) -> Outcome:
    analysis, ledger = analysis_of(workspace, stored), workspace.ledger
    analysis = analysis.replace(results=tuple(map(stored.on_its_split, analysis.results)))
    revised = [f"{disagreement_text(*pair)}." for pair in recomputed_differences(workspace, stored)]
    name, alerts = ledger.name_today(stored.experiment), notes_on_keeping(workspace, stored)
    withdrawal, latest = ledger.withdrawal(stored), ledger.latest(name)
    looks, spent = looks_at(workspace, stored), round_spending(stored)
    return outcome_of(stored.load(), [*alerts, *notes, *revised], analysis).replace(
        round=stored.id,
        derived_from=stored.plan.derived_from,
        question=workspace.declaration_of(stored).question,
        alerts=tuple(alerts),
        withdrawn=withdrawal and withdrawal.reason,
        looks=looks and str(looks),
        spent=spent,
        spent_text=spending_text(stored.plan.declaration, paid(spent)),
        short_name=name if latest and latest.id == stored.id else None,
        new_slug=None if (workspace.root / FINDINGS / f"{name}.md").exists() else name,
        is_source_cited=is_source_cited(workspace, stored),
    )
