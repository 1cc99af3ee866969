"""Reads a dataset's rows, and finds their ids, tags and splits."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.text import some_of
from benchledger.reading import read_table
from benchledger.reading.plain.records import frame_of
from benchledger.shell.process import Capture, run_command
from benchledger.spec.config import Dataset
from benchledger.trials import cells, limits
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

Rows = list[tuple[int, dict[str, Any]]]
"""Each row with its line number, or with its position if the file has no lines."""


class DatasetRows:
    """All rows of a dataset, in every split, before any errata."""

    def __init__(self, root: Path, name: str, dataset: Dataset, tags: Sequence[str] = ()) -> None:
        numbered = read_rows(root, name, dataset)
        filters = [field for split in dataset.splits.values() for field in split.where]
        self.dataset = dataset
        self.rows = [row for _, row in numbered]
        self._sheet = _fields(numbered, [dataset.item, *filters, *tags], _origin(name, dataset))
        self.ids = _ids(self._sheet, self._column(dataset.item))

    def tag(self, field: str) -> pl.Series:
        """A field's values as tags: all null if no row has the field."""
        if (column := cells.find_column(self._sheet, field)) is None:
            return pl.repeat(None, len(self.rows), dtype=pl.String, eager=True)
        return cells.as_tag(cells.texts(self._sheet, column))

    def matches(self, where: Mapping[str, Sequence[str]]) -> pl.Series:
        """Whether each row passes a split's filter."""
        matches = pl.repeat(True, len(self.rows), eager=True)
        for field, wanted in where.items():
            matches &= self.tag(field).is_in(list(wanted)).fill_null(False)
        return matches

    def select(self, where: Mapping[str, Sequence[str]]) -> list[int]:
        """The indices of the rows that pass a split's filter. An empty split is refused."""
        if chosen := self.matches(where).arg_true().to_list():
            return chosen
        present = {field: self.tag(self._column(field)).drop_nulls() for field in where}
        found = "; ".join(
            f"{name} should be {' or '.join(where[name])}, and is {some_of(values.unique().sort())}"
            for name, values in present.items()
        )
        problem = Problem(f"has no row of the split: {found}", self._sheet.origin)
        raise InputError(problem, "Correct the split's `where` in bench.yaml.", code="empty-split")

    def _column(self, field: str) -> str:
        if column := cells.find_column(self._sheet, field):
            return column
        known = list(dict.fromkeys(key for row in self.rows[:100] for key in row))
        raise InputError(
            Problem(f"has no field {field!r}", self._sheet.origin),
            f"{suggest(field, known)} Correct the dataset's `item` or `where` in bench.yaml.",
            code="no-such-column",
            name=field,
        )


def private_rows(root: Path, name: str, dataset: Dataset) -> dict[str, dict[str, Any]]:
    """The rows that may not be published, by id. This runs no command and fetches no file."""
    holdouts = [split.where for split in dataset.splits.values() if split.holdout]
    filters = [{}] if dataset.private else holdouts if dataset.private is None else []
    if not filters or dataset.items or not (root / dataset.path).is_file():
        return {}
    data = DatasetRows(root, name, dataset)
    return {data.ids[n]: data.rows[n] for where in filters for n in data.matches(where).arg_true()}


def _fields(rows: Rows, names: Sequence[str], origin: str) -> Sheet:
    """Turn the named fields into text by the same rules as trials, so that their ids match."""
    wanted = {_letters(part) for name in names for part in (name, name.partition(".")[0])}
    keys = [key for key in {k for _, row in rows for k in row} if _letters(key) in wanted]
    narrow = [{key: row.get(key) for key in keys} for _, row in rows]
    return Sheet(origin, "jsonl", frame_of(narrow, [line for line, _ in rows], origin))


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _ids(sheet: Sheet, column: str) -> pl.Series:
    ids = cells.texts(sheet, column)

    def repeated(index: int) -> str:
        return f"is already on line {sheet.rows[LINE][ids.index_of(ids[index]) or 0]}"

    problems = cells.problems_where(sheet, column, ids.is_null(), lambda _: "names no item")
    again = ids.is_not_null() & ~ids.is_first_distinct()
    if problems := problems + cells.problems_where(sheet, column, again, repeated):
        raise InputError(
            problems,
            "Each row needs an id of its own, in the field `item` names.",
            code="bad-item-ids",
        )
    return ids


_ONE_TABLE = "Give one table with a row for each item, or print its rows with `items: COMMAND`."
_GIVE_A_COMMAND = "Give the dataset `items: COMMAND`, which prints one JSON object for each item."


def _origin(name: str, dataset: Dataset) -> str:
    return f"the output of datasets.{name}.items" if dataset.items else dataset.path


def read_rows(root: Path, name: str, dataset: Dataset) -> Rows:
    """Read the dataset's file, or the output of its `items` command."""
    source = Source(root / dataset.path, _origin(name, dataset))
    if dataset.items:
        source.data = _printed(root, name, dataset.items)
        rows = source.json_lines
    elif source.is_folder:
        raise InputError(
            Problem("is a folder, which has no rows", dataset.path),
            _GIVE_A_COMMAND,
            code="dataset-is-a-folder",
        )
    else:
        rows = _file_rows(source)
    if not rows:
        raise InputError(Problem("has no rows", source.origin), code="no-rows")
    if bad := [line for line, row in rows if not isinstance(row, dict)]:
        raise InputError(
            Problem("is not a JSON object", source.origin, bad[0]),
            _GIVE_A_COMMAND,
            code="row-not-an-object",
        )
    return rows


def _printed(root: Path, name: str, command: str) -> bytes:
    finished = run_command(command, root, stdout=Capture(limits.MAX_UNPACKED_BYTES))
    if finished.status != 0:
        raise finished.failure(f"datasets.{name}.items", f"Correct the command: {command}")
    if finished.stdout.dropped:
        raise InputError(
            f"datasets.{name}.items printed more than {limits.MAX_UNPACKED_BYTES:,} bytes.",
            "Print ids and tags only, and let the benchmark read the rest from the dataset.",
            code="too-large",
        )
    return finished.stdout.data


def _file_rows(source: Source) -> Rows:
    if source.data.startswith(b"PAR1"):
        return list(enumerate(_parquet(source).iter_rows(named=True), 1))
    if not source.opens_as_json:
        return _table_rows(source)
    if isinstance(source.json, list):
        return list(enumerate(source.json, 1))
    if source.json is None or not {".jsonl", ".ndjson"}.isdisjoint(source.path.suffixes):
        return source.json_lines
    lists = [value for value in source.json.values() if value and isinstance(value, list)]
    tables = [rows for rows in lists if isinstance(rows[0], dict)]
    if len(tables) != 1:
        cause = f"holds {len(tables)} lists of objects, where one would be the rows"
        raise InputError(Problem(cause, source.origin), _GIVE_A_COMMAND, code="dataset-not-a-table")
    return list(enumerate(tables[0], 1))


def _parquet(source: Source) -> pl.DataFrame:
    try:
        return pl.read_parquet(source.data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = f"cannot be read as Parquet: {error}"
        raise InputError(
            Problem(cause, source.origin), _GIVE_A_COMMAND, code="dataset-not-a-table"
        ) from error


def _table_rows(source: Source) -> Rows:
    sheet = read_table(source.path, _ONE_TABLE)
    return [(row.pop(LINE), row) for row in sheet.rows.iter_rows(named=True)]
