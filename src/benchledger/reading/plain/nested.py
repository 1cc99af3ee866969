"""Finds rows inside nested lists, as `--rows a[].b[]` names them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.text import some_of
from benchledger.reading.plain import records
from benchledger.trials import limits
from benchledger.trials.sheet import NestedList, Sheet

EACH = "[]"
SAMPLE_ROWS = 100
_DEEPEST_LIST = 3

Row = Mapping[str, Any]


def with_rows(
    sheet: Sheet, rows: Sequence[Row], lines: Sequence[int], table: str, path: str | None
) -> tuple[Sheet, Sequence[Row]]:
    """Fill a sheet from the objects of `table`, or from the lists that `path` finds inside them."""
    inherited: frozenset[str] = frozenset()
    if path := (path or "").removeprefix(EACH).strip("."):
        rows, parents, inherited = _rows_inside(rows, path, sheet.origin)
        lines = [lines[parent] for parent in parents]
        table += f"{path.removesuffix(EACH)}{EACH}."
    frame = records.frame_of(rows, lines, sheet.origin)
    read = {*frame.columns, *(column.rpartition(".")[0] for column in frame.columns)}
    filled = replace(
        sheet,
        rows=frame,
        left_out=tuple(
            dict.fromkeys(
                name
                for row in rows[:SAMPLE_ROWS]
                for name, _ in _lists(row, "")
                if name not in read
            )
        ),
        nested=lists_in(rows, table),
        inherited=frozenset(h for h in frame.columns if {h, h.partition(".")[0]} & inherited),
    )
    return filled, rows


def _rows_inside(
    parents: Sequence[Row], path: str, origin: str
) -> tuple[list[Row], list[int], frozenset[str]]:
    """Follow `path`, such as `tests[]`, from each parent.

    Returns the rows, the index of each one's parent, and the fields that rows inherited.
    """
    rows, sources = list(parents), list(range(len(parents)))
    inherited: frozenset[str] = frozenset()
    for step in path.removesuffix(EACH).split(EACH):
        name = step.strip(".")
        children = [_entries(value_at(row, name), name) for row in rows]
        if not any(children):
            cause = f"has no list {name!r} with anything in it, for --rows"
            lists = some_of(repr(each.removesuffix(EACH)) for each in lists_in(rows))
            remedy = f"The lists at that level are {lists}." if lists else "That level has no list."
            raise InputError(Problem(cause, origin), remedy, code="no-such-rows", path=name)
        own = {key for entries in children for child in entries for key in child}
        outer = [_plain_fields(row, name, own) for row in rows]
        inherited = frozenset(key for fields in outer for key in fields)
        limits.check_shape(sum(map(len, children)), len(own | inherited), origin)
        sources = [at for at, entries in zip(sources, children, strict=True) for _ in entries]
        rows = [
            {**fields, **child}
            for fields, entries in zip(outer, children, strict=True)
            for child in entries
        ]
    return rows, sources, inherited


def value_at(value: Any, dotted: str) -> Any:
    """The value under a dotted path of keys, or None. A key may have dots of its own."""
    while dotted:
        keys = value if isinstance(value, Mapping) else ()
        key = max((k for k in keys if f"{dotted}.".startswith(f"{k}.")), key=len, default=None)
        if key is None:
            return None
        value, dotted = value[key], dotted[len(key) + 1 :]
    return value


def _entries(value: Any, name: str) -> list[Row]:
    """A list's entries as rows, or an object's, with its keys in the column `NAME_key`."""
    column = name.rpartition(".")[2] or "value"
    if isinstance(value, list):
        return [each if isinstance(each, Mapping) else {column: each} for each in value]
    if isinstance(value, Mapping):
        rows = _entries(list(value.values()), name)
        return [{f"{column}_key": key, **row} for key, row in zip(value, rows, strict=True)]
    return []


def _plain_fields(row: Row, followed: str, taken: set[str]) -> dict[str, Any]:
    """What a parent passes on. A field that its rows have too becomes `parent.NAME`."""
    fields = {}
    for key, value in row.items():
        if not isinstance(value, list) and key != followed:
            name = key
            while name in taken or (name != key and name in row):
                name = f"parent.{name}"
            if isinstance(value, Mapping):
                value = _plain_fields(value, followed.removeprefix(f"{key}."), set())
            fields[name] = value
    return fields


def lists_in(rows: Sequence[Row], table: str = "", depth: int = 0) -> dict[str, NestedList]:
    """The lists of objects or numbers inside the first rows, by the path that `--rows` takes."""
    sample = rows[:SAMPLE_ROWS]
    entries: dict[str, list[Any]] = {}
    for row in sample:
        for name, values in _lists(row, ""):
            if records.by_name(values) is None:
                entries.setdefault(name, []).extend(values)
    found = {}
    for name, values in entries.items():
        objects = [each for each in values if isinstance(each, Mapping)]
        if not values or not (objects or all(map(records.is_score, filter(None, values)))):
            continue
        path, per_row = f"{table}{name}{EACH}", len(values) / len(sample)
        fields = Counter(key for each in objects[:SAMPLE_ROWS] for key in _leaves(each))
        has_verdicts = all(isinstance(each, bool) for each in values)
        found[path] = NestedList(per_row, tuple(fields) or (name.rpartition(".")[2],), has_verdicts)
        if depth < _DEEPEST_LIST:
            for inner, its in lists_in(objects, f"{path}.", depth + 1).items():
                found[inner] = replace(its, per_row=its.per_row * per_row)
    return found


def _lists(row: Row, prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in row.items():
        if isinstance(value, Mapping) and len(value) <= records.MOST_NESTED_KEYS:
            yield from _lists(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield f"{prefix}{key}", list(value)


def _leaves(row: Row, prefix: str = "") -> Iterator[str]:
    for key, value in row.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield f"{prefix}{key}"
