"""One slice against another, and whether a third tag explains the gap."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchledger.analysis.aligned import Scope
from benchledger.analysis.estimators.base import Estimator, noise_of_scores, scored_by
from benchledger.analysis.estimators.measure import Measure, resolvable
from benchledger.analysis.scores import ArmScores
from benchledger.core.notices import caveat
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, union
from benchledger.stats.noise import UNMEASURED, Noise
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.stats.sample import differences, mean, ordered
from benchledger.stats.unpaired import slice_contrast, stratified_contrast


@dataclass(frozen=True)
class SliceScores:
    """One slice's items, with an arm's scores or its differences from a comparator."""

    items: Ints
    values: Floats
    bounds: Bounds | None
    noise: Noise


def side(scope: Scope, arms: Sequence[ArmScores], estimator: Estimator) -> SliceScores:
    """Score one slice, for one arm or for a comparator and an arm."""
    bounds, arms = estimator.bounds_of_scores(*arms), estimator.item_scores(*arms)
    if not arms:
        return SliceScores(scope.items[:0], np.empty(0), None, UNMEASURED)
    kept = scored_by(*arms)
    values = arms[-1].items[kept]
    if len(arms) > 1:
        values = differences(arms[0].items[kept], values)
        bounds = bounds and (bounds[0] - bounds[1], bounds[1] - bounds[0])
    noise = noise_of_scores(kept, *arms) if kept.any() else UNMEASURED
    return SliceScores(scope.items[kept], values, bounds, noise)


def contrast(
    first: SliceScores,
    second: SliceScores,
    groups: Ints | None,
    *,
    in_logs: bool,
    of_differences: bool,
) -> Measure:
    """Estimate the first slice minus the second. `groups` has the cluster of every item."""
    if not (first.values.size and second.values.size):
        return Measure(in_logs=in_logs)
    noise = _combined(first.noise, second.noise)
    estimate = slice_contrast(
        first.values, second.values, _bounds(first, second), noise.run_variance
    )
    n_groups = None
    if groups is not None:
        by_group = [_group_means(part, groups) for part in (first, second)]
        n_groups = min(part.size for part in by_group)
        if n_groups >= MIN_CLUSTERS:
            estimate = _no_narrower_than(estimate, slice_contrast(by_group[0], by_group[1], None))
    undo = (math.expm1 if of_differences else math.exp) if in_logs else float
    return Measure(
        estimate=estimate,
        in_logs=in_logs,
        n_items=first.values.size + second.values.size,
        n_groups=n_groups,
        arm_value=undo(mean(ordered(first.values))),
        baseline_value=undo(mean(ordered(second.values))),
        noise=noise,
        resolvable=resolvable(estimate, noise),
    )


@caveat(RuleId.CONFOUNDED, "warn", public=True)
def no_confounder_checked() -> str:
    return "The items have no other tag, so no confounder could be checked."


@caveat(RuleId.CONFOUNDED, "block", public=True)
def slices_confounded(gaps: dict[str, str | None], checked: list[str]) -> str:
    failures = (
        f"among items with the same {tag} the gap is {gap}"
        if gap
        else f"no value of {tag} has two items on each side"
        for tag, gap in gaps.items()
    )
    return f"The slices are confounded: {'; '.join(failures)}. Checked: {', '.join(checked)}."


@caveat(RuleId.CONFOUNDED, public=True)
def slices_not_confounded(checked: list[str]) -> str:
    return f"The gap holds within each other tag. Checked: {', '.join(checked)}."


def confounding(
    first: SliceScores,
    second: SliceScores,
    strata: Mapping[str, Ints],
    gap: float,
    written: Callable[[Estimate], str],
) -> Caveat:
    """Check that a gap of this sign holds among items that agree on each other tag."""
    if not strata:
        return no_confounder_checked()
    gaps: dict[str, str | None] = {}
    bounds = _bounds(first, second)
    for tag, codes in strata.items():
        within = stratified_contrast(
            first.values, codes[first.items], second.values, codes[second.items], bounds
        )
        if within is None:
            gaps[tag] = None
        elif (
            within.low is None
            or within.high is None
            or min(gap * within.low, gap * within.high) <= 0
        ):
            gaps[tag] = written(within)
    return slices_confounded(gaps, list(strata)) if gaps else slices_not_confounded(list(strata))


def _bounds(first: SliceScores, second: SliceScores) -> Bounds | None:
    ends = [*(first.bounds or ()), *(second.bounds or ())]
    return (min(ends), max(ends)) if ends else None


def _combined(first: Noise, second: Noise) -> Noise:
    if first.floor is None or second.floor is None:
        return UNMEASURED
    basis = first.basis if first.floor else second.basis
    variance = first.run_variance + second.run_variance
    return Noise(math.hypot(first.floor, second.floor), variance, basis)


def _group_means(part: SliceScores, groups: Ints) -> Floats:
    group_of = np.unique(groups[part.items], return_inverse=True)[1]
    return np.asarray(np.bincount(group_of, part.values) / np.bincount(group_of), dtype=np.float64)


def _no_narrower_than(estimate: Estimate, by_group: Estimate) -> Estimate:
    """Cover an interval as wide as the groups' own, around the items' estimate."""
    if estimate.p_at is None or by_group.p_at is None:
        return estimate
    assert by_group.high is not None
    half, offset = by_group.high - by_group.value, by_group.value - estimate.value
    value, group_p = estimate.value, by_group.p_at
    centred = Estimate(value, value - half, value + half, "", lambda theta: group_p(theta + offset))
    return replace(union(estimate, centred), method=f"{estimate.method}+cluster")
