"""Builds charts of results one above another, each with its interval, noise floor and target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from benchledger.core import numbers
from benchledger.core.result import Result, slice_label
from benchledger.report.charts.axes import value_axis
from benchledger.report.charts.chart import Bar, IntervalChart, Marker, Row, Shape, Span
from benchledger.report.result_view import ResultView

_SHAPES: dict[str, Shape] = {"bad": "square", "info": "diamond"}


def comparable(results: Sequence[ResultView]) -> list[list[ResultView]]:
    """Group the results that can share an axis, leaving out groups with no measured value."""
    groups: dict[tuple[object, ...], list[ResultView]] = {}
    for number in results:
        r = number.result
        groups.setdefault((r.kind, r.metric, r.summary, r.scale, r.unit, r.range), []).append(
            number
        )
    return [group for group in groups.values() if any(n.result.value is not None for n in group)]


def intervals(
    group: Sequence[ResultView],
    *,
    most: int = 50,
    title: str = "",
    labels: Sequence[str] = (),
    notes: Sequence[str] = (),
    remark: str = "",
) -> IntervalChart:
    """Chart one group from `comparable`. `labels` and `notes` are for its rows, in order."""
    listed, like = group[:most], group[0].result
    if not title:
        name = numbers.metric_name(like)
        title = f"Change in {name}" if like.kind == "difference" else name
        if _is_by_slice(listed):
            title += f" by slice: {numbers.arms(like)}"
    if len(group) > most:
        title += f" (the first {most} of {len(group)})"
    extents = (value for number in listed for value in _extent(number.result))
    axis = value_axis(like, extents, from_zero=True)
    described = zip(labels or _labels(listed), listed, notes or [""] * most, strict=False)
    rows = [
        Row(
            label,
            number,
            verdict_marker(number),
            (result := number.result).value,
            interval_of(result),
            has_bar=result.kind == "level" and not axis.is_log,
            floor=result.noise_floor if result.kind == "difference" else None,
            targets=tuple(_targets(result)),
            note=note,
        )
        for label, number, note in described
    ]
    return IntervalChart(title, axis, rows, remark=remark)


def main_chart(results: Sequence[ResultView]) -> IntervalChart | None:
    """Chart the first measured result with those that share its axis. A lone one gets bars."""
    if not (groups := comparable(results)):
        return None
    chart = intervals(groups[0])
    return with_bars(chart) if len(chart.rows) == 1 else chart


def with_bars(chart: IntervalChart, notes: Mapping[str, str] | None = None) -> IntervalChart:
    """Add the two scores of the first row's difference as bars from zero. `notes` are by arm."""
    number = chart.rows[0].number
    result = number.result
    before, after = result.baseline_value, result.arm_value
    if result.baseline is None or result.between or before is None or after is None:
        return chart
    if min(before, after) < 0:
        return chart
    longest = 1 if numbers.is_share(result) else max(before, after) or 1
    bars = [
        Bar(
            result.wording.arm(arm),
            numbers.level(result, value),
            value / longest,
            "series-1" if arm == result.baseline or number.is_struck else "series-2",
            (notes or {}).get(arm, ""),
            number.is_struck,
        )
        for arm, value in ((result.baseline, before), (result.arm, after))
    ]
    return replace(chart, title=numbers.metric_name(result), bars=bars)


def verdict_marker(number: ResultView) -> Marker:
    verdict, tone = number.result.verdict, number.tone
    is_bare_level = number.result.kind == "level" and not number.result.has_rival
    if tone == "plain" and is_bare_level and not number.is_struck:
        return Marker("series-2")
    shape = "cross" if verdict == "invalid" else _SHAPES.get(tone, "circle")
    return Marker(tone, shape, hollow=verdict == "inconclusive")


def interval_of(result: Result) -> Span | None:
    return None if result.low is None or result.high is None else (result.low, result.high)


def _targets(result: Result) -> list[float]:
    if result.margin is not None and result.expect == "equivalent":
        return [-result.margin, result.margin]
    if result.margin is not None and result.expect == "no-worse":
        return [-result.margin if result.better == "higher" else result.margin]
    if result.chance is not None and not result.thresholds:
        return [result.chance]
    lines = (line for line in result.thresholds if line.applicable)
    return [bound for line in lines for bound in (line.min, line.max) if bound is not None]


def _extent(result: Result) -> list[float | None]:
    values = [result.value, result.low, result.high, *_targets(result)]
    floor = result.noise_floor or 0
    return [*values, -floor, floor] if result.kind == "difference" else values


def _is_by_slice(group: Sequence[ResultView]) -> bool:
    return all(n.result.slice and n.result.arms == group[0].result.arms for n in group)


def _labels(group: Sequence[ResultView]) -> list[str]:
    """Label each result by its arms and slice, and if that is ambiguous by its round too."""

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
