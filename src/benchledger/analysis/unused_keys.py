"""Says which declared keys could not do what they ask for, so that none is ignored in silence."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from benchledger.analysis.curves import curves, position
from benchledger.analysis.questions import MOST_SLICES
from benchledger.analysis.rows import RoundRows
from benchledger.core.notices import Note
from benchledger.core.result import Result
from benchledger.core.text import some_of

_FOR_A_COMMAND = {"timeout", "ok_exit", "shards"}


def unused_keys(rows: RoundRows, results: Sequence[Result]) -> Iterator[Note]:
    yield from _of_slices(rows)
    for key, why in _without_effect(rows, results):
        yield Note(f"`{key}` has no effect{why}.", "no-effect", {"key": key})


def _of_slices(rows: RoundRows) -> Iterator[Note]:
    sizes = {tag: len(rows.tags.values(tag)) for tag in rows.aligned.experiment.slice_tags}
    limit = f"and the most is {MOST_SLICES}"
    for tag, size in sizes.items():
        if size == 0:
            text = f"There are no slices by {tag}: no item or trial has a value of it."
            yield Note(text, "tag-without-values", {"tag": tag})
        elif size > MOST_SLICES:
            text = f"There are no slices by {tag}: it has {size:,} values, {limit}."
            yield Note(text, "too-many-slices", {"tag": tag, "values": size})
    for first, second in combinations((tag for tag in sizes if sizes[tag] <= MOST_SLICES), 2):
        if (cells := sizes[first] * sizes[second]) > MOST_SLICES:
            text = f"There is no table of {first} by {second}: it has {cells:,} cells, {limit}."
            yield Note(text, "too-many-cells", {"first": first, "second": second, "cells": cells})


def _without_effect(rows: RoundRows, results: Sequence[Result]) -> Iterator[tuple[str, str]]:
    """Yield each key that does nothing, or not all that it asks for, with where or why."""
    experiment, metrics = rows.aligned.experiment, rows.aligned.experiment.metrics
    if axis := experiment.axis:
        if words := [value for value in rows.tags.values(axis) if position(value) is None]:
            yield "axis", f" on the values of {axis} that are not numbers: {some_of(words)}"
        if not curves(experiment, results):
            needs = f"a curve needs one score of an arm at each of two numeric values of {axis}"
            remedy = "If workloads share one, add the tag that tells them apart to `slices`"
            yield "axis", f": {needs}. {remedy}"
    if experiment.errors == "fail" and not any(m.worst_and_best for m in metrics.values()):
        yield "errors: fail", ": no metric has a `range` to give the worst score"
    for name, metric in metrics.items():
        is_mean = rows.estimators[name].is_item_mean
        if experiment.average and rows.is_paired and not is_mean:
            yield "average", f" on {name}, as it does not weight times and percentiles"
        if metric.interval == "t" and (experiment.average or not is_mean):
            yield "interval: t", f" on {name}, except where it is a plain mean over items"
        if metric.margin and not metric.direction:
            yield "margin", f" on {name}, which has no `better`"
    for key in ("cluster", "average"):
        if getattr(experiment, key) and not rows.is_paired:
            yield key, ": each workload is a comparison of its own"
    if not any(map(experiment.command_of, experiment.arms)):
        for key in experiment.model_dump(include=_FOR_A_COMMAND, exclude_defaults=True):
            yield key, " without a `command`"
