"""The last steps for every plain table, once its cells are read."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import note
from benchledger.reading.plain.summary_rows import without_summary_rows
from benchledger.trials import cells, spellings
from benchledger.trials.columns import LINE, STATUS
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

PASSED = "passed"
EXPORT_SAMPLES = (
    "An interval needs one row for each trial, such as "
    '{"item": "q1", "correct": 1}. Export the per-item samples, not their summary.'
)


class NoRowsError(InputError):
    """The file is sound but holds no table, as with a configuration or a summary."""

    code = "no-rows"


@note
def status_scored(file: str, column: str) -> str:
    return f"{file}: pass and fail in {column!r} are read as the score {PASSED!r}."


def sheet_of(source: Source, format: str, rows: pl.DataFrame, notes: Sequence[str] = ()) -> Sheet:
    return Sheet(source.origin, format, rows, files=(source.path,), notes=tuple(notes))


def finish(sheet: Sheet) -> Sheet:
    if sheet.rows.is_empty() or sheet.rows.columns == [LINE]:
        raise InputError(
            Problem("has no rows of results", sheet.origin), EXPORT_SAMPLES, code="no-rows"
        )
    return _with_grades(without_summary_rows(sheet))


def _with_grades(sheet: Sheet) -> Sheet:
    """Copy a status of pass or fail into a column of its own, so that it can be a metric."""
    column = cells.find_column(sheet, STATUS)
    if column is None or cells.find_column(sheet, PASSED):
        return sheet
    words = cells.words(sheet, column)
    grades = {**dict.fromkeys(spellings.PASSED, True), **dict.fromkeys(spellings.FAILED, False)}
    seen = set(words.drop_nulls().unique()) - {*spellings.ERRORED, *spellings.SKIPPED}
    if not seen <= grades.keys() or seen.isdisjoint({*spellings.PASSED, "fail"}):
        return sheet
    passed = words.replace_strict(grades, default=None, return_dtype=pl.Boolean)
    rows = sheet.rows.with_columns(passed.alias(PASSED))
    return replace(sheet, rows=rows, notes=(*sheet.notes, status_scored(sheet.origin, column)))
