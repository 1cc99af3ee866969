"""Defines `Estimator`, the interface of every kind of metric, with its default behaviour."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np

from benchledger.analysis.aligned import Flags
from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import pooling, sizing
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sizing import Option
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores, Filling, Inputs
from benchledger.core.result import Confusion, Flips
from benchledger.core.rule_ids import RuleId
from benchledger.spec.experiment import WINS, Experiment
from benchledger.spec.metric import Metric
from benchledger.stats import noise as floors
from benchledger.stats.estimate import Bounds, Floats, Ints, union
from benchledger.stats.noise import Drift, Noise

_NOTABLY_WIDER = 1.5


@dataclass(frozen=True)
class Estimator(ABC):
    """The statistics of one metric. Each result uses a copy fitted to its items."""

    experiment: Experiment
    name: str
    bounds: Bounds | None
    """The least and greatest score, widened by any calibration factors."""
    groups: Ints | None = None
    """Each item's cluster."""
    batches: Ints | None = None
    """Each item's batch, where the arms ran in batches."""
    in_logs: bool | None = None
    """The result's scale, once it is known. Other fillings and subsets must use the same one."""
    in_turns: bool = False
    """The arms took turns, so their nth runs were made one after the other."""

    inputs_type: ClassVar[type[Inputs]] = Inputs
    is_paired: ClassVar[bool] = True
    """The sample is items, which every arm attempts. Otherwise it is a workload's trials."""
    is_item_mean: ClassVar[bool] = False
    """The value is a mean of scores that each belong to one item alone."""
    scores_are_logs: ClassVar[bool] = False
    """`item_scores` are logs, so slices are contrasted by their geometric means."""
    allows_for_run_shifts: ClassVar[bool] = False
    """Intervals widen by how far whole runs shift, so drift does not invalidate a result."""

    @property
    def metric(self) -> Metric:
        return self.experiment.metrics[self.name]

    @property
    def function(self) -> str:
        return self.metric.parsed.function if self.metric.parsed else ""

    @property
    def is_timed(self) -> bool:
        """The value has a time in it, and so depends on the machine."""
        return self.metric.is_timing

    @property
    def has_floor_from_repeats(self) -> bool:
        """Repeats within one run give a noise floor. Otherwise it takes a second run."""
        return self.is_paired and not self.allows_for_run_shifts

    @property
    def is_head_to_head(self) -> bool:
        """A judge compares the two arms' answers, so one arm's win is the other's loss."""
        return bool(self.experiment.pairwise) and self.name == WINS

    @property
    def span(self) -> float | None:
        return None if self.bounds is None else self.bounds[1] - self.bounds[0]

    @property
    def bounds_of_change(self) -> Bounds | None:
        return None if self.span is None else (-self.span, self.span)

    @property
    def filling(self) -> Filling:
        """How the plan's policy for errors fills the errored trials that have no score."""
        ends, policy = self.metric.worst_and_best, self.experiment.errors
        return Filling(ends[0] if ends and policy != "exclude" else None)

    @abstractmethod
    def level(self, arm: ArmScores) -> Measure:
        """Estimate one arm's value."""

    @abstractmethod
    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        """Estimate the arm's difference from the arm that it is compared with.

        A ranking tests every pair of arms, and passes the `noise` that it knows from their levels.
        The estimator may then use that noise, and give nothing else but the estimate.
        """

    @abstractmethod
    def sql(self, query: Query) -> str:
        """Write the DuckDB query that recomputes a level or a difference."""

    def across_batches(
        self, base: ArmScores, arm: ArmScores, noise: Noise | None = None
    ) -> Measure:
        """Estimate a difference, widened to the interval that takes each batch as a cluster."""
        measure = self.difference(base, arm, noise)
        if self.batches is None or not measure.estimate or measure.estimate.half_width is None:
            return measure
        grouped = replace(self, groups=self.batches).difference(base, arm, noise)
        if grouped.estimate and grouped.estimate.low is None:  # A tail may lie in a few batches.
            return replace(grouped, n_groups=measure.n_groups)
        estimate = union(measure.estimate, grouped.estimate or measure.estimate)
        if (estimate.half_width or 0) > _NOTABLY_WIDER * measure.estimate.half_width:
            text = "The change varied between batches, which widens its interval."
            said = public.note(RuleId.CLUSTERS, "widened-by-batches", text)
            measure = replace(measure, caveats=(*measure.caveats, said))
        score, needed = measure.score_interval, measure.items_needed
        return replace(
            measure,
            estimate=replace(estimate, method=f"{estimate.method}+batches"),
            score_interval=score and union(score, grouped.score_interval or score),
            resolvable=measure.resolvable and max(measure.resolvable, grouped.resolvable or 0),
            items_needed=needed and grouped.items_needed and max(needed, grouped.items_needed),
        )

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        """Give the scores whose mean over items is tested, or no arms if there are none."""
        return list(arms)

    def bounds_of_scores(self, *arms: ArmScores) -> Bounds | None:
        """Give the least and greatest value that `item_scores` could have."""
        return self.bounds

    def outcomes(self, arm: ArmScores) -> Floats:
        """Give each item's own result, as `bench flips` shows it."""
        scores = self.item_scores(arm) if self.function else [arm]
        return scores[0].items if scores else np.full(arm.size, np.nan)

    def confusion(self, arm: ArmScores, inputs: Inputs) -> tuple[Confusion, ...]:
        return ()

    def contrast_sql(self, query: Query) -> str:
        """Write the query for the mean of `item_scores` in one of two contrasted slices."""
        if self.function:
            return self.sql(query)  # The mean of a formula's scores is the formula itself.
        return query.trials() + query.paired(query.log if self.scores_are_logs else "x")

    def noise_of(self, kept: Flags, *scores: ArmScores) -> Noise:
        """Measure the noise of a mean or a difference: from runs if possible, or else repeats."""
        arms = self._doubled_if_head_to_head(*scores) if len(scores) > 1 else scores
        if any(len(arm.runs) > 1 for arm in arms):
            return floors.noise_from_runs(runs_in_common(kept, *arms))
        if not all((arm.counts_by_run > 1).any() for arm in arms):
            return floors.UNMEASURED
        repeats = (arm.repeat_variances() for arm in arms)
        return floors.noise_from_repeats([(spread[kept], n[kept]) for spread, n in repeats])

    def drift(self, arm: ArmScores) -> Drift | None:
        """Test whether items' scores mostly rose, or fell, from the arm's first run to its last."""
        scores = self._doubled_if_head_to_head(*self.item_scores(arm))
        if not scores or len(scores[0].runs) < 2:
            return None
        first, last = scores[0].by_run[0], scores[0].by_run[-1]
        both = ~np.isnan(first) & ~np.isnan(last)
        return floors.drift(first[both], last[both]) if both.any() else None

    def sample_sizes(self, arms: list[ArmScores], measure: Measure, size: float) -> list[Option]:
        """List the sample sizes that would detect this effect with 80% power."""
        runs = [len(arm.runs) for arm in arms]
        return sizing.from_interval(measure, size, runs, self.metric.quantile)

    def _doubled_if_head_to_head(self, *scores: ArmScores) -> list[ArmScores]:
        """Double head-to-head scores, since a difference counts a win as the other's loss too."""
        if not self.is_head_to_head:
            return list(scores)
        return [arm.with_values([2 * run.values for run in arm.runs]) for arm in scores]

    def _groups_of(self, kept: Flags) -> Ints | None:
        return None if self.groups is None else self.groups[kept]

    def _counted(self, measure: Measure, kept: Flags) -> Measure:
        """Add the number of items and of clusters."""
        n_groups = None if self.groups is None else np.unique(self.groups[kept]).size
        return replace(measure, n_items=int(kept.sum()), n_groups=n_groups)


