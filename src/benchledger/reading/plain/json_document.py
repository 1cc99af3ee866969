"""Reads one JSON document, with its rows at the top, under a key, grouped, or keyed by item."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Some, note, some
from benchledger.core.text import some_of
from benchledger.reading.plain import nested, records
from benchledger.reading.plain.finish import EXPORT_SAMPLES, NoRowsError, finish, sheet_of
from benchledger.reading.stops import Choice, UndeclaredError, several_tables
from benchledger.trials import limits, spellings
from benchledger.trials.readers import Reader, Source, parse_json
from benchledger.trials.sheet import Sheet

Rows = list[dict[str, Any]]
Place = tuple[str, ...]
"""The keys that lead to a value."""
Tables = dict[Place, Rows]


class _RowsOfSystems(Rows):
    """Several systems' rows on the same items, with the column `arm`."""


class _OnlyListsError(UndeclaredError, NoRowsError):
    """Inside a folder, such a file is passed over like any other that holds no table."""


_USUAL_KEYS = {"results", "rows", "samples", "items", "trials", "records", "data", "examples"}
_ITEM_KEYS = {"questions", "cases", "tasks", "tests", "queries", "instances", "details"}
_ID_KEYS = {"item", "id"}
_STATISTICS = {*spellings.STATISTICS, "stddev", "stderr", "n", "total"}
_NAME_KEYS = ("name", "model", "system", "arm")
_PER_ITEM = re.compile(r"per[_-]?(?:instance|item|task|sample|question|example|query)", re.I)
_FEWEST_VERDICTS = 5
_MOST_STATED = 200
_DEEPEST_STATED = 3
_BETWEEN_OBJECTS = re.compile(r"\n\}(?=\s*\n\{)")
# Also behind a comment or a code fence, so that the error speaks of JSON and not of CSV.
_MEANT_AS_JSON = re.compile(r"(?:\s*+(?://|```|#).*+)*+\s*+(?:\{|\[\s*\{)")


@note
def table_chosen(file: str, table: str, others: Some) -> str:
    return f"{file}: read the rows under {table!r}, not {others}. Choose with --rows."


def _recognises(source: Source) -> bool:
    return source.opens_as_json or _MEANT_AS_JSON.match(source.head) is not None


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    document = parse_json(_as_one_document(source.text), records.SPELLING_DECODER, source.origin)
    return [finish(_sheet(document, source)[0])]


def with_records(source: Source) -> tuple[Sheet, Sequence[nested.Row]]:
    """The rows for a query. An object is one row if it holds no one table, or `--rows` is `.`."""
    document = parse_json(_as_one_document(source.text), records.TYPED_DECODER, source.origin)
    if isinstance(document, dict):
        tables = _tables(document, (), source.origin)
        if source.table == "." or not (source.table or (tables and _likeliest(tables) is not None)):
            return nested.with_rows(
                sheet_of(source, "json", pl.DataFrame()), [document], [1], "", None
            )
    return _sheet(document, source)


def _sheet(document: Any, source: Source) -> tuple[Sheet, Sequence[nested.Row]]:
    wanted, is_nested, inner = (source.table or "").partition(nested.EACH)
    if is_nested:
        rows, path, notes = _outer_rows(document, wanted.strip("."), source), wanted, list[str]()
    else:
        rows, path, notes = _chosen_table(document, source)
    stated = dict(islice(_stated(document, (), path or "."), _MOST_STATED))
    sheet = replace(sheet_of(source, "json", pl.DataFrame(), notes), stated=stated)
    table = f"{path.strip('.')}{nested.EACH}."
    sheet, found = nested.with_rows(sheet, rows, range(1, len(rows) + 1), table, inner)
    if not is_nested:
        return sheet, found
    around = {name: value for name, value in stated.items() if name not in sheet.rows.columns}
    columns = (pl.lit(value).alias(name) for name, value in around.items())
    inherited = sheet.inherited | around.keys()
    return replace(sheet, rows=sheet.rows.with_columns(columns), inherited=inherited), found


