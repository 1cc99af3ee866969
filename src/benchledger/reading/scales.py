"""Puts every arm on one scale: it converts stated units, and stops at signs of another scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import polars as pl

from benchledger.core import numbers
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.notices import Note, Some, note, some
from benchledger.core.units import SIZE, TIME, known_unit, parse_unit
from benchledger.reading.arms import safe_arm
from benchledger.reading.columns import UNNAMED, holds_numbers, meaning_in
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.names import Measure, folded, meaning, safe_column, words
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.metric import Metric
from benchledger.trials import cells, numerals
from benchledger.trials.columns import ITEM

_NUMBER_AND_UNIT = r"^([\d.,]+) ?([a-zA-Zµμ]+(?:/\w+)?)$"
_SAMPLE = 200
_DIGITS_KEPT = 15
_FEWEST_VALUES = 3
# How many times larger one arm's typical value must be for another scale to be the likelier cause.
_BEYOND_A_SCORE = 3
_BEYOND_A_SHARE = 20
_BEYOND_A_UNIT = 200
_NEAR_A_UNIT = 30
"""A gain this large is pointed out. In another unit, it would be a loss of no more than that."""
_TOPS = (1, 5, 10, 100)


@note
def converted(metric: str, units: Some, unit: str) -> str:
    return f"{metric} is converted from {units} to {unit}."


@note
def multiplied(metric: str, arm: str, factor: float) -> str:
    return f"{metric} of {arm} is multiplied by {factor:g}."


@note
def other_scale(metric: str, smaller: str, larger: str, sign: str) -> str:
    return f"{metric} runs {smaller}, and {larger}: {sign}, as if on another scale."


@dataclass(frozen=True)
class _Stated:
    """A column of one sheet whose unit is stated: in its cells, in a column, or in its name."""

    sheet: int
    header: str
    units: pl.Series
    """One for each row, or one for all."""
    unit_column: str | None = None
    bare: pl.Series | None = None
    """The cells without their units, where they had them."""

    @property
    def is_in_name(self) -> bool:
        return self.unit_column is None and self.bare is None

    @property
    def distinct(self) -> list[str]:
        return self.units.drop_nulls().unique(maintain_order=True).to_list()


def in_common_units(
    sheets: Sequence[ArmSheet], options: Options, declared: Mapping[str, Metric], notes: list[str]
) -> list[ArmSheet]:
    """Convert each quantity to the unit that was asked for, or else to its first one."""
    sheets = list(sheets)
    by_quantity: dict[tuple[str, ...], list[_Stated]] = {}
    for index, sheet in enumerate(sheets):
        for header in () if sheet.metrics else sheet.unused_headers():
            if stated := _stated(index, sheet, header):
                by_quantity.setdefault(_quantity(header), []).append(stated)
    wanted = {_quantity(name): name for own in options.columns(declared).values() for name in own}
    for quantity, columns in by_quantity.items():
        name = wanted.get(quantity, columns[0].header)
        asked = (declared[name].unit if name in declared else None) or _unit_in_name(name)
        target = asked or columns[0].distinct[0]
        units = dict.fromkeys(unit for column in columns for unit in column.distinct)
        factors = {unit: parse_unit(unit).factor_to(parse_unit(target)) for unit in units}
        if len({column.sheet for column in columns}) < len(columns):
            continue  # One file has it in two units.
        if None in factors.values():
            if quantity in wanted or not wanted:
                _require_one_kind(sheets, columns)
            continue
        if others := [unit for unit, factor in factors.items() if factor != 1]:
            notes.append(converted(name, some(others), target))
        exact = {unit: float(factor or 1) for unit, factor in factors.items()}
        for column in (column for column in columns if others or not column.is_in_name):
            sheets[column.sheet] = _converted(sheets[column.sheet], column, exact, name, target)
    return sheets


def _quantity(header: str) -> tuple[str, ...]:
    """The name without its unit."""
    unit = _unit_in_name(header)
    said = words(header)
    if unit and "per" in said:
        return tuple(known.measures if (known := known_unit(word)) else word for word in said)
    return said[:-1] if unit else said


def _unit_in_name(header: str) -> str | None:
    said = words(header)
    if len(said) == 3 and said[1] == "per" and _is_physical(rate := f"{said[0]}/{said[2]}"):
        return meaning(header).unit or rate
    unit = known_unit(said[-1])
    return unit.symbol if unit and unit.symbol == meaning(header).unit else None


def _stated(index: int, sheet: ArmSheet, header: str) -> _Stated | None:
    found = meaning(header)
    can_have_unit = folded(header) in UNNAMED or found.measure is not Measure.SCORE
    if can_have_unit and not holds_numbers(sheet, header):
        text = cells.texts(sheet, header)
        if not text.head(_SAMPLE).str.contains(_NUMBER_AND_UNIT).any():
            return None
        bare, units = (text.str.extract(_NUMBER_AND_UNIT, group) for group in (1, 2))
        is_stated = 2 * units.count() > text.count() and all(map(_is_physical, _distinct(units)))
        return _Stated(index, header, units, bare=bare.fill_null(text)) if is_stated else None
    if unit := _unit_in_name(header):
        return _Stated(index, header, pl.Series([unit]))
    column = _unit_column(sheet, header)
    if column is None or not holds_numbers(sheet, header):
        return None
    is_once = column not in sheet.headers
    units = pl.Series([sheet.stated[column]]) if is_once else cells.texts(sheet, column)
    # Beside a score, `unit` may be that of a question's answer, or of a course.
    is_sure = all if found.measure is Measure.SCORE else any
    values = cells.numbers(sheet, header)
    is_verdict = values is not None and values.is_in([0.0, 1.0]).all()
    if is_verdict or not units.count() or not is_sure(map(_is_physical, _distinct(units))):
        return None
    return _Stated(index, header, units, column)


def _distinct(units: pl.Series) -> list[str]:
    return units.drop_nulls().unique().to_list()


def _is_physical(text: str) -> bool:
    unit = parse_unit(text)
    return unit.measures in (TIME, SIZE) or unit.per == TIME


def _unit_column(sheet: ArmSheet, header: str) -> str | None:
    """The column that holds a header's unit: `time_unit` for `cpu_time`, or a plain `unit`."""
    found = meaning(header)
    can_have_unit = folded(header) in UNNAMED or found.is_time or found.measure is Measure.SPEED
    for column in (
        *sheet.unit_columns,
        *(n for n in sheet.stated if words(n)[-1] in ("unit", "units")),
    ):
        about = set(words(column.rpartition(".")[2] or column)[:-1])
        if column != header and (about <= set(words(header)) if about else can_have_unit):
            return column
    return None


