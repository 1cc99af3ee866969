"""`bench replicate`: measures a round again without recording it, and compares the numbers."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Literal

from benchledger.analysis.analyse import analyse
from benchledger.analysis.estimators import estimator_behind
from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import CheckError
from benchledger.core.notices import Note, WithNotes
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.ledger.round import under_plan
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import in_words
from benchledger.plans.plan import Plan
from benchledger.runner.conductor import Conductor
from benchledger.runner.course import WHOLE_ROUND, Course
from benchledger.runner.meter import Meter
from benchledger.runner.preparation import prepare
from benchledger.runner.progress import Progress

# A noise floor is one standard deviation of the gap between two runs, and is only an estimate.
_FLOORS = 3
# A round measures how timings shift within minutes, and not how a machine shifts between days.
_LEAST_TIMING_SHIFT = math.log(1.1)
_ROUNDING = 1e-9

Agreement = Literal["holds", "differs", "not-judged"]


class Replicated(Record):
    id: str
    agreement: Agreement
    ledger: Result
    again: Result | None
    tolerance: float | None = None
    """The largest gap that counts as noise. For a relative result, it is a ratio minus one."""
    reason: str | None = None


class Replication(WithNotes):
    round: str
    holds: bool
    """At least one result was judged, and none differs."""
    results: tuple[Replicated, ...]

    def to_dict(self) -> dict[str, object]:
        """Return what `--json` prints."""
        return self.model_dump(mode="json")


def replicate_round(
    workspace: Workspace,
    stored: StoredRound,
    on_holdout: bool,
    *,
    jobs: int,
    scheduler: str | None,
    progress: Progress,
) -> Replication:
    recorded = analysis_of(workspace, stored).results
    prepared = prepare(workspace, workspace.ledger.name_today(stored.experiment))
    changes = workspace.changes_since(stored, prepared.plan.item_set)
    if changes and (on_holdout or (prepared.items and prepared.items.holdouts)):
        # Running a changed experiment would be a look at the holdout that no ledger counts.
        cause = f"{stored.experiment} touches a holdout, and since {stored.id} {in_words(changes)}."
        remedy = "Replicate it at the commit that it ran from. `bench run` records a new look."
        raise CheckError(cause, remedy, code="touches-holdout", round=stored.id)
    if not stored.plan.confirms:
        prepared = replace(prepared, plan=prepared.plan.replace(confirms=False))
    meter = Meter(prepared.experiment, progress)
    with ExitStack() as stack:
        course = Course(prepared, Conductor(stack, prepared, meter, jobs, scheduler).buy)
        course.follow(*WHOLE_ROUND)
    renames = prepared.experiment.renames_since(stored.plan.declaration)
    as_recorded = course.plan.with_arms_renamed({new: old for old, new in renames.items()})
    again = under_plan(course.round, as_recorded)
    notes = [Note(f"Since this round, {change}.", "changed-since") for change in changes]
    if withdrawal := workspace.ledger.withdrawal(stored):
        notes.append(Note(f"This round is withdrawn: {withdrawal.reason}", "round-withdrawn"))
    machines = {r.environment for r in (*stored.run_records(), *(r.record for r in again.runs))}
    same_machine = len(machines) == 1 and None not in machines
    judged = compared(stored.plan, recorded, analyse(again).results, same_machine=same_machine)
    holds = {each.agreement for each in judged} - {"not-judged"} == {"holds"}
    return Replication(round=stored.id, holds=holds, results=tuple(judged), notes=tuple(notes))


def compared(
    plan: Plan, ledger: Sequence[Result], again: Sequence[Result], *, same_machine: bool
) -> list[Replicated]:
    """Judge the claims and overall results. Slices are left out: some differ by chance."""
    by_id, judged = {result.id: result for result in again}, []
    for old in (result for result in ledger if result.is_leading):
        new, floor = by_id.get(old.id), _largest_floor(old, [*ledger, *again])
        if plan.declaration.stop and new and new.n_items != old.n_items:
            floor = None  # The rounds stopped at different checks, so their items differ too.
        estimator = estimator_behind(old, plan.declaration)
        judged.append(_judge(old, new, floor, estimator, same_machine))
    return judged


def _judge(
    old: Result, new: Result | None, floor: float | None, estimator: Estimator, same_machine: bool
) -> Replicated:
    found = partial(Replicated, id=old.id, ledger=old, again=new)
    if old.value is None:
        return found(agreement="not-judged", reason="the ledger has no value")
    if new is None or new.value is None or new.scale != old.scale:
        return found(agreement="differs", reason="it was not measured this time")
    if new.verdict == "invalid" != old.verdict:
        reason = "it is invalid this time: the state changed or the baseline drifted"
        return found(agreement="differs", reason=reason)
    is_ratio = old.kind == "difference" and old.scale == "relative"
    if estimator.is_timed and not (is_ratio or same_machine):
        return found(agreement="not-judged", reason="a time from another machine")
    if (tolerance := _tolerance(old, new, floor, estimator)) is None:
        agreement: Agreement = "holds" if old.value == new.value else "not-judged"
        return found(agreement=agreement, reason="its noise is unmeasured")
    before, after = _scaled(old, old.value), _scaled(new, new.value)
    holds = abs(after - before) <= tolerance + _ROUNDING * max(1, abs(before))
    shown = math.expm1(min(tolerance, 700)) if old.scale == "relative" else tolerance
    return found(agreement="holds" if holds else "differs", tolerance=shown)


def _largest_floor(result: Result, everything: Sequence[Result]) -> float | None:
    """Take the result's floor in either round. An arm that ran once borrows its differences'."""
    floors = [(other, other.noise_floor) for other in everything if other.noise_floor is not None]
    found = [floor for other, floor in floors if other.id == result.id] or [
        floor
        for other, floor in floors
        if (other.metric, other.slice, other.scale) == (result.metric, result.slice, result.scale)
        and result.arm in other.arms
    ]
    return max(map(math.log1p, found) if result.scale == "relative" else found, default=None)


def _tolerance(old: Result, new: Result, floor: float | None, estimator: Estimator) -> float | None:
    """Return the largest gap that noise between runs explains, or None if that is unknown."""
    noise = floor and floor * _FLOORS * (math.sqrt(2) if old.kind == "difference" else 1)
    if noise == 0 or (noise is not None and not estimator.allows_for_run_shifts):
        return noise
    half_widths = [
        _scaled(result, result.high) - _scaled(result, result.value)
        for result in (old, new)
        if result.low is not None and result.high is not None and result.value is not None
    ]
    if noise is None and not any(half_widths):
        return None
    least = _LEAST_TIMING_SHIFT if estimator.is_timed and old.scale == "relative" else 0
    return max(noise or 0, sum(half_widths), least)


def _scaled(result: Result, number: float) -> float:
    """Put a number on the scale where gaps are compared: logarithms, for a relative result."""
    if result.scale == "absolute":
        return number
    ratio = 1 + number if result.kind == "difference" else number
    return math.log(max(ratio, math.ulp(0)))
