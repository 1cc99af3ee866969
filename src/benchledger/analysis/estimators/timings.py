"""Estimates times and percentiles, which are compared as ratios and so in logs."""

import math
from abc import abstractmethod
from dataclasses import replace
from itertools import pairwise

import numpy as np

from benchledger.analysis.aligned import Flags
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import pooling
from benchledger.analysis.estimators.base import Estimator, runs_in_common, scored_by
from benchledger.analysis.estimators.measure import Measure, resolvable
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats import quantiles, timing
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.levels import t_level
from benchledger.stats.noise import UNMEASURED, Noise
from benchledger.stats.paired import clustered
from benchledger.stats.sample import differences, mean, ordered

_NEGATIVE = "A value is negative, but times and percentiles are compared as ratios."
NEGATIVE = Measure(
    in_logs=True, caveats=(public.block(RuleId.UNMEASURED, "negative-value", _NEGATIVE),)
)


class InLogs(Estimator):
    scores_are_logs = True
    allows_for_run_shifts = True

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        return [] if has_negatives(*arms) else [arm.logged for arm in positive(self, *arms)[0]]

    @property
    def _q(self) -> float:
        return self.metric.quantile or 0.5

    def _shortage(self, samples: int) -> tuple[Caveat, ...]:
        """Refuse a tail that has too few samples to have an interval."""
        statistic, needed = self.metric.statistic, quantiles.samples_needed(self._q)
        if self._q <= 0.5 or samples >= needed:
            return ()
        text = f"Too few samples: a {statistic} needs {needed}, and there are {samples:,}."
        fields = {"statistic": statistic, "needed": needed, "samples": samples}
        return (public.block(RuleId.TAIL_SAMPLES, "too-few-samples", text, **fields),)

    def _interval_caveats(self, estimate: Estimate) -> tuple[Caveat, ...]:
        if estimate.half_width != 0 or not self.is_timed:
            return ()
        text = (
            "The interval has no width because the times tie. Real times vary, so it is no "
            "measure of precision: check that they were not rounded, or the clock too coarse."
        )
        return (public.note(RuleId.VERDICT, "times-tie", text),)


class _OverItems(InLogs):
    """Times or percentiles of many items, paired between arms."""

    def level(self, arm: ArmScores) -> Measure:
        return self._measure(arm)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        measure = self._measure(*pooling.on_one_scale(base, arm))
        if noise or measure.estimate is None:  # A ranking itself checks which way the medians lie.
            return measure
        text = "The typical item moved one way, and the arms' medians the other."
        doubt = public.note(RuleId.VERDICT, "typical-item-opposed", text)
        least = resolvable(measure.estimate, measure.noise)
        return replace(measure, resolvable=least, doubt=doubt if is_opposed(measure) else None)

    def _measure(self, *arms: ArmScores) -> Measure:
        """Measure one arm's level, or the difference of two arms."""
        if has_negatives(*arms):
            return NEGATIVE
        if not (kept := scored_by(*arms)).any():
            return Measure(in_logs=True)
        (positives, zeros), shift, n = positive(self, *arms), None, int(kept.sum())
        if any(len(arm.runs) > 1 for arm in arms):
            tables = runs_in_common(kept, *(arm.logged for arm in positives))
            if tables[0].size:
                shift = timing.run_shift([np.median(table, axis=1) for table in tables])
        noise = noise_of_shift(shift, *arms)
        if shortage := self._shortage(n):
            return Measure(noise=noise, in_logs=True, n_items=n, caveats=shortage)
        values = [self._values(*pair, kept) for pair in zip(arms, positives, strict=True)]
        *old, new = (summary(each, self.metric.quantile) for each in values)
        if old:
            estimate = timing.widen(self._ratio(positives[0], positives[1], kept), shift)
        else:
            level = self._level(values[0], arms[0], kept)
            estimate = timing.widen_level(replace(level, value=new), shift)
        caveats = zeros + self._interval_caveats(estimate)
        measure = Measure(estimate, noise, new, old[0] if old else None, True, caveats=caveats)
        return self._counted(measure, kept)

    @abstractmethod
    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        """Estimate the log ratio of two arms whose values are all positive."""

    def _values(self, measured: ArmScores, positive: ArmScores, kept: Flags) -> Floats:
        """Give the values that an arm's level summarises. `measured` still has its zeros."""
        return measured.items[kept]

    def _level(self, values: Floats, arm: ArmScores, kept: Flags) -> Estimate:
        return quantiles.quantile_level(self._thinned(values, arm.items[kept], kept), self._q)

    def _thinned(self, values: Floats, by_item: Floats, kept: Flags) -> Floats:
        """Thin the values evenly, since an item's repeats and a cluster's items tend to agree."""
        size = quantiles.independent_size(by_item, self._groups_of(kept), self._q)
        return values if size == values.size else np.quantile(values, np.linspace(0, 1, size))


