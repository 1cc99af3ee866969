"""The last steps for every plain table, once its cells are read."""

from dataclasses import replace

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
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


def empty_sheet(source: Source, format: str) -> Sheet:
    return Sheet(source.origin, format, pl.DataFrame(), (source.path,))


def finish(sheet: Sheet) -> Sheet:
    """Leave out summary rows, and copy a status of pass or fail into the score `passed`."""
    if sheet.rows.is_empty() or sheet.rows.columns == [LINE]:
        problem = Problem("has no rows of results", sheet.origin)
        raise InputError(problem, EXPORT_SAMPLES, code="no-rows")
    sheet = without_summary_rows(sheet)
    if not (column := cells.find_column(sheet, STATUS)) or cells.find_column(sheet, PASSED):
        return sheet
    words = cells.words(sheet, column)
    grades = {**dict.fromkeys(spellings.PASSED, True), **dict.fromkeys(spellings.FAILED, False)}
    seen = set(words.drop_nulls().unique()) - {*spellings.ERRORED, *spellings.SKIPPED}
    if not seen <= grades.keys() or seen.isdisjoint({*spellings.PASSED, "fail"}):
        return sheet
    passed = words.replace_strict(grades, default=None, return_dtype=pl.Boolean).alias(PASSED)
    message = f"{sheet.origin}: pass and fail in {column!r} are read as the score {PASSED!r}."
    note = Note(message, "status-scored", {"file": sheet.origin, "column": column})
    return replace(sheet, rows=sheet.rows.with_columns(passed)).with_note(note)
