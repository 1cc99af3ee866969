"""Compares arms from different rounds. This shows what moved, but can never be published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from benchledger.analysis.analyse import analyse
from benchledger.analysis.fingerprint import readings
from benchledger.analysis.stopping import stopped
from benchledger.analysis.stored import refusing_malformed
from benchledger.core.errors import CheckError, InputError, suggest
from benchledger.core.notices import Note, caveat
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.history.series import (
    changes_between,
    commit_of,
    standing_rounds,
    why_incomparable,
)
from benchledger.history.since import Since
from benchledger.importer.requirement import required_claims
from benchledger.ledger.records import Analysis
from benchledger.ledger.round import Round, Run, under_plan
from benchledger.ledger.side_files import side_changes_between
from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.identity import Change, affecting_results, in_words
from benchledger.plans.schedule import PlannedRun
from benchledger.reading.options import EVERY, Options
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Metric
from benchledger.spec.roles import Role
from benchledger.spec.state import movements
from benchledger.trials.columns import ITEM

_OPTIONS = ("metric", "baseline", "slice", "cluster", "margin", "errors", "require")
"""The options that apply to rounds. The others say how to read a file."""


@caveat(RuleId.SAME_ROUND, "block", public=True)
def different_rounds() -> str:
    return (
        "The arms ran in different rounds, so whatever else changed between those counts as "
        "a difference. It cannot be published."
    )


@dataclass(frozen=True)
class RoundArm:
    """One arm of one recorded round, under the name that it has in a comparison."""

    name: str
    stored: StoredRound
    arm: str


@dataclass(frozen=True)
class Comparison:
    round: Round
    """The combined round, which exists only in memory."""
    analysis: Analysis
    notes: Sequence[str]


def compare_rounds(ledger: Ledger, sides: Sequence[RoundArm], options: Options) -> Comparison:
    """Compare arms of recorded rounds, or refuse if their items or graders differ."""
    notes = []
    for old, new in pairwise({side.stored.id: side.stored for side in sides}.values()):
        changes = affecting_results(ledger.changes(old, new)) + side_changes_between(old, new)
        if fatal := [change for change in changes if change.ends_comparability]:
            remedy = f"`bench log {new.experiment}` shows which rounds are comparable."
            if all(change.key == "instrument" for change in fatal):
                remedy += (
                    " If today's instrument measures the same as a round's, say so in public: "
                    f"`bench amend equivalent {old.id} --reason TEXT`."
                )
            raise CheckError(
                f"{old.id} and {new.id} are not comparable: {in_words(fatal)}.",
                remedy,
                code="rounds-incomparable",
            )
        changed = in_words(changes) or "nothing that they declare has changed"
        notes.append(Note(f"From {old.id} to {new.id}, {changed}.", "changes-between-rounds"))
    round_ = _as_one_round(sides, _experiment(sides, options))
    return Comparison(round_, _analysis(round_, sides), notes)


def change_since(workspace: Workspace, stored: StoredRound) -> Since | None:
    """Compare a round with the last comparable one. Return None for an experiment's first."""
    rounds = standing_rounds(workspace, stored.experiment)
    names = [each.id for each in rounds]
    earlier = rounds[: names.index(stored.id)] if stored.id in names else []
    if not earlier:
        return None
    last = next((r for r in reversed(earlier) if not why_incomparable(workspace, r, stored)), None)
    if last is None:
        reasons = tuple(why_incomparable(workspace, earlier[-1], stored))
        commit = commit_of(earlier[-1])
        return Since(round=earlier[-1].id, commit=commit, why_incomparable=reasons)
    changes = changes_between(workspace, last, stored)
    if moved := _state_since(last, stored):
        changes = [Change(Role.MEASUREMENT, "state", f"the state ({some_of(moved, 2)})"), *changes]
    # A top-up has that round's own answers, and comparing them with themselves shows nothing.
    return Since(
        round=last.id,
        commit=commit_of(last),
        changes={change.key: change.text for change in changes},
        changed=tuple(change.brief or change.text for change in changes),
        results=() if stored.grew_from else _each_arm_again(last, stored),
    )


def _state_since(old: StoredRound, new: StoredRound) -> list[str]:
    """List how the system's state, as read at the baseline's first run, differs between rounds."""
    then, now = (
        readings([run for run in each.run_records() if run.arm == each.plan.declaration.control])
        for each in (old, new)
    )
    return movements(then[0][1], now[0][1], new.plan.declaration.probe) if then and now else []


def _each_arm_again(old: StoredRound, new: StoredRound) -> tuple[Result, ...]:
    then, now = old.plan.declaration, new.plan.declaration
    metric = next((name for name, m in now.metrics.items() if m.direction), None)
    if metric not in then.metrics or then.metrics[metric].parsed != now.metrics[metric].parsed:
        return ()
    former = {today: name for name, today in now.renames_since(then).items()}
    results: list[Result] = []
    for arm in (arm for arm in now.arms if former.get(arm, arm) in then.arms):
        sides = [RoundArm(old.id, old, former.get(arm, arm)), RoundArm(arm, new, arm)]
        experiment = _experiment(sides, Options.of(metric=metric))
        round_ = _as_one_round(sides, experiment.model_copy(update={"slices": ()}))
        found = _analysis(round_, sides).results
        results += [r for r in found if r.kind == "difference" and r.standing == "overall"]
    return tuple(results)


