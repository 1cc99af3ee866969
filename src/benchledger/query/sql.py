"""Runs a user's SQL statement over the ledger. It can read the views and nothing else.

The views that it names are copied into a DuckDB file, so that it needs access to no other file.
"""

import glob
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from itertools import count
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from benchledger.core.errors import InputError
from benchledger.core.text import some_of
from benchledger.documents.library import Library
from benchledger.history.catalogue import catalogue
from benchledger.ledger.stored import TRIALS
from benchledger.ledger.tables import stored_columns
from benchledger.ledger.workspace import Workspace
from benchledger.query.views import COLUMNS, ROUND, ROWS, STATUS_COLUMNS, Row, outputs, with_status
from benchledger.shell.sql import Connection, confine, connect, quoted, require_one_select
from benchledger.trials.columns import OPTIONAL, trial_dtypes

LEDGER_VIEWS = ("rounds", "runs", "trials", "results", "findings")
"""The views that hold nothing from the artifacts, so the gate and the site may use them."""
VIEW_NAMES = (*LEDGER_VIEWS, "outputs")

_HELP = f"The views are {', '.join(VIEW_NAMES)}; `DESCRIBE trials` lists the columns of one."
_READ_ONLY = "A query is one SELECT, and reads only the ledger's views."
_ASKS_FOR_ALL = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_master)\b", re.I)
_ROWS_AT_ONCE = 2000

_RUN = ROUND | {"run": "BIGINT", "arm": "VARCHAR"}
_SQL_TYPES = {pl.String: "VARCHAR", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN"}
_OWN = {name: _SQL_TYPES[type(dtype)] for name, dtype in trial_dtypes((), ()).items()}
_TRIAL = {name: kind for name, kind in _OWN.items() if name not in OPTIONAL}
_OPTIONAL = {name: _OWN[name] for name in OPTIONAL}
_KINDS = {"DOUBLE": "metric", "VARCHAR": "tag"}
_FILES_AT_ONCE = 100
# Types come from the plan, since sniffing would read the id `12e3` as 12000.
_INSERT_TRIALS = r"""
    INSERT INTO trials BY NAME SELECT * EXCLUDE (__path, __file)
    FROM read_csv(
        ?, columns = ?, auto_detect = false, header = true, delim = ',', quote = '"', escape = '"',
        filename = '__path', hive_partitioning = false
    )
    JOIN run_files ON __file = regexp_extract(replace(__path, '\', '/'), '([^/]+/){3}[^/]+$')
"""

_Column = tuple[str, str]
"""A name in `trials.csv`, and its SQL type."""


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
    rounds, warnings = _trusted_rounds(workspace) if set(views) - {"findings"} else ([], [])
    if "findings" in views and (unreadable := Library(workspace).unreadable):
        warnings.append(f"Left out, because they cannot be read: {some_of(unreadable)}.")
    with ExitStack() as stack, _as_input_error():
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="bench-query-")))
        file = str(scratch / "ledger.duckdb")
        with connect(file) as database:
            warnings += _fill(database, workspace, rounds, views, scratch)
        cursor = stack.enter_context(confine(connect(file, read_only=True))).execute(sql)
        columns = _distinct([column[0] for column in cursor.description or ()])
        first = cursor.fetchmany(_ROWS_AT_ONCE)
        return Answer(columns, _rows(cursor, first, stack.pop_all()), tuple(warnings))


def _trusted_rounds(workspace: Workspace) -> tuple[list[str], list[str]]:
    """List the rounds that are whole or only interrupted, with a warning about any others."""
    rounds, readable = workspace.ledger.rounds, catalogue(workspace)
    broken = {name for name, each in rounds.items() if each.is_sealed and each.seal_problems}
    damaged = [name for name in rounds if name not in readable or name in broken]
    warning = f"Left out, because they are damaged: {some_of(damaged)}. `bench verify` says how."
    return [name for name in rounds if name not in damaged], [warning] if damaged else []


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


def _fill(
    database: Connection, workspace: Workspace, rounds: list[str], views: list[str], scratch: Path
) -> list[str]:
    """Create a table for each view. Return warnings about what is left out."""
    warnings: list[str] = []
    for name in views:
        if name == "trials":
            _fill_trials(database, workspace, rounds, scratch / "run_files")
        else:
            rows = ROWS.get(name, partial(outputs, warnings=warnings))(workspace, rounds)
            _load(database, scratch / name, COLUMNS[name], rows)
    return warnings


def _load(database: Connection, path: Path, columns: dict[str, str], rows: Iterable[Row]) -> None:
    """Create the table that is named like `path`, by way of a JSON Lines file there."""
    with path.open("w") as file:
        for row in rows:
            print(json.dumps({name: row.get(name) for name in columns}), file=file)
    options = "format = 'newline_delimited', hive_partitioning = false"
    statement = f"CREATE TABLE {path.name} AS FROM read_json(?, columns = ?, {options})"
    database.execute(statement, [glob.escape(str(path)), columns])


def _fill_trials(database: Connection, workspace: Workspace, rounds: list[str], path: Path) -> None:
    files: dict[tuple[_Column, ...], list[str]] = {}
    declared: list[_Column] = []
    runs = []
    for stored, row in with_status(workspace, rounds):
        own = [(name, "DOUBLE") for name in stored.plan.declaration.number_columns]
        own += [(name, "VARCHAR") for name in stored.plan.declaration.kept_tags]
        declared += own
        kinds = dict(own) | _OPTIONAL | dict(own)
        for run in stored.finished_runs():
            file = f"{run.folder}/{TRIALS}"
            with (stored.folder / file).open("rb") as rows:
                found = stored_columns(rows.readline(), _TRIAL | kinds, stored.name_of(file))
            layout = tuple((name, kinds[name]) for name in found[len(_TRIAL) :])
            files.setdefault(layout, []).append(glob.escape(str(stored.folder / file)))
            about = {"run": run.position, "arm": run.arm, "__file": f"{stored.id}/{file}"}
            runs.append(row | about)
    _load(database, path, _RUN | STATUS_COLUMNS | {"__file": "VARCHAR"}, runs)
    names = _distinct_names([*sorted(declared, key=itemgetter(1)), *_OPTIONAL.items()])
    columns = _RUN | _TRIAL | {name: kind for (_, kind), name in names.items()} | STATUS_COLUMNS
    listed = ", ".join(f"{quoted(name)} {kind}" for name, kind in columns.items())
    database.execute(f"CREATE TABLE trials ({listed})")
    for layout, paths in files.items():
        typed = _TRIAL | {names[column]: column[1] for column in layout}
        for start in range(0, len(paths), _FILES_AT_ONCE):
            database.execute(_INSERT_TRIALS, [paths[start : start + _FILES_AT_ONCE], typed])
    database.execute("DROP TABLE run_files")


def _distinct_names(columns: Iterable[_Column]) -> dict[_Column, str]:
    """Rename columns whose name is taken in any letter case: a tag `round` becomes `round_tag`."""
    taken, names = {*_RUN, *_TRIAL, *STATUS_COLUMNS}, {}
    for original, kind in dict.fromkeys(columns):
        name = original
        while name.lower() in taken:
            name += f"_{_KINDS.get(kind, 'own')}"
        taken.add(name.lower())
        names[original, kind] = name
    return names
