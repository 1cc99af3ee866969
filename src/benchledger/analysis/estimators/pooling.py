"""Compares arms whose runs come from several sources: pooled rounds, or a top-up's sittings.

If a source shifts both arms alike, that must not change their difference.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from benchledger.analysis.caveats import public
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Estimate, Floats, Ints, minus, union
from benchledger.stats.sample import fuzz

_LARGEST_LEAK = 0.05
"""The largest bias, as a share of the interval's width. It lowers coverage by half a point."""

Difference = Callable[[ArmScores, ArmScores], Measure]


def on_one_scale(base: ArmScores, arm: ArmScores) -> tuple[ArmScores, ArmScores]:
    """Rescale each source of a pool as if its machine had been as fast as the others'."""
    if len(base.sources) < 2:
        return base, arm
    levels = {}
    for source in base.sources:
        times = [each.of_source(source).pooled.values for each in (base, arm)]
        if not all(values.size and np.median(values) > 0 for values in times):
            return base, arm
        levels[source] = sum(math.log(np.median(values)) for values in times) / 2
    common = sum(levels.values()) / len(levels)
    factors = {source: math.exp(common - level) for source, level in levels.items()}
    old, new = ([r.values * factors.get(r.source, 1.0) for r in each.runs] for each in (base, arm))
    return base.with_values(old), arm.with_values(new)


def unless_unbalanced(measure: Measure, base: ArmScores, arm: ArmScores) -> Measure:
    """Refuse a difference that is biased because a source gave one arm more of its trials."""
    half = measure.estimate.half_width if measure.estimate else None
    if len(base.sources) < 2 or measure.in_logs or half is None:
        return measure
    leak, totals = 0.0, (base.pooled.values.size, arm.pooled.values.size)
    for source in {*base.sources, *arm.sources}:
        before, after = (each.of_source(source).pooled.values for each in (base, arm))
        if means := [values.mean() for values in (before, after) if values.size]:
            leak += (after.size / totals[1] - before.size / totals[0]) * sum(means) / len(means)
    if abs(leak) <= _LARGEST_LEAK * 2 * half + fuzz(base.pooled.values):
        return measure
    text = (
        "The pooled rounds lie at different levels, and each gives the arms different shares of "
        "their trials. Cite the rounds side by side instead."
    )
    return Measure(n_trials=0, caveats=(public.block(RuleId.UNMEASURED, "unbalanced-pool", text),))


def within_sources(tables: Sequence[Floats], sources: Ints) -> list[Floats]:
    """Remove from two arms' runs × items the part of the runs' means that their sources explain."""
    means = np.concatenate([table.mean(axis=1) for table in tables])
    arms = np.repeat([0, 1], [len(table) for table in tables])
    design = np.column_stack([arms, *(sources == s for s in np.unique(sources))]).astype(float)
    fit, _, rank, _ = np.linalg.lstsq(design, means)
    if means.size <= rank or not any(np.ptp(table, axis=0).any() for table in tables):
        return list(tables)
    # The floor divides by the degrees of freedom that arms alone would leave.
    residuals = (means - design @ fit) * math.sqrt((means.size - 2) / (means.size - rank))
    return [
        table + (residuals - means + means[arms == index].mean())[arms == index, None]
        for index, table in enumerate(tables)
    ]


def across_sittings(
    measure: Measure, difference: Difference, control: ArmScores, base: ArmScores, arm: ArmScores
) -> Measure:
    """Widen the difference between arms of different sittings by the baseline's drift.

    The arms are then told apart only if both their scores and their gains over the baseline differ.
    """
    direct = measure.estimate
    if base.sources == arm.sources or direct is None or direct.p_at is None:
        return measure
    moved = difference(control.of_source(*base.sources), control.of_source(*arm.sources))
    drift = moved.estimate
    if drift is None or drift.p_at is None or moved.in_logs != measure.in_logs:
        return replace(measure, estimate=Estimate(direct.value, None, None, direct.method))
    both = union(direct, gains := minus(direct, drift))
    (least, most), p_at = sorted((direct.value, gains.value)), both.p_at or direct.p_at
    both = replace(both, p_at=lambda theta: 1.0 if least <= theta <= most else p_at(theta))
    return replace(measure, estimate=both)
