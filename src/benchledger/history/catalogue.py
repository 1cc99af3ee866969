"""Caches a short summary of every plan, so that ledger-wide questions need not parse them all."""

from contextlib import suppress
from typing import Any, NamedTuple

from benchledger.core.errors import CheckError
from benchledger.core.hashing import hash_json
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import arm_hashes
from benchledger.plans.plan import PlannedDataset


class Entry(NamedTuple):
    round: str
    dataset: PlannedDataset | None
    item_set: str | None
    instrument: str | None
    code: str | None
    arms: dict[str, str]
    """For each arm, a hash of what it runs."""
    requirements: str | None
    """A hash of the keys that set thresholds and margins. None without a contract or claims."""
    continues: str | None


def catalogue(workspace: Workspace) -> dict[str, Entry]:
    """Return each round's summary, oldest first. The rule `sealed` reports unreadable plans."""
    ledger = workspace.ledger

    def recall() -> dict[str, Entry]:
        key = [(r.id, r.plan_hash, ledger.name_today(r.experiment)) for r in ledger.rounds.values()]
        rows = workspace.cache.recall_json("catalogue", key, lambda: _rows(workspace))
        datasets = {row[1]: PlannedDataset.model_validate_json(row[1]) for row in rows if row[1]}
        return {name: Entry(name, datasets.get(dataset), *rest) for name, dataset, *rest in rows}

    return workspace.once("catalogue", recall)


def _rows(workspace: Workspace) -> list[list[Any]]:
    rows: list[list[Any]] = []
    for name in workspace.ledger.rounds:
        with suppress(CheckError):
            # The round is opened anew, or the ledger would keep every plan in memory.
            plan = StoredRound(workspace.root, name).plan
            # An import's arms are hashed with its experiment's name, which may have changed.
            arms = arm_hashes(plan.replace(experiment=workspace.ledger.name_today(plan.experiment)))
            declared, keys = plan.declaration, {"contract", "claims", "metrics", "arms", "baseline"}
            has_limits = declared.contract or declared.claims
            limits = hash_json(declared.model_dump_json(include=keys)) if has_limits else None
            dataset = plan.dataset and plan.dataset.model_dump_json()
            hashes = plan.item_set, plan.instrument.digest, plan.recorded_code.digest, arms
            rows.append([name, dataset, *hashes, limits, plan.continues])
    return rows
