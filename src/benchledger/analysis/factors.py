"""What each factor of a `matrix` does to the main metric, averaged over the other factors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from benchledger.analysis.conclusions import Criteria, verdict_of
from benchledger.analysis.drafts import bare_result
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows
from benchledger.analysis.scores import ArmScores
from benchledger.core import numbers
from benchledger.core.record import Record
from benchledger.core.result import Result, Verdict
from benchledger.ledger.round import Round
from benchledger.spec.experiment import Experiment
from benchledger.spec.shorthand import value_names
from benchledger.stats.noise import Noise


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
                each = [QuestionRows(rows, Question(metric, arm, base)) for base, arm in pairs]
                yield _measured(effect, list(filter(_shared_sittings, each)), is_invalid)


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


def _shared_sittings(pair: QuestionRows) -> set[int]:
    base, arm = map(pair.scores, pair.question.arms)
    return set(base.sources) & set(arm.sources)


def _side(pairs: Sequence[QuestionRows], side: int) -> ArmScores:
    """Join one arm of each pair. Each is a source of its own, so all count alike."""
    scores = [pair.scores(pair.question.arms[side]) for pair in pairs]
    runs = (
        replace(run, source=number)
        for number, (pair, own) in enumerate(zip(pairs, scores, strict=True))
        for run in own.runs
        if run.source in _shared_sittings(pair)
    )
    return ArmScores(tuple(runs), scores[0].size)


def _averaged(pairs: Sequence[QuestionRows]) -> Measure:
    """Take the noise from the arms' own reruns: that the pairs differ is no noise."""
    own, n = max((p.measured.noise for p in pairs), key=lambda noise: noise.floor or 0), len(pairs)
    noise = Noise(own.floor and own.floor / n**0.5, own.run_variance / n, own.basis)
    estimator, base, arm = pairs[0].estimator, _side(pairs, 0), _side(pairs, 1)
    bare = estimator.across_batches(lambda each: each.bare_difference(base, arm, noise))
    measure = replace(estimator.difference(base, arm), estimate=bare.estimate, noise=noise)
    return measure.at_stop(pairs[0].round_rows.aligned.round.stop)


def _measured(effect: FactorEffect, pairs: list[QuestionRows], is_invalid: bool) -> FactorEffect:
    if not (pairs := [pair for pair in pairs if pair.measured.estimate]):
        return effect
    rows = pairs[0]
    rows.measured = _averaged(pairs)
    direction = rows.metric.direction
    criteria = Criteria(direction == "higher" if direction else None, margin=None)
    verdict = "invalid" if is_invalid else verdict_of(criteria.supported(rows.measured))
    result = bare_result(rows, "", None)
    figures = result.model_dump(
        include={"baseline_value", "arm_value", "delta", "low", "high", "p"}
    )
    text = f"{numbers.arm_values(result)}: {numbers.value_with_interval(result)}"
    return effect.model_copy(
        update=figures | {"pairs": len(pairs), "verdict": verdict, "text": text}
    )
