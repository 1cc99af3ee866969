"""Gives each metric its direction, range, unit and margin: from a flag, a reader or its name."""

from collections.abc import Mapping, Sequence
from typing import TypeVar, get_args

import polars as pl
from pydantic import ValidationError

from benchledger.core.errors import InputError, suggest
from benchledger.core.text import some_of
from benchledger.core.units import known_unit
from benchledger.reading.columns import holders, is_binary, meaning_in, values_of
from benchledger.reading.names import Direction, Measure, ends_in_second, folded, meaning, words
from benchledger.reading.options import EVERY, Options
from benchledger.reading.sheets import Context, Sheets
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.formula import parse_formula
from benchledger.spec.metric import Metric, require_losable
from benchledger.trials import cells
from benchledger.trials.columns import OK, STATUS
from benchledger.trials.sheet import MetricHint

T = TypeVar("T")


def describe_metrics(names: Sequence[str], sheets: Sheets, context: Context) -> dict[str, Metric]:
    """Add the options to each metric. Whether they contradict a declaration is checked later."""
    options, metrics = context.options, {}
    directions = _directions(names, sheets, options)
    keys = ("range", "positive", "chance")
    by_key = {key: _for_metrics(getattr(options, key), names, f"--{key}") for key in keys}
    for name in names:
        formula, metric = options.formulas.get(name), context.known.get(name)
        hints = [] if formula else _hints(name, sheets, metric)
        if formula:
            metric = metric or _of_formula(name, formula, sheets)
        metric = metric or _of_column(name, hints, sheets, context, is_directed=name in directions)
        is_cost = hints[0].unit if hints else meaning_in(sheets, name).measure is Measure.COST
        # An option that names no metric applies only to the metrics that it fits.
        fits = {
            "range": len(names) == 1 or not is_cost,
            "positive": metric.parsed and metric.parsed.has_positive_class,
            "chance": name == names[0],
        }
        given: dict[str, object] = {"formula": formula} if formula else {}
        for key, values in by_key.items():
            if name in values or (EVERY in values and fits[key]):
                given[key] = values.get(name, values.get(EVERY))
        if name in directions:
            given |= {"better": directions[name], "assumed": False}
        metrics[name] = _checked(name, metric.model_copy(update=given))
    if options.positive and not any(metric.positive for metric in metrics.values()):
        cause = "--positive names a class, and no metric is a formula of one class."
        remedy = "Add one, such as --metric 'f1=f1(PREDICTED, ACTUAL)'."
        raise InputError(cause, remedy, code="invalid-option")
    _check_directions(metrics, context)
    return _with_margins(metrics, context)


def _checked(name: str, metric: Metric) -> Metric:
    """Refuse a formula or a `chance` with options that `bench.yaml` would refuse too."""
    try:
        if metric.formula or metric.positive or metric.chance is not None:
            Metric.model_validate(metric.model_dump(exclude_defaults=True))
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"For {name}, {cause}.", code="invalid-option", metric=name) from None
    return metric


def _of_formula(name: str, text: str, sheets: Sheets) -> Metric:
    """Make a formula's Metric, inferring a ratio's unit and direction from columns and name."""
    formula = parse_formula(text)
    if formula.is_rate:
        return Metric(formula=text)
    above, below = (meaning_in(sheets, column) for column in formula.columns)
    per = below.unit or (formula.columns[1] if known_unit(formula.columns[1]) else None)
    is_price = above.measure is Measure.COST and below.measure <= Measure.UNKNOWN and not per
    better = meaning(name).better or ("lower" if is_price else None)
    unit = f"{above.unit or formula.columns[0]}/{per}" if per else above.unit
    return Metric(formula=text, better=better, assumed=better is None, unit=unit)


def _of_column(
    name: str, hints: Sequence[MetricHint], sheets: Sheets, context: Context, *, is_directed: bool
) -> Metric:
    found = meaning_in(sheets, name)
    bounds = hints[0].range if len({hint.range for hint in hints}) == 1 else None
    if not hints and found.measure <= Measure.UNKNOWN and found.unit is None:
        bounds = (0.0, 1.0) if _runs_from_zero_to_one(name, sheets, is_directed) else None
    return Metric(
        better=found.better,
        assumed=found.better is None,
        range=bounds,
        unit=found.unit,
        summary="p50" if found.is_time and found.unit is None else None,
        where=_own_task(name, sheets, context),
    )


def _runs_from_zero_to_one(name: str, sheets: Sheets, is_directed: bool) -> bool:
    found, values = meaning_in(sheets, name), values_of(sheets, name)
    # Fractions are only shares in a known score. Otherwise they may be seconds or distances.
    is_score = (found.better or is_directed) and not ends_in_second(name)
    if not (is_score or all(map(is_binary, values))):
        return False
    if all(column.is_between(0, 1).all() for column in values):
        # A loss that happens to stay under 1 has no worst value to give an errored trial.
        return found.better != "lower" or "rate" in words(name) or all(map(is_binary, values))
    # With this range, a stray 7 among passes and fails is reported with its line.
    inside = (column.filter(column != 0).is_between(0, 1) for column in values)
    return found.is_share and all(2 * column.sum() >= len(column) for column in inside)


