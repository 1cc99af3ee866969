"""Puts every arm on one scale. Converts stated units, and raises if the scales seem to differ."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import polars as pl

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.core.numbers import plain
from benchledger.core.text import some_of
from benchledger.core.units import SIZE, TIME, known_unit, parse_unit
from benchledger.reading import names
from benchledger.reading.arms import safe_arm
from benchledger.reading.columns import has_fractions, holders, holds_numbers, is_binary, meaning_in
from benchledger.reading.names import Meaning, Measure, folded, meaning, safe_column, words
from benchledger.reading.sheets import ArmSheet, Context, Sheets
from benchledger.reading.stops import Choice
from benchledger.spec.metric import Metric
from benchledger.trials import cells

_NUMBER_AND_UNIT = r"^([\d.,]+) ?([a-zA-Zµμ]+(?:/\w+)?)$"
_DIGITS_KEPT = 15
_USUAL_TOPS = (1, 5, 10, 100)
# How many times larger an arm's typical value must be, for another scale to be the likelier cause.
_BEYOND_A_SCORE = 3
_BEYOND_A_SHARE = 20
_BEYOND_A_UNIT = 200


def in_common_units(sheets: Sheets, context: Context) -> Sheets:
    """Convert each quantity to the unit that was asked for, or else to its first unit."""
    asked = [name for own in context.options.columns(context.known).values() for name in own]
    spelt = {_quantity(name): name for name in asked}
    targets = {n: context.known[n].unit if n in context.known else None for n in asked}
    converted = []
    for sheet in sheets:
        for header in () if sheet.metrics else sheet.unused_headers():
            name = spelt.get(_quantity(header), header)
            is_twice = folded(name) != folded(header) and cells.find_column(sheet, name)
            if is_twice or not (found := _stated_units(sheet, header)):
                continue
            spelt[_quantity(header)], (stated, units) = name, found
            target = targets[name] = targets.get(name) or _unit_in_name(name) or _distinct(units)[0]
            factors = {u: parse_unit(u).factor_to(parse_unit(target)) for u in _distinct(units)}
            if unlike := [unit for unit, factor in factors.items() if factor is None]:
                if _unit_in_name(header) or (asked and name not in asked):
                    continue
                cause = f"mixes {target} and {unlike[0]}, so its rows do not measure one thing"
                remedy = "Choose the rows of one unit with --query, as in `WHERE unit = 'ms'`."
                problem = Problem(cause, sheet.origin, column=header)
                raise InputError(problem, remedy, code="mixed-units")
            if others := [unit for unit, factor in factors.items() if factor != 1]:
                said = f"{name} is converted from {some_of(others)} to {target}."
                context.note("converted", said, metric=name, units=others, unit=target)
                exact = {unit: float(factor or 1) for unit, factor in factors.items()}
                stated = _multiplied(stated, header, units.replace_strict(exact, default=math.nan))
            meanings = {**stated.meanings, name: names.with_unit(name, target)}
            sheet = replace(stated.renaming({header: name}), meanings=meanings)
        converted.append(sheet)
    return converted


def _quantity(header: str) -> tuple[str, ...]:
    """The words of a name without its unit."""
    return words(header)[:-1] if _unit_in_name(header) else words(header)


def _unit_in_name(header: str) -> str | None:
    unit = known_unit(words(header)[-1])
    return unit.symbol if unit and unit.symbol == meaning(header).unit else None


def _stated_units(sheet: ArmSheet, header: str) -> tuple[ArmSheet, pl.Series] | None:
    """Find a column's unit in its cells, its name or another column, for each row or for all.

    The sheet that is returned has bare numbers in the column.
    """
    if header not in sheet.rows or header in sheet.meanings:
        return None
    found, is_unnamed = meaning(header), folded(header) in names.UNNAMED
    if not holds_numbers(sheet, header):
        if not sheet.rows[header].head(200).cast(pl.String).str.contains(_NUMBER_AND_UNIT).any():
            return None
        text = cells.texts(sheet, header)
        bare, units = (text.str.extract(_NUMBER_AND_UNIT, group) for group in (1, 2))
        is_stated = 2 * units.count() > text.count() and all(map(_is_physical, _distinct(units)))
        return (sheet.with_column(header, bare.fill_null(text)), units) if is_stated else None
    if unit := _unit_in_name(header):
        return sheet, pl.Series([unit])
    for column in sheet.unit_columns:
        # `time_unit` belongs to `cpu_time`, and a plain `unit` to any time, speed or `value`.
        about = set(words(column.rpartition(".")[2] or column)[:-1])
        takes_any = is_unnamed or found.is_time or found.measure is Measure.SPEED
        if column != header and (about <= set(words(header)) if about else takes_any):
            is_column = column in sheet.rows
            units = cells.texts(sheet, column) if is_column else pl.Series([sheet.stated[column]])
            # Beside a score, `unit` may be that of a question's answer.
            is_sure = all if found.measure is Measure.SCORE else any
            is_stated = units.count() > 0 and is_sure(map(_is_physical, _distinct(units)))
            if is_stated and not is_binary(cells.parse_numbers(sheet, header)["value"]):
                return sheet.using(column, "condition", f"the unit of {header}"), units
    return None


def _distinct(units: pl.Series) -> list[str]:
    return units.drop_nulls().unique(maintain_order=True).to_list()


def _is_physical(text: str) -> bool:
    unit = parse_unit(text)
    return unit.measures in (TIME, SIZE) or unit.per == TIME


def _multiplied(sheet: ArmSheet, header: str, factors: pl.Series) -> ArmSheet:
    """Multiply a column by one factor, or by one for each row. Bad cells stay, to be reported."""
    if (values := cells.numbers(sheet, header)) is None:
        return sheet
    lacking = values.is_not_nan().fill_null(False) & factors.is_nan()
    if problems := cells.problems_where(sheet, header, lacking, "has no unit"):
        raise InputError(problems, "Give every value its unit.", code="no-unit")
    values = (values * factors).round_sig_figs(_DIGITS_KEPT)
    if (is_bad := values.is_nan().fill_null(False)).any():
        # With an exponent, no file's decimal comma can make the point mark thousands.
        texts = pl.Series([None if v is None else f"{v:.17e}" for v in values], dtype=pl.String)
        values = sheet.rows[header].cast(pl.String).zip_with(is_bad, texts)
    return sheet.with_column(header, values)


def rescaled(sheets: Sheets, metrics: Sequence[str], context: Context) -> Sheets:
    """Apply `--scale METRIC/ARM=FACTOR`."""
    sheets = list(sheets)
    for (name, arm), factor in _factors(sheets, metrics, context).items():
        for index, sheet in enumerate(sheets):
            if sheet.arm == arm and factor != 1 and (header := cells.find_column(sheet, name)):
                sheets[index] = _multiplied(sheet, header, pl.Series([factor]))
                said = f"{name} of {arm} is multiplied by {factor:g}."
                context.warn("multiplied", said, (), stop=False, metric=name, arm=arm)
    return sheets


def _factors(
    sheets: Sheets, metrics: Sequence[str], context: Context
) -> dict[tuple[str, str], float]:
    known = {f"{name}/{sheet.arm}": (name, sheet.arm) for name in metrics for sheet in sheets}
    factors = {}
    for key, factor in context.options.scale.items():
        name, _, arm = key.rpartition("/")
        spellings = (key, f"{safe_column(name)}/{arm}", f"{safe_column(name)}/{safe_arm(arm)}")
        if (spelt := next((each for each in spellings if each in known), None)) is None:
            cause = f"--scale {key}: write METRIC/ARM=FACTOR."
            raise InputError(cause, suggest(key, known), code="invalid-option")
        factors[known[spelt]] = factor
    return factors


@dataclass(frozen=True)
class _Spread:
    """Where one sheet's values of a metric lie."""

    sheet: ArmSheet
    typical: float
    """The median size of the values that are not zero."""
    least: float
    most: float
    has_fractions: bool

    @property
    def top(self) -> int | None:
        """The end of the smallest usual scale of scores that holds the values."""
        return next((top for top in _USUAL_TOPS if self.least >= 0 and self.most <= top), None)

    def __str__(self) -> str:
        span = f"{plain(self.least)} to {plain(self.most)}"
        return f"from {span} in {self.sheet.arm} ({self.sheet.origin})"


