"""Turns lists, arrays and Series of scores into tables, for callers in Python."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from benchledger.core.errors import InputError
from benchledger.reading.names import words
from benchledger.reading.options import Options
from benchledger.trials.columns import ITEM

Given = tuple[str | None, Any]
"""An input, with the arm that it was given for."""


def is_score_list(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and (value[0] is None or isinstance(value[0], Real | np.bool_))
    return len(getattr(value, "shape", ())) == 1


def as_tables(given: Sequence[Given], options: Options) -> list[Given]:
    """Items pair by a pandas index, or else by position.

    The metric is `options.metric`, or else what the Series' names have in common, or else `score`.
    Names that differ also name the arms.
    """
    lists = [scores for _, scores in given if is_score_list(scores)]
    if len(lengths := {len(each) for each in lists}) > 1 and not all(map(_has_index, lists)):
        raise InputError(
            f"Lists of {min(lengths):,} and {max(lengths):,} scores cannot be paired by position.",
            "Put None where a score is missing, or pass tables that have an `item` column.",
            code="unequal-lists",
        )
    names = [_name(each) for each in lists]
    spelt = [words(name) if name else () for name in names] or [()]
    shared = "_".join(word for word in spelt[0] if all(word in other for other in spelt))
    is_one_name = len(set(names)) == 1
    metric = [*options.metric_names, (names[0] if is_one_name else shared) or "score"][0]
    return [
        (arm or (None if is_one_name else _name(what) or None), _rows(what, metric))
        if is_score_list(what)
        else (arm, what)
        for arm, what in given
    ]


def _name(scores: object) -> str:
    name = getattr(scores, "name", "")
    return name if isinstance(name, str) else ""


def _has_index(scores: object) -> bool:
    return hasattr(scores, "notna")


def _rows(scores: Any, metric: str) -> list[dict[str, object]]:
    pairs = enumerate(scores)
    if _has_index(scores):
        pairs = scores.astype(object).where(scores.notna(), None).items()
    return [
        {ITEM: str(item), metric: score.item() if isinstance(score, np.generic) else score}
        for item, score in pairs
    ]
