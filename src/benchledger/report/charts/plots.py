"""Builds charts with two axes: run order, a timing's distribution, curves, and a history."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise
from statistics import median
from typing import get_args

from benchledger.core import numbers
from benchledger.core.result import Result
from benchledger.ledger.records import RunScore
from benchledger.report.charts import axes
from benchledger.report.charts.chart import (
    Axis,
    Divider,
    LegendEntry,
    Line,
    Marker,
    Plot,
    Point,
    Shape,
)
from benchledger.report.charts.intervals import interval_of, verdict_marker
from benchledger.report.result_view import ResultView

_COLOURS = 8
_MOST_STEPS = 100
_WIDEST_DODGE = 5
"""The percentage of an axis that the arms at one value may be spread over."""
_SHARE_OF_TRIALS = Axis("trials at or below (%)", 0, 103, {n: str(n) for n in range(0, 101, 25)})


def run_order(
    scores: Sequence[RunScore], like: Result, sittings: Mapping[int, str] | None = None
) -> Plot:
    """Each run's score. `like` is a level of the metric, which says how values are written.

    For a round of several sittings, `sittings` has a label for each by its first run's position.
    """
    markers = markers_of(run.arm for run in scores)
    values = {run.position: run.values.get(like.metric) for run in scores}
    plot = Plot(
        f"{numbers.metric_name(like)} in run order",
        axes.counting_axis("run, in order", list(values)),
        axes.value_axis(like, values.values()),
        "A line joins the runs of one arm. Where it slopes, something other than the arm changed.",
        _legend(markers, like),
    )
    for arm, marker in markers.items():
        own = ((run.position, values[run.position]) for run in scores if run.arm == arm)
        plot.lines += _lines(own, marker.colour)
    for run in scores:
        if (value := values[run.position]) is None:
            plot.dividers.append(Divider(run.position, f"run {run.position} unmeasured"))
        else:
            said = f"run {run.position}, {like.wording.arm(run.arm)}: {numbers.level(like, value)}"
            plot.points.append(Point(run.position, value, markers[run.arm], reading=said))
    if sittings:
        plot.dividers += [Divider(first - 0.3, label) for first, label in sittings.items()]
        plot.caption += " A dashed line begins a sitting. Differences are taken within sittings."
    return plot


def distribution(samples: Mapping[str, Sequence[float]], like: Result) -> Plot:
    """The share of each arm's trials that finished by each time."""
    ordered = {arm: sorted(values) for arm, values in samples.items() if values}
    markers = {arm: marker for arm, marker in markers_of(samples).items() if arm in ordered}
    ends = [value for values in ordered.values() for value in (values[0], values[-1])]
    plot = Plot(
        f"Distribution of {like.wording.metric or like.metric} over all trials",
        axes.number_axis(axes.with_unit(like.model_copy(update={"summary": "mean"})), ends),
        _SHARE_OF_TRIALS,
        "The share of trials at or below each value. The mark is the median.",
        _legend(markers, like),
    )
    for arm, values in ordered.items():
        n = len(values)
        ranks = sorted({*range(0, n, math.ceil(n / _MOST_STEPS)), n - 1})
        steps = [(values[rank], 100 * (rank + 1) / n) for rank in ranks]
        plot.lines.append(stairs([(values[0], 0), *steps], markers[arm].colour))
        least, most = numbers.level(like, values[0]), numbers.level(like, values[-1])
        said = f"{like.wording.arm(arm)}: {numbers.counted(n, 'trial')} from {least} to {most}"
        plot.points.append(Point(median(values), 50, markers[arm], reading=said))
    return plot


def curve(
    levels: Mapping[str, Sequence[tuple[float, ResultView]]], x: Axis, title: str, remark: str = ""
) -> Plot:
    """A line of levels for each arm or other name, each level with its place on `x`."""
    shown, markers = [number for own in levels.values() for _, number in own], markers_of(levels)
    plot = Plot(
        title,
        x,
        axes.value_axis(shown[0].result, extent(shown)),
        f"{remark} A vertical line is the 95% interval. Marks at one value are set apart.".strip(),
        _legend(markers, shown[0].result),
        numbers=shown,
    )
    apart = min(1, _WIDEST_DODGE / len(levels))
    for place, (arm, own) in enumerate(levels.items()):
        dodge = apart * (place - (len(levels) - 1) / 2)
        drawn = [
            Point(
                x.moved(at, dodge),
                number.result.value or 0,
                markers[arm],
                interval_of(number.result),
                f"{number.subject}: {number.value}",
            )
            for at, number in own
        ]
        plot.points += drawn
        plot.lines += _lines(((point.x, point.y) for point in drawn), markers[arm].colour)
    return plot


