"""Finds the thresholds and margins that were loosened after a round had missed them."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from benchledger.core import numbers
from benchledger.core.result import Result, claim_name, result_id
from benchledger.documents.decisions import follow_key, same_value
from benchledger.documents.library import Library, cites
from benchledger.documents.records import Decision, Finding, Lock
from benchledger.history.catalogue import catalogue
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment
from benchledger.spec.fields import from_percentage
from benchledger.spec.metric import Claim, ContractLine

Limit = float | str
"""A number, or a margin such as `10%`."""

Slices = tuple[tuple[tuple[str, str], ...], ...]

_SIDES: dict[str, tuple[Literal["worse", "better"], ...]] = {
    "no-worse": ("worse",),
    "equivalent": ("worse", "better"),
    "improved": ("worse",),
}


class Requirement(NamedTuple):
    side: Literal["min", "max", "worse", "better"]
    """Which end of a threshold this is, or the direction that a margin limits."""
    metric: str
    arm: str
    slices: Slices
    against: str | None = None

    def __str__(self) -> str:
        subject = result_id(self.metric, self.arm, self.against, *map(dict, self.slices))
        return f"the {self.side if self.against is None else 'margin'} of {subject}"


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


def loosenings(workspace: Workspace, stored: StoredRound) -> list[tuple[str, str]]:
    """List what the round loosens, each as the last round that missed it and a description."""
    entries, names = catalogue(workspace), _related_rounds(workspace, stored)
    latest: dict[str, tuple[str, str]] = {}
    for earlier in (workspace.ledger.rounds[name] for name in names[: names.index(stored.id)]):
        differs = entries[earlier.id].requirements not in (None, entries[stored.id].requirements)
        if differs and not earlier.seal_problems:
            latest |= {was: (earlier.id, text) for was, text in _loosened(earlier, stored)}
    return list(latest.values())


def covering_decision(
    library: Library, stored: StoredRound, missed_by: str, judged: Finding | None
) -> Decision | None:
    """Return an accepted, published decision that was made with knowledge of the miss, if any.

    `judged` is the finding that the gate is checking. If it is a draft, it counts as published.
    """
    names = _related_rounds(library.workspace, stored)
    since = names[names.index(missed_by) :]
    ledger = library.workspace.ledger
    prefix = f"experiments.{ledger.name_today(stored.experiment)}."
    settings = tuple(prefix + key for key in ("contract", "claims", "metrics"))
    declarations = [
        each.plan.declaration.model_dump(mode="json", exclude_defaults=True)
        for each in (ledger.rounds[missed_by], stored)
    ]

    def is_of_new_value(lock: Lock) -> bool:
        if lock.file != CONFIG_NAME or not lock.key.startswith(settings):
            return False
        then, now = (follow_key(each, lock.key.removeprefix(prefix))[0] for each in declarations)
        return then != now and not same_value(then, lock.value)

    for decision in library.decisions.values():
        findings = library.findings_under(decision)
        is_public = library.is_published(decision) or judged in findings
        if (
            is_public
            and library.status_of(decision) == "accepted"
            and (
                missed_by in decision.body
                or any(cites(finding, since) for finding in findings)
                or any(map(is_of_new_value, decision.locks))
            )
        ):
            return decision
    return None


def _loosened(earlier: StoredRound, later: StoredRound) -> Iterator[tuple[str, str]]:
    before, after = earlier.plan.declaration, later.plan.declaration
    old, new = requirements_of(before), requirements_of(after)
    for requirement, result in _missed(before, earlier.recorded.results).items():
        for heir in _heirs(requirement, before, after) if requirement in old else ():
            if heir not in new:
                change = "was dropped"
            elif _is_looser(requirement, new[heir], old[requirement], result.baseline_value):
                change = f"became {_text(new[heir])}"
            else:
                continue
            miss = f"{earlier.id} missed it with {numbers.value_with_interval(result)}"
            was = f"{requirement} was {_text(old[requirement])}"
            yield was, f"{was}, and {change} after {miss}"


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


def requirements_of(experiment: Experiment) -> dict[Requirement, Limit]:
    """Return each requirement's tightest limit, ignoring targets. A predicted gain has margin 0."""
    requirements: dict[Requirement, Limit] = {}

    def add(requirement: Requirement, limit: Limit | None) -> None:
        earlier = requirements.get(requirement)
        if limit is not None and (earlier is None or _is_looser(requirement, earlier, limit)):
            requirements[requirement] = limit

    for requirement, limit, _ in _thresholds(experiment):
        add(requirement, limit)
    for claim in experiment.claims.values():
        if experiment.rests_on_chance(claim):
            chance = experiment.metrics[claim.metric].chance
            add(_above_chance(experiment, claim), chance if claim.expect == "improved" else None)
            continue
        margin = claim.margin or experiment.metrics[claim.metric].margin
        for requirement in _margins(experiment, claim):
            add(requirement, 0 if claim.expect == "improved" else margin)
    return requirements


