"""Finds the header and the table among the rows of cells of a CSV file or a worksheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.reading.plain.finish import EXPORT_SAMPLES, NoRowsError
from benchledger.trials import limits, spellings
from benchledger.trials.cells import matches
from benchledger.trials.columns import LINE

Row = tuple[int, list[str]]
"""A line number, and the cells that start on that line."""

SAMPLE_ROWS = 100
_NUMBER = re.compile(r"[+−-]?(?:\d[\d.,]*|\.\d+)(?:e[+-]?\d+)?%?|true|false", re.I)
_NAMES_IDS = re.compile(r"item|task|question|(?:\w+[ _-])?id", re.I)
_STATEMENT = re.compile(r"[#\s]*(\w[\w .-]{0,40}?) ?[:=] *(\S.*)")
_MOST_TITLE_ROWS = 10
_BATCH = 50_000


def extent(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last one that holds something."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def find_header(sample: Sequence[Row], origin: str) -> Row:
    """The first row as wide as the table, so that titles above it are passed over."""
    rows = [row for row in sample if extent(row[1])]
    if not rows:
        raise NoRowsError(Problem("is empty", origin), EXPORT_SAMPLES, code="no-rows")
    rows = rows[_title_rows([cells for _, cells in rows]) :]
    extents = Counter(extent(cells) for _, cells in rows)
    usual = max(extents, key=lambda size: (size > 1, extents[size], size))
    index = next(i for i, (_, cells) in enumerate(rows) if extent(cells) >= usual)
    if rows[index][1][0].strip().endswith(":") and index + 1 < len(rows):
        return find_header(rows[index + 1 :], origin)
    line, cells = rows[index]
    if not _looks_like_data(cells, [below for _, below in rows[index + 1 : index + 6]]):
        return rows[index]
    if index and extent(rows[index - 1][1]) > 1:
        return rows[index - 1]
    if not any(_kind(cell) == "number" for cell in cells):
        return rows[index]
    cause = f"holds values where the column names should be: {', '.join(cells)[:80]}"
    remedy = "Put a header above the first row, with a name for every column: item,score."
    raise InputError(Problem(cause, origin, line), remedy, code="no-header")


def _title_rows(rows: list[list[str]]) -> int:
    """Count the rows of a title that has as many commas as the table has."""
    for index, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        if names := {cell for cell in cells if _NAMES_IDS.fullmatch(cell.strip())}:
            below = rows[index + 1 :]
            is_a_value = any(names.intersection(row) for row in below if row != cells)
            is_header = _names_values(cells, below[:5]) and "number" not in map(_kind, cells)
            return index if is_header and not is_a_value else 0
    return 0


def _kind(cell: str) -> str:
    text = cell.strip().lower()
    if _NUMBER.fullmatch(text):
        return "number"
    if text in spellings.TRUE or text in spellings.FALSE:
        return "word"
    return "empty" if text in spellings.UNMEASURED else "text"


def _looks_like_data(cells: list[str], below: list[list[str]]) -> bool:
    """Whether the row looks like the data under it, and so is no header."""
    if _names_values(cells, below):
        return False
    return ("word", "word") in _kinds(cells, below) or "number" in map(_kind, cells)


def _names_values(cells: list[str], below: list[list[str]]) -> bool:
    return bool(_kinds(cells, below) & {("text", "number"), ("word", "number"), ("text", "word")})


def _kinds(cells: list[str], below: list[list[str]]) -> set[tuple[str, str]]:
    return {(_kind(a), _kind(b)) for row in below for a, b in zip(cells, row, strict=False)}


def column_names(header: Row, origin: str) -> list[str]:
    line, cells = header
    limits.check_shape(1, len(cells), origin)
    names = [" ".join(cell.split()) or _unnamed(i, cells) for i, cell in enumerate(cells)]
    for name, count in Counter([*names, LINE]).items():
        if count > 1:
            cause = f"the header {name!r} appears more than once"
            raise InputError(
                Problem(cause, origin, line),
                "Give each column its own name.",
                code="duplicate-column",
            )
    return names


def _unnamed(position: int, cells: list[str]) -> str:
    """Name the first column if its header is empty, as it is when pandas or R write row labels."""
    return "index" if position == 0 and "index" not in cells else f"column {position + 1}"


def frame_of(rows: Iterable[Row], names: list[str], origin: str) -> pl.DataFrame:
    """Rows that all have one cell for each name, as text columns and LINE."""
    schema = {**dict.fromkeys(names, pl.String()), LINE: pl.Int64()}
    parts, stream = [pl.DataFrame(schema=schema)], iter(rows)
    while batch := list(islice(stream, _BATCH)):
        limits.check_shape((len(parts) - 1) * _BATCH + len(batch), len(names), origin)
        columns = zip(*(cells for _, cells in batch), strict=True)
        data = [*columns, [line for line, _ in batch]]
        parts.append(pl.DataFrame(dict(zip(schema, data, strict=True)), schema=schema))
    return pl.concat(parts, rechunk=True).with_columns(pl.col(pl.String).replace("", None))


def without_blanks(frame: pl.DataFrame, header: Row) -> pl.DataFrame:
    """Drop empty rows, repeats of the header, and columns with neither a name nor a value."""
    named = [(frame.to_series(i), name) for i, name in enumerate(header[1])]
    first, first_name = named[0]
    suspects = frame.filter(_is_blank(first) | (first == first_name))
    unnamed = [cells.name for cells, name in named if not name.strip() and not cells.count()]
    kept = frame.drop(unnamed) if unnamed else frame
    if suspects.is_empty():
        return kept
    blank, again = (pl.repeat(True, suspects.height, eager=True),) * 2
    for cells, name in named:
        blank = blank & _is_blank(suspects[cells.name])
        again = again & suspects[cells.name].eq_missing(name or None)
    return kept.filter(~kept[LINE].is_in(suspects[LINE].filter(blank | again).implode()))


def _is_blank(cells: pl.Series) -> pl.Series:
    return matches(cells, r"^\s*$").fill_null(True)


def stated_above(sample: Sequence[Row], header: Row) -> dict[str, str]:
    """Lines such as `# judge: strict` above the header."""
    above = (" ".join(cells).strip() for line, cells in sample if line < header[0])
    return {found[1]: found[2] for text in above if (found := _STATEMENT.fullmatch(text))}


def title_notes(sample: Sequence[Row], header: Row, origin: str) -> list[str]:
    if any(line < header[0] and extent(cells) for line, cells in sample):
        return [
            Note(
                f"{origin}: the header is on line {header[0]}; what is above it was left out.",
                "title-left-out",
                {"file": origin},
            )
        ]
    return []
