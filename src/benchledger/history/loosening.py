"""Finds the requirements that were lowered after a round had missed them."""

from collections.abc import Iterator
from typing import NamedTuple

from benchledger.core import numbers
from benchledger.documents.library import Library, cites
from benchledger.documents.records import Decision
from benchledger.history import thresholds
from benchledger.history.catalogue import catalogue
from benchledger.history.thresholds import Limit, Requirement, is_looser, requirements_of
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment


class Loosening(NamedTuple):
    missed_by: str
    """The latest earlier round that missed the requirement."""
    description: str


def _related_rounds(workspace: Workspace, stored: StoredRound) -> list[str]:
    """List the experiment's rounds, oldest first, with those of a retired one on the same items."""
    entries, ledger = catalogue(workspace), workspace.ledger
    own = {each.id for each in ledger.rounds_of(stored.experiment)}
    item_set = entries[stored.id].item_set
    retired = workspace.once(
        "rounds of retired experiments",
        lambda: {name for name in entries if not workspace.declared_name(ledger.rounds[name])},
    )
    own |= {name for name in retired if item_set and entries[name].item_set == item_set}
    return [name for name in entries if name in own]


def loosenings(workspace: Workspace, stored: StoredRound) -> list[Loosening]:
    """List the requirements that this round eases after any earlier round missed them."""
    entries, names = catalogue(workspace), _related_rounds(workspace, stored)
    latest: dict[str, Loosening] = {}
    for earlier in map(workspace.ledger.rounds.__getitem__, names[: names.index(stored.id)]):
        differs = entries[earlier.id].requirements not in (None, entries[stored.id].requirements)
        if differs and not earlier.seal_problems:
            latest.update(_loosened(earlier, stored))
    return list(latest.values())


def covering_decision(library: Library, stored: StoredRound, missed_by: str) -> Decision | None:
    """Return an accepted decision that was made with knowledge of the miss, if there is one."""
    names = _related_rounds(library.workspace, stored)
    since = names[names.index(missed_by) :]
    name = library.workspace.ledger.name_today(stored.experiment)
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
    missed = thresholds.missed_requirements(before, earlier.recorded.results)
    for requirement, result in missed.items():
        for heir in _heirs(requirement, before, after) if requirement in old else ():
            if heir not in new:
                change = "was dropped"
            elif is_looser(requirement, new[heir], old[requirement], result.baseline_value):
                change = f"became {_text(new[heir])}"
            else:
                continue
            miss = f"{earlier.id} missed it with {numbers.value_with_interval(result)}"
            was = f"{requirement} was {_text(old[requirement])}"
            yield was, Loosening(earlier.id, f"{was}, and {change} after {miss}")


def _heirs(requirement: Requirement, before: Experiment, after: Experiment) -> list[Requirement]:
    """Find a requirement's counterparts in a later plan. New arms inherit from removed ones."""
    names = after.renames_since(before)
    own, against = names.get(requirement.arm, requirement.arm), requirement.against
    against = against and names.get(against, against)
    against = against if against in (None, *after.arms) else after.control
    newcomers = [arm for arm in after.candidates if arm not in before.arms]
    arms = [own] if own in after.arms else newcomers
    return [requirement._replace(arm=arm, against=against) for arm in arms]


def _text(limit: Limit) -> str:
    return limit if isinstance(limit, str) else f"{limit:g}"
