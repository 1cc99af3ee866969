"""Draws an exhibit's chart with matplotlib, as SVG, PNG or PDF.

The figure is as wide as a page of text, and grows downwards with its rows and notes. All positions
are in points from its top left corner, and `Axis.place` gives them, as it does on the site.
"""

import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle
from textwrap import wrap
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from benchledger.core import numbers
from benchledger.core.text import printable
from benchledger.report.charts.chart import Axis, Bar, IntervalChart, Marker, Plot, Row
from benchledger.report.exhibit import Exhibit

_WIDTH, _LEFT, _RIGHT = 468, 10, 458
_WIDEST_LABEL, _WIDEST_VALUE = 170, 110
_PLOT_HEIGHT, _GAP, _LEADING, _DPI = 190, 9, 1.3, 200
_INK, _MUTED, _RULE = "#1c2026", "#59616c", "#e1e3e6"
_SERIES = ("#6b7480", "#1d62c4", "#b85400", "#8a3fb0", "#00797a", "#c2256e", "#6b6b00", "#20262e")
_COLOURS = {f"series-{n}": colour for n, colour in enumerate(_SERIES, 1)}
_COLOURS |= {"good": "#11683f", "bad": "#b0261c", "warn": "#7d5200", "info": "#1d56a8"}
_COLOURS |= {"plain": _MUTED}
_SHAPES = {"circle": "o", "square": "s", "diamond": "D", "cross": "x", "plus": "+"}
_SHAPES |= {"up": "^", "down": "v", "left": "<", "right": ">"}
_SIDES = {"right": (8, 0, "left"), "left": (-8, 0, "right")}
_SIDES |= {"above": (0, -11, "center"), "below": (0, 11, "center")}
_CLEARING = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.85}
_SETTINGS = {
    "text.parse_math": False,  # Otherwise "$5 or $6" would be set as mathematics.
    "text.hinting": "none",  # So that text is as wide as it was measured, at any resolution.
    "svg.fonttype": "none",
    "svg.hashsalt": "benchledger",
    "pdf.fonttype": 42,  # Many journals refuse the default, Type 3.
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FONTS_FOR_CJK = ("Noto Sans CJK JP", "Hiragino Sans GB", "Microsoft YaHei", "Arial Unicode MS")


def draw(exhibit: Exhibit, kind: str, warn: Callable[[str], None] = lambda text: None) -> bytes:
    """`kind` is `svg`, `png` or `pdf`. The same exhibit gives the same bytes."""
    installed = [name for name in _FONTS_FOR_CJK if name in fontManager.get_font_names()]
    fonts = {"font.family": ["sans-serif", *(installed if kind != "svg" else ())]}
    with (
        matplotlib.style.context(["default", _SETTINGS | fonts]),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        sheet = _Sheet()
        sheet.show(exhibit)
        sheet.figure.savefig(
            file := io.BytesIO(), format=kind, dpi=_DPI, metadata=_UNDATED.get(kind)
        )
    if kind != "svg":  # The fonts of an SVG are its viewer's.
        for message in dict.fromkeys(str(each.message) for each in caught):
            warn(f"{message} An .svg file uses the fonts of whoever views it.")
    return file.getvalue()


@dataclass(frozen=True)
class _Text:
    words: str
    size: float = 8
    colour: str = _INK
    weight: str = "normal"
    is_struck: bool = False

    def width(self, line: str) -> float:
        return _width(line, self.weight) * self.size

    def lines(self, room: float) -> list[str]:
        words = " ".join(printable(self.words).replace("`", "").split())
        if self.width(words) <= room:
            return [words] if words else []
        for characters in range(int(len(words) * room / self.width(words)) + 1, 0, -1):
            lines = wrap(words, characters, break_on_hyphens=room < _WIDTH / 2)
            if max(map(self.width, lines)) <= room:
                break
        return lines


@lru_cache(maxsize=4096)
def _width(line: str, weight: str) -> float:
    font = FontProperties(weight=weight, size=1)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


class _Sheet:
    def __init__(self) -> None:
        self.figure = Figure()
        self._canvas = self.figure.add_axes((0, 0, 1, 1))
        self._canvas.set_axis_off()
        self._y: float = _LEFT
        """How far down it has been filled."""

    def show(self, exhibit: Exhibit) -> None:
        chart = exhibit.chart
        assert chart is not None
        self._paragraphs(
            _Text(exhibit.warning, 8.5, _COLOURS["bad"], "bold"),
            _Text(exhibit.title, 11, weight="bold"),
            _Text(chart.title if chart.title != exhibit.title else "", 8.5, _MUTED),
        )
        self._intervals(chart) if isinstance(chart, IntervalChart) else self._plot(chart)
        notes = " ".join([chart.caption, *exhibit.notes])
        self._paragraphs(_Text(notes, 7, _MUTED), _Text(exhibit.source, 7, _MUTED))
        self._canvas.set(xlim=(0, _WIDTH), ylim=(self._y, 0))
        self.figure.set_size_inches(_WIDTH / 72, self._y / 72)

    def _intervals(self, chart: IntervalChart) -> None:
        """A row has its label on the left, its marks in the middle and its value on the right."""
        bars = [_texts_of_bar(bar) for bar in chart.bars]
        has_samples = len({row.number.sample for row in chart.rows}) > 1
        rows = [_texts_of_row(row, with_sample=has_samples) for row in chart.rows]
        labels, values = (
            max(text.width(text.words) for texts in side for text in texts) + 1
            for side in zip(*bars, *rows, strict=True)
        )
        start = _LEFT + min(labels, _WIDEST_LABEL) + _GAP
        end = _RIGHT - min(values, _WIDEST_VALUE) - _GAP
        for bar, texts in zip(chart.bars, bars, strict=True):
            y = self._write_beside(start, end, *texts)
            self._band(start, end, y, _RULE, 0.5)
            self._band(start, start + (end - start) * bar.length, y, _COLOURS[bar.colour], 1)
        if chart.bars:
            self._line((_LEFT, _RIGHT), (self._y + 2, self._y + 2), _RULE)
            self._y += _GAP
        top, across = self._y, _scale(chart.axis, start, end)
        for row, texts in zip(chart.rows, rows, strict=True):
            if self._y > top:
                self._line((_LEFT, _RIGHT), (self._y, self._y), _RULE, 0.4, zorder=0)
            self._marks(row, across, self._write_beside(start, end, *texts))
        for tick in chart.axis.ticks:
            self._line([across(tick)] * 2, (top, self._y), _RULE if tick else _MUTED, zorder=0)
        self._axis_below(chart.axis, start, end)

    def _marks(self, row: Row, across: Callable[[float], float], y: float) -> None:
        colour = _COLOURS[row.marker.colour]
        if row.value is None:
            return
        if row.has_bar:
            self._band(across(0), across(row.value), y, colour, 0.2)
        if row.floor:
            self._band(across(-row.floor), across(row.floor), y, _MUTED, 0.25)
        for target in row.targets:
            self._line([across(target)] * 2, (y - 10, y + 10), _INK, linestyle="--")
        if row.interval:
            self._line([*map(across, row.interval)], (y, y), colour, 1.6)
        self._mark(across(row.value), y, row.marker)

    def _write_beside(
        self, start: float, end: float, label: list[_Text], value: list[_Text]
    ) -> float:
        """Write a row's label and value, and return the middle of the row."""
        columns = (label, _LEFT, start - _GAP), (value, end + _GAP, _RIGHT)
        heights = [
            sum(len(text.lines(right - left)) * text.size * _LEADING for text in texts)
            for texts, left, right in columns
        ]
        middle = self._y + max(heights) / 2 + 3
        for (texts, left, right), height in zip(columns, heights, strict=True):
            self._column(texts, left, right, middle - height / 2)
        self._y = 2 * middle - self._y
        return middle

    def _plot(self, plot: Plot) -> None:
        self._paragraphs(_Text(plot.y.title))
        start = _LEFT + 5 + max(map(_Text("").width, plot.y.ticks.values()), default=0)
        top, bottom = self._y, self._y + _PLOT_HEIGHT
        across, down = _scale(plot.x, start, _RIGHT), _scale(plot.y, bottom, top)
        for tick, label in plot.y.ticks.items():
            self._line((start, _RIGHT), [down(tick)] * 2, _RULE if tick else _MUTED, zorder=0)
            self._label(start - 5, down(tick), _Text(label, colour=_MUTED), ha="right")
        for line in plot.lines:
            xs, ys = zip(*line.points, strict=True)
            self._line([*map(across, xs)], [*map(down, ys)], _COLOURS[line.colour], 1.2)
        for divider in plot.dividers:
            self._line([across(divider.x)] * 2, (top, bottom), _INK, linestyle="--")
            self._label(across(divider.x) - 6, top, _Text(divider.label, 7), va="top", rotation=90)
        for point in plot.points:
            x, y = across(point.x), down(point.y)
            if point.interval:
                ends = [*map(down, point.interval)]
                self._line((x, x), ends, _COLOURS[point.marker.colour], 1, zorder=2.6)
            if point.is_ringed:
                self._mark(x, y, Marker(point.marker.colour, hollow=True), size=11)
            self._mark(x, y, point.marker)
            if point.label:
                right, below, align = _SIDES[point.label.side]
                text = _Text(point.label.text, 7.5, is_struck=plot.is_struck)
                self._label(x + right, y + below, text, ha=align, bbox=_CLEARING, zorder=2.5)
        self._y = bottom
        self._axis_below(plot.x, start, _RIGHT)
        self._legend(plot)

    def _legend(self, plot: Plot) -> None:
        """Entries stand side by side, in as many columns as the longest allows."""
        texts = [
            _Text(": ".join(filter(None, [each.label, each.note])), 7.5, is_struck=plot.is_struck)
            for each in plot.legend
        ]
        step = min(max((t.width(t.words) for t in texts), default=0) + 28, _RIGHT - _LEFT)
        places, top = cycle(range(int((_RIGHT - _LEFT) / step))), self._y
        for entry, text, place in zip(plot.legend, texts, places, strict=False):
            x, top = _LEFT + place * step, top if place else self._y
            self._mark(x + 4, top + 5, entry.marker)
            self._y = max(self._y, self._column([text], x + 13, x + step, top) + 1)
        self._y += _GAP / 2

    def _axis_below(self, axis: Axis, start: float, end: float) -> None:
        across, y = _scale(axis, start, end), self._y
        self._line((start, end), (y, y), _MUTED)
        for tick, label in axis.ticks.items():
            self._line([across(tick)] * 2, (y, y + 3), _MUTED)
            self._label(across(tick), y + 10, _Text(label, colour=_MUTED))
        self._y = self._column([_Text(axis.title)], _LEFT, _RIGHT, y + 17, (start + end) / 2) + _GAP

    def _paragraphs(self, *texts: _Text) -> None:
        for text in (text for text in texts if text.words):
            self._y = self._column([text], _LEFT, _RIGHT, self._y) + 2
        self._y += _GAP / 2

    def _column(
        self, texts: Iterable[_Text], start: float, end: float, y: float, centre: float = 0
    ) -> float:
        """Wrap texts between `start` and `end`, from `y` down. Return where they end."""
        for text in texts:
            for line in text.lines(end - start - (50 if centre else 0)):
                middle = y + text.size * _LEADING / 2
                self._label(centre or start, middle, text, line, ha="center" if centre else "left")
                y += text.size * _LEADING
        return y

    def _label(self, x: float, y: float, text: _Text, line: str = "", **style: Any) -> None:
        line = line or " ".join(printable(text.words).split())
        style = {"ha": "center", "va": "baseline"} | style
        style |= {"size": text.size, "color": text.colour, "weight": text.weight}
        self._canvas.text(x, y + text.size * 0.35, line, **style)
        if text.is_struck:
            width = text.width(line)
            start = x - width * {"left": 0, "center": 0.5, "right": 1}[style["ha"]]
            self._line((start, start + width), (y, y), text.colour, zorder=4)

    def _line(
        self,
        xs: Sequence[float],
        ys: Sequence[float],
        colour: str,
        width: float = 0.7,
        **style: Any,
    ) -> None:
        self._canvas.plot(xs, ys, color=colour, linewidth=width, solid_capstyle="butt", **style)

    def _band(self, start: float, end: float, y: float, colour: str, opacity: float) -> None:
        self._line((start, end), (y, y), colour, 10, alpha=opacity, zorder=1)

    def _mark(self, x: float, y: float, marker: Marker, size: float = 5.5) -> None:
        colour, shape = _COLOURS[marker.colour], _SHAPES[marker.shape]
        face = "white" if marker.hollow else colour
        self._line([x], [y], colour, marker=shape, markersize=size, markerfacecolor=face, zorder=3)


def _texts_of_bar(bar: Bar) -> tuple[list[_Text], list[_Text]]:
    note = _Text(bar.note, 7, _MUTED, is_struck=bar.is_struck)
    return [_Text(bar.label), note], [_Text(bar.text, weight="bold", is_struck=bar.is_struck)]


def _texts_of_row(row: Row, *, with_sample: bool) -> tuple[list[_Text], list[_Text]]:
    number, is_struck = row.number, row.number.is_struck
    sample = f"on {number.sample}" if with_sample and number.sample not in row.note else ""
    note = _Text(" · ".join(filter(None, [row.note, sample])), 7, _MUTED, is_struck=is_struck)
    verdict = number.verdict and number.verdict + numbers.grounds(number.result)
    goals = [": ".join(filter(None, [goal.label, goal.text])) for goal in number.goals]
    return [_Text(row.label), note], [
        _Text(number.value, weight="bold", is_struck=is_struck),
        _Text(number.interval, 7, is_struck=is_struck),
        _Text("; ".join(filter(None, [verdict, *goals])), 7, _COLOURS[row.marker.colour]),
    ]


def _scale(axis: Axis, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * axis.place(value) / 100
