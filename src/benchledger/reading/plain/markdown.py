"""A table in a Markdown document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain import grid
from benchledger.reading.plain.finish import EXPORT_SAMPLES, NoRowsError, finish, sheet_of
from benchledger.reading.stops import several_tables
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

if TYPE_CHECKING:
    from markdown_it.token import Token

_RULE = re.compile(r"(?:^|\r)[ \t|:]*-[ \t:-]*\|[ \t|:-]*(?:\r|$)", re.M)
_STARTS_AS_MARKDOWN = re.compile(r"\s*(?:\||#+ |.*\|.*\r?\n[ \t|:]*-)")
_BAR = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class _Table:
    heading: str
    rows: list[grid.Row]


def _recognises(source: Source) -> bool:
    """Whether the file is Markdown, and not a CSV file with a table inside one of its cells."""
    if {".md", ".markdown"}.isdisjoint(source.path.suffixes):
        return bool(_STARTS_AS_MARKDOWN.match(source.head) and _RULE.search(source.head))
    return _RULE.search(source.text) is not None


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    tables = _by_name(list(_tables(source.text)))
    if not tables:
        raise NoRowsError(Problem("holds no table", source.origin), EXPORT_SAMPLES, code="no-rows")
    by_number = {str(number): name for number, name in enumerate(tables, 1)}
    only = next(iter(tables)) if len(tables) == 1 else ""
    name = only if source.table is None else source.table
    if (table := tables.get(name) or tables.get(by_number.get(name, ""))) is None:
        raise several_tables(source, {name: len(each.rows) - 1 for name, each in tables.items()})
    header, *body = table.rows
    _require_whole_rows(source, table)
    frame = grid.frame_of(body, grid.column_names(header, source.origin), source.origin)
    return [finish(sheet_of(source, "markdown", grid.without_blanks(frame, header)))]


def _tables(text: str) -> Iterator[_Table]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    heading = ""
    rows: list[grid.Row] = []
    for token, following in zip(tokens, [*tokens[1:], tokens[0]], strict=True):
        if token.type == "heading_open":
            heading = _plain(following)
        elif token.type == "tr_open" and token.map:
            rows.append((token.map[0] + 1, []))
        elif token.type in ("th_open", "td_open"):
            rows[-1][1].append(_plain(following))
        elif token.type == "table_close":
            yield _Table(heading, rows)
            rows = []


def _plain(inline: "Token") -> str:
    """A cell's text without emphasis or links. An id such as `__init__` keeps its underscores."""
    return "".join(
        part.content if part.type in ("text", "code_inline") else part.markup.strip("*")
        for part in inline.children or ()
        if not part.type.startswith("link")
    )


def _by_name(tables: list[_Table]) -> dict[str, _Table]:
    """Name each table by its heading, or by its number where headings repeat."""
    headings = [table.heading for table in tables]
    has_names = all(headings) and len(set(headings)) == len(headings)
    return {t.heading if has_names else str(number): t for number, t in enumerate(tables, 1)}


def _require_whole_rows(source: Source, table: _Table) -> None:
    """Refuse a row with too few or too many cells, which would move scores between columns."""
    lines = re.split(r"\r\n?|\n", source.text)
    first, names = table.rows[0]
    for line, _ in table.rows:
        inside = lines[line - 1].strip(" \t>").removeprefix("|").removesuffix("|")
        if (width := len(_BAR.split(inside))) != len(names):
            cause = f"has {width} cells, but the header on line {first} has {len(names)}"
            remedy = r"Give each row a cell for every column, and write a bar inside a cell as \|."
            raise InputError(Problem(cause, source.origin, line), remedy, code="ragged-rows")


READER = Reader("Markdown", _recognises, _read)