class Median(_OverItems):
    """The median over items. A difference is the median of the items' own ratios."""

    def sql(self, query: Query) -> str:
        typical = "median(exp(new.x))" if query.is_level else "exp(median(new.x - old.x)) - 1"
        return query.trials(on_one_scale=True) + query.paired(query.log, typical)

    def _values(self, measured: ArmScores, positive: ArmScores, kept: Flags) -> Floats:
        if (positive.counts_by_run.sum(axis=0) <= 1).all():
            return measured.items[kept]
        return np.where(measured.items[kept] == 0, 0.0, np.exp(positive.logged.items[kept]))

    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        log_ratios = differences(base.logged.items[kept], arm.logged.items[kept])
        estimate = timing.paired_median_ratio(self._thinned(log_ratios, log_ratios, kept))
        if self.groups is None:
            return estimate
        return replace(estimate, value=timing.paired_median_ratio(log_ratios).value)


class Tail(_OverItems):
    """A p95 or p99 of all trials. Averaging an item's repeats first would trim the tail."""

    def sql(self, query: Query) -> str:
        return query.trials(on_one_scale=True) + query.pooled(query.paired_trials, self._q)

    def _values(self, measured: ArmScores, positive: ArmScores, kept: Flags) -> Floats:
        return measured.pooled.values[kept[measured.pooled.places]]

    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        before, after, q = self._values(base, base, kept), self._values(arm, arm, kept), self._q
        old = self._thinned(before, base.items[kept], kept)
        estimate = quantiles.tail_ratio(old, self._thinned(after, arm.items[kept], kept), q)
        return replace(estimate, value=math.log(np.quantile(after, q) / np.quantile(before, q)))

    def _interval_caveats(self, estimate: Estimate) -> tuple[Caveat, ...]:
        if estimate.low is not None:
            return super()._interval_caveats(estimate)
        statistic = self.metric.statistic
        text = f"The {statistic} rests on too few groups to have an interval."
        return (public.warn(RuleId.CLUSTERS, "tail-in-few-groups", text, statistic=statistic),)


class MeanTime(_OverItems):
    """The mean of times. A difference is the ratio of the arms' means."""

    def sql(self, query: Query) -> str:
        ratio = query.paired(query.positive, "avg(new.x) / avg(old.x) - 1")
        return query.trials(on_one_scale=True) + (query.paired("x") if query.is_level else ratio)

    def _level(self, values: Floats, arm: ArmScores, kept: Flags) -> Estimate:
        return clustered(t_level(values), values, self._groups_of(kept))

    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        before, after = base.items[kept], arm.items[kept]
        estimate = timing.mean_ratio(before, after, paired=True)
        pulls = after / after.mean() - before / before.mean()
        return clustered(estimate, estimate.value + pulls, self._groups_of(kept))


def has_negatives(*arms: ArmScores) -> bool:
    return any((arm.pooled.values < 0).any() for arm in arms)


def positive(by: Estimator, *arms: ArmScores) -> tuple[list[ArmScores], tuple[Caveat, ...]]:
    """Replace each 0, which has no log, with half the smallest positive value, and say so."""
    values, zeros = timing.positive_times([run.values for arm in arms for run in arm.runs])
    if not zeros:
        return list(arms), ()
    each, noun = iter(values), "time" if by.is_timed else "value"
    text = f"{counted(zeros, noun)} of exactly 0 took half the smallest positive {noun}."
    said = public.note(RuleId.UNMEASURED, "zeros-replaced", text, zeros=zeros, noun=noun)
    return [arm.with_values([next(each) for _ in arm.runs]) for arm in arms], (said,)


def noise_of_shift(shift: timing.RunShift | None, *arms: ArmScores) -> Noise:
    """Give the floor of a shift. Runs that merely share a median are not deterministic."""
    if shift is None:
        return UNMEASURED
    pairs = (pair for arm in arms for pair in pairwise(arm.runs))
    is_same = not shift.floor and all(np.array_equal(a.values, b.values) for a, b in pairs)
    return Noise(shift.floor, 0.0, "deterministic" if is_same else "runs")


def summary(values: Floats, quantile: float | None) -> float:
    return mean(ordered(values)) if quantile is None else float(np.quantile(values, quantile))


def is_opposed(measure: Measure) -> bool:
    """Tell whether the estimate points one way and the arms' own values the other."""
    old, new = measure.baseline_value, measure.arm_value
    assert measure.estimate and old is not None and new is not None
    return not math.isclose(old, new, rel_tol=1e-12) and measure.estimate.value * (new - old) < 0
