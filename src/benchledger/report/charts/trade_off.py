"""Builds the chart of a choice among arms: quality against cost, with each point labelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from benchledger.core import numbers
from benchledger.report.charts.axes import value_axis
from benchledger.report.charts.chart import Label, LegendEntry, Marker, Plot, Point, Side
from benchledger.report.charts.intervals import interval_of
from benchledger.report.charts.plots import extent, stairs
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
        "The steps join the front: as observed, no other arm beats those on both. A vertical line "
        "is the 95% interval." + (" The ring marks the chosen arm." if chosen in by_arm else ""),
        lines=[stairs([by_arm[arm].place for arm in front], "plain")],
        numbers=[by_arm[arm].quality for arm in sorted(by_arm, key=lambda arm: arm != chosen)],
    )
    wide, narrow = [], []
    for number, (arm, option) in enumerate(by_arm.items(), 1):
        level = option.quality
        name = numbers.arms(level.result)
        marker = Marker("series-2" if arm == chosen else "series-1", hollow=arm not in front)
        spent = [each.named_value for each in (option.cost, *option.others)]
        standing = {"on the front": arm in front, "chosen": arm == chosen}
        note = " · ".join([level.value, *spent, *(word for word in standing if standing[word])])
        interval, is_chosen = interval_of(level.result), arm == chosen
        plot.points.append(
            Point(*option.place, marker, interval, f"{name}: {note}", is_ringed=is_chosen)
        )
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
    """Give each point the first of its texts that fits on some side. The chosen one goes first."""
    marks = [
        _Box(plot.x.place(point.x) * width / 100, plot.y.place(point.y) * _HEIGHT / 100, 10, 10)
        for point in plot.points
    ]
    taken, placed = list(marks), {}
    for n in sorted(range(len(marks)), key=lambda n: not plot.points[n].is_ringed):
        labels = (Label(text, side) for text in texts[n] for side in get_args(Side))
        boxes = {label: _beside(marks[n], label) for label in labels}
        free = (
            label
            for label, box in boxes.items()
            if box.width / 2 <= box.x <= width - box.width / 2 and not any(map(box.overlaps, taken))
        )
        placed[n] = next(free, Label(texts[n][-1], "above"))
        taken.append(boxes[placed[n]])
    return [placed[n] for n in sorted(placed)]


def _beside(mark: _Box, label: Label) -> _Box:
    width = _CHARACTER * len(label.text)
    across, up = _GAP + width / 2, _GAP + _LINE / 2
    offsets = {"right": (across, 0), "left": (-across, 0), "above": (0, up), "below": (0, -up)}
    x, y = offsets[label.side]
    return _Box(mark.x + x, mark.y + y, width, _LINE)
