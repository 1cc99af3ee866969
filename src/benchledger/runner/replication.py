"""Whether a round's numbers hold when it is measured again."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from benchledger.analysis.estimators import estimator_behind
from benchledger.analysis.estimators.base import Estimator
from benchledger.core.notices import WithNotes
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.ledger.records import RunRecord
from benchledger.plans.plan import Plan

# A floor is one standard deviation of the gap between two runs, and is itself only estimated.
_FLOORS = 3
# A round measures how runs shift within minutes, and not how a machine does between days.
_LEAST_TIMING_SHIFT = math.log(1.1)
_ROUNDING = 1e-9

Agreement = Literal["holds", "differs", "not-judged"]


class Replicated(Record):
    id: str
    agreement: Agreement
    ledger: Result
    again: Result | None
    tolerance: float | None = None
    """The largest gap that is noise. Where the result's scale is relative, a ratio minus one."""
    reason: str | None = None


class Replication(WithNotes):
    round: str
    holds: bool
    """Some result was judged, and none differs."""
    results: tuple[Replicated, ...]

    def to_dict(self) -> dict[str, object]:
        """What `--json` prints."""
        return self.model_dump(mode="json")


def is_same_machine(old: Sequence[RunRecord], new: Sequence[RunRecord]) -> bool:
    """As far as the records can tell, which name no host."""
    environments = {record.environment for record in (*old, *new)}
    return len(environments) == 1 and None not in environments


def replication_of(
    round_id: str,
    plan: Plan,
    ledger: Sequence[Result],
    again: Sequence[Result],
    *,
    same_machine: bool,
    notes: Sequence[str],
) -> Replication:
    """Claims and overall results only: among many small slices, some always stray."""
    by_id = {result.id: result for result in again}
    judged = []
    for old in (result for result in ledger if result.is_leading):
        estimator = estimator_behind(old, plan.declaration)
        floor = max(_floors(old, [*ledger, *again]), default=None)
        new = by_id.get(old.id)
        if plan.declaration.stop and new and new.n_items != old.n_items:
            floor = None  # It stopped at another check, so the sample of items moves it too.
        judged.append(_judge(old, new, floor, estimator, same_machine))
    agreements = {each.agreement for each in judged}
    holds = "holds" in agreements and "differs" not in agreements
    return Replication(round=round_id, holds=holds, results=tuple(judged), notes=tuple(notes))


def _judge(
    old: Result, new: Result | None, floor: float | None, estimator: Estimator, same_machine: bool
) -> Replicated:
    def found(agreement: Agreement, reason: str) -> Replicated:
        return Replicated(id=old.id, agreement=agreement, ledger=old, again=new, reason=reason)

    if old.value is None:
        return found("not-judged", "the ledger has no value")
    if new is None or new.value is None or new.scale != old.scale:
        return found("differs", "it was not measured this time")
    if new.verdict == "invalid" != old.verdict:
        return found("differs", "it is invalid this time: the state moved or the baseline drifted")
    is_ratio = old.kind == "difference" and old.scale == "relative"
    if estimator.metric.is_timing and not (is_ratio or same_machine):
        return found("not-judged", "a time from another machine")
    tolerance = _tolerance(old, new, floor, estimator)
    if tolerance is None:
        same = old.value == new.value
        return found("holds" if same else "not-judged", "its noise is unmeasured")
    gap = abs(_placed(new, new.value) - _placed(old, old.value))
    slack = _ROUNDING * max(1, abs(_placed(old, old.value)))
    return Replicated(
        id=old.id,
        agreement="holds" if gap <= tolerance + slack else "differs",
        ledger=old,
        again=new,
        tolerance=math.expm1(min(tolerance, 700)) if old.scale == "relative" else tolerance,
    )


def _floors(result: Result, everything: Sequence[Result]) -> Iterator[float]:
    """Its own in both rounds. An arm that ran once borrows from the differences it is in."""
    own = [other for other in everything if other.id == result.id]
    borrowed = [
        other
        for other in everything
        if (other.metric, other.slice, other.scale) == (result.metric, result.slice, result.scale)
        and result.arm in other.arms
    ]
    has_own = any(other.noise_floor is not None for other in own)
    for other in own if has_own else borrowed:
        if other.noise_floor is not None:
            yield math.log1p(other.noise_floor) if other.scale == "relative" else other.noise_floor


def _tolerance(old: Result, new: Result, floor: float | None, estimator: Estimator) -> float | None:
    """The items are the same both times, so only noise between runs can move a score."""
    noise = floor and floor * _FLOORS * (math.sqrt(2) if old.kind == "difference" else 1)
    if noise == 0 or (noise is not None and not estimator.allows_for_run_shifts):
        return noise
    reaches = [_reach(result) for result in (old, new)]
    if noise is None and not any(reaches):
        return None
    least = _LEAST_TIMING_SHIFT if estimator.metric.is_timing and old.scale == "relative" else 0
    return max(noise or 0, sum(reaches), least)


def _reach(result: Result) -> float:
    """From its value to the top of its interval."""
    if result.low is None or result.high is None or result.value is None:
        return 0
    return _placed(result, result.high) - _placed(result, result.value)


def _placed(result: Result, number: float) -> float:
    """On the scale where gaps are compared: logs, for what is relative."""
    if result.scale == "absolute":
        return number
    ratio = 1 + number if result.kind == "difference" else number
    return math.log(max(ratio, math.ulp(0)))
