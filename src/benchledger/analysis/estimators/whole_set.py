"""Estimates metrics of a whole set: what all of them share, and ratios of sums.

Each metric is converted to one score per trial, whose mean is the metric. The noise floor, drift,
clusters, ranks and power then work as they do for a mean.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from benchledger.analysis.aligned import Flags, RunRows
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import sizing, sql
from benchledger.analysis.estimators.base import Estimator, runs_in_common, scored_by
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sizing import Option
from benchledger.analysis.estimators.timings import has_negatives, noise_of_shift
from benchledger.analysis.scores import ArmScores, Inputs
from benchledger.core.result import Caveat, Confusion
from benchledger.core.rule_ids import RuleId
from benchledger.spec.experiment import Experiment
from benchledger.stats import timing
from benchledger.stats.classes import SHARES, rate_level
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, union, within
from benchledger.stats.noise import Noise
from benchledger.stats.paired import clustered, score_difference
from benchledger.stats.ratios import Terms, jackknife, out_of_logs
from benchledger.stats.sample import differences, total


@dataclass(frozen=True)
class Scored:
    """One arm on the items that are compared."""

    trials: ArmScores
    """The formula's inputs."""
    value: float
    scores: ArmScores
    """A score for each trial. Their mean over items is the value, or its log."""
    range: Bounds | None = None
    """The least and greatest score that an item could have."""


class OfWholeSet(Estimator):
    def level(self, arm: ArmScores) -> Measure:
        kept, in_logs = arm.is_scored, self._in_logs(arm)
        if isinstance(found := self._score([arm], in_logs), Measure):
            return found
        estimate, noise = within(self._level(found[0], kept), self.bounds), self._noise(kept, found)
        return self._counted(Measure(estimate, noise, found[0].value, in_logs=in_logs), kept)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        kept, in_logs = scored_by(base, arm), self._in_logs(base, arm)
        if isinstance(found := self._score([base, arm], in_logs), Measure):
            return found
        if noise is None or self.allows_for_run_shifts:
            noise = self._noise(kept, found)
        old, new = found
        d = differences(old.scores.items[kept], new.scores.items[kept])
        change = math.log(new.value / old.value) if in_logs else new.value - old.value
        estimate = replace(self, in_logs=in_logs)._change(found, change, kept, noise.run_variance)
        is_tied = math.isclose(old.value, new.value, rel_tol=1e-13)
        estimate = replace(estimate, value=0.0 if is_tied else change)
        estimate = within(estimate, None if in_logs else self.bounds_of_change)
        measure = Measure(estimate, noise, new.value, old.value, in_logs, doubt=self._doubt(*found))
        return sizing.with_power(self._counted(measure, kept), d, self._largest_change(old, new))

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        found = self._score(list(arms), bool(self.in_logs))
        return [] if isinstance(found, Measure) else [scored.scores for scored in found]

    def bounds_of_scores(self, *arms: ArmScores) -> Bounds | None:
        found = self._score(list(arms), in_logs=False)
        ends = [] if isinstance(found, Measure) else [e for each in found for e in each.range or ()]
        return (min(ends), max(ends)) if ends else None

    def sample_sizes(self, arms: list[ArmScores], measure: Measure, size: float) -> list[Option]:
        found = self._score(arms, measure.in_logs)
        assert not isinstance(found, Measure)
        scores, span = [each.scores for each in found], self._largest_change(*found)
        return sizing.from_items(scores, measure, size, span, None)

    def _score(self, arms: list[ArmScores], in_logs: bool) -> list[Scored] | Measure:
        """Score each arm on the items that all of them have, or say why one has no value."""
        if not (kept := scored_by(*arms)).any():
            return Measure(in_logs=in_logs)
        found = [self._scored(arm.within(kept), in_logs) for arm in arms]
        if why_not := tuple(each for each in found if isinstance(each, Caveat)):
            return Measure(in_logs=in_logs, n_items=int(kept.sum()), caveats=why_not)
        return [each for each in found if isinstance(each, Scored)]

    @abstractmethod
    def _scored(self, trials: ArmScores, in_logs: bool) -> Scored | Caveat:
        """Compute the metric and each trial's score, or say why the metric is undefined."""

    @abstractmethod
    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        """Put an interval on one arm's value."""

    def _change(self, arms: list[Scored], change: float, kept: Flags, extra: float) -> Estimate:
        """Put an interval on the change. `extra` is the variance that whole runs add."""
        d = differences(*(arm.scores.items[kept] for arm in arms))
        span = max(self._largest_change(*arms) or 0.0, float(abs(d).max()))
        estimate = score_difference(d, span, extra)
        return clustered(estimate, d, self._groups_of(kept), (-span, span), extra)

    def _largest_change(self, old: Scored, new: Scored) -> float | None:
        """Give the most that one item's score could differ by. None if there is no limit."""
        return None

    def _doubt(self, old: Scored, new: Scored) -> Caveat | None:
        return None

    def _in_logs(self, *arms: ArmScores) -> bool:
        return False

    def _noise(self, kept: Flags, arms: list[Scored]) -> Noise:
        return self.noise_of(kept, *(arm.scores for arm in arms))

    def _undefined(self, code: str, why: str) -> Caveat:
        text = f"{self.name} is undefined, because {why}."
        return public.block(RuleId.UNMEASURED, code, text, metric=self.name)