def _missed(experiment: Experiment, results: Iterable[Result]) -> dict[Requirement, Result]:
    """Return the requirements that a round's results missed. A null result misses none."""
    missed = {}
    for result in results:
        failed = [(line.min, line.max) for line in result.thresholds if line.held is False]
        for requirement, limit, line in _thresholds(experiment) if failed else ():
            # An unmeasured value misses both ends.
            is_beyond = result.value is None or _is_looser(requirement, result.value, limit)
            has_failed = (line.min, line.max) in failed and _is_about(result, line, requirement.arm)
            if has_failed and is_beyond:
                missed[requirement] = result
        claim = experiment.claims.get(claim_name(result))
        if claim and experiment.rests_on_chance(claim):
            missed |= {} if result.held else {_above_chance(experiment, claim): result}
        elif claim and claim.expect != "improved" and result.held is False:
            missed |= dict.fromkeys(_margins(experiment, claim), result)
    return missed


def _is_looser(
    requirement: Requirement, limit: Limit, than: Limit, baseline: float | None = None
) -> bool:
    """Return whether a limit was eased. `baseline` makes a relative margin absolute."""
    mixed = isinstance(limit, str) != isinstance(than, str)
    scale = abs(baseline) if mixed and baseline else 1
    size, other = (from_percentage(x) * scale if isinstance(x, str) else x for x in (limit, than))
    return bool(size < other if requirement.side == "min" else size > other)


def _thresholds(experiment: Experiment) -> Iterator[tuple[Requirement, float, ContractLine]]:
    """Yield each end of each contract line, for each arm that it binds. Targets bind none."""
    for line in (line for line in experiment.contract if not line.target):
        for arm in experiment.arms_bound_by(line):
            if line.min is not None:
                yield Requirement("min", line.metric, arm, _slices(line.where)), line.min, line
            if line.max is not None:
                yield Requirement("max", line.metric, arm, _slices(line.where)), line.max, line


def _is_about(result: Result, line: ContractLine, arm: str) -> bool:
    tags = result.slice or {}
    is_workload = "item" in tags
    return (result.metric, result.arm) == (line.metric, arm) and (is_workload or tags == line.where)


def _above_chance(experiment: Experiment, claim: Claim) -> Requirement:
    """Treat `chance` as a threshold, so that moving it after a miss counts as loosening one."""
    is_higher = experiment.metrics[claim.metric].direction == "higher"
    return Requirement("min" if is_higher else "max", claim.metric, claim.arm, _slices(claim.where))


def _margins(experiment: Experiment, claim: Claim) -> list[Requirement]:
    slices = _slices(claim.where, *claim.between or ())
    against = claim.against or experiment.control
    sides = _SIDES.get(claim.expect, ())
    return [Requirement(side, claim.metric, claim.arm, slices, against) for side in sides]


def _slices(*filters: dict[str, str] | None) -> Slices:
    return tuple(tuple(sorted(tags.items())) for tags in filters if tags)
