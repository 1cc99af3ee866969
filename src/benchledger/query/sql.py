"""Runs a user's SQL statement over the ledger. It can read the views and nothing else."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from benchledger.core.errors import InputError
from benchledger.core.text import some_of
from benchledger.documents.library import Library
from benchledger.history.catalogue import catalogue
from benchledger.ledger.workspace import Workspace
from benchledger.query.answer import Answer
from benchledger.query.database import fill
from benchledger.shell.sql import Connection, confine, connect, require_one_select

LEDGER_VIEWS = ("rounds", "runs", "trials", "results", "findings")
"""The views that hold nothing from the artifacts, and so may reach the gate and the site."""
VIEW_NAMES = (*LEDGER_VIEWS, "outputs")

_HELP = f"The views are {', '.join(VIEW_NAMES)}; `DESCRIBE trials` lists the columns of one."
_READ_ONLY = "A query is one SELECT, and reads only the ledger's views."
_ASKS_FOR_ALL = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_master)\b", re.I)
_ROWS_AT_ONCE = 2000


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
            warnings += fill(database, workspace, rounds, views, scratch)
        cursor = stack.enter_context(confine(connect(file, read_only=True))).execute(sql)
        columns = _distinct([column[0] for column in cursor.description or ()])
        first = cursor.fetchmany(_ROWS_AT_ONCE)
        return Answer(columns, _rows(cursor, first, stack.pop_all()), tuple(warnings))


def _trusted_rounds(workspace: Workspace) -> tuple[list[str], list[str]]:
    """List the rounds that are whole or only interrupted, with a warning about any others."""
    rounds, readable = workspace.ledger.rounds, catalogue(workspace)
    damaged = [
        n for n, r in rounds.items() if n not in readable or (r.is_sealed and r.seal_problems)
    ]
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
        cause = "The query reaches for a file or an extension."
        raise InputError(cause, _READ_ONLY, code="query-not-allowed") from None
    except duckdb.Error as error:
        message = re.sub(r'\nDid you mean "(pg_|duckdb_|sqlite_|information_).*', "", str(error))
        raise InputError(message.strip(), _HELP, code="query-failed") from None