def _free_input(experiment: Experiment, name: str) -> int | None:
    """Say which of A and B counts as 0 in an errored trial that reports only the other.

    A trial that broke after spending money solved nothing, and its cost still counts.
    """
    if experiment.errors == "exclude":
        return None
    return {"lower": 1, "higher": 0}.get(experiment.metrics[name].direction or "")


class _RatioInputs(Inputs):
    """Each trial's numerator and denominator."""

    def read(self, run: RunRows) -> Floats:
        values = super().read(run)
        if (free := _free_input(self.aligned.experiment, self.name)) is not None:
            values[free, run.errored & np.isnan(values[free]) & ~np.isnan(values[1 - free])] = 0
        return values

    def fill(self, items: Ints, partial: Floats, score: float) -> Floats:
        if self.metric.bounds:
            weights = np.where(np.isnan(partial[1]), self._largest[items], partial[1])
            return np.array([score * weights, weights])
        a, b = self._seen
        influences = a - a.sum() / (b.sum() or 1) * b
        extreme = influences.argmax() if score > 0 else influences.argmin()
        return np.repeat(self._seen[:, [extreme]], items.size, axis=1)

    def extremes(self, seen: list[Floats]) -> tuple[float, float]:
        """Give only the directions, since `fill` copies the trial that moves the ratio the most."""
        return -math.inf, math.inf

    @cached_property
    def _largest(self) -> Floats:
        """Each item's largest denominator in any run, or 1 if no run has one."""
        return np.nan_to_num(self.largest_by_item(lambda run: self.of(run)[1]), nan=1.0)

    @cached_property
    def _seen(self) -> Floats:
        values = np.concatenate([self.of(run) for run in self.aligned.runs], axis=1)
        values = values[:, ~np.isnan(values).any(axis=0)]
        return values[:, np.lexsort(values)]


class Ratio(OfWholeSet):
    """The sum of A over the sum of B. Costs and times are compared as ratios, in logs."""

    inputs_type: ClassVar[type[Inputs]] = _RatioInputs
    _counts: ClassVar[slice] = slice(1, None)
    """Which of the formula's columns cannot be negative."""

    def outcomes(self, arm: ArmScores) -> Floats:
        if not arm.runs:
            return np.full(arm.size, np.nan)
        a, b = (terms.items for terms in self._terms(arm))
        return np.asarray(np.divide(a, b, out=np.full(a.size, np.nan), where=b > 0))

    def sql(self, query: sql.Query) -> str:
        inputs = [sql.number(column) for column in self.metric.columns(self.name)]
        if query.has_errors and (free := _free_input(self.experiment, self.name)) is not None:
            inputs[free] = sql.if_errored(inputs[free], "0", f"{inputs[1 - free]} NOTNULL")
        if query.errors_score is not None:
            weight = f"coalesce({inputs[1]}, {query.largest_of_item(inputs[1])}, 1)"
            inputs = sql.unless_failed(inputs, [f"{query.errors_score!r} * {weight}", weight])
        return query.of_whole_set({"x": inputs[0], "y": inputs[1]}, "sum(w * x) / sum(w * y)")

    def _terms(self, trials: ArmScores) -> list[ArmScores]:
        """Split the inputs into what each trial adds to the numerator and to the denominator."""
        return trials.columns

    def _scored(self, trials: ArmScores, in_logs: bool) -> Scored | Caveat:
        if has_negatives(*trials.columns[self._counts]):
            return self._undefined("negative-count", "a count or a denominator in it is negative")
        (a, b), name = self._terms(trials), self.name
        numerator, denominator = (total(terms.items[trials.is_scored]) for terms in (a, b))
        if not denominator or (in_logs and numerator <= 0):
            return self._undefined("empty-denominator", "its denominator is 0")
        value, mean_b = numerator / denominator, denominator / trials.is_scored.sum()
        if self.bounds and not self.bounds[0] - 1e-9 <= value <= self.bounds[1] + 1e-9:
            text = f"{name} is {value:.4g}, outside its `range`. Correct or remove the range."
            fields = {"metric": name, "value": value}
            return public.block(RuleId.UNMEASURED, "ratio-out-of-range", text, **fields)
        centre, scale = (math.log(value), value * mean_b) if in_logs else (value, mean_b)
        pairs = zip(a.runs, b.runs, strict=True)
        scores = [centre + (x.values - value * y.values) / scale for x, y in pairs]
        return Scored(trials, value, trials.with_values(scores))

    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        """Work in logs where that is possible, since a ratio of positive sums is skewed."""
        sums, groups = self._sums([arm]), self._groups_of(kept)
        if not self._can_be_logged(arm.trials):
            return jackknife(arm.value, sums, groups)
        return out_of_logs(jackknife(math.log(arm.value), sums, groups, in_logs=True), arm.value)

    def _change(self, arms: list[Scored], change: float, kept: Flags, extra: float) -> Estimate:
        return jackknife(change, self._sums(arms), self._groups_of(kept), bool(self.in_logs), extra)

    def _sums(self, arms: list[Scored]) -> list[Terms]:
        by_trial = (self._terms(arm.trials) for arm in arms)
        return [(a.items[a.is_scored], b.items[b.is_scored]) for a, b in by_trial]

    def _in_logs(self, *arms: ArmScores) -> bool:
        if self.in_logs is not None:
            return self.in_logs
        names = (self.name, *self.metric.columns(self.name))
        is_relative = self.is_timed or any(map(self.experiment.is_in_dollars, names))
        return is_relative and all(self._can_be_logged(arm) for arm in arms if arm.runs)

    def _can_be_logged(self, trials: ArmScores) -> bool:
        """Tell whether the numerator stays positive whichever item is left out."""
        a = self._terms(trials)[0]
        return not has_negatives(a) and int((a.items > 0).sum()) > 1


