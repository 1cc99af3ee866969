"""Checks figures of a whole file against its rows: stated totals, and rates that can be pooled."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, permutations, product
from shlex import quote

import numpy as np

from benchledger.core.notices import Note
from benchledger.core.numbers import plain
from benchledger.reading import choices, names
from benchledger.reading.columns import is_binary, values_of
from benchledger.reading.sheets import Context, Sheets
from benchledger.reading.stops import Choice, literal
from benchledger.spec.experiment import Experiment
from benchledger.stats.estimate import Floats
from benchledger.trials import cells

_NUMBER_OF_ROWS = (
    r"n|count|total|total_count|(?:n|num|total)_(?:items|samples|questions|examples|tasks|cases)"
)
_ROUNDING = 0.0051
"""A share may be written with only two decimals."""
_MOST_COLUMNS = 12


def check_totals(sheets: Sheets, context: Context) -> None:
    """Raise if a file's rows contradict its stated total. With declared metrics, only warn."""
    for sheet in () if context.options.rows or context.options.query else sheets:
        numeric = (n for n, v in sheet.stated.items() if re.fullmatch(r"\d{1,12}(\.\d+)?", v))
        numbers = {name: float(sheet.stated[name]) for name in numeric}
        headers = [header for header in sheet.headers if numbers and not names.is_id(header)]
        verdicts = {h: v for h in headers for v in values_of([sheet], h) if len(v) and is_binary(v)}
        means = [
            float(values.sum()) / size  # An empty score may have been left out, or counted as 0.
            for header, values in verdicts.items()
            for size in (len(values), sheet.rows.height)
            if names.meaning(header).is_share
        ]
        if not (found := _contradiction(numbers, sheet.rows.height, means)):
            continue
        name, stated = found[0], numbers[found[0]]
        said = (
            f"{sheet.origin} states that {name} is {plain(stated)}, but its rows give "
            f"{plain(found[1])}. It may list only some of the trials."
        )
        scores = [h for h in sheet.headers if names.meaning(h).better and values_of([sheet], h)]
        offered = [Choice("If the rows are right", {"metric": scores})] if scores else []
        if all(values.n_unique() == 1 for values in verdicts.values()):
            offered = list(_restoring(sheets, stated, any(v[0] for v in verdicts.values())))
        said += "" if offered else " Export a row for every trial, whether it passed or failed."
        stop = not (context.known or context.options.metric)
        context.warn("contradicted-total", said, offered, stop=stop, file=sheet.origin, name=name)


def _contradiction(
    stated: Mapping[str, float], rows: int, means: list[float]
) -> tuple[str, float] | None:
    """Find a stated count or accuracy that the rows contradict, and what the rows give."""
    own = {name: names.folded(name.rpartition(".")[2]) for name in stated if name.count(".") <= 1}
    counts = [name for name in own if re.fullmatch(_NUMBER_OF_ROWS, own[name])]
    if counts and all(stated[name] > rows and stated[name] % 1 == 0 for name in counts):
        return counts[0], rows
    figures = [value / scale for value in stated.values() for scale in (1, 100)]
    if means and not any(abs(mean - figure) <= _ROUNDING for mean in means for figure in figures):
        return next(((name, means[0]) for name in own if own[name] == "accuracy"), None)
    return None


def _restoring(sheets: Sheets, total: float, are_passes: bool) -> Iterator[Choice]:
    """Propose a query that restores the unlisted items, if the ids are numbered."""
    ranks = {h: rank for h in sheets[0].headers if (rank := names.item_rank(h)) is not None}
    key = min(ranks, key=ranks.__getitem__, default=None)
    if key is None or total % 1 or any(key not in sheet.headers for sheet in sheets):
        return
    ids = [re.fullmatch(r"(.*?)(0|[1-9]\d*)", i or "") for s in sheets for i in cells.texts(s, key)]
    stems, last = {i and i[1] for i in ids}, max((int(i[2]) for i in ids if i), default=0)
    if len(stems) == 1 and (stem := stems.pop()) is not None and last <= total:
        first, column = int(last == total), sheets[0].sql(key)
        rows, test = ("passes", "IN") if are_passes else ("failures", "NOT IN")
        query = (
            f"SELECT {literal(stem)} || range AS item, item {test} "
            f"(SELECT {column}::TEXT FROM file WHERE {column} IS NOT NULL) AS passed "
            f"FROM range({first}, {int(total) + first})"
        )
        yield Choice(f"If it lists only the {rows}", {"query": query, "item": ()})


