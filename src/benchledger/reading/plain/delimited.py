"""Reads CSV and TSV. polars reads a regular file, and the `csv` module any other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import require_text
from benchledger.reading.plain import grid
from benchledger.reading.plain.finish import finish
from benchledger.trials import limits, numerals
from benchledger.trials.columns import LINE
from benchledger.trials.readers import HEAD_BYTES, Reader, Source
from benchledger.trials.sheet import Sheet

# On a tie the comma loses, because it also turns up inside numbers and titles.
_DELIMITERS = "\t;|,"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?=\r|\n)', re.I)
_DECIMAL_POINT = re.compile(r"(?:^|;)-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:;|\r|$)", re.M)
_DECIMAL_COMMA = re.compile(r"(?:^|;)-?(?:0,\d+|[\d.]+,(?:\d\d?|\d{4,}))(?:;|\r|$)", re.M)
_COMMENT = re.compile(r"#\s|```")


def _recognises(source: Source) -> bool:
    return not source.is_folder and not re.match(r"[^\n]*[\x00-\x08]", source.head)


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    require_text(source.text, source.origin)
    head = source.head
    delimiter = declared[1] if (declared := _DECLARED.match(head)) else _likeliest_delimiter(head)
    sample = list(islice(_split(head, delimiter), 1 if declared else 0, grid.SAMPLE_ROWS))
    header = grid.find_header(sample, source.origin)
    if (rows := _read_regular(source, delimiter, header)) is None:
        rows = grid.frame_of(_whole_rows(source, delimiter, header), header, source.origin)
    sheet = grid.sheet_of(source, "tsv" if delimiter == "\t" else "csv", rows, header, sample)
    # Semicolons suggest decimal commas, unless only decimal points are seen.
    has_only_points = _DECIMAL_POINT.search(head) and not _DECIMAL_COMMA.search(head)
    has_commas = delimiter == ";" and not has_only_points
    mark = "," if has_commas else numerals.shown_mark(rows.head(grid.SAMPLE_ROWS))
    return [finish(replace(sheet, decimal_mark=mark))]


def _split(text: str, delimiter: str, **options: Any) -> Iterator[grid.Row]:
    """Yield the rows. With `strict`, a csv.Error has the line of its row as its argument."""
    csv.field_size_limit(2**31 - 1)
    lines, line = io.StringIO(text, newline=""), 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **options)
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line) from error


def _likeliest_delimiter(head: str) -> str:
    """Prefer a delimiter that splits all rows alike, and then one that splits the most alike."""
    fits = {}
    for mark in _DELIMITERS:
        widths = [len(cells) for _, cells in islice(_split(head, mark), grid.SAMPLE_ROWS) if cells]
        split = Counter(width for width in widths if width > 1)
        whole = widths[:-1] if len(head) >= HEAD_BYTES else widths
        if split and split.total() >= min(2, len(widths)):
            fits[mark] = len(set(whole)) == 1, max(split.values())
    return max(fits, key=fits.__getitem__, default=",")


def _read_regular(source: Source, mark: str, header: grid.Row) -> pl.DataFrame | None:
    """Read with polars if every row is whole and well quoted, since it pads short rows silently."""
    data, names = source.utf8, grid.column_names(header, source.origin)
    has_lone_returns = b"\r" in data and data.count(b"\r") != data.count(b"\r\n")
    if header[0] != 1 or not mark.isascii() or has_lone_returns:
        return None
    if has_quotes := b'"' in data:
        escaped = rf"\x{ord(mark):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"{escaped}\r\n]*)'
        well_quoted = rf"\A{cell}(?:(?:{escaped}|\r?\n){cell})*\z"
        if not pl.Series([data]).cast(pl.String).str.contains(well_quoted).item():
            return None
    lines = data.count(b"\n") + (not data.endswith(b"\n"))
    limits.check_shape(lines, len(names), source.origin)
    try:
        frame = pl.read_csv(
            data, separator=mark, has_header=False, infer_schema=False, null_values=""
        )
    except (pl.exceptions.PolarsError, OSError):  # OSError: polars mistook `x^` for a zlib header.
        return None
    quoted = frame.select(_count_in_cells(mark).sum()).item() if has_quotes else 0
    delimiters = data.count(mark.encode()) - quoted
    if frame.width != len(names) or delimiters != frame.height * (frame.width - 1):
        return None
    line = pl.int_range(1, pl.len() + 1)
    if lines != frame.height:
        line += _count_in_cells("\n").cum_sum().shift(fill_value=0)
    frame.columns = names
    return frame.rechunk().with_columns(line.alias(LINE)).slice(1)


def _count_in_cells(character: str) -> pl.Expr:
    return pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))


def _whole_rows(source: Source, delimiter: str, header: grid.Row) -> Iterator[grid.Row]:
    """Yield the rows below the header. Refuse those with too few or too many cells."""
    options: dict[str, Any] = {"strict": True}
    try:
        for _ in _split(source.text, delimiter, **options) if '"' in source.text else ():
            pass
    except csv.Error as error:
        options = {"quoting": csv.QUOTE_NONE}  # Many programs write TSV with no quoting.
        if delimiter != "\t":
            cause = "a quoted cell is never closed, or has text after its closing quote"
            remedy = 'Inside a quoted cell, write each quote twice: "a ""b"" c".'
            problem = Problem(cause, source.origin, error.args[0])
            raise InputError(problem, remedy, code="invalid-syntax") from error
    width, named, ragged = len(header[1]), grid.extent(header[1]), dict[int, list[int]]()
    for line, cells in _split(source.text, delimiter, **options):
        is_aside = len(cells) != width and (not grid.extent(cells) or _COMMENT.match(cells[0]))
        if line <= header[0] or is_aside:
            continue
        if len(cells) >= named and grid.extent(cells) <= width:
            yield line, (cells + [""] * width)[:width]
        else:
            ragged.setdefault(len(cells), []).append(line)
    if ragged:
        raise grid.ragged_rows(ragged, header, source.origin, f"quote cells with {delimiter!r}")


READER = Reader("CSV", _recognises, _read)
