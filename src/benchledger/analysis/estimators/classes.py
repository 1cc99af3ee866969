"""Metrics of a classifier: precision, recall, F1, macro-F1 and AUC."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from benchledger.analysis.aligned import Flags, RunRows
from benchledger.analysis.estimators import sql
from benchledger.analysis.estimators.base import flips
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.estimators.whole_set import OfWholeSet, Scored
from benchledger.analysis.scores import ArmScores, Inputs
from benchledger.core.notices import Some, caveat, some
from benchledger.core.result import Caveat, Confusion
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import natural_order
from benchledger.spec.formula import class_name
from benchledger.stats import classes as stats
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, union
from benchledger.stats.levels import t_level
from benchledger.stats.sample import differences, sums_by

_FAR = 1e300
"""A score that ranks beyond every real one."""


@caveat(RuleId.UNMEASURED, "block", private=["classes"])
def positive_class_unknown(metric: str, classes: Some) -> str:
    among = f" The classes are {classes}." if classes.first else ""
    return (
        f"{metric} needs to know which class is the positive one.{among} Name it with "
        "`--positive VALUE`, or `positive: VALUE` on the metric. `macro_f1` takes all classes."
    )


@caveat(RuleId.UNMEASURED, "block", private=["classes"])
def positive_class_absent(metric: str, classes: Some) -> str:
    among = f" The classes are {classes}." if classes.first else ""
    return f"No item has the class that {metric} names as positive.{among}"


@caveat(RuleId.VERDICT, "warn", private=["labels"])
def predictions_not_classes(metric: str, labels: Some) -> str:
    which = f": {labels}" if labels.first else ""
    return (
        f"Some predictions in {metric} are the class of no item{which}. Check their spelling, "
        "or give such trials the status `error` so that they count as wrong."
    )


@caveat(RuleId.VERDICT, "warn", public=True)
def classes_disagree(column: str) -> str:
    return f"The runs disagree about the true class of some items, in {column}."


@caveat(RuleId.UNMEASURED, "block", public=True)
def class_missing(metric: str, function: str) -> str:
    lack = {
        "precision": "no item is predicted to be positive",
        "recall": "no item is positive",
        "auc": "it needs both a positive and a negative item in each run",
    }
    return f"{metric} is undefined, because {lack.get(function, 'nothing is positive')}."


@caveat(RuleId.VERDICT, public=True)
def class_sets_differ(metric: str) -> str:
    return f"The arms average {metric} over different classes, so no change is concluded."


class _ClassInputs(Inputs):
    """Each trial's prediction and its actual class, as numbers.

    With a positive class, that is 1 and any other 0. Otherwise the classes count from 1.
    """

    def read(self, run: RunRows) -> Floats:
        predicted, actual = self.metric.columns(self.name)
        values = np.array([self._prediction(run, predicted), self._coded(run.trials[actual])])
        values[1] = np.where(np.isnan(values[1]), self._known[run.item], values[1])
        values[:, run.skipped] = np.nan
        return values

    def fill(self, items: Ints, partial: Floats, score: float) -> Floats:
        actual = np.where(np.isnan(partial[1]), self._known[items], partial[1])
        return np.array([self._filled(actual, is_right=score == 1), actual])

    @cached_property
    def caveats(self) -> tuple[Caveat, ...]:
        columns = self.metric.columns(self.name)
        actual, every = self._classes_in(columns[1]), self._every_class
        if self.metric.positive is None and self._has_positive:
            if len(every) > 2 or ("1" not in every and not every <= {"0"}):
                return (positive_class_unknown(self.name, some(self.classes)),)
        elif self._has_positive and actual and self.metric.positive_class not in every:
            return (positive_class_absent(self.name, some(self.classes)),)
        found = []
        if len(actual) > 1 and (strays := sorted(every - actual, key=natural_order)):
            found.append(predictions_not_classes(self.name, some(strays)))
        if columns[1] in self.tags.varying and np.any(self._spread_of_actual > 0):
            # The AUC of a model's confidence is rightly against that model's own correctness.
            found.append(
                classes_disagree(columns[1]).at(
                    "warn" if self._spellings.keys() >= {*columns} else "note"
                )
            )
        return tuple(found)

    @cached_property
    def classes(self) -> list[str]:
        return sorted(self._every_class, key=natural_order)

    def _prediction(self, run: RunRows, column: str) -> Floats:
        return self._coded(run.trials[column])

    def _filled(self, actual: Floats, *, is_right: bool) -> Floats:
        return actual if is_right else (1 - actual) * self._has_positive

    @property
    def _has_positive(self) -> bool:
        return bool(self.metric.parsed and self.metric.parsed.has_positive_class)

    @cached_property
    def _known(self) -> Floats:
        """Each item's actual class, where that does not depend on the run."""
        fixed = self.tags.fixed.get(self.metric.columns(self.name)[1])
        return np.full(self.aligned.size, np.nan) if fixed is None else self._coded(fixed)

    @property
    def _spread_of_actual(self) -> Floats:
        most = self.largest_by_item(lambda run: self.of(run)[1])
        return most + self.largest_by_item(lambda run: -self.of(run)[1])

    @cached_property
    def _spellings(self) -> dict[str, dict[str, str]]:
        """For each column of labels, the class that each of its values stands for."""
        assert self.metric.parsed
        found = {}
        for column in self.metric.parsed.labels:
            series = [run.trials[column] for run in self.aligned.runs]
            series += [self.tags.fixed[column]] if column in self.tags.fixed else []
            labels = {v for each in series for v in each.unique().drop_nulls().cast(pl.String)}
            found[column] = {label: class_name(label) for label in labels}
        return found

    def _classes_in(self, column: str) -> set[str]:
        return set(self._spellings[column].values())

    @cached_property
    def _every_class(self) -> set[str]:
        return {name for column in self._spellings for name in self._classes_in(column)}

    @cached_property
    def _codes(self) -> dict[str, float]:
        codes = {name: float(n) for n, name in enumerate(self.classes, 1)}
        if self._has_positive:
            codes = {name: float(name == self.metric.positive_class) for name in codes}
        return {k: codes[name] for each in self._spellings.values() for k, name in each.items()}

    def _coded(self, labels: pl.Series) -> Floats:
        if not self._codes:
            return np.full(len(labels), np.nan)
        coded = labels.cast(pl.String).replace_strict(self._codes, return_dtype=pl.Float64)
        return coded.to_numpy()


