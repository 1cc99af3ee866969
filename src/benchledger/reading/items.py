"""Finds the column that names the items. A wrong one pairs the wrong rows, so doubt is a stop."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Some, note, some
from benchledger.core.text import some_of
from benchledger.reading import choices, names
from benchledger.reading.columns import NUMERIC, Kind, describe, holds_numbers
from benchledger.reading.inputs import ArmSheet
from benchledger.reading.mapping import header_of, item_ids
from benchledger.reading.names import Measure
from benchledger.reading.options import Options
from benchledger.reading.plain.finish import EXPORT_SAMPLES
from benchledger.reading.stops import Choice, UndeclaredError
from benchledger.spec.experiment import DATASET_TAG
from benchledger.trials import cells
from benchledger.trials.columns import ITEM, QUESTION_FIELDS
from benchledger.trials.sheet import Sheet
from benchledger.trials.table import WORKLOAD

_MOST_SUMMARIES = 60
_MOST_SYSTEMS = 12
_QUESTION_OR_FILE = r"\?$|\.[a-z]{3,4}$|(?:\S+\s+){8}"
"""An id that is hardly the name of a system or a group."""


@note
def one_workload(kind: str) -> str:
    return f"Each file times one {kind}, so they are compared as one workload."


@note
def items_named_by(columns: Some) -> str:
    return f"Items are named by {columns}. Choose another column with --item."


def with_items(
    sheets: Sequence[ArmSheet], options: Options, notes: list[str], prefixes: Mapping[str, str]
) -> list[ArmSheet]:
    """Give each plain table its ids, as text in ITEM. A harness's reader has done so already.

    `prefixes` go before the ids, by dataset, where the datasets of a suite use the same ids.
    """
    if _time_one_command_each(sheets):
        notes.append(one_workload(sheets[0].arms_by or ""))
        item = pl.lit(WORKLOAD).alias(ITEM)
        return [replace(sheet, rows=sheet.rows.with_columns(item)) for sheet in sheets]
    keys = iter(_keys([sheet for sheet in sheets if not sheet.metrics], options, notes))
    return [s if s.metrics else _keyed(s, next(keys), options, prefixes) for s in sheets]


def _time_one_command_each(sheets: Sequence[ArmSheet]) -> bool:
    """Whether each arm times a single command, which is then what differs between them."""
    if not all(sheet.arms_by for sheet in sheets):
        return False
    commands = {(sheet.arm, item) for sheet in sheets for item in sheet.rows[ITEM].unique()}
    arms, items = ({pair[side] for pair in commands} for side in (0, 1))
    return len(commands) == len(arms) == len(items) > 1


def _keys(sheets: Sequence[ArmSheet], options: Options, notes: list[str]) -> list[Sequence[str]]:
    if options.item or not sheets:
        return [options.item] * len(sheets)
    found = [_candidates(sheet, options) for sheet in sheets]
    has_arms = len({sheet.arm for sheet in sheets}) > 1
    spelt = [set(map(names.folded, own)) for own in found]
    if shared := [name for name in found[0] if all(names.folded(name) in own for own in spelt)]:
        keys = [_choose(sheets, shared, options, has_arms)] * len(sheets)
    elif options.unit == "trial" and not all(found):
        return [()] * len(sheets)
    else:
        keys = [_choose([s], own, options, has_arms) for s, own in zip(sheets, found, strict=True)]
    for sheet, key in zip(sheets, keys, strict=True):
        _require_trials(sheet, header_of(sheet, key, "--item"), options, is_alone=len(sheets) == 1)
    if {key.lower() for key in keys} != {ITEM}:
        notes.append(items_named_by(some(map(repr, dict.fromkeys(keys)))))
    return [(key,) for key in keys]


def _candidates(sheet: ArmSheet, options: Options) -> list[str]:
    """The columns named like ids or, failing that, the text columns that never repeat."""
    taken = {names.folded(c) for columns in options.columns({}).values() for c in columns}
    headers = [h for h in sheet.headers if h not in sheet.uses and names.folded(h) not in taken]
    named = [header for header in headers if names.item_rank(header) is not None]
    if any(names.item_rank(header) == 0 for header in named):
        return named
    filled = [h for h in named if 2 * sheet.rows[h].count() > sheet.rows.height]
    varied = [h for h in filled if not cells.is_constant(sheet.rows[h].drop_nulls())]
    if len(varied) > 1 and _numbers_repeats(sheet):
        # Where items are repeated, an id that is new on every row names trials.
        varied = [header for header in varied if not _is_unique(sheet, header)] or varied
    if varied:
        return varied
    unique = [h for h in headers if _is_unique(sheet, h) and not holds_numbers(sheet, h)]
    texts = [c.name for c in describe([sheet], unique) if c.kind is not Kind.TIMESTAMP]
    return [h for h in texts if names.folded(h) in QUESTION_FIELDS] or texts or filled


def _numbers_repeats(sheet: ArmSheet) -> bool:
    repeats = filter(names.is_repeat, sheet.headers)
    return any(1 < sheet.rows[header].n_unique() < sheet.rows.height for header in repeats)


def _is_unique(sheet: Sheet, header: str) -> bool:
    return sheet.rows[header].drop_nulls().n_unique() == sheet.rows.height


def _choose(
    sheets: Sequence[ArmSheet], found: Sequence[str], options: Options, has_arms: bool
) -> str:
    sheet = sheets[0]
    if not found:
        raise UndeclaredError(
            Problem("has no column that plainly names the items", sheet.origin),
            choices.of_items(sheet, options, has_arms=has_arms),
            sheet,
            code="no-item-column",
        )
    surest = min(names.item_rank(name) or 0 for name in found)
    best = [name for name in found if (names.item_rank(name) or 0) == surest]
    if len(best) == 1:
        return best[0]
    ids = [pl.DataFrame({name: item_ids(each, [name]) for name in best}) for each in sheets]
    if len(ids) > 1:
        best = [n for n in best if ids[0][n].is_in(ids[1][n].implode()).any()] or best
    rows = pl.concat(ids).select(best).unique()
    if all(rows[name].n_unique() == rows.height for name in best):
        return best[0]  # Any of them pairs the same rows.
    best.sort(key=lambda name: -rows[name].n_unique())
    offered = [Choice(f"If {name} names the items", {"item": [name]}) for name in best]
    if rows[best[0]].n_unique() < rows.height:
        offered.insert(0, Choice("If they name an item together", {"item": best}))
    cause = f"{' and '.join(map(repr, best))} could each name the items"
    raise UndeclaredError(Problem(cause, sheet.origin), offered, sheet, code="several-item-columns")


def _require_trials(sheet: ArmSheet, key: str, options: Options, *, is_alone: bool) -> None:
    """Stop at a short table of averages, whose rows may be systems, groups or metrics."""
    if sheet.rows.height > _MOST_SUMMARIES or not _is_unique(sheet, key):
        return
    ids = cells.texts(sheet, key).fill_null("").to_list()
    others = describe([sheet], (h for h in sheet.headers if h != key and h not in sheet.uses))
    are_metrics = names.folded(key) == "metric" or (
        any(names.meaning(name).is_share for name in ids)
        and 2 * sum(map(names.mentions_a_measure, ids)) >= len(ids)
    )
    has_spread = any(names.has_word(column.name, ("stderr",)) for column in others)
    is_named_so = names.item_rank(key) is not None and names.folded(key) not in (
        "name",
        "id",
        "index",
    )
    are_numbered = len({re.sub(r"\d+", "", name) for name in ids}) == 1 or (
        names.folded(key) == "id" and all(len(name) == 1 for name in ids)
    )
    are_questions = any(re.search(_QUESTION_OR_FILE, name) for name in ids)
    is_short = len(ids) <= _MOST_SYSTEMS
    is_series = are_numbered and (names.is_id(key) or not (is_short and is_alone))
    are_items = is_series or are_questions or (is_named_so and not has_spread)
    scores = [
        cells.numbers(sheet, column.name)
        for column in others
        if column.kind in NUMERIC and names.meaning(column.name).measure <= Measure.UNKNOWN
    ]
    has_verdicts = any(column.kind is Kind.FLAG for column in others)
    are_costs = any(names.meaning(c.name).measure > Measure.UNKNOWN for c in others) and not any(
        names.meaning(c.name).measure is Measure.SCORE for c in others
    )
    are_averages = any(each is not None and (each % 1 != 0).any() for each in scores)
    is_summary = (are_averages or (is_short and is_alone and bool(scores))) and not has_verdicts
    if not are_metrics and (are_items or are_costs or sheet.unit_columns or not is_summary):
        return
    is_unlikely = are_metrics or (is_alone and is_short)
    offered = [] if is_unlikely else [Choice("Only if each row is one item", {"item": [key]})]
    if is_alone and are_numbered and not are_metrics:
        measured = [column.name for column in others if column.kind in NUMERIC]
        offered += choices.of_arms_in_columns(sheet.using(key, "item"), measured, options)
    raise UndeclaredError(
        Problem(
            f"each row looks like the aggregate of one system, group or metric "
            f"({some_of(map(repr, ids), 3)}), and not like a trial",
            sheet.origin,
        ),
        offered,
        sheet,
        f"{EXPORT_SAMPLES} If each row is one item after all, name its column with --item.",
        code="only-aggregates",
    )


def _with_prefixes(sheet: Sheet, ids: pl.Series, prefixes: Mapping[str, str]) -> pl.Series:
    if not prefixes or set(ids.str.extract(r"^([^/]*/)")) <= set(prefixes.values()):
        return ids
    remedy = f"The datasets use the same ids, so each row must name its own: {some_of(prefixes)}."
    if (header := cells.find_column(sheet, DATASET_TAG)) is None:
        cause = f"has no column {DATASET_TAG!r}"
        raise InputError(Problem(cause, sheet.origin), remedy, code="no-dataset-named")
    known = {name.lower(): prefix for name, prefix in prefixes.items()}
    own = cells.texts(sheet, header).str.to_lowercase().replace_strict(known, default=None)
    if problems := cells.problems_where(sheet, header, own.is_null(), lambda _: "names no dataset"):
        raise InputError(problems, remedy, code="no-dataset-named")
    return own + ids


def _keyed(
    sheet: ArmSheet, key: Sequence[str], options: Options, prefixes: Mapping[str, str]
) -> ArmSheet:
    headers = [header_of(sheet, name, "--item") for name in key]
    ids = item_ids(sheet, key) if key else pl.repeat(WORKLOAD, sheet.rows.height, eager=True)
    for header in headers if ids.has_nulls() else ():
        empty = cells.texts(sheet, header).is_null()
        if problems := cells.problems_where(sheet, header, empty, lambda _: "names no item"):
            offered = [choices.without_empty(sheet, header, options)]
            raise UndeclaredError(
                problems, offered, sheet, "Give every trial its item.", code="no-item"
            )
    for header in headers:
        sheet = sheet.using(header, "item")
    # A key such as `trial` or `attempt` has been used, and must not number the repeats as well.
    tags = set(map(names.folded, options.tags))
    used = [h for h in headers if names.folded(h) in names.REPEATS - tags]
    ids = _with_prefixes(sheet, ids, prefixes).alias(ITEM)
    return replace(sheet, rows=sheet.rows.with_columns(ids).drop(used))
