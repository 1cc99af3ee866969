"""Finds rows inside nested lists, as `--rows a[].b[]` names them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.json_values import leaves
from benchledger.core.text import some_of
from benchledger.reading.plain import records
from benchledger.trials import limits
from benchledger.trials.sheet import NestedList, Sheet

EACH = "[]"
SAMPLE_ROWS = 100
_DEEPEST_LIST = 3

Row = Mapping[str, Any]


def with_rows(
    sheet: Sheet, rows: Sequence[Row], path: str | None, lines: Sequence[int] = (), table: str = ""
) -> tuple[Sheet, Sequence[Row]]:
    """Fill a sheet from objects, or from the lists that `path` finds inside them.

    `lines` are the objects' lines in the file, and `table` is their own path in it.
    """
    lines, inherited = lines or range(1, len(rows) + 1), set[str]()
    path = (path or "").removeprefix(EACH).strip(".").removesuffix(EACH)
    for step in path.split(EACH) if path else ():
        rows, lines, inherited = _step_into(step.strip("."), rows, lines, sheet.origin)
    frame = records.frame_of(rows, lines, sheet.origin)
    read = {*frame.columns, *(column.rpartition(".")[0] for column in frame.columns)}
    lists = dict.fromkeys(name for row in rows[:SAMPLE_ROWS] for name, _ in _lists(row))
    return replace(
        sheet,
        rows=frame,
        left_out=tuple(name for name in lists if name not in read),
        nested=lists_in(rows, f"{table}{path}{EACH}." if path else table),
        inherited=frozenset(h for h in frame.columns if {h, h.partition(".")[0]} & inherited),
    ), rows


def _step_into(
    name: str, parents: Sequence[Row], lines: Sequence[int], origin: str
) -> tuple[list[Row], list[int], set[str]]:
    """Return the entries of each parent's list `name`, their lines, and the inherited fields."""
    # A step without a name would enter the rows themselves, and multiply them without end.
    children = [entries(value_at(parent, name), name) for parent in parents if name]
    if not any(children):
        cause = f"has no list {name!r} with anything in it, for --rows"
        lists = some_of(repr(each.removesuffix(EACH)) for each in lists_in(parents))
        remedy = f"The lists at that level are {lists}." if lists else "That level has no list."
        raise InputError(Problem(cause, origin), remedy, code="no-such-rows", path=name)
    own = {key for listed in children for child in listed for key in child}
    outer = [_plain_fields(parent, name, own) for parent in parents]
    inherited = {key for fields in outer for key in fields}
    limits.check_shape(sum(map(len, children)), len(own | inherited), origin)
    owners = [place for place, listed in enumerate(children) for _ in listed]
    rows: list[Row] = [
        {**outer[place], **child} for place, listed in enumerate(children) for child in listed
    ]
    return rows, [lines[place] for place in owners], inherited


def value_at(value: Any, dotted: str, keys_of: Callable[[Any], Any] = lambda value: value) -> Any:
    """Return the value under a dotted path of keys, or None. A key may have dots of its own."""
    while dotted:
        inner = inner if isinstance(inner := keys_of(value), Mapping) else {}
        if not (keys := [key for key in inner if f"{dotted}.".startswith(f"{key}.")]):
            return None
        key = max(keys, key=len)
        value, dotted = inner[key], dotted[len(key) + 1 :]
    return value


def entries(value: Any, name: str) -> list[Row]:
    """Turn a list's entries into rows, or an object's, with its keys in the column `NAME_key`."""
    column = name.rpartition(".")[2] or "value"
    if isinstance(value, Mapping):
        rows = entries(list(value.values()), name)
        return [{f"{column}_key": key, **row} for key, row in zip(value, rows, strict=True)]
    listed = value if isinstance(value, list) else []
    return [each if isinstance(each, Mapping) else {column: each} for each in listed]


def _plain_fields(row: Row, followed: str, taken: set[str]) -> dict[str, Any]:
    """Pick the parent's fields that its rows inherit. A clashing name becomes `parent.NAME`."""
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
    """Find the lists of objects or numbers in the first rows, by the path that `--rows` takes."""
    sample = rows[:SAMPLE_ROWS]
    pooled: dict[str, list[Any]] = {}
    for row in sample:
        for name, values in _lists(row):
            if records.by_name(values) is None:
                pooled.setdefault(name, []).extend(values)
    found = {}
    for name, values in pooled.items():
        objects = [each for each in values if isinstance(each, Mapping)]
        if not values or not (objects or all(map(records.is_score, filter(None, values)))):
            continue
        path, per_row = f"{table}{name}{EACH}", len(values) / len(sample)
        cells = (cell for each in objects[:SAMPLE_ROWS] for cell in leaves(each))
        fields = dict.fromkeys(".".join(at) for at, value in cells if not isinstance(value, list))
        has_verdicts = all(isinstance(each, bool) for each in values)
        found[path] = NestedList(per_row, tuple(fields) or (name.rpartition(".")[2],), has_verdicts)
        if depth < _DEEPEST_LIST:
            for inner, its in lists_in(objects, f"{path}.", depth + 1).items():
                found[inner] = replace(its, per_row=its.per_row * per_row)
    return found


def _lists(row: Row, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in row.items():
        if isinstance(value, Mapping) and len(value) <= records.MOST_NESTED_KEYS:
            yield from _lists(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield f"{prefix}{key}", list(value)
