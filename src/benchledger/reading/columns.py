"""What each column of a table is, by its name and its values, and the account given of it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from benchledger.core.reading import ColumnReading, InputReading
from benchledger.core.units import SIZE, TIME, parse_unit
from benchledger.reading import column_names
from benchledger.reading.column_names import (
    Kind,
    Meaning,
    meaning,
)
from benchledger.reading.inputs import ArmSheet, Use
from benchledger.reading.options import Options
from benchledger.spec.experiment import Experiment
from benchledger.trials import cells, spellings
from benchledger.trials.columns import CACHED, ITEM, ITEM_HASH, MODEL, REASON, STATUS
from benchledger.trials.sheet import Sheet
from benchledger.trials.status import error_columns
from benchledger.trials.table import REPEAT_COLUMNS

PLAIN_GAP = 3
"""In standard errors."""

_SAMPLE = 2000
_FEWEST_AGREEMENTS = 5
_GRADES = rf"^(?:(?:{'|'.join((*spellings.PASSED, *spellings.FAILED))}|wrong)$|[✅✓✔❌✗✘])"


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
    """A harness's word counts first, then a stated unit, then the values, then the name."""
    shown = (sheet.meanings.get(cells.find_column(sheet, name) or name) for sheet in sheets)
    named = next(filter(None, shown), meaning(name))
    for sheet in sheets:
        header = cells.find_column(sheet, name) or name
        if hint := sheet.metrics.get(header):
            kind = Kind.COST if hint.incidental else Kind.SCORE
            return Meaning(kind, hint.better or named.better, hint.unit)
        if stated := sheet.units.get(header):
            unit = parse_unit(stated)
            if unit.per == TIME:
                are_faults = named.kind is Kind.SCORE and named.better == "lower"
                return Meaning(Kind.SPEED, "lower" if are_faults else "higher", stated)
            if unit.measures in (TIME, SIZE) and named.kind is not Kind.SPREAD:
                return Meaning(Kind.COST, "lower", unit.symbol, is_time=unit.measures == TIME)
    return named


def with_meanings(sheets: Sequence[ArmSheet]) -> list[ArmSheet]:
    """Settles by values and by neighbours what a column's name leaves open."""
    names = dict.fromkeys(h for s in sheets if not s.metrics for h in s.unused_headers())
    found = {name: shown for name in names if (shown := _shown_meaning(sheets, name))}
    for pair in answers_and_keys(sheets):
        # A higher prediction is no better one, though it be called `predicted_score`.
        if not (column_names.is_prediction(pair[0]) and all(map(column_names.is_label, pair))):
            found |= {name: replace(meaning(name), kind=Kind.LABEL) for name in pair}
    return [replace(sheet, meanings=found) for sheet in sheets]


def answers_and_keys(sheets: Sequence[ArmSheet]) -> Iterator[tuple[str, str]]:
    """Columns of answers, each with that of their key. Their names or their values show it."""
    headers = [] if sheets[0].metrics else sheets[0].unused_headers()
    bare_keys = list(filter(column_names.is_bare_key, headers))
    for answer in headers:
        is_named_so = column_names.is_prediction(answer)
        keys = [key for key in headers if is_named_so and column_names.is_key_to(key, answer)]
        if bare_keys and not meaning_in(sheets, answer).better:
            keys += [key for key in bare_keys if key not in keys and _follows(sheets, answer, key)]
        yield from ((answer, key) for key in keys if _is_answer_key(sheets, key))


def _follows(sheets: Sequence[ArmSheet], answer: str, key: str) -> bool:
    """In some file it equals the key far more often than chance, and the key is not its maximum."""
    agrees, is_capped = False, True
    for sheet in sheets:
        headers = [header for name in (answer, key) if (header := cells.find_column(sheet, name))]
        if len(set(headers)) == 2 and sheet.rows[headers[0]].count():
            sample = replace(sheet, rows=sheet.rows.head(_SAMPLE))
            agrees |= _agree_beyond_chance(*(spelt_alike(sample, header) for header in headers))
            given, right = (cells.numbers(sample, header) for header in headers)
            is_capped &= given is not None and right is not None and not (given > right).any()
    return agrees and not is_capped and not describes_the_items(sheets, answer)


def _agree_beyond_chance(given: pl.Series, right: pl.Series) -> bool:
    """Twice as often as shuffled rows would, or else with half as many misses."""
    n, equal = len(given), int((given == right).sum())
    if equal < _FEWEST_AGREEMENTS:
        return False
    ours, theirs = Counter(given.drop_nulls()), Counter(right.drop_nulls())
    by_chance = sum(count * theirs[value] for value, count in ours.items()) / n
    noise = PLAIN_GAP * math.sqrt(by_chance * (1 - by_chance / n))
    return equal - by_chance > max(noise, min(by_chance, (n - by_chance) / 2))


def _is_answer_key(sheets: Sequence[ArmSheet], name: str) -> bool:
    """Unlike a verdict, it is the same in every arm. With one arm, only its name can tell."""
    if len({sheet.arm for sheet in sheets}) == 1:
        return column_names.names_the_truth(name)
    # Full marks on every row, as in `gold_score`, are a yardstick for a score and key nothing.
    return describes_the_items(sheets, name) and spelt_alike(sheets[0], name).n_unique() > 1


