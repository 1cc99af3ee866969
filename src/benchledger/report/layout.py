"""Lays out sections of lines and tables, for a terminal or as Markdown."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import click

from benchledger.core.table import Table
from benchledger.core.text import number_markdown, printable

_WIDEST = 100
_COLOURS = {
    **dict.fromkeys(("improved", "pass", "held"), "green"),
    **dict.fromkeys(("regressed", "invalid", "block", "failed", "missed"), "red"),
    **dict.fromkeys(("inconclusive", "warn", "waived"), "yellow"),
    "equivalent": "cyan",
}
_VERDICT = re.compile(rf"(?<=  )(?:{'|'.join(_COLOURS)})(?=;|  |$)")


@dataclass(frozen=True)
class Line:
    text: str
    label: str = ""
    """Words that stand out before the text."""
    tone: str | None = None
    """The verdict, severity or outcome that gives the label its colour."""
    nested: bool = False
    """Indent the line under the one before it."""
    is_command: bool = False
    """Never wrap the line, so that it can be pasted."""


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, and its content. A section with no content is not shown."""

    heading: str
    parts: Sequence[Line | Table]
    secondary: bool = False
    """Fold the section away in Markdown."""


def sections_text(sections: Iterable[Section | str]) -> str:
    """Lay out sections with blank lines between them. A string is printed as a line of its own."""
    blocks: list[str] = []
    for is_plain, group in groupby(sections, lambda section: isinstance(section, str)):
        texts = map(_text, group)
        blocks += ["\n".join(texts)] if is_plain else texts
    return "\n\n".join(filter(None, blocks))


def terminal_width() -> int:
    return min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else _WIDEST


def _text(section: Section | str) -> str:
    if isinstance(section, str):
        return printable(section)
    lines: list[str] = []
    for part in section.parts:
        lines += _table_text(part) if isinstance(part, Table) else _line_text(part)
    if section.heading and lines:
        return "\n  ".join([click.style(_one_line(section.heading), bold=True), *lines])
    return "\n".join(lines)


def _line_text(line: Line) -> list[str]:
    label, indent = _one_line(line.label), "  " if line.nested else ""
    text = f"{label} {_one_line(line.text)}".strip()
    if line.is_command:
        return [f"  {text}"]
    width = max(terminal_width() - 2 - len(indent), 40)
    wrapped = textwrap.wrap(
        text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    if label and wrapped:
        styled = click.style(label, fg=_COLOURS.get(line.tone or ""), bold=bool(line.tone))
        wrapped[0] = wrapped[0].replace(label, styled, 1)
    return [indent + part for part in wrapped]


def _table_text(table: Table) -> Iterator[str]:
    if not table.rows:
        return
    names, *rows = (tuple(map(_one_line, row)) for row in (table.header, *table.rows))
    header, *body = Table(names, rows, table.numeric).without_empty_columns().aligned()
    yield click.style(header, dim=True)
    for row in body:
        yield _VERDICT.sub(lambda word: click.style(word[0], fg=_COLOURS[word[0]]), row)


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def sections_markdown(sections: Iterable[Section | str]) -> str:
    blocks = (_markdown(Section("", [Line(s)]) if isinstance(s, str) else s) for s in sections)
    return "\n\n".join(filter(None, blocks))


def _markdown(section: Section) -> str:
    body = "\n\n".join(
        ("\n" if kind is Line else "\n\n").join(map(_part_markdown, parts))
        for kind, parts in groupby(section.parts, type)
    )
    if not (body and (heading := number_markdown(section.heading))):
        return body
    if section.secondary:
        return f"<details><summary>{heading}</summary>\n\n{body}\n\n</details>"
    return f"### {heading}\n\n{body}"


def _part_markdown(part: Line | Table) -> str:
    if isinstance(part, Table):
        return part.without_empty_columns().markdown() if part.rows else ""
    label = f"**{number_markdown(part.label)}** " if part.label else ""
    return f"{'    ' if part.nested else ''}- {label}{number_markdown(part.text)}"
