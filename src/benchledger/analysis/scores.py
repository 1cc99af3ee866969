"""One arm's scores of one metric, with its gaps left out or filled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from benchledger.analysis.aligned import AlignedRound, RunRows, Scope
from benchledger.core.result import Counts
from benchledger.stats.estimate import Floats, Ints
from benchledger.stats.sample import differences


@dataclass(frozen=True)
class Filling:
    """The score of errored trials that have none, and of other gaps. None leaves them out."""

    errors: float | None = None
    others: float | None = None


@dataclass(frozen=True)
class Trials:
    """One run's scores, and each one's item as a place in the scope."""

    places: Ints
    values: Floats
    source: int = 0
    """In a pooled round: which of its sources the run belongs to."""


@dataclass(frozen=True)
class ArmScores:
    runs: tuple[Trials, ...]
    size: int
    """Items in scope."""

    @cached_property
    def counts_by_run(self) -> Ints:
        counts = [np.bincount(run.places, minlength=self.size) for run in self.runs]
        return np.array(counts, dtype=np.int64).reshape(len(self.runs), self.size)

    @cached_property
    def by_run(self) -> Floats:
        """Runs × items: the mean of an item's repeats, NaN where it has none."""
        sums = [np.bincount(run.places, run.values, self.size) for run in self.runs]
        return _ratio(np.array(sums).reshape(self.counts_by_run.shape), self.counts_by_run)

    @cached_property
    def items(self) -> Floats:
        """One score per item: the mean over the runs that scored it, or NaN."""
        if len(self.runs) == 1:
            only: Floats = self.by_run[0]
            return only
        if len(self.sources) > 1:
            # Each counts alike in every arm, so that a source's own level cancels in a difference.
            each = np.array([self.of_source(source).items for source in self.sources])
            return _ratio(np.nansum(each, axis=0), (~np.isnan(each)).sum(axis=0))
        return _ratio(np.nansum(self.by_run, axis=0), (self.counts_by_run > 0).sum(axis=0))

    @cached_property
    def pooled(self) -> Trials:
        places = np.concatenate([np.empty(0, dtype=np.int64), *(run.places for run in self.runs)])
        return Trials(places, np.concatenate([np.empty(0), *(run.values for run in self.runs)]))

    @cached_property
    def logged(self) -> "ArmScores":
        return self.with_values([np.log(run.values) for run in self.runs])

    def repeat_variances(self) -> tuple[Floats, Ints]:
        """Each item's sample variance and number of trials, over all runs."""
        trials, counts = self.pooled, self.counts_by_run.sum(axis=0)
        means = _ratio(np.bincount(trials.places, trials.values, self.size), counts)
        squares = np.square(differences(means[trials.places], trials.values))
        sums = np.bincount(trials.places, squares, self.size)
        return np.nan_to_num(_ratio(sums, counts - 1)), counts

    def with_values(self, values: list[Floats]) -> "ArmScores":
        runs = (replace(run, values=new) for run, new in zip(self.runs, values, strict=True))
        return ArmScores(tuple(runs), self.size)

    @cached_property
    def sources(self) -> list[int]:
        return sorted({run.source for run in self.runs})

    def of_source(self, source: int) -> "ArmScores":
        return ArmScores(tuple(run for run in self.runs if run.source == source), self.size)

    def only_run(self, index: int) -> "ArmScores":
        return ArmScores((self.runs[index],), self.size)


