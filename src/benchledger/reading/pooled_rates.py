"""Notices a rate that is averaged over items although its pooled figure moves the other way.

The mean of the clips' word error rates can fall while total edits over total words rises.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from shlex import quote

import numpy as np

from benchledger.core.notices import Note, note
from benchledger.core.numbers import plain
from benchledger.reading.choices import argument
from benchledger.reading.inputs import ArmSheet
from benchledger.spec.experiment import Experiment
from benchledger.stats.estimate import Floats
from benchledger.trials import cells
from benchledger.trials.numerals import VALUE

_MOST_COLUMNS = 12
_FIRST_ROWS = 200
_ROUNDING = 0.0051
"""A rate may be written with only two decimals."""

Table = dict[str, Floats]
Counts = tuple[str, tuple[str, ...]]
"""A function and its columns."""


@note
def pooled_rate_opposed(metric: str, arm: str, old: float, new: float, formula: str) -> str:
    return (
        f"{metric} is compared as the mean over items, but pooled over all items it moves the "
        f"other way, from {plain(old, digits=3)} to {plain(new, digits=3)} in {arm}. For that, "
        f"give --metric {quote(f'pooled_{metric}={formula}')}."
    )


def opposed_pooled_rates(sheets: Sequence[ArmSheet], experiment: Experiment) -> Iterator[Note]:
    if len(experiment.arms) < 2 or experiment.unit == "trial":
        return
    if len(list(sheets[0].unused_headers())) < 3:
        return
    samples = [_first_numbers(sheet) for sheet in sheets]
    shared = [header for header in samples[0] if all(header in sample for sample in samples)]
    sample = {header: np.concatenate([each[header] for each in samples]) for header in shared}
    for name, metric in experiment.metrics.items():
        rate = cells.find_column(sheets[0], name)
        if metric.formula or metric.is_relative or rate not in sample:
            continue
        if found := _counts_behind(rate, sample):
            yield from _opposed(name, rate, *found, sheets, experiment)


def _counts_behind(rate: str, sample: Table) -> tuple[Counts, int] | None:
    """Find the columns that give the rate in every row, and whether it is a percentage."""
    if np.isin(np.nan_to_num(sample[rate]), (0, 1)).all():
        return None  # A pass or a fail is no rate, though some counts may happen to give it.
    others = [header for header in sample if header != rate][:_MOST_COLUMNS]
    whole = [header for header in others if not np.nansum(sample[header] % 1)]
    candidates: list[Counts] = [("ratio", pair) for pair in permutations(others, 2)]
    # Dividing by a flag would only show that two columns agree where it is set.
    candidates = [each for each in candidates if np.nanmax(sample[each[1][1]], initial=0) > 1]
    candidates += [
        (f, three) for three in permutations(whole, 3) for f in ("f1", "precision", "recall")
    ]
    for counts in candidates:
        above, below = _terms(counts, sample)
        known = (below > 0) & ~np.isnan(above) & ~np.isnan(sample[rate])
        own, given = above[known] / below[known], sample[rate][known]
        for scale in (1, 100):
            if (
                own.size
                and np.ptp(given) > 10 * _ROUNDING
                and np.allclose(scale * own, given, atol=_ROUNDING * scale**0.5)
            ):
                return counts, scale
    return None


def _opposed(
    name: str,
    rate: str,
    counts: Counts,
    scale: int,
    sheets: Sequence[ArmSheet],
    experiment: Experiment,
) -> Iterator[Note]:
    def mean_and_pooled(arm: str) -> tuple[float, float]:
        own = (sheet for sheet in sheets if sheet.arm == arm)
        tables = [
            {c: cells.parse_numbers(s, c)[VALUE].to_numpy() for c in (rate, *counts[1])}
            for s in own
        ]
        rows = np.concatenate([[table[rate], *_terms(counts, table)] for table in tables], axis=1)
        rates, above, below = rows[:, ~np.isnan(rows).any(axis=0)]
        return rates.sum() / (rates.size or 1), scale * above.sum() / (below.sum() or 1)

    old_mean, old = mean_and_pooled(experiment.control)
    for arm in experiment.candidates:
        new_mean, new = mean_and_pooled(arm)
        if (new_mean - old_mean) * (new - old) < 0:
            arguments = map(argument, counts[1])
            yield pooled_rate_opposed(name, arm, old, new, f"{counts[0]}({', '.join(arguments)})")


def _terms(counts: Counts, table: Table) -> tuple[Floats, Floats]:
    function, (first, second, *third) = counts[0], (table[column] for column in counts[1])
    if function == "ratio":
        return first, second
    misses = {"precision": second, "recall": third[0], "f1": (second + third[0]) / 2}
    return first, first + misses[function]


def _first_numbers(sheet: ArmSheet) -> Table:
    first = replace(sheet, rows=sheet.rows.head(_FIRST_ROWS))
    columns = {header: cells.numbers(first, header) for header in sheet.unused_headers()}
    return {header: values.to_numpy() for header, values in columns.items() if values is not None}