class _OfClasses(OfWholeSet):
    def sql(self, query: Query) -> str:
        first, actual = self.metric.columns(self.name)
        y = self._class_sql(query, actual)
        x, wrong = self._prediction_sql(query, first, y)
        x = x if query.errors_score is None else sql.if_errored(x, wrong)
        return self._value_sql(query, {"x": x, "y": y})

    def _class_sql(self, query: Query, column: str) -> str:
        return query.is_positive(column)

    @abstractmethod
    def _prediction_sql(self, query: Query, column: str, actual: str) -> tuple[str, str]:
        """Write a trial's prediction, and a wrong one."""

    @abstractmethod
    def _value_sql(self, query: Query, inputs: dict[str, str]) -> str:
        """Write the query, given each trial's prediction `x` and class `y`."""


class ClassRate(_OfClasses):
    """Precision, recall or F1 of the positive class."""

    inputs_type = _ClassInputs

    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        measure = super().difference(base, arm)
        d = differences(self.outcomes(base), self.outcomes(arm))
        return (
            replace(measure, flips=flips(d[~np.isnan(d)], "higher"))
            if measure.estimate
            else measure
        )

    def outcomes(self, arm: ArmScores) -> Floats:
        return arm.with_values([1.0 * (run.values[0] == run.values[1]) for run in arm.runs]).items

    def confusion(self, arm: ArmScores, inputs: Inputs) -> tuple[Confusion, ...]:
        rates = self._rates(arm)
        hits, predicted, actual = rates.hits, rates.predicted, rates.actual
        return tuple(
            Confusion(
                label=self._label(int(c), inputs),
                tp=hits[c],
                fp=predicted[c] - hits[c],
                fn=actual[c] - hits[c],
                tn=actual.sum() - predicted[c] - actual[c] + hits[c],
            )
            for c in rates.classes
        )

    def _label(self, code: int, inputs: Inputs) -> str:
        return self.metric.positive_class

    def _prediction_sql(self, query: Query, column: str, actual: str) -> tuple[str, str]:
        return query.is_positive(column), f"1 - {actual}"

    def _value_sql(self, query: Query, inputs: dict[str, str]) -> str:
        denominator = {"precision": "x", "recall": "y"}.get(self.function, "(x + y) / 2")
        return query.of_whole_set(inputs, f"sum(w * x * y) / sum(w * {denominator})")

    def _rates(self, trials: ArmScores, size: int = 2) -> stats.ClassRates:
        predicted, actual = (column.pooled.values.astype(np.int64) for column in trials.columns)
        size = max(size, int(predicted.max()) + 1, int(actual.max()) + 1)
        weights = trials.weights
        hits = sums_by(actual, weights * (predicted == actual), size)
        counts = (sums_by(classes, weights, size) for classes in (predicted, actual))
        return stats.ClassRates(self.function, hits, *counts)

    def _scored(self, trials: ArmScores, in_logs: bool) -> Scored | Caveat:
        rates = self._rates(trials)
        if not rates.classes.size:
            return class_missing(self.name, self.function)
        scores = [rates.scores(*run.values.astype(np.int64)) for run in trials.runs]
        return Scored(trials, rates.value, trials.with_values(scores))

    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        return self._with_clusters(self._rates(arm.trials).level(), arm, kept)

    def _largest_change(self, old: Scored, new: Scored) -> float:
        before = self._rates(old.trials)
        after = self._rates(new.trials, before.hits.size)
        if after.hits.size > before.hits.size:
            before = self._rates(old.trials, after.hits.size)
        return stats.largest_change(before, after)

    def _range(self, arm: Scored) -> Bounds:
        worst, best = self._rates(arm.trials).extreme_scores()
        return float(worst.min()), float(best.max())


