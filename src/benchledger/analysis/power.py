"""What it would take to resolve an effect, judged from a round that has been run."""

import math
from collections.abc import Sequence
from contextlib import suppress

from pydantic import TypeAdapter, ValidationError

from benchledger.analysis.calibration import factors_behind
from benchledger.analysis.conclusions import margin_of
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators.sizing import RUNS, Option
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core.errors import InputError, suggest
from benchledger.core.record import Record
from benchledger.core.result import Result, plain_id
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round
from benchledger.ledger.spending import Prices
from benchledger.spec.fields import Margin


class Need(Record):
    result: Result
    effect: float | None
    """The effect to find four times in five, on the scale of the result's `delta`."""
    options: tuple[Option, ...] = ()
    """Empty when the round gives nothing to plan from. The first is the size of the sample."""


def needs(
    round_: Round,
    results: Sequence[Result],
    metric: str | None,
    effect: float | str | None,
    prices: Prices | None = None,
) -> list[Need]:
    """Plan for an effect, written like a margin. It defaults to each result's margin or delta."""
    headline = (r for r in results if r.is_leading)
    compared = [result for result in headline if result.baseline and not result.between]
    metrics = list(dict.fromkeys(result.metric for result in compared))
    if not metrics:
        raise InputError(
            "The round compares no arms, so there is no effect to resolve.", code="one-arm"
        )
    if metric not in (None, *metrics):
        raise InputError(
            f"The round compares no metric {metric!r}.",
            suggest(metric or "", metrics),
            code="no-such-metric",
        )
    try:
        size = None if effect is None else TypeAdapter(Margin).validate_python(_number(effect))
    except ValidationError:
        raise InputError(
            f"The effect {effect!r} is no size.", "Write it as 0.05 or 5%.", code="invalid-option"
        ) from None
    round_rows = counted_rows(round_)
    chosen = (result for result in compared if result.metric == (metric or metrics[0]))
    found = (_need(round_rows, result, size, prices or {}) for result in chosen)
    # Several claims may be about one comparison.
    return list({(plain_id(need.result), need.effect): need for need in found}.values())


def _number(effect: float | str) -> float | str:
    with suppress(ValueError):
        return abs(number) if math.isfinite(number := float(effect)) else ""
    return effect


def _need(
    round_rows: RoundRows, result: Result, declared: float | str | None, prices: Prices
) -> Need:
    question = Question(result.metric, result.arm, result.baseline, result.slice or {})
    rows = QuestionRows(round_rows, question, factors_behind(result, round_rows))
    measure = rows.measured
    wanted = margin_of(declared, measure) if declared else result.margin or abs(result.delta or 0)
    if not wanted or measure.estimate is None or measure.estimate.low is None:
        return Need(result=result, effect=wanted or None)
    size = math.log1p(wanted) if measure.in_logs else wanted
    if not (declared or result.margin):
        size = abs(measure.estimate.value)
    base, arm = map(rows.scores, question.arms)
    sizes = rows.estimator.sample_sizes(base, arm, measure, size)
    options = tuple(_priced(option, rows, prices) for option in sizes)
    return Need(result=result, effect=wanted, options=options)


def _priced(option: Option, rows: QuestionRows, prices: Prices) -> Option:
    if option.count is None:
        return option
    aligned, arms = rows.round_rows.aligned, rows.question.arms
    growth = 1.0 if option.what == RUNS else option.count / option.now
    if runs := option.count if option.what == RUNS else option.runs:
        growth *= runs * len(arms) / len(aligned.runs_of(*arms))
    spent = _spent([run.record for run in aligned.runs_of(*arms)], prices)
    dollars, seconds = (n and n * growth for n in spent)
    return option.model_copy(update={"cost_usd": dollars, "seconds": seconds})


def _spent(runs: Sequence[RunRecord], prices: Prices) -> tuple[float | None, float | None]:
    """Total the runs' dollars and seconds. A total is None unless every run reports it."""
    seconds = [
        (run.finished - run.started).total_seconds() if run.started and run.finished else None
        for run in runs
    ]
    return _total([prices.get(run.position) for run in runs]), _total(seconds)


def _total(amounts: list[float | None]) -> float | None:
    return None if None in amounts else math.fsum(filter(None, amounts))
