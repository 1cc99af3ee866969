"""What every estimator must answer, with the answers that most of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar, Self

import numpy as np

from benchledger.analysis.aligned import Flags
from benchledger.analysis.estimators import pooling, sizing
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores, Filling, Inputs
from benchledger.core.result import Confusion, Flips
from benchledger.spec.experiment import WINS, Experiment
from benchledger.spec.metric import Metric
from benchledger.stats import noise as floors
from benchledger.stats.estimate import Bounds, Floats, Ints, union
from benchledger.stats.noise import Drift, Noise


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
    """The scale of the result, once it is known. Other views of its rows must share it."""
    in_turns: bool = False
    """The arms' nth runs were neighbours."""

    inputs_type: ClassVar[type[Inputs]] = Inputs
    is_paired: ClassVar[bool] = True
    """The sample is items, which every arm attempts. Otherwise it is each arm's own trials."""
    is_item_mean: ClassVar[bool] = False
    """The value is a mean of scores that each belong to one item alone."""
    allows_for_run_shifts: ClassVar[bool] = False
    """Intervals widen by how far whole runs shift, so drift does not invalidate a result."""
    has_floor_from_repeats: ClassVar[bool] = False
    """Repeats within one run give a noise floor. Otherwise it takes a second run."""

    @property
    def metric(self) -> Metric:
        return self.experiment.metrics[self.name]

    @property
    def function(self) -> str:
        return self.metric.parsed.function if self.metric.parsed else ""

    @property
    def is_head_to_head(self) -> bool:
        """One arm's score is what the other did not win."""
        return bool(self.experiment.pairwise) and self.name == WINS

    def as_they_move_the_difference(self, *arms: ArmScores) -> list[ArmScores]:
        """Double head-to-head scores: what one run gains, the other arm loses as well."""
        if not self.is_head_to_head:
            return list(arms)
        return [arm.with_values([2 * run.values for run in arm.runs]) for arm in arms]

    @property
    def span(self) -> float | None:
        return None if self.bounds is None else self.bounds[1] - self.bounds[0]

    @property
    def filling(self) -> Filling:
        """How the plan's policy for errors fills the errored trials that have no score."""
        ends, policy = self.metric.worst_and_best, self.experiment.errors
        return Filling(ends[0] if ends and policy != "exclude" else None)

    @abstractmethod
    def level(self, arm: ArmScores) -> Measure:
        """Estimate one arm's value."""

    @abstractmethod
    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        """Estimate how far the arm lies from its comparator."""

    def bare_difference(self, base: ArmScores, arm: ArmScores, noise: Noise) -> Measure:
        """Give at least the estimate and its noise. A ranking needs these for every pair of arms.

        `noise` is the pair's, from the arms' levels, for estimators that can save work with it.
        """
        return self.difference(base, arm)

    def across_batches(self, difference: Callable[[Self], Measure]) -> Measure:
        """Measure a difference, and widen it to the interval that takes each batch as a cluster.

        What differs from one execution to the next then shows as spread between the batches.
        """
        measure = difference(self)
        if self.batches is None or measure.estimate is None or measure.estimate.low is None:
            return measure
        grouped = difference(replace(self, groups=self.batches))
        estimate = union(measure.estimate, grouped.estimate or measure.estimate)
        return replace(
            measure,
            estimate=replace(estimate, method=f"{estimate.method}+batches"),
            resolvable=measure.resolvable and max(measure.resolvable, grouped.resolvable or 0),
            items_needed=measure.items_needed and grouped.items_needed,
        )

    @abstractmethod
    def sql(self, query: Query) -> str:
        """Write the DuckDB query that recomputes a level or a difference."""

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        """Give the scores whose mean over items is tested, or no arms if there are none."""
        return list(arms)

    def bounds_of_scores(self, *arms: ArmScores) -> Bounds | None:
        """Give the least and greatest value that `item_scores` could have."""
        return self.bounds

    def outcomes(self, arm: ArmScores) -> Floats:
        """Give each item's own result, as a list of flips shows it."""
        return arm.items

    def confusion(self, arm: ArmScores, inputs: Inputs) -> tuple[Confusion, ...]:
        return ()

    def contrast_sql(self, query: Query) -> str:
        """Write the query for the mean of `item_scores` in one of two contrasted slices."""
        return query.trials() + query.paired("x", query.mean)

    @property
    def contrast_summary(self) -> str:
        """The name of the statistic by which two slices are contrasted."""
        return self.metric.statistic

    @property
    def contrasts_in_logs(self) -> bool:
        return False

    def drift(self, arm: ArmScores) -> Drift | None:
        """Test how one-sidedly the items moved from the arm's first run to its last."""
        scores = self.as_they_move_the_difference(*self.item_scores(arm))
        if not scores or len(scores[0].runs) < 2:
            return None
        first, last = scores[0].by_run[0], scores[0].by_run[-1]
        both = ~np.isnan(first) & ~np.isnan(last)
        return floors.drift(first[both], last[both]) if both.any() else None

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        """List the ways to find an effect of this size four times in five."""
        runs = [len(base.runs), len(arm.runs)]
        return sizing.from_interval(measure, effect, runs, self.metric.quantile)

    def groups_of(self, kept: Flags) -> Ints | None:
        return None if self.groups is None else self.groups[kept]

    def count_groups(self, kept: Flags) -> int | None:
        return None if self.groups is None else np.unique(self.groups[kept]).size


def scored_by(*arms: ArmScores) -> Flags:
    """Flag the items that have a score in every one of the arms."""
    scored: Flags = reduce(np.logical_and, (arm.is_scored for arm in arms))
    return scored


def flips(d: Floats, direction: str | None) -> Flips:
    rises, falls = int((d > 0).sum()), int((d < 0).sum())
    gained, lost = (rises, falls) if direction == "higher" else (falls, rises)
    return Flips(gained=gained, lost=lost, tied=d.size - gained - lost)


def noise_of_scores(kept: Flags, *arms: ArmScores) -> Noise:
    """Measure the noise of a mean from runs where any arm has several, or else from repeats."""
    if any(len(arm.runs) > 1 for arm in arms):
        return floors.noise_from_runs(runs_in_common(kept, *arms))
    if not all((arm.counts_by_run > 1).any() for arm in arms):
        return floors.UNMEASURED
    repeats = (arm.repeat_variances() for arm in arms)
    return floors.noise_from_repeats([(spread[kept], counts[kept]) for spread, counts in repeats])


def runs_in_common(kept: Flags, *arms: ArmScores) -> list[Floats]:
    """Give each arm's runs × items, less runs that scored nothing and items that a run lacks."""
    present = [kept & ~np.isnan(arm.by_run) for arm in arms]
    scored = [cells.any(axis=1) for cells in present]
    complete = kept.copy()
    for cells, runs in zip(present, scored, strict=True):
        complete &= cells[runs].all(axis=0)
    tables = [arm.by_run[runs][:, complete] for arm, runs in zip(arms, scored, strict=True)]
    if len(arms) == 2 and len(arms[0].sources) > 1 and all(table.size for table in tables):
        sources = (np.array([run.source for run in arm.runs]) for arm in arms)
        of_runs = [source[runs] for source, runs in zip(sources, scored, strict=True)]
        return pooling.within_sources(tables, of_runs)
    return tables
