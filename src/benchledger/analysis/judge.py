"""Caveats on a judge that favours one arm, from a result's own audit or from another's.

An audit is about a judge, so its evidence also counts against a rerun, a pool, a reanalysis or a
slice that has the same judge and the same arms.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from benchledger.analysis.conclusions import Criteria, holds
from benchledger.analysis.derivations import with_arms_renamed
from benchledger.analysis.estimators.measure import Measure
from benchledger.core import numbers
from benchledger.core.hashing import hash_json
from benchledger.core.notices import caveat
from benchledger.core.record import Record
from benchledger.core.result import Audit, Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import arm_hashes
from benchledger.spec.roles import Role
from benchledger.stats.estimate import Estimate
from benchledger.trials.columns import ITEM, REPEAT

_SEVERITIES = ("note", "warn", "block")


class OtherAudit(NamedTuple):
    """A difference in another round that its audit showed the judge to move."""

    round: str
    result: Result
    """With its arms named as in the round that is being judged."""
    is_same_judge: bool


class Limits(Record):
    value: float
    low: float
    high: float

    def written(self, result: Result) -> str:
        interval = numbers.limits(result, self.low, self.high)
        return f"{numbers.change(result, self.value)} {interval}"


def other_audits(
    workspace: Workspace, stored: StoredRound, audited: Mapping[str, Sequence[Result]]
) -> Iterator[OtherAudit]:
    """Yield the evidence that bears on a round. `audited` has each round's audited differences."""
    ledger = workspace.ledger

    def is_same_judge(other: StoredRound, own: StoredRound = stored) -> bool:
        grading = (c for c in ledger.changes(other, own) if c.role is Role.GRADING)
        return all(change.key == "errata" for change in grading)

    def scoring_alike(metric: str) -> list[StoredRound]:
        """Follow the round's answers back through every regrade that changed no score."""
        found = [stored]
        earlier = filter(None, map(ledger.rounds.get, ledger.lineage(stored)))
        for each in sorted(earlier, key=lambda each: each.plan.created, reverse=True):
            if not each.seal_problems and any(is_same_judge(each, own) for own in found):
                scores = _scores(workspace, each, metric)
                forms = (form for form in ledger.derivations(each) if not form.seal_problems)
                found += [form for form in forms if _scores(workspace, form, metric) == scores]
        return found

    for other in (ledger.rounds[name] for name in audited if name != stored.id):
        if not (favouring := [r for r in audited[other.id] if r.audit and r.audit.moves]):
            continue
        names = _same_arms(ledger, stored, other)
        forms = [each for each in ledger.derivations(other) if not each.seal_problems]
        regrades = [each for each in forms if is_same_judge(each)]
        for result in (result for result in favouring if names.keys() >= set(result.arms)):
            # A grader that gives the audited answers the same scores is the same judge.
            is_same = any(is_same_judge(other, own) for own in scoring_alike(result.metric)) or any(
                _scores(workspace, each, result.metric) == _scores(workspace, other, result.metric)
                for each in regrades
            )
            # Labels carry over to a regrade, whose audit then speaks for its own judge.
            is_answered = any(each.id in audited for each in regrades)
            if is_same or (other.plan.created < stored.plan.created and not is_answered):
                yield OtherAudit(other.id, with_arms_renamed(result, names), is_same)


def _scores(workspace: Workspace, stored: StoredRound, metric: str) -> bytes:
    """Return a hash of every trial's score."""

    def compute() -> bytes:
        tables = [run.trials.sort(ITEM, REPEAT) for run in stored.load().runs]
        return hash_json([t[metric].to_list() if metric in t else None for t in tables]).encode()

    return workspace.cache.recall("scores", [stored.content_hash, metric], compute)


def _same_arms(ledger: Ledger, stored: StoredRound, other: StoredRound) -> dict[str, str]:
    """Map the arms of `other` to ours: by what they run, or by name if the rounds are related."""
    ours, theirs = arm_hashes(stored.plan), arm_hashes(other.plan)
    by_hash = {
        name: name if name in alike else alike[0]
        for name, digest in theirs.items()
        if (alike := [arm for arm in ours if ours[arm] == digest])
    }
    is_related = (
        ledger.name_today(other.experiment) == ledger.name_today(stored.experiment)
        or other.recorded.item_set == stored.recorded.item_set
    )
    return (ledger.matching_arms(stored, other) if is_related else {}) | by_hash


def with_judge_caveats(
    round_id: str, results: Sequence[Result], others: Sequence[OtherAudit]
) -> tuple[Result, ...]:
    own = [
        OtherAudit(round_id, result, True)
        for result in results
        if result.audit and result.audit.moves
    ]
    return tuple(
        result.model_copy(update={"caveats": (*result.caveats, *found)})
        if (found := list(_caveats(round_id, result, [*own, *others])))
        else result
        for result in results
    )


