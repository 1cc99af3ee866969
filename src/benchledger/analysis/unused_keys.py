"""Says which declared keys could not do what they ask for, so that none is ignored in silence."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.curves import curves, position
from benchledger.analysis.estimators import estimator_for
from benchledger.analysis.questions import MOST_SLICES
from benchledger.core.notices import Note, Some, note, some
from benchledger.core.result import Result
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import ITEM

_FOR_A_COMMAND = ("timeout", "ok_exit", "shards")


def unused_keys(aligned: AlignedRound, tags: Tags, results: Sequence[Result]) -> Iterator[Note]:
    experiment = aligned.experiment
    yield from _of_slices(experiment, tags)
    yield from _of_axis(experiment, tags, results)
    yield from _of_metrics(aligned)
    if experiment.cluster and aligned.workloads:
        yield no_effect_on_workloads("cluster")
    if experiment.average and aligned.workloads:
        yield no_effect_on_workloads("average")
    if not any(map(experiment.command_of, experiment.arms)):
        stated = experiment.model_dump(include=set(_FOR_A_COMMAND), exclude_defaults=True)
        yield from map(no_effect_without_command, stated)


def _of_slices(experiment: Experiment, tags: Tags) -> Iterator[Note]:
    sizes = {tag: len(tags.values(tag)) for tag in experiment.slice_tags}
    for tag, size in sizes.items():
        if size == 0:
            yield tag_without_values(tag)
        elif size > MOST_SLICES:
            yield too_many_slices(tag, size)
    for first, second in combinations((tag for tag in sizes if sizes[tag] <= MOST_SLICES), 2):
        if (cells := sizes[first] * sizes[second]) > MOST_SLICES:
            yield too_many_cells(first, second, cells)


def _of_axis(experiment: Experiment, tags: Tags, results: Sequence[Result]) -> Iterator[Note]:
    axis = experiment.axis
    if axis is None:
        return
    values = tags.values(axis)
    if words := [value for value in values if position(value) is None]:
        yield axis_values_not_numbers(axis, some(words))
    if curves(experiment, results):
        return
    if any(axis in result.slice and ITEM in result.slice for result in results if result.slice):
        yield axis_shared_by_workloads(axis)
    else:
        yield axis_without_curve(axis)


def _of_metrics(aligned: AlignedRound) -> Iterator[Note]:
    experiment = aligned.experiment
    metrics = experiment.metrics
    if experiment.errors == "fail" and not any(m.worst_and_best for m in metrics.values()):
        yield no_worst_score()
    estimators = (estimator_for(experiment, m, of_workloads=aligned.workloads) for m in metrics)
    others = {each.name: each for each in estimators if not each.is_item_mean}
    if experiment.average and (unweighted := [m for m in others if others[m].is_paired]):
        yield timings_not_weighted(some(unweighted))
    for name, metric in metrics.items():
        if metric.interval == "t" and name in others:
            yield t_interval_needs_mean(name)
        elif metric.interval == "t" and experiment.average:
            yield t_interval_only_on_slices(name)
        if metric.margin and not metric.direction:
            yield margin_without_direction(name)


@note
def no_effect_on_workloads(key: str) -> str:
    return f"`{key}` has no effect: each workload is a comparison of its own."


@note
def no_effect_without_command(key: str) -> str:
    return f"`{key}` has no effect without a `command`."


@note
def tag_without_values(tag: str) -> str:
    return f"There are no slices by {tag}: no item or trial has a value of it."


@note
def too_many_slices(tag: str, values: int) -> str:
    return f"There are no slices by {tag}: it has {values:,} values, and the most is {MOST_SLICES}."


@note
def too_many_cells(first: str, second: str, cells: int) -> str:
    size = f"it has {cells:,} cells, and the most is {MOST_SLICES}"
    return f"There is no table of {first} by {second}: {size}."


@note
def axis_values_not_numbers(axis: str, values: Some) -> str:
    return f"`axis` leaves out the values of {axis} that are not numbers: {values}."


@note
def axis_shared_by_workloads(axis: str) -> str:
    return (
        f"`axis` gives no curve, since several workloads share a value of {axis}. "
        "Add the tag that tells them apart to `slices`."
    )


@note
def axis_without_curve(axis: str) -> str:
    return f"`axis` gives no curve, since no arm has a score at two numeric values of {axis}."


@note
def no_worst_score() -> str:
    return "`errors: fail` has no effect: no metric has a `range` to give the worst score."


@note
def timings_not_weighted(metrics: Some) -> str:
    return f"`average` does not weight times and percentiles: {metrics}."


@note
def t_interval_needs_mean(metric: str) -> str:
    return f"`interval: t` has no effect on {metric}, which is not a mean over items."


@note
def t_interval_only_on_slices(metric: str) -> str:
    return f"`interval: t` has no effect on {metric} as an average, only on its slices."


@note
def margin_without_direction(metric: str) -> str:
    return f"`margin` has no effect on {metric}, which has no `better`."