def _require_one_kind(sheets: Sequence[ArmSheet], columns: Sequence[_Stated]) -> None:
    """Refuse a column whose rows are in units of different things, such as ms and MB."""
    for column in columns:
        first, *rest = column.distinct
        if unlike := [u for u in rest if parse_unit(u).factor_to(parse_unit(first)) is None]:
            cause = f"mixes {first} and {unlike[0]}, so its rows do not measure one thing"
            raise InputError(
                Problem(cause, sheets[column.sheet].origin, column=column.header),
                "Choose the rows of one unit with --query, as in `WHERE unit = 'ms'`.",
                code="mixed-units",
            )


def _converted(
    sheet: ArmSheet, column: _Stated, factors: Mapping[str, float], name: str, unit: str
) -> ArmSheet:
    header = column.header
    if column.bare is not None:
        sheet = replace(sheet, rows=sheet.rows.with_columns(column.bare.alias(header)))
    if column.unit_column:
        sheet = sheet.using(column.unit_column, "condition", f"the unit of {name}")
    if (values := cells.numbers(sheet, header)) is not None:
        factor = column.units.replace_strict(factors, default=math.nan, return_dtype=pl.Float64)
        if (factor != 1).any():
            lacking = values.is_not_null() & values.is_not_nan() & factor.is_nan()
            if bad := cells.problems_where(sheet, header, lacking, lambda _: "has no unit"):
                raise InputError(bad, "Give every value its unit.", code="no-unit")
            sheet = sheet.with_numbers(header, (values * factor).round_sig_figs(_DIGITS_KEPT))
    if folded(header) != folded(name):
        sheet, header = sheet.renaming({header: name}), name
    return replace(sheet, units={**sheet.units, header: unit})


def rescaled(
    sheets: Sequence[ArmSheet], names: Sequence[str], options: Options, notes: list[str]
) -> list[ArmSheet]:
    """Apply `--scale METRIC/ARM=FACTOR`."""
    sheets = list(sheets)
    for (name, arm), factor in _factors(sheets, names, options).items():
        for index, sheet in enumerate(sheets):
            header = cells.find_column(sheet, name) if sheet.arm == arm and factor != 1 else None
            if header and (values := cells.numbers(sheet, header)) is not None:
                scaled = (values * factor).round_sig_figs(_DIGITS_KEPT)
                sheets[index] = sheet.with_numbers(header, scaled)
                notes.append(multiplied(name, arm, factor))
    return sheets


def _factors(
    sheets: Sequence[ArmSheet], names: Sequence[str], options: Options
) -> dict[tuple[str, str], float]:
    known = {f"{name}/{sheet.arm}": (name, sheet.arm) for name in names for sheet in sheets}
    factors = {}
    for key, factor in options.scale.items():
        name, _, arm = key.rpartition("/")
        spellings = (key, f"{safe_column(name)}/{arm}", f"{safe_column(name)}/{safe_arm(arm)}")
        if (spelt := next((each for each in spellings if each in known), None)) is None:
            raise InputError(
                f"--scale {key}: write METRIC/ARM=FACTOR.",
                suggest(key, known),
                code="invalid-option",
            )
        factors[known[spelt]] = factor
    return factors


