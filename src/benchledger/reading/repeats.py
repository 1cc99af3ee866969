"""Checks that an item's rows are repeats, and not different arms, turns or questions."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from benchledger.core.errors import Problem
from benchledger.core.text import some_of
from benchledger.reading import choices, names
from benchledger.reading.columns import (
    OF_THE_TRIAL,
    Column,
    Kind,
    describe,
    sampled,
    spelt_alike,
)
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.mapping import header_of
from benchledger.reading.options import Options
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.fields import column_problem
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, MODEL, QUESTION_FIELDS

_MOST_VALUES = 100
_FEWEST_REPEATED = 0.1
"""The share of rows that must belong to repeated items. A few ids used twice are no design."""
_NEARLY_ALL = 0.8
_FEWEST_CLUSTERS = 10
_VALUE = "__value__"


def with_repeats(
    sheets: Sequence[ArmSheet], options: Options, named: Sequence[str]
) -> list[ArmSheet]:
    """Mark the columns of `--repeat`, and stop if another tells an item's rows apart.

    `named` are the metrics and tags that were declared, which need no other explanation.
    """
    marked = []
    for sheet in sheets:
        if not sheet.metrics:
            for name in options.repeat:
                sheet = sheet.using(header_of(sheet, name, "--repeat"), "repeat")
            _check(sheet, options, named, has_arms=len({each.arm for each in sheets}) > 1)
        marked.append(sheet)
    return marked


def _check(whole: ArmSheet, options: Options, named: Sequence[str], *, has_arms: bool) -> None:
    taken = set(map(names.folded, (*named, *OF_THE_TRIAL)))
    headers = [
        header
        for header in whole.unused_headers()
        if names.folded(header) not in taken
        and not (names.is_repeat(header) or names.meaning(header).better)
        and header not in whole.meanings
    ]
    if not headers:
        return
    [sheet] = sampled([whole])
    if sheet.rows[ITEM].is_duplicated().sum() >= _FEWEST_REPEATED * sheet.rows.height:
        columns = describe([sheet], headers)
        telling = next((c for c in columns if _tells_apart(sheet, c)), None)
        telling = telling or next((c for c in columns if _marks_other_runs(sheet, c)), None)
        question = next((c for c in columns if _asks_other_questions(sheet, c)), None)
        if found := telling or question:
            offered = _choices(sheet, found, options, has_arms=has_arms, restarts=bool(question))
            raise _stop(whole, found, "an item's", offered)
    elif not options.item:
        _require_no_crossed_design(whole, sheet, headers)
    if not has_arms and (model := cells.find_column(sheet, MODEL)) in headers:
        _require_one_model(whole, model, options)


def _tells_apart(sheet: ArmSheet, column: Column) -> bool:
    """Whether the same few values recur from item to item, as if by design and not by chance."""
    if column.kind in (Kind.EMPTY, Kind.CONSTANT, Kind.TIMESTAMP):
        return False
    values = spelt_alike(sheet, column.name).alias(_VALUE)
    pairs = sheet.rows.select(ITEM, values).drop_nulls().group_by(ITEM, _VALUE).len()
    size = pl.col("len")
    items = pairs.group_by(ITEM).agg(rows=size.sum(), kinds=pl.len(), even=size.min() == size.max())
    items = items.filter(pl.col("rows") > 1)
    distinct, is_text = pairs[_VALUE].n_unique(), column.kind in (Kind.LABEL, Kind.TEXT)
    if items.is_empty() or distinct > _MOST_VALUES:
        return False
    if sheet.rows[ITEM].n_unique() == 1:
        return is_text and 1 < distinct <= sheet.rows.height // 3
    if 2 * distinct > pairs.height or not (is_text or (items["rows"] + 1 >= distinct).any()):
        return False
    is_even = (items["even"] & (items["kinds"] > 1)).sum() >= _NEARLY_ALL * items.height
    is_everywhere = (items["kinds"] == distinct).sum() >= _NEARLY_ALL * items.height
    return is_even or (is_text and is_everywhere and not _are_numbered(sheet))


def _marks_other_runs(sheet: ArmSheet, column: Column) -> bool:
    """Whether the labels mark runs that were appended to one file, however unequal their sizes.

    Each label then fills one stretch of rows, and a later stretch goes over earlier items again.
    """
    if column.kind is not Kind.LABEL:
        return False
    rows = sheet.rows.select(ITEM, spelt_alike(sheet, column.name).alias(_VALUE)).drop_nulls()
    if rows[_VALUE].rle_id().n_unique() > rows[_VALUE].n_unique():
        return False
    pairs = rows.unique().select(_VALUE, recurs=pl.col(ITEM).is_duplicated())
    labels = pairs.group_by(_VALUE).agg(pl.col("recurs").sum(), items=pl.len())
    return any(again >= max(2, _NEARLY_ALL * items) for _, again, items in labels.iter_rows())


def _require_one_model(sheet: ArmSheet, header: str, options: Options) -> None:
    """Stop if the only arm has rows of several models, since their mean describes none of them."""
    models = cells.texts(sheet, header).drop_nulls().unique(maintain_order=True)
    if len(models) > 1:
        offered = [
            Choice(f"If each {header} is an arm", {"arm": header}),
            Choice("If they make up one system", {"repeat": [*options.repeat, header]}),
        ]
        problem = Problem(f"has rows of several models ({some_of(models, 4)})", sheet.origin)
        raise UndeclaredError(problem, offered, sheet, code="unexplained-column", column=header)


def _are_numbered(sheet: ArmSheet) -> bool:
    """Whether the columns of repeats already tell all of an item's rows apart."""
    repeats = [
        header
        for header in sheet.rows.columns
        if names.is_repeat(header) or (header in sheet.uses and sheet.uses[header].role == "repeat")
    ]
    return not sheet.rows.select(ITEM, *repeats).is_duplicated().any()


