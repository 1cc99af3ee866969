"""Charts what lies behind a formula's value: precision against recall, or the ROC curve."""

import json
from dataclasses import replace

import polars as pl

from benchledger.report.charts.chart import Plot
from benchledger.report.charts.classifiers import precision_against_recall, roc, roc_points
from benchledger.report.result_view import ResultView
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.rows import ARM, COUNTED, TrialTable
from benchledger.spec.formula import class_name
from benchledger.trials.columns import OK, STATUS


def formula_charts(published: PublishedRound, main: ResultView | None) -> list[Plot]:
    """Return one chart for the arms of `main`, or none if its metric has no such picture."""
    if main is None or main.result.metric in published.disclosure.disputed:
        return []
    shown = main.result
    levels = [
        replace(number, retracted=main.retracted)
        for number in published.numbers.values()
        if (number.result.kind, number.result.metric) == ("level", shown.metric)
        if number.result.slice == shown.slice and number.result.value is not None
        if shown.baseline is None or number.result.arm in shown.arms
    ]
    formula = published.experiment.metrics[shown.metric].parsed
    if not (formula and levels) or shown.between:
        return []
    if formula.function != "auc":
        chart = precision_against_recall(levels)
        return [chart] if chart.points else []
    score, actual = formula.columns

    def compute() -> bytes:
        return json.dumps(_roc_by_arm(published, main, score, actual)).encode()

    key = [published.key, shown.id]
    curves = json.loads(published.workspace.cache.recall("roc", key, compute))
    return [roc([(level, curves.get(level.result.arm, [])) for level in levels])]


def _roc_by_arm(
    published: PublishedRound, main: ResultView, score: str, actual: str
) -> dict[str, list[tuple[float, float]]]:
    table, result = TrialTable(published).table, main.result
    positive = published.privacy.class_(published.experiment.metrics[result.metric].positive_class)
    wanted = {STATUS: OK, **main.where, **(result.slice or {})}
    table = table.filter(pl.col(column) == value for column, value in wanted.items())
    table = (table.filter(COUNTED) if COUNTED in table else table).drop_nulls([score, actual])
    return {
        str(arm): roc_points(
            rows[score].to_list(), [class_name(str(label)) == positive for label in rows[actual]]
        )
        for (arm,), rows in table.partition_by(ARM, as_dict=True).items()
    }