def _outer_rows(document: Any, dotted: str, source: Source) -> Rows:
    """The entries of the first list in a path such as `a[].b[]`."""
    value = nested.value_at(document, dotted)
    if isinstance(value, list) and value:
        column = dotted.rpartition(".")[2] or "value"
        return [each if isinstance(each, dict) else {column: each} for each in value]
    if rows := _named_table(document, dotted, source.origin):
        return rows
    if isinstance(value, dict) and value:
        return [{"id": k, **(v if isinstance(v, dict) else {"value": v})} for k, v in value.items()]
    return _chosen_table(document, source)[0]


def _stated(value: Any, place: Place, table: str) -> Iterator[tuple[str, str]]:
    """The single values that stand outside the table, and a panel's list of names."""
    if _dotted(place) == table or len(place) > _DEEPEST_STATED:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _stated(inner, (*place, key), table)
    elif isinstance(value, list):
        if 0 < len(value) <= _MOST_STATED and all(isinstance(each, str) for each in value):
            yield _dotted(place), " | ".join(sorted(value))
    elif text := records.cell_text(value):
        yield _dotted(place), text


def _chosen_table(document: Any, source: Source) -> tuple[Rows, str, list[str]]:
    """The rows of the table to read, its path, and a note on any tables that were passed over."""
    if source.table and (rows := _named_table(document, source.table, source.origin)):
        return rows, source.table, []
    if not (tables := _tables(document, (), source.origin)):
        if lists := dict(_lists_of_numbers(document, ())):
            raise _only_lists(lists, source)
        cause = "holds no rows of results, only single values or aggregates"
        raise NoRowsError(Problem(cause, source.origin), EXPORT_SAMPLES, code="no-rows")
    if source.table or (path := _likeliest(tables)) is None:
        raise several_tables(source, {_dotted(path): len(each) for path, each in tables.items()})
    others = some(repr(_dotted(each)) for each in tables if each != path)
    notes: list[str] = [table_chosen(source.origin, _dotted(path), others)] if others.count else []
    return tables[path], _dotted(path), notes


def _lists_of_numbers(value: Any, place: Place) -> Iterator[tuple[Place, list[Any]]]:
    """Find the lists of numbers that are long enough to be samples."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lists_of_numbers(inner, (*place, key))
    elif _is_samples(value) and len(value) >= _FEWEST_VERDICTS:
        yield place, value


def _is_samples(value: Any) -> bool:
    filled = [each for each in value if each is not None] if isinstance(value, list) else []
    # A stray "N/A" is then unmeasured, and other text a bad cell, as in any table.
    is_flat = not any(isinstance(each, dict | list) for each in filled)
    return is_flat and 2 * sum(map(records.is_score, filled)) > len(filled)


def _only_lists(lists: dict[Place, list[Any]], source: Source) -> InputError:
    """The stop for a file of bare lists, which could as well be seeds or a training curve."""
    first = max(lists, key=lambda place: len(lists[place]))
    beside = [place for place in lists if place[:-1] == first[:-1]]
    are_columns = len(beside) > 1 and len({len(lists[place]) for place in beside}) == 1
    under = f", under {some_of(repr(_dotted(place)) for place in lists)}" if first else ""
    rows = _dotted(first[:-1] if are_columns else first)
    return _OnlyListsError(
        Problem(f"holds no rows of results, only numbers in a list{under}", source.origin),
        [Choice("If they are samples of one fixed workload", {"rows": rows, "unit": "trial"})],
        code="only-lists",
    )


def _as_samples(value: Any, name: str) -> Rows:
    """Read a list of numbers as a column, or equally long lists as several."""
    fields = value if isinstance(value, dict) else {name: value}
    lists = {key: each for key, each in fields.items() if _is_samples(each)}
    if len(set(map(len, lists.values()))) != 1:
        return []
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _as_one_document(text: str) -> str:
    """Join indented objects that follow one another, as jq prints them, into a list."""
    if not text.lstrip().startswith("{"):
        return text
    joined, gaps = _BETWEEN_OBJECTS.subn("\n},", text)
    return f"[{joined}]" if gaps else text


def _dotted(path: Place) -> str:
    return ".".join(path) or "."


def _likeliest(tables: Tables) -> Place | None:
    """Choose the only table of systems, or else the one under a key such as `results`."""
    paths = [path for path, rows in tables.items() if isinstance(rows, _RowsOfSystems)]
    paths, depth = paths or list(tables), 0
    while len(paths) > 1:
        keys = {path[depth] for path in paths}
        # `detailed_results` is as good a name as `summary_results`, unless it is the longest too.
        longest = max(paths, key=lambda path: len(tables[path]))[depth]
        noun = longest.lower().rpartition("_")[2]
        is_apt = _PER_ITEM.match(longest) or noun in _USUAL_KEYS | _ITEM_KEYS
        usual = {key for key in keys if key.lower() in _USUAL_KEYS}
        keys = usual or ({longest} if is_apt else keys)
        if len(keys) > 1:
            return None
        paths = [path for path in paths if path[depth] in keys]
        depth += 1
    return paths[0]


def _named_table(value: Any, dotted: str, origin: str) -> Rows:
    """The rows that `--rows` names. A list's entry goes by its name or its place, from 0."""
    key = "value"
    while dotted not in ("", "."):
        entries = _entries(value)
        keys = [key for key in entries if f"{dotted}.".startswith(f"{key}.")]
        if not keys:
            return []
        key = max(keys, key=len)  # A key may have dots of its own.
        value, dotted = entries[key], dotted[len(key) + 1 :]
    tables = _tables(value, (), origin)
    if not tables:
        return _as_samples(value, "time" if key == "times" else key)  # As a column, it is a count.
    path = _likeliest(tables)
    return [] if path is None else tables[path]


