"""Selects the trials that one result needs, and measures them with missing scores filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import combinations
from typing import Self

import numpy as np

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import between, estimator_for
from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.means import WeightedMean, weighting_of
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.pooling import across_sittings
from benchledger.analysis.questions import Question
from benchledger.analysis.scores import ArmRows, ArmScores, Filling
from benchledger.core.numbers import PERCENT_UNITS
from benchledger.core.result import Caveat, Counts, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.records import AddedTag
from benchledger.ledger.round import Round
from benchledger.plans.schedule import batch_of
from benchledger.stats.estimate import Bounds, within
from benchledger.stats.noise import Drift
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.trials.columns import ITEM

Fillings = tuple[Filling, Filling]
"""The baseline's filling and the arm's. For two slices, the second's and the first's."""
Factors = Mapping[str, float]
"""Calibration factors by arm, which multiply the scores."""
_LARGEST_VALUE = 1e100
"""Well short of where sums of squares overflow."""


class RoundRows(AlignedRound):
    """A round's rows, with the tags and the estimators that all of its questions share."""

    def __init__(self, round_: Round, added_tags: Sequence[AddedTag] = ()) -> None:
        super().__init__(round_)
        self.tags = tags = Tags(self, added_tags)
        experiment = self.experiment
        self.estimators = estimators = {
            name: estimator_for(experiment, name, of_workloads=self.workloads)
            for name in experiment.metrics
        }
        self.inputs = {name: e.inputs_type(self, tags, name) for name, e in estimators.items()}
        self.arm_rows = cache(ArmRows)
        self.is_paired = all(estimator.is_paired for estimator in estimators.values())
        cluster, average = experiment.cluster, experiment.average
        self.groups = tags.codes(cluster) if cluster and self.is_paired else None
        is_batched = self.is_paired and any(run.batched for run in self.plan.schedule)
        self.batches = np.array([batch_of(item) for item in self.ids]) if is_batched else None
        self.weightings = {
            name: weighting_of(average, tags, tags.scope(estimator.metric.where))
            for name, estimator in estimators.items()
            if average and estimator.is_item_mean and average.over not in estimator.metric.where
        }


