"""Finds changes over time: in the probed state, between runs, and between top-ups."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from statistics import NormalDist

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.caveats import private, public
from benchledger.analysis.conclusions import clears_floor, excludes_zero
from benchledger.analysis.drafts import Draft
from benchledger.core import numbers
from benchledger.core.hashing import hash_json
from benchledger.core.notices import some
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import grouped
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round
from benchledger.spec.state import Reading, movements, undrained, watched
from benchledger.stats import ALPHA
from benchledger.stats.estimate import Z
from benchledger.stats.noise import Drift
from benchledger.trials.columns import ITEM

_INVALID_Z = 3
_USUAL_TIMING_DRIFT = 0.1
"""Whole runs shift by this much on ordinary machines, and a timing's interval allows for it."""


def fingerprint(round_: Round, item_set: str) -> str:
    """Hash what a round was measured on. Arms that have a setup each add their own state."""
    states = {
        name: watched(taken[0][1], round_.experiment.probe)
        for name, runs in _state_groups(round_).items()
        if (taken := readings(runs))
    }
    return hash_json([round_.plan.dataset and round_.plan.dataset.sha256, item_set, states])


def _state_groups(round_: Round) -> dict[str, list[RunRecord]]:
    """Group the runs whose states must agree: by arm if arms have a setup, or else under ""."""
    has_setup = round_.experiment.has_setup
    return grouped((run.record for run in round_.runs), lambda run: run.arm if has_setup else "")


def readings(runs: Iterable[RunRecord]) -> list[tuple[str, Reading]]:
    """List the snapshots of the system's state in order, each with when it was taken."""
    return [
        (f"{when} run {run.position} ({run.arm})", reading)
        for run in runs
        for when, reading in (("before", run.state_before), ("after", run.state_after))
        if reading is not None
    ]


def state_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    """Check the snapshots of the system's state, separately for each pooled round or sitting."""
    experiment, rule = aligned.experiment, RuleId.STILL
    groups = (runs for name, runs in _state_groups(aligned.round).items() if name in ("", *arms))
    for _, runs in (same for group in groups for same in groupby(group, aligned.source_of)):
        taken = readings(runs)
        changes = [
            (when, moves)
            for (_, before), (when, after) in pairwise(taken)
            if (moves := movements(before, after, experiment.probe))
        ]
        if changes:
            when, first_move = changes[0]
            moved = some(movements(taken[0][1], taken[-1][1], experiment.probe) or first_move)
            if aligned.plan.origin == "compare":
                text = f"The runs were not measured on one state: {moved}."
                yield private.block(rule, "states-differ", text, changes=moved)
            else:
                text = f"The system's state changed during the round, first {when}: {moved}."
                yield private.block(rule, "state-moved", text, when=when, changes=moved)
        for when, reading in taken:
            if pending := undrained(reading, experiment.probe):
                text = f"The system was not drained {when}: {some(pending)}."
                yield private.block(rule, "not-drained", text, when=when, pending=some(pending))
                break
        if len(taken) < 2 and experiment.state != "none" and aligned.plan.origin != "compare":
            seen = "was read only once" if taken else "was not probed"
            text = f"The system's state {seen}, so it is unknown whether it moved."
            yield public.warn(rule, "state-unknown", text, readings=len(taken))


def order_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    sources = {run.source for run in aligned.runs}
    if len(arms) < 2 or all(_is_controlled(aligned, source, *arms) for source in sources):
        return
    (baseline, arm), order = arms, some((run.record.arm for run in aligned.runs), 8)
    text = (
        f"{baseline} did not run both before and after {arm} (order: {order}), "
        "so a change over time would look like a difference."
    )
    make = public.block if aligned.plan.origin == "run" else public.warn
    yield make(RuleId.ORDER_CONTROL, "order-uncontrolled", text, baseline=baseline, arm=arm)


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


def check_drift(drafts: Sequence[Draft]) -> None:
    """Test for drift, and invalidate any affected difference with its levels and slices."""
    spoiled: dict[tuple[str, str | None, str], Caveat] = {}
    for draft in drafts:
        question = draft.question
        if question.between or (question.is_level and question.arm != draft.experiment.control):
            continue
        if found := _drift_caveat(draft):
            draft.add(found)
        if found and found.severity == "block":
            draft.is_invalid = True
            for arm in question.arms if question.is_leading and {*question.where} <= {ITEM} else ():
                spoiled[question.metric, draft.workload, arm] = found
    for draft in drafts:
        question = draft.question
        drift = spoiled.get((question.metric, draft.workload, question.arm))
        if drift and not draft.is_invalid and (question.is_level or question.is_slice):
            draft.is_invalid = True
            draft.caveats = [c for c in draft.caveats if c.rule != RuleId.DRIFT] + [drift]


