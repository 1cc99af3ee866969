"""Builds the table of three or more arms by slice, with what each arm spends."""

from dataclasses import dataclass

from benchledger.analysis.matrix import Column, Matrix, preset_matrix
from benchledger.analysis.ranking import ranks_text
from benchledger.core import numbers
from benchledger.core.result import Result, slice_label
from benchledger.report.result_view import ResultView
from benchledger.site.views.published_round import PublishedRound

_MOST_COSTS = 4
_MOST_SLICES = 30


@dataclass(frozen=True)
class MatrixCell:
    number: ResultView | None
    heat: float = 0
    """From 0 for the table's worst to 1 for its best."""
    standing: str = ""


@dataclass(frozen=True)
class MatrixRow:
    arm: str
    ranks: str
    cells: list[MatrixCell]


class MatrixView:
    """A row for each arm, best first: its score, what it spends, and its score in each slice."""

    def __init__(self, published: PublishedRound, matrix: Matrix) -> None:
        self._round = published
        self._matrix = matrix
        self._overall, *self._slices = columns = matrix.columns[: 1 + _MOST_SLICES]
        levels = [level for column in columns for level in column.levels.values()]
        values = [level.value for level in levels if level.value is not None]
        self._ends = min(values, default=0), max(values, default=0)
        self._spent = {
            arm: {
                n.result.metric: n
                for n in costs_of(published, published.numbers[level.id].result, arm)
            }
            for arm, level in self._overall.levels.items()
        }
        self._cost_names = {
            metric: numbers.metric_name(number.result)
            for costs in self._spent.values()
            for metric, number in costs.items()
        }
        self.metric = numbers.metric_name(levels[0])
        self.left_out = len(matrix.columns) - len(columns)
        self.qualifier = levels[0].qualifier
        self.result_ids = [level.id for level in levels]

    @property
    def header(self) -> list[str]:
        slices = (self._round.privacy.tags(column.slice or {}) for column in self._slices)
        return [self.metric, *self._cost_names.values(), *map(slice_label, slices)]

    @property
    def rows(self) -> list[MatrixRow]:
        ranks = {arm: level.rank for arm, level in self._overall.levels.items() if level.rank}
        arms = self._matrix.arms
        return [
            MatrixRow(
                self._round.arm_label(arm),
                f"rank {ranks_text(ranks[arm])}" if arm in ranks else "",
                [
                    self._cell(self._overall, arm),
                    *(self._cost(metric, arm) for metric in self._cost_names),
                    *(self._cell(column, arm) for column in self._slices),
                ],
            )
            for arm in sorted(arms, key=lambda arm: ranks[arm].rank if arm in ranks else len(arms))
        ]

    def _cost(self, metric: str, arm: str) -> MatrixCell:
        is_on_front = metric == self._matrix.cost_metric and arm in self._matrix.front
        return MatrixCell(self._spent.get(arm, {}).get(metric), 0, "on the front" * is_on_front)

    def _cell(self, column: Column, arm: str) -> MatrixCell:
        if arm not in column.levels:
            return MatrixCell(None)
        level, (low, high), heat = column.levels[arm], self._ends, 0.0
        if level.value is not None and low < high:
            gain = level.value - low if level.better == "higher" else high - level.value
            heat = round(gain / (high - low), 2)
        leader = column.levels.get(column.leader or "")
        is_level = arm in column.within_noise and leader is not None and leader.value == level.value
        standing = (
            "leads" if arm == column.leader or is_level else "close" * (arm in column.within_noise)
        )
        standing = "invalid" if level.verdict == "invalid" else standing
        return MatrixCell(self._round.numbers[level.id], heat, standing)


def matrix_of(published: PublishedRound) -> MatrixView | None:
    matrix = shown_matrix(published)
    return MatrixView(published, matrix) if matrix else None


def shown_matrix(published: PublishedRound) -> Matrix | None:
    matrix = published.is_open and preset_matrix(published.experiment, published.all_results)
    return matrix if matrix and matrix.metric not in published.disclosure.disputed else None


def costs_of(published: PublishedRound, own: Result, arm: str) -> list[ResultView]:
    """The arm's levels of what it spends, such as money and time, on the items of `own`."""
    return [
        number
        for number in published.numbers.values()
        if (r := number.result).kind == "level" and (r.arm, r.slice) == (arm, own.slice)
        if r.metric != own.metric and r.better == "lower" and r.range != (0, 1)
    ][:_MOST_COSTS]
