"""Estimates metrics of a whole set: what all of them share, and ratios of sums.

Each turns itself into one score for every trial, whose mean is the metric. The noise floor, drift,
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
from benchledger.analysis.estimators.base import (
    Estimator,
    noise_of_scores,
    runs_in_common,
    scored_by,
)
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.timings import has_negatives, noise_of_shift
from benchledger.analysis.scores import ArmScores, Inputs
from benchledger.core.result import Caveat, Confusion
from benchledger.core.rule_ids import RuleId
from benchledger.spec.experiment import Experiment
from benchledger.stats import timing
from benchledger.stats.classes import SHARES, rate_level
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, union, within
from benchledger.stats.noise import Noise
from benchledger.stats.paired import MIN_CLUSTERS, clustered, score_difference
from benchledger.stats.ratios import FEWEST_DENOMINATORS, jackknife, out_of_logs
from benchledger.stats.sample import differences, sums_by, total


@dataclass(frozen=True)
class Scored:
    """One arm on the items that are compared."""

    trials: ArmScores
    """The formula's inputs."""
    value: float
    scores: ArmScores
    """Their mean over items is the value, or its log."""
    range: Bounds | None = None
    """The least and greatest score that an item could have."""


class OfWholeSet(Estimator):
    has_floor_from_repeats = True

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
        (old, new), noise = found, noise or self._noise(kept, found)
        d = differences(old.scores.items[kept], new.scores.items[kept])
        change = math.log(new.value / old.value) if in_logs else new.value - old.value
        estimate = self._change(found, kept, d, noise.run_variance, in_logs)
        is_tied = math.isclose(old.value, new.value, rel_tol=1e-13)
        estimate = replace(estimate, value=0.0 if is_tied else change)
        if self.span and not in_logs:
            estimate = within(estimate, (-self.span, self.span))
        measure = Measure(estimate, noise, new.value, old.value, in_logs, doubt=self._doubt(*found))
        return sizing.with_power(self._counted(measure, kept), d, self._largest_change(old, new))

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        found = self._score(list(arms), bool(self.in_logs))
        return [] if isinstance(found, Measure) else [scored.scores for scored in found]

    def bounds_of_scores(self, *arms: ArmScores) -> Bounds | None:
        found = self._score(list(arms), in_logs=False)
        ends = [] if isinstance(found, Measure) else [e for each in found for e in each.range or ()]
        return (min(ends), max(ends)) if ends else None

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        found = self._score([base, arm], measure.in_logs)
        assert not isinstance(found, Measure)
        (old, new), span = found, self._largest_change(*found)
        return sizing.from_items(old.scores, new.scores, measure, effect, span, None)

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

    def _change(
        self, arms: list[Scored], kept: Flags, d: Floats, extra: float, in_logs: bool
    ) -> Estimate:
        """Put an interval on the mean of `d`. `extra` is the variance that whole runs add."""
        span = max(self._largest_change(*arms) or 0.0, float(abs(d).max()))
        return clustered(score_difference(d, span, extra), d, self._groups_of(kept), extra, span)

    def _largest_change(self, old: Scored, new: Scored) -> float | None:
        """Give the most that one item's score could differ by. None if there is no limit."""
        return None

    def _doubt(self, old: Scored, new: Scored) -> Caveat | None:
        return None

    def _in_logs(self, *arms: ArmScores) -> bool:
        return False

    def _noise(self, kept: Flags, arms: list[Scored]) -> Noise:
        return noise_of_scores(kept, *(arm.scores for arm in arms))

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
        pulls = a - a.sum() / (b.sum() or 1) * b
        extreme = pulls.argmax() if score > 0 else pulls.argmin()
        return np.repeat(self._seen[:, [extreme]], items.size, axis=1)

    def extremes(self, seen: list[Floats]) -> tuple[float, float]:
        """Give only signs: a gap copies the trial that pulls the ratio furthest down, or up."""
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

    def level(self, arm: ArmScores) -> Measure:
        return self._explained(super().level(arm), arm)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        known = noise if self.has_floor_from_repeats else None
        return self._explained(super().difference(base, arm, known), base, arm)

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
        if not self._can_be_logged(arm.trials):
            return self._jackknife(arm.value, [arm], kept)
        in_logs = self._jackknife(math.log(arm.value), [arm], kept, in_logs=True)
        return out_of_logs(in_logs, arm.value)

    def _change(
        self, arms: list[Scored], kept: Flags, d: Floats, extra: float, in_logs: bool
    ) -> Estimate:
        old, new = (arm.value for arm in arms)
        change = math.log(new / old) if in_logs else new - old
        return self._jackknife(change, arms, kept, extra, in_logs)

    def _jackknife(
        self, value: float, arms: list[Scored], kept: Flags, extra: float = 0, in_logs: bool = False
    ) -> Estimate:
        by_item = [(a.items[kept], b.items[kept]) for a, b in (self._terms(x.trials) for x in arms)]
        if any(np.count_nonzero(b) < FEWEST_DENOMINATORS for _, b in by_item):
            return Estimate(value, None, None, "jackknife")
        estimate = jackknife(value, by_item, in_logs=in_logs, run_variance=extra)
        if (groups := self._groups_of(kept)) is None or np.unique(groups).size < MIN_CLUSTERS:
            return estimate
        group_of = np.unique(groups, return_inverse=True)[1]
        by_group = [(sums_by(group_of, a), sums_by(group_of, b)) for a, b in by_item]
        clusters = jackknife(value, by_group, in_logs=in_logs, run_variance=extra)
        return replace(union(estimate, clusters), method="jackknife+cluster")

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

    def _explained(self, measure: Measure, *arms: ArmScores) -> Measure:
        """Add a caveat if too few items in the denominator are why there is no interval."""
        if measure.estimate is None or measure.estimate.low is not None:
            return measure
        if min((self._terms(arm)[1].items > 0).sum() for arm in arms) >= FEWEST_DENOMINATORS:
            return measure
        text = f"{self.name} needs {FEWEST_DENOMINATORS} items in its denominator for an interval."
        said = public.note(RuleId.VERDICT, "few-denominators", text, metric=self.name)
        return replace(measure, caveats=(said,))


class TimeRatio(Ratio):
    """A ratio with a time in it, such as tokens a second. Whole runs shift, as for any timing."""

    is_timed = True
    allows_for_run_shifts = True
    has_floor_from_repeats = False
    sample_sizes = Estimator.sample_sizes

    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        level = super()._level(arm, kept)
        if not self._in_logs(arm.trials):
            return level
        return timing.widen_level(level, _shift(kept, [arm]))

    def _change(
        self, arms: list[Scored], kept: Flags, d: Floats, extra: float, in_logs: bool
    ) -> Estimate:
        return timing.widen(super()._change(arms, kept, d, extra, in_logs), _shift(kept, arms))

    def _noise(self, kept: Flags, arms: list[Scored]) -> Noise:
        return noise_of_shift(_shift(kept, arms), *(arm.trials for arm in arms))


def _shift(kept: Flags, arms: list[Scored]) -> timing.RunShift | None:
    tables = runs_in_common(kept, *(arm.scores for arm in arms))
    return timing.run_shift([table.mean(axis=1) for table in tables]) if tables[0].size else None


class _CountInputs(Inputs):
    """Each trial's true positives, false positives and false negatives."""

    def fill(self, items: Ints, partial: Floats, score: float) -> Floats:
        """Make a wrong answer miss all that the item holds, and report as many things falsely."""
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
        by_item = self._jackknife(arm.value, [arm], kept)
        return union(by_item, rate_level(self.function, tp, tp + fp, tp + fn))
