"""Says which declared keys could not do what they ask for, so that none is ignored in silence."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from benchledger.analysis.curves import curves, position
from benchledger.analysis.questions import MOST_SLICES
from benchledger.analysis.rows import RoundRows
from benchledger.core.notices import Note, some
from benchledger.core.result import Result
from benchledger.trials.columns import ITEM

_FOR_A_COMMAND = {"timeout", "ok_exit", "shards"}


def unused_keys(rows: RoundRows, results: Sequence[Result]) -> Iterator[Note]:
    experiment = rows.aligned.experiment
    yield from _of_slices(rows)
    if experiment.axis:
        yield from _of_axis(rows, experiment.axis, results)
    yield from _of_metrics(rows)
    for key in ("cluster", "average"):
        if getattr(experiment, key) and not rows.is_paired:
            text = f"`{key}` has no effect: each workload is a comparison of its own."
            yield Note(text, "no-effect-on-workloads", {"key": key})
    if not any(map(experiment.command_of, experiment.arms)):
        for key in experiment.model_dump(include=_FOR_A_COMMAND, exclude_defaults=True):
            text = f"`{key}` has no effect without a `command`."
            yield Note(text, "no-effect-without-command", {"key": key})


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


def _of_axis(rows: RoundRows, axis: str, results: Sequence[Result]) -> Iterator[Note]:
    if (words := some(value for value in rows.tags.values(axis) if position(value) is None)).count:
        text = f"`axis` leaves out the values of {axis} that are not numbers: {words}."
        yield Note(text, "axis-values-not-numbers", {"axis": axis, "values": words.model_dump()})
    if curves(rows.aligned.experiment, results):
        return
    if any(axis in result.slice and ITEM in result.slice for result in results if result.slice):
        cause = f"`axis` gives no curve, since several workloads share a value of {axis}."
        text = f"{cause} Add the tag that tells them apart to `slices`."
        yield Note(text, "axis-shared-by-workloads", {"axis": axis})
    else:
        text = f"`axis` gives no curve, since no arm has a score at two numeric values of {axis}."
        yield Note(text, "axis-without-curve", {"axis": axis})


def _of_metrics(rows: RoundRows) -> Iterator[Note]:
    experiment, metrics = rows.aligned.experiment, rows.aligned.experiment.metrics
    if experiment.errors == "fail" and not any(m.worst_and_best for m in metrics.values()):
        text = "`errors: fail` has no effect: no metric has a `range` to give the worst score."
        yield Note(text, "no-worst-score")
    others = [name for name, estimator in rows.estimators.items() if not estimator.is_item_mean]
    if experiment.average and rows.is_paired and others:
        text = f"`average` does not weight times and percentiles: {some(others)}."
        yield Note(text, "timings-not-weighted", {"metrics": others})
    for name, metric in metrics.items():
        if metric.interval == "t" and name in others:
            text = f"`interval: t` has no effect on {name}, which is not a mean over items."
            yield Note(text, "t-interval-needs-mean", {"metric": name})
        elif metric.interval == "t" and experiment.average:
            text = f"`interval: t` has no effect on {name} as an average, only on its slices."
            yield Note(text, "t-interval-only-on-slices", {"metric": name})
        if metric.margin and not metric.direction:
            text = f"`margin` has no effect on {name}, which has no `better`."
            yield Note(text, "margin-without-direction", {"metric": name})
