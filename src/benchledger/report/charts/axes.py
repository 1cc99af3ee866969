"""Chooses an axis's range, scale, ticks and title."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from benchledger.core import numbers, phrases
from benchledger.core.result import Result
from benchledger.report.charts.chart import Axis

DAY = 24 * 3600
_MOST_TICKS = 6
_MOST_CHARACTERS = 26
"""The room for all the tick labels of an axis on a phone."""
_SPREAD_FOR_LOGS = 20
"""An axis is logarithmic if its largest value is more than this many times its smallest."""


def value_axis(like: Result, values: Iterable[float | None], *, from_zero: bool = False) -> Axis:
    """Make an axis for `values`, with round ticks in the units that `like` is written in."""
    known = [value for value in values if value is not None] or [0.0]
    is_change = like.kind == "difference"
    is_share = numbers.is_share(like)
    is_ratio = is_change and like.scale == "relative"
    name, unit = phrases.metric_name(like), like.unit
    if is_share or is_ratio or unit in numbers.PERCENT_UNITS:
        unit = "points" if is_change and not is_ratio else "%"
    title = f"change in {name}" if is_change else name
    title += f" ({unit})" if unit and unit != name else ""
    direction = f"; {like.better} is better" if like.better else ""
    if not (is_change or like.range) and _spans_decades(known):
        return _log_axis(f"{title}, log scale{direction}", known)
    low, high = _padded([*known, 0.0] if from_zero else known)
    if from_zero and min(known) >= 0:
        low = 0.0
    factor = 100 if is_share or is_ratio else 1
    possible = like.range if like.range and not is_change else (low, high)
    ends = max(low, min(possible[0], *known)), min(high, max(possible[1], *known))
    ticks = _round_ticks(*ends, lambda t: f"{t * factor:{'+' if is_change and t else ''},.10g}")
    return Axis(title + direction, low, high, ticks)


def number_axis(title: str, values: Sequence[float]) -> Axis:
    """Make an axis of plain numbers, with a tick at each of `values` if there is room."""
    plain, ends = "{:,.10g}".format, _padded(values)
    axis = Axis(title, *ends, _round_ticks(*ends, plain))
    if _spans_decades(values):
        axis = _log_axis(f"{title}, log scale", values)
    own = {value: plain(value) for value in sorted(values)}
    gaps = ((axis.place(right) - axis.place(left), own[right]) for left, right in pairwise(own))
    has_room = all(gap / 100 * _MOST_CHARACTERS >= len(label) for gap, label in gaps)
    return axis._replace(ticks=own) if has_room else axis


def share_axis(title: str) -> Axis:
    return Axis(title, -0.02, 1.02, {n / 100: str(n) for n in range(0, 101, 25)})


def category_axis(title: str, names: Sequence[str]) -> Axis:
    """Make an axis with the names at 0, 1, 2 and so on, shortened where they would overlap."""
    room = max(3, 44 // len(names))
    labels = (name if len(name) <= room else f"{name[: room - 1]}…" for name in names)
    return Axis(title, -0.5, len(names) - 0.5, dict(enumerate(labels)))


def counting_axis(title: str, places: Sequence[int]) -> Axis:
    ticks = {float(place): str(place) for place in places[:: math.ceil(len(places) / 10)]}
    return Axis(title, min(places) - 0.5, max(places) + 0.5, ticks)


def date_axis(timestamps: Sequence[float]) -> Axis:
    """Make an axis for timestamps that span at least a day, with up to four ticks at midnights."""
    low, high = _padded(timestamps)
    days = range(math.ceil(low / DAY), math.floor(high / DAY) + 1)
    step = math.ceil(len(days) / 4)
    dates = [datetime.fromtimestamp(day * DAY, UTC) for day in days[(step - 1) // 2 :: step]]
    ticks = {d.timestamp(): f"{d:%b %Y}" if len(days) > 365 else f"{d.day} {d:%b}" for d in dates}
    years = (f"{datetime.fromtimestamp(end(timestamps), UTC):%Y}" for end in (min, max))
    return Axis(f"date of measurement, {' to '.join(dict.fromkeys(years))} (UTC)", low, high, ticks)


def _spans_decades(values: Sequence[float]) -> bool:
    return min(values, default=0) > 0 and max(values) / min(values) > _SPREAD_FOR_LOGS


def _log_axis(title: str, values: Sequence[float]) -> Axis:
    margin = math.pow(max(values) / min(values), 0.08)
    low, high = min(values) / margin, max(values) * margin
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    multiples = (1, 3) if high / low < 300 else (1,)
    ticks = [t for power in powers for m in multiples if low <= (t := m * 10.0**power) <= high]
    labels = {tick: numbers.plain(tick) for tick in ticks[:: math.ceil(len(ticks) / 5)]}
    return Axis(title, low, high, labels, is_log=True)


def _padded(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    spread = 0 if math.isclose(low, high, rel_tol=1e-9) else high - low
    margin = 0.08 * (spread or abs(high)) or 0.01
    return low - margin, high + margin


def _round_ticks(low: float, high: float, label: Callable[[float], str]) -> dict[float, str]:
    """Choose as many multiples of 1, 2 or 5 times a power of ten as there is room to label."""
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_TICKS or 1))
    for step in (power * multiple for multiple in (1, 2, 5, 10, 20)):
        counts = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        ticks = {count * step: label(count * step) for count in counts}
        width = sum(map(len, ticks.values()))
        if len(ticks) <= 2 or (len(ticks) <= _MOST_TICKS and width <= _MOST_CHARACTERS):
            break
    return ticks
