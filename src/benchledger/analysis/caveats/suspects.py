"""Warns when a result may owe its size to suspect trials, or to an arm that gives one answer.

A suspect trial was cut off at a token limit, has retries in its time, or is of a holdout item that
also stands in a tuning split. A few of them are normal. So each kind is tested in the same way:
the change is estimated on the suspect items and on the rest, and the two are compared.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import polars as pl

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.drafts import DraftResult
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core import numbers
from benchledger.core.notices import Kind, caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat, Result
from benchledger.core.rule_ids import RuleId
from benchledger.ledger.round import Run
from benchledger.spec.functions import SECONDS, function_in
from benchledger.stats.estimate import Estimate, Z
from benchledger.trials import flags
from benchledger.trials.columns import ITEM, SAME_ANSWER, TWIN

_WIDENING = 2.576 / Z
"""From 95% to 99%, since a round makes this test for several results and kinds of suspect."""
_ENOUGH = 20
_LEAST_SHARE = 0.2

_Unit = Literal["item", "trial"]


def _without(rest: Result, suspects: int, total: int, unit: _Unit, too_few: bool) -> str:
    """End a caveat with the figure that is left without the suspects."""
    figure = numbers.value_with_interval(rest)
    if not too_few:
        return f"Without them it is {figure}."
    left = f"That leaves {counted(total - suspects, unit)}, too few to judge by"
    return f"{left}." if rest.delta is None else f"{left}: {figure}."


@caveat(RuleId.ERRORS, "warn", public=True)
def cut_off_answers(
    rest: Result, suspects: int, total: int, unit: _Unit, too_few: bool, value: float | None
) -> str:
    return (
        f"An answer was cut off at a token limit in {suspects:,} of {counted(total, unit)}. "
        f"{_without(rest, suspects, total, unit, too_few)} Raise the limit, unless it is part of "
        "what you compare."
    )


@caveat(RuleId.ERRORS, "warn", public=True)
def timed_retries(
    rest: Result, suspects: int, total: int, unit: _Unit, too_few: bool, value: float | None
) -> str:
    return (
        f"The time includes retries in {suspects:,} of {counted(total, unit)}. "
        f"{_without(rest, suspects, total, unit, too_few)} Time only the last attempt, or run it "
        "again with fewer calls at once."
    )


@caveat(RuleId.HOLDOUT, "warn", public=True)
def holdout_twins(
    rest: Result, suspects: int, total: int, unit: _Unit, too_few: bool, value: float | None
) -> str:
    return (
        f"In {suspects:,} of {counted(total, unit)}, the holdout has the same inputs as a row "
        f"outside it. {_without(rest, suspects, total, unit, too_few)} Exclude the duplicates in "
        "the dataset's `errata`."
    )


@caveat(RuleId.UNMEASURED, "warn", public=True)
def constant_answer(arm: str, same: int, trials: int) -> str:
    return (
        f"{arm} gave the same answer in {same:,} of {counted(trials, 'trial')}, so its score may "
        "only show how often that answer is right. Read its answers."
    )


def _includes_retries(rows: QuestionRows) -> bool:
    """benchledger times only the last attempt of a function. Any other time may include all."""
    experiment = rows.round_rows.aligned.experiment
    are_functions = all(function_in(experiment.command_of(arm)) for arm in rows.question.arms)
    return rows.metric.is_timing and not (are_functions and rows.question.metric == SECONDS)


@dataclass(frozen=True, eq=False)
class _Suspicion:
    caveat: Kind[..., Caveat]
    is_suspect: pl.Expr
    bears_on: Callable[[QuestionRows], bool] = lambda _: True


_SUSPICIONS = (
    _Suspicion(cut_off_answers, flags.was_cut_off()),
    _Suspicion(timed_retries, flags.was_retried(), _includes_retries),
    _Suspicion(holdout_twins, pl.col(TWIN).fill_null(False)),
)


class Suspects:
    """The suspect trials of one round. Results with the same arms share the work."""

    def __init__(self, round_rows: RoundRows) -> None:
        self._aligned, self._tags = round_rows.aligned, round_rows.tags
        self._parts = cache(self._split)
        self._constant = cache(self._constant_answer)

    def caveats(self, draft: DraftResult, factors: Mapping[str, float] | None) -> Iterator[Caveat]:
        """`factors` are the calibration factors that the result itself used."""
        rows, whole = draft.rows, draft.measure.estimate
        if not rows.metric.is_timing and draft.question.metric not in self._costs:
            yield from filter(None, map(self._constant, draft.question.arms))
        if draft.question.is_level or whole is None:
            return
        for suspicion in _SUSPICIONS:
            if suspicion.bears_on(rows) and (parts := self._parts(suspicion, draft.question.arms)):
                suspect, rest = (_measure(part, draft, factors) for part in parts)
                yield from _judged(suspicion, draft, whole, suspect, rest)

    @property
    def _costs(self) -> tuple[str, ...]:
        return self._aligned.experiment.spending_metrics

    def _split(self, suspicion: _Suspicion, arms: tuple[str, ...]) -> list[RoundRows | None]:
        """Split the round into the suspect items and the rest. Empty if nothing is suspect.

        An item is suspect if any of these arms' trials is. A workload is split by trials.
        """
        aligned, is_suspect = self._aligned, suspicion.is_suspect
        found = [run.trials.filter(is_suspect)[ITEM] for run in aligned.runs_of(*arms)]
        if not any(map(len, found)):
            return []
        if not aligned.workloads:
            is_suspect = pl.col(ITEM).is_in(pl.concat(found).implode())
        return [self._part(is_suspect), self._part(~is_suspect)]

    def _part(self, is_kept: pl.Expr) -> RoundRows | None:
        round_, workloads = self._aligned.round, self._aligned.workloads
        items = round_.items if workloads else round_.items.filter(is_kept)
        if len(items) < 2 and not workloads:
            return None
        runs = tuple(Run(run.record, run.trials.filter(is_kept)) for run in round_.runs)
        aligned = AlignedRound(replace(round_, items=items, runs=runs))
        return RoundRows(aligned, Tags(aligned, list(self._tags.added.values())))

    def _constant_answer(self, arm: str) -> Caveat | None:
        """An arm that finds most cases of a rare class also gives one answer to nearly all."""
        runs = [run.trials for run in self._aligned.runs_of(arm) if run.trials[SAME_ANSWER].any()]
        # A metric of classes, such as F1, gives no credit for always naming the common one.
        if not runs or self._aligned.experiment.label_columns:
            return None
        trials, is_usual = pl.concat(runs), pl.col(SAME_ANSWER).fill_null(False)
        name, metric = next(iter(self._aligned.experiment.metrics.items()))
        if name in trials and (ends := metric.worst_and_best):
            is_right = pl.col(name) == ends[1]
            if len(trials.filter(~is_usual & is_right)) > len(trials.filter(is_usual & ~is_right)):
                return None
        return constant_answer(arm, len(trials.filter(is_usual)), len(trials))


def _measure(
    part: RoundRows | None, draft: DraftResult, factors: Mapping[str, float] | None
) -> Measure:
    """Measure a result again on a part of the round, on the result's own scale."""
    if part is None:
        return Measure()
    rows = QuestionRows(part, draft.question, factors)
    rows.estimator = replace(rows.estimator, in_logs=draft.measure.in_logs)
    if rows.measured.estimate or part.aligned.workloads:
        return rows.measured
    # Items can be left and give no estimate, as when they are all of one class or one slice.
    return Measure(n_items=sum(part.scope(where).items.size for where in rows.wheres))


