"""Reads typed tables: Parquet files, data frames and lists of dicts."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain import records
from benchledger.reading.plain.finish import finish
from benchledger.trials import limits
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

Records = Callable[[], Sequence[records.Row]]
"""Gives the rows with their lists and objects intact. Only a query asks for them."""

_SIZES = "SELECT sum(total_uncompressed_size), sum(num_values) FROM parquet_metadata(?)"


def unfinished(table: object, origin: str, path: str | None) -> tuple[Sheet, Records]:
    """Make the sheet of a table in memory, or of the rows that `path` finds inside it."""
    sheet = Sheet(origin, "memory", pl.DataFrame())
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    if isinstance(table, pl.DataFrame):
        limits.check_shape(table.height, table.width, origin)
        if not path:
            containers = table.select(column for column in table if column.dtype.is_nested())
            lists = tuple(f.name for c in containers for f in _fields(c) if f.dtype.is_nested())
            inside = records.lists_in(containers.head(records.SAMPLE_ROWS).to_dicts())
            sheet = replace(sheet, rows=flattened(table), left_out=lists, nested=inside)
            return sheet, containers.to_dicts
        table = table.to_dicts()
    elif hasattr(table, "itertuples"):
        table = _pandas_rows(table, origin)
    if not isinstance(table, Iterable) or isinstance(table, str | bytes | Mapping):
        problem = Problem(f"is a {type(table).__name__}, not a table", origin)
        remedy = "Pass a path, a polars or pandas data frame, or a list of dicts."
        raise InputError(problem, remedy, code="not-a-table")
    sheet, found = records.with_rows(sheet, records.require_objects(list(table), origin), path)
    return sheet, lambda: found


def _pandas_rows(frame: Any, origin: str) -> list[Mapping[Any, Any]]:
    """Convert a pandas frame to dicts. polars' own conversion would need pyarrow."""
    if levels := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(levels)
    elif frame.index.dtype.kind == "O" and "index" not in frame.columns:
        frame = frame.reset_index()
    if len(twice := frame.columns[frame.columns.duplicated()]):
        problem = Problem(f"has two columns called {twice[0]!r}", origin)
        raise InputError(problem, "Give each column its own name.", code="duplicate-column")
    return list(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def unfinished_parquet(source: Source) -> tuple[Sheet, Records]:
    """Check the limits from the file's footer, which DuckDB exposes, and then unpack the file."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        # A copy, because DuckDB reads a path as a pattern and the source may be gzipped.
        (copy := Path(folder, "table.parquet")).write_bytes(source.data)
        try:
            [(size, cells)] = database.execute(_SIZES, [str(copy)]).fetchall()
        except duckdb.Error as error:
            raise ValueError("its footer is missing or damaged") from error
    limits.check_unpacked(size or 0, source.origin)
    limits.check_shape(cells or 0, 1, source.origin)
    sheet, found = unfinished(pl.read_parquet(source.data), source.origin, source.table)
    return replace(sheet, format="parquet", files=(source.path,)), found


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
    elif column.dtype == pl.Object:
        yield pl.Series(column.name, list(map(records.cell_text, column)), dtype=pl.String)
    elif column.dtype == pl.Binary:
        try:  # Older writers store strings as bytes.
            yield column.cast(pl.String)
        except pl.exceptions.PolarsError:  # Such as a UUID.
            yield column.bin.encode("hex")
    else:
        yield column


PARQUET = Reader(
    "Parquet",
    lambda source: source.data.startswith(b"PAR1") and "\0" in source.head,
    lambda source, own_arms: [finish(unfinished_parquet(source)[0])],
)
