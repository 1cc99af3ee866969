"""What the estimators that work in logs share: zeros, tails and the shifts of whole runs."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats import timing
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.noise import UNMEASURED, Noise
from benchledger.stats.sample import mean, ordered


@caveat(RuleId.UNMEASURED, "block", public=True)
def negative_value() -> str:
    return "A value is negative, and times and percentiles are compared as ratios."


@caveat(RuleId.UNMEASURED, public=True)
def zeros_replaced(zeros: int, noun: str) -> str:
    return f"{counted(zeros, noun)} of exactly 0 took half the smallest positive {noun}."


@caveat(RuleId.TAIL_SAMPLES, "block", public=True)
def too_few_samples(statistic: str, needed: int, samples: int) -> str:
    return f"Too few samples: a {statistic} needs {needed}, and there are {samples:,}."


@caveat(RuleId.VERDICT, public=True)
def times_tie() -> str:
    return (
        "The interval has no width because the times tie. Real times vary, so it is no "
        "measure of precision: check that they were not rounded, or the clock too coarse."
    )


NEGATIVE = Measure(in_logs=True, caveats=(negative_value(),))


class InLogs(Estimator):
    """Times and percentiles, which are compared as ratios."""

    allows_for_run_shifts = True

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        return [] if has_negatives(*arms) else [arm.logged for arm in positive(self, *arms)[0]]

    def contrast_sql(self, query: Query) -> str:
        return query.trials() + query.paired(query.log, query.mean)

    @property
    def contrast_summary(self) -> str:
        return "geometric mean"

    @property
    def contrasts_in_logs(self) -> bool:
        return True

    @property
    def is_tail(self) -> bool:
        return (self.metric.quantile or 0.5) > 0.5

    def shortage(self, samples: int) -> tuple[Caveat, ...]:
        """Refuse a tail that has too few samples to have an interval."""
        needed = timing.samples_needed(self.metric.quantile or 0.5)
        is_short = self.is_tail and samples < needed
        return (too_few_samples(self.metric.statistic, needed, samples),) if is_short else ()

    def ties(self, estimate: Estimate) -> tuple[Caveat, ...]:
        has_no_width = estimate.low is not None and estimate.low == estimate.high
        return (times_tie(),) if has_no_width and self.metric.is_timing else ()


def has_negatives(*arms: ArmScores) -> bool:
    return any((arm.pooled.values < 0).any() for arm in arms)


def positive(by: Estimator, *arms: ArmScores) -> tuple[list[ArmScores], tuple[Caveat, ...]]:
    """Replace each 0, which has no log, with half the smallest positive value, and say so."""
    values, zeros = timing.positive_times([run.values for arm in arms for run in arm.runs])
    if not zeros:
        return list(arms), ()
    each, said = iter(values), zeros_replaced(zeros, "time" if by.metric.is_timing else "value")
    return [arm.with_values([next(each) for _ in arm.runs]) for arm in arms], (said,)


def noise_of(shift: timing.RunShift | None, *arms: ArmScores) -> Noise:
    """Give the floor of a shift. Runs that merely share a median are not deterministic."""
    if shift is None:
        return UNMEASURED
    pairs = (pair for arm in arms for pair in pairwise(arm.runs))
    is_same = not shift.floor and all(np.array_equal(a.values, b.values) for a, b in pairs)
    return Noise(shift.floor, 0.0, "deterministic" if is_same else "runs")


def summary(values: Floats, quantile: float | None) -> float:
    return mean(ordered(values)) if quantile is None else float(np.quantile(values, quantile))


def are_opposed(estimate: Estimate, old: float, new: float) -> bool:
    """Tell whether the estimate points one way and the arms' own values the other."""
    return not math.isclose(old, new, rel_tol=1e-12) and estimate.value * (new - old) < 0


def shifted(estimate: Estimate, shift: timing.RunShift | None) -> Estimate:
    """Widen a level, which is in the metric's own unit, by the runs' shift in logs."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if low is None or high is None or shift is None or value <= 0:
        return estimate if low is None else replace(estimate, low=max(low, 0.0))

    def stretch(limit: float) -> float:
        return math.exp(min(math.hypot(math.log(limit / value), shift.half_width), 100))

    widened_low = value / stretch(low) if low > 0 else 0.0
    return replace(estimate, low=widened_low, high=value * stretch(high))
