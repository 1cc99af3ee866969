"""Each metric's direction, range, unit and margin: given, known to a harness, or assumed."""

from collections.abc import Mapping, Sequence
from shlex import quote
from typing import TypeVar

import polars as pl

from benchledger.core.errors import InputError, suggest
from benchledger.reading import column_names
from benchledger.reading.column_names import Direction, Kind, meaning
from benchledger.reading.columns import meaning_in, values_of
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.options import EVERY, Options
from benchledger.spec.metric import Metric, require_losable
from benchledger.trials import cells
from benchledger.trials.columns import OK, STATUS
from benchledger.trials.sheet import MetricHint, Sheet

T = TypeVar("T")
Range = tuple[float, float]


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
    metrics = {}
    assumed: dict[str, list[str]] = {}
    for name in names:
        hint = _hint(name, sheets, declared.get(name))
        given: dict[str, object] = {}
        if name in directions:
            given = {"better": directions[name], "assumed": False}
        is_cost = bool(hint.unit) if hint else meaning_in(sheets, name).kind is Kind.COST
        if name in ranges or (EVERY in ranges and (len(names) == 1 or not is_cost)):
            given["range"] = ranges.get(name, ranges.get(EVERY))
        if (metric := declared.get(name)) is None:
            metric, assumption = _inferred(name, hint, sheets, given)
            assumed.setdefault(assumption, []).append(name)
            given["where"] = _own_denominator(name, sheets, notes)
        metrics[name] = metric.model_copy(update=given)
    if said := [f"{', '.join(group)}: {text}" for text, group in assumed.items() if text]:
        flags = "--lower-is-better, --higher-is-better or --range"
        notes.append(f"Assumed of {'. Of '.join(said)}. Correct this with {flags}.")
    return _with_margins(metrics, margins, notes, chosen=bool(options.metric) and not declared)


def _for_metrics(given: Mapping[str, T], names: Sequence[str], flag: str) -> dict[str, T]:
    spelled = {column_names.folded(name): name for name in (*names, EVERY)}
    for name in given:
        if column_names.folded(name) not in spelled:
            raise InputError(f"{flag} {name}: no such metric is compared.", suggest(name, names))
    return {spelled[column_names.folded(name)]: value for name, value in given.items()}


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
            fitting = [n for n in names if meaning_in(sheets, n).better in (better, "either", None)]
            named = [*(name for name in named if name != EVERY), *(fitting or names)]
        for name in named:
            if directions.setdefault(name, better) != better:
                raise InputError(f"Lower and higher cannot both be better for {name!r}.")
    return directions


def _hint(name: str, sheets: Sequence[Sheet], declared: Metric | None) -> MetricHint | None:
    hints = [s.metrics[c] for s in sheets if (c := cells.find_column(s, name)) and c in s.metrics]
    units = {each.unit for each in (*hints, declared) if each and each.unit}
    if hints and len(units) > 1 and any(Metric(better="lower", unit=u).is_timing for u in units):
        raise InputError(
            f"{name!r} is in {' and in '.join(sorted(units))}, and values are never converted.",
            f"Use the harness's unit, {hints[0].unit}, in every file and in bench.yaml.",
        )
    if not hints:
        return None
    bounds = hints[0].range if len({hint.range for hint in hints}) == 1 else None
    return MetricHint(hints[0].better, bounds, hints[0].unit, hints[0].incidental)


def _inferred(
    name: str, hint: MetricHint | None, sheets: Sequence[ArmSheet], given: Mapping[str, object]
) -> tuple[Metric, str]:
    """The metric, and the part of it that is an assumption, in words."""
    found, assumed = meaning_in(sheets, name), []
    better = given.get("better") or (hint and hint.better) or None
    if better is None and found.better == "either":
        raise InputError(
            f"The name {name!r} does not say whether more is better or worse.",
            f"Give `--lower-is-better {quote(name)}` or `--higher-is-better {quote(name)}`, or "
            "leave it out by choosing others with --metric.",
        )
    is_guess = better is None and found.better is None
    if better is None:
        better = found.better or "higher"
        assumed.append(f"{better} is better")
    bounds = hint.range if hint else None
    if hint is None and "range" not in given and found.kind not in (Kind.COST, Kind.SPEED):
        bounds = _range_by_values(name, sheets)
        assumed.append("from 0 to 1" if bounds else "without bounds")
    if hint is None and (found.unit or found.is_time):
        assumed.append(f"{'a time ' if found.is_time else ''}in {found.unit or 'an unknown unit'}")
    summary = "p50" if found.is_time and found.unit is None else None
    fields = {"better": better, "range": bounds, "unit": found.unit, "summary": summary}
    return Metric.model_validate(fields | {"assumed": is_guess}), ", ".join(assumed)


def _range_by_values(name: str, sheets: Sequence[Sheet]) -> Range | None:
    values = values_of(sheets, name)
    if all(column.is_between(0, 1).all() for column in values):
        # A loss that happens to stay under 1 has no worst value to give an errored trial.
        is_binary = all(column.is_in([0.0, 1.0]).all() for column in values)
        is_open = meaning(name).better == "lower" and "rate" not in column_names.words(name)
        return (0.0, 1.0) if is_binary or not is_open else None
    # A stray 7 among passes and fails is then an error with its line.
    inside = (column.filter(column != 0).is_between(0, 1) for column in values)
    mostly = all(2 * column.sum() >= len(column) for column in inside)
    return (0.0, 1.0) if mostly and column_names.is_share(name) else None


def _own_denominator(name: str, sheets: Sequence[Sheet], notes: list[str]) -> dict[str, str]:
    """A harness's metric that belongs to one of several tasks is not missing from the others."""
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
            notes.append(f"{name} is measured only where {tag} is {having[0]}.")
            return {tag: having[0]}
    return {}


def _with_margins(
    metrics: dict[str, Metric], margins: Mapping[str, float | str], notes: list[str], chosen: bool
) -> dict[str, Metric]:
    """An absolute margin for the main metric says nothing of one on another scale."""
    main, general = next(iter(metrics.values())), margins.get(EVERY)
    for name, metric in metrics.items():
        alike = (metric.range, metric.unit) == (main.range, main.unit)
        margin = margins.get(name, general if chosen or alike or isinstance(general, str) else None)
        if margin is not None:
            require_losable(name, metric, margin)
            metrics[name] = metric.model_copy(update={"margin": margin})
        elif general is not None and metric.margin is None:
            notes.append(f"{name} is on another scale, and has no margin: --margin {name}=SIZE.")
    return metrics
