"""Lays out a table of text for a terminal, as Markdown, or as LaTeX."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from benchledger.core.text import latex_text, number_markdown

Row = tuple[str, ...]

_LATEX_LINE, _LATEX_PAGE = 82, 45
"""How many characters of small print fit in a line, and how many lines safely fit on a page."""


@dataclass(frozen=True)
class Table:
    header: Row
    rows: Sequence[Row]
    numeric: Sequence[int] = ()
    """The columns that align to the right."""

    def without_empty_columns(self) -> "Table":
        used = [i for i in range(len(self.header)) if any(row[i] for row in self.rows)]
        header, *rows = (tuple(row[i] for i in used) for row in (self.header, *self.rows))
        return Table(header, rows, [new for new, old in enumerate(used) if old in self.numeric])

    def widths(self) -> list[int]:
        return [max(map(_width, column)) for column in zip(self.header, *self.rows, strict=True)]

    def aligned(self, later_rows: Iterable[Row] = ()) -> Iterator[str]:
        """Yield an aligned line for each row. `later_rows` are streamed and set no widths."""
        widths = self.widths()
        for row in chain([self.header], self.rows, later_rows):
            cells = []
            for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
                pad = " " * (width - _width(cell))
                cells.append(pad + cell if column in self.numeric else cell + pad)
            yield "  ".join(cells).rstrip()

    def markdown(self) -> str:
        """Return the table as Markdown, with its cells escaped and no final newline."""
        header, *rows = (map(number_markdown, row) for row in (self.header, *self.rows))
        rule = ("---:" if i in self.numeric else "---" for i in range(len(self.header)))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))

    def latex(self) -> str:
        """Write the table for booktabs. Wide columns wrap, and a long table is split into parts."""
        widths, allowed = self.widths(), self._latex_widths()
        kinds, ragged = "", []
        for column, (width, room) in enumerate(zip(widths, allowed, strict=True)):
            side, edge = ("r", "left") if column in self.numeric else ("l", "right")
            kinds += side if width == room else rf"p{{{room / _LATEX_LINE:.3f}\linewidth}}"
            ragged.append("" if width == room else rf"\ragged{edge} ")

        def line(row: Row) -> str:
            cells = (edge + _latex_cell(cell) for edge, cell in zip(ragged, row, strict=True))
            return " & ".join(cells) + r" \tabularnewline"

        head = [rf"\begin{{tabular}}{{@{{}}{kinds}@{{}}}}", r"\toprule", line(self.header)]
        tallest = max(math.ceil(w / room) for w, room in zip(widths, allowed, strict=True))
        size = math.ceil(_LATEX_PAGE / tallest)
        parts = (self.rows[n : n + size] for n in range(0, len(self.rows), size))
        return "\n\\par\\medskip\n".join(
            "\n".join([*head, r"\midrule", *map(line, rows), r"\bottomrule", r"\end{tabular}"])
            for rows in parts
        )

    def _latex_widths(self) -> list[int]:
        """Narrow the widest columns until all fit. The first names the rows, so it shrinks less."""
        widths = self.widths()
        while sum(widths) + 2 * (len(widths) - 1) > _LATEX_LINE:
            claims = [widths[0] * 0.6, *widths[1:]]
            widths[claims.index(max(claims))] -= 1
        return widths


def _latex_cell(cell: str) -> str:
    """Allow a line break after `/` or `_`, as in a model's name, but not between `5` and `ms`."""
    breakable = re.sub(r"(/|\\_)", r"\1\\allowbreak{}", latex_text(cell))
    return re.sub(r"(?<=\d) (?=\w{1,3}\b)", "~", breakable)


def _width(cell: str) -> int:
    """Return the width in terminal columns. A Chinese character takes two, and an accent none."""
    if cell.isascii():
        return len(cell)
    spacing = (character for character in cell if not unicodedata.combining(character))
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in spacing)