class ArmRows:
    """One arm's rows of one metric within a scope."""

    def __init__(self, aligned: AlignedRound, metric: str, arm: str, scope: Scope) -> None:
        self.arm = arm
        self._size = scope.items.size
        self._scores: dict[tuple[Filling, float], ArmScores] = {}
        owed = ~aligned.excused[scope.items]
        self._runs = [_RunCells(run, metric, scope, owed) for run in aligned.runs_of(arm)]
        skipped_whole = self._size * sum(record.attempts for record in aligned.skipped_runs(arm))
        planned, scored, errored, skipped = (
            sum(run.tally[column] for run in self._runs) for column in range(4)
        )
        self.counts = Counts(
            planned=planned + skipped_whole,
            scored=scored,
            errored=errored,
            skipped=skipped + skipped_whole,
            missing=planned - scored - errored - skipped,
            unplanned=sum(len(run.unplanned) for run in aligned.runs_of(arm)),
        )
        self.blank_errors = sum(run.blank_places.size for run in self._runs)
        """Errored trials with no score."""
        self.other_gaps = sum(int(run.other_gaps.sum()) for run in self._runs)
        self.empty = sum(run.empty for run in self._runs)
        """Trials that ended well, and have no value."""
        self.largest = max((abs(r.scored.values).max(initial=0) for r in self._runs), default=0)
        self._is_measured = (
            scored > 0
            if aligned.workloads
            else any(_scored(r, metric) for r in aligned.runs_of(arm))
        )

    @cached_property
    def errors(self) -> Ints:
        """Each item's errored trials."""
        return self._by_item([run.errored_places for run in self._runs])

    @cached_property
    def attempts(self) -> Ints:
        """Each item's trials that have a score or errored."""
        return self._by_item(
            [p for run in self._runs for p in (run.scored.places, run.blank_places)]
        )

    def _by_item(self, places: list[Ints]) -> Ints:
        return np.bincount(np.concatenate([np.empty(0, np.int64), *places]), minlength=self._size)

    def scores(self, filling: Filling, factor: float = 1.0) -> ArmScores:
        """An arm whose every trial errored has no scores, under any filling."""
        if (filling, factor) not in self._scores:
            runs = (run.filled(filling, factor) for run in self._runs if self._is_measured)
            self._scores[filling, factor] = ArmScores(tuple(runs), self._size)
        return self._scores[filling, factor]


class _RunCells:
    def __init__(self, run: RunRows, metric: str, scope: Scope, owed: np.ndarray) -> None:
        rows, places, planned = scope.rows(run)
        self._source = run.source
        values, errored, skipped = run.values(metric)[rows], run.errored[rows], run.skipped[rows]
        has_score = ~np.isnan(values)
        whole = bool(has_score.all())
        self.scored = Trials(places, values) if whole else _kept(places, values, has_score)
        self.blank_places: Ints = places[errored & ~has_score]
        self.errored_places: Ints = places[errored]
        answered = np.bincount(places if whole else places[has_score | errored], None, planned.size)
        self.other_gaps: Ints = (planned - answered) * owed
        self.empty = int(np.count_nonzero(~(has_score | errored | skipped)))
        counts = map(np.count_nonzero, (has_score & ~errored, errored, skipped))
        self.tally = [int(planned.sum()), *map(int, counts)]

    def filled(self, filling: Filling, factor: float) -> Trials:
        places, values = self.scored.places, self.scored.values
        if filling.errors is not None and self.blank_places.size:
            places, values = _with_gaps(places, values, self.blank_places, filling.errors)
        if filling.others is not None and self.other_gaps.any():
            gaps = np.repeat(np.arange(self.other_gaps.size), self.other_gaps)
            places, values = _with_gaps(places, values, gaps, filling.others)
        if not (places[1:] > places[:-1]).all():
            # Sums then come out the same in any order of rows.
            order = np.lexsort((values, places))
            places, values = places[order], values[order]
        return Trials(places, values if factor == 1 else values * factor, self._source)


def _scored(run: RunRows, metric: str) -> bool:
    return bool((~np.isnan(run.values(metric)) & ~run.errored).any())


def _with_gaps(places: Ints, values: Floats, gaps: Ints, score: float) -> tuple[Ints, Floats]:
    return np.append(places, gaps), np.append(values, np.full(gaps.size, score))


def _kept(places: Ints, values: Floats, kept: np.ndarray) -> Trials:
    return Trials(places[kept], values[kept])


def _ratio(sums: np.ndarray, counts: Ints) -> Floats:
    means: Floats = np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
    return means
