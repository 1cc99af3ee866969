"""The file in which a command writes one row after another: followed, mended and narrowed.

Only such a file can be counted while it grows, or kept in part when its writer dies.
"""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from benchledger.core.files import write_atomically
from benchledger.datasets.items import Naming
from benchledger.ledger.outputs import ARM, TRIAL_FILES, items_of
from benchledger.ledger.spending import Spending
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, LINE
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

Amounts = Counter[tuple[str, str, float]]
"""How many rows give each metric, item and amount."""


def rows_file(out: Path) -> Path | None:
    """`trials.jsonl` or `trials.csv`, or else the only file of either kind."""
    found = [out / name for name in TRIAL_FILES if (out / name).is_file()]
    found = found or [p for kind in ("*.jsonl", "*.csv") for p in out.glob(kind) if p.is_file()]
    return found[0] if len(found) == 1 else None


def is_rows_file(out: Path, sheets: Sequence[Sheet]) -> bool:
    """Whether the sheets are plain rows of that file, and not a harness's own format."""
    files = (rows_file(out),)
    return bool(sheets) and all(
        not (s.metrics or s.is_reshaped) and s.files == files for s in sheets
    )


def drop_torn_row(out: Path) -> None:
    if path := rows_file(out):
        data = path.read_bytes()
        if (end := _end_of_rows(path, data)) < len(data):
            write_atomically(path, data[:end])


def _end_of_rows(path: Path, data: bytes) -> int:
    end = data.rfind(b"\n") + 1
    if path.suffix == ".jsonl":
        return len(data) if _json_row(data[end:]) else end
    quotes = data.count(b'"', 0, end)
    while quotes % 2:  # The line ends inside a quoted cell.
        start = data.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - data.count(b'"', start, end), start
    return end


def _json_row(line: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(row := json.loads(line), dict):
            return row
    return None


def narrowed(
    sheets: Sequence[Sheet],
    items: Collection[str],
    naming: Naming,
    *,
    blind: bool = False,
    is_part: bool = False,
) -> bytes:
    """The file with only the sheets' rows of `items`. `blind` also takes out the column `arm`.

    `is_part` says that the file has rows which the sheets lack.
    """
    path, wanted = sheets[0].files[0], list(items)
    rows = pl.concat(s.rows.filter(items_of(s).is_in(wanted)) for s in sheets).sort(LINE)
    arm = cells.find_column(sheets[0], ARM) if blind else None
    if not (arm or is_part or sheets[0].arm) and len(rows) == len(sheets[0].rows):
        return path.read_bytes()
    if sheets[0].format != "jsonl":
        rows = (
            rows.with_columns(pl.col(ITEM).str.strip_prefix(naming.prefix))
            if naming.prefix
            else rows
        )
        return rows.drop(LINE, *filter(None, [arm])).write_csv().encode()
    lines = Source(path).utf8.splitlines()
    kept = (lines[number - 1] for number in rows[LINE])
    return b"".join((_without(arm, line) if arm else line) + b"\n" for line in kept)


def rows_of(sheet: Sheet) -> list[dict[str, Any]]:
    """Return the sheet's rows as they were written: JSON keeps its types and its nesting."""
    if sheet.format != "jsonl":
        return sheet.rows.drop(LINE).to_dicts()
    lines = Source(sheet.files[0]).utf8.splitlines()
    return [json.loads(lines[number - 1]) for number in sheet.rows[LINE]]


def _without(field: str, line: bytes) -> bytes:
    return json.dumps({k: v for k, v in json.loads(line).items() if k != field}).encode()


class Tail:
    """Counts rows as they are written. The exact sums follow when the command has ended."""

    def __init__(
        self, out: Path, naming: Naming, metrics: Collection[str], copied: Amounts | None = None
    ) -> None:
        """`copied` holds the amounts of a grader's input, which its rows may only repeat."""
        self.rows = 0
        self.items: set[str] = set()
        self.spent: Spending = {}
        self._out = out
        self._id_field = cells.fold(naming.field or ITEM)
        self._prefix = naming.prefix
        self._metrics = metrics
        self._copied = Counter(copied)
        self._path: Path | None = None
        self._offset = 0
        self._header: list[str] | None = None

    def read(self) -> None:
        if (path := rows_file(self._out)) is None:
            return
        if path != self._path:
            self.rows, self.items, self.spent = 0, set(), {}
            self._path, self._offset, self._header = path, 0, None
        with suppress(OSError, csv.Error), path.open("rb") as file:
            file.seek(self._offset)
            data = file.read()
            data = data[: _end_of_rows(path, data)]
            self._offset += len(data)
            for row in self._parsed(path, data):
                self._count(row)

    def _parsed(self, path: Path, data: bytes) -> Iterator[dict[str, Any]]:
        if path.suffix == ".jsonl":
            yield from filter(None, map(_json_row, data.splitlines()))
        elif data:
            text = io.StringIO(data.decode("utf-8-sig", "replace"), newline="")
            reader = csv.DictReader(text, self._header)
            self._header = list(reader.fieldnames or ()) or None
            yield from reader

    def _count(self, row: dict[str, Any]) -> None:
        self.rows += 1
        folded = {cells.fold(str(column)): value for column, value in _flat(row)}
        item = str(row.get(ITEM, folded.get(ITEM, folded.get(self._id_field))))
        self.items.add(item)
        for metric, amount in amounts_in(row, self._metrics).items():
            if self._copied[key := (metric, self._prefix + item, amount)]:
                self._copied[key] -= 1
            else:
                self.spent[metric] = self.spent.get(metric, 0) + amount


def amounts_in(row: dict[str, Any], metrics: Collection[str]) -> Spending:
    """Return what the row says was spent. A cell that is zero or no number is left out."""
    names, amounts = {cells.fold(name): name for name in metrics}, {}
    for column, value in _flat(row):
        if metric := names.get(cells.fold(column)):
            with suppress(TypeError, ValueError, OverflowError):
                if math.isfinite(amount := float(value)) and amount:
                    amounts[metric] = amount
    return amounts


def _flat(row: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
