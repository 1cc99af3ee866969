"""Builds the chart of a choice among arms: quality against cost, with each point labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, get_args

from benchledger.core import numbers
from benchledger.report.charts.axes import value_axis
from benchledger.report.charts.chart import Label, LegendEntry, Line, Marker, Plot, Point, Side
from benchledger.report.charts.intervals import interval_of
from benchledger.report.charts.plots import extent
from benchledger.report.result_view import ResultView

# Labels are placed for a plot of about these sizes, in pixels.
_WIDE, _NARROW, _HEIGHT = 560, 280, 220
_CHARACTER, _LINE, _GAP = 6.6, 14, 9


@dataclass(frozen=True)
class Option:
    """One arm's levels. Its quality and cost are measured."""

    quality: ResultView
    cost: ResultView
    others: Sequence[ResultView] = ()
    """What else it spends, such as latency."""

    @property
    def place(self) -> tuple[float, float]:
        return self.cost.result.value or 0, self.quality.result.value or 0


def trade_off(options: Sequence[Option], front: Sequence[str], chosen: str | None = None) -> Plot:
    """`front` has the arms that no other beats on both quality and cost, cheapest first."""
    by_arm = {each.quality.result.arm: each for each in sorted(options, key=lambda o: o.place)}
    quality, cost = options[0].quality.result, options[0].cost.result
    plot = Plot(
        f"{numbers.metric_name(quality)} against {numbers.metric_name(cost)}",
        value_axis(cost, (each.cost.result.value for each in options)),
        value_axis(quality, extent(each.quality for each in options)),
        "Filled marks are the front: as observed, no other arm beats them on both. A vertical line "
        "is the 95% interval." + (" The ring marks the chosen arm." if chosen in by_arm else ""),
        lines=[Line([by_arm[arm].place for arm in front], "plain")],
        numbers=[by_arm[arm].quality for arm in sorted(by_arm, key=lambda arm: arm != chosen)],
    )
    wide, narrow = [], []
    for number, (arm, option) in enumerate(by_arm.items(), 1):
        level = option.quality
        name = numbers.arms(level.result)
        marker = Marker("series-2" if arm == chosen else "series-1", hollow=arm not in front)
        # A unit that only one of the values has says what that value is.
        units = [each.result.unit for each in (level, option.cost, *option.others)]
        spent = [
            each.value if unit not in (None, "%") and units.count(unit) == 1 else each.named_value
            for each, unit in zip((option.cost, *option.others), units[1:], strict=True)
        ]
        note = " · ".join([level.value, *spent, *(["chosen"] if arm == chosen else [])])
        reading = f"{name}: {note}{', on the front' if arm in front else ''}"
        interval = interval_of(level.result)
        plot.points.append(Point(*option.place, marker, interval, reading, is_ringed=arm == chosen))
        plot.legend.append(LegendEntry(f"{number}. {name}", marker, note))
        narrow.append([name, str(number)])
        wide.append([*(f"{name}, {each.value}" for each in option.others[:1]), *narrow[-1]])
    labels = zip(_labels(plot, wide, _WIDE), _labels(plot, narrow, _NARROW), strict=True)
    plot.points = [
        replace(point, label=label, narrow_label=short)
        for point, (label, short) in zip(plot.points, labels, strict=True)
    ]
    return plot


class _Box(NamedTuple):
    """A rectangle by its centre and size."""

    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: "_Box") -> bool:
        across = abs(self.x - other.x) < (self.width + other.width) / 2
        return across and abs(self.y - other.y) < (self.height + other.height) / 2


def _labels(plot: Plot, texts: Sequence[Sequence[str]], width: float) -> list[Label]:
    """Give each point the first of its texts that fits beside it. The chosen one goes first."""

    def box_at(x: float, y: float, size: float) -> _Box:
        return _Box(plot.x.place(x) * width / 100, plot.y.place(y) * _HEIGHT / 100, size, size)

    marks = [box_at(point.x, point.y, 10) for point in plot.points]
    corners = [box_at(*corner, 0) for line in plot.lines for corner in line.points]
    on_lines = [
        _Box(a.x + (b.x - a.x) * step / 20, a.y + (b.y - a.y) * step / 20, 0, 0)
        for a, b in pairwise(corners)
        for step in range(20)
    ]
    taken, placed = list(marks), {}
    for n in sorted(range(len(marks)), key=lambda n: not plot.points[n].is_ringed):
        labels = (Label(text, side) for text in texts[n] for side in get_args(Side))
        boxes = {label: _beside(marks[n], label) for label in labels}
        free = [
            label
            for label, box in boxes.items()
            if box.width / 2 <= box.x <= width - box.width / 2 and not any(map(box.overlaps, taken))
        ] or [Label(texts[n][-1], "above")]
        best = [label for label in free if label.text == free[0].text]
        placed[n] = min(best, key=lambda label: any(map(boxes[label].overlaps, on_lines)))
        taken.append(boxes[placed[n]])
    return [placed[n] for n in sorted(placed)]


def _beside(mark: _Box, label: Label) -> _Box:
    width = _CHARACTER * len(label.text)
    across, up = _GAP + width / 2, _GAP + _LINE / 2
    offsets = {"right": (across, 0), "left": (-across, 0), "above": (0, up), "below": (0, -up)}
    x, y = offsets[label.side]
    return _Box(mark.x + x, mark.y + y, width, _LINE)
