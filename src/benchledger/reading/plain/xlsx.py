"""Reads Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from benchledger.core.errors import InputError
from benchledger.core.notices import Note
from benchledger.core.text import some_of
from benchledger.reading.plain import grid
from benchledger.reading.plain.finish import finish
from benchledger.reading.plain.records import cell_text
from benchledger.reading.stops import several_tables
from benchledger.trials import cells, limits, numerals
from benchledger.trials.columns import LINE
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def _recognises(source: Source) -> bool:
    return source.data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in source.data


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    """Read the longest table with numbers, or an arm from each worksheet that has its columns."""
    worksheets = _worksheets(source)
    if source.table in worksheets:
        return [_table(source, worksheets[source.table])]
    if source.table is not None:
        raise several_tables(source, {title: len(rows) for title, rows in worksheets.items()})
    tables, refusals = {}, []
    for title, rows in worksheets.items():
        try:
            tables[title] = _table(source, rows)
        except InputError as error:
            refusals.append((len(rows), error))
    tables = {title: sheet for title, sheet in tables.items() if _has_numbers(sheet)} or tables
    for length, refusal in refusals:  # A broken table must not lose silently to a shorter one.
        if all(len(worksheets[title]) <= length for title in tables):
            raise refusal
    columns = set(max(tables.values(), key=lambda sheet: sheet.rows.height).rows.columns)
    alike = {title: sheet for title, sheet in tables.items() if set(sheet.rows.columns) == columns}
    if len(alike) > 1 and not own_arms:
        raise several_tables(source, {title: sheet.rows.height for title, sheet in alike.items()})
    if others := [repr(title) for title, rows in worksheets.items() if rows and title not in alike]:
        message = f"read the worksheet {some_of(map(repr, alike))}, not {some_of(others)}."
        note = Note(f"{source.origin}: {message}", "worksheet-chosen", {"read": [*alike]})
        alike = {title: sheet.with_note(note) for title, sheet in alike.items()}
    if len(alike) == 1:
        return list(alike.values())
    return [replace(s, origin=f"{s.origin} [{title}]", arm=title) for title, s in alike.items()]


def _worksheets(source: Source) -> dict[str, list[grid.Row]]:
    """Load the visible worksheets. Refuse a formula that has no value."""
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        limits.check_archive(archive, source.origin)
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            if found := _UNCALCULATED.search(archive.read(name)):
                cause = f"cell {found[1].decode()} holds a formula that was never calculated"
                remedy = "Open the workbook in a spreadsheet program and save it again."
                raise source.error("invalid-archive", cause, remedy)
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
        visible = (each for each in book.worksheets if each.sheet_state == "visible")
        return {each.title: list(_rows(each, source.origin)) for each in visible}


def _rows(worksheet: Any, origin: str) -> Iterator[grid.Row]:
    worksheet.reset_dimensions()  # Some writers declare a smaller range than they fill.
    widest = 1
    for number, row in enumerate(worksheet.iter_rows(), 1):
        texts = [_shown(cell) for cell in row]
        widest = max(widest, used := grid.extent(texts))
        limits.check_shape(number, widest, origin)
        if used:
            yield number, texts[:used]


def _shown(cell: Any) -> str:
    """Return a cell's text, applying the two formats that change its meaning: 007 and 85%."""
    text = cell_text(cell.value) or ""
    if type(cell.value) not in (int, float):
        return text
    if re.fullmatch("00+", cell.number_format) and text.isdigit():
        return text.zfill(len(cell.number_format))
    return f"{Decimal(text).scaleb(2):f}%" if cell.number_format.endswith("0%") else text


def _table(source: Source, rows: list[grid.Row]) -> Sheet:
    sample = rows[: grid.SAMPLE_ROWS]
    line, _ = grid.find_header(sample, source.origin)
    width = max(len(texts) for _, texts in rows)
    header, *body = [(n, texts + [""] * (width - len(texts))) for n, texts in rows if n >= line]
    frame = grid.frame_of(body, header, source.origin)
    sheet = grid.sheet_of(source, "xlsx", frame, header, sample)
    # A decimal point shows nothing about the locale, since numeric cells always use one.
    has_commas = numerals.shown_mark(sheet.rows.head(grid.SAMPLE_ROWS)) == ","
    return finish(replace(sheet, decimal_mark="," if has_commas else None))


def _has_numbers(sheet: Sheet) -> bool:
    return any(cells.numbers(sheet, h) is not None for h in sheet.rows.columns if h != LINE)


READER = Reader("xlsx", _recognises, _read)
