"""Reads a table in a Markdown document."""

import re
from itertools import pairwise

from benchledger.core.errors import Problem
from benchledger.reading.plain import grid
from benchledger.reading.plain.finish import EXPORT_SAMPLES, NoRowsError, finish
from benchledger.reading.stops import several_tables
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

_RULE = re.compile(r"(?:^|\r)[ \t|:]*-[ \t:-]*\|[ \t|:-]*(?:\r|$)", re.M)
_STARTS_AS_MARKDOWN = re.compile(r"\s*(?:\||#+ |.*\|.*\r?\n[ \t|:]*-)")
_TEXT = ("text", "code_inline")


def _recognises(source: Source) -> bool:
    """Whether the file is Markdown, and not a CSV file with a table inside one of its cells."""
    if {".md", ".markdown"}.isdisjoint(source.path.suffixes):
        return bool(_STARTS_AS_MARKDOWN.match(source.head) and _RULE.search(source.head))
    return _RULE.search(source.text) is not None


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    if not (found := _tables(source.text)):
        raise NoRowsError(Problem("holds no table", source.origin), EXPORT_SAMPLES)
    numbered = {str(number): rows for number, (_, rows) in enumerate(found, 1)}
    named = dict(found) if len(dict(found)) == len(found) and "" not in dict(found) else numbered
    wanted = "1" if source.table is None and len(found) == 1 else source.table or ""
    if not (rows := (numbered | named).get(wanted)):
        raise several_tables(source, {name: len(rows) - 1 for name, rows in named.items()})
    header, lines = rows[0], re.split(r"\r\n?|\n", source.text)
    for line, _ in rows:  # The parser pads or cuts a ragged row, which would misplace its scores.
        inside = lines[line - 1].strip(" \t>").removeprefix("|").removesuffix("|")
        if (width := len(re.split(r"(?<!\\)\|", inside))) != len(header[1]):
            raise grid.ragged_rows({width: [line]}, header, source.origin, r"write a bar as \|")
    frame = grid.frame_of(rows[1:], header, source.origin)
    return [finish(grid.sheet_of(source, "markdown", frame, header))]


def _tables(text: str) -> list[tuple[str, list[grid.Row]]]:
    """List the tables, each with the heading above it."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    heading, tables = "", list[tuple[str, list[grid.Row]]]()
    for token, following in pairwise(tokens):
        # Emphasis and links are dropped, but an id such as `__init__` keeps its underscores.
        parts = (part for part in following.children or () if not part.type.startswith("link"))
        plain = (p.content if p.type in _TEXT else p.markup.strip("*") for p in parts)
        if token.type == "heading_open":
            heading = "".join(plain)
        elif token.type == "table_open":
            tables.append((heading, rows := list[grid.Row]()))
        elif token.type == "tr_open" and token.map:
            rows.append((token.map[0] + 1, []))
        elif token.type in ("th_open", "td_open"):
            rows[-1][1].append("".join(plain))
    return tables


READER = Reader("Markdown", _recognises, _read)
