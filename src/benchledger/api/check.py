"""`bench check`: measures a git revision and the working tree in turn, and records nothing.

Each side is the same one-arm experiment in a copy of its own, so the command cannot tell the sides
apart. Their runs are then taken as the two arms of one round.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from benchledger.analysis import regressions
from benchledger.analysis.analyse import analyse
from benchledger.analysis.estimators.measure import CHECK_OF_STAGE
from benchledger.analysis.regressions import (
    AFTER,
    BEFORE,
    Margins,
    RevisionCheck,
    checks_of,
    is_free_timing,
    may_settle,
)
from benchledger.core import numbers, phrases
from benchledger.core.errors import InputError, RunError, no_such
from benchledger.core.notices import Note
from benchledger.core.result import Result
from benchledger.core.text import some_of
from benchledger.history.looks import refuse_uncounted_look
from benchledger.importer.requirement import require_fitting_margin
from benchledger.ledger.round import Round, Turns
from benchledger.ledger.workspace import Workspace
from benchledger.plans.file_sets import revision_of, working_set
from benchledger.plans.plan import Revision
from benchledger.plans.schedule import PlannedRun, schedule
from benchledger.runner.conductor import Conductor
from benchledger.runner.course import Course
from benchledger.runner.executions import Wanted
from benchledger.runner.meter import BudgetError, Meter
from benchledger.runner.preparation import Prepared, prepare
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun
from benchledger.runner.workplaces import sources
from benchledger.shell.process import temporary_folder
from benchledger.spec.config import CONFIG_NAME
from benchledger.spec.experiment import Experiment
from benchledger.spec.loading import parse_config
from benchledger.spec.metric import Claim

_FEWEST_RUNS = 2
_RUNS_FOR_A_TIMING = 6
PATIENCE = 300
"""The seconds after which no further stage starts. A stage takes as long as all earlier ones."""


def check_against(
    workspace: Workspace,
    name: str,
    against: str,
    arm: str | None,
    margin: Margins | None,
    runs: int | None,
    jobs: int,
    progress: Progress,
) -> RevisionCheck:
    experiment = workspace.config.experiment(name)
    checked = _arm_to_check(experiment, arm)
    if runs is not None and runs < _FEWEST_RUNS:
        cause = f"`--runs {runs}` cannot show how much runs differ."
        raise InputError(cause, "Give 2 or more.", code="invalid-option", option="runs")
    stages = _stages_of(experiment, checked, runs)
    working = prepare(workspace, name, declaration=_one_side(experiment, checked, stages[-1]))
    refuse_uncounted_look(workspace, working.plan, working.items, "check")
    revision = revision_of(workspace, against, working.experiment.code or ["."])
    claims = regressions.no_worse_claims(experiment, checked, margin)
    margins = regressions.margins_by_metric(margin, list(experiment.metrics))
    began, analysed = time.monotonic(), list[tuple[Round, tuple[Result, ...]]]()

    def in_stages(course: Course) -> Iterator[Wanted]:
        for stage, runs_each in enumerate(stages):
            yield course.adding(_turns(runs_each)[len(course.runs) :])
            so_far = replace(course.round, turns=Turns(stage if len(stages) > 1 else None))
            analysed.append((so_far, analyse(so_far).results))
            require_fitting_margin(analysed[-1][1], margins)
            if not may_settle(checks_of(*analysed[-1])) or time.monotonic() - began > PATIENCE:
                return

    with _both_sides(working, against, revision, claims, jobs, progress) as course:
        course.follow(in_stages)
    round_, results = analysed[-1]
    notes = [_missed(result) for result in results if result.misses_contract]
    notes += _unchecked(workspace, working, name, checked, revision)
    if arm is None and (others := [other for other in experiment.candidates if other != checked]):
        text = f"Only the arm {checked} was checked. `--arm` takes {some_of(others)}."
        notes.append(Note(text, "one-arm-checked", {"checked": checked}))
    return RevisionCheck(
        experiment=name,
        arm=checked,
        against=against,
        commit=revision.commit,
        runs=len(round_.runs_of(AFTER)),
        checks=checks_of(round_, results),
        notes=tuple(notes),
    )


@contextmanager
def _both_sides(
    working: Prepared,
    ref: str,
    revision: Revision,
    claims: dict[str, Claim],
    jobs: int,
    progress: Progress,
) -> Iterator[Course]:
    """Copy the project for each side, and give an empty round that has the sides as its arms."""
    experiment, plan, arm = working.experiment, working.plan, working.experiment.control
    names, side, conductors = {BEFORE: ref, AFTER: "working tree"}, BEFORE, dict[str, Conductor]()
    at_ref = experiment.replace(arms={n: a.replace(ref=ref) for n, a in experiment.arms.items()})
    old = replace(working, plan=plan.replace(revisions={ref: revision}), experiment=at_ref)
    meter = Meter(experiment, lambda doing, *counts: progress(f"{names[side]}, {doing}", *counts))
    arms = dict.fromkeys(names, plan.declaration.arms[arm].replace(role=None))
    both = plan.declaration.replace(arms=arms, baseline=BEFORE, order="interleaved", claims=claims)
    factors = {m: dict.fromkeys(names, f[arm]) for m, f in plan.calibration.items() if arm in f}
    compared = plan.replace(declaration=both, schedule=(), calibration=factors)

    def buy(wanted: Wanted) -> Iterator[FinishedRun]:
        nonlocal side
        for planned in wanted.runs:
            side, own = planned.arm, tuple(r for r in plan.schedule if r.block == planned.block)
            runs = {run.record.arm: run for run in conductors[side].buy(Wanted(own))}
            yield runs[arm].noting(arm=side, position=planned.position)

    with ExitStack() as stack:
        for name, each in ((BEFORE, old), (AFTER, working)):
            folder = stack.enter_context(temporary_folder())
            conductors[name] = Conductor(stack, each, meter, jobs, folder=folder, in_copies=True)
            conductors[name].plan_for(Wanted(plan.schedule))  # This gives the progress its total.
        try:
            yield Course(replace(working, plan=compared), buy)
        except BudgetError as error:
            error.remedy = "A check keeps no answers. Raise `budget` to cover all, and start again."
            raise
        except RunError as error:
            first, *rest = error.problems
            first = replace(first, cause=f"With the code of {names[side]}: {first.cause}")
            raise RunError([first, *rest], error.remedy, code="side-failed") from error


def _missed(level: Result) -> Note:
    figure = phrases.in_slice(f"{level.metric} is {numbers.value(level)}", level.slice, "where ")
    text = f"The working tree misses the contract, which the gate will refuse: {figure}."
    return Note(text, "contract-missed", {"result": level.id})


def _unchecked(
    workspace: Workspace, working: Prepared, name: str, arm: str, revision: Revision
) -> Iterator[Note]:
    """Note if both sides ran the same code, or if a change to bench.yaml went unmeasured."""
    old_side, code = sources(working, revision, whole_tree=True), working.experiment.code
    if not (differing := some_of(sorted({*old_side.committed, *old_side.dropped}))):
        yield Note("Both sides have the same files.", "same-files")
    elif code and working_set(workspace, code).digest == revision.code.digest:
        yield Note(f"Both sides have the same `code`, and differ in {differing}.", "same-code")
    text = workspace.git and workspace.git.file_at(revision.commit, CONFIG_NAME)
    try:
        old, new = (
            {"params": e.arms[arm].params, "model": e.model_of(arm), "command": e.command_of(arm)}
            for config in (parse_config((text or b"").decode()), workspace.config)
            for e in [config.experiments[name]]
        )
    except (InputError, KeyError, UnicodeDecodeError):
        return
    if changed := " and ".join(f"`{key}`" for key in new if old[key] != new[key]):
        cause = (
            f"Both sides ran with today's {changed}, so that change to bench.yaml is not checked"
        )
        yield Note(f"{cause}. To measure it, declare both as arms.", "config-change-unchecked")


def _arm_to_check(experiment: Experiment, name: str | None) -> str:
    """Default to the first arm without a `ref` that a claim or the contract names."""
    if name is not None and name not in experiment.arms:
        raise no_such("arm", name, experiment.arms)
    named = [claim.arm for claim in experiment.claims.values()]
    named += [line.arm for line in experiment.contract if line.arm]
    arms = (*named, *experiment.candidates, *experiment.arms)
    return name or next((arm for arm in arms if not experiment.arms[arm].ref), arms[0])


def _stages_of(experiment: Experiment, arm: str, runs: int | None) -> list[int]:
    """List each side's runs by the end of each stage. Only a free timing has several stages."""
    planned = sum(len(run.repeats) for run in schedule(experiment, seed="") if run.arm == arm)
    if runs is not None or not is_free_timing(experiment, arm):
        return [runs or max(planned, _FEWEST_RUNS)]
    return [max(planned, _RUNS_FOR_A_TIMING) * 2**stage for stage in range(len(CHECK_OF_STAGE))]


def _one_side(experiment: Experiment, arm: str, runs: int) -> Experiment:
    """Declare what each side executes. Arms that run together are still started together."""
    is_together = experiment.order == "together"
    kept = experiment.arms if is_together else {arm: experiment.arms[arm]}
    lines = (line for line in experiment.contract if arm in experiment.arms_bound_by(line))
    return experiment.replace(
        arms={name: each.replace(ref=None, code=()) for name, each in kept.items()},
        code=experiment.code and (*experiment.code, *(p for a in kept.values() for p in a.code)),
        baseline=arm,
        order="together" if is_together else "interleaved",
        repeats=runs,
        claims={},
        contract=tuple(line.replace(arm=None) for line in lines),
        tags=experiment.kept_tags,
        stop=None,
    )


def _turns(runs_each: int) -> list[PlannedRun]:
    """Put each side first every other time, so that a steady drift favours neither."""
    return [
        PlannedRun(position=2 * index + place, arm=side, repeats=(index,), block=index)
        for index in range(runs_each)
        for place, side in enumerate((AFTER, BEFORE) if index % 2 else (BEFORE, AFTER), 1)
    ]
