"""Describes a chart as data, from which both the site and `drawing.py` draw it.

Every position is a value on its axis, and every label is plain text.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from benchledger.report.result_view import ResultView

Shape = Literal["circle", "square", "diamond", "up", "down", "left", "cross", "right", "plus"]
"""`up`, `down`, `left` and `right` are triangles."""
Pair = tuple[float, float]


class Marker(NamedTuple):
    """The style of a point. Its shape repeats its colour, for colour-blind readers."""

    colour: str
    """`good`, `bad`, `warn`, `info`, `plain`, or `series-1` to `series-8`."""
    shape: Shape = "circle"
    hollow: bool = False


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    is_log: bool = False

    def place(self, value: float) -> float:
        """Map a value to between 0 at `low` and 100 at `high`, clipping it to the axis."""
        clipped = min(max(value, self.low), self.high)
        if self.is_log:
            return round(100 * math.log(clipped / self.low, self.high / self.low), 2)
        return round(100 * (clipped - self.low) / (self.high - self.low), 2)


class Bar(NamedTuple):
    """One arm's own score, drawn above the difference that it is part of."""

    label: str
    text: str
    length: float
    """From 0 to 1."""
    colour: str
    note: str


class Row(NamedTuple):
    """One result on a horizontal axis, with its value and its interval."""

    label: str
    number: ResultView
    marker: Marker
    floor: Pair | None
    """The ends of the grey band: the changes that lie within the noise floor."""
    targets: list[float]
    """Where to draw dashed lines: at a margin, a threshold or the score of chance."""
    note: str


@dataclass
class IntervalChart:
    """Results one above another on one axis."""

    title: str
    axis: Axis
    rows: list[Row]
    caption: str
    numbers: list[ResultView]
    """The results that it shows, with the main one first."""
    bars: list[Bar] = field(default_factory=list)
    conclusion: str = ""
    """What it shows, as a sentence with no full stop, if that needs saying."""


@dataclass
class Point:
    x: float
    y: float
    marker: Marker
    reading: str
    """The point in words, for a tooltip or a screen reader."""
    interval: Pair | None = None
    label: str = ""
    side: Literal["right", "left", "above", "below"] = "right"
    """Where the label goes."""
    is_ringed: bool = False


class Line(NamedTuple):
    points: list[Pair]
    colour: str


class LegendEntry(NamedTuple):
    label: str
    marker: Marker
    note: str = ""


@dataclass
class Plot:
    """A chart with two axes."""

    title: str
    x: Axis
    y: Axis
    caption: str
    legend: list[LegendEntry] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    dividers: list[tuple[float, str]] = field(default_factory=list)
    """The place and the label of each dashed vertical line."""
    numbers: list[ResultView] = field(default_factory=list)
    """The results that it shows, with the main one first. Empty if it shows runs or trials."""
    conclusion: str = ""
    """What it shows, as a sentence with no full stop, if that needs saying."""

    @property
    def is_struck(self) -> bool:
        """Whether the plot's labels are struck out, because all its results are withdrawn."""
        return bool(self.numbers) and all(number.is_struck for number in self.numbers)

    @property
    def description(self) -> str:
        """The whole chart in words, for a reader who cannot see it."""
        readings = [*(p.reading for p in self.points), *(label for _, label in self.dividers)]
        return f"{self.title}. {'; '.join(readings)}."


Chart = IntervalChart | Plot
