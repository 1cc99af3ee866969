"""Lists each arm's levels along the experiment's `axis`, and finds where two arms cross."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

from benchledger.core.record import Record
from benchledger.core.result import Result, slice_label
from benchledger.core.text import grouped
from benchledger.spec.experiment import Experiment

_Leads = dict[tuple[str, frozenset[str]], bool]
"""For a point and two arms: whether a result shows that one of them leads there."""


class Point(Record):
    at: str
    """The tag's value, as it is written."""
    x: float
    value: float
    low: float | None
    high: float | None
    result: str
    """The id of the level."""


class Crossing(Record):
    before: str
    """The arm that is better at the first of the two points."""
    after: str
    between: tuple[str, str]
    shown: bool = True
    """Always true, since a change of order that is within the noise is not listed."""


class Curves(Record):
    metric: str
    axis: str
    slice: dict[str, str] | None = None
    """What else the points have in common, where there are several sets of curves."""
    arms: dict[str, tuple[Point, ...]]
    crossings: tuple[Crossing, ...]

    def sentence(self, crossing: Crossing) -> str:
        first, second = crossing.between
        where = f"between {self.axis} {first} and {second}"
        return f"{crossing.after} overtakes {crossing.before} {where}."


def curves(experiment: Experiment, results: Sequence[Result]) -> list[Curves]:
    """List the curves that have at least two points, starting with the main metric's."""
    axis = experiment.axis
    if axis is None:
        return []
    sliced = (result for result in results if not result.between)
    points = (r for r in sliced if r.slice and position(r.slice.get(axis)) is not None)
    groups = grouped(points, lambda result: (result.metric, slice_label(_others(result, axis))))
    found = [drawn for group in groups.values() if (drawn := _curves(axis, group))]
    # The other tags matter only where they are all that tells several workloads apart.
    plain = [drawn for drawn in found if drawn.slice is None]
    sizes = {len(points) for drawn in found for points in drawn.arms.values()}
    is_whole = any(len(p) == max(sizes) for drawn in plain for p in drawn.arms.values())
    metrics = list(experiment.metrics)
    return sorted(plain if is_whole else found, key=lambda drawn: metrics.index(drawn.metric))


def position(value: str | None) -> float | None:
    """Give a tag value's position on an axis, or None if it is not a number."""
    try:
        number = float(value or "")
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _others(result: Result, axis: str) -> dict[str, str]:
    return {tag: value for tag, value in (result.slice or {}).items() if tag != axis}


def _curves(axis: str, results: list[Result]) -> Curves | None:
    points: dict[str, list[Point]] = {}
    leads: _Leads = {}
    for result in (result for result in results if result.verdict != "invalid"):
        at, value = (result.slice or {})[axis], result.value
        if value is not None and result.baseline:
            leads[at, frozenset(result.arms)] = result.verdict in ("improved", "regressed")
        elif value is not None:
            low, high = (value, value) if result.method == "exact" else (result.low, result.high)
            point = Point(at=at, x=float(at), value=value, low=low, high=high, result=result.id)
            points.setdefault(result.arm, []).append(point)
    arms = {arm: tuple(sorted(own, key=lambda point: point.x)) for arm, own in points.items()}
    if all(len(own) < 2 for own in arms.values()):
        return None
    first, where = results[0], _others(results[0], axis) or None
    pairs, is_higher = combinations(arms, 2) if first.better else (), first.better == "higher"
    found = tuple(each for pair in pairs for each in _crossings(pair, arms, leads, is_higher))
    return Curves(metric=first.metric, axis=axis, slice=where, arms=arms, crossings=found)


def _crossings(
    pair: tuple[str, str], arms: Mapping[str, Sequence[Point]], leads: _Leads, is_higher: bool
) -> list[Crossing]:
    """Find where a lead that is more than noise changes sides."""
    theirs = {point.at: point for point in arms[pair[1]]}
    ahead = [
        (own.at, pair[0] if (own.value > other.value) == is_higher else pair[1])
        for own in arms[pair[0]]
        if (other := theirs.get(own.at)) and own.value != other.value
        if leads.get((own.at, frozenset(pair)), _are_apart(own, other))
    ]
    return [
        Crossing(before=before, after=after, between=(first, second))
        for (first, before), (second, after) in pairwise(ahead)
        if before != after
    ]


def _are_apart(first: Point, second: Point) -> bool:
    """Tell whether two levels' intervals are apart. This is stricter than a paired test."""
    lower, upper = sorted((first, second), key=lambda point: point.value)
    return lower.high is not None and upper.low is not None and lower.high < upper.low
