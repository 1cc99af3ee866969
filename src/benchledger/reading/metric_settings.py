"""Each metric's direction, range, unit and margin: from a flag, a reader or a certain name."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import polars as pl
from pydantic import ValidationError

from benchledger.core.errors import InputError, suggest
from benchledger.core.notices import Some, note, some
from benchledger.core.units import known_unit
from benchledger.reading.columns import meaning_in, values_of
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.names import Direction, Meaning, Measure, folded, meaning, words
from benchledger.reading.options import EVERY, Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.formula import parse_formula
from benchledger.spec.metric import Metric, require_losable
from benchledger.trials import cells
from benchledger.trials.columns import OK, STATUS
from benchledger.trials.sheet import MetricHint, Sheet

T = TypeVar("T")
Range = tuple[float, float]


@note
def no_direction(metrics: Some) -> str:
    return (
        f"Nothing says which way is better for {metrics}. "
        "Say so with --higher-is-better or --lower-is-better."
    )


@note
def measured_only_where(metric: str, tag: str, value: str) -> str:
    return f"{metric} is measured only where {tag} is {value}."


@note
def no_margin(metric: str) -> str:
    return f"{metric} is on another scale, and has no margin: --margin {metric}=SIZE."


def describe_metrics(
    names: Sequence[str],
    sheets: Sequence[ArmSheet],
    options: Options,
    declared: Mapping[str, Metric],
    notes: list[str],
) -> dict[str, Metric]:
    """Options add to a declared metric. Whether they contradict it is checked later."""
    directions = _given_directions(names, sheets, options)
    ranges = _for_metrics(options.range, names, "--range")
    margins = _for_metrics(options.margin, names, "--margin")
    positives = _for_metrics(options.positive, names, "--positive")
    chances = _for_metrics(options.chance, names, "--chance")
    metrics = {}
    for name in names:
        hint = None if name in options.formulas else _hint(name, sheets, declared.get(name))
        given: dict[str, object] = {}
        if name in directions:
            given = {"better": directions[name], "assumed": False}
        is_cost = bool(hint.unit) if hint else meaning_in(sheets, name).measure is Measure.COST
        if name in ranges or (EVERY in ranges and (len(names) == 1 or not is_cost)):
            given["range"] = ranges.get(name, ranges.get(EVERY))
        if (metric := declared.get(name)) is None and name in options.formulas:
            metric = _of_formula(name, options.formulas[name], sheets)
        elif metric is None:
            metric = _undeclared(name, hint, sheets)
            given["where"] = _own_denominator(name, sheets, notes)
        if name in options.formulas:
            given["formula"] = options.formulas[name]
        has_class = metric.parsed and metric.parsed.has_positive_class
        if name in positives or (EVERY in positives and has_class):
            given["positive"] = positives.get(name, positives.get(EVERY))
        if name in chances or (EVERY in chances and name == names[0]):
            given["chance"] = chances.get(name, chances.get(EVERY))
        metrics[name] = _checked(name, metric.model_copy(update=given))
    if positives and not any(metric.positive for metric in metrics.values()):
        raise InputError(
            "--positive names a class, and no metric is a formula of one class.",
            "Add one, such as --metric 'f1=f1(PREDICTED, ACTUAL)'.",
            code="invalid-option",
        )
    if unknown := [
        name for name, metric in metrics.items() if metric.assumed and not metric.direction
    ]:
        notes.append(no_direction(some(unknown)))
    return _with_margins(metrics, margins, notes, chosen=bool(options.metric) and not declared)


def _checked(name: str, metric: Metric) -> Metric:
    """Refuse a formula or a `chance` with options that `bench.yaml` would refuse too."""
    try:
        if metric.formula or metric.positive or metric.chance is not None:
            Metric.model_validate(metric.model_dump(exclude_defaults=True))
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"For {name}, {cause}.", code="invalid-option", metric=name) from None
    return metric


def _of_formula(name: str, text: str, sheets: Sequence[ArmSheet]) -> Metric:
    """A ratio takes its unit from its columns, and its direction from its name or from a cost."""
    formula = parse_formula(text)
    if formula.is_rate:
        return Metric(formula=text)
    above, below = (meaning_in(sheets, column) for column in formula.columns)
    per = below.unit or (formula.columns[1] if known_unit(formula.columns[1]) else None)
    is_price = above.measure is Measure.COST and below.measure <= Measure.UNKNOWN and not per
    better = meaning(name).better or ("lower" if is_price else None)
    unit = f"{above.unit or formula.columns[0]}/{per}" if per else above.unit
    return Metric(formula=text, better=better, assumed=better is None, unit=unit)


def _for_metrics(given: Mapping[str, T], names: Sequence[str], flag: str) -> dict[str, T]:
    spelled = {folded(name): name for name in (*names, EVERY)}
    for name in given:
        if folded(name) not in spelled:
            raise InputError(
                f"{flag} {name}: no such metric is compared.",
                suggest(name, names),
                code="no-such-metric",
            )
    return {spelled[folded(name)]: value for name, value in given.items()}


def _given_directions(
    names: Sequence[str], sheets: Sequence[ArmSheet], options: Options
) -> dict[str, Direction]:
    directions: dict[str, Direction] = {}
    flags: dict[Direction, Sequence[str]] = {
        "lower": options.lower_is_better,
        "higher": options.higher_is_better,
    }
    for better, listed in flags.items():
        named = list(_for_metrics(dict.fromkeys(listed), names, f"--{better}-is-better"))
        if EVERY in named:
            # With `correct` and `latency`, the bare flag is not meant to turn `correct` round.
            fitting = [n for n in names if meaning_in(sheets, n).better in (better, None)]
            if not options.metric and not any(sheet.metrics for sheet in sheets):
                # Nor is it meant for the columns that are only shown beside the main one.
                fitting = [n for n in fitting if n == names[0] or meaning_in(sheets, n).better]
            named = [*(name for name in named if name != EVERY), *(fitting or names[:1])]
        for name in named:
            if directions.setdefault(name, better) != better:
                raise InputError(
                    f"Lower and higher cannot both be better for {name!r}.", code="invalid-option"
                )
    return directions


def _hint(name: str, sheets: Sequence[Sheet], declared: Metric | None) -> MetricHint | None:
    hints = [s.metrics[c] for s in sheets if (c := cells.find_column(s, name)) and c in s.metrics]
    units = {each.unit for each in (*hints, declared) if each and each.unit}
    if hints and len(units) > 1 and any(Metric(better="lower", unit=u).is_timing for u in units):
        raise InputError(
            f"{name!r} is in {' and in '.join(sorted(units))}, and values are never converted.",
            f"Use the harness's unit, {hints[0].unit}, in every file and in bench.yaml.",
            code="mixed-units",
        )
    if not hints:
        return None
    bounds = hints[0].range if len({hint.range for hint in hints}) == 1 else None
    return MetricHint(hints[0].better, bounds, hints[0].unit, hints[0].incidental)


def _undeclared(name: str, hint: MetricHint | None, sheets: Sequence[ArmSheet]) -> Metric:
    found = meaning_in(sheets, name)
    is_unbounded = found.measure > Measure.UNKNOWN or found.unit is not None
    bounds = hint.range if hint else None if is_unbounded else _range_by_values(name, found, sheets)
    return Metric(
        better=found.better,
        assumed=found.better is None,
        range=bounds,
        unit=found.unit,
        summary="p50" if found.is_time and found.unit is None else None,
    )


def _range_by_values(name: str, found: Meaning, sheets: Sequence[Sheet]) -> Range | None:
    values = values_of(sheets, name)
    if all(column.is_between(0, 1).all() for column in values):
        # A loss that happens to stay under 1 has no worst value to give an errored trial.
        is_binary = all(column.is_in([0.0, 1.0]).all() for column in values)
        is_open = found.better == "lower" and "rate" not in words(name)
        return (0.0, 1.0) if is_binary or not is_open else None
    # A stray 7 among passes and fails is then an error with its line.
    inside = (column.filter(column != 0).is_between(0, 1) for column in values)
    mostly = all(2 * column.sum() >= len(column) for column in inside)
    return (0.0, 1.0) if mostly and found.is_share else None


def require_directions(
    metrics: Mapping[str, Metric], options: Options, *, for_ledger: bool
) -> None:
    """Stop if a metric that decides an exit status, or is recorded, has no direction."""
    said = set(map(folded, (*options.metric_names, *options.margin)))
    for place, (name, metric) in enumerate(metrics.items()):
        is_needed = for_ledger or (options.require and (place == 0 or folded(name) in said))
        if is_needed and metric.assumed and not metric.direction:
            offered = [
                Choice(f"If a {way} {name} is better", {field: [*getattr(options, field), name]})
                for way, field in (("higher", "higher_is_better"), ("lower", "lower_is_better"))
            ]
            what = "--require" if options.require else "an import"
            cause = f"Nothing says which way is better for {name}, and {what} does not guess."
            raise UndeclaredError(cause, offered, code="no-direction", metric=name)


def _own_denominator(name: str, sheets: Sequence[Sheet], notes: list[str]) -> dict[str, str]:
    """Limit a harness's metric to the one task that has it, so that the others do not miss it."""
    if any(STATUS not in sheet.rows.columns for sheet in sheets):
        return {}
    for tag in (tag for tag in sheets[0].tags if all(tag in sheet.tags for sheet in sheets)):
        rows = pl.concat(
            sheet.rows.filter(pl.col(STATUS) == OK).select(
                value=pl.col(tag),
                has=pl.col(column).is_not_null() if column in sheet.metrics else pl.lit(False),
            )
            for sheet in sheets
            for column in [cells.find_column(sheet, name) or name]
        )
        having = rows.filter("has")["value"].unique()
        if len(having) == 1 and having[0] is not None and rows["value"].n_unique() > 1:
            notes.append(measured_only_where(name, tag, having[0]))
            return {tag: having[0]}
    return {}


def _with_margins(
    metrics: dict[str, Metric], margins: Mapping[str, float | str], notes: list[str], chosen: bool
) -> dict[str, Metric]:
    """Give the metrics their margins. A general absolute one fits only the main metric's scale."""
    main, general = next(iter(metrics.values())), margins.get(EVERY)
    for name, metric in metrics.items():
        alike = (metric.range, metric.unit) == (main.range, main.unit)
        margin = margins.get(name, general if chosen or alike or isinstance(general, str) else None)
        if margin is not None and (metric.direction or name in margins or metric is main):
            require_losable(name, metric, margin)
            metrics[name] = metric.model_copy(update={"margin": margin})
        elif general is not None and metric.margin is None and metric.direction:
            notes.append(no_margin(name))
    return metrics
