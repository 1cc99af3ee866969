"""Finds the files of `gate.files`, and the `<!-- bench TARGET -->` markers in them."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import read_text
from benchledger.core.text import counted
from benchledger.documents.markdown_code import line_at, without_code
from benchledger.ledger.workspace import Workspace

GENERATED = ("ledger/", "build/", "public/", "artifacts/")
_COMMENT = re.compile(r"<!--\s*(?:/\s*bench|bench\s+(?P<target>[^<>]*?))\s*-->", re.I)
_TARGET = re.compile(r"(?P<slug>[\w.-]+)(?:/(?P<lookup>[\w.-]+)|\s+(?P<block>table|macros))")
_GRID = re.compile(r"([\w./-]*)\{([^{}]*)\}([\w./-]*)\{([^{}]*)\}([\w./-]*)")
_TABLE_ROW = re.compile(r"^[ \t>]*\|.*", re.M)
_CELL = re.compile(r"\|((?:\\.|[^\\|])*)(?=\|)")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_FORM = "`<!-- bench FINDING/NAME.FIELD -->` or `<!-- bench FINDING table -->`"


class Marker(NamedTuple):
    """A place in a file, from `start` to `end`, that `bench sync` fills in."""

    slug: str
    lookup: str | None
    """`NAME` or `NAME.FIELD`. None for a block about the whole finding."""
    block: str | None
    """`table`, or `macros` in a LaTeX file."""
    line: int
    start: int
    end: int
    padding: str = ""
    """What goes on each side of the text: a space, in a table's cell."""

    @property
    def target(self) -> str:
        return f"{self.slug}/{self.lookup}" if self.lookup else f"{self.slug} {self.block}"


def marker_for(target: str) -> str:
    return f"<!-- bench {target} --><!-- /bench -->"


def find_markers(text: str, name: str) -> list[Marker]:
    """List the bound places in a file. Raise InputError if any marker is malformed."""
    found = list(scan_markers(text, name))
    if problems := [each for each in found if isinstance(each, Problem)]:
        remedy = "Give each bound number or table one opening and one closing comment."
        raise InputError(problems, remedy, code="unpaired-marker")
    return [each for each in found if isinstance(each, Marker)]


def scan_markers(text: str, name: str) -> Iterator[Marker | Problem]:
    """Yield each bound place in a file, and a problem for each malformed marker."""
    found = list(_COMMENT.finditer(without_code(text)))
    for before, comment, after in zip([None, *found], found, [*found[1:], None], strict=False):
        line = line_at(text, comment.start())
        if comment["target"] is None:
            if before is None or before["target"] is None:
                yield Problem(f"`<!-- /bench -->` follows no {_FORM}", name, line)
            continue
        target, grid = _TARGET.fullmatch(comment["target"]), _GRID.fullmatch(comment["target"])
        unclosed = Problem(f"`{comment[0]}` has no `<!-- /bench -->`", name, line)
        if after is None or after["target"] is not None:
            # Without a target or a closing comment, this only happens to start with "bench".
            if target or grid:
                yield unclosed
        elif grid:
            yield from _bound_cells(text, name, grid, comment.end(), after.start())
        elif target is None:
            yield Problem(f"`{comment[0]}` should be {_FORM}", name, line)
        elif target["lookup"] and _BLANK_LINE.search(text[comment.end() : after.start()].strip()):
            yield unclosed
        else:
            slug, lookup, block = target.groups()
            yield Marker(slug, lookup, block, line, comment.end(), after.start())


def _bound_cells(
    text: str, name: str, grid: re.Match[str], start: int, end: int
) -> Iterator[Marker | Problem]:
    """Bind each cell of the author's table to the target that its row and column spell out.

    In `speed/{small,large}.{-,delta}` the first list names the rows, the second names the
    columns, and `-` leaves a row or a column to the author.
    """
    prefix, rows, infix, columns, suffix = grid.groups()
    row_names, column_names = (names.replace(",", " ").split() for names in (rows, columns))
    body = list(_TABLE_ROW.finditer(text, start, end))[2:]
    table = [list(_CELL.finditer(text, *row.span())) for row in body]
    if [len(cells) for cells in table] != [len(column_names)] * len(row_names):
        size = f"{counted(len(row_names), 'row')} of {counted(len(column_names), 'cell')}"
        cause = f"the marker names {size}, but the table under it has a different shape"
        yield Problem(cause, name, line_at(text, start))
        return
    for row, cells in zip(row_names, table, strict=True):
        for column, cell in zip(column_names, cells, strict=True):
            if "-" in (row, column):
                continue
            written, line = prefix + row + infix + column + suffix, line_at(text, cell.start())
            if target := _TARGET.fullmatch(written):
                yield Marker(target["slug"], target["lookup"], None, line, *cell.span(1), " ")
            else:
                yield Problem(f"`{written}` should be FINDING/NAME.FIELD", name, line)


def listed_files(workspace: Workspace) -> list[str]:
    """List the files of `gate.files`. A missing one is listed too, unless it is the README."""
    names: dict[Path, str] = {}
    for entry in workspace.config.gate.files:
        for name in _matches(workspace.root, entry):
            names.setdefault((workspace.root / name).resolve(), name)
    return list(names.values())


def read_listed(root: Path, name: str) -> str:
    return read_text(root / name, name, "Correct `gate.files` in bench.yaml.")


def _matches(root: Path, entry: str) -> list[str]:
    path = root / entry
    if path.is_file():
        return [entry]
    if not path.is_dir() and not any(character in entry for character in "*?["):
        return [] if entry == "README.md" else [entry]
    pattern = f"{glob.escape(entry)}/**/*.md" if path.is_dir() else entry
    # Unlike Path.glob, this leaves hidden folders such as `.venv` alone.
    found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    names = (Path(name).as_posix() for name in found if (root / name).is_file())
    return sorted(name for name in names if not name.startswith(GENERATED))
