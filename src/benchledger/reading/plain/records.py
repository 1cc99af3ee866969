"""Turns objects into columns of text, for JSON, JSON Lines and lists of dicts."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time
from itertools import chain
from operator import methodcaller
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.reading.plain.finish import EXPORT_SAMPLES
from benchledger.trials import limits, spellings
from benchledger.trials.columns import LINE

# An object with more keys than this is a look-up table or a transcript, not a set of columns.
MOST_NESTED_KEYS = 500
_CONTAINERS = (dict, list, tuple, set)
_NAME_KEYS = ("name", "metric", "metric_name", "key", "scorer", "evaluator", "criterion")
_VALUE_KEYS = ("score", "value", "mean", "passed", "pass", "success")
_NUMBER = re.compile(r"-?[\d.]+(?:e[+-]?\d+)?", re.I)
_VERDICTS = (*spellings.TRUE, *spellings.FALSE)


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


def frame_of(rows: Sequence[Mapping[Any, Any]], lines: Sequence[int], origin: str) -> pl.DataFrame:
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
    rows: Sequence[Mapping[Any, Any]], prefix: str, depth: int, origin: str
) -> Iterator[tuple[str, list[Any]]]:
    if depth > limits.MAX_DEPTH:
        raise limits.too_deep(origin)
    keys = dict.fromkeys(chain.from_iterable(rows))
    if depth and len(keys) > MOST_NESTED_KEYS:
        return
    limits.check_shape(len(rows), len(keys), origin)
    for key in keys:
        values = [row.get(key) for row in rows]
        if list in map(type, values):
            # Lists of name and value become objects, if the rows share the same few names.
            named = [by_name(value) or {} for value in values]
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


def by_name(value: Any) -> dict[str, Any] | None:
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
        return bool(_NUMBER.fullmatch(value)) or value.lower() in _VERDICTS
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
    if isinstance(value, (float, datetime)) and value != value:  # NaN, or pandas' NaT.
        return None
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime) and value.timetz() == time():
        return value.date().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, _CONTAINERS):
        return str(value) if value else None
    if getattr(value, "ndim", None) == 0:
        return cell_text(value.item())
    return str(value)