def _entries(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(place): each for place, each in enumerate(value)} | _by_name(value)
    return value if isinstance(value, dict) else {}


def _by_name(values: list[Any]) -> dict[str, Any]:
    """A list's objects by their names, if each has one of its own."""
    for key in _NAME_KEYS:
        named = {v[key]: v for v in values if isinstance(v, dict) and isinstance(v.get(key), str)}
        if len(named) == len(values):
            return named
    return {}


def _tables(value: Any, path: Place, origin: str) -> Tables:
    """Every table at or under `value`. Those with the same columns side by side are one."""
    if len(path) > limits.MAX_DEPTH:
        raise limits.too_deep(origin)
    if isinstance(value, list):
        return _in_list(value, path, origin)
    if not isinstance(value, dict) or not value:
        return {}
    if rows := _by_column(value):
        return {path: rows}
    if not path and _is_verdict_by_item(value):
        return {path: [{"id": key, "value": verdict} for key, verdict in value.items()]}
    if _is_keyed_by_item(value):
        return {path: [row for key, own in value.items() for row in _labelled([own], "id", key)]}
    found = {key: _tables(inner, (*path, key), origin) for key, inner in value.items()}
    if tables := _side_by_side(found, path, "group"):
        return tables
    return {path: [value]} if not path and len(value) > 1 and "item" in value else {}


def _side_by_side(found: dict[str, Tables], path: Place, label: str) -> Tables:
    tables = {place: rows for each in found.values() for place, rows in each.items()}
    # Each key's likeliest table stands for it, so that a summary beside it does no harm.
    likeliest = {key: _likeliest(each) for key, each in found.items() if each}
    parts = {key: tables[place] for key, place in likeliest.items() if place}
    has_systems = any(isinstance(rows, _RowsOfSystems) for rows in parts.values())
    if has_systems or len(parts) < max(2, len(likeliest)):
        return tables
    if not _alike(rows[0] for rows in parts.values()):
        return tables
    return {path: [row for key, rows in parts.items() for row in _labelled(rows, label, key)]}


def _in_list(values: list[Any], path: Place, origin: str) -> Tables:
    is_row = [isinstance(value, dict) for value in values]
    if not values or 2 * sum(is_row) < len(values):
        return {}
    if not all(is_row):
        place = f"{origin}, row {is_row.index(False) + 1}"
        raise InputError(
            Problem("is not an object, as the other rows are", place),
            EXPORT_SAMPLES,
            code="row-not-an-object",
        )
    return _of_named_entries(values, path, origin) or {path: values}