@dataclass(frozen=True)
class _Spread:
    """Where one sheet's values of a metric lie."""

    sheet: ArmSheet
    typical: float
    """The median size of those that are not zero."""
    least: float
    most: float
    has_fractions: bool

    @property
    def top(self) -> int | None:
        """The end of the least usual scale of grades that holds them."""
        return next((top for top in _TOPS if self.least >= 0 and self.most <= top), None)

    def __str__(self) -> str:
        span = f"{numbers.plain(self.least)} to {numbers.plain(self.most)}"
        return f"from {span} in {self.sheet.arm} ({self.sheet.origin})"


def require_one_scale(
    sheets: Sequence[ArmSheet],
    metrics: Mapping[str, Metric],
    options: Options,
    declared: Mapping[str, Metric],
    alerts: list[str],
) -> None:
    """Stop if the arms seem to be on different scales. Where a unit is stated, only warn."""
    confirmed = {key for key, by in _factors(sheets, list(metrics), options).items() if by == 1}
    for name, metric in metrics.items():
        if any(sheet.metrics for sheet in sheets) or (name in declared and metric.unit):
            continue
        is_only_shown = metric.direction is None and name != next(iter(metrics))
        is_time = meaning_in(sheets, name).is_time
        spreads = [each for sheet in sheets if (each := _spread(sheet, name, metric))]
        for small, large in permutations(spreads, 2):
            if confirmed & {(name, small.sheet.arm), (name, large.sheet.arm)}:
                continue
            is_stated = all(meaning_in([each.sheet], name).unit for each in (small, large))
            if found := _another_scale(name, small, large, metric, sheets):
                said = other_scale(name, str(small), str(large), found[0])
                if is_stated or is_only_shown:
                    alerts.append(said)
                    break
                if small.sheet.arm == large.sheet.arm:
                    remedy = "Write all the files of an arm on one scale."
                    raise InputError(said, remedy, code=said.code, **said.fields)
                raise _stop(said, name, *found[1:], options)
            if is_time and not is_stated and large.typical > _NEAR_A_UNIT * small.typical:
                alerts.append(other_scale(name, str(small), str(large), "far apart"))
                break


def _spread(sheet: ArmSheet, name: str, metric: Metric) -> _Spread | None:
    if (header := cells.find_column(sheet, name)) is None or header == ITEM:
        return None
    in_percent = metric.range is not None and metric.range[1] == 100
    values = cells.parse_numbers(sheet, header, percent=in_percent)[numerals.VALUE]
    values = values.drop_nulls()
    sizes = values.filter(values != 0).abs()
    if len(values) < _FEWEST_VALUES or sizes.is_empty():
        return None
    typical, least, most = (
        float(figure)  # type: ignore[arg-type]
        for figure in (sizes.median(), values.min(), values.max())
    )
    return _Spread(sheet, typical, least, most, bool((values % 1 != 0).any()))


def _another_scale(
    name: str, small: _Spread, large: _Spread, metric: Metric, sheets: Sequence[ArmSheet]
) -> tuple[str, _Spread, float] | None:
    """If the two seem to be on different scales: the sign of it, which to convert, and by what."""
    found, ratio = meaning_in(sheets, name), large.typical / small.typical
    is_score = found.measure <= Measure.UNKNOWN and found.better != "lower" and not found.unit
    is_certain = is_score and found.measure is Measure.SCORE
    can_be_share = is_score and small.least >= 0 and small.most <= 1
    is_near = found.is_share or (is_certain and (small.has_fractions or large.most == 10))
    enough = _BEYOND_A_SCORE if is_near else _BEYOND_A_SHARE
    if can_be_share and large.typical > 1 and large.most <= 100 and ratio >= enough:
        return "outside the range 0 to 1", large, 1 / (large.top or 1)
    if can_be_share and is_certain and small.has_fractions and 10 < large.most <= 100:
        return "partly outside the range 0 to 1", large, 1.0
    if is_score and metric.range is None and small.top and large.top and small.top < large.top:
        # A poor arm, too, can stay at the foot of one scale.
        reach_their_tops = (small.most, large.most) == (small.top, large.top)
        is_far = large.top == 100 and large.typical > 4 * small.typical
        are_grades = large.least >= 1 and not large.has_fractions
        if is_certain and (are_grades if small.top == 1 else reach_their_tops or is_far):
            return f"up to {small.top} and up to {large.top}", large, small.top / large.top
    if found.measure is not Measure.SCORE and _BEYOND_A_UNIT <= ratio < math.inf:
        return f"about {ratio:,.0f} times as large", small, 1000.0 ** round(math.log(ratio, 1000))
    return None


def _stop(said: Note, name: str, scaled: _Spread, factor: float, options: Options) -> InputError:
    key = f"{name}/{scaled.sheet.arm}"
    offered = [
        Choice(
            f"If {scaled.sheet.arm} is on another scale", {"scale": {**options.scale, key: factor}}
        ),
        Choice("Only if the difference is real", {"scale": {**options.scale, key: 1}}),
    ]
    return UndeclaredError(said, offered[factor == 1 :], code=said.code, **said.fields)
