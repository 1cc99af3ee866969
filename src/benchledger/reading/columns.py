"""Describes columns by their values, and reports what each column was used for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import polars as pl

from benchledger.core.reading import ColumnReading, InputReading
from benchledger.reading import names
from benchledger.reading.names import Meaning, Measure
from benchledger.reading.sheets import ArmSheet, Sheets, Use
from benchledger.spec.experiment import Experiment
from benchledger.trials import cells, spellings
from benchledger.trials.columns import ITEM, ITEM_HASH, MODEL, OF_THE_TRIAL
from benchledger.trials.status import error_columns

SAMPLE = 2000
"""How many rows of a large sheet are enough to tell what a column holds."""

_MOST_LABELS = 12
_MOST_SHOWN = 40
_DATE = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?$"
_PASS_OR_FAIL = rf"^(?:(?:{'|'.join((*spellings.PASSED, *spellings.FAILED))}|wrong)$|[✅✓✔❌✗✘])"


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
"""The kinds that can be measurements, with the likeliest to be a score first."""


@dataclass(frozen=True)
class Column:
    """A summary of one column's values, over all the sheets that have the column."""

    name: str
    kind: Kind
    values: tuple[str, ...]
    """Its commonest values, most common first."""
    differs_by_arm: bool | None
    """Whether an item's value depends on the arm, as an outcome's does. None with one arm."""


def holders(sheets: Sheets, name: str) -> list[tuple[ArmSheet, str]]:
    """Return each sheet that has a column, with the column's header there."""
    return [(sheet, header) for sheet in sheets if (header := cells.find_column(sheet, name))]


