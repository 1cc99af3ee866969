"""Estimates times and percentiles over items, and any metric of one workload that is repeated.

Times are compared as ratios, and so in logs. For a workload, the trials are the sample and the
arms are unpaired.
"""

import math
from abc import abstractmethod
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from benchledger.analysis.aligned import Flags
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import pooling
from benchledger.analysis.estimators.base import Estimator, runs_in_common, scored_by
from benchledger.analysis.estimators.measure import EXACT, Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted
from benchledger.stats import noise as floors
from benchledger.stats import ranks, timing
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.levels import bounded_level, t_level
from benchledger.stats.noise import DETERMINISTIC, UNMEASURED, Noise
from benchledger.stats.paired import clustered
from benchledger.stats.sample import differences, mean, ordered
from benchledger.stats.unpaired import newcombe

_WHY_NOT = "A value is negative, but times and percentiles are compared as ratios."
_NEGATIVE = Measure(
    in_logs=True, caveats=(public.block(RuleId.UNMEASURED, "negative-value", _WHY_NOT),)
)
_SMALLEST_P = 1e-300


class _InLogs(Estimator):
    scores_are_logs = True
    allows_for_run_shifts = True

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        return [] if has_negatives(*arms) else [arm.logged for arm in _positive(self, *arms)[0]]

    @property
    def _q(self) -> float:
        return self.metric.quantile or 0.5

    def _shortage(self, samples: int) -> tuple[Caveat, ...]:
        """Refuse a tail that has too few samples to have an interval."""
        statistic, needed = self.metric.statistic, timing.samples_needed(self._q)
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


class _OverItems(_InLogs):
    """Times or percentiles of many items, paired between arms."""

    def level(self, arm: ArmScores) -> Measure:
        return self._measure(arm)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        measure = self._measure(*pooling.on_one_scale(base, arm))
        # A ranking, which passes the noise, itself checks which way the medians lie.
        return measure if noise else _check_sign(measure, "item", "medians")

    def _measure(self, *arms: ArmScores) -> Measure:
        """Measure one arm's level, or the difference of two arms."""
        if has_negatives(*arms):
            return _NEGATIVE
        if not (kept := scored_by(*arms)).any():
            return Measure(in_logs=True)
        positives, zeros = _positive(self, *arms)
        shift, n = None, int(kept.sum())
        if any(len(arm.runs) > 1 for arm in arms):
            tables = runs_in_common(kept, *(arm.logged for arm in positives))
            if tables[0].size:
                shift = timing.run_shift([np.median(table, axis=1) for table in tables])
        noise = noise_of_shift(shift, *arms)
        if shortage := self._shortage(n):
            return Measure(noise=noise, in_logs=True, n_items=n, caveats=shortage)
        values = [self._values(*pair, kept) for pair in zip(arms, positives, strict=True)]
        *old, new = (_summary(each, self.metric.quantile) for each in values)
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
        return timing.quantile_level(self._thinned(values, arm.items[kept], kept), self._q)

    def _thinned(self, values: Floats, by_item: Floats, kept: Flags) -> Floats:
        """Thin the values evenly, since an item's repeats and a cluster's items tend to agree."""
        size = timing.independent_size(by_item, self._groups_of(kept), self._q)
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
        estimate = timing.tail_ratio(old, self._thinned(after, arm.items[kept], kept), q)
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
        ratio = query.paired(query.nonzero, "avg(new.x) / avg(old.x) - 1")
        return query.trials(on_one_scale=True) + (query.paired("x") if query.is_level else ratio)

    def _level(self, values: Floats, arm: ArmScores, kept: Flags) -> Estimate:
        return clustered(t_level(values), values, self._groups_of(kept))

    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        before, after = base.items[kept], arm.items[kept]
        estimate = timing.mean_ratio(before, after, paired=True)
        influences = after / after.mean() - before / before.mean()
        return clustered(estimate, estimate.value + influences, self._groups_of(kept))


def has_negatives(*arms: ArmScores) -> bool:
    return any((arm.pooled.values < 0).any() for arm in arms)


def _positive(by: Estimator, *arms: ArmScores) -> tuple[list[ArmScores], tuple[Caveat, ...]]:
    """Replace each 0, which has no log, with half the smallest positive value, and say so."""
    values, zeros = timing.positive_times([run.values for arm in arms for run in arm.runs])
    if not zeros:
        return list(arms), ()
    each, noun = iter(values), "time" if by.is_timed else "value"
    text = f"{counted(zeros, noun)} of exactly 0 took half the smallest positive {noun}."
    said = public.note(RuleId.UNMEASURED, "zeros-replaced", text, zeros=zeros, noun=noun)
    return [arm.with_values([next(each) for _ in arm.runs]) for arm in arms], (said,)


