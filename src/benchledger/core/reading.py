"""Records how each input of `compare` or `import` was read, column by column."""

from collections.abc import Sequence
from typing import Literal

from benchledger.core.record import Record
from benchledger.core.text import some_of

ColumnRole = Literal[
    "item", "arm", "repeat", "metric", "tag", "status", "condition", "not compared"
]


class ColumnReading(Record):
    name: str
    """The column's name as the file spells it."""
    role: ColumnRole
    detail: str | None = None
    """How the column was used, or why it was not."""


class InputReading(Record):
    input: str
    arm: str
    format: str
    rows: int
    rows_in: int | None = None
    """How many rows of the whole input went into `--query`, if one was given."""
    item: str | None
    """The column that names the items. None where the rows are samples of one workload."""
    columns: tuple[ColumnReading, ...]


def in_brief(inputs: Sequence[InputReading]) -> str:
    """Summarise how the input was read, as `Read as csv; item: id; metric: correct.`"""
    parts = []
    for role in ("item", "metric", "condition", "not compared"):
        names = dict.fromkeys(c.name for each in inputs for c in each.columns if c.role == role)
        parts += [f"{role}: {some_of(names, 4)}"] if names else []
    return f"Read as {some_of(dict.fromkeys(each.format for each in inputs))}; {'; '.join(parts)}."
