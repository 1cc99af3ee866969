"""What `bench power` prints."""

import math
from collections.abc import Sequence

from benchledger.analysis.estimators.sizing import Option
from benchledger.analysis.power import Need
from benchledger.core import numbers
from benchledger.report.layout import Line, Section, Table


def power_sections(needs: Sequence[Need]) -> list[Section]:
    return [Section(numbers.subject(need.result), _lines(need)) for need in needs]


def _lines(need: Need) -> list[Line | Table]:
    result = need.result
    if result.resolvable is None:
        return [Line("This round has no interval to plan from. Run a larger pilot first.")]
    could = numbers.change(result, result.resolvable, signed=False)
    now = Line(f"With {numbers.sample(result)}, this round could resolve {could}.")
    if need.effect is None:
        return [now, Line("Name the smallest effect that matters with --effect.")]
    effect = numbers.change(result, need.effect, signed=False)
    goal, options = f"find {effect} four times in five", need.options
    if options and (options[0].count or math.inf) <= options[0].now:
        options = options[:1]
        advice = f"That is enough to {goal}."
    else:
        advice = f"To {goal}, change one of:"
    header = ("", "now", "needed", "cost", "time")
    return [now, Line(advice), Table(header, [*map(_row, options)], (1, 2, 3, 4))]


def _row(option: Option) -> tuple[str, ...]:
    if option.count is None:
        return (option.what, f"{option.now:,}", "not enough alone", "", "")
    what = f"{option.what}, with {option.runs:,} runs of each arm" if option.runs else option.what
    cost = "unknown" if option.cost_usd is None else f"${option.cost_usd:,.2f}"
    time = "unknown" if option.seconds is None else duration(option.seconds)
    return (what, f"{option.now:,}", f"{option.count:,}", cost, time)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