class MacroF1(ClassRate):
    """The mean of the F1 of every class that occurs or is predicted, as in scikit-learn."""

    def _label(self, code: int, inputs: Inputs) -> str:
        assert isinstance(inputs, _ClassInputs)
        return inputs.classes[code - 1]

    def _doubt(self, old: Scored, new: Scored) -> Caveat | None:
        is_same = np.array_equal(self._rates(old.trials).classes, self._rates(new.trials).classes)
        return None if is_same else class_sets_differ(self.name)

    def _class_sql(self, query: Query, column: str) -> str:
        return sql.class_name(column)

    def _prediction_sql(self, query: Query, column: str, actual: str) -> tuple[str, str]:
        return sql.class_name(column), "''"

    def _value_sql(self, query: Query, inputs: dict[str, str]) -> str:
        classes = (
            "(SELECT arm, class, sum(w * (x = y)::INT) / sum(w) AS x\n"
            "  FROM weighted, unnest([x, y]) classes(class) WHERE class <> '' GROUP BY ALL)"
        )
        return query.of_whole_set(inputs, "avg(x)", classes)


class _ScoreInputs(_ClassInputs):
    """Each trial's score, and whether its item is positive."""

    def _prediction(self, run: RunRows, column: str) -> Floats:
        return run.values(column)

    def _filled(self, actual: Floats, *, is_right: bool) -> Floats:
        return (2 * actual - 1) * (_FAR if is_right else -_FAR)


class Auc(_OfClasses):
    """The area under the ROC curve. Each run has its own, as averaged scores rank better."""

    inputs_type = _ScoreInputs

    def outcomes(self, arm: ArmScores) -> Floats:
        scores = self.item_scores(arm)
        return scores[0].items if scores else np.full(arm.size, np.nan)

    def _prediction_sql(self, query: Query, column: str, actual: str) -> tuple[str, str]:
        return sql.number(column), f"(1 - 2 * {actual}) * {_FAR}"

    def _value_sql(self, query: Query, inputs: dict[str, str]) -> str:
        run = f"{query.run}, arm"
        runs = (
            f"(SELECT {run}, sum(pos * (upto - neg / 2)) / sum(pos) / sum(neg) AS x FROM (\n"
            f"  SELECT *, sum(neg) OVER (PARTITION BY {run} ORDER BY x) AS upto FROM (\n"
            f"  SELECT {run}, x, sum(y / repeats) AS pos, sum((1 - y) / repeats) AS neg\n"
            "  FROM weighted GROUP BY ALL)) GROUP BY ALL)"
        )
        return query.of_whole_set(inputs, "avg(x)", runs)

    def _scored(self, trials: ArmScores, in_logs: bool) -> Scored | Caveat:
        areas, scores = [], []
        for run, repeats in zip(trials.runs, trials.counts_by_run, strict=True):
            if not run.places.size:
                scores.append(np.empty(0))
                continue
            if not np.ptp(run.values[1]):
                return class_missing(self.name, self.function)
            area, own = stats.auc_scores(run.values[0], run.values[1], 1 / repeats[run.places])
            areas.append(area)
            scores.append(own)
        value = math.fsum(areas) / len(areas)
        # Where the runs scored different items, the items' mean is not quite the runs' mean.
        offset = value - trials.with_values(scores).items[trials.is_scored].mean()
        return Scored(trials, value, trials.with_values([own + offset for own in scores]))

    def _level(self, arm: Scored, kept: Flags) -> Estimate:
        """Add DeLong's interval, which holds where one class spreads more than the other."""
        by_score = stats.auc_level(arm.value, *self._class_sizes(arm))
        return self._with_clusters(union(by_score, t_level(arm.scores.items[kept])), arm, kept)

    def _largest_change(self, old: Scored, new: Scored) -> float:
        return max(self._most_weight(old), self._most_weight(new))

    def _range(self, arm: Scored) -> Bounds:
        weight = self._most_weight(arm)
        return arm.value * (1 - weight), arm.value + (1 - arm.value) * weight

    def _most_weight(self, arm: Scored) -> float:
        sizes = self._class_sizes(arm)
        return sum(sizes) / min(sizes)

    def _class_sizes(self, arm: Scored) -> tuple[float, float]:
        positives = float(np.nansum(arm.trials.columns[1].items))
        return positives, int(arm.trials.is_scored.sum()) - positives
