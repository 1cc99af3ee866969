"""Builds the charts of classifiers: precision against recall, and the ROC curve."""

import math
from collections.abc import Sequence
from itertools import groupby

from benchledger.core import numbers
from benchledger.report.charts.axes import share_axis
from benchledger.report.charts.chart import LegendEntry, Line, Plot, Point
from benchledger.report.charts.plots import markers_of
from benchledger.report.result_view import ResultView

_MOST_CORNERS = 200

Points = list[tuple[float, float]]


def precision_against_recall(levels: Sequence[ResultView]) -> Plot:
    """A point for each arm and class, from the levels' counts of true and false positives."""
    plot = Plot(
        f"Precision against recall, behind {numbers.metric_name(levels[0].result)}",
        share_axis("recall (%)"),
        share_axis("precision (%)"),
        "Each point is one class of one arm, as observed. Nearer the top right is better. A line "
        "joins the same class in different arms.",
        numbers=list(levels),
    )
    markers = markers_of(level.result.arm for level in levels)
    by_class: dict[str | None, Points] = {}
    for level in levels:
        name, marker = numbers.arms(level.result), markers[level.result.arm]
        note = level.named_value
        for counts in level.result.confusion:
            if counts.tp + counts.fp and counts.tp + counts.fn:
                recall, precision = (counts.tp / (counts.tp + n) for n in (counts.fn, counts.fp))
                rates = (
                    f"precision {numbers.percent(precision)}%, recall {numbers.percent(recall)}%"
                )
                said = f"{name}, {numbers.confusion(counts)}; {rates}"
                plot.points.append(Point(recall, precision, marker, reading=said))
                by_class.setdefault(counts.label, []).append((recall, precision))
                if len(level.result.confusion) == 1:
                    note += f" · {rates}"
        plot.legend.append(LegendEntry(name, marker, note))
    plot.lines = [Line(points, "plain") for points in by_class.values() if len(points) == 2]
    return plot


def roc(curves: Sequence[tuple[ResultView, Points]]) -> Plot:
    """Each arm's level of AUC with its curve, from `roc_points`."""
    levels = [level for level, _ in curves]
    plot = Plot(
        f"ROC curve, behind {numbers.metric_name(levels[0].result)}",
        share_axis("false positive rate (%)"),
        share_axis("true positive rate (%)"),
        "Each curve pools an arm's scored trials. The diagonal is chance, and a mark is the "
        "threshold that lies furthest above it.",
        lines=[Line([(0, 0), (1, 1)], "plain")],
        numbers=levels,
    )
    markers = markers_of(level.result.arm for level in levels)
    for level, points in curves:
        name, marker = numbers.arms(level.result), markers[level.result.arm]
        plot.legend.append(LegendEntry(name, marker, level.named_value))
        if points:
            x, y = max(points, key=lambda point: point[1] - point[0])
            said = f"{name}: {numbers.percent(y)}% found at {numbers.percent(x)}% false positives"
            plot.points.append(Point(x, y, marker, reading=said))
            plot.lines.append(Line(points, marker.colour))
    return plot


def roc_points(scores: Sequence[float], is_positive: Sequence[bool]) -> Points:
    """The false and true positive rates at each threshold. Empty unless both classes occur."""
    positives = sum(is_positive)
    if not 0 < positives < len(scores):
        return []
    points, true, false = [(0.0, 0.0)], 0, 0
    ranked = sorted(zip(scores, is_positive, strict=True), reverse=True)
    for _, tied in groupby(ranked, lambda trial: trial[0]):
        classes = [positive for _, positive in tied]
        true, false = true + sum(classes), false + classes.count(False)
        points.append((false / (len(scores) - positives), true / positives))
    return [*points[: -1 : math.ceil(len(points) / _MOST_CORNERS)], points[-1]]