def _for_metrics(given: Mapping[str, T], names: Sequence[str], flag: str) -> dict[str, T]:
    """Respell the metrics that an option names, and refuse one that is not compared."""
    spelled = {folded(name): name for name in (*names, EVERY)}
    for name in (name for name in given if folded(name) not in spelled):
        cause = f"{flag} {name}: no such metric is compared."
        raise InputError(cause, suggest(name, names), code="no-such-metric")
    return {spelled[folded(name)]: value for name, value in given.items()}


def _directions(names: Sequence[str], sheets: Sheets, options: Options) -> dict[str, Direction]:
    directions: dict[str, Direction] = {}
    for better in get_args(Direction):
        listed = dict.fromkeys(getattr(options, f"{better}_is_better"))
        named = list(_for_metrics(listed, names, f"--{better}-is-better"))
        if EVERY in named:
            # A flag without a name skips metrics of known direction, and those only shown.
            chosen = names if options.metric or any(s.metrics for s in sheets) else names[:1]
            known = {name: meaning_in(sheets, name).better for name in names}
            fitting = [n for n in names if known[n] == better or (not known[n] and n in chosen)]
            named = [*(name for name in named if name != EVERY), *(fitting or names[:1])]
        for name in named:
            if directions.setdefault(name, better) != better:
                cause = f"Lower and higher cannot both be better for {name!r}."
                raise InputError(cause, code="invalid-option")
    return directions


def _hints(name: str, sheets: Sheets, declared: Metric | None) -> list[MetricHint]:
    """Collect what the readers know of a metric. Refuse a time that is in several units."""
    hints = [s.metrics[header] for s, header in holders(sheets, name) if header in s.metrics]
    units = {each.unit for each in (*hints, declared) if each and each.unit}
    if hints and len(units) > 1 and any(Metric(better="lower", unit=u).is_timing for u in units):
        cause = f"{name!r} is in {' and in '.join(sorted(units))}, and values are never converted."
        remedy = f"Use the harness's unit, {hints[0].unit}, in every file and in bench.yaml."
        raise InputError(cause, remedy, code="mixed-units")
    return hints


def _check_directions(metrics: Mapping[str, Metric], context: Context) -> None:
    """Note the metrics with no direction. Raise if one would be recorded or required."""
    options, main = context.options, next(iter(metrics))
    undirected = [name for name, each in metrics.items() if each.assumed and not each.direction]
    asked = set(map(folded, (main, *options.metric_names, *options.margin)))
    for name in undirected:
        if context.for_ledger or (options.require and folded(name) in asked):
            offered = [
                Choice(f"If a {way} {name} is better", {f"{way}_is_better": [name]})
                for way in get_args(Direction)
            ]
            what = "--require" if options.require else "an import"
            cause = f"Nothing says which way is better for {name}, and {what} does not guess."
            raise UndeclaredError(cause, offered, code="no-direction", metric=name)
    if undirected:
        said = f"Nothing says which way is better for {some_of(undirected)}."
        remedy = "Say so with --higher-is-better or --lower-is-better."
        context.note("no-direction", f"{said} {remedy}", metrics=undirected)


def _own_task(name: str, sheets: Sheets, context: Context) -> dict[str, str]:
    """Limit a harness's metric to the one task that has it, so that the others do not miss it."""
    if any(STATUS not in sheet.rows for sheet in sheets):
        return {}
    for tag in (tag for tag in sheets[0].tags if all(tag in sheet.tags for sheet in sheets)):
        every, having = set(), set()
        for sheet in sheets:
            finished = sheet.rows.filter(pl.col(STATUS) == OK)
            every |= set(finished[tag].unique())
            if (header := cells.find_column(sheet, name)) in sheet.metrics:
                having |= set(finished.drop_nulls(header)[tag].unique())
        if len(having) == 1 < len(every) and (value := having.pop()) is not None:
            said = f"{name} is measured only where {tag} is {value}."
            context.note("measured-only-where", said, metric=name, tag=tag, value=value)
            return {tag: value}
    return {}


def _with_margins(metrics: dict[str, Metric], context: Context) -> dict[str, Metric]:
    """Give the metrics their margins. A general absolute one fits only the main metric's scale."""
    margins = _for_metrics(context.options.margin, list(metrics), "--margin")
    main, general = next(iter(metrics.values())), margins.get(EVERY)
    fits_all = isinstance(general, str) or (context.options.metric and not context.known)
    for name, metric in metrics.items():
        is_alike = (metric.range, metric.unit) == (main.range, main.unit)
        margin = margins.get(name, general if fits_all or is_alike else None)
        if margin is not None and (metric.direction or name in margins or metric is main):
            require_losable(name, metric, margin)
            metrics[name] = metric.model_copy(update={"margin": margin})
        elif general is not None and metric.margin is None and metric.direction:
            said = f"{name} is on another scale, so it has no margin. Give --margin {name}=SIZE."
            context.note("no-margin", said, metric=name)
    return metrics