def _drift_caveat(draft: Draft) -> Caveat | None:
    """Set `drift_z`, and describe any drift. The caveat blocks if drift can explain the result."""
    question, estimate, control = draft.question, draft.measured.estimate, draft.experiment.control
    controls = dict.fromkeys([control, question.baseline or control])
    drifts = {arm: moved for arm in controls if (moved := draft.drift(arm))}
    if not drifts or estimate is None:
        return None
    arm, moved = max(drifts.items(), key=lambda pair: abs(pair[1].z))
    draft.record(drift_z=moved.z)
    if abs(moved.z) <= Z:
        return None
    values = [draft.run_value(arm, index) for index in moved.runs]
    # Leaving out the interval makes the sentence the same for every result that shares it.
    first, last = (numbers.level(draft.result.replace(low=None, high=None), v) for v in values)
    text = f"{arm} drifted from {first} in its first run to {last} in its last"
    text += f" ({question.metric}, z {moved.z:+.1f})"
    fields = {"arm": arm, "metric": question.metric, "values": values, "z": moved.z}
    is_alone = len(draft.experiment.arms) == 1
    explains = is_alone if question.is_level else abs(estimate.value) < 2 * abs(moved.mean_gap)
    if explains and abs(moved.z) > _INVALID_Z and not draft.estimator.allows_for_run_shifts:
        text += ", so run order can explain the result."
        return public.block(RuleId.DRIFT, "drift-explains-result", text, **fields)
    if excuse := _why_ordinary(draft, moved):
        return public.note(RuleId.DRIFT, "ordinary-drift", f"{text}, which {excuse}.", **fields)
    return public.warn(RuleId.DRIFT, "drifted", f"{text}.", **fields)


def _why_ordinary(draft: Draft, moved: Drift) -> str | None:
    # Each metric is another chance of a false alarm, so they share the 5% between them.
    metrics = len(draft.experiment.metrics)
    if metrics > 1 and abs(moved.z) <= NormalDist().inv_cdf(1 - ALPHA / 2 / metrics):
        return f"chance explains among {metrics} metrics"
    if not draft.estimator.allows_for_run_shifts:
        return None
    if abs(moved.mean_gap) < math.log1p(_USUAL_TIMING_DRIFT):
        return "is usual for a timing"
    is_aside = not (draft.is_main or draft.question.claim or draft.question.is_level)
    return "its interval allows for" if is_aside and not excludes_zero(draft.measured) else None


def note_earlier_looks(drafts: Sequence[Draft], round_: Round) -> None:
    """Note earlier rounds and tries on every result, and the sittings on the main metric's."""
    found, of_sittings = [], []
    if n := round_.plan.tries:
        text = f"These items were explored beforehand in {n} {'try' if n == 1 else 'tries'}."
        found.append(public.note(RuleId.SIBLINGS, "after-tries", text, tries=n))
    if top_up := round_.plan.top_up:
        text = f"This top-up reuses answers from {', '.join(top_up.rounds)}."
        found.append(public.note(RuleId.SIBLINGS, "grew-from", text, rounds=top_up.rounds))
        levels = (d for d in drafts if d.is_main and d.question.is_leading and d.question.is_level)
        control = next(d for d in levels if d.question.arm == round_.experiment.control)
        of_sittings = list(_about_sittings(control))
    for draft in drafts:
        draft.add(*found, *(of_sittings if draft.is_main and draft.question.is_leading else ()))


def _about_sittings(level: Draft) -> Iterator[Caveat]:
    """Give the baseline's level in each sitting, and warn if it drifted between them."""
    control, aligned, scores = level.question.arm, level.aligned, level.scores(level.question.arm)
    if len(scores.sources) < 2:
        return
    each, told, dated = [], [], []
    for source in scores.sources:
        runs = [run.record for run in aligned.round.runs if aligned.source_of(run.record) == source]
        date = next((f"{run.started:%Y-%m-%d}" for run in runs if run.started), None)
        arms = list(dict.fromkeys(run.arm for run in runs if run.arm != control))
        value = level.estimator.level(scores.of_source(source)).arm_value
        written = numbers.level(level.result.replace(low=None, high=None), value)
        each.append({"date": date, "arms": arms, "baseline_level": value})
        told.append(f"{', '.join(arms) or control} on {date}, when {control} scored {written}")
        dated.append(f"{written} on {date}")
    text = f"Each arm is compared with the baseline of its own sitting: {'; '.join(told)}."
    yield public.note(RuleId.SAME_ROUND, "sittings", text, baseline=control, each=each)
    first, *later = map(scores.of_source, scores.sources)
    for n, other in enumerate(later, 1):
        moved = level.estimator.difference(first, other)
        p = moved.estimate.p if moved.estimate else None
        if p is not None and p < ALPHA / len(later) and clears_floor(moved):
            text = (
                f"{control} drifted between sittings, from {dated[0]} to {dated[n]}. Compare the "
                "arms by their differences from it, and not by their levels."
            )
            fields = {"baseline": control, "first": each[0], "later": each[n]}
            yield public.warn(RuleId.DRIFT, "drift-between-sittings", text, **fields)