def sampled(sheets: Sheets) -> Sheets:
    """Cut large sheets down to the same few thousand items, with all the rows of each."""
    if all(sheet.rows.height <= SAMPLE for sheet in sheets):
        return sheets
    rows = [sheet.rows.gather_every(1 + sheet.rows.height // SAMPLE) for sheet in sheets]
    if all(part.schema.get(ITEM) == pl.String for part in rows):
        items = pl.concat(part[ITEM] for part in rows).implode()
        rows = [sheet.rows.filter(pl.col(ITEM).is_in(items)) for sheet in sheets]
    return [replace(sheet, rows=part) for sheet, part in zip(sheets, rows, strict=True)]


def describe(sheets: Sheets, headers: Iterable[str]) -> list[Column]:
    listed = list(headers)
    samples = sampled(sheets) if listed else []
    return [_described(sheets, holders(samples, name), name) for name in listed]


def _described(sheets: Sheets, samples: Sequence[tuple[ArmSheet, str]], name: str) -> Column:
    spelt = [spelt_alike(*sample) for sample in samples]
    if not any(column.count() for column in spelt):
        return Column(name, Kind.EMPTY, (), None)
    texts = pl.concat(spelt).drop_nulls()
    counts = dict(zip(texts.unique(maintain_order=True), texts.unique_counts(), strict=True))
    common = sorted(counts, key=lambda value: -counts[value])[:_MOST_LABELS]
    numbers = [values_of([sheet], h) for sheet, h in samples if sheet.rows[h].count()]
    if _is_constant(sheets, name):
        kind = Kind.CONSTANT
    elif all(numbers) and not _has_other_words(texts, sum(len(each[0]) for each in numbers)):
        kind = _kind_of_numbers([each[0] for each in numbers])
    elif texts.str.contains(_DATE).all():
        kind = Kind.TIMESTAMP
    else:
        is_few = len(counts) <= min(_MOST_LABELS, max(2, len(texts) // 2))
        kind = Kind.LABEL if is_few else Kind.TEXT
    differs = None
    if len({sheet.arm for sheet, _ in samples}) > 1 and all(ITEM in s.rows for s, _ in samples):
        items = pl.concat(sheet.rows[ITEM].cast(pl.String) for sheet, _ in samples)
        pairs = pl.DataFrame({ITEM: items, "value": pl.concat(spelt)})
        differs = pairs.unique()[ITEM].is_duplicated().any()
    return Column(name, kind, tuple(common), differs)


def _has_other_words(texts: pl.Series, numbers: int) -> bool:
    """Whether a column holds words such as `passed` beside others that stand for no number."""
    filled = (~texts.str.to_lowercase().is_in(spellings.UNMEASURED)).sum()
    return numbers < filled and not texts.str.contains(r"^\W*\d").any()


def _is_constant(sheets: Sheets, name: str) -> bool:
    """Whether each file has one value throughout. Files of a row or two must also agree."""
    columns = [sheet.rows[h].drop_nulls().cast(pl.String) for sheet, h in holders(sheets, name)]
    if all(sheet.rows.height <= 2 for sheet in sheets):
        columns = [pl.concat(columns)]
    return all(map(cells.is_constant, columns)) and any(len(column) > 1 for column in columns)


def _kind_of_numbers(columns: Sequence[pl.Series]) -> Kind:
    values = pl.concat(columns)
    if is_binary(values):
        return Kind.FLAG
    if all(len(column) >= 5 and (column.diff().drop_nulls() == 1).all() for column in columns):
        return Kind.COUNTER
    # Seconds since 1970, or their thousandths, millionths or billionths.
    if any(values.is_between(1e9 * scale, 4e9 * scale).all() for scale in (1, 1e3, 1e6, 1e9)):
        return Kind.TIMESTAMP
    if values.is_between(0, 1).all():
        return Kind.SHARE
    return Kind.GRADE if values.is_between(-10, 10).all() else Kind.NUMBER


def is_binary(values: pl.Series) -> bool:
    return values.is_in([0.0, 1.0]).all()


def has_fractions(values: pl.Series) -> bool:
    return (values % 1 != 0).any()


def spelt_alike(sheet: ArmSheet, header: str) -> pl.Series:
    """A column's text, with `2.0` as `2` and `True` as `true`, however a program wrote them."""
    return cells.as_tag(cells.texts(sheet, header).str.replace(r"^(-?\d+)\.0+$", "$1"))


def holds_numbers(sheet: ArmSheet, header: str) -> bool:
    column = sheet.rows.select(header)
    starts = (column.head(SAMPLE), column.drop_nulls().head(SAMPLE))
    return any(cells.numbers(replace(sheet, rows=rows), header) is not None for rows in starts)


def values_of(sheets: Sheets, name: str) -> list[pl.Series]:
    """Each sheet's numbers in a column, without its empty and bad cells."""
    columns = (cells.numbers(*holder) for holder in holders(sheets, name))
    return [column.drop_nulls().drop_nans() for column in columns if column is not None]


def meaning_in(sheets: Sheets, name: str) -> Meaning:
    """Return what a column measures, from a reader or a flag, a stated unit, or its name."""
    for sheet, header in holders(sheets, name):
        if hint := sheet.metrics.get(header):
            measure = Measure.COST if hint.incidental else Measure.SCORE
            return Meaning(measure, hint.better or names.meaning(name).better, hint.unit)
        if header in sheet.meanings:
            return sheet.meanings[header]
    return names.meaning(name)


def with_grades(sheets: Sheets) -> Sheets:
    """Mark columns of pass and fail as scores. Unlike true and false, they say which is better."""
    excuses = (*spellings.UNMEASURED, *spellings.ERRORED, *spellings.SKIPPED)

    def holds_grades(column: pl.Series) -> bool:
        texts = column.head(SAMPLE).cast(pl.String).drop_nulls().str.to_lowercase()
        grades = texts.filter(~texts.is_in(excuses)).str.strip_chars().str.contains(_PASS_OR_FAIL)
        return not grades.is_empty() and grades.all()

    graded = {
        header: names.meaning("passed")
        for header in {h for sheet in sheets if not sheet.metrics for h in sheet.unused_headers()}
        if not names.meaning(header).better
        and all(holds_grades(sheet.rows[header]) for sheet in sheets if header in sheet.rows)
    }
    return [replace(sheet, meanings={**graded, **sheet.meanings}) for sheet in sheets]


def table_of_columns(sheet: ArmSheet) -> str:
    """List a sheet's columns, each with its kind and a few values, for a message."""
    headers = [header for header in sheet.headers if header in sheet.rows]
    columns = describe([sheet], headers[:_MOST_SHOWN])
    rows = [(sheet.headers[column.name], column.kind.value, column.values) for column in columns]
    for path, found in list(sheet.nested.items())[:_MOST_LABELS]:
        rows.append((path, f"lists of {found.per_row:,.0f}", found.fields))
    widths = [max((len(row[at]) for row in rows), default=0) for at in (0, 1)]
    part = f", in the rows of {sheet.own_arm}" if sheet.own_arm else ""
    lines = [f"The columns of {sheet.origin}{part}:"]
    for name, kind, values in rows:
        shown = [" ".join(value.split()) for value in values[:3]] + (["..."] if values[3:] else [])
        listed = ", ".join(text if len(text) <= 20 else f"{text[:17]}..." for text in shown)
        lines.append(f"  {name:{widths[0]}}  {kind:{widths[1]}}  {listed}".rstrip())
    if len(headers) > _MOST_SHOWN:
        lines.append(f"  ... and {len(headers) - _MOST_SHOWN:,} more")
    return "\n".join(lines)


def reading_of(sheet: ArmSheet, experiment: Experiment) -> InputReading:
    """Report what each column of an input was used for."""
    named: list[tuple[Iterable[str], Use]] = [
        ([MODEL], Use("condition", "of the system")),
        ([ITEM_HASH], Use("condition", "each item's content")),
        (filter(names.is_repeat, sheet.headers), Use("repeat")),
        ([*OF_THE_TRIAL, *error_columns(sheet)], Use("status")),
        (experiment.kept_tags, Use("tag")),
        ([ITEM] if sheet.metrics else [], Use("item")),
    ]
    uses = {cells.find_column(sheet, name): use for listed, use in named for name in listed}
    uses.update(sheet.uses.items())
    for name, metric in experiment.metrics.items():
        better = f"{metric.direction} is better" if metric.direction else "no direction"
        detail = f"{better}, in {metric.unit}" if metric.unit else better
        for column in metric.columns(name):
            if not (metric.formula and column in experiment.metrics):
                use = Use("metric", f"in the formula of {name}" if metric.formula else detail)
                uses[cells.find_column(sheet, column)] = use
    stated = {name: name for name in sheet.uses if name in sheet.stated}
    columns = [
        ColumnReading(name=spelt, **uses.get(header, Use("not compared"))._asdict())
        for header, spelt in {**sheet.headers, **{n: n for n in sheet.left_out}, **stated}.items()
    ]
    return InputReading(
        input=sheet.origin,
        arm=sheet.arm,
        format=sheet.format,
        rows=sheet.rows.height,
        rows_in=sheet.facts.rows_in,
        item=", ".join(column.name for column in columns if column.role == "item") or None,
        columns=tuple(columns),
    )