def check_pooled_rates(sheets: Sheets, experiment: Experiment, context: Context) -> None:
    """Warn if a rate's mean over items moves one way, and its pooled counts the other."""
    shared = [h for h in sheets[0].unused_headers() if all(h in sheet.rows for sheet in sheets)]
    if len(experiment.arms) < 2 or experiment.unit == "trial" or len(shared) < 3:
        return
    starts = [replace(sheet, rows=sheet.rows.head(200)) for sheet in sheets]
    sample = {header: _floats(starts, header) for header in shared if values_of(starts, header)}
    for name, metric in experiment.metrics.items():
        if name not in sample or metric.formula or metric.is_relative:
            continue
        for function, counts, scale in islice(_counts_behind(name, sample), 1):
            means, pooled, formula = {}, {}, choices.formula(function, counts)
            for arm in experiment.arms:
                own = [sheet for sheet in sheets if sheet.arm == arm]
                terms = _terms(function, [_floats(own, header) for header in counts])
                rows = np.array([_floats(own, name), *terms])
                rates, above, below = rows[:, ~np.isnan(rows).any(axis=0)]
                means[arm] = rates.sum() / (rates.size or 1)
                pooled[arm] = float(scale * above.sum() / (below.sum() or 1))
            old = pooled[experiment.control]
            for arm, new in pooled.items():
                if (means[arm] - means[experiment.control]) * (new - old) < 0:
                    said = (
                        f"{name} is compared as the mean over items, but pooled over them it moves "
                        f"the other way, from {plain(old, digits=3)} to {plain(new, digits=3)} in "
                        f"{arm}. For that, give --metric {quote(f'pooled_{name}={formula}')}."
                    )
                    fields = {"metric": name, "old": old, "new": new, "formula": formula}
                    context.alerts.append(Note(said, "pooled-rate-opposed", fields))


def _floats(sheets: Sheets, header: str) -> Floats:
    return np.concatenate([cells.parse_numbers(s, header)["value"].to_numpy() for s in sheets])


def _counts_behind(rate: str, sample: dict[str, Floats]) -> Iterator[tuple[str, list[str], int]]:
    """Yield each function and columns that give the rate in every row, with a scale of 1 or 100."""
    if np.isin(np.nan_to_num(sample[rate]), (0, 1)).all():
        return  # A pass or a fail is no rate, though some counts may happen to give it.
    others = [header for header in sample if header != rate][:_MOST_COLUMNS]
    whole = [header for header in others if not np.nansum(sample[header] % 1)]
    # Dividing by a flag would only show that two columns agree where it is set.
    ratios = [("ratio", pair) for pair in permutations(others, 2) if (sample[pair[1]] > 1).any()]
    rates = product(("f1", "precision", "recall"), permutations(whole, 3))
    for function, counts in (*ratios, *rates):
        above, below = _terms(function, [sample[header] for header in counts])
        known = (below > 0) & ~np.isnan(above + sample[rate])
        own, given = above[known] / below[known], sample[rate][known]
        for scale in (1, 100) if own.size and np.ptp(given) > 10 * _ROUNDING else ():
            if np.allclose(scale * own, given, atol=_ROUNDING * scale**0.5):
                yield function, list(counts), scale


def _terms(function: str, columns: list[Floats]) -> tuple[Floats, Floats]:
    """Return a formula's numerator and denominator in each row."""
    if function == "ratio":
        return columns[0], columns[1]
    hits, false_alarms, misses = columns
    errors = {"precision": false_alarms, "recall": misses, "f1": (false_alarms + misses) / 2}
    return hits, hits + errors[function]
