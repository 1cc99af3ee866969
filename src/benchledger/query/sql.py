"""Runs a user's SQL statement over the ledger. It can read the views and nothing else.

The views that it names are copied into a DuckDB file, so that it needs access to no other file.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from benchledger.core.errors import InputError
from benchledger.ledger.workspace import Workspace
from benchledger.query.views import create_views
from benchledger.shell.sql import Connection, confine, connect, require_one_select

LEDGER_VIEWS = ("rounds", "runs", "trials", "results", "findings")
"""The views that hold nothing from the artifacts, so the gate and the site may use them."""
VIEW_NAMES = (*LEDGER_VIEWS, "outputs")

_HELP = f"The views are {', '.join(VIEW_NAMES)}; `DESCRIBE trials` lists the columns of one."
_READ_ONLY = "A query is one SELECT, and reads only the ledger's views."
_ASKS_FOR_ALL = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_master)\b", re.I)
_ROWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Answer:
    columns: tuple[str, ...]
    rows: Iterator[tuple[Any, ...]]
    """The rows, which are fetched on demand and can be read only once."""
    warnings: tuple[str, ...] = ()

    def dicts(self) -> Iterator[dict[str, Any]]:
        """Yield each row as a dict of JSON values."""
        for row in self.rows:
            yield dict(zip(self.columns, map(json_value, row), strict=True))


def json_value(value: Any) -> Any:
    """Convert a cell to a JSON value. NaN and infinity become None."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): json_value(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(inner) for inner in value]
    return value.isoformat() if isinstance(value, datetime | date | time) else str(value)


def run_query(workspace: Workspace, sql: str, offered: Sequence[str] = VIEW_NAMES) -> Answer:
    with _as_input_error():
        require_one_select(sql, f"{_READ_ONLY} {_HELP}")
    views = [v for v in offered if re.search(rf"\b{v}\b", sql, re.I) or _ASKS_FOR_ALL.search(sql)]
    with ExitStack() as stack, _as_input_error():
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bench-query-")))
        file = str(scratch / "ledger.duckdb")
        with connect(file) as database:
            warnings = create_views(database, workspace, views, scratch)
        cursor = stack.enter_context(confine(connect(file, read_only=True))).execute(sql)
        columns = _distinct([column[0] for column in cursor.description or ()])
        first = cursor.fetchmany(_ROWS_AT_ONCE)
        return Answer(columns, _rows(cursor, first, stack.pop_all()), tuple(warnings))


def _rows(cursor: Connection, batch: list[Any], resources: ExitStack) -> Iterator[tuple[Any, ...]]:
    with resources, _as_input_error():
        while batch:
            yield from batch
            batch = cursor.fetchmany(_ROWS_AT_ONCE)


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Number the column names that a join repeats, since JSON would drop them."""
    taken: list[str] = []
    for name in names:
        spares = (spare for n in count(1) if (spare := f"{name}_{n}") not in (*names, *taken))
        taken.append(next(spares) if name in taken else name)
    return tuple(taken)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        cause = "The query tries to use a file or an extension."
        raise InputError(cause, _READ_ONLY, code="query-not-allowed") from None
    except duckdb.Error as error:
        message = re.sub(r'\nDid you mean "(pg_|duckdb_|sqlite_|information_).*', "", str(error))
        raise InputError(message.strip(), _HELP, code="query-failed") from None
