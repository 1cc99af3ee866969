"""A result while it is being worked out, and how it becomes the one that is recorded."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from benchledger.analysis.conclusions import Conclusion, Criteria, holds, verdict_of
from benchledger.analysis.estimators.measure import EXACT, Measure
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows
from benchledger.core import numbers
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import (
    UNKNOWN_MODEL,
    Alternative,
    Caveat,
    Confusion,
    PassRate,
    Rank,
    Result,
    Threshold,
)
from benchledger.core.rule_ids import RuleId
from benchledger.stats.levels import pass_all_k, pass_at_k
from benchledger.stats.paired import MIN_CLUSTERS


@dataclass
class DraftResult:
    rows: QuestionRows
    numbers: Result
    """The values and the interval, with no verdict yet. Messages are written in its units."""
    criteria: Criteria
    supported: set[Conclusion] = field(default_factory=set)
    is_invalid: bool = False
    drift_z: float | None = None
    p_adjusted: float | None = None
    is_uncorrected: bool = False
    rank: Rank | None = None
    caveats: list[Caveat] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)

    @property
    def question(self) -> Question:
        return self.rows.question

    @property
    def measure(self) -> Measure:
        return self.rows.measured


def few_groups(draft: DraftResult) -> tuple[str, int] | None:
    """Return the cluster tag and its number of groups, if those are too few to generalise from."""
    cluster, n = draft.rows.round_rows.aligned.experiment.cluster, draft.measure.n_groups
    return None if cluster is None or n is None or n >= MIN_CLUSTERS else (cluster, n)


def these_groups(cluster: str, n: int) -> str:
    """Write `these 2 conversations`."""
    return f"this one {cluster}" if n == 1 else f"these {counted(n, cluster.removesuffix('s'))}"


_LARGEST_K = 10
_DOUBTS = {"least-favourable": "with its unscored trials as failures", "calibrated": "calibrated"}


def bare_result(rows: QuestionRows, fingerprint: str, margin: float | None) -> Result:
    question, measure, metric = rows.question, rows.measured, rows.metric
    aligned, estimate = rows.round_rows.aligned, measure.estimate
    weighting, tested = rows.weighting, measure.above(rows.chance).estimate
    records = [run.record for run in aligned.round.runs if run.record.arm in question.arms]
    by_arm = sorted(records, key=lambda record: question.arms.index(record.arm))
    models = [record.model for record in by_arm] or [aligned.experiment.model_of(question.arm)]
    answering = [name for record in by_arm for name in record.resolved_models]
    low, high = (
        (estimate.low, estimate.high) if estimate and estimate.method != EXACT else (None,) * 2
    )
    return Result(
        id=question.name or question.plain_id,
        kind="level" if question.is_level else "difference",
        metric=question.metric,
        arm=question.arm,
        baseline=question.baseline,
        slice=question.where or None,
        between=question.between,
        n_items=measure.n_items,
        n_trials=measure.n_trials,
        n_total=aligned.plan.dataset and aligned.plan.dataset.total_items,
        baseline_value=measure.baseline_value,
        arm_value=measure.arm_value,
        scale="relative" if measure.in_logs else "absolute",
        unit=metric.unit,
        delta=None if question.is_level or not estimate else measure.shown(estimate.value),
        low=low if question.is_level else measure.shown(low),
        high=high if question.is_level else measure.shown(high),
        p=tested.p if tested and rows.has_verdict else None,
        method=estimate and estimate.method,
        noise_floor=measure.shown(measure.noise.floor),
        noise_floor_basis=measure.noise.basis,
        fingerprint=fingerprint,
        model=UNKNOWN_MODEL if UNKNOWN_MODEL in models else _joined(models) or UNKNOWN_MODEL,
        answered_by=_joined(answering) if set(answering) - set(models) else None,
        judge=_joined(record.judge or record.harness.judge for record in by_arm),
        standing=question.standing,
        expect=question.claim and question.claim.expect,
        margin=margin,
        better=metric.direction,
        direction_assumed=metric.assumed and metric.direction == "higher",
        range=metric.range,
        summary=rows.estimator.contrast_summary if question.between else metric.statistic,
        counts=rows.counts,
        replicated=_replicated(rows),
        run_variance=None if measure.noise.floor is None else measure.noise.run_variance,
        resolvable=measure.shown(measure.resolvable),
        flips=measure.flips,
        formula=metric.formula,
        chance=rows.chance,
        confusion=_confusion(rows),
        pass_rates=tuple(_pass_rates(rows)),
        averaged_over=weighting and weighting.tag,
        weights=dict(zip(weighting.names, weighting.weights, strict=True)) if weighting else {},
    )


def finished(draft: DraftResult) -> Result:
    question, measure = draft.question, draft.measure
    thresholds = tuple(_thresholds(draft))
    is_sound = measure.estimate is not None and not draft.is_invalid
    verdict = verdict_of(draft.supported) if draft.rows.has_verdict else None
    held = None
    if question.claim:
        held = is_sound and holds(question.claim.expect, draft.supported)
    elif binding := [line for line in thresholds if line.applicable and not line.target]:
        held = is_sound and all(line.held for line in binding)
    is_short = verdict == "inconclusive" and (measure.items_needed or 0) > measure.n_items
    return draft.numbers.model_copy(
        update={
            "verdict": "invalid" if draft.is_invalid else verdict,
            "held": held,
            "caveats": tuple(dict.fromkeys(draft.caveats)),
            "p_adjusted": draft.p_adjusted,
            "uncorrected": draft.is_uncorrected and not draft.is_invalid,
            "rank": draft.rank,
            "drift_z": draft.drift_z,
            "items_needed": measure.items_needed if is_short else None,
            "alternatives": tuple(draft.alternatives),
            "thresholds": thresholds,
            "qualifier": " ".join(_qualifiers(draft)) or None,
        }
    )


def _thresholds(draft: DraftResult) -> Iterator[Threshold]:
    result, rows = draft.numbers, draft.rows
    applicable = rows.round_rows.scope(rows.wheres[0]).items.size > 0
    for line in draft.question.contract:
        value = result.arm_value
        held = (value is not None and line.admits(value)) if applicable else None
        threshold = Threshold(
            min=line.min, max=line.max, target=line.target, applicable=applicable, held=held
        )
        result = result.model_copy(update={"thresholds": (threshold,)})  # So as not to round to it.
        found = []
        if held is False:
            found.append((target_missed if line.target else contract_missed)(result, threshold))
        elif held and not line.target:
            found += [
                contract_in_doubt(result, threshold, other)
                for other in draft.alternatives
                if other.name in _DOUBTS and not line.admits(other.value)
            ]
        # These sentences name the result's slice, whose tag values may be private.
        draft.caveats += [each.model_copy(update={"public": not result.slice}) for each in found]
        yield threshold


def _stated(result: Result) -> str:
    return f"{numbers.subject(result)} is {numbers.value(result)}"


@caveat(RuleId.CONTRACT)
def target_missed(result: Result, line: Threshold) -> str:
    return f"{_stated(result)}, short of its target of {numbers.threshold(result, line)}."


@caveat(RuleId.CONTRACT, "block")
def contract_missed(result: Result, line: Threshold) -> str:
    return f"{_stated(result)}, and must be {numbers.threshold(result, line)}."


@caveat(RuleId.CONTRACT, "warn")
def contract_in_doubt(result: Result, line: Threshold, other: Alternative) -> str:
    doubt = f"{numbers.level(result, other.value)} {_DOUBTS[other.name]}"
    return f"{_stated(result)}, but {doubt}. It must be {numbers.threshold(result, line)}."


def _qualifiers(draft: DraftResult) -> Iterator[str]:
    aligned = draft.rows.round_rows.aligned
    if aligned.experiment.qualifier:
        yield aligned.experiment.qualifier
    if weighting := draft.rows.weighting:
        yield numbers.average_qualifier(weighting.tag, draft.numbers.weights)
    if (stop := aligned.round.stop) and stop.reason != "end":
        bias = "; early wins overstate, as do early losses" if stop.reason == "settled" else ""
        attempted, planned = aligned.stopped_after
        yield f"Stopped early, after {attempted:,} of {planned:,} items{bias}."
    if few := few_groups(draft):
        yield f"Only on {these_groups(*few)}."
    if skipped := _of_skips(draft):
        yield skipped
    if not draft.rows.estimator.is_paired:
        yield "Only on this workload."
    if draft.question.standing == "post-hoc":
        yield "The slice was chosen post hoc."
    tags = draft.rows.round_rows.tags
    if any(tags.is_outcome(tag) for where in draft.rows.wheres for tag in where):
        yield "Split by an outcome, so not causal."


def _of_skips(draft: DraftResult) -> str | None:
    """Qualify a result with the skipped trials, since an arm may skip what it would fail."""
    rows, aligned = draft.rows, draft.rows.round_rows.aligned
    if not (rows.has_uneven_skips or aligned.is_much_skipped):
        return None
    told = (
        f"{arm} skipped {counts.skipped:,} of {counted(counts.planned, 'trial')}"
        for arm, counts in rows.counts.items()
        if counts.skipped
    )
    return f"Not on all items: {text}." if (text := ", ".join(told)) else None


def _replicated(rows: QuestionRows) -> tuple[str, ...]:
    if rows.measured.noise.floor is None:
        return ()
    aligned, arms = rows.round_rows.aligned, rows.question.arms
    return tuple(arm for arm in arms if len(aligned.runs_of(arm)) > 1) or arms


def _confusion(rows: QuestionRows) -> tuple[Confusion, ...]:
    question = rows.question
    if not (question.is_level and question.is_leading and rows.measured.estimate):
        return ()
    return rows.estimator.confusion(rows.scores(question.arm), rows.inputs)


def _pass_rates(rows: QuestionRows) -> Iterator[PassRate]:
    question, metric, aligned = rows.question, rows.metric, rows.round_rows.aligned
    is_plain_mean = rows.estimator.is_item_mean and not rows.weighting
    if not (question.is_level and question.is_leading and is_plain_mean):
        return
    # The baseline's second run is a control, not a second attempt that the other arms had.
    arms = aligned.experiment.arms
    has_repeats = any((run.rows_per_item > 1).any() for run in aligned.runs_of(question.arm))
    if not (has_repeats or all(len(aligned.runs_of(arm)) > 1 for arm in arms)):
        return
    scores = rows.scores(question.arm)
    trials = scores.pooled
    if (metric.range, metric.direction) != ((0, 1), "higher") or not trials.values.size:
        return
    attempts = scores.counts_by_run.sum(axis=0)
    passes = np.bincount(trials.places[trials.values == 1], minlength=scores.size)[attempts > 0]
    attempts = attempts[attempts > 0]
    if attempts.min() > 1 and np.isin(trials.values, (0, 1)).all():
        for k in range(1, min(int(attempts.min()), _LARGEST_K) + 1):
            some, every = pass_at_k(passes, attempts, k), pass_all_k(passes, attempts, k)
            yield PassRate(k=k, any=some or 0.0, all=every or 0.0)


def _joined(names: Iterable[str | None]) -> str | None:
    return ", ".join(dict.fromkeys(name for name in names if name)) or None
