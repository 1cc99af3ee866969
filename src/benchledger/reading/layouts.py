"""Reshapes tables that spread a trial over several rows, or a score over several columns."""

import re
from collections import defaultdict
from dataclasses import replace

import polars as pl

from benchledger.reading.names import REPEATS, folded, safe_column
from benchledger.reading.sheets import ArmSheet, Context
from benchledger.trials import cells, limits
from benchledger.trials.columns import ITEM, LINE

_NAME_COLUMNS = ("metric", "metric_name", "measure", "scorer")
_VALUE_COLUMNS = ("value", "score", "metric_value")
_JUDGMENT = re.compile(r"(.*(?:judge?ment|judge|vote|rater|annotator))[ _-]?\d+", re.I)
_PLACE = "__place__"


def with_a_column_for_each_metric(sheet: ArmSheet, context: Context) -> ArmSheet:
    """Turn rows of item, metric and value into a column for each metric."""
    name, value = (
        next(filter(None, (cells.find_column(sheet, each) for each in usual)), None)
        for usual in (_NAME_COLUMNS, _VALUE_COLUMNS)
    )
    if sheet.metrics or not (name and value) or folded(name) in context.named or name in sheet.uses:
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
    said = f"Each name in {name!r} is a metric, with its scores in {value!r}."
    context.note("metrics-in-rows", said, names=name, scores=value)
    return replace(sheet, rows=wide, headers=spelt | {header: header for header in added})


def with_mean_judgments(sheet: ArmSheet, context: Context) -> ArmSheet:
    """Average `judgment_1`, `judgment_2` and so on, which judge one answer several times."""
    groups = defaultdict(list)
    for header in () if sheet.metrics else sheet.unused_headers():
        if found := _JUDGMENT.fullmatch(header):
            groups[found[1]].append(header)
    for stem, headers in groups.items():
        values = [cells.numbers(sheet, header) for header in headers]
        judged = [each for each in values if each is not None and not each.is_nan().any()]
        mean = f"{stem}_score"
        is_wanted = mean not in sheet.headers and context.named.isdisjoint(map(folded, headers))
        if is_wanted and len(judged) == len(headers) > 1:
            sheet = sheet.with_column(mean, pl.mean_horizontal(judged))
            sheet = replace(sheet, headers={**sheet.headers, mean: mean})
            for header in headers:
                sheet = sheet.using(header, "repeat", f"averaged into {mean}")
            said = f"{mean} is the mean of {len(headers)} judgments of each answer."
            context.note("judgments-averaged", said, metric=mean, judgments=len(headers))
    return sheet
