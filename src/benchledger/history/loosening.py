"""Finds the requirements that were lowered after a round had missed them."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from benchledger.core import numbers
from benchledger.documents.library import Library, cites
from benchledger.documents.records import Decision
from benchledger.history.catalogue import catalogue
from benchledger.history.thresholds import (
    Requirement,
    is_looser,
    limit_text,
    missed_requirements,
    requirements_of,
)
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment


class Loosening(NamedTuple):
    missed_by: str
    """The latest earlier round that missed the requirement."""
    description: str


def lineage(workspace: Workspace, stored: StoredRound) -> list[str]:
    """List the experiment's rounds, oldest first, with those of a retired one on the same items."""
    entries = catalogue(workspace)
    ledger, item_set = workspace.ledger, entries[stored.id].item_set
    retired = workspace.once(
        "rounds of retired experiments",
        lambda: [name for name in entries if workspace.declared_name(ledger.rounds[name]) is None],
    )
    own = [other.id for other in ledger.rounds_of(stored.experiment) if other.id in entries]
    inherited = [name for name in retired if item_set and entries[name].item_set == item_set]
    if not inherited:
        return own
    names = {*own, *inherited}
    return [name for name in entries if name in names]


def loosenings(workspace: Workspace, stored: StoredRound) -> list[Loosening]:
    """List the requirements that this round eases after an earlier one, even withdrawn, missed
    them.
    """
    entries, names = catalogue(workspace), lineage(workspace, stored)
    unlike = (
        workspace.ledger.rounds[name]
        for name in names[: names.index(stored.id)]
        if entries[name].requirements not in (None, entries[stored.id].requirements)
    )
    earlier = [other for other in unlike if not other.seal_problems]
    if not earlier:
        return []

    def compute() -> bytes:
        latest = dict(found for other in earlier for found in _loosened(other, stored))
        return json.dumps(list(latest.values())).encode()

    key = [other.content_hash for other in (*earlier, stored)]
    return [
        Loosening(*row) for row in json.loads(workspace.cache.recall("requirements", key, compute))
    ]


def covering_decision(
    workspace: Workspace, library: Library, stored: StoredRound, missed_by: str
) -> Decision | None:
    """Return an accepted decision that was made with knowledge of the miss, if there is one."""
    names = lineage(workspace, stored)
    since = names[names.index(missed_by) :]
    name = workspace.ledger.name_today(stored.experiment)
    settings = tuple(f"experiments.{name}.{key}" for key in ("contract", "claims", "metrics"))
    for decision in library.decisions.values():
        findings = library.findings_under(decision)
        if library.status_of(decision) == "accepted" and (
            missed_by in decision.body
            or any(cites(finding, since) for finding in findings)
            or any(k.file == CONFIG_NAME and k.key.startswith(settings) for k in decision.locks)
        ):
            return decision
    return None


def _loosened(earlier: StoredRound, later: StoredRound) -> Iterator[tuple[str, Loosening]]:
    before, after = earlier.plan.declaration, later.plan.declaration
    old, new = requirements_of(before), requirements_of(after)
    for requirement, result in missed_requirements(before, earlier.recorded.results).items():
        for heir in _heirs(requirement, before, after) if requirement in old else ():
            if heir not in new:
                change = "was dropped"
            elif is_looser(requirement, new[heir], old[requirement], result.baseline_value):
                change = f"became {limit_text(new[heir])}"
            else:
                continue
            miss = f"{earlier.id} missed it with {numbers.value_with_interval(result)}"
            description = (
                f"{requirement} was {limit_text(old[requirement])}, and {change} after {miss}"
            )
            yield f"{requirement} {old[requirement]}", Loosening(earlier.id, description)


def _heirs(requirement: Requirement, before: Experiment, after: Experiment) -> list[Requirement]:
    """Find a requirement's counterparts in a later plan. A removed arm's pass to the new arms."""
    names = after.renames_since(before)
    own, against = names.get(requirement.arm, requirement.arm), requirement.against
    against = against and names.get(against, against)
    against = against if against in (None, *after.arms) else after.control
    newcomers = [arm for arm in after.candidates if arm not in before.arms]
    arms = [own] if own in after.arms else newcomers
    return [requirement._replace(arm=arm, against=against) for arm in arms]
