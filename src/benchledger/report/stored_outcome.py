"""The outcome of a round in the ledger, with what the rest of the project says about it."""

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
    """Of a round, or of an experiment's latest, with a note for each later one passed over."""
    stored, rounds = workspace.round_named(name), workspace.ledger.rounds_of(name)
    notes = [
        Note(
            f"The later round {later.id} is {'withdrawn' if later.is_sealed else 'interrupted'}.",
            "later-round-passed-over",
            {"round": later.id},
        )
        for later in (rounds[rounds.index(stored) + 1 :] if rounds else ())
    ]
    return stored_outcome(workspace, stored, notes)


def new_outcome(workspace: Workspace, stored: StoredRound, notes: Sequence[str]) -> Outcome:
    """Of a round that was just recorded, whose results no fault of an earlier round may hide."""
    try:
        since = change_since(workspace, stored)
    except BenchError as error:
        since, notes = (
            None,
            [
                *notes,
                Note(f"The earlier rounds could not be compared: {error}", "comparison-failed"),
            ],
        )
    return stored_outcome(workspace, stored, notes).model_copy(update={"since": since})


def stored_outcome(workspace: Workspace, stored: StoredRound, notes: Sequence[str] = ()) -> Outcome:
    analysis = analysis_of(workspace, stored)
    results = tuple(map(stored.on_its_split, analysis.results))
    analysis = analysis.model_copy(update={"results": results})
    revised = [f"{disagreement_text(*pair)}." for pair in recomputed_differences(workspace, stored)]
    withdrawal = workspace.ledger.withdrawal(stored)
    looks = looks_at(workspace, stored)
    name = workspace.ledger.name_today(stored.experiment)
    latest = workspace.ledger.latest(name)
    alerts = notes_on_keeping(workspace, stored)
    known = {
        "round": stored.id,
        "derived_from": stored.plan.derived_from,
        "question": workspace.declaration_of(stored).question,
        "alerts": tuple(alerts),
        "withdrawn": withdrawal and withdrawal.reason,
        "looks": looks and str(looks),
        "spent": (spent := round_spending(stored)),
        "spent_text": spending_text(stored.plan.declaration, paid(spent)),
        "short_name": name if latest and latest.id == stored.id else None,
        "new_slug": None if (workspace.root / FINDINGS / f"{name}.md").exists() else name,
        "is_source_cited": is_source_cited(workspace, stored),
    }
    return outcome_of(stored.load(), [*alerts, *notes, *revised], analysis).model_copy(update=known)
