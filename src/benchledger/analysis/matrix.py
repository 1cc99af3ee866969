"""Tabulates three or more arms by slice and cost, and says which leads are only noise."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchledger.analysis.ranking import FEWEST_ARMS, cost_metric
from benchledger.core.result import Result
from benchledger.spec.experiment import Experiment


@dataclass(frozen=True)
class Column:
    slice: dict[str, str] | None
    """None for all the items."""
    levels: dict[str, Result]
    """By arm."""
    leader: str | None
    """The best arm, leaving out reference arms."""
    within_noise: tuple[str, ...]
    """The arms that the leader is not shown to beat."""
    uncompared: tuple[str, ...]
    """The arms that no result compares with the leader."""


@dataclass(frozen=True)
class Matrix:
    metric: str
    arms: tuple[str, ...]
    columns: tuple[Column, ...]
    """All the items first."""
    cost_metric: str | None
    costs: dict[str, Result]
    """By arm."""
    front: tuple[str, ...]
    """Cheapest first: the arms that no other matches on both quality and cost, as observed."""


def preset_matrix(experiment: Experiment, results: Sequence[Result]) -> Matrix | None:
    name, metric = next(iter(experiment.metrics.items()))
    own = [result for result in results if result.metric == name and not result.between]
    levels = [result for result in own if result.kind == "level"]
    if len(experiment.arms) < FEWEST_ARMS or not metric.direction or all(r.slice for r in levels):
        return None
    sign = 1 if metric.direction == "higher" else -1
    rivals = [arm for arm, declared in experiment.arms.items() if declared.role != "reference"]
    slices: list[dict[str, str] | None] = [None]
    for tag in dict.fromkeys([*experiment.slice_tags, *experiment.never_pool]):
        values = (r.slice[tag] for r in levels if r.slice and r.slice.keys() == {tag})
        slices += [{tag: value} for value in dict.fromkeys(values)]
    columns = [_column(at, [r for r in own if r.slice == at], rivals, sign) for at in slices]
    cost = cost_metric(results)
    costs = {r.arm: r for r in results if (r.metric, r.kind, r.slice) == (cost, "level", None)}
    front = _front(_values(costs, rivals, 1), _values(columns[0].levels, rivals, -sign))
    return Matrix(name, tuple(experiment.arms), tuple(columns), cost, costs, front)


def _column(
    where: dict[str, str] | None, results: list[Result], rivals: list[str], sign: int
) -> Column:
    levels = {result.arm: result for result in results if result.kind == "level"}
    values = _values(levels, rivals, sign)
    leader = max(values, key=values.__getitem__, default=None)
    compared, beaten = {leader}, {leader}
    for result in results:
        if result.kind == "difference" and leader in result.arms:
            compared.update(result.arms)
            if result.verdict == ("improved" if result.arm == leader else "regressed"):
                beaten.update(result.arms)
    within_noise = tuple(arm for arm in values if arm not in beaten)
    uncompared = tuple(arm for arm in values if arm not in compared)
    if ranks := {arm: level.rank for arm, level in levels.items() if level.rank}:
        # The leader was chosen among many, which only the ranks allow for.
        within_noise = tuple(arm for arm, rank in ranks.items() if rank.best == 1 and arm != leader)
    return Column(where, levels, leader, within_noise, uncompared)


def _front(costs: dict[str, float], losses: dict[str, float]) -> tuple[str, ...]:
    points = {arm: (cost, losses[arm]) for arm, cost in costs.items() if arm in losses}

    def is_matched(point: tuple[float, float]) -> bool:
        return any(o != point and o[0] <= point[0] and o[1] <= point[1] for o in points.values())

    return tuple(a for a in sorted(points, key=points.__getitem__) if not is_matched(points[a]))


def _values(levels: dict[str, Result], arms: list[str], sign: int) -> dict[str, float]:
    """Give the signed value of each of the arms whose level is measured and valid."""
    valid = (levels[arm] for arm in arms if arm in levels and levels[arm].verdict != "invalid")
    return {level.arm: sign * level.arm_value for level in valid if level.arm_value is not None}
