"""Leaves out rows that summarise a table's other rows, and would otherwise count as items.

Such a row is known by its figures, which are the sum or another statistic of other rows. If its
label does not say so too, the figures must fit too well to be an accident.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.trials import cells, numerals, spellings
from benchledger.trials.columns import LINE
from benchledger.trials.sheet import Sheet

_Flags = NDArray[np.bool_]
_Floats = NDArray[np.float64]

_TOTALS = "|".join(spellings.TOTALS)
_OTHER_STATISTICS: dict[str, Callable[[_Floats], Iterable[float]]] = {
    "median": lambda values: [np.median(values)],
    "min": lambda values: [values.min()],
    "max": lambda values: [values.max()],
    "count": lambda values: [values.size],
    **dict.fromkeys(("std", "stdev", "stddev"), lambda values: [values.std(), values.std(ddof=1)]),
    "geomean": lambda values: [np.exp(np.log(values).mean())],
    "stderr": lambda values: [values.std(ddof=1) / values.size**0.5],
    "cv": lambda values: [f * values.std(ddof=1) / (values.mean() or 1) for f in (1, 100)],
}
_AMONG_THE_VALUES = ("min", "max", "count", "cv")
"""Statistics that any item's figure could well equal."""
_STATISTICS = "|".join(("sum", "mean", "all", *_OTHER_STATISTICS))
_LABEL = rf"(?i)^\W*(?:(?:\w+[ _-])?(?:{_TOTALS})|(?:.*_)?(?:{_STATISTICS}))\W*(?:\(.*\))?$"
_SAMPLE = 200
_MOST_LABEL_COLUMNS = 4
_MOST_FIGURE_COLUMNS = 20
_MOST_LABELLED = 400
_MOST_ODD = 8
_FEWEST_TO_SUM = 3
_FEWEST_FOR_NO_LABEL = 5
_MANY_TIMES = 3
_MANY_DIGITS = 4
_MANY_VALUES = 15


def without_summary_rows(sheet: Sheet) -> Sheet:
    """Leaves out summary rows with a note, and notes a `Total` that the figures do not bear out."""
    table = _Table(sheet)
    labelled, found = table.labelled(), table.summaries()
    notes = []
    if found:
        named = some_of(dict.fromkeys(repr(table.label(row)) for row in found))
        notes.append(
            Note(
                f"{_place(sheet, found[0])}: left out {named}, a summary of other rows.",
                "summary-rows-left-out",
                {"file": sheet.origin},
            )
        )
    for row in (row for row in labelled if row not in found and table.is_lone_total(row)):
        notes.append(
            Note(
                f"{_place(sheet, row)}: {table.label(row)!r} is read as a trial. "
                "Delete it if it is a summary.",
                "may-be-a-summary-row",
                {"file": sheet.origin},
            )
        )
    rows = sheet.rows.filter(~pl.int_range(pl.len()).is_in(found)) if found else sheet.rows
    return replace(sheet, rows=rows, notes=(*sheet.notes, *notes))


def _place(sheet: Sheet, row: int) -> str:
    return f"{sheet.origin}, {cells.row_word(sheet)} {sheet.rows[LINE][row]}"


