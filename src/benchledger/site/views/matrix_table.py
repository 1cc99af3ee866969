"""Builds the table of three or more arms by slice, with what each arm spends."""

from typing import NamedTuple

from benchledger.analysis.matrix import Column, Matrix, preset_matrix
from benchledger.analysis.ranking import ranks_text
from benchledger.core import phrases
from benchledger.core.result import slice_label
from benchledger.report.result_view import ResultView
from benchledger.site.views.published_round import PublishedRound

_MOST_SLICES = 30


class Cell(NamedTuple):
    number: ResultView | None
    standing: str = ""
    heat: float = 0
    """From 0 for the table's worst score to 1 for its best."""


class MatrixTable:
    """Has a row for each arm, best first, with its score, its costs and its score in each slice."""

    def __init__(self, published: PublishedRound, matrix: Matrix) -> None:
        overall, *slices = columns = matrix.columns[: 1 + _MOST_SLICES]
        self._round, self.left_out = published, len(matrix.columns) - len(columns)
        self.levels = [level for column in columns for level in column.levels.values()]
        values = [level.value for level in self.levels if level.value is not None]
        self._ends = min(values, default=0), max(values, default=0)
        spent = {
            (n.result.metric, arm): n
            for arm, level in overall.levels.items()
            for n in published.costs_of(level, arm)
        }
        costs = {metric: phrases.metric_name(n.result) for (metric, _), n in spent.items()}
        labels = (slice_label(published.privacy.tags(column.slice or {})) for column in slices)
        self.header = [phrases.metric_name(self.levels[0]), *costs.values(), *labels]
        self.qualifier = published.numbers[self.levels[0].id].result.qualifier
        self.rows: list[tuple[str, str, list[Cell]]] = []
        ranks = {arm: level.rank for arm, level in overall.levels.items() if level.rank}
        front = {(matrix.cost_metric, arm): "on the front" for arm in matrix.front}
        ranked = sorted(ranks, key=lambda arm: ranks[arm].rank)
        for arm in dict.fromkeys([*ranked, *matrix.arms]):
            cells = [self._cell(column, arm) for column in columns]
            cells[1:1] = (Cell(spent.get((m, arm)), front.get((m, arm), "")) for m in costs)
            rank = f"rank {ranks_text(ranks[arm])}" if arm in ranks else ""
            self.rows.append((published.arm_label(arm), rank, cells))

    def _cell(self, column: Column, arm: str) -> Cell:
        if arm not in column.levels:
            return Cell(None)
        level, (low, high), heat = column.levels[arm], self._ends, 0.0
        if level.value is not None and low < high:
            gain = level.value - low if level.better == "higher" else high - level.value
            heat = round(gain / (high - low), 2)
        standing = "invalid" if level.verdict == "invalid" else ""
        if column.leader and not standing and arm in (column.leader, *column.within_noise):
            standing = "leads" if level.value == column.levels[column.leader].value else "close"
        return Cell(self._round.numbers[level.id], standing, heat)


def shown_matrix(published: PublishedRound) -> Matrix | None:
    matrix = published.is_open and preset_matrix(published.experiment, published.all_results)
    return matrix if matrix and matrix.metric not in published.disclosure.disputed else None
