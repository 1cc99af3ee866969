"""Copies the ledger into a DuckDB file, so that a query needs no access to any other."""

import glob
import json
from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from pathlib import Path

import polars as pl

from benchledger.ledger.stored import TRIALS
from benchledger.ledger.tables import stored_columns
from benchledger.ledger.workspace import Workspace
from benchledger.query.views import COLUMNS, ROUND, ROWS, STATUS_COLUMNS, Row, outputs, with_status
from benchledger.shell.sql import Connection, quoted
from benchledger.trials.columns import OPTIONAL, trial_dtypes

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


def fill(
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
        file.writelines(
            json.dumps({name: row.get(name) for name in columns}) + "\n" for row in rows
        )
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
            runs.append(
                row | {"run": run.position, "arm": run.arm, "__file": f"{stored.id}/{file}"}
            )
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
