"""Rows and files that only repeat others, and would pass for proof that there is no noise.

A deterministic benchmark also repeats itself. So equal content is a copy for certain only where
it could not have come out equal twice, as with a clock's readings. Otherwise it is pointed out.
"""

import math
from collections.abc import Sequence

import polars as pl

from benchledger.reading.names import folded, has_word, meaning, word_set, words
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.sheet import Sheet

_CLOCKS = word_set("latency elapsed runtime time timestamp ttft")
_ROW_NUMBERS = ("", "index", "unnamed_0", "row")
_DIGITS_THAT_SURVIVE_SAVING = 9
_FEWEST_BEYOND_CHANCE = 8
_FEWEST_READINGS = 3
_COPIES = "__copies__"


def has_clock(sheet: Sheet) -> bool:
    """Whether the sheet holds readings of a clock, which no rerun would give again."""

    def is_clock(header: str) -> bool:
        is_time = meaning(header).is_time or words(header)[-1] in _CLOCKS
        return is_time and (has_word(header, _CLOCKS) or sheet.workloads)

    clocks = filter(is_clock, sheet.rows.columns)
    return any(sheet.rows[header].n_unique() >= _FEWEST_READINGS for header in clocks)


def have_same_content(first: Sheet, second: Sheet) -> bool:
    """Whether the shared columns are equal, whatever the order of rows and spelling of cells."""
    theirs = {folded(header): header for header in second.rows.columns}
    shared = {
        header: theirs[name]
        for header in first.rows.columns
        if header != LINE and (name := folded(header)) in theirs and name not in _ROW_NUMBERS
    }
    if first.rows.height != second.rows.height or not shared:
        return False
    return _content(first, list(shared)).equals(_content(second, list(shared.values())))


def _content(sheet: Sheet, headers: Sequence[str]) -> pl.DataFrame:
    def spelt_alike(header: str) -> pl.Series:
        values = cells.numbers(sheet, header)
        if values is None:
            return cells.texts(sheet, header)
        return values.round_sig_figs(_DIGITS_THAT_SURVIVE_SAVING)

    table = pl.DataFrame({str(at): spelt_alike(header) for at, header in enumerate(headers)})
    return table.sort(table.columns)


def have_same_trials(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    def in_order(trials: pl.DataFrame) -> pl.DataFrame:
        scores = pl.col(pl.Float64).round_sig_figs(_DIGITS_THAT_SURVIVE_SAVING)
        table = trials.select(ITEM, scores)
        return table.sort(table.columns)

    return in_order(first).equals(in_order(second))


def summary_of(trials: pl.DataFrame, labels: Sequence[str]) -> tuple[object, ...]:
    """A cheap key that is equal for equal trials, so that few runs need comparing in full."""
    sums = (column.sum() for column in trials.select(pl.col(pl.Float64)))
    texts = (trials[column].hash().sum() for column in labels)
    return trials.height, *(f"{total:.5g}" for total in sums), *texts


def times_written(sheet: Sheet) -> int:
    """How often a plain table holds each of its rows, where that cannot be a matter of repeats."""
    tally = _tally(sheet)
    if tally is None or (times := math.gcd(*tally[_COPIES].unique())) == 1:
        return 1
    is_varied = tally[ITEM].is_duplicated()
    is_certain = is_varied.sum() >= _FEWEST_BEYOND_CHANCE or (
        has_clock(sheet) and not is_varied.any()
    )
    return times if is_certain else 1


def written_once(sheet: Sheet, times: int) -> pl.DataFrame:
    alike = _telling_headers(sheet)
    return sheet.rows.filter(pl.int_range(pl.len()).over(alike) < pl.len().over(alike) // times)


def has_indistinct_repeats(sheet: Sheet) -> bool:
    """Whether most items have several rows, and nothing at all tells those rows apart."""
    tally = _tally(sheet)
    if tally is None or tally.height == 1 or tally[ITEM].is_duplicated().any():
        return False
    return 2 * (tally[_COPIES] > 1).sum() >= tally.height


def _telling_headers(sheet: Sheet) -> list[str]:
    """The columns other than row numbers, which differ even between copies of a row."""
    numbers = (header for header in sheet.rows.columns if folded(header) in _ROW_NUMBERS)
    idle = {LINE, *(header for header in numbers if sheet.rows[header].is_unique().all())}
    return [header for header in sheet.rows.columns if header not in idle]


def _tally(sheet: Sheet) -> pl.DataFrame | None:
    """The distinct rows and how often each occurs. None where they plainly do not recur."""
    if sheet.metrics:
        return None
    rows = sheet.rows.select(_telling_headers(sheet))
    probes = rows.filter(pl.col(ITEM).is_in(rows[ITEM].gather([0, len(rows) // 2, -1]).implode()))
    if not probes.is_duplicated().any():
        return None
    return rows.group_by(rows.columns).len(_COPIES)
