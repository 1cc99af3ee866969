"""Reads and writes the ledger's CSV: UTF-8, LF, sorted, with an empty cell for unmeasured."""

import csv
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise, takewhile
from operator import eq
from pathlib import Path

import numpy as np
import polars as pl

from benchledger.core.errors import CheckError, Problem
from benchledger.core.files import read_bytes
from benchledger.ledger.records import RESTORE
from benchledger.trials.columns import ITEM, OPTIONAL, REPEAT

_Dtypes = Mapping[str, pl.DataType]

_FEW_ROWS = 10_000
_FEW_BYTES = 250_000


def in_ledger_order(table: pl.DataFrame, dtypes: Mapping[str, pl.DataType]) -> pl.DataFrame:
    return table.select(list(dtypes)).sort([key for key in (ITEM, REPEAT) if key in dtypes])


def all_in_ledger_order(tables: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Sort each run's trials by item and repeat, so that sums agree to the last digit."""
    first = _by_item_and_repeat(tables[0])
    keys = first.select(ITEM, REPEAT)
    by_hash = keys.hash_rows().arg_sort().to_numpy()

    def like_first(table: pl.DataFrame) -> pl.DataFrame:
        """Put a run in the first run's order by hashes, which sort faster than text."""
        if table.height == first.height > _FEW_ROWS:
            rows = np.empty_like(by_hash)
            rows[by_hash] = table.select(ITEM, REPEAT).hash_rows().arg_sort().to_numpy()
            if (paired := table.rechunk()[rows]).select(ITEM, REPEAT).equals(keys):
                return paired.with_columns(first[ITEM])
        return table.sort(ITEM, REPEAT)

    return [first, *map(like_first, tables[1:])]


def _by_item_and_repeat(table: pl.DataFrame) -> pl.DataFrame:
    """Sort by item and repeat, treating the ids' first eight differing bytes as a number."""
    item, least, most = pl.col(ITEM), str(table[ITEM].min()), str(table[ITEM].max())
    shared = least[: sum(takewhile(bool, map(eq, least, most)))]
    first_bytes = item.str.pad_end(8, "\0").cast(pl.Binary).bin.slice(0, 8)
    as_number = first_bytes.bin.reinterpret(dtype=pl.UInt64, endianness="big")
    ordered = table.with_columns(item.str.strip_prefix(shared)).sort(as_number, ITEM, REPEAT)
    # Put together again, the ids lie in memory in their new order, which speeds every later pass.
    return ordered.with_columns((shared + item).alias(ITEM))


def encode_table(table: pl.DataFrame) -> bytes:
    empty = [name for name in OPTIONAL if name in table and not table[name].count()]
    return table.drop(empty).write_csv(line_terminator="\n").encode()


def read_table(path: Path, dtypes: Mapping[str, pl.DataType], name: str) -> pl.DataFrame:
    return read_tables({name: path}, dtypes)[0]


def read_tables(paths: Mapping[str, Path], dtypes: Mapping[str, pl.DataType]) -> list[pl.DataFrame]:
    """Read the tables in `paths`. Small ones are read in one call of polars, which is faster."""
    small: dict[tuple[str, ...], dict[str, bytes]] = defaultdict(dict)
    tables: dict[str, pl.DataFrame] = {}
    for name, path in paths.items():
        try:
            data = read_bytes(path)
        except OSError as error:
            raise CheckError(
                Problem(f"cannot be read: {error.strerror}", name), RESTORE, code="unreadable-file"
            ) from error
        columns = stored_columns(data.partition(b"\n")[0], dtypes, name)
        if len(data) < _FEW_BYTES and _has_a_row_a_line(data):
            small[columns][name] = data
        else:
            tables[name] = _parsed(data, {key: dtypes[key] for key in columns}, dtypes, name)
    for columns, contents in small.items():
        parsed = _parsed_together(contents, {key: dtypes[key] for key in columns}, dtypes)
        tables.update(zip(contents, parsed, strict=True))
    return [tables[name] for name in paths]


def stored_columns(header: bytes, expected: Collection[str], name: str) -> tuple[str, ...]:
    """Check a file's first line, since types bind by position. Optional columns may be absent."""
    found = tuple(next(csv.reader([header.decode(errors="replace").rstrip("\r\n")]), ()))
    wanted = tuple(column for column in expected if column in found or column not in OPTIONAL)
    if found != wanted:
        raise CheckError(
            Problem(f"should start with {','.join(wanted)}", name, 1),
            RESTORE,
            code="invalid-record",
        )
    return found


def _has_a_row_a_line(data: bytes) -> bool:
    return b'"' not in data and data.endswith(b"\n")


def _parsed_together(
    contents: Mapping[str, bytes], stored: _Dtypes, dtypes: _Dtypes
) -> list[pl.DataFrame]:
    bodies = [data.partition(b"\n")[2] for data in contents.values()]
    ends = [0, *accumulate(body.count(b"\n") for body in bodies)]
    with suppress(pl.exceptions.PolarsError):
        rows = pl.read_csv(b"".join([next(iter(contents.values())), *bodies[1:]]), schema=stored)
        if rows.height == ends[-1]:
            rows = _completed(rows, dtypes)
            return [rows.slice(start, end - start) for start, end in pairwise(ends)]
    # Each by itself, so that the fault gets its own file and line.
    return [_parsed(data, stored, dtypes, name) for name, data in contents.items()]


def _parsed(data: bytes, stored: _Dtypes, dtypes: _Dtypes, name: str) -> pl.DataFrame:
    try:
        return _completed(pl.read_csv(data, schema=stored), dtypes)
    except pl.exceptions.PolarsError as error:
        problems = _mistyped_cells(data, stored, name)
        raise CheckError(
            problems or Problem(str(error).splitlines()[0], name), RESTORE, code="invalid-record"
        ) from None


def _completed(table: pl.DataFrame, dtypes: _Dtypes) -> pl.DataFrame:
    """Add the optional columns that the file left out."""
    absent = (name for name in dtypes if name not in table)
    blanks = [pl.Series(name, dtype=dtypes[name]).clear(table.height) for name in absent]
    return table.hstack(blanks)[list(dtypes)]


def _mistyped_cells(data: bytes, dtypes: Mapping[str, pl.DataType], name: str) -> list[Problem]:
    try:
        cells = pl.read_csv(data, infer_schema=False)
    except pl.exceptions.PolarsError:
        return []
    problems = []
    for column, dtype in dtypes.items():
        text = cells[column]
        if dtype == pl.Boolean:
            readable = text.is_in(["true", "false"])
        else:
            readable = text.cast(dtype, strict=False).is_not_null()
        problems += [
            Problem(f"{text[row]!r} is not of type {dtype}", name, row + 2, column)
            for row in (text.is_not_null() & ~readable).arg_true()
        ]
    return problems
