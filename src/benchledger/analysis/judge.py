"""Finds a judge that favours one arm, from a result's own audit or from another's.

An audit is about a judge, so its evidence also counts against a rerun, a pool, a reanalysis or a
slice that has the same judge and the same arms.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from benchledger.analysis.caveats import public, with_caveats
from benchledger.analysis.conclusions import Criteria, holds
from benchledger.analysis.derivations import with_arms_renamed
from benchledger.analysis.estimators.measure import Measure, written
from benchledger.core.hashing import hash_json
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import arm_hashes
from benchledger.spec.roles import Role
from benchledger.stats.estimate import Estimate, minus
from benchledger.trials.columns import ITEM, REPEAT

_SEVERITIES = ("note", "warn", "block")
_Audited = Mapping[str, Sequence[Result]]
"""Each round's differences that have an audit."""


class _Bias(NamedTuple):
    """A round's difference, whose audit showed that the judge favours one arm."""

    round: str
    result: Result
    """With its arms named as in the round that is being judged."""
    is_same_judge: bool


def with_judge_caveats(
    workspace: Workspace, stored: StoredRound, results: Sequence[Result], audited: _Audited
) -> tuple[Result, ...]:
    audits = [_Bias(stored.id, r, True) for r in results if r.audit and r.audit.moves]
    audits += _other_audits(workspace, stored, audited)
    return tuple(with_caveats(result, *_caveats(stored.id, result, audits)) for result in results)


def _other_audits(workspace: Workspace, stored: StoredRound, audited: _Audited) -> Iterator[_Bias]:
    """Yield the biases that other rounds' audits found in this round's judge, or an older one."""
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
            # Labels carry over to a regrade, so the new judge has an audit of its own.
            is_answered = any(each.id in audited for each in regrades)
            if is_same or (other.plan.created < stored.plan.created and not is_answered):
                yield _Bias(other.id, with_arms_renamed(result, names), is_same)


def _scores(workspace: Workspace, stored: StoredRound, metric: str) -> bytes:
    """Give a hash of every trial's score."""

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


def _caveats(round_id: str, result: Result, audits: Sequence[_Bias]) -> Iterator[Caveat]:
    if result.delta is None or result.between or result.verdict == "invalid":
        return
    favour, corrected = _audited(result)
    if favour and result.audit and result.audit.moves:
        lost = _unsupported(result, corrected, favour)
        moves, fields = written(result, favour), {"favour": _as_field(favour), "lost": lost}
        if not (unlabelled := [arm for arm, own in result.audit.arms.items() if not own.labels]):
            text = f"The judge moves the difference by {moves}"
            if corrected:
                outcome = f"which does not support `{lost}`" if lost else _consequence(None)
                text += f". Corrected, it is {written(result, corrected)}, {outcome}."
            else:
                text += f" on the labelled answers, {_consequence(lost)}."
            make = public.block if lost else public.note
            yield make(RuleId.JUDGE, "judge-favours", text, **fields)
            return
        text = (
            f"The judge's errors on one arm move the difference by {moves}, {_consequence(lost)}. "
            f"Label answers of {unlabelled[0]} too, to see if they are judged alike."
        )
        make = public.warn if lost else public.note
        yield make(RuleId.JUDGE, "one-arm-labelled", text, **fields)
    elsewhere = (found for other in audits for found in _from_other(round_id, result, other))
    if gravest := max(elsewhere, key=lambda c: _SEVERITIES.index(c.severity), default=None):
        yield gravest


def _from_other(round_id: str, result: Result, other: _Bias) -> Iterator[Caveat]:
    """Subtract the bias that another audit found, unless the result's own audit refutes it."""
    theirs, own = other.result, result.audit
    is_alike = (theirs.metric, theirs.scale) == (result.metric, result.scale)
    is_wider = theirs.slice in (None, result.slice) and theirs is not result
    if not (is_alike and is_wider and set(theirs.arms) == set(result.arms) and theirs.audit):
        return
    if (favour := _audited(theirs)[0]) is None or (own and not other.is_same_judge):
        return
    if theirs.arm != result.arm:
        favour = Estimate(-favour.value, -(favour.high or 0), -(favour.low or 0), favour.method)
    ours, corrected = _audited(result)
    if own and own.has_every_arm and ours:
        stands = corrected and not _unsupported(result, corrected, ours)
        if stands or not ours.covers(favour.value):
            return
    lost, moves = _unsupported(result, None, favour), written(theirs, favour)
    fields = {"rounds": [other.round], "favour": _as_field(favour), "lost": lost}
    if other.is_same_judge and (lost or other.round != round_id):
        text = (
            f"The audit of {other.round} shows that this judge moves the difference between these "
            f"arms by {moves}, {_consequence(lost)}."
        )
        grave = public.block if theirs.audit.has_every_arm else public.warn
        make = grave if lost else public.note
        yield make(RuleId.JUDGE, "judge-favoured-elsewhere", text, **fields)
    elif lost:
        text = (
            f"In {other.round}, an earlier judge moved this difference by {moves}. The judge has "
            "changed since, and has not been audited. Audit this round, or regrade that one, whose "
            "labels carry over."
        )
        yield public.warn(RuleId.JUDGE, "earlier-judge-favoured", text, **fields)


def _audited(result: Result) -> tuple[Estimate | None, Estimate | None]:
    """Give the judge's bias and the corrected difference, where the audit has them."""
    if (audit := result.audit) is None:
        return None, None
    favour = _estimate(audit.favour, audit.favour_low, audit.favour_high)
    return favour, _estimate(audit.delta, audit.low, audit.high)


def _estimate(value: float | None, low: float | None, high: float | None) -> Estimate | None:
    return None if value is None or None in (low, high) else Estimate(value, low, high, "audited")


def _as_field(favour: Estimate) -> dict[str, float | None]:
    return {"value": favour.value, "low": favour.low, "high": favour.high}


def _unsupported(result: Result, corrected: Estimate | None, favour: Estimate) -> str | None:
    """Give the result's conclusion if correcting for the judge's bias would overturn it."""
    concluded = result.expect if result.held else result.verdict
    judged = _estimate(result.delta, result.low, result.high)
    fair = corrected or (judged and minus(judged, favour))
    if concluded is None or concluded == "invalid" or fair is None:
        return None
    supported = Criteria(result.better or "lower", result.margin).supported(Measure(fair))
    return None if holds(concluded, supported) else concluded


def _consequence(lost: str | None) -> str:
    return f"which could explain `{lost}`" if lost else "which leaves the verdict standing"