def _shown_meaning(sheets: Sequence[ArmSheet], name: str) -> Meaning | None:
    named, holders = meaning(name), [sheet for sheet in sheets if name in sheet.rows.columns]
    if named.kind is Kind.SPREAD or not holders:
        return None
    if column_names.is_bound(name, _centres(holders[0])):
        return Meaning(Kind.SPREAD, "lower") if _measures(holders[0], name) else None
    is_grade = named.kind is Kind.UNKNOWN or column_names.may_be_verdict(name)
    if is_grade and not named.better and all(_holds_grades(sheet, name) for sheet in holders):
        shown = Meaning(Kind.SCORE, "higher")
    elif named.kind is Kind.LABEL and named.better and column_names.item_rank(name) is None:
        shown = column_names.as_measurement(name)
        is_alone = len({sheet.arm for sheet in sheets}) == 1
        if is_alone or not any(s.rows[name].head(_SAMPLE).n_unique() > 1 for s in holders):
            return None
    else:
        return None
    return None if describes_the_items(sheets, name) and named.kind is Kind.LABEL else shown


def _centres(sheet: ArmSheet) -> Iterator[str]:
    """JMH's `Score` is a mean too, which its unit gives away."""
    for header in sheet.unused_headers():
        yield "value" if sheet.unit_columns and column_names.is_generic(header) else header


def _measures(sheet: Sheet, header: str) -> bool:
    """An `error` may as well flag a trial or give a message."""
    texts = sheet.rows[header].head(_SAMPLE).cast(pl.String).drop_nulls()
    return texts.n_unique() > 2 and texts.str.contains(r"^\W*\d").all()


def _holds_grades(sheet: Sheet, header: str) -> bool:
    """Unlike true and false, pass and fail say which is the better."""
    texts = sheet.rows[header].head(_SAMPLE).cast(pl.String).drop_nulls().str.to_lowercase()
    return 2 * texts.str.contains(_GRADES).sum() > len(texts)


def spelt_alike(sheet: Sheet, header: str) -> pl.Series:
    """One program writes 2 where another writes 2.0."""
    return cells.texts(sheet, header).str.replace(r"^(-?\d+)\.0+$", "$1")


def describes_the_items(sheets: Sequence[ArmSheet], name: str) -> bool:
    """Each item has one value of it in every arm, as an answer key or an input's size has."""
    sample = sheets[0].rows[ITEM].head(_SAMPLE).implode()
    pairs = []
    for sheet in sheets:
        if (header := cells.find_column(sheet, name)) is None:
            return False
        part = replace(sheet, rows=sheet.rows.filter(pl.col(ITEM).is_in(sample)))
        pairs.append(pl.DataFrame({ITEM: part.rows[ITEM], "value": spelt_alike(part, header)}))
    is_one_arm = len({sheet.arm for sheet in sheets}) == 1
    return not is_one_arm and not pl.concat(pairs).unique()[ITEM].is_duplicated().any()


def reading_of(
    sheets: Sequence[ArmSheet], experiment: Experiment, options: Options
) -> tuple[InputReading, ...]:
    """Every column of every input, and what became of it."""
    return tuple(_reading(sheet, experiment, options) for sheet in sheets)


def _reading(sheet: ArmSheet, experiment: Experiment, options: Options) -> InputReading:
    named: list[tuple[Sequence[str], Use]] = [
        ([MODEL], Use("condition", "of the system")),
        ([ITEM_HASH], Use("condition", "each item's content")),
        (REPEAT_COLUMNS, Use("repeat")),
        ([STATUS, REASON, CACHED, *error_columns(sheet)], Use("status")),
        (experiment.kept_tags, Use("tag")),
    ]
    uses = {cells.find_column(sheet, name): use for names, use in named for name in names}
    uses |= {ITEM: Use("item")} if sheet.metrics else {}
    uses.update(sheet.uses)
    for name, metric in experiment.metrics.items():
        better = metric.direction and f"{metric.direction} is better{' (assumed)' * metric.assumed}"
        detail = ", ".join(filter(None, [better, metric.unit and f"in {metric.unit}"]))
        uses[cells.find_column(sheet, name)] = Use("metric", detail or None)
    columns = [
        ColumnReading(name=spelt, role=use.role, detail=use.detail)
        for header, spelt in sheet.headers.items()
        for use in [uses.get(header) or Use("not compared", _why_not(sheet, header, options))]
    ]
    columns += [ColumnReading(name=name, role="not compared") for name in sheet.left_out]
    columns += [
        ColumnReading(name=name, role=use.role, detail=use.detail)
        for name, use in sheet.uses.items()
        if name in sheet.stated and name not in sheet.headers
    ]
    items = [sheet.headers[h] for h in sheet.headers if h in uses and uses[h].role == "item"]
    return InputReading(
        input=sheet.origin,
        arm=sheet.arm,
        format=sheet.format,
        rows=sheet.rows.height,
        item=", ".join(items) or None,
        columns=tuple(columns),
    )


def _why_not(sheet: ArmSheet, header: str, options: Options) -> str:
    if header not in sheet.rows.columns or not sheet.rows[header].count():
        return "empty"
    if header not in sheet.metrics and not holds_numbers(sheet, header):
        return "text"
    reasons = {
        Kind.SPREAD: "the spread of another number",
        Kind.LABEL: "a label or a setting",
        Kind.COST: "a side measurement",
    }
    otherwise = "not named with --metric" if options.metric else "not known to be a score"
    return reasons.get(meaning_in([sheet], header).kind, otherwise)
