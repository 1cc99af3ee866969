"""Lays out the report of `bench power`."""

import math
from collections.abc import Sequence

from benchledger.analysis.estimators.sizing import Option
from benchledger.analysis.power import Need
from benchledger.core import numbers, phrases
from benchledger.core.table import Row, Table
from benchledger.report.layout import Line, Section


def power_sections(needs: Sequence[Need]) -> list[Section]:
    return [Section(phrases.subject(need.result), _lines(need)) for need in needs]


def _lines(need: Need) -> list[Line | Table]:
    result = need.result
    if result.resolvable is None:
        return [Line("This round has no interval to plan from. Run a larger pilot first.")]
    could = numbers.size(result, result.resolvable)
    now = Line(f"With {numbers.sample(result)}, this round could resolve {could}.")
    if need.effect is None:
        return [now, Line("Name the smallest effect that matters with --effect.")]
    goal, options = f"find {numbers.size(result, need.effect)} four times in five", need.options
    advice = f"To {goal}, change one of:"
    if options and (options[0].count or math.inf) <= options[0].now:
        advice, options = f"That is enough to {goal}.", options[:1]
    table = Table(("", "now", "needed", "cost", "time"), [*map(_row, options)], range(1, 5))
    return [now, Line(advice), table]


def _row(option: Option) -> Row:
    if option.count is None:
        return (option.what, f"{option.now:,}", "not enough alone", "", "")
    what = f"{option.what}, with {option.runs:,} runs of each arm" if option.runs else option.what
    cost = "unknown" if option.cost_usd is None else f"${option.cost_usd:,.2f}"
    time = "unknown" if option.seconds is None else numbers.duration(option.seconds)
    return (what, f"{option.now:,}", f"{option.count:,}", cost, time)
