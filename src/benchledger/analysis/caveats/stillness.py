"""Caveats on changes over time: the probed state, the order of the runs, and drift."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import NormalDist
from typing import Literal

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.conclusions import excludes_zero
from benchledger.analysis.drafts import DraftResult
from benchledger.analysis.fingerprint import readings, state_changes, state_groups
from benchledger.core import numbers
from benchledger.core.notices import Some, caveat, some
from benchledger.core.record import Record
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.records import RunRecord
from benchledger.spec.state import movements, undrained
from benchledger.stats import ALPHA
from benchledger.stats.estimate import Z
from benchledger.stats.noise import Drift
from benchledger.trials.columns import ITEM


def has_moved(aligned: AlignedRound, arms: Sequence[str]) -> bool:
    """Return whether the state, or the content of an item, changed while these arms ran."""
    moved = any(state_changes(aligned.plan, runs) for runs in _groups(aligned, arms))
    return moved or any(run.record.changed_items for run in aligned.runs_of(*arms))


def state_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    experiment = aligned.experiment
    for runs in _groups(aligned, arms):
        taken = readings(runs)
        if changes := state_changes(aligned.plan, runs):
            when, first_move = changes[0]
            moved = movements(taken[0][1], taken[-1][1], experiment.probe) or first_move
            is_across_rounds = aligned.plan.origin == "compare"
            yield states_differ(some(moved)) if is_across_rounds else state_moved(when, some(moved))
        busy = ((when, undrained(reading, experiment.probe)) for when, reading in taken)
        if found := next((pair for pair in busy if pair[1]), None):
            yield not_drained(found[0], some(found[1]))
        if len(taken) < 2 and experiment.state != "none" and aligned.plan.origin != "compare":
            yield state_unknown(len(taken))


def order_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    sources = {run.source for run in aligned.runs}
    if len(arms) < 2 or all(_is_controlled(aligned, source, *arms) for source in sources):
        return
    made = order_uncontrolled(arms[0], arms[1], some((run.record.arm for run in aligned.runs), 8))
    yield made if aligned.plan.origin == "run" else made.at("warn")


def _is_controlled(aligned: AlignedRound, source: int, baseline: str, arm: str) -> bool:
    def positions(*names: str) -> list[int]:
        return [run.record.position for run in aligned.runs_of(*names) if run.source == source]

    def blocks(name: str) -> set[int | None]:
        return {aligned.plan.schedule[position - 1].block for position in positions(name)}

    base, own = positions(baseline), positions(arm)
    if not base or not own or (blocks(baseline) & blocks(arm)) - {None}:
        return True
    alternated = min(len(base), len(own)) > 1 and base[0] < own[-1] and own[0] < base[-1]
    control, both = positions(aligned.experiment.control) or base, positions(baseline, arm)
    bracketed = base[0] < own[0] and own[-1] < base[-1]
    return alternated or bracketed or (control[0] < both[0] and both[-1] < control[-1])


def _groups(aligned: AlignedRound, arms: Sequence[str]) -> list[list[RunRecord]]:
    groups = state_groups(aligned.plan, [run.record for run in aligned.round.runs])
    own = (runs for name, runs in groups.items() if name in ("", *arms))
    return [list(same) for runs in own for _, same in groupby(runs, aligned.source_of)]


_INVALID_Z = 3
_USUAL_TIMING_DRIFT = 0.1
"""Whole runs shift by this much on ordinary machines, and a timing's interval allows for it."""
_Excuse = Literal["chance", "small", "within-interval"]


class _Drifted(Record):
    arm: str
    metric: str
    first: float | None
    last: float | None
    z: float

    def told(self, result: Result) -> str:
        first, last = numbers.level(result, self.first), numbers.level(result, self.last)
        return (
            f"{self.arm} drifted from {first} in its first run to {last} in its last "
            f"({self.metric}, z {self.z:+.1f})"
        )


def check_drift(drafts: Sequence[DraftResult], control: str) -> None:
    """Test each result for drift. An invalid overall difference spoils its levels and slices."""
    spoiled: dict[tuple[str, str | None, str], Caveat] = {}
    for draft in drafts:
        question = draft.question
        if question.between or (question.is_level and question.arm != control):
            continue
        is_alone = len(draft.rows.round_rows.aligned.experiment.arms) == 1
        invalidating = _test_drift(draft, control, may_invalidate=is_alone or not question.is_level)
        is_headline = question.is_leading
        if invalidating and is_headline and question.where.keys() <= {ITEM}:
            for arm in question.arms:
                spoiled[question.metric, draft.rows.workload, arm] = invalidating
    for draft in drafts:
        question = draft.question
        drift = spoiled.get((question.metric, draft.rows.workload, question.arm))
        is_tested_itself = not question.is_level and not question.between and not question.where
        if drift and not draft.is_invalid and not is_tested_itself:
            draft.is_invalid = True
            draft.caveats = [c for c in draft.caveats if c.rule != RuleId.DRIFT] + [drift]