def _experiment(sides: Sequence[RoundArm], options: Options) -> Experiment:
    """Declare the comparison with the last round's analysis, less its claims and contract."""
    if refused := [n for n in options.model_dump(exclude_defaults=True) if n not in _OPTIONS]:
        flag = f"--{refused[0].replace('_', '-')}"
        raise InputError(
            f"{flag} applies to files, not to recorded rounds.",
            "Leave it out.",
            code="invalid-option",
        )
    declarations = [side.stored.plan.declaration for side in sides]
    arms = {
        side.name: declared.arms[side.arm].model_copy(
            update={"model": declared.model_of(side.arm), "role": None}
        )
        for side, declared in zip(sides, declarations, strict=True)
    }
    last = declarations[-1]
    tags = [tag for tag in last.kept_tags if all(tag in d.kept_tags for d in declarations)]
    _require_known("tag", options.tags, tags)
    _require_known("arm", [options.baseline] if options.baseline else [], list(arms))
    experiment = last.model_copy(
        update={
            "arms": arms,
            "baseline": options.baseline or sides[0].name,
            "order": None,
            "metrics": _metrics(declarations, options),
            "slices": options.slice or tuple(tag for tag in last.slices if tag in tags),
            "cluster": options.cluster or last.cluster,
            "errors": options.errors or last.errors,
            "question": None,
            "claims": {},
            "contract": (),
        }
    )
    return experiment.model_copy(update={"claims": required_claims(experiment, options)})


def _metrics(declarations: Sequence[Experiment], options: Options) -> dict[str, Metric]:
    shared = {
        name: metric
        for name, metric in declarations[-1].metrics.items()
        if all(name in d.metrics and d.metrics[name].unit == metric.unit for d in declarations)
        if all(d.metrics[name].columns(name) == metric.columns(name) for d in declarations)
    }
    if not shared:
        raise InputError(
            "The rounds have no metric in common, with the same name and unit.",
            code="no-shared-metric",
        )
    _require_known("metric", [*options.metric, *options.margin.keys() - {EVERY}], list(shared))
    margins = {name: options.margin.get(name, options.margin.get(EVERY)) for name in shared}
    return {
        name: shared[name].model_copy(update={"margin": margins[name] or shared[name].margin})
        for name in options.metric or shared
    }


def _require_known(noun: str, names: Sequence[str], known: Sequence[str]) -> None:
    if name := next((name for name in names if name not in known), None):
        raise InputError(
            f"The rounds share no {noun} {name!r}.",
            suggest(name, known),
            code="not-in-both-rounds",
            name=name,
        )


def _as_one_round(sides: Sequence[RoundArm], experiment: Experiment) -> Round:
    """Combine the sides' runs into one round, keeping the order in which they ran."""
    rounds = list(dict.fromkeys(side.stored.id for side in sides))
    shared = None if rounds[1:] else sides[0].stored.plan.shared_sittings(*(s.arm for s in sides))
    chosen = sorted(
        (
            (side, run)
            for side in sides
            for run in side.stored.plan.schedule
            if run.arm == side.arm and (not shared or run.source in shared)
        ),
        key=lambda pair: (rounds.index(pair[0].stored.id), pair[1].position),
    )
    positions: dict[str, dict[int, int]] = {name: {} for name in rounds}
    schedule: list[PlannedRun] = []
    runs: list[Run] = []
    for position, (side, planned) in enumerate(chosen, 1):
        place = {"position": position, "arm": side.name}
        block = planned.block if len(rounds) == 1 else None
        schedule.append(planned.model_copy(update=place | {"block": block}))
        positions[side.stored.id][planned.position] = position
        runs.append(side.stored.run(planned).moved(positions[side.stored.id]))
    last = sides[-1].stored
    calibration = {
        metric: {
            side.name: factors[side.arm]
            for side in sides
            if side.arm in (factors := side.stored.plan.calibration.get(metric, {}))
        }
        for metric in last.plan.calibration.keys() & experiment.metrics.keys()
    }
    plan = last.plan.model_copy(
        update={
            "origin": "compare",
            "confirms": False,
            "top_up": None,
            "declaration": experiment,
            "schedule": tuple(schedule),
            "calibration": calibration,
        }
    )
    return _to_the_earliest_stop(under_plan(Round(plan, last.items(), tuple(runs)), plan))


def _to_the_earliest_stop(round_: Round) -> Round:
    """If a side stopped early, drop the items that it never needed from every side."""
    stops = [stop for run in round_.runs if (stop := run.record.stop)]
    if not stops:
        return round_
    round_ = stopped(round_, min(stops, key=lambda stop: stop.check))
    unneeded = round_.items.join(round_.needed_items, on=ITEM, how="anti")
    runs = (
        Run(run.record, run.trials.join(unneeded, on=ITEM, how="anti", maintain_order="left"))
        for run in round_.runs
    )
    return replace(round_, runs=tuple(runs))


def _analysis(round_: Round, sides: Sequence[RoundArm]) -> Analysis:
    def marked(result: Result) -> Result:
        if len({side.stored.id for side in sides if side.name in result.arms}) < 2:
            return result
        others = (found for found in result.caveats if found.rule != RuleId.ORDER_CONTROL)
        return result.model_copy(update={"caveats": (different_rounds(), *others)})

    with refusing_malformed(side.stored for side in sides):
        analysis = analyse(round_)
    return analysis.model_copy(update={"results": tuple(map(marked, analysis.results))})
