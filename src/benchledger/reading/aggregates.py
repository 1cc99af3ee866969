"""Tables with a row for each system, metric or category. Such rows are summaries, not items."""

import re
from collections.abc import Sequence

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.text import some_of
from benchledger.reading import column_names
from benchledger.reading.column_names import Kind, folded, meaning, word_set
from benchledger.reading.plain.finish import EXPORT_SAMPLES
from benchledger.trials import cells
from benchledger.trials.columns import LINE
from benchledger.trials.sheet import Sheet

_MOST_AGGREGATES = 60
_MOST_UNNAMED_SYSTEMS = 12
_FEWEST_ITEMS = 5
_MOST_REPEATS = 20
"""A row of more trials than this is hardly one item's."""
_SAMPLE_SIZE = re.compile(
    r"n|count|total|support|(?:n|num|total)_(?:samples|questions|items|examples|tasks|queries)"
)
_OF_AN_ITEM = re.compile(r"(?i)\?$|\.(?:png|jpe?g|tiff?|wav|mp[34]|flac|pdf|docx?|txt)$")
"""A question, or a file that was given as input."""
_SYSTEM_NAMES = re.compile(
    r"(?i)(?<![a-z])(?:baseline|ours|gpt|claude|gemini|gemma|llama|qwen|mi[sx]tral|deepseek|bert"
    r"|roberta|bm25|resnet|xgboost|svm)(?![a-z])"
)


def require_trials(sheet: Sheet, key: str, *, is_alone: bool) -> None:
    """Refuses a summary whose rows `key` names. Only `--item` says otherwise."""
    if sheet.rows.height > _MOST_AGGREGATES:
        return
    names = cells.texts(sheet, key).drop_nulls().unique(maintain_order=True).to_list()
    if len(names) < sheet.rows.height:
        return
    headers = [header for header in sheet.rows.columns if header not in (key, LINE)]
    if _are_metrics(key, names, headers):
        cause = "each row is the aggregate of one metric"
    elif _are_systems(sheet, key, names, headers, is_alone):
        cause = "each row looks like the aggregate of one system or group"
    elif _are_groups(sheet, key, names, headers):
        cause = "each row is the aggregate of many trials"
    else:
        return
    shown = some_of(map(repr, names), 3)
    raise InputError(Problem(f"{cause} ({shown}), and no trial", sheet.origin), EXPORT_SAMPLES)


def _are_metrics(key: str, names: Sequence[str], headers: Sequence[str]) -> bool:
    """Workloads can be called `sum`, `map` or `parse_time`, but hardly `accuracy` or `stddev`."""
    if folded(key) in ("metric", "metrics", "measure", "statistic", "stat"):
        return True
    if "50%" in names and all(re.fullmatch(r"\d+%|count|mean|std|min|max", n) for n in names):
        return True  # What pandas' `describe` writes.
    plain = [name for name in names if column_names.is_only_a_measure(name)]
    kinds = [meaning(name).kind for name in plain]
    is_timed = any(meaning(h).kind in (Kind.COST, Kind.SPEED) or h == "unit" for h in headers)
    is_sure = any(map(column_names.is_share, plain)) or Kind.SPREAD in kinds
    is_likely = kinds.count(Kind.SCORE) > 1 and not is_timed
    measures = {*plain, *(name for name in names if meaning(name).better)}
    return (is_sure or is_likely) and 2 * len(measures) >= len(names)


def _are_systems(
    sheet: Sheet, key: str, names: Sequence[str], headers: Sequence[str], is_alone: bool
) -> bool:
    columns = _scores(sheet, headers)
    has_verdicts = any(v.n_unique() > 1 and (v.drop_nulls() % 1 == 0).all() for v in columns)
    has_means = bool(columns) and not all(v.is_in([0.0, 1.0]).all() for v in columns)
    if column_names.names_systems(key):
        return has_means or (is_alone and not columns)
    if not has_means or not _may_name_anything(key):
        return False
    if any(len(name.split()) > 8 or _OF_AN_ITEM.search(name) for name in names):
        return False
    if 2 * sum(bool(_SYSTEM_NAMES.search(name)) for name in names) >= len(names):
        return True
    of_many = word_set("n accuracy rate mean avg average")
    is_of_many = any(column_names.has_word(header, of_many) for header in headers)
    most = _MOST_UNNAMED_SYSTEMS if is_of_many else _FEWEST_ITEMS - 1
    if folded(key) in ("name", "id"):
        most = _FEWEST_ITEMS - 1 if is_of_many and not _are_numbered(names) else 0
    return is_alone and not has_verdicts and len(names) <= most


def _scores(sheet: Sheet, headers: Sequence[str]) -> list[pl.Series]:
    """By their names or, in a table whose names say nothing, by fractions from 0 to 1."""

    def of_kind(kind: Kind) -> list[pl.Series]:
        columns = (cells.numbers(sheet, h) for h in headers if meaning(h).kind is kind)
        return [values for values in columns if values is not None]

    return of_kind(Kind.SCORE) or [v for v in of_kind(Kind.UNKNOWN) if v.is_between(0, 1).all()]


def _are_numbered(names: Sequence[str]) -> bool:
    """As `q1` and `q2` are, or `a` and `b`."""
    return len({re.sub(r"\d+|^.$", "", name) for name in names}) == 1


def _are_groups(sheet: Sheet, key: str, names: Sequence[str], headers: Sequence[str]) -> bool:
    """A share comes with its standard error, or with the number of trials behind it."""
    if not any(_is_mean_share(sheet, header) for header in headers):
        return False
    if column_names.item_rank(key) not in (0, 1) and any("stderr" in folded(h) for h in headers):
        return True
    if folded(key) == "id" and _are_numbered(names):
        return False  # Such as each task's share of its tests.
    sizes = (cells.numbers(sheet, h) for h in headers if _SAMPLE_SIZE.fullmatch(folded(h)))
    return _may_name_anything(key) and any(
        values is not None and 2 * (values > _MOST_REPEATS).sum() > len(values) for values in sizes
    )


def _is_mean_share(sheet: Sheet, header: str) -> bool:
    """Neither a verdict nor a count of passes."""
    values = cells.numbers(sheet, header) if column_names.is_share(header) else None
    if values is None:
        return False
    in_percent = column_names.has_word(header, word_set("rate accuracy acc")) and (values > 1).any()
    return in_percent or (values % 1 != 0).any()


def _may_name_anything(key: str) -> bool:
    is_weak = column_names.item_rank(key) is None and not column_names.is_about_items(key)
    return is_weak or folded(key) in ("name", "id")
