"""What each factor of a `matrix` does to the main metric, averaged over the other factors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from benchledger.analysis.conclusions import Criteria, verdict_of
from benchledger.analysis.drafts import bare_result
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import Fillings, QuestionRows, RoundRows
from benchledger.analysis.scores import ArmScores, Filling
from benchledger.core import numbers
from benchledger.core.record import Record
from benchledger.core.result import Result, Verdict
from benchledger.ledger.round import Round
from benchledger.spec.experiment import Experiment
from benchledger.spec.shorthand import value_names
from benchledger.stats.noise import Noise

Pair = tuple[str, str]
"""Two arms that differ in one factor only: the one with the baseline's value, then the other."""


class FactorEffect(Record):
    """One value of a factor against the baseline's. It is exploratory: no claim predicted it."""

    factor: str
    value: str
    against: str
    """Both values are written as in the arms' names."""
    metric: str
    pairs: int
    """The combinations of the other factors that it is averaged over."""
    baseline_value: float | None = None
    arm_value: float | None = None
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    verdict: Verdict | None = None
    """Not corrected for the other comparisons. None if no pair of arms ran in one sitting."""
    text: str = numbers.UNMEASURED


class _AveragedRows(QuestionRows):
    """Gives the first pair's two arms the scores of all the arms on their side."""

    def __init__(self, round_rows: RoundRows, metric: str, pairs: Sequence[Pair]) -> None:
        super().__init__(round_rows, Question(metric, pairs[0][1], pairs[0][0]))
        self.pairs = [pair for pair in pairs if self._sittings(pair)]

    def scores(self, arm: str, filling: Filling | None = None, side: int = 0) -> ArmScores:
        """Each pair is a source of its own, so an arm that ran twice does not count twice."""
        index, own = self.question.arms.index(arm), super().scores
        runs = (
            replace(run, source=number)
            for number, pair in enumerate(self.pairs)
            for run in own(pair[index], filling).runs
            if run.source in self._sittings(pair)
        )
        return ArmScores(tuple(runs), own(arm).size)

    def _unstopped(self, fillings: Fillings, estimator: Estimator) -> Measure:
        """Take the noise from the arms' own reruns: that the pairs differ is no noise."""
        questions = (Question(self.question.metric, arm, base) for base, arm in self.pairs)
        each = [QuestionRows(self.round_rows, question).measured.noise for question in questions]
        own, n = max(each, key=lambda noise: noise.floor or 0), len(each)
        noise = Noise(own.floor and own.floor / n**0.5, own.run_variance / n, own.basis)
        base, arm = map(self.scores, self.question.arms)
        bare = estimator.across_batches(lambda each: each.bare_difference(base, arm, noise))
        return replace(estimator.difference(base, arm), estimate=bare.estimate, noise=noise)

    def _sittings(self, pair: Pair) -> set[int]:
        first, second = (QuestionRows.scores(self, arm).sources for arm in pair)
        return set(first) & set(second)


def factor_effects(round_: Round, results: Sequence[Result]) -> Iterator[FactorEffect]:
    """A lone factor has nothing to be averaged over, so the arms' own results answer for it."""
    experiment = round_.experiment
    varied = [factor for factor, values in experiment.matrix.items() if len(values) > 1]
    if len(varied) < 2:
        return
    rows, metric = counted_rows(round_), next(iter(experiment.metrics))
    own = [result for result in results if result.metric == metric and not result.slice]
    invalid = {result.arm for result in own if result.verdict == "invalid"}
    grid, names = _grid(experiment), value_names(experiment.matrix)
    home = next((cell for cell, arm in grid.items() if arm == experiment.control), None)
    for axis, factor in enumerate(experiment.matrix):
        usual = home[axis] if home else 0
        for index, value in enumerate(names[factor]):
            cells = (cell for cell in grid if cell[axis] == index != usual)
            twins = (((*cell[:axis], usual, *cell[axis + 1 :]), cell) for cell in cells)
            if pairs := [(grid[twin], grid[cell]) for twin, cell in twins if twin in grid]:
                against = names[factor][usual]
                effect = FactorEffect(
                    factor=factor, value=value, against=against, metric=metric, pairs=0
                )
                is_invalid = not invalid.isdisjoint(arm for pair in pairs for arm in pair)
                yield _measured(effect, _AveragedRows(rows, metric, pairs), is_invalid)


def _grid(experiment: Experiment) -> dict[tuple[int, ...], str]:
    """Find the arm of each combination, which is given by the index of each factor's value."""
    matrix = experiment.matrix
    arms = {
        json.dumps([arm.params.get(factor) for factor in matrix]): name
        for name, arm in reversed(experiment.arms.items())
    }
    cells = product(*(range(len(values)) for values in matrix.values()))
    settings = map(json.dumps, product(*matrix.values()))
    return {cell: arms[key] for cell, key in zip(cells, settings, strict=True) if key in arms}


def _measured(effect: FactorEffect, rows: _AveragedRows, is_invalid: bool) -> FactorEffect:
    if not rows.pairs or rows.measured.estimate is None:
        return effect
    direction = rows.metric.direction
    criteria = Criteria(direction == "higher" if direction else None, margin=None)
    verdict = "invalid" if is_invalid else verdict_of(criteria.supported(rows.measured))
    result = bare_result(rows, "", None)
    figures = result.model_dump(
        include={"baseline_value", "arm_value", "delta", "low", "high", "p"}
    )
    text = f"{numbers.arm_values(result)}: {numbers.value_with_interval(result)}"
    return effect.model_copy(
        update=figures | {"pairs": len(rows.pairs), "verdict": verdict, "text": text}
    )
