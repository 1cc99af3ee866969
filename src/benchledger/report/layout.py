"""Lines and tables in sections, and how the terminal and Markdown each lay them out.

Colour only repeats what the words say.
"""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import click

from benchledger.core.table import Table
from benchledger.core.text import number_markdown, printable

__all__ = ["Line", "Section", "Table", "fits", "height", "sections_markdown", "sections_text"]

_WIDEST = 100
_COLOURS = {
    **dict.fromkeys(("improved", "pass", "held"), "green"),
    **dict.fromkeys(("regressed", "invalid", "block", "failed", "missed"), "red"),
    **dict.fromkeys(("inconclusive", "warn", "waived"), "yellow"),
    "equivalent": "cyan",
}
_VERDICT = re.compile(rf"(?<=  )(?:{'|'.join(_COLOURS)})(?=;|  |$)")

Tone = str | None
"""A verdict, a severity or a check's outcome, for renderers that have colour."""


@dataclass(frozen=True)
class Line:
    text: str
    label: str = ""
    """A word that stands out before the text."""
    tone: Tone = None
    nested: bool = False
    """It belongs to the line before it."""
    is_command: bool = False
    """It is meant to be pasted, so it is never wrapped."""


@dataclass(frozen=True)
class Section:
    heading: str
    parts: list[Line | Table]
    secondary: bool = False
    """Markdown folds it away."""


def sections_text(sections: Iterable[Section]) -> str:
    return "\n\n".join("\n".join(_section_text(section)) for section in sections)


def height(*sections: Section) -> int:
    """The lines that they take in this terminal."""
    return len(sections_text(sections).splitlines())


def fits(table: Table) -> bool:
    """Whether this terminal shows each row on one line."""
    return sum(width + 2 for width in table.without_empty_columns().widths()) <= _columns()


def _columns() -> int:
    return min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else _WIDEST


def sections_markdown(sections: Iterable[Section]) -> str:
    return "\n\n".join(block for section in sections for block in _section_markdown(section))


def _section_text(section: Section) -> Iterator[str]:
    indent = "  " if section.heading else ""
    if section.heading:
        yield click.style(_one_line(section.heading), bold=True)
    for part in section.parts:
        lines = _table_text(part) if isinstance(part, Table) else _line_text(part)
        yield from (indent + line for line in lines)


def _line_text(line: Line) -> list[str]:
    label = _one_line(line.label)
    text = f"{label} {_one_line(line.text)}".strip()
    if line.is_command:
        return [f"  {text}"]
    wrapped = textwrap.wrap(
        text,
        max(_columns() - 2 - 2 * line.nested, 40),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    if label and wrapped and wrapped[0].startswith(label):
        styled = click.style(label, fg=_COLOURS.get(line.tone or ""), bold=bool(line.tone))
        wrapped[0] = styled + wrapped[0].removeprefix(label)
    return ["  " * line.nested + part for part in wrapped]


def _table_text(table: Table) -> list[str]:
    names, *rows = (tuple(map(_one_line, row)) for row in (table.header, *table.rows))
    header, *body = Table(names, rows, table.numeric).without_empty_columns().aligned()
    return [click.style(header, dim=True), *map(_coloured, body)]


def _coloured(row: str) -> str:
    return _VERDICT.sub(lambda word: click.style(word[0], fg=_COLOURS[word[0]]), row)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def _section_markdown(section: Section) -> Iterator[str]:
    heading = number_markdown(section.heading)
    if heading:
        yield f"<details><summary>{heading}</summary>" if section.secondary else f"### {heading}"
    for is_line, parts in groupby(section.parts, key=lambda part: isinstance(part, Line)):
        written = map(_part_markdown, parts)
        yield ("\n" if is_line else "\n\n").join(written)
    if heading and section.secondary:
        yield "</details>"


def _part_markdown(part: Line | Table) -> str:
    if isinstance(part, Table):
        return part.without_empty_columns().markdown()
    label = f"**{number_markdown(part.label)}** " if part.label else ""
    return f"{'    ' * part.nested}- {label}{number_markdown(part.text)}"
