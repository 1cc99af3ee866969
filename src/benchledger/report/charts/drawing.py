"""Draws an exhibit's chart with matplotlib, as SVG, PNG or PDF.

The figure is as wide as a page of text, and grows downwards with its rows and notes. Positions
are in points from its top left corner.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from itertools import cycle
from textwrap import wrap
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from benchledger.core import phrases
from benchledger.core.text import joined, printable
from benchledger.report.charts.chart import Axis, IntervalChart, Marker, Plot, Row
from benchledger.report.exhibit import Exhibit

_WIDTH, _LEFT, _RIGHT = 468, 10, 458
_WIDEST_LABEL, _WIDEST_VALUE = 170, 110
_PLOT_HEIGHT, _GAP, _LEADING, _DPI = 190, 9, 1.3, 200
_INK, _MUTED, _RULE = "#1c2026", "#59616c", "#e1e3e6"
_SERIES = ("#6b7480", "#1d62c4", "#b85400", "#8a3fb0", "#00797a", "#c2256e", "#6b6b00", "#20262e")
_COLOURS = {f"series-{n}": colour for n, colour in enumerate(_SERIES, 1)} | {"plain": _MUTED}
_COLOURS |= {"good": "#11683f", "bad": "#b0261c", "warn": "#7d5200", "info": "#1d56a8"}
_SHAPES = {"circle": "o", "square": "s", "diamond": "D", "cross": "x", "plus": "+"}
_SHAPES |= {"up": "^", "down": "v", "left": "<", "right": ">"}
_SIDES = {"right": (8, 0, 0), "left": (-8, 0, 1), "above": (0, -11, 0.5), "below": (0, 11, 0.5)}
"""For each side of a point: how far across and down its label moves, and the label's alignment."""
_ALIGNMENTS = {0: "left", 0.5: "center", 1: "right"}
_CLEARING = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.85}
_SETTINGS = {
    "text.parse_math": False,  # Otherwise "$5 or $6" would be set as mathematics.
    "text.hinting": "none",  # So that text is as wide as it was measured, at any resolution.
    "lines.solid_capstyle": "butt",
    "svg.fonttype": "none",
    "svg.hashsalt": "benchledger",
    "pdf.fonttype": 42,  # Many journals refuse the default, Type 3.
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FONTS_FOR_CJK = ("Noto Sans CJK JP", "Hiragino Sans GB", "Microsoft YaHei", "Arial Unicode MS")


def draw(exhibit: Exhibit, kind: str, warn: Callable[[str], None] = lambda text: None) -> bytes:
    """Draw an exhibit as `svg`, `png` or `pdf`. The same exhibit always gives the same bytes."""
    installed = [name for name in _FONTS_FOR_CJK if name in fontManager.get_font_names()]
    fonts = {"font.family": ["sans-serif", *(installed if kind != "svg" else ())]}
    style, file = matplotlib.style.context(["default", _SETTINGS | fonts]), io.BytesIO()
    with style, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        _Sheet(exhibit).figure.savefig(file, format=kind, dpi=_DPI, metadata=_UNDATED.get(kind))
    for message in dict.fromkeys(str(each.message) for each in caught if kind != "svg"):
        warn(f"{message} An .svg file uses the fonts of whoever views it.")
    return file.getvalue()


class _Text(NamedTuple):
    words: str
    size: float = 8
    colour: str = _INK
    weight: str = "normal"
    is_struck: bool = False

    @property
    def width(self) -> float:
        return self.size * sum(_advance(character, self.weight) for character in self.words)

    def wrapped(self, room: float) -> list["_Text"]:
        """Break the text into lines that fit `room`."""
        whole = self._replace(words=" ".join(printable(self.words).replace("`", "").split()))
        for characters in range(int(len(whole.words) * room / (whole.width or 1)) + 1, 0, -1):
            parts = wrap(whole.words, characters, break_on_hyphens=room < _WIDTH / 2)
            lines = [self._replace(words=part) for part in parts]
            if all(line.width <= room for line in lines):
                break
        return lines


@cache
def _advance(character: str, weight: str) -> float:
    """Measure how much wider a character makes a line of text, at a size of one point."""
    font = FontProperties(weight=weight, size=1)
    measure = text_to_path.get_text_width_height_descent
    return measure(f"|{character}|", font, False)[0] - measure("||", font, False)[0]


class _Sheet:
    """Lays out one figure from the top down. `_y` is how far it has got."""

    def __init__(self, exhibit: Exhibit) -> None:
        chart = exhibit.chart
        assert chart is not None
        self.figure, to_inches = Figure(), Affine2D().scale(1 / 72, -1 / 72)
        self._points = to_inches + self.figure.dpi_scale_trans
        self._y: float = _LEFT
        self._paragraphs(
            _Text(exhibit.warning, 8.5, _COLOURS["bad"], "bold"),
            _Text(exhibit.title, 11, weight="bold"),
            _Text(chart.title if chart.title != exhibit.title else "", 8.5, _MUTED),
        )
        self._intervals(chart) if isinstance(chart, IntervalChart) else self._plot(chart)
        notes = " ".join([chart.caption, *exhibit.notes])
        self._paragraphs(_Text(notes, 7, _MUTED), _Text(exhibit.source, 7, _MUTED))
        to_inches.translate(0, self._y / 72)
        self.figure.set_size_inches(_WIDTH / 72, self._y / 72)

    def _intervals(self, chart: IntervalChart) -> None:
        """Draw each row's label on the left, its marks in the middle and its value on the right."""
        plain = _Text("", is_struck=chart.numbers[0].is_struck)
        small, bold = plain._replace(size=7, colour=_MUTED), plain._replace(weight="bold")
        bars = [
            ([_Text(bar.label), small._replace(words=bar.note)], [bold._replace(words=bar.text)])
            for bar in chart.bars
        ]
        has_samples = len({number.sample for number in chart.numbers}) > 1
        rows = [_texts_of_row(row, with_sample=has_samples) for row in chart.rows]
        sides = zip(*bars, *rows, strict=True)
        labels, values = (max(t.width for texts in side for t in texts) + 1 for side in sides)
        start = _LEFT + min(labels, _WIDEST_LABEL) + _GAP
        end = _RIGHT - min(values, _WIDEST_VALUE) - _GAP
        for bar, texts in zip(chart.bars, bars, strict=True):
            y = self._write_beside(start, end, *texts)
            self._band(start, end, y, _RULE, 0.5)
            self._band(start, start + (end - start) * bar.length, y, _COLOURS[bar.colour], 1)
        self._y += _GAP if bars else 0
        top, across = self._y, _scale(chart.axis, start, end)
        for row, texts in zip(chart.rows, rows, strict=True):
            self._line((_LEFT, _RIGHT), (self._y, self._y), _RULE, 0.4, zorder=0)
            y, colour = self._write_beside(start, end, *texts), _COLOURS[row.marker.colour]
            if (result := row.number.result).value is None:
                continue
            if result.kind == "level" and not chart.axis.is_log:
                self._band(across(0), across(result.value), y, colour, 0.2)
            if row.floor:
                self._band(across(row.floor[0]), across(row.floor[1]), y, _MUTED, 0.25)
            for target in row.targets:
                self._line([across(target)] * 2, (y - 10, y + 10), _INK, linestyle="--")
            if result.low is not None and result.high is not None:
                self._line((across(result.low), across(result.high)), (y, y), colour, 1.6)
            self._mark(across(result.value), y, row.marker)
        for tick in chart.axis.ticks:
            self._line([across(tick)] * 2, (top, self._y), _RULE if tick else _MUTED, zorder=0)
        self._axis_below(chart.axis, start, end)

    def _write_beside(
        self, start: float, end: float, label: list[_Text], value: list[_Text]
    ) -> float:
        """Write a row's label and value on either side of its marks, and return its middle."""
        columns = {
            left: [line for text in texts for line in text.wrapped(right - left)]
            for texts, left, right in ((label, _LEFT, start - _GAP), (value, end + _GAP, _RIGHT))
        }
        heights = {x: sum(line.size * _LEADING for line in lines) for x, lines in columns.items()}
        middle = self._y + max(heights.values()) / 2 + 3
        for x, lines in columns.items():
            self._column(lines, x, middle - heights[x] / 2)
        self._y = 2 * middle - self._y
        return middle

    def _plot(self, plot: Plot) -> None:
        self._paragraphs(_Text(plot.y.title))
        start = _LEFT + 5 + max((_Text(label).width for label in plot.y.ticks.values()), default=0)
        top, self._y = self._y, self._y + _PLOT_HEIGHT
        across, down = _scale(plot.x, start, _RIGHT), _scale(plot.y, self._y, top)
        for tick, label in plot.y.ticks.items():
            self._line((start, _RIGHT), [down(tick)] * 2, _RULE if tick else _MUTED, zorder=0)
            self._label(start - 5, down(tick), _Text(label, colour=_MUTED), 1)
        for line in plot.lines:
            xs, ys = zip(*line.points, strict=True)
            self._line([*map(across, xs)], [*map(down, ys)], _COLOURS[line.colour], 1.2)
        for x, label in plot.dividers:
            self._line([across(x)] * 2, (top, self._y), _INK, linestyle="--")
            self._label(across(x) - 6, top, _Text(label, 7), va="top", rotation=90)
        for point in plot.points:
            x, y, colour = across(point.x), down(point.y), point.marker.colour
            if point.interval:
                self._line((x, x), [*map(down, point.interval)], _COLOURS[colour], 1, zorder=2.6)
            if point.is_ringed:
                self._mark(x, y, Marker(colour, hollow=True), size=11)
            self._mark(x, y, point.marker)
            right, below, alignment = _SIDES[point.side]
            for text in _Text(point.label, 7.5, is_struck=plot.is_struck).wrapped(_WIDTH)[:1]:
                self._label(x + right, y + below, text, alignment, bbox=_CLEARING, zorder=2.5)
        self._axis_below(plot.x, start, _RIGHT)
        self._legend(plot)

    def _legend(self, plot: Plot) -> None:
        """Draw the legend in as many columns as its longest entry allows."""
        words = (joined(": ", entry.label, entry.note) for entry in plot.legend)
        texts = [_Text(each, 7.5, is_struck=plot.is_struck) for each in words]
        step = min(max((text.width for text in texts), default=0) + 28, _RIGHT - _LEFT)
        columns, top = cycle(range(int((_RIGHT - _LEFT) / step))), self._y
        for entry, text, column in zip(plot.legend, texts, columns, strict=False):
            x, top = _LEFT + column * step, top if column else self._y
            self._mark(x + 4, top + 5, entry.marker)
            self._y = max(self._y, self._column(text.wrapped(step - 13), x + 13, top) + 1)
        self._y += _GAP / 2

    def _axis_below(self, axis: Axis, start: float, end: float) -> None:
        across, y = _scale(axis, start, end), self._y
        self._line((start, end), (y, y), _MUTED)
        for tick, label in axis.ticks.items():
            self._label(across(tick), y + 8, _Text(label, colour=_MUTED))
        title = _Text(axis.title).wrapped(_RIGHT - _LEFT - 50)
        self._y = self._column(title, (start + end) / 2, y + 15, 0.5) + _GAP

    def _paragraphs(self, *texts: _Text) -> None:
        for text in (text for text in texts if text.words):
            self._y = self._column(text.wrapped(_RIGHT - _LEFT), _LEFT, self._y) + 2
        self._y += _GAP / 2

    def _column(self, lines: list[_Text], x: float, y: float, alignment: float = 0) -> float:
        """Write lines from `y` downwards, and return where they end."""
        for line in lines:
            self._label(x, y + line.size * _LEADING / 2, line, alignment)
            y += line.size * _LEADING
        return y

    def _label(self, x: float, y: float, text: _Text, alignment: float = 0.5, **style: Any) -> None:
        style |= {"size": text.size, "color": text.colour, "weight": text.weight}
        style |= {"ha": _ALIGNMENTS[alignment], "transform": self._points}
        self.figure.text(x, y + text.size * 0.35, " ".join(printable(text.words).split()), **style)
        if text.is_struck:
            start = x - text.width * alignment
            self._line((start, start + text.width), (y, y), text.colour, zorder=4)

    def _line(
        self, x: Sequence[float], y: Sequence[float], colour: str, width: float = 0.7, **style: Any
    ) -> None:
        line = Line2D(x, y, color=colour, linewidth=width, transform=self._points, **style)
        self.figure.add_artist(line)

    def _band(self, start: float, end: float, y: float, colour: str, opacity: float) -> None:
        self._line((start, end), (y, y), colour, 10, alpha=opacity, zorder=1)

    def _mark(self, x: float, y: float, marker: Marker, size: float = 5.5) -> None:
        colour, shape = _COLOURS[marker.colour], _SHAPES[marker.shape]
        face = "white" if marker.hollow else colour
        self._line([x], [y], colour, marker=shape, markersize=size, markerfacecolor=face, zorder=3)


def _texts_of_row(row: Row, *, with_sample: bool) -> tuple[list[_Text], list[_Text]]:
    number, is_struck = row.number, row.number.is_struck
    sample = f"on {number.sample}" if with_sample and number.sample not in row.note else ""
    note = _Text(joined(" · ", row.note, sample), 7, _MUTED, is_struck=is_struck)
    verdict = number.verdict and number.verdict + phrases.grounds(number.result)
    goals = [joined(": ", goal.label, goal.text) for goal in number.goals]
    return [_Text(row.label), note], [
        _Text(number.value, weight="bold", is_struck=is_struck),
        _Text(number.interval, 7, is_struck=is_struck),
        _Text(joined("; ", verdict, *goals), 7, _COLOURS[row.marker.colour]),
    ]


def _scale(axis: Axis, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * axis.place(value) / 100
