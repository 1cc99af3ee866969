"""Lists what an experiment requires of itself: contract thresholds and the margins of claims."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from benchledger.core.result import Result, claim_name, result_id
from benchledger.spec.experiment import Experiment
from benchledger.spec.fields import from_percentage
from benchledger.spec.metric import Claim, ContractLine

Limit = float | str
"""A number, or a margin such as `10%`."""

Slices = tuple[tuple[tuple[str, str], ...], ...]

_SIDES: dict[str, tuple[Literal["worse", "better"], ...]] = {
    "no-worse": ("worse",),
    "equivalent": ("worse", "better"),
    "improved": ("worse",),
}


class Requirement(NamedTuple):
    side: Literal["min", "max", "worse", "better"]
    """Which end of a threshold this is, or the direction that a margin limits."""
    metric: str
    arm: str
    slices: Slices
    against: str | None = None

    def __str__(self) -> str:
        subject = result_id(self.metric, self.arm, self.against, *map(dict, self.slices))
        return f"the {self.side if self.against is None else 'margin'} of {subject}"


def requirements_of(experiment: Experiment) -> dict[Requirement, Limit]:
    """Return each requirement's tightest limit, ignoring targets. A predicted gain has margin 0."""
    requirements: dict[Requirement, Limit] = {}

    def add(requirement: Requirement, limit: Limit | None) -> None:
        earlier = requirements.get(requirement)
        if limit is not None and (earlier is None or is_looser(requirement, earlier, limit)):
            requirements[requirement] = limit

    for line, arm in _binding_lines(experiment):
        add(Requirement("min", line.metric, arm, _slices(line.where)), line.min)
        add(Requirement("max", line.metric, arm, _slices(line.where)), line.max)
    for claim in experiment.claims.values():
        if experiment.rests_on_chance(claim):
            chance = experiment.metrics[claim.metric].chance
            add(_above_chance(experiment, claim), chance if claim.expect == "improved" else None)
            continue
        margin = claim.margin or experiment.metrics[claim.metric].margin
        for requirement in _margins(experiment, claim):
            add(requirement, 0 if claim.expect == "improved" else margin)
    return requirements


def missed_requirements(
    experiment: Experiment, results: Iterable[Result]
) -> dict[Requirement, Result]:
    """Return the requirements that a round's results missed. A null result misses none."""
    missed = {}
    for result in results:
        failed = [(line.min, line.max) for line in result.thresholds if line.held is False]
        for line, arm in _binding_lines(experiment) if failed else ():
            if (line.min, line.max) in failed and _is_about(result, line, arm):
                # An unmeasured value misses both ends.
                value = result.value
                if line.min is not None and (value is None or value < line.min):
                    missed[Requirement("min", line.metric, arm, _slices(line.where))] = result
                if line.max is not None and (value is None or value > line.max):
                    missed[Requirement("max", line.metric, arm, _slices(line.where))] = result
        claim = experiment.claims.get(claim_name(result))
        if claim and experiment.rests_on_chance(claim):
            missed |= {} if result.held else {_above_chance(experiment, claim): result}
        elif claim and claim.expect != "improved" and result.held is False:
            missed |= dict.fromkeys(_margins(experiment, claim), result)
    return missed


def is_looser(
    requirement: Requirement, limit: Limit, than: Limit, baseline: float | None = None
) -> bool:
    """Return whether a limit was eased. `baseline` makes a relative margin absolute."""
    mixed = isinstance(limit, str) != isinstance(than, str)
    scale = abs(baseline) if mixed and baseline else 1
    size, other = (from_percentage(x) * scale if isinstance(x, str) else x for x in (limit, than))
    return bool(size < other if requirement.side == "min" else size > other)


def _binding_lines(experiment: Experiment) -> Iterator[tuple[ContractLine, str]]:
    for line in experiment.contract:
        if not line.target:
            yield from ((line, arm) for arm in experiment.arms_bound_by(line))


def _is_about(result: Result, line: ContractLine, arm: str) -> bool:
    tags = result.slice or {}
    is_workload = "item" in tags
    return (result.metric, result.arm) == (line.metric, arm) and (is_workload or tags == line.where)


def _above_chance(experiment: Experiment, claim: Claim) -> Requirement:
    """Treat `chance` as a threshold, so that moving it after a miss counts as loosening one."""
    is_higher = experiment.metrics[claim.metric].direction == "higher"
    return Requirement("min" if is_higher else "max", claim.metric, claim.arm, _slices(claim.where))


def _margins(experiment: Experiment, claim: Claim) -> list[Requirement]:
    slices = _slices(claim.where, *claim.between or ())
    against = claim.against or experiment.control
    sides = _SIDES.get(claim.expect, ())
    return [Requirement(side, claim.metric, claim.arm, slices, against) for side in sides]


def _slices(*filters: dict[str, str] | None) -> Slices:
    return tuple(tuple(sorted(tags.items())) for tags in filters if tags)
