"""Plain tables that spread a trial over several rows, or one score over several columns."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from benchledger.core.notices import note
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.names import REPEATS, folded, safe_column
from benchledger.trials import cells, limits
from benchledger.trials.columns import ITEM, LINE

_NAME_COLUMNS = ("metric", "metric_name", "measure", "scorer")
_VALUE_COLUMNS = ("value", "score", "metric_value")
_JUDGMENT = re.compile(r"(.*(?:judge?ment|judge|vote|rater|annotator))[ _-]?\d+", re.I)
_PLACE = "__place__"


@note
def metrics_in_rows(names: str, scores: str) -> str:
    return f"Each name in {names!r} is a metric, with its scores in {scores!r}."


@note
def judgments_averaged(metric: str, judgments: int) -> str:
    return f"{metric} is the mean of {judgments} judgments of each answer."


def with_one_row_a_trial(sheet: ArmSheet, named: Collection[str], notes: list[str]) -> ArmSheet:
    """Reshape a plain table. The `named` columns, which the user declared, stay as they are."""
    if sheet.metrics:
        return sheet
    kept = {cells.find_column(sheet, name) for name in named}
    return _with_mean_judgments(_widened(sheet, kept, notes), kept, notes)


def _widened(sheet: ArmSheet, kept: Collection[str | None], notes: list[str]) -> ArmSheet:
    """Turn rows of item, metric and value into a column for each metric."""
    name, value = (
        next(filter(None, (cells.find_column(sheet, each) for each in usual)), None)
        for usual in (_NAME_COLUMNS, _VALUE_COLUMNS)
    )
    if not name or not value or name in kept or name in sheet.uses:
        return sheet
    names = cells.texts(sheet, name)
    metrics = names.drop_nulls().unique(maintain_order=True).to_list()
    if len(metrics) < 2:
        return sheet
    unit = cells.find_column(sheet, "unit")
    long_only = [name, value, *filter(None, [unit])]
    others = [column for column in sheet.rows.columns if column not in long_only]
    headers = {each: safe_column(each) for each in metrics}
    headers = {each: f"{value}.{h}" if h in others else h for each, h in headers.items()}
    trial = [ITEM, *(column for column in others if folded(column) in REPEATS)]
    limits.check_shape(sheet.rows.n_unique(trial), len(metrics), sheet.origin)
    rows = sheet.rows.with_columns(names).with_columns(
        pl.int_range(pl.len()).over(*trial, name).alias(_PLACE)
    )
    own = {metric: pl.col(name) == metric for metric in metrics}
    scores = [pl.col(value).filter(own[m]).first().alias(headers[m]) for m in metrics]
    units = [pl.col(unit).filter(own[m]).first().alias(f"{headers[m]}_unit") for m in own if unit]
    shared = (pl.col(c).drop_nulls().first() for c in others if c not in trial)
    wide = rows.group_by(*trial, _PLACE, maintain_order=True).agg(*scores, *units, *shared)
    wide = wide.select(pl.exclude(_PLACE, LINE), LINE)
    added = [column for column in wide.columns if column not in others]
    spelt = {h: as_given for h, as_given in sheet.headers.items() if h not in long_only}
    notes.append(metrics_in_rows(name, value))
    return replace(sheet, rows=wide, headers=spelt | {header: header for header in added})


def _with_mean_judgments(
    sheet: ArmSheet, kept: Collection[str | None], notes: list[str]
) -> ArmSheet:
    """Average `judgment_1`, `judgment_2` and so on, which judge one answer several times."""
    groups = defaultdict(list)
    for header in sheet.unused_headers():
        if found := _JUDGMENT.fullmatch(header):
            groups[found[1]].append(header)
    for stem, headers in groups.items():
        values = [cells.numbers(sheet, header) for header in headers]
        judged = [each for each in values if each is not None and not each.is_nan().any()]
        mean = f"{stem}_score"
        is_wanted = mean not in sheet.headers and not any(header in kept for header in headers)
        if is_wanted and len(judged) == len(headers) > 1:
            rows = sheet.rows.with_columns(pl.mean_horizontal(judged).alias(mean))
            sheet = replace(sheet, rows=rows, headers={**sheet.headers, mean: mean})
            for header in headers:
                sheet = sheet.using(header, "repeat", f"averaged into {mean}")
            notes.append(judgments_averaged(mean, len(headers)))
    return sheet
