"""Writes a query's answer as a table, CSV or JSON, one line at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from benchledger.core.table import Row, Table
from benchledger.core.text import printable, spreadsheet_text
from benchledger.query.sql import Answer, json_value

_ROWS_THAT_SET_WIDTHS = 1000


def table_lines(answer: Answer) -> Iterator[str]:
    """Align the columns by the first rows. A later, wider cell is printed whole."""
    head = list(islice(answer.rows, _ROWS_THAT_SET_WIDTHS))
    numeric = [
        column
        for column, cells in enumerate(zip(*head, strict=True))
        if any(type(json_value(cell)) in (int, float) for cell in cells)
    ]
    table = Table(_table_row(answer.columns), [*map(_table_row, head)], numeric)
    rule = tuple("-" * width for width in table.widths())
    return Table(table.header, [rule, *table.rows], numeric).aligned(map(_table_row, answer.rows))


def csv_lines(answer: Answer) -> Iterator[str]:
    """Write NULL as an empty cell."""
    for row in chain([answer.columns], answer.rows):
        csv.writer(line := io.StringIO()).writerow(map(_csv_cell, row))
        yield line.getvalue().removesuffix("\r\n")


def json_lines(answer: Answer) -> Iterator[str]:
    """Write one array, with an object for each row."""
    pending = "["
    for index, row in enumerate(answer.dicts()):
        yield f"{pending}," if index else pending
        pending = f"  {json.dumps(row)}"
    yield pending
    yield "]"


def _table_row(cells: Iterable[Any]) -> Row:
    texts = (f"{v:.10g}" if isinstance(v, float) else _text(v) for v in map(json_value, cells))
    return tuple(printable(text).replace("\n", "\\n").replace("\t", "\\t") for text in texts)


def _csv_cell(cell: Any) -> str:
    value = json_value(cell)
    if isinstance(value, str):
        return printable(spreadsheet_text(value))
    return "" if value is None else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False)
    return "NULL" if value is None else str(value)