def _asks_other_questions(sheet: ArmSheet, column: Column) -> bool:
    if names.folded(column.name) not in QUESTION_FIELDS or column.kind is not Kind.TEXT:
        return False
    pairs = sheet.rows.select(ITEM, column.name).drop_nulls().unique()
    return 2 * pairs[ITEM].is_duplicated().sum() > pairs.height


def _require_no_crossed_design(whole: ArmSheet, sheet: ArmSheet, headers: Sequence[str]) -> None:
    """Stop if the ids only number the rows, while each question recurs under several labels."""
    asked = (h for h in headers if names.is_id(h) or names.folded(h) in QUESTION_FIELDS)
    for header in asked:
        ids = cells.texts(sheet, header).alias(ITEM)
        if not _FEWEST_CLUSTERS // 2 <= ids.n_unique() <= sheet.rows.height // 2:
            continue
        other = replace(sheet, rows=sheet.rows.with_columns(ids))
        for column in describe([sheet], (h for h in headers if h != header)):
            is_few = column.kind is Kind.LABEL and len(column.values) < ids.n_unique()
            if is_few and _tells_apart(other, column):
                offered = [
                    Choice(
                        f"If each {column.name} is an arm", {"item": [header], "arm": column.name}
                    ),
                    Choice("If every row is an item of its own", {"item": sheet.key}),
                ]
                raise _stop(whole, column, f"each {header}'s", offered)


def _stop(sheet: ArmSheet, column: Column, whose: str, offered: list[Choice]) -> UndeclaredError:
    values = f" ({some_of(column.values, 4)})" if column.kind is not Kind.TEXT else ""
    cause = f"{whose} rows differ in {column.name!r}{values}, so they may not be repeats"
    return UndeclaredError(
        Problem(cause, sheet.origin), offered, sheet, code="unexplained-column", column=column.name
    )


def _choices(
    sheet: ArmSheet, column: Column, options: Options, *, has_arms: bool, restarts: bool
) -> list[Choice]:
    """`restarts`: one id holds different questions, so it is only a part of their names."""
    name, spelt = column.name, choices.column(sheet, column.name)
    arm = Choice(f"If each {name} is an arm", {"arm": name})
    if options.arm:
        both = f"*, concat_ws('-', {choices.column(sheet, options.arm)}, {spelt}) AS variant"
        query = {"query": choices.select(options, both), "arm": "variant", "repeat": [name]}
        arm = Choice(f"If each pair of {options.arm} and {name} is an arm", query)
    part = _as_part_of_the_item(sheet, column, options, restarts)
    repeat = Choice("If they are repeats", {"repeat": [*options.repeat, name]})
    counts = {str(number) for number in range(len(column.values) + 1)}
    are_turns = column.kind is not Kind.LABEL and set(column.values) <= counts
    is_part = restarts or are_turns or (has_arms and not options.arm)
    offered = [part, repeat, arm] if is_part else [arm, part, repeat]
    return [*_only_scored_rows(sheet, column, options), *offered]


def _as_part_of_the_item(
    sheet: ArmSheet, column: Column, options: Options, restarts: bool
) -> Choice:
    """An item's turns or variants are related, so the old item becomes their cluster."""
    name, key = column.name, sheet.key
    declared: dict[str, object] = {"item": [*key, name]}
    is_cluster = sheet.rows[ITEM].n_unique() >= _FEWEST_CLUSTERS and len(key) == 1
    if is_cluster and not options.cluster and (not restarts or column.kind is Kind.TEXT):
        declared["cluster"] = key[0]
        if column_problem(key[0]):
            copy = f"*, {choices.column(sheet, key[0])} AS parent"
            declared |= {"query": choices.select(options, copy), "cluster": "parent"}
    return Choice(f"If the rows of each {name} are questions of their own", declared)


def _only_scored_rows(sheet: ArmSheet, column: Column, options: Options) -> list[Choice]:
    """In a log of events, only one kind of row holds the score."""
    values = cells.texts(sheet, column.name)
    for header in (h for h in sheet.unused_headers() if names.meaning(h).better):
        scored = values.filter(cells.texts(sheet, header).is_not_null()).unique()
        if len(scored) == 1 and scored[0] is not None:
            test = f"{choices.column(sheet, column.name)} = {choices.text(scored[0])}"
            query = choices.select(options, "*", f"WHERE {test}")
            return [Choice(f"If only the rows with a {header} are trials", {"query": query})]
    return []
