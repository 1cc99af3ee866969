"""Typed tables: Parquet files, and data frames and lists of dicts for callers in Python."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain import nested
from benchledger.reading.plain.finish import finish, sheet_of
from benchledger.trials import limits
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

_ACCEPTED = "Pass a path, a polars or pandas data frame, or a list of dicts, one for each trial."


Records = Callable[[], Sequence[nested.Row]]
"""Gives the rows with their lists and objects intact. Only a query asks for them."""


def read_memory(table: object, origin: str) -> Sheet:
    return finish(unfinished(table, origin, None)[0])


def unfinished(table: object, origin: str, path: str | None) -> tuple[Sheet, Records]:
    """A table in memory as a sheet, or the rows that `path` finds inside it."""
    empty = Sheet(origin, "memory", pl.DataFrame())
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        return _of_frame(empty, table, path)
    rows = _pandas_rows(table, origin) if hasattr(table, "itertuples") else _dicts(table, origin)
    sheet, found = nested.with_rows(empty, rows, range(1, len(rows) + 1), "", path)
    return sheet, lambda: found


def _pandas_rows(frame: Any, origin: str) -> list[Mapping[Any, Any]]:
    """Convert a pandas frame to dicts. polars' own conversion would need pyarrow."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    elif frame.index.dtype.kind == "O" and "index" not in frame.columns:
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        cause = f"has two columns called {frame.columns[frame.columns.duplicated()][0]!r}"
        raise InputError(
            Problem(cause, origin), "Give each column its own name.", code="duplicate-column"
        )
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _dicts(table: object, origin: str) -> list[Mapping[Any, Any]]:
    if not isinstance(table, Iterable) or isinstance(table, str | bytes | Mapping):
        raise InputError(
            Problem(f"is a {type(table).__name__}, not a table", origin),
            _ACCEPTED,
            code="not-a-table",
        )
    rows = list(table)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            cause = f"is a {type(row).__name__}, not a dict"
            raise InputError(
                Problem(cause, f"{origin}, row {number}"), _ACCEPTED, code="row-not-an-object"
            )
    return rows


_SIZES = """
SELECT coalesce(sum(total_uncompressed_size), 0), coalesce(sum(num_values), 0)
FROM parquet_metadata(?)
"""


def _recognises(source: Source) -> bool:
    return source.data.startswith(b"PAR1") and "\0" in source.head


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    return [finish(unfinished_parquet(source)[0])]


def unfinished_parquet(source: Source) -> tuple[Sheet, Records]:
    _check_size(source)
    empty = sheet_of(source, "parquet", pl.DataFrame())
    return _of_frame(empty, pl.read_parquet(source.data), source.table)


def _check_size(source: Source) -> None:
    """Check the limits from the footer, before anything is unpacked. DuckDB exposes it."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        # A copy, because DuckDB reads a path as a pattern and the source may be gzipped.
        copy = Path(folder, "table.parquet")
        copy.write_bytes(source.data)
        try:
            [(size, cells)] = database.execute(_SIZES, [str(copy)]).fetchall()
        except duckdb.Error as error:
            raise ValueError("its footer is missing or damaged") from error
    limits.check_unpacked(size, source.origin)
    limits.check_shape(cells, 1, source.origin)


PARQUET = Reader("Parquet", _recognises, _read)


def _of_frame(empty: Sheet, frame: pl.DataFrame, path: str | None) -> tuple[Sheet, Records]:
    limits.check_shape(frame.height, frame.width, empty.origin)
    if path:
        sheet, found = nested.with_rows(empty, frame.to_dicts(), range(1, len(frame) + 1), "", path)
        return sheet, lambda: found
    containers = frame.select(column for column in frame if column.dtype.is_nested())
    lists = tuple(f.name for column in containers for f in _fields(column) if f.dtype.is_nested())
    inside = nested.lists_in(containers.head(nested.SAMPLE_ROWS).to_dicts())
    return replace(empty, rows=flattened(frame), left_out=lists, nested=inside), containers.to_dicts


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Number the rows, turn structs into columns such as `a.b`, and leave out lists."""
    fields = {field.name: field for column in frame for field in _fields(column)}
    scalars = [field for field in fields.values() if not field.dtype.is_nested()]
    return pl.DataFrame([*scalars, pl.int_range(1, frame.height + 1, eager=True).alias(LINE)])


def _fields(column: pl.Series) -> Iterator[pl.Series]:
    if column.dtype == pl.Struct:
        for field in column.struct.unnest():
            yield from _fields(field.alias(f"{column.name}.{field.name}"))
    elif column.dtype == pl.Duration:
        yield column.dt.total_seconds(fractional=True)
    elif column.dtype == pl.Binary:
        yield _binary_text(column)
    elif column.dtype == pl.Object:
        yield pl.Series(column.name, [cell and str(cell) for cell in column], dtype=pl.String)
    else:
        yield column


def _binary_text(column: pl.Series) -> pl.Series:
    """Read bytes as text, as older writers store strings, or else as hex, as for a UUID."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return column.bin.encode("hex")
