"""Caveats on how to read one result: its noise floor, its interval and its sample."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.conclusions import CHANGES, excludes_zero
from benchledger.analysis.drafts import DraftResult, few_groups, these_groups
from benchledger.core import numbers
from benchledger.core.notices import Some, caveat, some
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat, Counts, Result
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import natural_order, some_of
from benchledger.spec.experiment import DATASET_TAG
from benchledger.stats.estimate import Estimate
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.stats.sequential import CRITICAL_Z

_HEADLINE_TOLERANCE = 5e-4


def note_measurement(draft: DraftResult) -> None:
    measure, result = draft.measure, draft.numbers
    draft.caveats += measure.caveats
    if measure.estimate is None:
        if not any(found.severity == "block" for found in measure.caveats):
            draft.caveats.append(_why_unmeasured(draft))
        return
    tested = measure.above(draft.rows.chance)
    is_large_enough = draft.criteria.is_large_enough(tested)
    if measure.noise.floor is None:
        needs_runs = not draft.rows.estimator.has_floor_from_repeats
        draft.caveats.append(floor_unmeasured(draft.question.is_level, needs_runs))
    elif draft.rows.has_verdict and excludes_zero(tested) and not is_large_enough:
        draft.caveats.append(inside_floor(result))
    if measure.noise.run_variance > 0 and not draft.supported.isdisjoint(CHANGES):
        draft.caveats.append(runs_vary())
    if result.direction_assumed and draft.rows.has_verdict:
        draft.caveats.append(assumed_direction())
    if measure.doubt:
        draft.caveats.append(measure.doubt)
    if measure.estimate.low is None and draft.rows.has_verdict:
        draft.caveats.append(no_interval())


def note_stop(draft: DraftResult) -> None:
    """Add the caveat for `stop: early`. A stop for futility never counts as equivalence."""
    aligned, question = draft.rows.round_rows.aligned, draft.question
    if (stop := aligned.round.stop) is None or question.is_level:
        return
    is_futile = bool(
        stop.reason == "futile" and question.claim and question.claim.expect in CHANGES
    )
    if is_futile:
        draft.supported.discard("equivalent")
    unneeded = None if stop.reason == "end" else aligned.planned_items - aligned.size
    draft.caveats.append(early_stopping(CRITICAL_Z[stop.check - 1], unneeded, is_futile))


def note_sample(draft: DraftResult) -> None:
    """Add caveats on the sample: few clusters, pooled tags, or a slice that was chosen late."""
    question, rows = draft.question, draft.rows
    tags, experiment = rows.round_rows.tags, rows.round_rows.aligned.experiment
    if few := few_groups(draft):
        draft.caveats.append(few_clusters(*few))
    if (groups := rows.round_rows.groups) is not None and draft.measure.estimate:
        items = np.concatenate([rows.round_rows.scope(where).items for where in rows.wheres])
        is_loose = groups[items] < 0
        if experiment.is_suite:  # One of its datasets may have no such groups at all.
            datasets = tags.codes(DATASET_TAG)
            is_loose &= np.isin(datasets[items], datasets[groups > 0]) | (groups < 0).all()
        if loose := int(is_loose.sum()):
            draft.caveats.append(cluster_unknown(experiment.cluster, loose))
    for tag in experiment.never_pool:
        scopes = (rows.round_rows.scope(where) for where in rows.wheres)
        seen = {v for scope in scopes for v in tags.values_in(tag, scope, question.arms)}
        values = sorted(seen, key=natural_order)
        if len(values) > 1:
            draft.caveats.append(tag_pooled(tag, some(values)))
        elif not values and draft.measure.estimate:
            draft.caveats.append(tag_unknown(tag))
    for tag in dict.fromkeys(tag for where in rows.wheres for tag in where):
        if tags.is_outcome(tag):
            draft.caveats.append(not_causal(tag))
    average, is_slice = experiment.average, bool(question.where or question.between)
    if average and is_slice and rows.estimator.is_item_mean and average.over not in rows.wheres[0]:
        draft.caveats.append(slice_not_averaged(average.over))
    if question.standing == "post-hoc":
        draft.caveats.append(post_hoc_tag())
    elif question.standing == "exploratory":
        draft.caveats.append(exploratory())
    if question.between and draft.measure.estimate and draft.supported.intersection(CHANGES):
        draft.caveats.append(rows.confounding(draft.measure.estimate.value, partial(_gap, draft)))


def _gap(draft: DraftResult, gap: Estimate) -> str:
    value, low, high = map(draft.measure.shown, (gap.value, gap.low, gap.high))
    return f"{numbers.change(draft.numbers, value)} {numbers.limits(draft.numbers, low, high)}"


def note_headlines(draft: DraftResult) -> None:
    """Where the harness printed another figure for the same run, show both."""
    question, rows = draft.question, draft.rows
    if question.where or question.between or draft.measure.estimate is None:
        return
    for arm in question.arms:
        differing: dict[tuple[str, str], list[tuple[float, float]]] = {}
        for index, run in enumerate(rows.round_rows.aligned.runs_of(arm)):
            facts = run.record.harness
            for headline in (h for h in facts.headlines if h.metric == question.metric):
                ours = rows.run_value(arm, index)
                if ours is None or math.isclose(ours, headline.value, rel_tol=_HEADLINE_TOLERANCE):
                    continue
                cause = (facts.name or "The harness", headline.how)
                differing.setdefault(cause, []).append((headline.value, ours))
        for (harness, how), pairs in differing.items():
            draft.caveats.append(harness_reports_otherwise(draft.numbers, arm, harness, how, pairs))


def guard_caveats(drafts: Sequence[DraftResult]) -> Iterator[tuple[str, Caveat]]:
    """Yield each arm whose guard metric is past its limit or unmeasured, with its caveat."""
    for draft in drafts:
        guard, question = draft.rows.metric.guard, draft.question
        is_whole = question.is_level and question.is_leading
        if (
            guard is None
            or not is_whole
            or ((question.contract or question.claim) and question.where)
        ):
            continue
        value = draft.numbers.arm_value
        if value is None or not guard.admits(value):
            yield (
                question.arm,
                guard_failed(
                    draft.numbers, question.metric, question.arm, value, guard.min, guard.max
                ),
            )


def constant_metrics(aligned: AlignedRound) -> Iterator[tuple[str, Caveat]]:
    for metric in aligned.experiment.metrics.keys() & aligned.experiment.number_columns:
        seen = [
            values[~np.isnan(values)] for run in aligned.runs for values in [run.values(metric)]
        ]
        values = np.concatenate([np.empty(0), *seen])
        if values.size > 1 and not np.ptp(values) and all(part.size for part in seen):
            yield metric, constant_metric(metric, float(values[0]))


def _why_unmeasured(draft: DraftResult) -> Caveat:
    metric, counts = draft.question.metric, draft.rows.counts
    if not any(tally.planned for tally in counts.values()):
        return empty_slice(metric)
    if lacking := {arm: tally for arm, tally in counts.items() if not tally.scored}:
        return never_measured(metric, lacking)
    return no_paired_items(metric)


@caveat(RuleId.UNMEASURED, "block", public=True)
def empty_slice(metric: str) -> str:
    return f"No planned item has the tags that this value of {metric} asks for."


@caveat(RuleId.UNMEASURED, "block", public=True)
def never_measured(metric: str, counts: dict[str, Counts]) -> str:
    told = (f"{arm} ({numbers.counts(tally)})" for arm, tally in counts.items())
    return f"No trial measured {metric} for {' or '.join(told)}."


@caveat(RuleId.UNMEASURED, "block", public=True)
def no_paired_items(metric: str) -> str:
    return f"No item has a value of {metric} on both sides."


@caveat(RuleId.UNMEASURED, "warn")
def constant_metric(metric: str, value: float) -> str:
    return f"{metric} is {numbers.plain(value)} in every trial of every arm."


@caveat(RuleId.NOISE_FLOOR, "block", public=True)
def floor_unmeasured(is_level: bool, needs_runs: bool) -> str:
    whose, which = ("A level's own", "its") if is_level else ("The", "an")
    needs = f"a second run of {which} arm{'' if needs_runs else ', or repeats'}"
    return f"{whose} noise floor is unmeasured without {needs}."


@caveat(RuleId.NOISE_FLOOR, public=True)
def inside_floor(result: Result) -> str:
    return f"The change lies inside the noise floor of {numbers.floor(result)}."


@caveat(RuleId.NOISE_FLOOR, public=True)
def runs_vary() -> str:
    return "Whole runs differ by more than their items explain: more runs would be safer."


@caveat(RuleId.VERDICT, "warn", public=True)
def assumed_direction() -> str:
    return (
        "That higher is better is only assumed. Give --higher-is-better or --lower-is-better; "
        "in bench.yaml, check `better` and delete `assumed`."
    )


@caveat(RuleId.VERDICT, public=True)
def no_interval() -> str:
    return "There is no interval: the sample is too small, or does not vary."


@caveat(RuleId.VERDICT, public=True)
def early_stopping(critical_z: float, unneeded_items: int | None, is_futile: bool) -> str:
    said = (
        f"Intervals reach {critical_z:.2f} standard errors, not 1.96, to allow for `stop: early`."
    )
    if unneeded_items is not None:
        said += f" {counted(unneeded_items, 'item')} were not needed."
    if is_futile:
        return f"The other items were unlikely to show a change; one may exist. {said}"
    return said


@caveat(RuleId.VERDICT, public=True)
def slice_not_averaged(over: str) -> str:
    return f"A slice is the mean of its items, and not the average over {over}."


@caveat(RuleId.CLUSTERS, "warn", public=True)
def few_clusters(cluster: str, groups: int) -> str:
    these = these_groups(cluster, groups)
    return f"With fewer than {MIN_CLUSTERS} groups, the result holds only on {these}."


@caveat(RuleId.CLUSTERS, "warn", public=True)
def cluster_unknown(cluster: str | None, items: int) -> str:
    return f"No {cluster} is known for {counted(items, 'item')}, so each is a group of its own."


@caveat(RuleId.NO_POOLING, "block", private=["values"])
def tag_pooled(tag: str, values: Some) -> str:
    return f"It spans {tag}: {values}."


@caveat(RuleId.NO_POOLING, "warn", public=True)
def tag_unknown(tag: str) -> str:
    return f"No trial says which {tag} it has."


@caveat(RuleId.CONFOUNDED, public=True)
def not_causal(tag: str) -> str:
    return f"Not causal: {tag} depends on how the trials went."


@caveat(RuleId.PREREGISTERED, public=True)
def post_hoc_tag() -> str:
    return "Post hoc: a tag was added after the round."


@caveat(RuleId.PREREGISTERED, public=True)
def exploratory() -> str:
    return "Exploratory: no claim named it."


@caveat(RuleId.DENOMINATOR)
def harness_reports_otherwise(
    result: Result, arm: str, harness: str, why: str, theirs_and_ours: list[tuple[float, float]]
) -> str:
    theirs, ours = (
        some_of(numbers.level(result, n) for n in side)
        for side in zip(*theirs_and_ours, strict=True)
    )
    return (
        f"{harness} reports {result.metric} {theirs} for {arm}, "
        f"where this is {ours}, because it {why}."
    )


@caveat(RuleId.GUARD, "block")
def guard_failed(
    result: Result,
    metric: str,
    arm: str,
    value: float | None,
    least: float | None,
    most: float | None,
) -> str:
    limits = (("at least", least), ("at most", most))
    wanted = " and ".join(f"{w} {numbers.level(result, n)}" for w, n in limits if n is not None)
    return f"The guard {metric} is {numbers.level(result, value)} for {arm}, and must be {wanted}."