def require_one_scale(sheets: Sheets, metrics: Mapping[str, Metric], context: Context) -> None:
    """Raise if the arms seem to be on different scales. Where a unit is stated, only warn."""
    confirmed = {key for key, by in _factors(sheets, list(metrics), context).items() if by == 1}
    for name, metric in metrics.items():
        if any(sheet.metrics for sheet in sheets) or (name in context.known and metric.unit):
            continue
        spreads = [_spread(sheet, header, metric) for sheet, header in holders(sheets, name)]
        checked = (each for each in spreads if each and (name, each.sheet.arm) not in confirmed)
        for small, large in permutations(checked, 2):
            if (factor := _factor(small, large, meaning_in(sheets, name), metric)) is None:
                continue
            arm = large.sheet.arm
            said = f"{name} runs {small}, and {large}, as if on another scale."
            convert = Choice(f"If {arm} is on another scale", {"scale": {f"{name}/{arm}": factor}})
            confirm = Choice("Only if the difference is real", {"scale": {f"{name}/{arm}": 1}})
            # One factor cannot mend an arm that is only partly on the other scale.
            is_whole = arm != small.sheet.arm and large.typical > 1.5 * small.typical
            is_stated = all(meaning_in([each.sheet], name).unit for each in (small, large))
            is_only_shown = metric.direction is None and name != next(iter(metrics))
            offered = [convert, confirm] if is_whole else [confirm]
            stop = not (is_stated or is_only_shown)
            context.warn("other-scale", said, offered, stop=stop, metric=name, arm=arm)
            break


