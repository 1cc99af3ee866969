"""Describes columns by their values, and accounts for what became of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

import polars as pl

from benchledger.core.reading import ColumnReading, InputReading
from benchledger.core.units import SIZE, TIME, parse_unit
from benchledger.reading import names
from benchledger.reading.inputs import ArmSheet, Use
from benchledger.reading.names import Meaning, Measure
from benchledger.spec.experiment import Experiment
from benchledger.trials import cells, spellings
from benchledger.trials.columns import (
    CACHED,
    FINISH_REASON,
    ITEM,
    ITEM_HASH,
    LINE,
    MODEL,
    REASON,
    RETRIES,
    STATUS,
)
from benchledger.trials.sheet import Sheet
from benchledger.trials.status import error_columns

SomeSheet = TypeVar("SomeSheet", bound=Sheet)

OF_THE_TRIAL = (STATUS, REASON, CACHED, FINISH_REASON, RETRIES)
"""Columns that say how a trial went, and are never metrics."""

_SAMPLE = 2000
_MOST_LABELS = 12
_TOP_GRADE = 10
_FEWEST_ROWS = 3
_FEWEST_COUNTED = 5
_DATE = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?$"
_EPOCH_SECONDS = (1e9, 4e9)
_GRADES = rf"^(?:(?:{'|'.join((*spellings.PASSED, *spellings.FAILED))}|wrong)$|[✅✓✔❌✗✘])"
_MOST_SHOWN = 40


class Kind(StrEnum):
    EMPTY = "empty"
    CONSTANT = "constant"
    FLAG = "true or false"
    SHARE = "0 to 1"
    GRADE = "small numbers"
    NUMBER = "numbers"
    COUNTER = "row numbers"
    TIMESTAMP = "timestamps"
    LABEL = "labels"
    TEXT = "text"


NUMERIC = (Kind.FLAG, Kind.SHARE, Kind.GRADE, Kind.NUMBER)


@dataclass(frozen=True)
class Column:
    """What the values of a column show, over all the sheets that have it."""

    name: str
    kind: Kind
    values: tuple[str, ...]
    """Its commonest values, most common first."""
    differs_by_arm: bool | None
    """Whether an item's value depends on the arm, as an outcome's does. None with one arm."""


def sampled(sheets: Sequence[SomeSheet]) -> list[SomeSheet]:
    """Large sheets cut down to the same few thousand items, with all the rows of each."""
    if all(sheet.rows.height <= _SAMPLE for sheet in sheets):
        return list(sheets)
    rows = [sheet.rows.gather_every(1 + sheet.rows.height // _SAMPLE) for sheet in sheets]
    if all(ITEM in part.columns and part[ITEM].dtype == pl.String for part in rows):
        items = pl.concat(part[ITEM] for part in rows).implode()
        rows = [sheet.rows.filter(pl.col(ITEM).is_in(items)) for sheet in sheets]
    return [replace(sheet, rows=part) for sheet, part in zip(sheets, rows, strict=True)]


def describe(sheets: Sequence[Sheet], headers: Iterable[str]) -> list[Column]:
    listed = list(headers)
    samples = sampled(sheets) if listed else []
    return [_described(sheets, samples, header) for header in listed]


def _described(sheets: Sequence[Sheet], samples: Sequence[Sheet], name: str) -> Column:
    holders = [(s, header) for s in samples if (header := cells.find_column(s, name))]
    if not holders:
        return Column(name, Kind.EMPTY, (), None)
    texts = pl.concat(spelt_alike(*holder) for holder in holders).drop_nulls()
    counted = texts.to_frame("value").group_by("value", maintain_order=True).len()
    common = counted.sort("len", descending=True, maintain_order=True)["value"].head(_MOST_LABELS)
    parsed = [cells.numbers(*holder) for holder in holders if holder[0].rows[holder[1]].count()]
    numbers = [each.drop_nulls().drop_nans() for each in parsed if each is not None]
    if texts.is_empty():
        kind = Kind.EMPTY
    elif _is_constant(sheets, name):
        kind = Kind.CONSTANT
    elif numbers and len(numbers) == len(parsed) and not _has_other_words(texts, numbers):
        kind = _kind_of_numbers(numbers)
    elif texts.str.contains(_DATE).all():
        kind = Kind.TIMESTAMP
    else:
        is_few = counted.height <= min(_MOST_LABELS, max(2, len(texts) // 2))
        kind = Kind.LABEL if is_few else Kind.TEXT
    return Column(name, kind, tuple(common), _differs_by_arm(holders))


def _has_other_words(texts: pl.Series, numbers: Sequence[pl.Series]) -> bool:
    """Whether it holds words such as `passed` beside others that stand for no number."""
    scored = texts.filter(~texts.str.to_lowercase().is_in(spellings.UNMEASURED))
    return sum(map(len, numbers)) < len(scored) and not texts.str.contains(r"^\W*\d").any()


def _is_constant(sheets: Sequence[Sheet], name: str) -> bool:
    """Whether each file has one value throughout. Files of a row or two must also agree."""
    columns = [
        s.rows[h].drop_nulls().cast(pl.String) for s in sheets if (h := cells.find_column(s, name))
    ]
    if all(sheet.rows.height < _FEWEST_ROWS for sheet in sheets):
        columns = [pl.concat(columns)]
    return all(map(cells.is_constant, columns)) and any(len(column) > 1 for column in columns)


def _kind_of_numbers(columns: Sequence[pl.Series]) -> Kind:
    values = pl.concat(columns)
    if values.is_in([0.0, 1.0]).all():
        return Kind.FLAG
    if all(_counts_rows(column) for column in columns):
        return Kind.COUNTER
    low, high = _EPOCH_SECONDS
    if any(values.is_between(low * scale, high * scale).all() for scale in (1, 1e3, 1e6, 1e9)):
        return Kind.TIMESTAMP
    if values.is_between(0, 1).all():
        return Kind.SHARE
    return Kind.GRADE if values.abs().is_between(0, _TOP_GRADE).all() else Kind.NUMBER


def _counts_rows(column: pl.Series) -> bool:
    return len(column) >= _FEWEST_COUNTED and (column.diff().drop_nulls() == 1).all()


def _differs_by_arm(holders: Sequence[tuple[Sheet, str]]) -> bool | None:
    if len({sheet.arm for sheet, _ in holders}) < 2 or any(ITEM not in s.rows for s, _ in holders):
        return None
    pairs = (pl.DataFrame({ITEM: s.rows[ITEM], "value": spelt_alike(s, h)}) for s, h in holders)
    return pl.concat(pairs).unique()[ITEM].is_duplicated().any()


def spelt_alike(sheet: Sheet, header: str) -> pl.Series:
    """A column's text, with `2.0` as `2` and `True` as `true`, however a program wrote them."""
    return cells.as_tag(cells.texts(sheet, header).str.replace(r"^(-?\d+)\.0+$", "$1"))


