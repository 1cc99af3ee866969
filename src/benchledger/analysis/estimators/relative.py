"""Times and percentiles of many items, paired between arms and compared as ratios."""

import math
from abc import abstractmethod
from dataclasses import replace

import numpy as np

from benchledger.analysis.aligned import Flags
from benchledger.analysis.estimators import logs, pooling
from benchledger.analysis.estimators.base import runs_in_common, scored_by
from benchledger.analysis.estimators.measure import Measure, resolvable
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores
from benchledger.core.notices import caveat
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats import timing
from benchledger.stats.estimate import Estimate, Floats
from benchledger.stats.levels import t_level
from benchledger.stats.noise import UNMEASURED, Noise
from benchledger.stats.paired import clustered
from benchledger.stats.quantiles import independent_size
from benchledger.stats.sample import differences


@caveat(RuleId.VERDICT, public=True)
def typical_item_opposed() -> str:
    return "The typical item moved one way, and the arms' medians the other."


@caveat(RuleId.CLUSTERS, "warn", public=True)
def tail_in_few_groups(statistic: str) -> str:
    return f"The {statistic} rests on too few groups to have an interval."


class _OverItems(logs.InLogs):
    def level(self, arm: ArmScores) -> Measure:
        kept = scored_by(arm)
        if logs.has_negatives(arm):
            return logs.NEGATIVE
        if not kept.any():
            return Measure(in_logs=True)
        (positive,), zeros = logs.positive(self, arm)
        shift, n = _run_shift(kept, positive), int(kept.sum())
        noise = logs.noise_of(shift, arm)
        if shortage := self.shortage(n):
            return Measure(in_logs=True, n_items=n, noise=noise, caveats=shortage)
        values = self._values(arm, positive, kept)
        value = logs.summary(values, self.metric.quantile)
        estimate = logs.shifted(replace(self._level(values, arm, kept), value=value), shift)
        return Measure(
            estimate=estimate,
            in_logs=True,
            n_items=n,
            n_groups=self.count_groups(kept),
            arm_value=value,
            noise=noise,
            caveats=zeros + self._remarks(estimate),
        )

    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        measure = self.bare_difference(base, arm, UNMEASURED)
        estimate, kept = measure.estimate, scored_by(base, arm)
        if estimate is None:
            return measure
        arms = pooling.on_one_scale(base, arm)
        positives, zeros = logs.positive(self, *arms)
        old, new = (
            logs.summary(self._values(measured, positive, kept), self.metric.quantile)
            for measured, positive in zip(arms, positives, strict=True)
        )
        return replace(
            measure,
            n_groups=self.count_groups(kept),
            baseline_value=old,
            arm_value=new,
            resolvable=resolvable(estimate, measure.noise),
            doubt=typical_item_opposed() if logs.are_opposed(estimate, old, new) else None,
            caveats=zeros + self._remarks(estimate),
        )

    def bare_difference(self, base: ArmScores, arm: ArmScores, noise: Noise) -> Measure:
        base, arm = pooling.on_one_scale(base, arm)
        kept = scored_by(base, arm)
        if logs.has_negatives(base, arm):
            return logs.NEGATIVE
        if not kept.any():
            return Measure(in_logs=True)
        (before, after), _ = logs.positive(self, base, arm)
        shift, n = _run_shift(kept, before, after), int(kept.sum())
        noise = logs.noise_of(shift, base, arm)
        if shortage := self.shortage(n):
            return Measure(in_logs=True, n_items=n, noise=noise, caveats=shortage)
        estimate = timing.widen(self._ratio(before, after, kept), shift)
        return Measure(estimate=estimate, in_logs=True, n_items=n, noise=noise)

    @abstractmethod
    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        """Estimate the log ratio of two arms whose values are all positive."""

    def _values(self, measured: ArmScores, positive: ArmScores, kept: Flags) -> Floats:
        """Give the values that an arm's level summarises. `measured` still has its zeros."""
        return measured.items[kept]

    def _level(self, values: Floats, arm: ArmScores, kept: Flags) -> Estimate:
        return timing.quantile_level(self._independent(values, arm.items[kept], kept), self._q)

    def _remarks(self, estimate: Estimate) -> tuple[Caveat, ...]:
        return self.ties(estimate)

    def _independent(self, values: Floats, by_item: Floats, kept: Flags) -> Floats:
        """Thin the values evenly, since an item's repeats and a cluster's items tend to agree."""
        groups = self.groups_of(kept)
        size = by_item.size if groups is None else independent_size(by_item, groups, self._q)
        return values if size == values.size else np.quantile(values, np.linspace(0, 1, size))

    @property
    def _q(self) -> float:
        return self.metric.quantile or 0.5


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
        estimate = timing.paired_median_ratio(self._independent(log_ratios, log_ratios, kept))
        if self.groups is None:
            return estimate
        return replace(estimate, value=timing.paired_median_ratio(log_ratios).value)


class Tail(_OverItems):
    """A p95 or p99 of all trials. Averaging an item's repeats first would trim the tail."""

    def sql(self, query: Query) -> str:
        rows = "trials" if query.is_level else query.paired_trials
        return query.trials(on_one_scale=True) + query.pooled(rows, self._q)

    def _values(self, measured: ArmScores, positive: ArmScores, kept: Flags) -> Floats:
        return measured.pooled.values[kept[measured.pooled.places]]

    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        before, after, q = self._values(base, base, kept), self._values(arm, arm, kept), self._q
        estimate = timing.tail_ratio(
            self._independent(before, base.items[kept], kept),
            self._independent(after, arm.items[kept], kept),
            q,
        )
        return replace(estimate, value=math.log(np.quantile(after, q) / np.quantile(before, q)))

    def _remarks(self, estimate: Estimate) -> tuple[Caveat, ...]:
        if estimate.low is None:
            return (tail_in_few_groups(self.metric.statistic),)
        return self.ties(estimate)


class MeanTime(_OverItems):
    """The mean of times. A difference is the ratio of the arms' means."""

    def sql(self, query: Query) -> str:
        start = query.trials(on_one_scale=True)
        if query.is_level:
            return start + query.paired("x", query.mean)
        return start + query.paired(query.positive, "avg(new.x) / avg(old.x) - 1")

    def _level(self, values: Floats, arm: ArmScores, kept: Flags) -> Estimate:
        estimate, groups = t_level(values), self.groups_of(kept)
        return estimate if groups is None else clustered(estimate, values, groups)

    def _ratio(self, base: ArmScores, arm: ArmScores, kept: Flags) -> Estimate:
        before, after, groups = base.items[kept], arm.items[kept], self.groups_of(kept)
        estimate = timing.mean_ratio(before, after, paired=True)
        pulls = after / after.mean() - before / before.mean()
        return estimate if groups is None else clustered(estimate, estimate.value + pulls, groups)


def _run_shift(kept: Flags, *arms: ArmScores) -> timing.RunShift | None:
    if all(len(arm.runs) < 2 for arm in arms):
        return None
    tables = runs_in_common(kept, *(arm.logged for arm in arms))
    if not tables[0].size:
        return None
    return timing.run_shift([np.median(table, axis=1) for table in tables])
