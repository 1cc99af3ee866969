"""Files, folders and data frames to sheets. Formats are detected from content."""

from dataclasses import replace
from pathlib import Path

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain.finish import EXPORT_SAMPLES
from benchledger.reading.plain.frames import read_memory
from benchledger.reading.registry import read
from benchledger.trials.sheet import Sheet

__all__ = ["read", "read_memory", "read_table"]


def read_table(path: Path, remedy: str) -> Sheet:
    """The one table of a file that holds no results, such as labels. `remedy` says its form."""
    try:
        sheet, *others = read(path)
    except InputError as error:
        if error.remedy != EXPORT_SAMPLES:
            raise
        problems = [replace(p, cause=p.cause.removesuffix(" of results")) for p in error.problems]
        raise InputError(problems, remedy) from error
    if others:
        raise InputError(Problem(f"holds {len(others) + 1} tables", sheet.origin), remedy)
    return sheet
