"""Results one above another on one axis, each with its interval, noise floor and target.

A level is a bar, and a difference a point.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchledger.core import numbers
from benchledger.core.result import Result, slice_label
from benchledger.site.figures.scales import (
    CIRCLE,
    CROSS,
    DIAMOND,
    SQUARE,
    Axis,
    Symbol,
    value_axis,
)
from benchledger.site.views.results import ResultView

_SHAPES = {"bad": SQUARE, "info": DIAMOND}


@dataclass(frozen=True)
class IntervalRow:
    label: str
    number: ResultView
    marker: Symbol
    value: float | None
    """This and the rest are places on the axis."""
    interval: tuple[float, float] | None = None
    bar: tuple[float, float] | None = None
    floor: tuple[float, float] | None = None
    targets: tuple[float, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Intervals:
    title: str
    axis: Axis
    rows: list[IntervalRow]
    like: Result

    @property
    def axis_title(self) -> str:
        return self.with_direction(self.axis.title)

    def with_direction(self, title: str) -> str:
        return f"{title}; {self.like.better} is better" if self.like.better else title


@dataclass(frozen=True)
class Bar:
    label: str
    text: str
    width: float
    is_baseline: bool
    note: str


def comparable(results: Sequence[ResultView]) -> list[list[ResultView]]:
    """The groups that can share an axis, less those in which nothing was measured."""
    groups: dict[tuple[object, ...], list[ResultView]] = {}
    for number in results:
        r = number.result
        groups.setdefault((r.kind, r.metric, r.summary, r.scale, r.unit, r.range), []).append(
            number
        )
    return [group for group in groups.values() if any(n.result.value is not None for n in group)]


def intervals(
    group: Sequence[ResultView], most: int, *, labels: Sequence[str] = (), notes: Sequence[str] = ()
) -> Intervals:
    """`group` is one of `comparable`. `labels` and `notes` are for its rows, in order."""
    listed, like = group[:most], group[0].result
    name = numbers.metric_name(like)
    title = f"Change in {name}" if like.kind == "difference" else name
    if _is_by_slice(listed):
        title += f" by slice: {numbers.arms(like)}"
    if len(group) > most:
        title += f" (the first {most} of {len(group)})"
    extents = (value for number in listed for value in _extent(number.result))
    axis = value_axis(like, extents, from_zero=True)
    described = zip(labels or _labels(listed), listed, notes or [""] * most, strict=False)
    rows = [_row(label, number, axis, note) for label, number, note in described]
    return Intervals(title, axis, rows, like)


def bars(result: Result, notes: Mapping[str, str] | None = None) -> list[Bar]:
    """The two values of a difference, from zero, with `notes` by arm. None below zero."""
    before, after = result.baseline_value, result.arm_value
    if result.baseline is None or result.between or before is None or after is None:
        return []
    if min(before, after) < 0:
        return []
    longest = 1 if numbers.is_share(result) else max(before, after) or 1
    return [
        Bar(
            result.wording.arm(arm),
            numbers.level(result, value),
            round(100 * value / longest, 2),
            arm == result.baseline,
            (notes or {}).get(arm, ""),
        )
        for arm, value in ((result.baseline, before), (result.arm, after))
    ]


def verdict_marker(number: ResultView) -> Symbol:
    verdict, tone = number.result.verdict, number.tone
    shape = CROSS if verdict == "invalid" else _SHAPES.get(tone, CIRCLE)
    if tone == "plain" and number.result.kind == "level" and not number.result.has_rival:
        return Symbol("series-2")
    return Symbol(tone, shape, hollow=verdict == "inconclusive")


def _row(label: str, number: ResultView, axis: Axis, note: str) -> IntervalRow:
    result, marker = number.result, verdict_marker(number)
    if result.value is None:
        return IntervalRow(label, number, marker, None, note=note)

    def span(low: float | None, high: float | None) -> tuple[float, float] | None:
        return None if low is None or high is None else (axis.place(low), axis.place(high))

    floor = result.noise_floor if result.kind == "difference" else None
    return IntervalRow(
        label,
        number,
        marker,
        axis.place(result.value),
        interval=span(result.low, result.high),
        bar=span(*sorted((0, result.value))) if result.kind == "level" else None,
        floor=span(-floor, floor) if floor else None,
        targets=tuple(map(axis.place, _targets(result))),
        note=note,
    )


def _targets(result: Result) -> list[float]:
    if result.chance is not None and not result.thresholds:
        return [result.chance]
    if result.margin is not None and result.expect == "equivalent":
        return [-result.margin, result.margin]
    if result.margin is not None and result.expect == "no-worse":
        return [-result.margin if result.better == "higher" else result.margin]
    lines = (line for line in result.thresholds if line.applicable)
    return [bound for line in lines for bound in (line.min, line.max) if bound is not None]


def _extent(result: Result) -> list[float | None]:
    values = [result.value, result.low, result.high, *_targets(result)]
    floor = result.noise_floor or 0
    return [*values, -floor, floor] if result.kind == "difference" else values


def _is_by_slice(group: Sequence[ResultView]) -> bool:
    return all(n.result.slice and n.result.arms == group[0].result.arms for n in group)


def _labels(group: Sequence[ResultView]) -> list[str]:
    """What tells each result from the others: its arms and slice, and if need be its round."""

    def own(number: ResultView) -> str:
        result = number.result
        between = " minus ".join(slice_label(tags) for tags in result.between or ())
        is_alone = all(n.result.arms == result.arms for n in group) and result.slice
        arms = "" if is_alone else numbers.arms(result)
        return ", ".join(filter(None, [arms, between, slice_label(result.slice or {})]))

    is_one_question = len(set(map(own, group))) == 1
    candidates = (
        [own(n) for n in group],
        [n.experiment if is_one_question else f"{n.experiment}: {own(n)}" for n in group],
        [f"{own(n)} ({n.result.id})" for n in group],
        [f"{own(n)} ({n.round})" for n in group],
        [f"{own(n)} ({n.round}, {n.result.id})" for n in group],
    )
    return next((labels for labels in candidates if len(set(labels)) == len(group)), candidates[-1])