def _caveats(round_id: str, result: Result, audits: Sequence[OtherAudit]) -> Iterator[Caveat]:
    if result.delta is None or result.between or result.verdict == "invalid":
        return
    audit = result.audit
    if audit and audit.moves and (favour := _favour(audit)):
        corrected = _corrected(audit)
        lost = _unsupported(result, corrected or _less(result, favour))
        if unlabelled := [arm for arm, own in audit.arms.items() if not own.labels]:
            made = one_arm_labelled(result, favour, unlabelled[0], lost)
            yield made.at("warn") if lost else made
        else:
            made = judge_favours(result, favour, corrected, lost)
            yield made.at("block") if lost else made
            return
    elsewhere = (found for other in audits for found in _from_other(round_id, result, other))
    if gravest := max(elsewhere, key=lambda c: _SEVERITIES.index(c.severity), default=None):
        yield gravest


def _from_other(round_id: str, result: Result, other: OtherAudit) -> Iterator[Caveat]:
    """Apply another audit's favour, unless the result's own audit answers it."""
    theirs, own = other.result, result.audit
    is_alike = (theirs.metric, theirs.scale) == (result.metric, result.scale)
    is_wider = theirs.slice in (None, result.slice) and theirs is not result
    if not (is_alike and is_wider and set(theirs.arms) == set(result.arms) and theirs.audit):
        return
    if (favour := _favour(theirs.audit)) is None or (own and not other.is_same_judge):
        return
    if theirs.arm != result.arm:
        favour = Limits(value=-favour.value, low=-favour.high, high=-favour.low)
    if own and own.has_every_arm and (ours := _favour(own)):
        corrected = _corrected(own)
        is_ruled_out = not ours.low <= favour.value <= ours.high
        if is_ruled_out or (corrected and not _unsupported(result, corrected)):
            return
    lost = _unsupported(result, _less(result, favour))
    if not other.is_same_judge:
        if lost:
            yield earlier_judge_favoured(theirs, [other.round], favour)
    elif lost:
        made = judge_favoured_elsewhere(theirs, [other.round], favour, lost)
        yield made.at("block" if theirs.audit.has_every_arm else "warn")
    elif other.round != round_id:
        yield judge_favoured_elsewhere(theirs, [other.round], favour, None)


def _favour(audit: Audit) -> Limits | None:
    return _limits(audit.favour, audit.favour_low, audit.favour_high)


def _corrected(audit: Audit) -> Limits | None:
    return _limits(audit.delta, audit.low, audit.high)


def _limits(value: float | None, low: float | None, high: float | None) -> Limits | None:
    if value is None or low is None or high is None:
        return None
    return Limits(value=value, low=low, high=high)


def _less(result: Result, favour: Limits) -> Limits | None:
    """Subtract the favour from a difference, allowing for the uncertainty of both."""
    if (judged := _limits(result.delta, result.low, result.high)) is None:
        return None
    value = judged.value - favour.value
    below = math.hypot(judged.value - judged.low, favour.high - favour.value)
    above = math.hypot(judged.high - judged.value, favour.value - favour.low)
    return Limits(value=value, low=value - below, high=value + above)


def _unsupported(result: Result, without_favour: Limits | None) -> str | None:
    """Return the result's conclusion if it no longer follows once the favour is taken out."""
    concluded = result.expect if result.held else result.verdict
    if concluded is None or concluded == "invalid" or without_favour is None:
        return None
    estimate = Estimate(without_favour.value, without_favour.low, without_favour.high, "audited")
    supported = Criteria(result.better == "higher", result.margin).supported(
        Measure(estimate=estimate)
    )
    return None if holds(concluded, supported) else concluded


def _consequence(lost: str | None) -> str:
    return f"which could explain `{lost}`" if lost else "which leaves the verdict standing"


@caveat(RuleId.JUDGE, public=True)
def judge_favours(
    result: Result, favour: Limits, corrected: Limits | None, lost: str | None
) -> str:
    moves = f"The judge moves the difference by {favour.written(result)}"
    if corrected is None:
        return f"{moves} on the labelled answers, {_consequence(lost)}."
    outcome = f"which does not support `{lost}`" if lost else _consequence(None)
    return f"{moves}. Corrected, it is {corrected.written(result)}, {outcome}."


@caveat(RuleId.JUDGE, public=True)
def one_arm_labelled(result: Result, favour: Limits, unlabelled: str, lost: str | None) -> str:
    return (
        f"The judge's errors on one arm move the difference by {favour.written(result)}, "
        f"{_consequence(lost)}. Label answers of {unlabelled} too, to see if they are judged alike."
    )


@caveat(RuleId.JUDGE, public=True)
def judge_favoured_elsewhere(
    audited: Result, rounds: list[str], favour: Limits, lost: str | None
) -> str:
    return (
        f"The audit of {rounds[0]} shows that this judge moves the difference between these arms "
        f"by {favour.written(audited)}, {_consequence(lost)}."
    )


@caveat(RuleId.JUDGE, "warn", public=True)
def earlier_judge_favoured(audited: Result, rounds: list[str], favour: Limits) -> str:
    return (
        f"In {rounds[0]}, an earlier judge moved this difference by {favour.written(audited)}. "
        "The judge has changed since, and has not been audited. Audit this round, or regrade that "
        "one, whose labels carry over."
    )