def holds_numbers(sheet: Sheet, header: str) -> bool:
    column = sheet.rows.select(header)
    for rows in (column.head(_SAMPLE), column.drop_nulls().head(_SAMPLE)):
        if cells.numbers(replace(sheet, rows=rows), header) is not None:
            return True
    return False


def values_of(sheets: Sequence[Sheet], name: str) -> list[pl.Series]:
    """Each sheet's numbers in a column, without its empty and bad cells."""
    columns = (cells.numbers(s, c) for s in sheets if (c := cells.find_column(s, name)))
    return [column.drop_nulls().drop_nans() for column in columns if column is not None]


def meaning_in(sheets: Sequence[ArmSheet], name: str) -> Meaning:
    """What is certain of a column: from a reader or a flag, a stated unit, or its name."""
    named = names.meaning(name)
    for sheet in sheets:
        header = cells.find_column(sheet, name) or name
        if hint := sheet.metrics.get(header):
            measure = Measure.COST if hint.incidental else Measure.SCORE
            return Meaning(measure, hint.better or named.better, hint.unit)
        if header in sheet.meanings:
            return sheet.meanings[header]
        if stated := sheet.units.get(header):
            return _with_unit(named, name, stated)
    return named


def _with_unit(named: Meaning, name: str, stated: str) -> Meaning:
    """A time or a size under a name that says nothing, such as `value`, is a cost."""
    unit = parse_unit(stated)
    is_cost = unit.per is None and unit.measures in (TIME, SIZE)
    is_time = is_cost and unit.measures == TIME
    if names.folded(name) not in UNNAMED:
        return replace(named, unit=unit.symbol if is_cost else stated, is_time=is_time)
    if is_cost:
        return Meaning(Measure.COST, "lower", unit.symbol, is_time=is_time)
    return Meaning(Measure.SPEED, "higher", stated) if unit.per == TIME else named


UNNAMED = ("value", "score", "result", "mean", "median", "measurement")
"""Headers that leave it to a unit to say what is measured."""


