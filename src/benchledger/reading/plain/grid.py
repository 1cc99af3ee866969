"""Finds the header and the table among the cells of a CSV file, a worksheet or a Markdown table."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.reading.plain.finish import EXPORT_SAMPLES, NoRowsError
from benchledger.trials import limits, spellings
from benchledger.trials.cells import matches
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

Row = tuple[int, list[str]]
"""A line number, and the cells that start on that line."""

SAMPLE_ROWS = 100
_NUMBER = re.compile(r"[+−-]?(?:\d[\d.,]*|\.\d+)(?:e[+-]?\d+)?%?|true|false", re.I)
_NAME_OF_IDS = re.compile(r"item|task|question|(?:\w+[ _-])?id", re.I)
_STATEMENT = re.compile(r"[#\s]*(\w[\w .-]{0,40}?) ?[:=] *(\S.*)")
_NAME_OVER_VALUE = {("text", "number"), ("word", "number"), ("text", "word")}
_MOST_TITLE_ROWS = 10
_BATCH = 50_000


def extent(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that holds something."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def find_header(sample: Sequence[Row], origin: str) -> Row:
    """Find the row that names the ids, or else the first row that is as wide as the table."""
    if not (rows := [row for row in sample if extent(row[1])]):
        raise NoRowsError(Problem("is empty", origin), EXPORT_SAMPLES)
    rows = rows[_title_rows(rows) :]
    extents = Counter(extent(cells) for _, cells in rows)
    usual = max(extents, key=lambda size: (size > 1, extents[size], size))
    index = next(i for i, (_, cells) in enumerate(rows) if extent(cells) >= usual)
    line, cells = rows[index]
    if cells[0].strip().endswith(":") and index + 1 < len(rows):  # Such as `Model:,small`.
        return find_header(rows[index + 1 :], origin)
    kinds, has_number = _kinds_over_kinds(rows[index:]), "number" in map(_kind, cells)
    looks_like_values = has_number or ("word", "word") in kinds
    if kinds & _NAME_OVER_VALUE or not looks_like_values or _numbers_its_columns(rows[index:]):
        return line, cells
    if index and extent(rows[index - 1][1]) > 1:  # The header is narrower than the rows.
        return rows[index - 1]
    if not has_number:
        return line, cells
    cause = f"holds values where the column names should be: {', '.join(cells)[:80]}"
    remedy = f"Put a header above the first row, with a name for each of its {len(cells)} columns."
    raise InputError(Problem(cause, origin, line), remedy, code="no-header")


def _numbers_its_columns(rows: list[Row]) -> bool:
    """Whether the first row is like `model,1,2,3`, and stands over numbers with decimals.

    Over whole numbers, such a row could be a trial.
    """
    (_, first), *below = rows
    is_counting = [cell.strip() for cell in first[1:]] == [str(n) for n in range(1, len(first))]
    has_decimals = all("." in "".join(cells[1:]) for _, cells in below)
    return len(first) > 3 and is_counting and bool(below) and has_decimals


def _title_rows(rows: list[Row]) -> int:
    """Count the rows above a header with a name such as `id`, since a title can have commas."""
    for index, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        if names := {cell for cell in cells if _NAME_OF_IDS.fullmatch(cell.strip())}:
            is_a_value = any(names.intersection(row) for _, row in rows[index:] if row != cells)
            is_header = _kinds_over_kinds(rows[index:]) & _NAME_OVER_VALUE and not is_a_value
            return index if is_header and "number" not in map(_kind, cells) else 0
    return 0


def _kind(cell: str) -> str:
    if _NUMBER.fullmatch(text := cell.strip().lower()):
        return "number"
    if text in spellings.VERDICTS:
        return "word"
    return "empty" if text in spellings.UNMEASURED else "text"


def _kinds_over_kinds(rows: list[Row]) -> set[tuple[str, str]]:
    """Pair the kind of each cell of the first row with the kinds of the five cells below it."""
    pairs = (pair for _, below in rows[1:6] for pair in zip(rows[0][1], below, strict=False))
    return {(_kind(upper), _kind(lower)) for upper, lower in pairs}


def column_names(header: Row, origin: str) -> list[str]:
    """Name the columns. An empty first header, as pandas and R write, becomes `index`."""
    line, cells = header
    limits.check_shape(1, len(cells), origin)
    names = [" ".join(cell.split()) or f"column {place}" for place, cell in enumerate(cells, 1)]
    if not cells[0].strip() and "index" not in cells:
        names[0] = "index"
    if twice := [name for name, count in Counter([*names, LINE]).items() if count > 1]:
        problem = Problem(f"the header {twice[0]!r} appears more than once", origin, line)
        raise InputError(problem, "Give each column its own name.", code="duplicate-column")
    return names


def ragged_rows(lines: dict[int, list[int]], header: Row, origin: str, advice: str) -> InputError:
    """Make the error for rows of the wrong width. `lines` has their lines by their width."""
    problems = []
    for width, (first, *others) in lines.items():
        cause = f"has {width} cells, but the header on line {header[0]} has {len(header[1])}"
        also = f" (also line {some_of(map(str, others))})" if others else ""
        problems.append(Problem(cause + also, origin, first))
    remedy = f"Give each row a cell for every column, and {advice}."
    return InputError(problems, remedy, code="ragged-rows")


def frame_of(rows: Iterable[Row], header: Row, origin: str) -> pl.DataFrame:
    """Turn rows that are as wide as the header into text columns and LINE."""
    schema = {**dict.fromkeys(column_names(header, origin), pl.String()), LINE: pl.Int64()}
    parts, stream = [pl.DataFrame(schema=schema)], iter(rows)
    while batch := list(islice(stream, _BATCH)):
        limits.check_shape((len(parts) - 1) * _BATCH + len(batch), len(header[1]), origin)
        data = [*zip(*(cells for _, cells in batch), strict=True), [line for line, _ in batch]]
        parts.append(pl.DataFrame(dict(zip(schema, data, strict=True)), schema=schema))
    return pl.concat(parts, rechunk=True).with_columns(pl.col(pl.String).replace("", None))


def sheet_of(
    source: Source, format: str, frame: pl.DataFrame, header: Row, sample: Sequence[Row] = ()
) -> Sheet:
    """Make a table's sheet, without empty rows, repeats of the header, and empty unnamed columns.

    Lines of `sample` above the header, such as `# judge: strict`, are what the file states.
    """
    named = list(zip(frame, header[1], strict=False))
    suspects = frame.filter(_is_blank(named[0][0]) | (named[0][0] == named[0][1]))
    if len(suspects):
        blank = pl.all_horizontal(_is_blank(suspects[cells.name]) for cells, _ in named)
        again = pl.all_horizontal(suspects[c.name].eq_missing(name or None) for c, name in named)
        frame = frame.filter(~frame[LINE].is_in(suspects.filter(blank | again)[LINE].implode()))
    frame = frame.drop(each.name for each, name in named if not name.strip() and not each.count())
    above = [" ".join(row).strip() for line, row in sample if line < header[0] and extent(row)]
    stated = {found[1]: found[2] for found in map(_STATEMENT.fullmatch, above) if found}
    message = f"{source.origin}: the header is on line {header[0]}; what is above it was left out."
    notes = (Note(message, "title-left-out", {"file": source.origin}),) if above else ()
    return Sheet(source.origin, format, frame, (source.path,), stated=stated, notes=notes)


def _is_blank(cells: pl.Series) -> pl.Series:
    return matches(cells, r"^\s*$").fill_null(True)
