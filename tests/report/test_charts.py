from datetime import UTC, datetime
from itertools import pairwise

import pytest

from benchledger.core.result import Result
from benchledger.ledger.records import RunScore
from benchledger.report.charts.axes import value_axis
from benchledger.report.charts.intervals import comparable, intervals, with_bars
from benchledger.report.charts.plots import (
    Moment,
    history,
    roc_points,
    run_order,
    trade_off,
)
from benchledger.report.result_view import ResultView


def result(**changes):
    fields = {"id": "gain", "kind": "difference", "metric": "correct", "arm": "new"}
    fields |= {"baseline": "old", "range": (0, 1), "delta": 0.2, "low": 0.1, "high": 0.3}
    fields |= {"noise_floor": 0.05, "noise_floor_basis": "runs", "verdict": "improved"}
    return Result(**fields | changes, fingerprint="f", model="none")


def view(round_id="a/1", withdrawn=False, **changes):
    return ResultView(result(**changes), round_id, round_id[0], withdrawn=withdrawn)


def test_marks_stand_where_the_axis_says():
    chart = intervals([view(expect="no-worse", margin=0.1, better="higher")])
    (row,), at = chart.rows, {label: x for x, label in chart.axis.ticks.items()}
    marks = [row.number.result.value, row.number.result.low, row.number.result.high, *row.targets]
    assert marks == pytest.approx([at["+20"], at["+10"], at["+30"], at["-10"]])
    assert row.floor == (-0.05, 0.05)
    assert intervals([view(noise_floor=None)]).rows[0].floor is None


def test_a_fall_that_clears_the_noise_floor_of_a_ratio_lies_outside_the_band():
    faster = view(scale="relative", range=None, delta=-0.6, low=-0.65, high=-0.55, noise_floor=1)
    assert intervals([faster]).rows[0].floor == (-0.5, 1)


@pytest.mark.parametrize("unit", ["%", "percent"])
def test_a_change_between_percentages_is_in_points(unit):
    assert value_axis(result(range=None, unit=unit), [20]).title == "change in correct (points)"


def test_bars_start_at_zero():
    def lengths(**changes):
        return [bar.length for bar in with_bars(intervals([view(**changes)])).bars]

    assert lengths(range=None, unit="ms", baseline_value=50, arm_value=200) == [0.25, 1]
    assert lengths(baseline_value=0.5, arm_value=0.8) == [0.5, 0.8]
    assert lengths(range=None, baseline_value=-1, arm_value=2) == []


def test_a_trade_off_labels_crowded_points_apart_on_a_log_axis():
    def option(arm, quality, cost):
        level = {"kind": "level", "baseline": None, "arm": arm, "low": None, "high": None}
        spent = {"metric": "cost", "range": None, "unit": "usd"}
        return [view(**level, arm_value=quality), view(**level, **spent, arm_value=cost)]

    dear = {"large": option("large", 0.8, 1), "larger": option("larger", 0.8, 1.1)}
    plot = trade_off({"small": option("small", 0.5, 0.001), **dear}, ["small", "large"], "large")
    assert plot.x.is_log and not trade_off(dear, ["large"]).x.is_log
    assert [point.label for point in plot.points] == ["small", "large", "larger"]
    assert plot.points[1].side != plot.points[2].side
    marks = [(point.marker.hollow, point.is_ringed) for point in plot.points]
    assert marks == [(False, False), (False, True), (True, False)]


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [1e-9, 3e-9], [-2e12, 7e12], [1000.001, 1000.002], [0.3, 0.1 + 0.2]]
)
def test_an_axis_holds_its_values_between_distinct_ticks(values):
    axis = value_axis(result(kind="level", baseline=None, range=None), values)
    assert all(0 < axis.place(value) < 100 for value in values)
    assert 1 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 6


def test_rows_of_one_question_are_told_apart_by_experiment_or_round():
    def labels(*rounds):
        return [row.label for row in intervals([view(name) for name in rounds]).rows]

    assert labels("a/1", "b/1") == ["a", "b"]
    assert labels("a/1", "a/2") == ["new against old (a/1)", "new against old (a/2)"]


def test_only_results_on_one_scale_share_an_axis():
    views = [view(), view(scale="relative"), view(metric="absent", delta=None), view()]
    assert comparable(views) == [[views[0], views[3]], [views[1]]]


def test_an_unmeasured_run_is_a_gap():
    values = [0.5, None, 0.7]
    scores = [RunScore(position=n, arm="old", values={"correct": v}) for n, v in enumerate(values)]
    plot = run_order(scores, result(kind="level", baseline=None), {})
    assert "run 1 unmeasured" in plot.description
    assert (len(plot.points), plot.lines) == (2, [])


def test_history_is_by_date_and_joins_only_comparable_rounds_that_stand():
    def on(day, number, **keys):
        return Moment(datetime(2026, 3, day, tzinfo=UTC), number, **keys)

    def day_of(x):
        return datetime.fromtimestamp(x, UTC).day

    moments = [
        on(2, view(), step="step of +5.0 points", commit="abc1234"),
        on(1, view()),
        on(9, view(), changed="instrument changed"),
        on(10, view(withdrawn=True)),
        on(11, view()),
        on(12, view(delta=None)),
        on(13, view(verdict="invalid")),
        on(14, view()),
    ]
    plot = history(moments, result())
    assert [[day_of(x) for x, _ in line.points] for line in plot.lines] == [[1, 2], [9, 11]]
    assert [label for _, label in plot.dividers] == ["step of +5.0 points", "instrument changed"]
    assert all(label == f"{day_of(x)} Mar" for x, label in plot.x.ticks.items())
    assert "2026-03-02 00:00 UTC, commit abc1234: +20.0 points" in plot.description


def test_the_area_under_a_roc_curve_is_the_share_of_pairs_in_the_right_order():
    scores, classes = [3, 1, 2, 2, 5, 0, 2], [True, False, True, False, True, True, False]
    points = roc_points(scores, classes)
    area = sum((x - left) * (y + low) / 2 for (left, low), (x, y) in pairwise(points))
    assert area == pytest.approx((3 + 2 + 3 + 0) / 12)
    assert roc_points([1, 2], [True, True]) == []
