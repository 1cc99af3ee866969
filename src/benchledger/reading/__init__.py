"""Turns result files into typed trials: bytes, then rows, then the mapping.

1. `registry` finds a reader, in `harnesses/` or `plain/`, and gets a sheet of rows from it.
2. `mapping` applies what the user declared: `--rows`, `--query` and `--pass`.
3. `arms`, `items` and `metrics` decide the columns' roles, from the mapping and known `names`.
4. `repeats`, `totals`, `failures`, `scales`, `mispairing`, `copies` and `constants` check the rows.

A step that would have to guess raises an error from `stops`, with `choices` for the user.
"""

from pathlib import Path

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain.finish import NoRowsError
from benchledger.reading.registry import read
from benchledger.trials.sheet import Sheet

__all__ = ["read", "read_table"]


def read_table(path: Path, remedy: str) -> Sheet:
    """Read the one table of a file of labels or the like. `remedy` says what form it needs."""
    try:
        sheet, *others = read(path)
    except InputError as error:
        if error.code != NoRowsError.code and not isinstance(error, NoRowsError):
            raise
        raise InputError(Problem("holds no rows", str(path)), remedy, code=error.code) from error
    if others:
        problem = Problem(f"holds {len(others) + 1} tables", sheet.origin)
        raise InputError(problem, remedy, code="several-tables")
    return sheet