def _spread(sheet: ArmSheet, header: str, metric: Metric) -> _Spread | None:
    in_percent = metric.range is not None and metric.range[1] == 100
    values = cells.parse_numbers(sheet, header, percent=in_percent)["value"].drop_nulls()
    if len(values) < 3 or not (sizes := values.filter(values != 0).abs()).len():
        return None
    typical, least, most = pl.Series([sizes.median(), values.min(), values.max()])
    return _Spread(sheet, typical, least, most, has_fractions(values))


def _factor(small: _Spread, large: _Spread, found: Meaning, metric: Metric) -> float | None:
    """If `large` seems to be on another scale than `small`, return the factor that converts it."""
    ratio, is_score = large.typical / small.typical, found.measure is Measure.SCORE
    may_be_score = found.measure <= Measure.UNKNOWN and found.better != "lower" and not found.unit
    if may_be_score and small.top and large.top and small.top < large.top:
        is_far = large.typical > 1 and ratio >= (_BEYOND_A_SCORE if is_score else _BEYOND_A_SHARE)
        is_open = is_score and metric.range is None
        if small.top == 1:
            are_grades = is_open and large.least >= 1 and not large.has_fractions
            has_percentages = is_score and large.top == 100 and small.has_fractions
            may_be_share = is_score or small.least < 1  # Counts and ranks may all be 1.
            differs = (is_far and may_be_share) or are_grades or has_percentages
        else:  # A poor arm can also score near the bottom of the same scale.
            reach_their_tops = (small.most, large.most) == (small.top, large.top)
            differs = is_open and (reach_their_tops or (is_far and large.top == 100))
        if differs:
            return small.top / large.top
    if not is_score and _BEYOND_A_UNIT <= ratio < math.inf:
        return 1000.0 ** -round(math.log(ratio, 1000))
    return None