def _test_drift(draft: DraftResult, control: str, *, may_invalidate: bool) -> Caveat | None:
    rows, estimate = draft.rows, draft.measure.estimate
    controls = dict.fromkeys([control, draft.question.baseline or control])
    drifts = {arm: moved for arm in controls if (moved := rows.drift(arm))}
    if not drifts or estimate is None:
        return None
    arm, moved = max(drifts.items(), key=lambda pair: abs(pair[1].z))
    draft.drift_z = moved.z
    if abs(moved.z) <= Z:
        return None
    # Leaving out the interval makes the sentence the same for every result that shares it.
    written = draft.numbers.model_copy(update={"low": None, "high": None})
    first, last = (rows.run_value(arm, i) for i in moved.runs)
    found = _Drifted(arm=arm, metric=draft.question.metric, first=first, last=last, z=moved.z)
    explains = draft.question.is_level or abs(estimate.value) < 2 * abs(moved.mean_gap)
    may_invalidate &= not rows.estimator.allows_for_run_shifts
    if may_invalidate and abs(moved.z) > _INVALID_Z and explains:
        draft.is_invalid = True
        draft.caveats.append(drift_explains_result(written, found))
        return draft.caveats[-1]
    metrics = len(rows.round_rows.aligned.experiment.metrics)
    if excuse := _why_drift_is_ordinary(draft, moved, metrics):
        draft.caveats.append(ordinary_drift(written, found, excuse, metrics))
    else:
        draft.caveats.append(drifted(written, found))
    return None


def _why_drift_is_ordinary(draft: DraftResult, moved: Drift, metrics: int) -> _Excuse | None:
    # Each metric is another chance of a false alarm, so they share the 5% between them.
    if metrics > 1 and abs(moved.z) <= NormalDist().inv_cdf(1 - ALPHA / 2 / metrics):
        return "chance"
    if not draft.rows.estimator.allows_for_run_shifts:
        return None
    if abs(moved.mean_gap) < math.log1p(_USUAL_TIMING_DRIFT):
        return "small"
    return "within-interval" if _says_nothing(draft) else None


def _says_nothing(draft: DraftResult) -> bool:
    """Return whether it is an unclaimed difference in a side metric, and shows no change."""
    question, metrics = draft.question, draft.rows.round_rows.aligned.experiment.metrics
    is_aside = question.metric != next(iter(metrics)) and not (question.claim or question.is_level)
    return is_aside and not excludes_zero(draft.measure)


@caveat(RuleId.STILL, "block")
def state_moved(when: str, changes: Some) -> str:
    return f"The state moved during the round, first {when}: {changes}."


@caveat(RuleId.STILL, "block")
def states_differ(changes: Some) -> str:
    return f"The runs were not measured on one state: {changes}."


@caveat(RuleId.STILL, "block")
def not_drained(when: str, pending: Some) -> str:
    return f"The system was not drained {when}: {pending}."


@caveat(RuleId.STILL, "warn", public=True)
def state_unknown(readings: int) -> str:
    seen = "was read only once" if readings else "was not probed"
    return f"The system's state {seen}, so it is unknown whether it moved."


@caveat(RuleId.ORDER_CONTROL, "block", public=True)
def order_uncontrolled(baseline: str, arm: str, order: Some) -> str:
    return (
        f"{baseline} did not run both before and after {arm} (order: {order}), "
        "so a change over time would look like a difference."
    )


@caveat(RuleId.DRIFT, "block", public=True)
def drift_explains_result(result: Result, drift: _Drifted) -> str:
    return f"{drift.told(result)}, so run order can explain the result."


@caveat(RuleId.DRIFT, "warn", public=True)
def drifted(result: Result, drift: _Drifted) -> str:
    return f"{drift.told(result)}."


@caveat(RuleId.DRIFT, public=True)
def ordinary_drift(result: Result, drift: _Drifted, excuse: _Excuse, metrics: int) -> str:
    why = {
        "chance": f"chance explains among {metrics} metrics",
        "small": "is usual for a timing",
        "within-interval": "its interval allows for",
    }[excuse]
    return f"{drift.told(result)}, which {why}."
