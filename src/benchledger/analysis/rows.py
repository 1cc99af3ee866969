"""The rows behind one question, measured under any filling of their gaps."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from benchledger.analysis.aligned import AlignedRound, Scope, Tags
from benchledger.analysis.estimators import between, estimator_for
from benchledger.analysis.estimators.averages import WeightedMean, Weighting, weighting_of
from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.measure import LARGEST_VALUE, Measure, value_too_large
from benchledger.analysis.questions import Question
from benchledger.analysis.scores import ArmRows, ArmScores, Filling
from benchledger.analysis.sittings import across_sittings, with_first_floor
from benchledger.core.notices import caveat
from benchledger.core.numbers import PERCENT_UNITS
from benchledger.core.result import Caveat, Counts
from benchledger.core.rule_ids import RuleId
from benchledger.plans.schedule import batch_of
from benchledger.stats.estimate import Bounds, Estimate, Ints, within
from benchledger.stats.noise import Drift
from benchledger.stats.paired import MIN_CLUSTERS
from benchledger.trials.columns import ITEM

Fillings = tuple[Filling, Filling]
"""The comparator's filling and the arm's. For two slices, the second's and the first's."""


@caveat(RuleId.DENOMINATOR, "block", public=True)
def where_differs(metric: str, tag: str) -> str:
    return (
        f"The arms cannot be compared on {metric}: its `where` selects by {tag}, which differs "
        "between them, so only the items that they agree on would be paired. For precision, "
        f"declare `formula: precision({tag}, ACTUAL)` in place of `where`."
    )


class RoundRows:
    """A round's rows, kept by metric, arm and slice, since many questions share them."""

    def __init__(self, aligned: AlignedRound, tags: Tags) -> None:
        self.aligned, self.tags = aligned, tags
        self._scopes: dict[object, Scope] = {}
        self._rows: dict[object, ArmRows] = {}
        self.estimators = {
            name: estimator_for(aligned.experiment, name, of_workloads=aligned.workloads)
            for name in aligned.experiment.metrics
        }
        self.inputs = {
            name: each.inputs_type(aligned, tags, name) for name, each in self.estimators.items()
        }
        self._overall = {name: self._averaged(each) for name, each in self.estimators.items()}

    def estimator_of(self, question: Question) -> Estimator:
        """Give the metric's estimator. Slices are not averaged, as they may well lack a group."""
        is_slice = question.where or question.between
        return (self.estimators if is_slice else self._overall)[question.metric]

    def _averaged(self, estimator: Estimator) -> Estimator:
        weighting = self.weighting(estimator.metric.where) if estimator.is_item_mean else None
        if weighting is None:
            return estimator
        return WeightedMean(**vars(estimator), weighting=weighting)

    @cached_property
    def groups(self) -> Ints | None:
        cluster = self.aligned.experiment.cluster
        return self.tags.codes(cluster) if cluster and not self.aligned.workloads else None

    @cached_property
    def batches(self) -> Ints | None:
        aligned = self.aligned
        if aligned.workloads or not any(run.batched for run in aligned.plan.schedule):
            return None
        return np.array([batch_of(item) for item in aligned.ids])

    def scope(self, where: Mapping[str, str]) -> Scope:
        key = frozenset(where.items())
        if key not in self._scopes:
            self._scopes[key] = self.tags.scope(where)
        return self._scopes[key]

    def picks_other_items(self, tag: str, value: str, arms: Sequence[str]) -> bool:
        """Tell whether some item has this value of a tag in one arm, and another in the other."""
        if tag not in self.tags.varying or self.aligned.workloads:
            return False
        scope = self.scope({tag: value})
        has, told = np.zeros((2, len(arms), self.aligned.size), dtype=bool)
        for index, arm in enumerate(arms):
            for run in self.aligned.runs_of(arm):
                has[index, run.item[scope.rows(run)[0]]] = True
                told[index, run.item[run.trials[tag].is_not_null().to_numpy()]] = True
        return bool((told.all(axis=0) & has.any(axis=0) & ~has.all(axis=0)).any())

    def weighting(self, where: Mapping[str, str]) -> Weighting | None:
        """Give the groups of the `average`. None if there is none, or `where` picks one group."""
        average = self.aligned.experiment.average
        if average is None or average.over in where:
            return None
        return weighting_of(average, self.tags, self.scope(where))

    def rows(
        self,
        metric: str,
        arm: str,
        where: Mapping[str, str],
        sittings: frozenset[int] | None = None,
    ) -> ArmRows:
        key = (metric, arm, frozenset(where.items()), sittings)
        if key not in self._rows:
            self._rows[key] = ArmRows(self.inputs[metric], arm, self.scope(where), sittings)
        return self._rows[key]


