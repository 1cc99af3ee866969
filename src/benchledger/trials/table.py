"""Turns a sheet into typed trials, for `compare`, `import` and `run` alike."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.trials import cells, numerals, spellings
from benchledger.trials.cells import find_column
from benchledger.trials.columns import (
    CACHED,
    ITEM,
    ITEM_HASH,
    LINE,
    MODEL,
    OK,
    REASON,
    REPEAT,
    STATUS,
)
from benchledger.trials.sheet import Sheet
from benchledger.trials.status import read_status

__all__ = ["WORKLOAD", "find_column", "to_trials"]

WORKLOAD = "workload"
"""The item of every trial when the rows are samples of one fixed workload."""

Range = tuple[float, float]
_EXCUSE = "excuse"
_ROUNDING = 1e-6
"""How far a score may pass its bound, as a share of it. A cosine can come out as 1.0000001."""


def to_trials(
    sheet: Sheet, *, item: str | None, metrics: Mapping[str, Range | None], tags: Sequence[str]
) -> pl.DataFrame:
    """The trial columns, then ITEM_HASH, MODEL and LINE, in the file's row order.

    A metric or tag that the sheet lacks is all null. Every bad cell is reported in one error.
    """
    _check_names(sheet, list(metrics), tags)
    taken = {column for name in (item, *metrics) if name and (column := find_column(sheet, name))}
    items, item_problems = _items(sheet, item)
    parsed = {
        name: _with_excuses(sheet, name, _parse_metric(sheet, name, bounds))
        for name, bounds in metrics.items()
    }
    measured = pl.repeat(False, sheet.rows.height, eager=True)
    excuses = numerals.no_text(sheet.rows.height)
    for metric in parsed.values():
        measured |= metric[numerals.VALUE].is_not_null()
        if _EXCUSE in metric:
            excuses = excuses.zip_with(excuses.is_not_null(), metric[_EXCUSE])
    outcome, status_problems = read_status(sheet, measured, excuses, taken)
    repeats, repeat_problems = number_repeats(sheet, items, taken)
    cached, cached_problems = _cached(sheet)

    problems = [*item_problems, *status_problems, *repeat_problems, *cached_problems]
    for name, metric in parsed.items():
        problems += _metric_problems(sheet, name, metric, outcome)
    if problems:
        remedy = "Correct these cells. A number that was not measured is left empty."
        raise InputError(problems, remedy, code="bad-cells")
    # A column that the file lacks stays one literal, which costs nothing to keep or to sort.
    return outcome.select(
        items.alias(ITEM),
        repeats.alias(REPEAT),
        STATUS,
        REASON,
        cached.alias(CACHED),
        *(metric[numerals.VALUE].alias(name) for name, metric in parsed.items()),
        *(_optional_text(sheet, name, is_tag=True) for name in tags),
        _optional_text(sheet, ITEM_HASH),
        _optional_text(sheet, MODEL),
        sheet.rows[LINE].cast(pl.Int64),
    )


def _check_names(sheet: Sheet, metrics: Sequence[str], tags: Sequence[str]) -> None:
    own = {ITEM, REPEAT, STATUS, REASON, CACHED, ITEM_HASH, LINE}
    for name in (*metrics, *tags):
        if name in own or (name in metrics and name in (*tags, MODEL)):
            cause = f"{name!r} already has another meaning, and cannot be a metric or tag too"
            raise InputError(
                Problem(cause, sheet.origin),
                "Copy the column under another name.",
                code="reserved-column",
            )


def _items(sheet: Sheet, item: str | None) -> tuple[pl.Series, list[Problem]]:
    if item is None:
        return pl.repeat(WORKLOAD, sheet.rows.height, eager=True), []
    column = find_column(sheet, item)
    if column is None:
        headers = [header for header in sheet.rows.columns if header != LINE]
        cause = f"has no column {item!r} to name the items"
        raise InputError(
            Problem(cause, sheet.origin), suggest(item, headers), code="no-item-column", name=item
        )
    items = cells.texts(sheet, column)
    problems = cells.problems_where(sheet, column, items.is_null(), lambda _: "names no item")
    last = items[-1] if len(items) else None
    if not sheet.metrics and last and last.lower().rstrip(":") in spellings.TOTALS:
        cause = f"{last!r} looks like a summary row: delete it, or move it up if it is an item"
        problems.append(cells.problem_at(sheet, len(items) - 1, column, cause))
    return items, problems


def _parse_metric(sheet: Sheet, name: str, bounds: Range | None) -> pl.DataFrame:
    column = find_column(sheet, name)
    if column is None:
        return numerals.parse(pl.repeat(None, sheet.rows.height, dtype=pl.Float64, eager=True))
    parsed = cells.parse_numbers(sheet, column, percent=bounds is not None and bounds[1] == 100)
    if bounds is None:
        return parsed
    low, high = bounds
    if (values := parsed[numerals.VALUE]).is_between(low, high).all():
        return parsed
    below, above = (_ROUNDING * max(abs(end), min(1, high - low)) for end in bounds)
    is_inside = values.is_between(low - below, high + above)
    parsed = parsed.with_columns(
        values.clip(low, high).zip_with(is_inside.fill_null(False), values)
    )
    fault = pl.when(~is_inside).then(pl.lit(f"is outside the range {low:g} to {high:g}"))
    return parsed.with_columns(pl.col(numerals.FAULT).fill_null(fault))


def _with_excuses(sheet: Sheet, name: str, parsed: pl.DataFrame) -> pl.DataFrame:
    """Adds the words, such as "timeout", that stand in place of a score, if any cell is bad."""
    column = find_column(sheet, name)
    if not (column and parsed[numerals.FAULT].count()):
        return parsed
    words = cells.words(sheet, column)
    excuse = pl.when(words.is_in([*spellings.ERRORED, *spellings.SKIPPED])).then(words)
    return parsed.with_columns(excuse.alias(_EXCUSE))


def _metric_problems(
    sheet: Sheet, name: str, parsed: pl.DataFrame, outcome: pl.DataFrame
) -> list[Problem]:
    column, faults = find_column(sheet, name), parsed[numerals.FAULT]
    if column is None or not faults.count():
        return []
    is_excused = parsed[_EXCUSE].is_not_null() & (outcome[STATUS] != OK)
    bad = faults.is_not_null() & ~is_excused.fill_null(False)
    return cells.problems_where(sheet, column, bad, lambda index: faults[index])


def _cached(sheet: Sheet) -> tuple[pl.Series | pl.Expr, list[Problem]]:
    """Whether each answer was cached, or null where the file does not say."""
    if (column := find_column(sheet, CACHED)) is None:
        return pl.lit(None, pl.Boolean), []
    parsed = _parse_metric(sheet, CACHED, None)
    values = parsed[numerals.VALUE]
    bad = parsed[numerals.FAULT].is_not_null() | ~values.is_in([0.0, 1.0]).fill_null(True)
    return values == 1, cells.problems_where(sheet, column, bad, lambda _: "is not true or false")


def _optional_text(sheet: Sheet, name: str, *, is_tag: bool = False) -> pl.Series | pl.Expr:
    if (column := find_column(sheet, name)) is None:
        return pl.lit(None, pl.String).alias(name)
    texts = cells.texts(sheet, column).alias(name)
    return cells.as_tag(texts) if is_tag else texts


REPEAT_COLUMNS = (REPEAT, "repetition", "epoch", "trial", "attempt")
REPEAT_TWICE = "repeat-twice"
"""The code of a problem with two rows that have the same item and repeat."""
_MOST_SHOWN = 50


def number_repeats(
    sheet: Sheet, items: pl.Series, taken: Collection[str]
) -> tuple[pl.Series, list[Problem]]:
    """Number each item's rows in the order of the repeat columns, or else of the file."""
    if items.hash().n_unique() == len(items):
        return pl.zeros(len(items), pl.Int64, eager=True).alias(REPEAT), []
    found = (cells.find_column(sheet, name) for name in REPEAT_COLUMNS)
    columns = [column for column in found if column and column not in taken]
    keys = [_codes(items), *(_rank(sheet, column) for column in columns)]
    order = np.lexsort(keys[::-1])
    same = [key[order][1:] == key[order][:-1] for key in keys]

    position = np.arange(len(order))
    starts_item = np.append(True, ~same[0])[: len(order)]
    repeats = np.empty_like(position)
    repeats[order] = position - np.maximum.accumulate(position * starts_item)

    numbered = np.any([np.isfinite(key[order][1:]) for key in keys[1:]], axis=0)
    twice = np.flatnonzero(np.all(same, axis=0) & numbered)[:_MOST_SHOWN]
    problems = [_twice(sheet, items, columns, int(order[i]), int(order[i + 1])) for i in twice]
    return pl.Series(REPEAT, repeats, dtype=pl.Int64), problems


def _codes(items: pl.Series) -> NDArray[np.generic]:
    """A number for each distinct item: numbers sort many times faster than text."""
    first_row = pl.col("row").first().over("item")
    return items.to_frame("item").with_row_index("row").select(first_row).to_series().to_numpy()


def _rank(sheet: Sheet, column: str) -> NDArray[np.generic]:
    """A sorting key for a column: its numbers, or else its text. An empty cell comes last."""
    values = cells.numbers(sheet, column)
    if values is None or values.is_nan().any():
        values = cells.texts(sheet, column).rank("dense").cast(pl.Float64)
    return values.fill_null(np.inf).to_numpy()


def _twice(sheet: Sheet, items: pl.Series, columns: list[str], first: int, again: int) -> Problem:
    which = ", ".join(f"{column} {sheet.rows[column][again]}" for column in columns)
    earlier = f"{cells.row_word(sheet)} {sheet.rows[LINE][first]}"
    cause = f"item {items[again]!r}, {which}, is already on {earlier}"
    return replace(cells.problem_at(sheet, again, None, cause), code=REPEAT_TWICE)
