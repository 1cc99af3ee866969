"""Estimates one fixed workload, repeated. The trials are the sample, and the arms are unpaired."""

import math
from abc import abstractmethod
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import pooling, timings
from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.measure import EXACT, Measure, resolvable
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.core.rule_ids import RuleId
from benchledger.stats import noise as floors
from benchledger.stats import quantiles, ranks, timing
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.levels import bounded_level, t_level
from benchledger.stats.noise import DETERMINISTIC, Noise
from benchledger.stats.sample import mean, ordered
from benchledger.stats.unpaired import newcombe

_SMALLEST_P = 1e-300


class _OfWorkload(Estimator):
    is_paired = False

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        if not self.bounds:
            base, arm = pooling.on_one_scale(base, arm)
        before, after = base.pooled.values, arm.pooled.values
        if not (fewest := min(before.size, after.size)):
            return Measure(in_logs=self.scores_are_logs, n_trials=0)
        measure = self._compared(base, arm)
        if (estimate := measure.estimate) is None:
            return measure
        old, new = (timings.summary(values, self.metric.quantile) for values in (before, after))
        measure = replace(measure, n_items=1, n_trials=fewest, baseline_value=old, arm_value=new)
        text = "The typical trial moved one way, and the arms' values the other."
        opposed = public.note(RuleId.VERDICT, "typical-trial-opposed", text)
        doubt = opposed if timings.is_opposed(measure) else None
        measure = replace(measure, resolvable=resolvable(estimate, measure.noise), doubt=doubt)
        return pooling.unless_unbalanced(measure, base, arm)

    def drift(self, arm: ArmScores) -> floors.Drift | None:
        if len(arm.runs) < 2:
            return None
        moved = self.difference(arm.only_run(0), arm.only_run(-1)).estimate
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
        if timings.has_negatives(base, arm):
            return timings.NEGATIVE
        (base, arm), zeros = timings.positive(self, base, arm)
        shift = _run_shift(base.logged, arm.logged)
        estimate = timing.widen(self._ratio(base.pooled.values, arm.pooled.values), shift)
        if self.in_turns and estimate.method == ranks.METHOD:
            old, new = ([run.values for run in side.logged.runs] for side in (base, arm))
            estimate = ranks.shift_in_turns(old, new, estimate)
        noise = timings.noise_of_shift(shift, base, arm)
        return Measure(estimate, noise, in_logs=True, caveats=zeros)

    def _ratio(self, before: Floats, after: Floats) -> Estimate:
        return timing.hodges_lehmann_ratio(before, after)


class WorkloadRatio(_OfWorkload, timings.InLogs):
    """A workload's times or percentiles."""

    def level(self, arm: ArmScores) -> Measure:
        values, q = arm.pooled.values, self.metric.quantile
        if not values.size:
            return Measure(in_logs=True, n_trials=0)
        if timings.has_negatives(arm):
            return timings.NEGATIVE
        shift = _run_shift(*self.item_scores(arm))
        noise = timings.noise_of_shift(shift, arm)
        sized = Measure(noise=noise, in_logs=True, n_items=1, n_trials=values.size)
        if shortage := self._shortage(values.size):
            return replace(sized, caveats=shortage)
        level = quantiles.quantile_level(values, q) if q else t_level(values)
        level = timing.widen_level(level, shift)
        caveats = self._interval_caveats(level)
        return replace(sized, estimate=level, arm_value=level.value, caveats=caveats)

    def drift(self, arm: ArmScores) -> floors.Drift | None:
        return None if self._q > 0.5 else super().drift(arm)

    def _compared(self, base: ArmScores, arm: ArmScores) -> Measure:
        fewest = min(base.pooled.values.size, arm.pooled.values.size)
        if (shortage := self._shortage(fewest)) and not timings.has_negatives(base, arm):
            return Measure(in_logs=True, n_items=1, n_trials=fewest, caveats=shortage)
        measure = self._compared_in_logs(base, arm)
        ties = self._interval_caveats(measure.estimate) if measure.estimate else ()
        return replace(measure, caveats=measure.caveats + ties)

    def _ratio(self, before: Floats, after: Floats) -> Estimate:
        if (q := self.metric.quantile) is None:
            return timing.mean_ratio(before, after, paired=False)
        return quantiles.tail_ratio(before, after, q) if q > 0.5 else super()._ratio(before, after)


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

    def drift(self, arm: ArmScores) -> floors.Drift | None:
        has_logs = (arm.pooled.values > 0).all()
        return _OfWorkload.drift(self if has_logs else replace(self, in_logs=False), arm)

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
        return Measure(estimate, timings.noise_of_shift(shift, base, arm))

    def _is_pass_fail(self, *arms: ArmScores) -> bool:
        return self.bounds == (0, 1) and all(np.isin(a.pooled.values, (0, 1)).all() for a in arms)

    def _is_exact(self, *arms: ArmScores) -> bool:
        """Tell whether each arm has a count that is the same in all of its trials.

        One value a run does not show that: it may be a score over items, which has its own error.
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
    return max(measured, key=lambda noise: noise.floor or 0.0, default=floors.UNMEASURED)


def _exact(value: float) -> Estimate:
    return Estimate(value, value, value, EXACT, lambda theta: float(theta == value))