class QuestionRows:
    """The rows of one question: a part for each of its arms, in each of its slices."""

    def __init__(
        self, round_rows: RoundRows, question: Question, factors: Mapping[str, float] | None = None
    ) -> None:
        self.round_rows, self.question = round_rows, question
        self.metric = round_rows.aligned.experiment.metrics[question.metric]
        self._factors = factors or {}
        sides = question.between or ({},)
        self.wheres = [self.metric.where | question.where | side for side in sides]
        self.estimator = self._fitted(round_rows.estimator_of(question))
        self.inputs, self.filling = round_rows.inputs[question.metric], self.estimator.filling
        self.chance = self.metric.chance if question.is_level else None
        self.has_verdict = not question.is_level or self.chance is not None
        self._sittings = round_rows.aligned.plan.shared_sittings(*question.arms)
        self.parts = [self._rows(arm, where) for where in self.wheres for arm in question.arms]

    @cached_property
    def measured(self) -> Measure:
        """The result under the plan's own policy for errors."""
        if refusals := self._refusals:
            return Measure(caveats=refusals)
        measure = self._measure((self.filling, self.filling), self.estimator)
        return replace(measure, caveats=measure.caveats + self.inputs.caveats)

    @cached_property
    def _refusals(self) -> tuple[Caveat, ...]:
        """Why the rows cannot be measured at all."""
        found = [each for each in self.inputs.caveats if each.severity == "block"]
        if any(part.largest > LARGEST_VALUE for part in self.parts):
            found.append(value_too_large())
        if self.question.baseline:
            declared = self.metric.where | (self.question.where if self.question.claim else {})
            rows, arms = self.round_rows, self.question.arms
            uneven = (tag for tag in declared if rows.picks_other_items(tag, declared[tag], arms))
            found += [where_differs(self.question.metric, tag) for tag in uneven]
        return tuple(found)

    def measure(self, fillings: Fillings) -> Measure:
        return self._measure(fillings, self._on_its_scale)

    def _measure(self, fillings: Fillings, estimator: Estimator) -> Measure:
        round_ = self.round_rows.aligned.round
        measure = self._unstopped(fillings, estimator).at_stop(round_.stop)
        return measure.at_stage(round_.turns) if self.question.baseline else measure

    def _unstopped(self, fillings: Fillings, estimator: Estimator) -> Measure:
        question = self.question
        if question.between:
            return between.contrast(
                *self._sides(fillings),
                self.round_rows.groups,
                in_logs=estimator.contrasts_in_logs,
                of_differences=bool(question.baseline),
            )
        arm = self.scores(question.arm, fillings[1])
        if question.baseline is None:
            level = estimator.level(arm)
            return replace(level, estimate=level.estimate and within(level.estimate, self._limits))
        base = self.scores(question.baseline, fillings[0])
        measure = estimator.across_batches(lambda each: each.difference(base, arm))
        if not (control := self._control):
            return measure
        measure = with_first_floor(measure, estimator.difference, control, arm)
        return across_sittings(measure, estimator.difference, control, base, arm)

    @property
    def _control(self) -> ArmScores | None:
        """In a top-up: the baseline's scores in all sittings."""
        plan, metric = self.round_rows.aligned.plan, self.question.metric
        if plan.top_up is None:
            return None
        control = plan.declaration.control
        rows = self.round_rows.rows(metric, control, self.wheres[0])
        return rows.scores(self.filling, self._factors.get(control, 1.0))

    @cached_property
    def _limits(self) -> Bounds | None:
        """What a level cannot pass: its range, or 0 and 100 for percentages that lie between."""
        if self._factors:
            return None
        seen = self._seen if self.metric.unit in PERCENT_UNITS else None
        return self.metric.range or ((0, 100) if seen and seen[0] >= 0 and seen[1] <= 100 else None)

    @cached_property
    def _seen(self) -> Bounds | None:
        runs = (run for part in self.parts for run in part.scores(Filling()).runs)
        return self.inputs.extremes([run.values for run in runs])

    def scores(self, arm: str, filling: Filling | None = None, side: int = 0) -> ArmScores:
        rows = self._rows(arm, self.wheres[side])
        return rows.scores(filling or self.filling, self._factors.get(arm, 1.0))

    def drift(self, arm: str) -> Drift | None:
        too_large = self._rows(arm, self.wheres[0]).largest > LARGEST_VALUE
        if len(self.round_rows.aligned.runs_of(arm)) < 2 or self._refusals or too_large:
            return None
        scores, found = self.scores(arm), []
        for source in scores.sources:
            runs = [index for index, run in enumerate(scores.runs) if run.source == source]
            if moved := self._on_its_scale.drift(scores.of_source(source)):
                found.append(replace(moved, runs=(runs[0], runs[-1])))
        return max(found, key=lambda moved: abs(moved.z), default=None)

    def run_value(self, arm: str, index: int) -> float | None:
        scores = self.scores(arm)
        if not scores.runs or self._refusals:
            return None
        return replace(self.estimator, groups=None).level(scores.only_run(index)).arm_value

    @cached_property
    def counts(self) -> dict[str, Counts]:
        if not self.question.between:
            return {part.arm: part.counts for part in self.parts}
        sides = len(self.question.arms)
        return {
            first.arm: Counts(
                **{name: n + getattr(second.counts, name) for name, n in first.counts}
                | {"unplanned": first.counts.unplanned}
            )
            for first, second in zip(self.parts[:sides], self.parts[sides:], strict=True)
        }

    @cached_property
    def has_uneven_skips(self) -> bool:
        """An arm skipped trials that another run attempted."""
        is_uneven = any(part.counts.skipped and part.other_gaps for part in self.parts)
        return is_uneven and self.estimator.is_paired

    @cached_property
    def extremes(self) -> tuple[float, float] | None:
        """The worst and best score: the ends of the range, or else the extremes that were seen."""
        if ends := self.metric.worst_and_best:
            return ends
        if self._seen is None or self.metric.direction is None:
            return None
        least, most = self._seen
        return (least, most) if self.metric.direction == "higher" else (most, least)

    def confounding(self, gap: float, written: Callable[[Estimate], str]) -> Caveat:
        tags, cluster = self.round_rows.tags, self.round_rows.aligned.experiment.cluster
        # Enough clusters are in the interval already, and slices often nest them.
        accounted = {cluster} if (self.measured.n_groups or 0) >= MIN_CLUSTERS else set()
        accounted |= {tag for where in self.wheres for tag in where}
        others = (tag for tag in tags.fixed if tag not in accounted and not tags.is_outcome(tag))
        strata = {tag: tags.codes(tag) for tag in others if tags.values(tag)}
        return between.confounding(*self._sides((self.filling, self.filling)), strata, gap, written)

    def _sides(self, fillings: Fillings) -> tuple[between.SliceScores, between.SliceScores]:
        def side(index: int, for_comparator: Filling, for_arm: Filling) -> between.SliceScores:
            *comparator, arm = self.question.arms
            scores = [self.scores(name, for_comparator, index) for name in comparator]
            scores.append(self.scores(arm, for_arm, index))
            return between.side(self.round_rows.scope(self.wheres[index]), scores, self.estimator)

        return side(0, *fillings), side(1, fillings[1], fillings[0])

    def _rows(self, arm: str, where: Mapping[str, str]) -> ArmRows:
        return self.round_rows.rows(self.question.metric, arm, where, self._sittings)

    @property
    def weighting(self) -> Weighting | None:
        return self.estimator.weighting if isinstance(self.estimator, WeightedMean) else None

    @property
    def workload(self) -> str | None:
        """Which of several workloads the question is about, or the item that it names."""
        aligned, items = self.round_rows.aligned, self.round_rows.scope(self.wheres[0]).items
        is_one_of_several = aligned.size > 1 and items.size == 1 and not self.question.between
        if is_one_of_several and not self.estimator.is_paired:
            return str(aligned.ids[int(items[0])])
        return self.question.where.get(ITEM)

    @property
    def _on_its_scale(self) -> Estimator:
        return replace(self.estimator, in_logs=self.measured.in_logs)

    def _fitted(self, estimator: Estimator) -> Estimator:
        """Fit the metric's estimator to this question's items, runs and calibration factors."""
        bounds = estimator.bounds
        if bounds and self._factors:
            ends = [end * factor for end in bounds for factor in (1.0, *self._factors.values())]
            bounds = (min(ends), max(ends))
        items = self.round_rows.scope(self.wheres[0]).items
        clusters, batches = (
            None if groups is None else groups[items]
            for groups in (self.round_rows.groups, self.round_rows.batches)
        )
        aligned = self.round_rows.aligned
        # After a skipped run, the arms' nth runs are no longer neighbours.
        in_turns = aligned.round.turns is not None and not aligned.skipped_runs(*self.question.arms)
        return replace(
            estimator, bounds=bounds, groups=clusters, batches=batches, in_turns=in_turns
        )
