"""Recognises `FILE.py:NAME`, which names a Python function in place of a shell command."""

import posixpath
import re
from typing import NamedTuple

_FUNCTION = re.compile(r"([^\s:]+\.py):([^\W\d]\w*)")

SECONDS = "seconds"
"""The column for the time that the last attempt of a call took."""


class Function(NamedTuple):
    file: str
    """Relative to the project's root."""
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


def function_in(command: str | None) -> Function | None:
    """Return the function that `command` names, or None if it is a shell command."""
    found = _FUNCTION.fullmatch((command or "").strip())
    return Function(posixpath.normpath(found[1]), found[2]) if found else None
