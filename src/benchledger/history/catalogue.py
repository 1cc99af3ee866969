"""Keeps a short summary of every plan, so that ledger-wide questions need not read them all."""

import json
from contextlib import suppress
from typing import NamedTuple

from benchledger.core.errors import CheckError
from benchledger.core.hashing import hash_json
from benchledger.history.thresholds import requirements_of
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import arm_hashes
from benchledger.plans.plan import Plan, PlannedDataset


class Entry(NamedTuple):
    round: str
    dataset: PlannedDataset | None
    item_set: str | None
    instrument: str | None
    code: str | None
    arms: dict[str, str]
    """For each arm, a hash of what it runs."""
    requirements: str | None
    """A hash of the contract and the margins, or None if there are none."""
    continues: str | None


def catalogue(workspace: Workspace) -> dict[str, Entry]:
    """Return each round's summary, oldest first. The rule `sealed` reports unreadable plans."""
    return workspace.once("catalogue", lambda: _recall(workspace))


def _recall(workspace: Workspace) -> dict[str, Entry]:
    rounds = workspace.ledger.rounds.values()
    name_today = workspace.ledger.name_today
    key = hash_json([(r.id, r.plan_hash, name_today(r.experiment)) for r in rounds])

    def compute() -> bytes:
        # Most rounds differ from the last only in their code, so the rest is kept once.
        summaries: dict[str, int] = {}
        rows = []
        for stored in rounds:
            with suppress(CheckError):
                # Not the ledger's own object, which would keep every plan in memory.
                plan = StoredRound(workspace.root, stored.id).plan
                # A rename must not part an import from its siblings.
                plan = plan.model_copy(update={"experiment": name_today(plan.experiment)})
                summary = summaries.setdefault(json.dumps(_summary(plan)), len(summaries))
                rows.append((stored.id, plan.recorded_code.digest, summary))
        return json.dumps([list(summaries), rows]).encode()

    texts, rows = json.loads(workspace.cache.recall("catalogue", key, compute))
    summaries = [json.loads(text) for text in texts]
    for summary in summaries:
        summary["dataset"] = summary["dataset"] and PlannedDataset.model_validate(
            summary["dataset"]
        )
    return {name: Entry(name, code=code, **summaries[summary]) for name, code, summary in rows}


def _summary(plan: Plan) -> dict[str, object]:
    experiment = plan.declaration
    requirements = sorted(map(repr, requirements_of(experiment).items()))
    return {
        "dataset": plan.dataset and plan.dataset.model_dump(mode="json"),
        "continues": plan.continues,
        "item_set": plan.item_set,
        "instrument": plan.instrument.digest,
        "arms": arm_hashes(plan),
        "requirements": hash_json(requirements) if requirements else None,
    }