class _Table:
    """A sheet as labels and figures."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._height = sheet, sheet.rows.height
        sample = replace(sheet, rows=sheet.rows.head(_SAMPLE))
        headers = [h for h in sheet.rows.columns if h != LINE][: 3 * _MOST_FIGURE_COLUMNS]
        self._numeric = [h for h in headers if cells.numbers(sample, h) is not None]
        texts = [h for h in headers if sheet.rows[h].dtype == pl.String]
        self._texts = [sheet.rows[h] for h in texts[:_MOST_LABEL_COLUMNS]]
        self._labels: dict[int, pl.Series] = {}
        for column in filter(self._may_hold_labels, self._texts):
            rows = cells.matches(column, _LABEL).arg_true()
            if len(rows) <= _MOST_LABELLED and len(rows) < self._height:
                self._labels = dict.fromkeys(rows, column) | self._labels

    def _may_hold_labels(self, column: pl.Series) -> bool:
        if column.name not in self._numeric:
            return not cells.is_constant(column)
        values = cells.parse_numbers(self._sheet, column.name)[numerals.VALUE]
        return values.count() < column.count() and not cells.is_constant(column)

    def labelled(self) -> list[int]:
        return sorted(self._labels)

    def label(self, row: int) -> str:
        column = self._labels.get(row, self._ids)
        return "" if column is None else (column[row] or "").strip()

    def is_lone_total(self, row: int) -> bool:
        is_total = row in self._labels and self.label(row).lower().rstrip(":") in spellings.TOTALS
        return is_total and (self._labels[row] == self._labels[row][row]).sum() == 1

    def summaries(self) -> list[int]:
        found = self._by_label()
        rest = self._without(found)
        odd = [row for row in self._odd if row not in found]
        body = rest & self._without(odd)
        if body.sum() < _FEWEST_TO_SUM:
            return sorted(found)
        for row in odd:
            groups = (g for g in self._groups(row, body) if g.sum() >= _FEWEST_TO_SUM)
            if any(self._follows(row, group, beyond_chance=False) for group in groups):
                found.append(row)
        found = self._with_neighbours(found, odd, body)
        for row in self._suspects(rest := self._without(found)):
            if self._follows(row, rest & self._without([row]), beyond_chance=True):
                found.append(row)
        return sorted({*found, *self._subtotals(self._without(found))})

    def _subtotals(self, rest: _Flags) -> list[int]:
        """Rows that each add up the block above them, whose labels share a word of their own."""
        rows = np.flatnonzero(rest)
        for values in self._figures if self._height <= _MOST_LABELLED else ():
            found, start = list[int](), 0
            for at, row in enumerate(rows):
                block = values[rows[start:at]]
                if block.size >= _FEWEST_TO_SUM and _is_sum(float(values[row]), block):
                    found, start = [*found, int(row)], at + 1
            words = [set(re.findall(r"[^\W\d_]+", self.label(int(row)))) for row in rows]
            own = [each for row, each in zip(rows, words, strict=True) if row in found]
            others = (each for row, each in zip(rows, words, strict=True) if row not in found)
            if len(found) > 1 and set.intersection(*own).difference(*others):
                last = int(rows[-1])
                return [*found, last] if _is_sum(float(values[last]), values[found]) else found
        return []

    @cached_property
    def _figures(self) -> list[_Floats]:
        parsed = (cells.numbers(self._sheet, h) for h in self._numeric[:_MOST_FIGURE_COLUMNS])
        return [values.to_numpy() for values in parsed if values is not None]

    def _without(self, rows: Sequence[int]) -> _Flags:
        kept = np.ones(self._height, dtype=bool)
        kept[list(rows)] = False
        return kept

    def _by_label(self) -> list[int]:
        """The rows of each label that mostly adds up, and a `min` or `std` beside them."""
        body = self._without(self.labelled())
        by_label: dict[tuple[str, str], list[int]] = {}
        for row in self.labelled():
            by_label.setdefault((self._labels[row].name, self._word(row)), []).append(row)
        found = {
            row
            for rows in by_label.values()
            if 2 * sum(self._adds_up(row, body, len(rows) > 1) for row in rows) > len(rows)
            for row in rows
        }
        return self._with_neighbours(found, self.labelled(), body)

    def _with_neighbours(self, rows: Iterable[int], others: list[int], body: _Flags) -> list[int]:
        found = set(rows)
        for step, in_order in ((-1, others), (1, others[::-1])):
            for row in in_order:
                if row + step in found and self._fits_beside_a_summary(row, body):
                    found.add(row)
        return list(found)

    def _word(self, row: int) -> str:
        return re.sub(r"\W*(?:\(.*\))?$", "", self.label(row).lower()).rpartition("_")[2]

    def _fits(self, row: int, figure: float, others: _Floats) -> bool:
        """Whether a figure is the statistic that its label names, or any one if that is unknown."""
        word = self._word(row)
        if row in self._labels and word not in _OTHER_STATISTICS:
            return _summarises(figure, others)
        names = [word] if row in self._labels else _OTHER_STATISTICS.keys() - _AMONG_THE_VALUES
        with np.errstate(all="ignore"):
            exact = [float(each) for name in names for each in _OTHER_STATISTICS[name](others)]
        if row not in self._labels and _is_lone_extreme(figure, others):
            return True
        is_telling = row in self._labels or figure not in others
        return is_telling and any(_rounds_to(figure, each) for each in exact)

    def _fits_beside_a_summary(self, row: int, body: _Flags) -> bool:
        columns = (pair for group in self._groups(row, body) for pair in self._columns(row, group))
        return self.is_lone_total(row) or any(self._fits(row, *pair) for pair in columns)

    def _adds_up(self, row: int, body: _Flags, is_repeated: bool) -> bool:
        if self._word(row) in _AMONG_THE_VALUES:
            return False
        is_total = not is_repeated and self.is_lone_total(row)
        for group in self._groups(row, body):
            for figure, others in self._columns(row, group):
                # A task called "mean" can score what other tasks score, without being their mean.
                is_usual = figure == 0 or figure in others
                is_ordinary = is_usual and not is_total and row not in self._odd
                if not is_ordinary and self._fits(row, figure, others):
                    return True
        # A macro average follows from no rows here, but no trial could have scored it either.
        is_last = row == self._height - 1
        columns = self._columns(row, body)
        return is_total and not is_last and any(_is_impossible(*each) for each in columns)

    def _groups(self, row: int, body: _Flags) -> Iterator[_Flags]:
        """What a row may summarise: all rows, the block above or below, or those of its group."""
        yield body
        block = np.cumsum(~body)
        for side in (np.flatnonzero(body[:row])[-1:], row + np.flatnonzero(body[row:])[:1]):
            if side.size:
                yield body & (block == block[side[0]])
        for column in self._texts:
            if column is not self._labels.get(row, self._ids) and column[row] is not None:
                yield body & column.eq_missing(column[row]).to_numpy()

    @cached_property
    def _ids(self) -> pl.Series | None:
        """The first column, or a later one of text where that is plainly numbered instead."""
        names = (c for c in self._texts if c is self._texts[0] or c.name not in self._numeric)
        numbered = (c for c in names if 2 * c.head(_SAMPLE).str.contains(r"\d").sum() > _size(c))
        return next(numbered, next(iter(self._texts), None))

    @cached_property
    def _odd(self) -> list[int]:
        """The few rows whose id has no digit, where all the others' have."""
        if self._ids is None:
            return []
        rows = (~cells.matches(self._ids, r"\d")).fill_null(True).arg_true()
        return rows.to_list() if len(rows) <= min(_MOST_ODD, self._height // 3) else []

    def _suspects(self, rest: _Flags) -> list[int]:
        """The first and last rows, and the largest of a column, which a sum would be."""
        if self._ids is None or self._ids.name in self._numeric[:1]:
            return []
        rows = np.flatnonzero(rest)
        largest = (rows[np.fmax(values[rows], -np.inf).argmax()] for values in self._figures)
        suspects = sorted({int(row) for row in (rows[0], rows[-1], *largest)})
        # `q17` among `q16` and `q18` is an item, whatever its figures.
        stems = self._ids.head(_SAMPLE).str.replace_all(r"\d+", "")
        return [row for row in suspects if (stems == re.sub(r"\d+", "", self.label(row))).sum() < 2]

    def _follows(self, row: int, group: _Flags, *, beyond_chance: bool) -> bool:
        """Whether most of the row's figures are the sum or the mean of the group's."""
        varied = [pair for pair in self._columns(row, group) if np.ptp(pair[1]) > 0]
        fitting = [pair for pair in varied if _summarises(*pair)]
        telling = [
            (figure, others)
            for figure, others in fitting
            # Among many different scores, one or another equals their rounded mean.
            if figure not in others or (not beyond_chance and _are_diverse(others))
        ]
        if not telling or 2 * len(fitting) <= len(varied):
            return False
        sums = sum(figure > others.max() for figure, others in telling)
        if group.sum() < _FEWEST_FOR_NO_LABEL:
            return sums > int(beyond_chance)
        return not beyond_chance or sums > 1 or any(_is_beyond_chance(*pair) for pair in telling)

    def _columns(self, row: int, group: _Flags) -> Iterator[tuple[float, _Floats]]:
        for values in self._figures:
            others = values[group & ~np.isnan(values)]
            if not np.isnan(values[row]) and others.size > 1:
                yield float(values[row]), others


def _size(column: pl.Series) -> int:
    return min(len(column), _SAMPLE)


def _are_diverse(values: _Floats) -> bool:
    return np.unique(values[:_SAMPLE]).size >= _MANY_VALUES


def _is_sum(figure: float, others: _Floats) -> bool:
    return figure > others.max() and _rounds_to(figure, float(others.sum()))


def _is_lone_extreme(figure: float, others: _Floats) -> bool:
    """Whether it equals the least or the greatest of scores that otherwise hardly ever repeat."""
    if figure not in (others.min(), others.max()) or others.size < _FEWEST_FOR_NO_LABEL:
        return False
    return figure % 1 != 0 and np.unique(others).size >= 0.9 * others.size


def _summarises(figure: float, others: _Floats) -> bool:
    """Whether it is their sum or their mean, perhaps in percent, as far as its digits go."""
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(others.sum())
    mean = total / others.size
    percent = [100 * mean] if others.min() >= 0 and others.max() <= 1 else []
    return any(_rounds_to(figure, exact) for exact in (total, mean, *percent))


def _rounds_to(figure: float, exact: float) -> bool:
    rounding = 0.5 * 10.0 ** -len(repr(figure).partition(".")[2])
    return abs(figure - exact) <= min(rounding, abs(figure) / 20) + abs(figure) * 1e-9


def _is_impossible(figure: float, others: _Floats) -> bool:
    is_binary = others.size >= _FEWEST_FOR_NO_LABEL and bool(np.isin(others, (0, 1)).all())
    return is_binary and figure not in (0, 1)


def _is_beyond_chance(figure: float, others: _Floats) -> bool:
    """Whether a trial could hardly have matched the others' sum or mean by accident."""
    if _is_impossible(figure, others):
        return True
    digits = len(repr(abs(figure)).replace(".", "").strip("0"))
    if figure > others.max():
        return digits >= _MANY_DIGITS or figure > _MANY_TIMES * float(others.max())
    # So does the middle of evenly spaced values, and any of values that hardly differ.
    last_place = 10.0 ** -len(repr(figure).partition(".")[2])
    is_central = _rounds_to(figure, float(np.median(others)))
    return not is_central and float(others.std()) > last_place * 10**_MANY_DIGITS