def scored_by(*arms: ArmScores) -> Flags:
    """Flag the items that have a score in every one of the arms."""
    scored: Flags = reduce(np.logical_and, (arm.is_scored for arm in arms))
    return scored


def flips(d: Floats, direction: str | None) -> Flips:
    rises, falls = int((d > 0).sum()), int((d < 0).sum())
    gained, lost = (rises, falls) if direction == "higher" else (falls, rises)
    return Flips(gained=gained, lost=lost, tied=d.size - gained - lost)


def runs_in_common(kept: Flags, *arms: ArmScores) -> list[Floats]:
    """Give each arm's runs × items, without runs that scored nothing or items that a run lacks."""
    present = [kept & ~np.isnan(arm.by_run) for arm in arms]
    scored = [cells.any(axis=1) for cells in present]
    complete = kept.copy()
    for cells, runs in zip(present, scored, strict=True):
        complete &= cells[runs].all(axis=0)
    tables = [arm.by_run[runs][:, complete] for arm, runs in zip(arms, scored, strict=True)]
    if len(arms) == 2 and len(arms[0].sources) > 1 and all(table.size for table in tables):
        sources = np.array([run.source for arm in arms for run in arm.runs])
        return pooling.within_sources(tables, sources[np.concatenate(scored)])
    return tables
