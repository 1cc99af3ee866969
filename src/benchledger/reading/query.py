"""Runs `--query`: one DuckDB SELECT over an input's rows, whose result is the table of trials."""

import glob
import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.text import some_of
from benchledger.reading import names
from benchledger.shell import sql
from benchledger.trials import cells, limits
from benchledger.trials.columns import LINE
from benchledger.trials.sheet import Sheet

MOST_SECONDS = 60
MOST_MEMORY = "1GB"
MOST_ROWS = 20_000_000

_ONLY_FILE = "--query takes one SELECT, which can read the table `file` and nothing else."
_KEPT_TYPES = ("boolean", "integer", "bigint", "double", "varchar", "struct")
_WHOLE_NUMBER = r"^(?:0|-?[1-9]\d{0,17})$"


def run(query: str, sheet: Sheet, records: Sequence[Mapping[str, Any]] = ()) -> pl.DataFrame:
    """Run the query. `records` are the sheet's rows with their lists and objects intact."""
    with _as_input_error(sheet), TemporaryDirectory(prefix="bench-read-") as scratch:
        sql.require_one_select(query, _ONLY_FILE)
        with sql.connect(memory_limit=MOST_MEMORY, temp_directory="") as database:
            _load(database, sheet, _nested_fields(query, records), Path(scratch))
            timer = threading.Timer(MOST_SECONDS, sql.confine(database).interrupt)
            timer.start()
            try:
                return _fetch(database.sql(query), sheet.origin)
            finally:
                timer.cancel()


def _nested_fields(query: str, records: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Keep only the lists and objects that the query names, since transcripts can be very large."""
    keys = {key for row in records for key, value in row.items() if isinstance(value, dict | list)}
    pattern = r'(?i)(?<![\w"]){0}(?![\w"])|"{0}"'
    named = [key for key in sorted(keys) if re.search(pattern.format(re.escape(key)), query)]
    return [{key: row.get(key) for key in named} for row in records] if named else []


def _load(
    database: duckdb.DuckDBPyConnection, sheet: Sheet, nested: list[dict[str, Any]], scratch: Path
) -> None:
    flat = [h for h in sheet.rows.columns if h != LINE and not (nested and h in nested[0])]
    sources = []
    if flat:
        pl.DataFrame([_typed(sheet, header) for header in flat]).write_parquet(scratch / "flat")
        sources.append(("read_parquet(?, hive_partitioning = false)", "flat"))
    if nested:
        lines = (json.dumps(row, default=str) for row in nested)
        (scratch / "nested").write_text("\n".join(lines))
        options = "records = true, sample_size = -1, hive_partitioning = false, "
        options += "map_inference_threshold = -1, field_appearance_threshold = 0"
        sources.append((f"read_ndjson(?, {options})", "nested"))
    database.execute(
        f"CREATE TABLE file AS FROM {' POSITIONAL JOIN '.join(call for call, _ in sources)}",
        [glob.escape(str(scratch / name)) for _, name in sources],
    )


def _typed(sheet: Sheet, header: str) -> pl.Series:
    """Give a column of text its SQL type. An id such as `007` or `3.10` stays text."""
    column = sheet.rows[header]
    if column.dtype != pl.String:
        return column
    texts = cells.texts(sheet, header)
    filled = texts.drop_nulls().str.to_lowercase()
    if filled.is_empty():
        return texts
    if filled.is_in(["true", "false"]).all():
        return texts.str.to_lowercase() == "true"
    if filled.str.contains(_WHOLE_NUMBER).all():
        return texts.cast(pl.Int64)
    is_spelled = names.item_rank(header) is not None or filled.str.contains(r"^0\d|^\d{19}").any()
    if is_spelled or (values := cells.numbers(sheet, header)) is None or values.is_nan().any():
        return texts
    # Words such as `yes` and `pass` are scores too, but a query compares them as text.
    return values if texts.filter(values.is_not_null()).str.contains(r"\d").all() else texts


def _fetch(result: duckdb.DuckDBPyRelation, origin: str) -> pl.DataFrame:
    folded = [cells.fold(name) for name in result.columns]
    if twice := [name for name in result.columns if folded.count(cells.fold(name)) > 1]:
        problem = Problem(f"the query gives two columns called {twice[0]!r}", origin)
        remedy = f"To change a column, write `SELECT * REPLACE (... AS {twice[0]})`."
        raise InputError(problem, remedy, code="query-failed")
    columns = []
    for name, kind in zip(map(sql.quoted, result.columns), result.types, strict=True):
        if str(kind) == "JSON":
            columns.append(f"{name} ->> '$' AS {name}")
        else:
            columns.append(name if kind.id in _KEPT_TYPES else f"{name}::VARCHAR AS {name}")
    most = min(MOST_ROWS, limits.MAX_CELLS // len(columns))
    # A table counts against DuckDB's limit on memory, which a streamed result does not.
    result.project(", ".join(columns)).limit(most + 1).create("trials")
    frame = pl.DataFrame(result.query("result", "FROM trials"))
    if not 0 < frame.height <= most:
        cause = f"the query gives {f'more than {most:,}' if frame.height else 'no'} rows"
        raise InputError(Problem(cause, origin), "Check its conditions.", code="query-failed")
    return frame


@contextmanager
def _as_input_error(sheet: Sheet) -> Iterator[None]:
    narrower = "Simplify the query, or choose fewer rows with --rows."
    try:
        yield
    except duckdb.PermissionException:
        cause = "The query tries to use a file or an extension."
        raise InputError(cause, _ONLY_FILE, code="query-not-allowed") from None
    except duckdb.InterruptException:
        cause = f"the query was stopped after {MOST_SECONDS} seconds"
        raise InputError(Problem(cause, sheet.origin), narrower, code="query-too-slow") from None
    except duckdb.OutOfMemoryException:
        cause = f"the query needs more than {MOST_MEMORY} of memory"
        raise InputError(Problem(cause, sheet.origin), narrower, code="query-too-large") from None
    except duckdb.Error as error:
        headers = [*(h for h in sheet.rows.columns if h != LINE), *sheet.left_out]
        problem = Problem(f"the query failed: {str(error).strip()}", sheet.origin)
        remedy = f"The table is called `file`, and its columns are {some_of(headers, 30)}."
        raise InputError(problem, remedy, code="query-failed") from None
