"""Treats an experiment's rounds as a time series, and finds lasting steps in its scores."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import pairwise
from statistics import median
from typing import Literal

from benchledger.analysis.method_versions import METHODS
from benchledger.analysis.stored import analysis_of
from benchledger.core.errors import CheckError
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.core.text import some_of
from benchledger.ledger.records import RunRecord
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace, changes_affecting_results
from benchledger.plans.identity import Change
from benchledger.trials.conditions import differences

Points = list[tuple[StoredRound, Result]]


class Step(Record):
    """A lasting change in one arm's main metric. Any commit in between may be the cause."""

    before: str
    after: str
    """The rounds just before and just after the step."""
    delta: float
    scale: Literal["absolute", "relative"]
    metric: str
    arm: str
    slice: dict[str, str] | None
    """The workload, if there are several."""
    before_value: float
    after_value: float
    """The series' level before and after the step, which is steadier than one round's."""
    before_commit: str | None
    after_commit: str | None
    is_worse: bool | None
    """None for a metric with no direction."""
    level: Result
    """The level in the round `after`."""


def listed_results(workspace: Workspace, stored: StoredRound) -> tuple[Result, ...]:
    """Return a round's recorded results, which is quick, unless the methods have changed since."""
    if stored.seal_problems or stored.recorded.methods != METHODS:
        return analysis_of(workspace, stored).results
    return stored.recorded.results


def changes_between(workspace: Workspace, old: StoredRound, new: StoredRound) -> list[Change]:
    """List the differences between two sealed rounds that may affect their results."""
    compute = partial(changes_affecting_results, workspace.ledger, old, new)
    return workspace.once(("changes", old.id, new.id), compute)


def commit_of(stored: StoredRound) -> str | None:
    """Return a round's commit. For an import, that is the commit that its files name."""
    if stored.plan.commit or not stored.is_sealed:
        return stored.plan.commit
    record = _first_run(stored)
    return record.commit or record.harness.commit


def measured_at(stored: StoredRound) -> datetime:
    """Return when the round's answers were given. An import's files may say so themselves."""
    plan = stored.plan
    if plan.origin == "import" and stored.is_sealed:
        record = _first_run(stored)
        if started := record.started or record.harness.started:
            return started if started.tzinfo else started.replace(tzinfo=UTC)
    return plan.measured or plan.created


def standing_rounds(workspace: Workspace, experiment: str) -> list[StoredRound]:
    """List the sealed, unwithdrawn rounds by date. A derived round replaces its sources."""
    places: dict[str, int] = {}
    standing: dict[int, StoredRound] = {}
    for place, stored in enumerate(workspace.ledger.rounds_of(experiment)):
        if stored.seal_problems:
            continue
        sources = [places[name] for name in stored.plan.derived_from if name in places]
        places[stored.id] = max(sources, default=place)
        if not workspace.ledger.withdrawal(stored):
            for source in sources:
                standing.pop(source, None)
            standing[places[stored.id]] = stored
    return sorted((standing[place] for place in sorted(standing)), key=measured_at)


def why_incomparable(workspace: Workspace, old: StoredRound, new: StoredRound) -> list[str]:
    """List why two rounds are not comparable: items, graders, conditions, or a timing's machine."""
    reasons = [c.text for c in changes_between(workspace, old, new) if c.ends_comparability]
    runs = [_first_run(old), _first_run(new)]
    if conditions := differences([run.harness.conditions for run in runs]):
        reasons.append(f"the conditions differ in {some_of(conditions)}")
    machines = [f"{e.system} {e.machine}, {e.cpus} CPUs" for r in runs if (e := r.environment)]
    if len(set(machines)) > 1:
        from benchledger.analysis.estimators import estimator_for  # This loads numpy.

        if estimator_for(new.plan.declaration, next(iter(new.plan.declaration.metrics))).is_timed:
            reasons.append(f"the machine was {machines[0]} and is now {machines[1]}")
    return reasons


def steps_of(workspace: Workspace, experiment: str) -> list[Step]:
    """Find the steps in an experiment's history, oldest first, within runs of comparable rounds."""
    series: list[list[StoredRound]] = []
    for stored in standing_rounds(workspace, experiment):
        if not series or why_incomparable(workspace, series[-1][-1], stored):
            series.append([])
        series[-1].append(stored)
    levels = (points for rounds in series for points in _levels(workspace, rounds))
    found = [step for points in levels for step in _steps(_by_commit(workspace, points))]
    order = {name: place for place, name in enumerate(workspace.ledger.rounds)}
    return sorted(found, key=lambda step: order[step.after])


@lru_cache(maxsize=2)  # Rounds are compared in order, each with the one before.
def _first_run(stored: StoredRound) -> RunRecord:
    return stored.run_record(stored.plan.schedule[0])


def _levels(workspace: Workspace, rounds: Sequence[StoredRound]) -> list[Points]:
    """Return the main metric's level for each arm and workload."""
    latest = rounds[-1].plan.declaration
    metric = next(iter(latest.metrics))
    found: dict[object, Points] = {}
    for stored in rounds:
        names = latest.renames_since(stored.plan.declaration)
        try:
            results = listed_results(workspace, stored)
        except CheckError:
            continue  # The log lists it as damaged.
        for level in results:
            is_wanted = (level.kind, level.metric) == ("level", metric) and level.is_leading
            if is_wanted and level.value is not None and level.verdict != "invalid":
                how = (level.summary, level.unit, level.formula)
                key = (names.get(level.arm, level.arm), str(level.slice), how)
                found.setdefault(key, []).append((stored, level))
    return list(found.values())


def _by_commit(workspace: Workspace, points: Points) -> list[Points]:
    """Count reruns of one commit once, so that their number is not taken as evidence of a step."""
    groups = [points[:1]]
    for (old, _), (new, level) in pairwise(points):
        commit = commit_of(new)
        if not commit or commit != commit_of(old) or changes_between(workspace, old, new):
            groups.append([])
        groups[-1].append((new, level))
    return groups


def _steps(commits: Sequence[Points]) -> Iterator[Step]:
    import numpy as np

    from benchledger.stats.steps import find_steps

    values = np.array([median(level.value or 0 for _, level in points) for points in commits])
    in_logs = commits[-1][-1][1].scale == "relative" and values.min() > 0
    for step in find_steps(np.log(values) if in_logs else values):
        (before, _), (after, level) = commits[step.at - 1][-1], commits[step.at][0]
        old, new = (math.exp(n) if in_logs else n for n in (step.before, step.after))
        yield Step(
            before=before.id,
            after=after.id,
            delta=new / old - 1 if in_logs else new - old,
            scale="relative" if in_logs else "absolute",
            metric=level.metric,
            arm=level.arm,
            slice=level.slice,
            before_value=old,
            after_value=new,
            before_commit=commit_of(before),
            after_commit=commit_of(after),
            is_worse=None if level.better is None else (new > old) != (level.better == "higher"),
            level=level,
        )