def with_grades(sheets: Sequence[ArmSheet]) -> list[ArmSheet]:
    """Mark the columns that hold pass and fail. Unlike true and false, they say which is better."""
    headers = dict.fromkeys(h for s in sheets if not s.metrics for h in s.unused_headers())
    graded = {
        header: names.meaning("passed")
        for header in headers
        if not names.meaning(header).better
        and all(_holds_grades(s, header) for s in sheets if header in s.rows.columns)
    }
    return [replace(sheet, meanings={**graded, **sheet.meanings}) for sheet in sheets]


def _holds_grades(sheet: Sheet, header: str) -> bool:
    texts = sheet.rows[header].head(_SAMPLE).cast(pl.String).drop_nulls().str.to_lowercase()
    excuses = (*spellings.UNMEASURED, *spellings.ERRORED, *spellings.SKIPPED)
    grades = texts.filter(~texts.is_in(excuses)).str.strip_chars().str.contains(_GRADES)
    return not grades.is_empty() and grades.all()


def table_of_columns(sheet: Sheet) -> str:
    """The sheet's columns, each with its kind and a few values, for a message."""
    spelt = sheet.headers if isinstance(sheet, ArmSheet) else {}
    headers = [h for h in spelt or sheet.rows.columns if h != LINE and h in sheet.rows.columns]
    rows = [
        (spelt.get(column.name, column.name), column.kind.value, _some_values(column.values))
        for column in describe([sheet], headers[:_MOST_SHOWN])
    ]
    for path, found in list(sheet.nested.items())[:_MOST_LABELS]:
        rows.append((path, f"lists of {found.per_row:,.0f}", _some_values(found.fields)))
    widths = [max((len(row[at]) for row in rows), default=0) for at in (0, 1)]
    lines = [f"  {name:{widths[0]}}  {kind:{widths[1]}}  {values}" for name, kind, values in rows]
    if len(headers) > _MOST_SHOWN:
        lines.append(f"  ... and {len(headers) - _MOST_SHOWN:,} more")
    return "\n".join([f"The columns of {sheet.origin}:", *(line.rstrip() for line in lines)])


def _some_values(values: Sequence[str]) -> str:
    shown = (" ".join(value.split()) for value in values[:3])
    listed = [text if len(text) <= 20 else f"{text[:17]}..." for text in shown]
    return ", ".join([*listed, "..."] if len(values) > 3 else listed)


def reading_of(sheets: Sequence[ArmSheet], experiment: Experiment) -> tuple[InputReading, ...]:
    """Every column of every input, and what became of it."""
    return tuple(_reading(sheet, experiment) for sheet in sheets)


def _reading(sheet: ArmSheet, experiment: Experiment) -> InputReading:
    named: list[tuple[Iterable[str], Use]] = [
        ([MODEL], Use("condition", "of the system")),
        ([ITEM_HASH], Use("condition", "each item's content")),
        (filter(names.is_repeat, sheet.headers), Use("repeat")),
        ([*OF_THE_TRIAL, *error_columns(sheet)], Use("status")),
        (experiment.kept_tags, Use("tag")),
    ]
    uses = {cells.find_column(sheet, name): use for listed, use in named for name in listed}
    uses |= {ITEM: Use("item")} if sheet.metrics else {}
    uses.update(sheet.uses)
    for name, metric in experiment.metrics.items():
        better = f"{metric.direction} is better" if metric.direction else "no direction"
        detail = f"{better}, in {metric.unit}" if metric.unit else better
        for column in metric.columns(name):
            header = cells.find_column(sheet, column)
            if not metric.formula:
                uses[header] = Use("metric", detail)
            elif column not in experiment.metrics:
                uses[header] = Use("metric", f"in the formula of {name}")
    columns = [
        ColumnReading(name=spelt, role=use.role, detail=use.detail)
        for header, spelt in sheet.headers.items()
        for use in [uses.get(header) or Use("not compared", _content(sheet, header))]
    ]
    columns += [ColumnReading(name=name, role="not compared") for name in sheet.left_out]
    columns += [
        ColumnReading(name=name, role=use.role, detail=use.detail)
        for name, use in sheet.uses.items()
        if name in sheet.stated and name not in sheet.headers
    ]
    return InputReading(
        input=sheet.origin,
        arm=sheet.arm,
        format=sheet.format,
        rows=sheet.rows.height,
        rows_in=sheet.facts.rows_in,
        item=", ".join(
            sheet.headers[h] for h in sheet.headers if h in uses and uses[h].role == "item"
        )
        or None,
        columns=tuple(columns),
    )


def _content(sheet: ArmSheet, header: str) -> str:
    if header not in sheet.rows.columns or not sheet.rows[header].count():
        return "empty"
    return "numbers" if holds_numbers(sheet, header) else "text"
