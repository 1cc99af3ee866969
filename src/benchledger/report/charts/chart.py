"""The description of a chart: its title, axes, marks, intervals and labels.

The site's figures and the exported ones are both drawn from it, so they show the same thing.
Every position is a value on its axis, and every label is plain text.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

from benchledger.report.result_view import ResultView

Shape = Literal["circle", "square", "diamond", "up", "down", "left", "cross", "right", "plus"]
"""`up`, `down`, `left` and `right` are triangles."""

Side = Literal["right", "left", "above", "below"]
Span = tuple[float, float]


@dataclass(frozen=True)
class Marker:
    """How a point is drawn. Its shape repeats what its colour says, for readers without colour."""

    colour: str
    """`good`, `bad`, `warn`, `info` or `plain`, or `series-1` to `series-8`."""
    shape: Shape = "circle"
    hollow: bool = False


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    """The label of each tick, by its value. A share of 0.2 is labelled `20`."""
    is_log: bool = False

    def place(self, value: float) -> float:
        """Where a value lies, from 0 at `low` to 100 at `high`. Values beyond are clipped."""
        clipped = min(max(value, self.low), self.high)
        if self.is_log:
            return round(100 * math.log(clipped / self.low, self.high / self.low), 2)
        return round(100 * (clipped - self.low) / (self.high - self.low), 2)

    def moved(self, value: float, percent: float) -> float:
        """The value that lies that much of the axis's length further on."""
        if self.is_log:
            return value * math.pow(self.high / self.low, percent / 100)
        return value + (self.high - self.low) * percent / 100


@dataclass(frozen=True)
class Bar:
    """One arm's own score, above the difference that it is part of."""

    label: str
    text: str
    """The score, as it is written."""
    length: float
    """From 0 to 1."""
    colour: str
    note: str = ""
    is_struck: bool = False


@dataclass(frozen=True)
class Row:
    """One result on a horizontal axis."""

    label: str
    number: ResultView
    """Gives the value and interval as they are written, the verdict, and `is_struck`."""
    marker: Marker
    value: float | None
    interval: Span | None = None
    has_bar: bool = False
    """A level also has a pale bar from zero."""
    floor: float | None = None
    """The noise floor: a grey band from minus to plus this value."""
    targets: tuple[float, ...] = ()
    """Dashed lines, at a margin, a threshold or the score of chance."""
    note: str = ""


@dataclass(frozen=True)
class IntervalChart:
    """Results one above another on one axis."""

    title: str
    axis: Axis
    rows: list[Row]
    bars: list[Bar] = field(default_factory=list)
    remark: str = ""

    @property
    def numbers(self) -> list[ResultView]:
        """The results that it shows, the main one first."""
        return [row.number for row in self.rows]

    @property
    def caption(self) -> str:
        parts = ["A line is the 95% interval."]
        if any(row.floor for row in self.rows):
            parts.append("A grey band is the noise floor.")
        if marked := [row.number for row in self.rows if row.targets]:
            is_target = any(number.goals for number in marked)
            parts.append(f"A dashed line is {'the target' if is_target else 'chance'}.")
        return " ".join([*parts, self.remark]).strip()


@dataclass(frozen=True)
class Label:
    """Text beside a point, on a side where it covers no other."""

    text: str
    side: Side


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    marker: Marker
    interval: Span | None = None
    """Of `y`."""
    reading: str = ""
    """What it shows, in words."""
    label: Label | None = None
    narrow_label: Label | None = None
    """Replaces `label` where the plot is as narrow as a phone."""
    is_ringed: bool = False


@dataclass(frozen=True)
class Line:
    points: list[tuple[float, float]]
    colour: str


@dataclass(frozen=True)
class Divider:
    """A dashed vertical line, with a label along it."""

    x: float
    label: str


@dataclass(frozen=True)
class LegendEntry:
    label: str
    marker: Marker
    note: str = ""


@dataclass
class Plot:
    """A chart with two axes."""

    title: str
    x: Axis
    y: Axis
    caption: str = ""
    legend: list[LegendEntry] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    dividers: list[Divider] = field(default_factory=list)
    numbers: list[ResultView] = field(default_factory=list)
    """The results that it shows, the main one first. Empty if it shows runs or trials."""

    @property
    def is_struck(self) -> bool:
        """Whether its labels must be struck out, since its results are withdrawn."""
        return all(number.is_struck for number in self.numbers) and bool(self.numbers)

    @property
    def description(self) -> str:
        """The whole chart in words, for a reader who cannot see it."""
        readings = [*(p.reading for p in self.points), *(d.label for d in self.dividers)]
        return f"{self.title}. {'; '.join(readings)}."


Chart = IntervalChart | Plot
