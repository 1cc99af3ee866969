"""Typed tables: Parquet files, and data frames and lists of dicts for callers in Python."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain import records
from benchledger.reading.plain.finish import finish, sheet_of
from benchledger.trials import limits
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

_ACCEPTED = "Pass a path, a polars or pandas data frame, or a list of dicts, one for each trial."


def read_memory(table: object, origin: str) -> Sheet:
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        return _finished(Sheet(origin, "memory", table))
    rows = _pandas_rows(table, origin) if hasattr(table, "itertuples") else _dicts(table, origin)
    frame = records.frame_of(rows, range(1, len(rows) + 1), origin)
    left_out = tuple(records.lists_left_out(rows, frame))
    return finish(Sheet(origin, "memory", frame, left_out=left_out))


def _pandas_rows(frame: Any, origin: str) -> list[Mapping[Any, Any]]:
    """Through Python objects, because polars' own conversion needs pyarrow."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    elif frame.index.dtype.kind == "O" and "index" not in frame.columns:
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        cause = f"has two columns called {frame.columns[frame.columns.duplicated()][0]!r}"
        raise InputError(Problem(cause, origin), "Give each column its own name.")
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _dicts(table: object, origin: str) -> list[Mapping[Any, Any]]:
    if not isinstance(table, Iterable) or isinstance(table, str | bytes | Mapping):
        raise InputError(Problem(f"is a {type(table).__name__}, not a table", origin), _ACCEPTED)
    rows = list(table)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            cause = f"is a {type(row).__name__}, not a dict"
            raise InputError(Problem(cause, f"{origin}, row {number}"), _ACCEPTED)
    return rows


_SIZES = """
SELECT coalesce(sum(total_uncompressed_size), 0), coalesce(sum(num_values), 0)
FROM parquet_metadata(?)
"""


def _recognises(source: Source) -> bool:
    return source.data.startswith(b"PAR1") and "\0" in source.head


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    _check_size(source)
    return [_finished(sheet_of(source, "parquet", pl.read_parquet(source.data)))]


def _check_size(source: Source) -> None:
    """From the footer, before anything is unpacked. polars does not expose it; DuckDB does."""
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


def _finished(sheet: Sheet) -> Sheet:
    """Structs become columns such as `a.b`; lists are left out."""
    frame = sheet.rows
    limits.check_shape(frame.height, frame.width, sheet.origin)
    fields = [field for column in frame for field in _fields(column)]
    scalars = [field for field in fields if not field.dtype.is_nested()]
    rows = pl.DataFrame([*scalars, pl.int_range(1, frame.height + 1, eager=True).alias(LINE)])
    lists = tuple(field.name for field in fields if field.dtype.is_nested())
    return finish(replace(sheet, rows=rows, left_out=lists))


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
    """Older writers store strings as bytes; a UUID is bytes that are not text."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return column.bin.encode("hex")
