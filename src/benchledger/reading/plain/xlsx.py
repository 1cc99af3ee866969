"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.reading.plain import grid
from benchledger.reading.plain.finish import finish, sheet_of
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
    _check_archive(source)
    tables: dict[str, Sheet] = {}
    refusals: list[tuple[int, InputError]] = []
    worksheets = dict(_worksheets(source))
    if source.table is not None:
        if source.table not in worksheets:
            raise several_tables(source, {name: len(rows) for name, rows in worksheets.items()})
        return [_table(source, worksheets[source.table])]
    for title, rows in worksheets.items():
        try:
            tables[title] = _table(source, rows)
        except InputError as error:
            refusals.append((len(rows), error))
    scored = {title: sheet for title, sheet in tables.items() if _has_numbers(sheet)} or tables
    longest = max((len(worksheets[title]) for title in scored), default=-1)
    for length, refusal in refusals:
        if length >= longest and (length or not scored):
            raise refusal
    return _choose(source, scored, [title for title, rows in worksheets.items() if rows], own_arms)


def _check_archive(source: Source) -> None:
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        limits.check_archive(archive, source.origin)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (
                m := _UNCALCULATED.search(archive.read(name))
            ):
                cause = f"cell {m[1].decode()} holds a formula that was never calculated"
                remedy = "Open the workbook in a spreadsheet program and save it again."
                raise InputError(Problem(cause, source.origin), remedy, code="invalid-archive")


def _worksheets(source: Source) -> Iterator[tuple[str, list[grid.Row]]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(source.data), read_only=True, data_only=True)
        for worksheet in book.worksheets:
            if worksheet.sheet_state == "visible":
                yield worksheet.title, list(_rows(worksheet, source.origin))


def _rows(worksheet: Any, origin: str) -> Iterator[grid.Row]:
    # Some writers declare a smaller range than they fill.
    worksheet.reset_dimensions()
    widest = 1
    for number, row in enumerate(worksheet.iter_rows(), 1):
        texts = [_shown(cell) for cell in row]
        used = grid.extent(texts)
        widest = max(widest, used)
        limits.check_shape(number, widest, origin)
        if used:
            yield number, texts[:used]


def _shown(cell: Any) -> str:
    """The value, with the two formats that change its meaning: 007 and 85%."""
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
    frame = grid.frame_of(body, grid.column_names(header, source.origin), source.origin)
    notes = grid.title_notes(sample, header, source.origin)
    sheet = sheet_of(source, "xlsx", grid.without_blanks(frame, header), notes)
    # A point shows nothing here: every cell that holds a real number is written with one.
    has_commas = numerals.shown_mark(frame.head(grid.SAMPLE_ROWS)) == ","
    return finish(replace(sheet, decimal_mark="," if has_commas else None))


def _has_numbers(sheet: Sheet) -> bool:
    names = (name for name in sheet.rows.columns if name != LINE)
    return any(cells.numbers(sheet, name) is not None for name in names)


def _choose(
    source: Source, tables: dict[str, Sheet], titles: list[str], own_arms: bool
) -> list[Sheet]:
    """The longest table, or an arm for each worksheet that has its columns."""
    longest = max(tables.values(), key=lambda sheet: sheet.rows.height)
    columns = set(longest.rows.columns)
    alike = [title for title, sheet in tables.items() if set(sheet.rows.columns) == columns]
    read = ", ".join(map(repr, alike))
    if len(alike) > 1 and not own_arms:
        cause = f"has results on several worksheets: {read}"
        remedy = "Give the workbook alone to compare them, or choose one with --rows."
        raise InputError(Problem(cause, source.origin), remedy, code="several-tables")
    others = ", ".join(repr(title) for title in titles if title not in alike)
    notes = (
        (
            Note(
                f"{source.origin}: read the worksheet {read}, not {others}.",
                "worksheet-chosen",
                {"file": source.origin},
            ),
        )
        if others
        else ()
    )
    if len(alike) == 1:
        return [replace(longest, notes=(*longest.notes, *notes))]
    return [
        replace(sheet, origin=f"{sheet.origin} [{title}]", arm=title, notes=(*sheet.notes, *notes))
        for title, sheet in tables.items()
        if title in alike
    ]


READER = Reader("xlsx", _recognises, _read)
