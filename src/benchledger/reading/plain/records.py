"""Turns objects into columns of text, for JSON, JSON Lines and lists of dicts.

The rows are the objects themselves, or the entries of lists inside them, as in `--rows a[].b[]`.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from itertools import chain
from operator import methodcaller
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.json_values import leaves
from benchledger.core.text import some_of
from benchledger.reading.plain.finish import EXPORT_SAMPLES
from benchledger.trials import limits, spellings
from benchledger.trials.columns import LINE
from benchledger.trials.sheet import NestedList, Sheet

Row = Mapping[str, Any]

EACH = "[]"
SAMPLE_ROWS = 100
_DEEPEST_LIST = 3
# An object with more keys than this is a look-up table or a transcript, not a set of columns.
_MOST_NESTED_KEYS = 500
_CONTAINERS = (dict, list, tuple, set)
_NAME_KEYS = ("name", "metric", "metric_name", "key", "scorer", "evaluator", "criterion")
_VALUE_KEYS = ("score", "value", "mean", "passed", "pass", "success")
_NUMBER = re.compile(r"-?[\d.]+(?:e[+-]?\d+)?", re.I)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} appears twice in one object")
    return found


SPELLING_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str,
    parse_float=methodcaller("removesuffix", ".0"),
    parse_constant=lambda name: None if name == "NaN" else name,
)
"""Keeps numbers as they are spelled, so that the id 3.10 does not become 3.1."""
TYPED_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=lambda _: None)
"""Gives numbers as numbers, for a query that computes with them."""


def require_objects(rows: list[Any], origin: str, lines: Sequence[int] | None = None) -> list[Any]:
    """Return the rows, but refuse the first one that is not an object."""
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            place, line = (origin, lines[index]) if lines else (f"{origin}, row {index + 1}", None)
            problem = Problem("is not an object with named fields", place, line)
            raise InputError(problem, EXPORT_SAMPLES, code="row-not-an-object")
    return rows


def frame_of(rows: Sequence[Row], lines: Sequence[int], origin: str) -> pl.DataFrame:
    """Turn objects into text columns. Nested fields and lists of name and value become `a.b`."""
    columns = {LINE: pl.Series(LINE, lines, dtype=pl.Int64)}
    for name, values in _columns(rows, "", 0, origin):
        if name in columns:
            cause = f"two fields are both called {name!r}"
            raise InputError(Problem(cause, origin), "Rename one of them.", code="duplicate-column")
        columns[name] = _series(values)
        limits.check_shape(len(rows), len(columns), origin)
    return pl.DataFrame(columns).select(pl.exclude(LINE), LINE)


def _columns(
    rows: Sequence[Row], prefix: str, depth: int, origin: str
) -> Iterator[tuple[str, list[Any]]]:
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep(origin)
    keys = dict.fromkeys(chain.from_iterable(rows))
    if depth and len(keys) > _MOST_NESTED_KEYS:
        return
    limits.check_shape(len(rows), len(keys), origin)
    for key in keys:
        values = [row.get(key) for row in rows]
        if list in map(type, values):
            # Lists of name and value become objects, if the rows share the same few names.
            named = [_by_name(value) or {} for value in values]
            if len(set().union(*named)) <= 2 * max(map(len, named)):
                values = [each or value for each, value in zip(named, values, strict=True)]
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {str}:
            yield f"{prefix}{key}", values
        elif not all(issubclass(kind, _CONTAINERS) for kind in kinds):
            yield f"{prefix}{key}", [cell_text(value) for value in values]
        if any(issubclass(kind, dict) for kind in kinds):
            inner = [value if isinstance(value, dict) else {} for value in values]
            yield from _columns(inner, f"{prefix}{key}.", depth + 1, origin)


def _by_name(value: Any) -> dict[str, Any] | None:
    """Turn `[{"name": "f1", "score": 0.5}]` into `{"f1": 0.5}`, and any other value into None."""
    if not (isinstance(value, list) and value and all(isinstance(v, dict) for v in value)):
        return None
    used = set().union(*value)
    name, score = (next((k for k in keys if k in used), "") for keys in (_NAME_KEYS, _VALUE_KEYS))
    named = {entry[name]: entry.get(score) for entry in value if isinstance(entry.get(name), str)}
    return named if score and len(named) == len(value) else None


def is_score(value: Any) -> bool:
    """Whether a JSON value is a number, or a word such as `pass` that stands for one."""
    if isinstance(value, str):
        return bool(_NUMBER.fullmatch(value)) or value.lower() in spellings.VERDICTS
    return isinstance(value, int | float)


def _series(values: list[str | None]) -> pl.Series:
    try:
        return pl.Series(values, dtype=pl.String)
    except (UnicodeEncodeError, TypeError):
        # JavaScript cuts text in the middle of an emoji, leaving half a surrogate pair.
        whole = [text and text.encode(errors="backslashreplace").decode() for text in values]
        return pl.Series(whole, dtype=pl.String)


def cell_text(value: Any) -> str | None:
    """Write a typed value as the text that a CSV file would hold."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if math.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, date):
        if value != value:  # pandas' NaT, a missing date.
            return None
        if isinstance(value, datetime) and value.timetz() == time():
            return value.date().isoformat()
        return value.isoformat()
    if isinstance(value, _CONTAINERS):
        return str(value) if value else None
    if getattr(value, "ndim", None) == 0:
        return cell_text(value.item())
    return str(value)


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
    frame = frame_of(rows, lines, sheet.origin)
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
    rows: list[Row] = []
    row_lines: list[int] = []
    for fields, line, listed in zip(outer, lines, children, strict=True):
        rows += [{**fields, **child} for child in listed]
        row_lines += [line] * len(listed)
    return rows, row_lines, inherited


def value_at(value: Any, dotted: str, keys_of: Callable[[Any], Any] = lambda value: value) -> Any:
    """Return the value under a dotted path of keys, or None. A key may have dots of its own."""
    while dotted:
        if not isinstance(inner := keys_of(value), Mapping):
            return None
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
            if _by_name(values) is None:
                pooled.setdefault(name, []).extend(values)
    found = {}
    for name, values in pooled.items():
        objects = [each for each in values if isinstance(each, Mapping)]
        if not values or not (objects or all(map(is_score, filter(None, values)))):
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
        if isinstance(value, Mapping) and len(value) <= _MOST_NESTED_KEYS:
            yield from _lists(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield f"{prefix}{key}", list(value)
