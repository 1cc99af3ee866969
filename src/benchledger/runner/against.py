"""`bench check`: measures a revision and the working tree in turn, and records nothing.

Each side is the same one-arm experiment in a copy of its own, so the command cannot tell the sides
apart. Their runs are then taken as the two arms of one round.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from benchledger.analysis.estimators.measure import CHECK_OF_STAGE
from benchledger.analysis.regressions import AFTER, BEFORE, is_free_timing
from benchledger.core.errors import RunError, no_such
from benchledger.ledger.round import Round, Turns
from benchledger.plans.plan import Revision
from benchledger.plans.schedule import PlannedRun, schedule
from benchledger.runner.conductor import Conductor
from benchledger.runner.course import Course
from benchledger.runner.executions import Wanted
from benchledger.runner.meter import BudgetError, Meter
from benchledger.runner.preparation import Prepared
from benchledger.runner.progress import Progress
from benchledger.runner.runs import FinishedRun
from benchledger.shell.process import temporary_folder
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Claim

_FEWEST_RUNS = 2
_RUNS_FOR_A_TIMING = 6


def arm_to_check(experiment: Experiment, name: str | None) -> str:
    """Default to the first arm without a `ref` that a claim or the contract names."""
    if name is not None and name not in experiment.arms:
        raise no_such("arm", name, experiment.arms)
    named = [claim.arm for claim in experiment.claims.values()]
    named += [line.arm for line in experiment.contract if line.arm]
    arms = (*named, *experiment.candidates, *experiment.arms)
    return name or next((arm for arm in arms if not experiment.arms[arm].ref), arms[0])


def stages_of(experiment: Experiment, arm: str, runs: int | None) -> list[int]:
    """List each side's runs by the end of each stage. Only a free timing has several stages."""
    planned = sum(len(run.repeats) for run in schedule(experiment, seed="") if run.arm == arm)
    if runs is not None or not is_free_timing(experiment, arm):
        return [runs or max(planned, _FEWEST_RUNS)]
    return [max(planned, _RUNS_FOR_A_TIMING) * 2**stage for stage in range(len(CHECK_OF_STAGE))]


def one_side(experiment: Experiment, arm: str, runs: int) -> Experiment:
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


def measure_against(
    working: Prepared,
    ref: str,
    revision: Revision,
    claims: dict[str, Claim],
    stages: Sequence[int],
    is_enough: Callable[[Round], bool],
    jobs: int,
    progress: Progress,
) -> None:
    """Run both sides stage by stage, until `is_enough` accepts the round so far.

    `working` is prepared from `one_side`, with the runs of the last stage.
    """
    experiment, plan, arm = working.experiment, working.plan, working.experiment.control
    names, side, conductors = {BEFORE: ref, AFTER: "working tree"}, BEFORE, dict[str, Conductor]()
    at_ref = experiment.replace(arms={n: a.replace(ref=ref) for n, a in experiment.arms.items()})
    old = replace(working, plan=plan.replace(revisions={ref: revision}), experiment=at_ref)
    meter = Meter(experiment, lambda doing, *counts: progress(f"{names[side]}, {doing}", *counts))
    # The round that compares the sides has them as its arms, and no runs yet.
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

    def in_stages(course: Course) -> Iterator[Wanted]:
        for stage, runs_each in enumerate(stages):
            yield course.adding(_turns(runs_each)[len(course.runs) :])
            if is_enough(replace(course.round, turns=Turns(stage if len(stages) > 1 else None))):
                return

    with ExitStack() as stack:
        for name, each in ((BEFORE, old), (AFTER, working)):
            folder = stack.enter_context(temporary_folder())
            conductors[name] = Conductor(stack, each, meter, jobs, folder=folder, in_copies=True)
            conductors[name].plan_for(Wanted(plan.schedule))  # This gives the progress its total.
        try:
            Course(replace(working, plan=compared), buy).follow(in_stages)
        except BudgetError as error:
            error.remedy = "A check keeps no answers. Raise `budget` to cover all, and start again."
            raise
        except RunError as error:
            first, *rest = error.problems
            first = replace(first, cause=f"With the code of {names[side]}: {first.cause}")
            raise RunError([first, *rest], error.remedy, code="side-failed") from error


def _turns(runs_each: int) -> list[PlannedRun]:
    """Put each side first every other time, so that a steady drift favours neither."""
    return [
        PlannedRun(position=2 * index + place, arm=side, repeats=(index,), block=index)
        for index in range(runs_each)
        for place, side in enumerate((AFTER, BEFORE) if index % 2 else (BEFORE, AFTER), 1)
    ]