def noise_of_shift(shift: timing.RunShift | None, *arms: ArmScores) -> Noise:
    """Give the noise floor from the runs' shift. Only identical runs are deterministic."""
    if shift is None:
        return UNMEASURED
    pairs = (pair for arm in arms for pair in pairwise(arm.runs))
    is_same = not shift.floor and all(np.array_equal(a.values, b.values) for a, b in pairs)
    return Noise(shift.floor, 0.0, "deterministic" if is_same else "runs")


def _summary(values: Floats, quantile: float | None) -> float:
    return mean(ordered(values)) if quantile is None else float(np.quantile(values, quantile))


def _check_sign(measure: Measure, unit: str, levels: str) -> Measure:
    """Return the difference, with a caveat if its sign disagrees with the arms' own values."""
    old, new = measure.baseline_value, measure.arm_value
    if measure.estimate is None or old is None or new is None:
        return measure
    if not math.isclose(old, new, rel_tol=1e-12) and measure.estimate.value * (new - old) < 0:
        text = f"The typical {unit} moved one way, and the arms' {levels} the other."
        doubt = public.note(RuleId.VERDICT, f"typical-{unit}-opposed", text)
        measure = replace(measure, doubt=doubt)
    return measure.with_resolvable()


class _OfWorkload(Estimator):
    is_paired = False

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        if not self.bounds:
            base, arm = pooling.on_one_scale(base, arm)
        before, after = base.pooled.values, arm.pooled.values
        if not (fewest := min(before.size, after.size)):
            return Measure(in_logs=self.scores_are_logs, n_trials=0)
        if (measure := self._compared(base, arm)).estimate is None:
            return measure
        old, new = (_summary(values, self.metric.quantile) for values in (before, after))
        measure = replace(measure, n_items=1, n_trials=fewest, baseline_value=old, arm_value=new)
        return pooling.unless_unbalanced(_check_sign(measure, "trial", "values"), base, arm)

    def drift(self, arm: ArmScores) -> floors.Drift | None:
        """Compare the arm's last run with its first. Tails are not tested."""
        if len(arm.runs) < 2 or (self.metric.quantile or 0.5) > 0.5:
            return None
        estimator = self if (arm.pooled.values > 0).all() else replace(self, in_logs=False)
        moved = estimator.difference(arm.only_run(0), arm.only_run(-1)).estimate
        if moved is None or moved.p is None:
            return None
        z = -NormalDist().inv_cdf(max(moved.p, _SMALLEST_P) / 2)
        return floors.Drift(math.copysign(z, moved.value) + 0.0, moved.value)

    def sql(self, query: Query) -> str:
        start = query.trials(on_one_scale=not self.bounds)
        if query.result.method in (ranks.METHOD, ranks.METHOD_IN_TURNS):
            return start + query.median_of_all_pairs()
        return start + query.pooled("trials", self.metric.quantile)

    @abstractmethod
    def _compared(self, base: ArmScores, arm: ArmScores) -> Measure:
        """Estimate the difference between two arms that both have trials."""

    def _compared_in_logs(self, base: ArmScores, arm: ArmScores) -> Measure:
        if has_negatives(base, arm):
            return _NEGATIVE
        (base, arm), zeros = _positive(self, base, arm)
        shift = _run_shift(base.logged, arm.logged)
        estimate = timing.widen(self._ratio(base.pooled.values, arm.pooled.values), shift)
        if self.in_turns and estimate.method == ranks.METHOD:
            old, new = ([run.values for run in side.logged.runs] for side in (base, arm))
            estimate = ranks.shift_in_turns(old, new, estimate)
        noise = noise_of_shift(shift, base, arm)
        return Measure(estimate, noise, in_logs=True, caveats=zeros)

    def _ratio(self, before: Floats, after: Floats) -> Estimate:
        return timing.hodges_lehmann_ratio(before, after)