class TimeRatio(Ratio):
    """A ratio with a time in it, such as tokens a second. Whole runs shift, as for any timing."""

    is_timed = True
    allows_for_run_shifts = True
    sample_sizes = Estimator.sample_sizes

    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        level = super()._level(arm, kept)
        if not self._in_logs(arm.trials):
            return level
        return timing.widen_level(level, _shift(kept, [arm]))

    def _change(self, arms: list[Scored], change: float, kept: Flags, extra: float) -> Estimate:
        return timing.widen(super()._change(arms, change, kept, extra), _shift(kept, arms))

    def _noise(self, kept: Flags, arms: list[Scored]) -> Noise:
        return noise_of_shift(_shift(kept, arms), *(arm.trials for arm in arms))


def _shift(kept: Flags, arms: list[Scored]) -> timing.RunShift | None:
    tables = runs_in_common(kept, *(arm.scores for arm in arms))
    return timing.run_shift([table.mean(axis=1) for table in tables]) if tables[0].size else None


class _CountInputs(Inputs):
    """Each trial's true positives, false positives and false negatives."""

    def fill(self, items: Ints, partial: Floats, score: float) -> Floats:
        """Fill a wrong answer as missing all of the item's targets, with as many false hits."""
        wanted, none = self._wanted[items], np.zeros(items.size)
        return np.array([wanted, none, none] if score == 1 else [none, wanted.clip(min=1), wanted])

    @cached_property
    def _wanted(self) -> Floats:
        return np.nan_to_num(self.largest_by_item(lambda r: self.of(r)[0] + self.of(r)[2]), nan=1.0)


class CountRate(Ratio):
    """Precision, recall or F1 of counts that are summed over the items."""

    inputs_type = _CountInputs
    _counts = slice(None)

    def confusion(self, arm: ArmScores, inputs: Inputs) -> tuple[Confusion, ...]:
        tp, fp, fn = (total(column.items[arm.is_scored]) for column in arm.columns)
        return (Confusion(tp=tp, fp=fp, fn=fn),)

    def sql(self, query: sql.Query) -> str:
        counts = [sql.number(column) for column in self.metric.columns(self.name)]
        if query.errors_score is not None:
            wanted = f"coalesce({query.largest_of_item(f'{counts[0]} + {counts[2]}')}, 1)"
            counts = sql.unless_failed(counts, ["0", f"greatest({wanted}, 1)", wanted])
        of_fp, of_fn = SHARES[self.function]
        hits = f"{of_fp + of_fn} * x"
        value = f"sum(w * {hits}) / sum(w * ({hits} + {of_fp} * fp + {of_fn} * fn))"
        return query.of_whole_set(dict(zip(("x", "fp", "fn"), counts, strict=True)), value)

    def _terms(self, trials: ArmScores) -> list[ArmScores]:
        of_fp, of_fn = SHARES[self.function]
        hits = [(of_fp + of_fn) * run.values[0] for run in trials.runs]
        misses = [of_fp * run.values[1] + of_fn * run.values[2] for run in trials.runs]
        return [trials.with_values(hits), trials.with_values([*map(np.add, hits, misses)])]

    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        """Add Wilson's interval, which keeps a width where every item was right."""
        tp, fp, fn = (total(column.items[kept]) for column in arm.trials.columns)
        by_item = jackknife(arm.value, self._sums([arm]), self._groups_of(kept))
        return union(by_item, rate_level(self.function, tp, tp + fp, tp + fn))