class QuestionRows:
    """The rows of one question: a part for each of its arms, in each of its slices."""

    def __init__(self, rows: RoundRows, question: Question, factors: Factors | None = None) -> None:
        self.aligned, self.question, self.factors = rows, question, factors or {}
        self.experiment, self.tags = rows.experiment, rows.tags
        self.metric = self.experiment.metrics[question.metric]
        self.is_main = question.metric == next(iter(self.experiment.metrics))
        self.wheres = [self.metric.where | question.where | s for s in question.between or ({},)]
        self.scopes = [self.tags.scope(where) for where in self.wheres]
        # Slices are not averaged, as they may well lack a group.
        self.weighting = None if question.is_slice else rows.weightings.get(question.metric)
        self.estimator = self._fitted(rows.estimators[question.metric])
        self.inputs, self.filling = rows.inputs[question.metric], self.estimator.filling
        self.chance = self.metric.chance if question.is_level else None
        self.has_verdict = not question.is_level or self.chance is not None
        self._sittings = rows.plan.shared_sittings(*question.arms)
        self.parts = [self._rows(arm, n) for n in range(len(self.scopes)) for arm in question.arms]

    @classmethod
    def behind(cls, result: Result, aligned: RoundRows) -> Self:
        """Select the trials that a result was computed from, calibrated as the result was."""
        question = Question(result.metric, result.arm, result.baseline, result.slice or {})
        is_calibrated = any(other.name == "raw" for other in result.alternatives)
        factors = aligned.plan.calibration[result.metric] if is_calibrated else None
        return cls(aligned, question, factors)

    def _fitted(self, estimator: Estimator) -> Estimator:
        """Fit the metric's estimator to this question's items, runs and calibration factors."""
        bounds, aligned = estimator.bounds, self.aligned
        if bounds and self.factors:
            ends = [end * factor for end in bounds for factor in (1.0, *self.factors.values())]
            bounds = (min(ends), max(ends))
        groups, batches = (
            None if codes is None else codes[self.scopes[0].items]
            for codes in (self.aligned.groups, self.aligned.batches)
        )
        # After a skipped run, the arms' nth runs are no longer neighbours.
        in_turns = aligned.round.turns is not None and not aligned.skipped_runs(*self.question.arms)
        if self.weighting:
            estimator = WeightedMean(**vars(estimator), weighting=self.weighting)
        return replace(estimator, bounds=bounds, groups=groups, batches=batches, in_turns=in_turns)

    def _rows(self, arm: str, side: int = 0) -> ArmRows:
        return self.aligned.arm_rows(self.inputs, arm, self.scopes[side], self._sittings)

    def scores(self, arm: str, filling: Filling | None = None, side: int = 0) -> ArmScores:
        return self._rows(arm, side).scores(filling or self.filling, self.factors.get(arm, 1.0))

    @cached_property
    def measured(self) -> Measure:
        """The result under the plan's own policy for errors."""
        if refusals := self._refusals:
            return Measure(caveats=refusals)
        measure = self._measure((self.filling, self.filling), self.estimator)
        return replace(measure, caveats=measure.caveats + self.inputs.caveats)

    def filled(self, fillings: Fillings) -> Measure:
        """Measure the rows with their gaps filled in another way, on the result's own scale."""
        return self._measure(fillings, replace(self.estimator, in_logs=self.measured.in_logs))

    @cached_property
    def _refusals(self) -> tuple[Caveat, ...]:
        """Why the rows cannot be measured at all."""
        found, question = [c for c in self.inputs.caveats if c.severity == "block"], self.question
        if any(part.largest > _LARGEST_VALUE for part in self.parts):
            text = "A value is beyond 1e100. If it stands for a failure, mark its trial an error."
            found.append(public.block(RuleId.UNMEASURED, "value-too-large", text))
        where = self.metric.where | (question.where if question.claim else {})
        for tag, value in where.items() if question.baseline and self.estimator.is_paired else ():
            if self.tags.picks_other_items(tag, value, question.arms):
                text = (
                    f"The arms cannot be compared on {question.metric}: its `where` selects by "
                    f"{tag}, which differs between them, so only the items that they agree on "
                    f"would be paired. For precision, declare `formula: precision({tag}, ACTUAL)` "
                    "in place of `where`."
                )
                fields = {"metric": question.metric, "tag": tag}
                found.append(public.block(RuleId.DENOMINATOR, "where-differs", text, **fields))
        return tuple(found)

    def _measure(self, fillings: Fillings, estimator: Estimator) -> Measure:
        question, round_ = self.question, self.aligned.round
        if question.between:
            measure = between.contrast(
                *self._sides(fillings),
                self.aligned.groups,
                in_logs=estimator.scores_are_logs,
                of_differences=bool(question.baseline),
            )
        elif question.baseline:
            measure = self._difference(estimator, *map(self.scores, question.arms, fillings))
        else:
            measure = estimator.level(self.scores(question.arm, fillings[1]))
            if measure.estimate:
                measure = replace(measure, estimate=within(measure.estimate, self._limits))
        return measure.after_checks(round_.stop, round_.turns if question.baseline else None)

    def _difference(self, estimator: Estimator, base: ArmScores, arm: ArmScores) -> Measure:
        measure, name = estimator.across_batches(base, arm), self.experiment.control
        if self.aligned.plan.top_up is None:
            return measure
        every_sitting = self.aligned.arm_rows(self.inputs, name, self.scopes[0], None)
        control = every_sitting.scores(self.filling, self.factors.get(name, 1.0))
        first = control.of_source(*control.sources[:1])
        if measure.noise.floor is None and len(first.runs) > 1:
            # A later sitting may run the baseline only once, so the first gives the noise floor.
            measure = replace(measure, noise=estimator.difference(first, arm).noise)
        return across_sittings(measure, estimator.difference, control, base, arm)

    def _sides(self, fillings: Fillings) -> tuple[between.Side, between.Side]:
        def side(index: int, own: Sequence[Filling]) -> between.Side:
            pairs = zip(self.question.arms, own if self.question.baseline else own[1:], strict=True)
            scores = [self.scores(arm, filling, index) for arm, filling in pairs]
            return between.side(self.scopes[index], scores, self.estimator)

        return side(0, fillings), side(1, fillings[::-1])

    def confounding(self, gap: float, result: Result) -> Caveat:
        """Check whether another tag explains the gap between the two slices."""
        tags, accounted = self.tags, {tag for where in self.wheres for tag in where}
        if (self.measured.n_groups or 0) >= MIN_CLUSTERS:  # They are in the interval already.
            accounted.add(self.experiment.cluster or "")
        others = (tag for tag in tags.fixed if tag not in accounted and not tags.is_outcome(tag))
        strata = {tag: tags.codes(tag) for tag in others if tags.values(tag)}
        return between.confounding(*self._sides((self.filling, self.filling)), strata, gap, result)

    @cached_property
    def _seen(self) -> Bounds | None:
        runs = (run for part in self.parts for run in part.scores(Filling()).runs)
        return self.inputs.extremes([run.values for run in runs])

    @property
    def _limits(self) -> Bounds | None:
        """The bounds of a level's interval: its range, or 0 and 100 for ordinary percentages."""
        if self.factors:
            return None
        seen = self._seen if self.metric.unit in PERCENT_UNITS else None
        return self.metric.range or ((0, 100) if seen and seen[0] >= 0 and seen[1] <= 100 else None)

    @property
    def extremes(self) -> tuple[float, float] | None:
        """The worst and best score: the ends of the range, or else the extremes that were seen."""
        if self.metric.worst_and_best or not (self.metric.direction and self._seen):
            return self.metric.worst_and_best
        return self._seen if self.metric.direction == "higher" else self._seen[::-1]

    def drift(self, arm: str) -> Drift | None:
        """Give the arm's largest drift within any one source."""
        is_too_large = self._rows(arm).largest > _LARGEST_VALUE
        if len(self.aligned.runs_of(arm)) < 2 or self._refusals or is_too_large:
            return None
        estimator = replace(self.estimator, in_logs=self.measured.in_logs)
        scores, found = self.scores(arm), []
        for source in scores.sources:
            runs = [index for index, run in enumerate(scores.runs) if run.source == source]
            if moved := estimator.drift(scores.of_source(source)):
                found.append(replace(moved, runs=(runs[0], runs[-1])))
        return max(found, key=lambda moved: abs(moved.z), default=None)

    def run_value(self, arm: str, index: int) -> float | None:
        if not (scores := self.scores(arm)).runs or self._refusals:
            return None
        return replace(self.estimator, groups=None).level(scores.only_run(index)).arm_value

    @cached_property
    def counts(self) -> dict[str, Counts]:
        """Each arm's trials, summed over the two slices of a contrast."""
        found: dict[str, Counts] = {}
        for part in self.parts:
            first = dict(found.get(part.arm, {})) | {"unplanned": 0}
            found[part.arm] = Counts(**{name: n + first.get(name, 0) for name, n in part.counts})
        return found

    @property
    def has_uneven_skips(self) -> bool:
        """An arm skipped trials that another run attempted."""
        is_uneven = any(part.counts.skipped and part.other_gaps for part in self.parts)
        return is_uneven and self.estimator.is_paired

    @property
    def workload(self) -> str | None:
        """Which of several workloads the question is about, or the item that it names."""
        items = self.scopes[0].items
        is_one_of_several = self.aligned.size > 1 and items.size == 1 and not self.question.between
        if is_one_of_several and not self.estimator.is_paired:
            return str(self.aligned.ids[int(items[0])])
        return self.question.where.get(ITEM)


def factors_in_use(rows: RoundRows, questions: list[Question]) -> dict[str, Factors]:
    """Find the metrics to calibrate: those whose factors change a sign or the arms' order."""
    found: dict[str, Factors] = {}
    for metric, factors in rows.plan.calibration.items():
        moves, levels = [], []
        for question in (q for q in questions if q.metric == metric and q.is_leading):
            raw, true = (QuestionRows(rows, question, f).measured.estimate for f in (None, factors))
            if raw and true and question.is_level:
                levels.append((question.where, raw.value, true.value))
            elif raw and true:
                moves.append((raw.value, true.value))
        moves += [(a[1] - b[1], a[2] - b[2]) for a, b in combinations(levels, 2) if a[0] == b[0]]
        if any((old > 0, old < 0) != (new > 0, new < 0) for old, new in moves):
            found[metric] = factors
    return found
