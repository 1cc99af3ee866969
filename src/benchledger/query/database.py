"""Copies the ledger into a DuckDB file, so that a query needs no access to any other."""

import glob
import json
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

import duckdb
import polars as pl

from benchledger.ledger.stored import TRIALS
from benchledger.ledger.tables import stored_columns
from benchledger.ledger.workspace import Workspace
from benchledger.query.views import OUTPUTS, ROUND, STATUS_COLUMNS, VIEWS, Row, outputs, with_status
from benchledger.trials.columns import OPTIONAL

_RUN = ROUND | {"run": "BIGINT", "arm": "VARCHAR"}
_TRIAL = {
    "item": "VARCHAR",
    "repeat": "BIGINT",
    "status": "VARCHAR",
    "reason": "VARCHAR",
    "cached": "BOOLEAN",
}
_SQL_TYPES = {pl.String: "VARCHAR", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN"}
_OPTIONAL = {name: _SQL_TYPES[type(dtype)] for name, dtype in OPTIONAL.items()}
_KINDS = {"DOUBLE": "metric", "VARCHAR": "tag"}
_FILES_AT_ONCE = 100

_Column = tuple[str, str]
"""A name in `trials.csv`, and its SQL type."""


def fill(
    database: duckdb.DuckDBPyConnection,
    workspace: Workspace,
    rounds: list[str],
    views: Collection[str],
    scratch: Path,
) -> list[str]:
    """Returns warnings about what is left out."""
    warnings: list[str] = []
    for name in views:
        if name == "trials":
            _fill_trials(database, workspace, rounds, scratch)
        elif name == "outputs":
            _load(database, name, OUTPUTS, outputs(workspace, rounds, warnings), scratch)
        else:
            view = VIEWS[name]
            _load(database, name, view.columns, view.rows(workspace, rounds), scratch)
    return warnings


def _load(
    database: duckdb.DuckDBPyConnection,
    table: str,
    columns: dict[str, str],
    rows: Iterable[Row],
    scratch: Path,
) -> None:
    path = scratch / f"{table}.jsonl"
    with path.open("w") as file:
        for row in rows:
            print(json.dumps({name: row.get(name) for name in columns}), file=file)
    database.execute(
        f"CREATE TABLE {table} AS FROM read_json(?, format = 'newline_delimited', "
        f"columns = {_struct(columns.items())}, hive_partitioning = false)",
        [glob.escape(str(path))],
    )


def _fill_trials(
    database: duckdb.DuckDBPyConnection, workspace: Workspace, rounds: list[str], scratch: Path
) -> None:
    files: dict[tuple[_Column, ...], list[str]] = {}
    declared_columns: dict[_Column, None] = {}

    def runs() -> Iterator[Row]:
        for stored, row in with_status(workspace, rounds):
            experiment = stored.plan.declaration
            own = [(name, "DOUBLE") for name in experiment.number_columns]
            own += [(name, "VARCHAR") for name in experiment.kept_tags]
            declared_columns.update(dict.fromkeys(own))
            kinds = dict(own) | _OPTIONAL | dict(own)
            for run in stored.finished_runs():
                file = f"{run.folder}/{TRIALS}"
                with (stored.folder / file).open("rb") as rows:
                    found = stored_columns(rows.readline(), _TRIAL | kinds, stored.name_of(file))
                layout = tuple((name, kinds[name]) for name in found[len(_TRIAL) :])
                files.setdefault(layout, []).append(glob.escape(str(stored.folder / file)))
                yield row | {"run": run.position, "arm": run.arm, "__file": f"{stored.id}/{file}"}

    _load(database, "run_files", _RUN | STATUS_COLUMNS | {"__file": "VARCHAR"}, runs(), scratch)
    names = _distinct_names([*sorted(declared_columns, key=itemgetter(1)), *_OPTIONAL.items()])
    columns = _RUN | _TRIAL | {name: kind for (_, kind), name in names.items()} | STATUS_COLUMNS
    declared = ", ".join(f"{_quoted(name)} {kind}" for name, kind in columns.items())
    database.execute(f"CREATE TABLE trials ({declared})")
    for own, paths in files.items():
        typed = [*_TRIAL.items(), *((names[column], column[1]) for column in own)]
        remaining = iter(paths)
        while batch := list(islice(remaining, _FILES_AT_ONCE)):
            database.execute(_insertion(typed), [batch])
    database.execute("DROP TABLE run_files")


def _insertion(columns: list[_Column]) -> str:
    """Types come from the plan. Sniffing would read the id `12e3` as 12000."""
    return f"""
        INSERT INTO trials BY NAME
        SELECT * EXCLUDE (__path, __file)
        FROM read_csv(
            ?, columns = {_struct(columns)}, auto_detect = false, header = true, delim = ',',
            quote = '"', escape = '"', filename = '__path', hive_partitioning = false
        )
        JOIN run_files ON __file = regexp_extract(replace(__path, '\\', '/'), '([^/]+/){{3}}[^/]+$')
    """


def _distinct_names(columns: Iterable[_Column]) -> dict[_Column, str]:
    """SQL ignores case, and one name has one type: a later `round` becomes `round_tag`."""
    taken, names = {*_RUN, *_TRIAL, *STATUS_COLUMNS}, {}
    for original, kind in dict.fromkeys(columns):
        name = original
        while name.lower() in taken:
            name += f"_{_KINDS.get(kind, 'own')}"
        taken.add(name.lower())
        names[original, kind] = name
    return names


def _struct(columns: Iterable[_Column]) -> str:
    return "{" + ", ".join(f"{_quoted(name)}: '{kind}'" for name, kind in columns) + "}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