def _of_named_entries(values: Rows, path: Place, origin: str) -> Tables:
    """The tables of a leaderboard, whose entries are systems with their own items."""
    if _names_an_id(values[0]) or not (named := _by_name(values)):
        return {}
    # An entry with a score of its own may be a trial, unless it says that it has the items.
    is_scored = any(map(records.is_score, values[0].values()))
    found = {
        name: {
            place: rows
            for key, inner in entry.items()
            if _PER_ITEM.match(key) or (not is_scored and key.lower() in _USUAL_KEYS)
            for place, rows in _tables(inner, (*path, name, key), origin).items()
        }
        for name, entry in named.items()
    }
    tables = {place: rows for each in found.values() for place, rows in each.items()}
    if not tables or any(isinstance(rows, _RowsOfSystems) for rows in tables.values()):
        return tables
    first, *others = (set(map(_id_of, rows)) - {None} for rows in tables.values())
    if not any(first & ids for ids in others):
        return _side_by_side(found, path, "group")
    joined = _side_by_side(found, path, "arm")
    return {path: _RowsOfSystems(joined[path])} if path in joined else joined


def _id_of(row: dict[str, Any]) -> str | None:
    return next((str(value) for key, value in row.items() if _names_an_id([key])), None)


def _alike(objects: Iterable[dict[str, Any]]) -> bool:
    """Whether each object shares at least half of its keys with the first."""
    first, *others = (set(row) for row in objects)
    return all(2 * len(first & keys) >= max(min(len(first), len(keys)), 1) for keys in others)


def _is_verdict_by_item(value: dict[str, Any]) -> bool:
    """Whether it is like `{"q1": true, ...}`. Ids have digits, which settings seldom do."""
    are_verdicts = all(each in (True, False, "0", "1") for each in value.values())
    numbered = (key for key in value if re.search(r"\d", key))
    return are_verdicts and len(value) >= _FEWEST_VERDICTS and 2 * len(list(numbered)) > len(value)


def _is_keyed_by_item(value: dict[str, Any]) -> bool:
    inner = list(value.values())
    if len(inner) < 2 or not all(isinstance(row, dict) for row in inner):
        return False
    if inner[0].keys() <= _STATISTICS and "mean" in inner[0]:
        return False
    holds_rows = any(
        key.lower() in _USUAL_KEYS and isinstance(field, list | dict)
        for key, field in (*value.items(), *inner[0].items())
    )
    has_values = any(not isinstance(field, list | dict) for field in inner[0].values())
    nested_values = not has_values and len(inner) > len(inner[0])
    return not holds_rows and (has_values or nested_values) and _mostly_alike(inner)


def _mostly_alike(rows: Rows) -> bool:
    """Whether most rows have similar keys. An errored item may hold only its error."""
    middle = sorted(rows, key=len)[len(rows) // 2]
    return 2 * sum(_alike([middle, row]) for row in rows) > len(rows)


def _labelled(rows: Rows, name: str, key: str) -> Rows:
    """Add the key as a column. A different field of that name becomes `row.NAME`."""
    return [
        {name: key, **row}
        if row.get(name, key) == key
        else {**row, name: key, f"row.{name}": row[name]}
        for row in rows
    ]


def _by_column(value: dict[str, Any]) -> Rows:
    """Read the column layouts in which data frames write themselves."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and data and isinstance(data[0], list):
        return [dict(zip(names, row, strict=True)) for row in data]
    columns = [_as_column(inner) for inner in value.values()]
    if len(columns) < 2 or not columns[0] or any(c.keys() != columns[0].keys() for c in columns):
        return []
    if all(isinstance(inner, list) for inner in value.values()) and not _names_an_id(value):
        return []
    return [dict(zip(value, (c[row] for c in columns), strict=True)) for row in columns[0]]


def _names_an_id(names: Iterable[str]) -> bool:
    return any(name.lower().rpartition("_")[2] in _ID_KEYS for name in names)


def _as_column(value: Any) -> dict[str, Any]:
    """Scalars by row number; empty for anything else."""
    if isinstance(value, list) and not any(isinstance(cell, dict) for cell in value):
        return {str(row): cell for row, cell in enumerate(value)}
    if not isinstance(value, dict) or not all(key.isdigit() for key in value):
        return {}
    return {} if any(isinstance(cell, dict | list) for cell in value.values()) else value


READER = Reader("JSON", _recognises, _read)
