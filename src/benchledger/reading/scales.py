"""Every arm on one scale: converted where a unit is stated, and otherwise a question."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from shlex import quote

import polars as pl

from benchledger.core import numbers
from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.text import some_of
from benchledger.core.units import SIZE, TIME, known_unit, parse_unit
from benchledger.reading import column_names
from benchledger.reading.arms import safe_arm
from benchledger.reading.column_names import (
    Kind,
    folded,
    has_word,
    meaning,
    safe_column,
    word_set,
    words,
)
from benchledger.reading.columns import holds_numbers, meaning_in
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import Options
from benchledger.spec.metric import Metric
from benchledger.trials import cells, numerals
from benchledger.trials.columns import ITEM

_NUMBER_AND_UNIT = r"^([\d.,]+) ?([a-zA-Zµμ]+(?:/\w+)?)$"
_DIGITS_KEPT = 15
_FEWEST_VALUES = 3
# How many times larger one arm's typical value must be for another scale to be the likelier cause.
_BEYOND_A_SCORE = 3
_BEYOND_A_SHARE = 20
_BEYOND_A_UNIT = 200
_NEAR_A_UNIT = 30
"""A gain this large is pointed out. In another unit, it would be a loss of no more than that."""
_TOPS = (1, 5, 10, 100)
_GRADES = word_set("score grade rating")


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
    """Each quantity in the unit that was asked for, or else in its first one."""
    sheets = list(sheets)
    by_quantity: dict[tuple[str, ...], list[_Stated]] = {}
    for index, sheet in enumerate(sheets):
        for header in () if sheet.metrics else sheet.unused_headers():
            if stated := _stated(index, sheet, header):
                by_quantity.setdefault(_quantity(header), []).append(stated)
    wanted = {_quantity(name): name for name in (*options.metric, *declared)}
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
            notes.append(f"{name} is converted from {some_of(others)} to {target}.")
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
    can_have_unit = column_names.is_generic(header) or found.kind in (Kind.COST, Kind.SPEED)
    if can_have_unit and not holds_numbers(sheet, header):
        text = cells.texts(sheet, header)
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
    is_sure = all if found.kind is Kind.SCORE else any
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
    """`time_unit` is that of `cpu_time`, and `unit` that of any column that could have one."""
    found = meaning(header)
    can_have_unit = column_names.is_generic(header) or found.is_time or found.kind is Kind.SPEED
    for column in (*sheet.unit_columns, *filter(column_names.names_a_unit, sheet.stated)):
        about = set(words(column.rpartition(".")[2] or column)[:-1])
        if column != header and (about <= set(words(header)) if about else can_have_unit):
            return column
    return None


def _require_one_kind(sheets: Sequence[ArmSheet], columns: Sequence[_Stated]) -> None:
    """Units that differ only between files are left to the conditions."""
    for column in columns:
        first, *rest = column.distinct
        if unlike := [u for u in rest if parse_unit(u).factor_to(parse_unit(first)) is None]:
            cause = f"mixes {first} and {unlike[0]}, so its rows do not measure one thing"
            raise InputError(
                Problem(cause, sheets[column.sheet].origin, column=column.header),
                "Put the rows of each unit in files of their own, and compare those.",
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
                raise InputError(bad, "Give every value its unit.")
            sheet = sheet.with_numbers(header, (values * factor).round_sig_figs(_DIGITS_KEPT))
    if folded(header) != folded(name):
        sheet, header = sheet.renaming({header: name}), name
    return replace(sheet, units={**sheet.units, header: unit})


def rescaled(
    sheets: Sequence[ArmSheet], names: Sequence[str], options: Options, notes: list[str]
) -> list[ArmSheet]:
    """As `--scale METRIC/ARM=FACTOR` says."""
    sheets = list(sheets)
    for (name, arm), factor in _factors(sheets, names, options).items():
        for index, sheet in enumerate(sheets):
            header = cells.find_column(sheet, name) if sheet.arm == arm and factor != 1 else None
            if header and (values := cells.numbers(sheet, header)) is not None:
                scaled = (values * factor).round_sig_figs(_DIGITS_KEPT)
                sheets[index] = sheet.with_numbers(header, scaled)
                notes.append(f"{name} of {arm} is multiplied by {factor:g}.")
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
            raise InputError(f"--scale {key}: write METRIC/ARM=FACTOR.", suggest(key, known))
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
    """A harness's units and a declared one are believed. One in a column's name is pointed out."""
    confirmed = {key for key, by in _factors(sheets, list(metrics), options).items() if by == 1}
    for name, metric in metrics.items():
        if any(sheet.metrics for sheet in sheets) or (name in declared and metric.unit):
            continue
        spreads = [each for sheet in sheets if (each := _spread(sheet, name, metric))]
        for small, large in permutations(spreads, 2):
            if confirmed & {(name, small.sheet.arm), (name, large.sheet.arm)}:
                continue
            is_stated = all(meaning_in([each.sheet], name).unit for each in (small, large))
            error = _another_scale(name, small, large, metric, sheets)
            if error and not is_stated:
                raise error
            if error:
                alerts.append(f"{error.problems[0]} Check that both are in {metric.unit}.")
                break
            if metric.is_timing and not is_stated and large.typical > _NEAR_A_UNIT * small.typical:
                alerts.append(f"{name} runs {small}, and {large}. Check that the unit is the same.")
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


def _are_other_grades(name: str, small: _Spread, large: _Spread) -> bool:
    """Such as 1 to 5 against 0 to 100. A poor arm, too, can stay at the foot of one scale."""
    if not (small.top and large.top and small.top < large.top and has_word(name, _GRADES)):
        return False
    if small.top == 1:
        return large.least >= 1 and not large.has_fractions
    reach_their_tops = (small.most, large.most) == (small.top, large.top)
    return reach_their_tops or (large.top == 100 and large.typical > 4 * small.typical)


def _another_scale(
    name: str, small: _Spread, large: _Spread, metric: Metric, sheets: Sequence[ArmSheet]
) -> InputError | None:
    found, ratio = meaning_in(sheets, name), large.typical / small.typical
    is_score = found.kind is Kind.SCORE and found.better != "lower"
    can_be_share = found.kind in (Kind.SCORE, Kind.UNKNOWN) and small.least >= 0 and small.most <= 1
    enough = _BEYOND_A_SCORE if is_score and small.has_fractions else _BEYOND_A_SHARE
    if column_names.is_share(name) or (is_score and large.most == 10):
        enough = _BEYOND_A_SCORE
    if can_be_share and large.typical > 1 and large.most <= 100 and ratio >= enough:
        gap, other = "outside the range 0 to 1", "in percent" if large.most > 10 else None
        scaled, factor = large, 0.01
    elif can_be_share and is_score and small.has_fractions and 10 < large.most <= 100:
        gap, other = "partly outside the range 0 to 1", None
        scaled, factor = large, 1.0
    elif is_score and metric.range is None and _are_other_grades(name, small, large):
        gap, other = f"up to {small.top} and up to {large.top}", None
        scaled, factor = large, 1.0
    elif found.kind is not Kind.SCORE and _BEYOND_A_UNIT <= ratio < math.inf:
        gap, other = f"about {ratio:,.0f} times as large", "in another unit, as s is to ms"
        scaled, factor = small, 1000.0 ** round(math.log(ratio, 1000))
    else:
        return None
    cause = f"{name} runs {small}, and {large}: {gap}, as if on another scale."
    if small.sheet.arm == large.sheet.arm:
        return InputError(cause, "Write all the files of an arm on one scale.")

    def flag(value: str) -> str:
        return f"`--scale {quote(f'{name}/{scaled.sheet.arm}={value}')}`"

    convert = (
        f"If {scaled.sheet.arm} is {other}, give {flag(f'{factor:.10g}')}."
        if other
        else "Write both on one scale."
    )
    return InputError(cause, f"{convert} Only if the difference is real, give {flag('1')}.")