class WorkloadRatio(_OfWorkload, _InLogs):
    """A workload's times or percentiles."""

    def level(self, arm: ArmScores) -> Measure:
        values, q = arm.pooled.values, self.metric.quantile
        if not values.size:
            return Measure(in_logs=True, n_trials=0)
        if has_negatives(arm):
            return _NEGATIVE
        shift = _run_shift(*self.item_scores(arm))
        noise = noise_of_shift(shift, arm)
        sized = Measure(noise=noise, in_logs=True, n_items=1, n_trials=values.size)
        if shortage := self._shortage(values.size):
            return replace(sized, caveats=shortage)
        level = timing.quantile_level(values, q) if q else t_level(values)
        level = timing.widen_level(level, shift)
        caveats = self._interval_caveats(level)
        return replace(sized, estimate=level, arm_value=level.value, caveats=caveats)

    def _compared(self, base: ArmScores, arm: ArmScores) -> Measure:
        fewest = min(base.pooled.values.size, arm.pooled.values.size)
        if (shortage := self._shortage(fewest)) and not has_negatives(base, arm):
            return Measure(in_logs=True, n_items=1, n_trials=fewest, caveats=shortage)
        measure = self._compared_in_logs(base, arm)
        ties = self._interval_caveats(measure.estimate) if measure.estimate else ()
        return replace(measure, caveats=measure.caveats + ties)

    def _ratio(self, before: Floats, after: Floats) -> Estimate:
        if (q := self.metric.quantile) is None:
            return timing.mean_ratio(before, after, paired=False)
        return timing.tail_ratio(before, after, q) if q > 0.5 else super()._ratio(before, after)


class WorkloadMean(_OfWorkload):
    """A workload's passes, counts or scores. Positive values without a range compare as ratios."""

    def level(self, arm: ArmScores) -> Measure:
        values = arm.pooled.values
        if not values.size:
            return Measure(n_trials=0)
        if self._is_exact(arm):
            estimate, noise = _exact(float(values[0])), DETERMINISTIC
        else:
            estimate = bounded_level(values, *self.bounds) if self.bounds else t_level(values)
            noise = _noise_of_means(arm)
        return Measure(estimate, noise, estimate.value, n_items=1, n_trials=values.size)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        measure = super().difference(base, arm)
        old, new = measure.baseline_value, measure.arm_value
        if old is None or new is None:
            return measure
        return replace(measure, mean_gap=math.log(new / old) if measure.in_logs else new - old)

    def _compared(self, base: ArmScores, arm: ArmScores) -> Measure:
        before, after = base.pooled.values, arm.pooled.values
        if self._is_pass_fail(base, arm):
            counts = (int(before.sum()), before.size, int(after.sum()), after.size)
            return Measure(newcombe(*counts), _noise_of_means(base, arm))
        is_exact, in_logs = self._is_exact(base, arm), self.in_logs
        if in_logs is None:
            in_logs = bool(min(before.min(), after.min()) > 0 and not (self.bounds or is_exact))
        if is_exact:
            gap = math.log(after[0] / before[0]) if in_logs else float(after[0] - before[0])
            return Measure(_exact(gap), DETERMINISTIC, in_logs=in_logs)
        if in_logs:
            return self._compared_in_logs(base, arm)
        shift = _run_shift(base, arm)
        estimate = timing.widen(ranks.hodges_lehmann_shift(before, after), shift)
        return Measure(estimate, noise_of_shift(shift, base, arm))

    def _is_pass_fail(self, *arms: ArmScores) -> bool:
        return self.bounds == (0, 1) and all(np.isin(a.pooled.values, (0, 1)).all() for a in arms)

    def _is_exact(self, *arms: ArmScores) -> bool:
        """Tell whether each arm has a count that is the same in all of its trials.

        A single value in each run is not enough, since it may be a mean with an error of its own.
        """
        is_constant = all(a.counts_by_run.max() > 1 and np.ptp(a.pooled.values) == 0 for a in arms)
        return is_constant and not self._is_pass_fail(*arms)


def _run_shift(*arms: ArmScores) -> timing.RunShift | None:
    medians = ([np.median(run.values) for run in arm.runs if run.values.size] for arm in arms)
    return timing.run_shift([np.array(runs) for runs in medians])


def _noise_of_means(*arms: ArmScores) -> Noise:
    """Take the larger of the floors from runs and from trials, since runs may agree by luck."""
    runs = [[[mean(ordered(run.values))] for run in arm.runs if run.values.size] for arm in arms]
    from_runs = floors.noise_from_runs([np.array(table) for table in runs])
    from_trials = floors.noise_from_repeats([arm.repeat_variances() for arm in arms])
    measured = [noise for noise in (from_runs, from_trials) if noise.floor is not None]
    return max(measured, key=lambda noise: noise.floor or 0.0, default=UNMEASURED)


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value, EXACT, lambda theta: float(theta == value))