def _judged(
    suspicion: _Suspicion, draft: DraftResult, whole: Estimate, suspect: Measure, rest: Measure
) -> Iterator[Caveat]:
    unit: _Unit = "item" if draft.measure.n_trials is None else "trial"
    total, left = (each.n_trials or each.n_items for each in (draft.measure, rest))
    if left >= total:
        return  # The suspects lie in other slices.
    estimate = rest.estimate
    too_few = estimate is None or left < max(min(_ENOUGH, total / 2), _LEAST_SHARE * total)
    if too_few or (estimate and _has_moved(whole, suspect.estimate, estimate)):
        limits = (estimate.value, estimate.low, estimate.high) if estimate else (None,) * 3
        value, low, high = map(rest.shown, limits)
        figure = draft.numbers.model_copy(update={"delta": value, "low": low, "high": high})
        yield suspicion.caveat(figure, total - left, total, unit, too_few, value)


def _has_moved(whole: Estimate, suspect: Estimate | None, rest: Estimate) -> bool:
    """Whether leaving the suspects out moves the change, by more than chance explains."""
    shift, reach = abs(rest.value - whole.value), _reach(whole, rest.value)
    if suspect is None or suspect.low is None or suspect.high is None:
        return 0 < reach < shift  # The suspects are too few or too alike for an interval.
    if shift <= reach / Z:
        return False  # Less than a standard error does not matter, however real it is.
    chance = math.hypot(_reach(suspect, rest.value), _reach(rest, suspect.value))
    return abs(suspect.value - rest.value) > _WIDENING * chance


def _reach(estimate: Estimate, towards: float) -> float:
    """How far an interval reaches from its estimate in the direction of another value."""
    if estimate.low is None and estimate.high is None:
        return 0.0  # Every item changed by the same amount.
    end = estimate.high if towards > estimate.value else estimate.low
    return math.inf if end is None else abs(end - estimate.value)
