"""Contrasts one slice with another, and checks whether a third tag explains the gap."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchledger.analysis.aligned import Scope
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators.base import Estimator, scored_by
from benchledger.analysis.estimators.measure import Measure, written
from benchledger.analysis.scores import ArmScores
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, union
from benchledger.stats.noise import UNMEASURED, Noise
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.stats.sample import differences, mean, means_by, ordered
from benchledger.stats.unpaired import slice_contrast, stratified_contrast


@dataclass(frozen=True)
class Side:
    """One slice's items, with an arm's scores or its differences from another arm."""

    items: Ints
    values: Floats
    bounds: Bounds | None
    noise: Noise


def side(scope: Scope, arms: Sequence[ArmScores], estimator: Estimator) -> Side:
    """Return one slice's per-item scores for one arm, or the differences between two arms."""
    bounds, arms = estimator.bounds_of_scores(*arms), estimator.item_scores(*arms)
    if not arms or not (kept := scored_by(*arms)).any():
        return Side(scope.items[:0], np.empty(0), None, UNMEASURED)
    values = arms[-1].items[kept]
    if len(arms) > 1:
        values = differences(arms[0].items[kept], values)
        bounds = bounds and (bounds[0] - bounds[1], bounds[1] - bounds[0])
    return Side(scope.items[kept], values, bounds, estimator.noise_of(kept, *arms))


def contrast(
    first: Side, second: Side, groups: Ints | None, *, in_logs: bool, of_differences: bool
) -> Measure:
    """Estimate the first slice minus the second. `groups` has the cluster of every item."""
    if not (first.values.size and second.values.size):
        return Measure(in_logs=in_logs)
    noise, n_groups = _combined(first.noise, second.noise), None
    gap = slice_contrast(first.values, second.values, _bounds(first, second), noise.run_variance)
    if groups is not None:
        by_group = [means_by(groups[part.items], part.values) for part in (first, second)]
        if (n_groups := min(part.size for part in by_group)) >= MIN_CLUSTERS:
            gap = _no_narrower_than(gap, slice_contrast(by_group[0], by_group[1], None))
    undo = (math.expm1 if of_differences else math.exp) if in_logs else float
    new, old = (undo(mean(ordered(part.values))) for part in (first, second))
    n = first.values.size + second.values.size
    return Measure(gap, noise, new, old, in_logs, n_items=n, n_groups=n_groups).with_resolvable()


def confounding(
    first: Side, second: Side, tags: Mapping[str, Ints], gap: float, result: Result
) -> Caveat:
    """Check that a gap of this sign holds among items that agree on each of the other `tags`."""
    if not tags:
        said = "The items have no other tag, so no confounder could be checked."
        return public.warn(RuleId.CONFOUNDED, "no-confounder-checked", said)
    failures, bounds = {}, _bounds(first, second)
    for tag, codes in tags.items():
        ours, theirs = codes[first.items], codes[second.items]
        within = stratified_contrast(first.values, ours, second.values, theirs, bounds)
        if within is None:
            failures[tag] = f"no value of {tag} has two items on each side"
        elif min(gap * (within.low or 0), gap * (within.high or 0)) <= 0:
            text = written(result, within, result.scale == "relative")
            failures[tag] = f"among items with the same {tag} the gap is {text}"
    checked = f"Checked: {', '.join(tags)}."
    if failures:
        said = f"The slices are confounded: {'; '.join(failures.values())}. {checked}"
        fields = {"by": [*failures], "checked": [*tags]}
        return public.block(RuleId.CONFOUNDED, "slices-confounded", said, **fields)
    said = f"The gap holds within each other tag. {checked}"
    return public.note(RuleId.CONFOUNDED, "slices-not-confounded", said, checked=[*tags])


def _bounds(first: Side, second: Side) -> Bounds | None:
    ends = [*(first.bounds or ()), *(second.bounds or ())]
    return (min(ends), max(ends)) if ends else None


def _combined(first: Noise, second: Noise) -> Noise:
    if first.floor is None or second.floor is None:
        return UNMEASURED
    floor, basis = math.hypot(first.floor, second.floor), (first if first.floor else second).basis
    return Noise(floor, first.run_variance + second.run_variance, basis)


def _no_narrower_than(estimate: Estimate, by_group: Estimate) -> Estimate:
    """Widen the items' interval to at least the width of the interval over groups."""
    if estimate.p_at is None or by_group.p_at is None:
        return estimate
    half, offset = by_group.reach[1], by_group.value - estimate.value
    value, group_p = estimate.value, by_group.p_at
    centred = Estimate(value, value - half, value + half, "", lambda theta: group_p(theta + offset))
    return replace(union(estimate, centred), method=f"{estimate.method}+cluster")
