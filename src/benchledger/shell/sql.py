"""Runs users' SQL in DuckDB, where it can read the tables it is given and nothing else."""

from functools import cache
from typing import Any

import duckdb

from benchledger.core.errors import InputError

Connection = duckdb.DuckDBPyConnection

_PIVOT = duckdb.StatementType.MULTI
_SETTINGS: dict[str, Any] = {
    "threads": 1,  # Parallel sums of floats differ from run to run.
    "memory_limit": "512MB",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


def connect(file: str = ":memory:", *, read_only: bool = False, **settings: str) -> Connection:
    connection = duckdb.connect(file, read_only=read_only, config=_SETTINGS | settings)
    return connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")


def confine(connection: Connection) -> Connection:
    """Forbid access to files and extensions. This is needed because a SELECT can hold a COPY."""
    return connection.execute("SET enable_external_access = false; SET lock_configuration = true")


@cache
def _parser() -> Connection:
    """Keep one empty database for parsing, since opening one takes longer than most queries."""
    return confine(connect())


def require_one_select(sql: str, remedy: str) -> None:
    with _parser().cursor() as parser:
        kinds = [statement.type for statement in parser.extract_statements(sql)]
    if len(kinds) != 1:
        raise InputError(f"The query has {len(kinds)} statements.", remedy, code="not-one-select")
    if kinds[0] not in (duckdb.StatementType.SELECT, _PIVOT):
        cause = f"{kinds[0].name} is not allowed: queries are read-only."
        raise InputError(cause, remedy, code="not-one-select")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
