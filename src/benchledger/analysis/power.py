"""Works out what it would take to resolve an effect, from a round that has been run."""

import math
from collections.abc import Sequence
from contextlib import suppress

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from benchledger.analysis.conclusions import margin_of
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators.sizing import RUNS, Option
from benchledger.analysis.rows import QuestionRows
from benchledger.core.errors import InputError, no_such
from benchledger.core.record import Record
from benchledger.core.result import Result, plain_id
from benchledger.ledger.round import Round
from benchledger.ledger.spending import Prices
from benchledger.spec.fields import Margin


class Need(Record):
    result: Result
    effect: float | None
    """The effect to detect with 80% power, on the scale of the result's `delta`."""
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
    compared = [r for r in results if r.is_leading and r.baseline and not r.between]
    if not (metrics := list(dict.fromkeys(result.metric for result in compared))):
        cause = "The round compares no arms, so there is no effect to resolve."
        raise InputError(cause, code="one-arm")
    if metric and metric not in metrics:
        raise no_such("metric", metric, metrics, "The round")
    size = None if effect is None else parse_margin(str(effect).removeprefix("-"), "effect")
    rows, chosen = counted_rows(round_), (r for r in compared if r.metric == (metric or metrics[0]))
    found = (_need(QuestionRows.behind(r, rows), r, size, prices or {}) for r in chosen)
    # Several claims may be about one comparison.
    return list({(plain_id(need.result), need.effect): need for need in found}.values())


def parse_margin(text: str, noun: str) -> float | str:
    """Read a size such as `0.05` or `5%`. `noun` names it in the error."""
    with suppress(ValidationError):
        margin = text if "%" in text else TypeAdapter(FiniteFloat).validate_python(text)
        return TypeAdapter[float | str](Margin).validate_python(margin)
    cause = f"The {noun} {text!r} is not a size."
    raise InputError(cause, "Write it as 0.05 or 5%.", code="invalid-option", value=text)


def _need(rows: QuestionRows, result: Result, declared: float | str | None, prices: Prices) -> Need:
    measure = rows.measured
    wanted = margin_of(declared, measure) if declared else result.margin or abs(result.delta or 0)
    if not wanted or measure.estimate is None or measure.estimate.low is None:
        return Need(result=result, effect=wanted or None)
    size = math.log1p(wanted) if measure.in_logs else wanted
    if not (declared or result.margin):
        size = abs(measure.estimate.value)
    sizes = rows.estimator.sample_sizes([*map(rows.scores, result.arms)], measure, size)
    options = tuple(_priced(option, rows, prices) for option in sizes)
    return Need(result=result, effect=wanted, options=options)


def _priced(option: Option, rows: QuestionRows, prices: Prices) -> Option:
    if option.count is None:
        return option
    arms, growth = rows.question.arms, 1.0 if option.what == RUNS else option.count / option.now
    records = [run.record for run in rows.aligned.runs_of(*arms)]
    if runs := option.count if option.what == RUNS else option.runs:
        growth *= runs * len(arms) / len(records)

    def grown(amounts: list[float | None]) -> float | None:
        return None if None in amounts else math.fsum(filter(None, amounts)) * growth

    spans = ((r.finished - r.started) if r.started and r.finished else None for r in records)
    seconds = [None if span is None else span.total_seconds() for span in spans]
    dollars = [prices.get(record.position) for record in records]
    return option.replace(cost_usd=grown(dollars), seconds=grown(seconds))