@dataclass(frozen=True)
class Moment:
    """One round of a history."""

    measured: datetime
    number: ResultView | None
    """None if the round has no such result to show."""
    commit: str = ""
    changed: str | None = None
    """Why it is not comparable with the round before, such as `instrument changed`."""
    step: str | None = None
    """A lasting move since the round before, such as `step of +12.0%`."""

    @property
    def value(self) -> float | None:
        return self.number.result.value if self.number else None

    @property
    def is_withdrawn(self) -> bool:
        return bool(self.number and self.number.withdrawn)

    @property
    def stands(self) -> bool:
        return bool(self.number and self.number.result.verdict != "invalid")


def history(moments: Sequence[Moment], like: Result) -> Plot:
    """One result by date. Rounds that all lie within one day are spaced evenly instead."""
    moments = sorted(moments, key=lambda moment: moment.measured)
    places = [moment.measured.timestamp() for moment in moments]
    if places[-1] - places[0] >= axes.DAY:
        across = axes.date_axis(places)
    else:
        title = f"rounds in order, from {_minute(moments[0].measured)}"
        across = axes.counting_axis(title, range(1, len(moments) + 1))
        places = list(range(1, len(moments) + 1))
    shown = [moment.number for moment in reversed(moments) if moment.number]
    plot = Plot(
        f"{numbers.subject(like)}, over time",
        across,
        axes.value_axis(like, [*extent(shown), *([0] if like.kind == "difference" else [])]),
        "Each round's result with its 95% interval. A line joins only comparable rounds, and no "
        "verdict spans rounds.",
        numbers=shown,
    )
    placed = list(zip(places, moments, strict=True))
    for (left, before), (right, after) in pairwise(p for p in placed if not p[1].is_withdrawn):
        if label := after.changed or after.step:
            plot.dividers.append(Divider((left + right) / 2, label))
        if not after.changed and before.stands and after.stands:
            plot.lines += _lines([(left, before.value), (right, after.value)], "plain")
    legend: dict[str, Marker] = {}
    for x, moment in placed:
        if (number := moment.number) and moment.value is not None:
            name, marker = _history_marker(number)
            legend[name] = marker
            commit = f", commit {moment.commit}" if moment.commit else ""
            value = numbers.value_with_interval(number.result)
            said = f"{_minute(moment.measured)}{commit}: {value}, {name}"
            plot.points.append(Point(x, moment.value, marker, interval_of(number.result), said))
    plot.legend = [LegendEntry(*entry) for entry in legend.items()]
    return plot


def stairs(points: Sequence[tuple[float, float]], colour: str) -> Line:
    """Join points by going across and then up or down."""
    corners = (p for (_, y), after in pairwise(points) for p in ((after[0], y), after))
    return Line([*points[:1], *corners], colour)


def extent(shown: Iterable[ResultView]) -> list[float | None]:
    """The values that an axis must hold for these results."""
    return [value for n in shown for value in (n.result.value, n.result.low, n.result.high)]


def _lines(points: Iterable[tuple[float, float | None]], colour: str) -> Iterator[Line]:
    """Join points, with a break wherever one is unmeasured."""
    for _, stretch in groupby(points, lambda point: point[1] is None):
        if len(measured := [(x, y) for x, y in stretch if y is not None]) > 1:
            yield Line(measured, colour)


def _history_marker(number: ResultView) -> tuple[str, Marker]:
    if number.withdrawn:
        return "withdrawn", Marker("plain", "cross")
    outcome = next((goal.label for goal in number.goals), None)
    return ", ".join(filter(None, [number.verdict, outcome])) or "level", verdict_marker(number)


def _minute(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def markers_of(arms: Iterable[str]) -> dict[str, Marker]:
    """Give each arm a colour and a shape of its own."""
    shapes = get_args(Shape)
    return {
        arm: Marker(f"series-{n % _COLOURS + 1}", shapes[n % len(shapes)])
        for n, arm in enumerate(dict.fromkeys(arms))
    }


def _legend(markers: Mapping[str, Marker], like: Result) -> list[LegendEntry]:
    return [LegendEntry(like.wording.arm(arm), marker) for arm, marker in markers.items()]
