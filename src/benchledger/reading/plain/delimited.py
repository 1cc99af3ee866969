"""CSV and TSV. polars reads a regular file; the `csv` module reads or explains any other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import require_text
from benchledger.reading.plain import grid
from benchledger.reading.plain.finish import finish, sheet_of
from benchledger.reading.plain.grid import SAMPLE_ROWS, Row
from benchledger.trials import limits, numerals
from benchledger.trials.columns import LINE
from benchledger.trials.readers import HEAD_BYTES, Reader, Source
from benchledger.trials.sheet import Sheet

# On a tie the comma loses, because it also turns up inside numbers and titles.
_DELIMITERS = "\t;|,"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.I)
_DECIMAL_POINT = re.compile(r"(?:^|;)-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))(?:;|\r|$)", re.M)
_DECIMAL_COMMA = re.compile(r"(?:^|;)-?(?:0,\d+|[\d.]+,(?:\d\d?|\d{4,}))(?:;|\r|$)", re.M)
_LONGEST_CELL = 2**31 - 1


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    declared: bool = False
    """The first line is Excel's `sep=;`."""
    quoted: bool = True

    def rows(self, text: str, *, strict: bool) -> Iterator[Row]:
        """Raises csv.Error, with the line as its second argument, on a quote left open."""
        csv.field_size_limit(_LONGEST_CELL)
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                if line > 1 or not self.declared:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise csv.Error(str(error), line) from error

    def sample(self, head: str) -> list[Row]:
        return list(islice(self.rows(head, strict=False), SAMPLE_ROWS))

    def has_decimal_commas(self, head: str) -> bool:
        """Whether commas mark decimals. Semicolons suggest so, unless decimal points are seen."""
        return self.delimiter == ";" and (
            bool(_DECIMAL_COMMA.search(head)) or not _DECIMAL_POINT.search(head)
        )


def detect(head: str) -> Dialect:
    if declared := _DECLARED.match(head):
        return Dialect(declared[1], declared=True)
    fit = {Dialect(mark): _rows_that_agree(Dialect(mark), head) for mark in _DELIMITERS}
    best = max(fit, key=fit.__getitem__)
    return best if fit[best][1] else Dialect(",")


def _rows_that_agree(dialect: Dialect, head: str) -> tuple[bool, int]:
    """Whether all rows split into one number of cells, and how many do; 0 when most do not split.

    All count for more than many, since a quoted answer may hold a longer table of its own.
    """
    widths = [len(cells) for _, cells in dialect.sample(head) if cells]
    split = Counter(width for width in widths if width > 1)
    if split.total() < min(2, len(widths)):
        return False, 0
    whole = widths[:-1] if len(head) >= HEAD_BYTES else widths
    return len(split) > 0 and len(set(whole)) == 1, max(split.values(), default=0)


_MOST_RAGGED = 50
_BINARY = re.compile(r"[^\n]*[\x00-\x08]")
_ASIDE = re.compile(r"#\s|```")


def _recognises(source: Source) -> bool:
    return not source.is_folder and not _BINARY.match(source.head)


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    require_text(source.text, source.origin)
    dialect = detect(source.head)
    sample = dialect.sample(source.head)
    header = grid.find_header(sample, source.origin)
    names = grid.column_names(header, source.origin)
    rows = _read_regular(source, dialect, header, names)
    if rows is None:
        rows = _read_irregular(source, dialect, header, names)
    sheet = sheet_of(
        source,
        "tsv" if dialect.delimiter == "\t" else "csv",
        grid.without_blanks(rows, header),
        grid.title_notes(sample, header, source.origin),
    )
    shown = numerals.shown_mark(rows.head(grid.SAMPLE_ROWS))
    mark = "," if dialect.has_decimal_commas(source.head) else shown
    return [finish(replace(sheet, decimal_mark=mark, stated=grid.stated_above(sample, header)))]


def _read_regular(
    source: Source, dialect: Dialect, header: grid.Row, names: list[str]
) -> pl.DataFrame | None:
    """Read with polars if every row is whole and well quoted, since it pads short rows silently."""
    data, mark = source.utf8, dialect.delimiter
    if header[0] != 1 or not mark.isascii():
        return None
    if b"\r" in data and data.count(b"\r") != data.count(b"\r\n"):
        return None
    has_quotes = b'"' in data
    if has_quotes and not _is_well_quoted(data, mark):
        return None
    lines = data.count(b"\n") + (not data.endswith(b"\n"))
    limits.check_shape(lines, len(names), source.origin)
    try:
        frame = pl.read_csv(
            data, separator=mark, has_header=False, infer_schema=False, null_values=""
        )
    except (pl.exceptions.PolarsError, OSError):  # OSError: it took `x^` for a zlib header.
        return None
    delimiters = data.count(mark.encode())
    if has_quotes:
        delimiters -= frame.select(_count_in_cells(mark).sum()).item()
    if frame.width != len(names) or delimiters != frame.height * (frame.width - 1):
        return None
    line = pl.int_range(1, pl.len() + 1)
    if lines != frame.height:
        line += _count_in_cells("\n").cum_sum().shift(fill_value=0)
    frame.columns = names
    return frame.rechunk().with_columns(line.alias(LINE)).slice(1)


def _is_well_quoted(data: bytes, delimiter: str) -> bool:
    mark = rf"\x{ord(delimiter):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n]*)'
    whole = pl.Series([data]).cast(pl.String)
    return bool(whole.str.contains(rf"\A{cell}(?:(?:{mark}|\r?\n){cell})*\z").item())


def _count_in_cells(character: str) -> pl.Expr:
    return pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))


def _read_irregular(
    source: Source, dialect: Dialect, header: grid.Row, names: list[str]
) -> pl.DataFrame:
    try:
        return grid.frame_of(_whole_rows(source, dialect, header), names, source.origin)
    except csv.Error as error:
        # Many programs write TSV with no quoting, so that a quote there is only a character.
        if dialect.delimiter == "\t" and dialect.quoted:
            return _read_irregular(source, replace(dialect, quoted=False), header, names)
        cause = "a quoted cell is never closed, or has text after its closing quote"
        remedy = 'Inside a quoted cell, write each quote twice: "a ""b"" c".'
        raise InputError(
            Problem(cause, source.origin, error.args[1]), remedy, code="invalid-syntax"
        ) from error


def _whole_rows(source: Source, dialect: Dialect, header: grid.Row) -> Iterator[grid.Row]:
    width, named = len(header[1]), grid.extent(header[1])
    ragged: list[Problem] = []
    for line, cells in dialect.rows(source.text, strict=True):
        if line <= header[0]:
            continue
        if len(cells) == width:
            yield line, cells
        elif not grid.extent(cells) or _ASIDE.match(cells[0]):
            continue
        elif len(cells) >= named and grid.extent(cells) <= width:
            yield line, (cells + [""] * width)[:width]
        elif len(ragged) < _MOST_RAGGED:
            cause = f"has {len(cells)} cells, but the header on line {header[0]} has {width}"
            ragged.append(Problem(cause, source.origin, line))
    if ragged:
        remedy = f"Give each row a cell for every column; quote cells with {dialect.delimiter!r}."
        raise InputError(ragged, remedy, code="ragged-rows")


READER = Reader("CSV", _recognises, _read)
