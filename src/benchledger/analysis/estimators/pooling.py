"""Pooled rounds: what a source shifts for both arms alike is no part of their difference."""

import math
from collections.abc import Sequence

import numpy as np

from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores
from benchledger.core.notices import caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Floats, Ints
from benchledger.stats.sample import fuzz

_LARGEST_LEAK = 0.05
"""The largest bias, as a share of the interval's width. It costs half a point of coverage."""


@caveat(RuleId.UNMEASURED, "block", public=True)
def unbalanced_pool() -> str:
    return (
        "The pooled rounds lie at different levels, and give the arms unlike shares of their "
        "trials. Cite the rounds side by side instead."
    )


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

    def scaled(scores: ArmScores) -> ArmScores:
        factors = (math.exp(common - levels.get(run.source, common)) for run in scores.runs)
        return scores.with_values([r.values * f for r, f in zip(scores.runs, factors, strict=True)])

    return scaled(base), scaled(arm)


def unless_unbalanced(measure: Measure, base: ArmScores, arm: ArmScores) -> Measure:
    """Refuse a difference that a source's own level leaks into, as it can where passes pool."""
    if len(base.sources) < 2:
        return measure
    estimate = measure.estimate
    if measure.in_logs or estimate is None or estimate.low is None or estimate.high is None:
        return measure
    leak, totals = 0.0, (base.pooled.values.size, arm.pooled.values.size)
    for source in {*base.sources, *arm.sources}:
        before, after = (each.of_source(source).pooled.values for each in (base, arm))
        if means := [values.mean() for values in (before, after) if values.size]:
            leak += (after.size / totals[1] - before.size / totals[0]) * sum(means) / len(means)
    allowed = _LARGEST_LEAK * (estimate.high - estimate.low) + fuzz(base.pooled.values)
    return measure if abs(leak) <= allowed else Measure(n_trials=0, caveats=(unbalanced_pool(),))


def within_sources(tables: Sequence[Floats], sources: Sequence[Ints]) -> list[Floats]:
    """Remove from two arms' runs × items what the sources explain of the runs' means."""
    means = np.concatenate([table.mean(axis=1) for table in tables])
    arms = np.repeat([0, 1], [len(table) for table in tables])
    of_run = np.concatenate(sources)
    design = np.column_stack([arms, *(of_run == s for s in np.unique(of_run))]).astype(float)
    fit, _, rank, _ = np.linalg.lstsq(design, means)
    if means.size <= rank or not any(np.ptp(table, axis=0).any() for table in tables):
        return list(tables)
    # The floor divides by the degrees of freedom that arms alone would leave.
    residuals = (means - design @ fit) * math.sqrt((means.size - 2) / (means.size - rank))
    return [
        table + (residuals - means + means[arms == index].mean())[arms == index, None]
        for index, table in enumerate(tables)
    ]
