"""Helpers that all readers use to make rows and sheets, and to add up usage."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.numbers import counted
from benchledger.core.scrub import scrub_reason
from benchledger.reading.harnesses._shapes import finite
from benchledger.trials import columns, limits
from benchledger.trials.facts import HarnessFacts, Headline, Usage
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

PASS_RATE = MetricHint("higher", (0.0, 1.0))
SPEND = {
    "input_tokens": MetricHint("lower", unit="tokens", incidental=True),
    "output_tokens": MetricHint("lower", unit="tokens", incidental=True),
    "cost_usd": MetricHint("lower", unit="USD", incidental=True),
}
JUDGING = {columns.JUDGE_COST: SPEND["cost_usd"]}
DURATION = {"duration": MetricHint("lower", unit="s", incidental=True)}


@dataclass(slots=True)
class Row:
    item: str
    values: Mapping[str, float | None] = field(default_factory=dict)
    status: str = columns.OK
    reason: str | None = None
    repeat: int | None = None
    """If it is None, an item's rows are numbered in their order."""
    cached: bool | None = None
    finish_reason: str | None = None
    retries: int | None = None
    ungraded: bool | None = None
    """True if a grader failed, so that some of the trial's scores are unmeasured."""
    item_hash: str | None = None
    model: str | None = None
    tags: Mapping[str, str | None] = field(default_factory=dict)


def empty_sheet(source: Source, facts: HarnessFacts, **fields: Any) -> Sheet:
    """Make a sheet with no rows yet. `fields` are any other fields of a Sheet."""
    sheet = Sheet(source.origin, facts.name or "", pl.DataFrame(), (source.path,), facts=facts)
    return replace(sheet, **fields)


def to_sheet(
    source: Source,
    facts: HarnessFacts,
    rows: Sequence[Row],
    metrics: Mapping[str, MetricHint],
    tags: tuple[str, ...] = (),
    **fields: Any,
) -> Sheet:
    """Make the sheet of one run. `fields` are any other fields of a Sheet."""
    table = frame(rows, metrics, source.origin, tags)
    return empty_sheet(source, facts, rows=table, metrics=metrics, tags=tags, **fields)


def sheet_of_rows(
    source: Source,
    facts: HarnessFacts,
    rows: Sequence[Row],
    hints: Mapping[str, MetricHint],
    tags: tuple[str, ...] = (),
    **fields: Any,
) -> Sheet:
    """Like `to_sheet`, but keep only the metrics that some row has. Refuse a file with none."""
    if not (metrics := with_values(rows, hints)):
        remedy = "Check that the run finished, and was scored."
        raise InputError(Problem("holds no scores", source.origin), remedy, code="no-scores")
    return to_sheet(source, facts, rows, metrics, tags, **fields)


def frame(
    rows: Sequence[Row], metrics: Iterable[str], origin: str, tags: Iterable[str] = ()
) -> pl.DataFrame:
    """Make a sheet's table. Leave out the optional columns that no row fills."""
    metrics, tags = list(metrics), list(tags)
    named = {*metrics, *tags}
    limits.check_shape(len(rows), len(metrics), origin)
    optional = (
        pl.Series(columns.CACHED, [row.cached for row in rows], pl.Boolean),
        _text(columns.FINISH_REASON, (row.finish_reason for row in rows)),
        pl.Series(columns.RETRIES, [row.retries for row in rows], pl.Int64),
        pl.Series(columns.UNGRADED, [row.ungraded for row in rows], pl.Boolean),
        _text(columns.ITEM_HASH, (row.item_hash for row in rows)),
        _text(columns.MODEL, (row.model for row in rows)),
    )
    return pl.DataFrame(
        [
            pl.Series(columns.ITEM, [row.item for row in rows], pl.String),
            pl.Series(columns.REPEAT, _repeats(rows), pl.Int64),
            pl.Series(columns.STATUS, [row.status for row in rows], pl.String),
            _text(columns.REASON, (row.reason for row in rows)),
            *(series for series in optional if series.count() and series.name not in named),
            *(
                pl.Series(name, [row.values.get(name) for row in rows], pl.Float64).fill_nan(None)
                for name in metrics
            ),
            *(_text(name, (row.tags.get(name) for row in rows)) for name in tags),
            pl.Series(columns.LINE, range(1, len(rows) + 1), pl.Int64),
        ]
    )


def _text(name: str, values: Iterable[str | None]) -> pl.Series:
    texts = list(values)
    scrubbed = {text: scrub_reason(text) if text else None for text in set(texts)}
    return pl.Series(name, [scrubbed[text] for text in texts], pl.String)


def _repeats(rows: Sequence[Row]) -> list[int]:
    seen: Counter[str] = Counter()
    repeats = []
    for row in rows:
        repeats.append(seen[row.item] if row.repeat is None else row.repeat)
        seen[row.item] += 1
    return repeats


def measured(rows: Iterable[Row], metric: str) -> list[float]:
    values = (row.values.get(metric) for row in rows)
    return [value for value in values if value is not None and not math.isnan(value)]


def unit_range(rows: Iterable[Row], metric: str) -> tuple[float, float] | None:
    """Return the range 0 to 1, which these harnesses' scores usually have, if all values fit it."""
    return (0.0, 1.0) if all(0 <= value <= 1 for value in measured(rows, metric)) else None


def with_values(rows: Sequence[Row], hints: Mapping[str, MetricHint]) -> dict[str, MetricHint]:
    return {name: hint for name, hint in hints.items() if measured(rows, name)}


def total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return finite(sum(known)) if known else None


def mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def total_usage(parts: Sequence[Usage]) -> Usage:
    def tokens(name: str) -> int | None:
        number = total(getattr(part, name) for part in parts)
        return None if number is None else int(number)

    return Usage(
        input_tokens=tokens("input_tokens"),
        cached_tokens=tokens("cached_tokens"),
        output_tokens=tokens("output_tokens"),
        cost_usd=total(part.cost_usd for part in parts),
    )


def spend(usage: Usage) -> dict[str, float | None]:
    return {name: finite(getattr(usage, name)) for name in SPEND}


def headline(metric: str, value: float, recounted: float | None, how: str, lost: int) -> Headline:
    """Record the harness's own figure. Blame `how` for it only if `recounted` reproduces it."""
    if recounted is None or not math.isclose(value, recounted, rel_tol=1e-6, abs_tol=1e-9):
        how = "computes it in a way that its rows do not reproduce"
        if lost > 0:
            how = f"also counts {counted(lost, 'trial')} missing from these files"
    return Headline(metric=metric, value=value, how=how)
