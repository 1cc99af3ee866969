"""`bench check`: measures a revision and the working tree in turn, and records nothing.

Each side is the same one-arm experiment in a copy of its own, so the command cannot tell them
apart. Their runs are then taken as the two arms of one round.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from benchledger.analysis.estimators.measure import CHECK_OF_STAGE
from benchledger.analysis.regressions import AFTER, BEFORE, is_free_timing
from benchledger.core.errors import InputError, RunError, suggest
from benchledger.ledger.round import Round, Turns
from benchledger.plans.plan import Plan, Revision
from benchledger.plans.schedule import PlannedRun, schedule
from benchledger.runner.conductor import Conductor, conducting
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
    """By default the first that a claim or the contract names, of those with no `ref`."""
    if name is None:
        named = [claim.arm for claim in experiment.claims.values()]
        named += [line.arm for line in experiment.contract if line.arm]
        arms = (*named, *experiment.candidates, *experiment.arms)
        return next((arm for arm in arms if not experiment.arms[arm].ref), arms[0])
    if name not in experiment.arms:
        raise InputError(
            f"There is no arm {name!r}.",
            suggest(name, experiment.arms),
            code="no-such-arm",
            name=name,
        )
    return name


def stages_of(experiment: Experiment, arm: str, runs: int | None) -> list[int]:
    """The runs of each side by the end of each stage. A free timing may double them."""
    if runs is not None:
        return [runs]
    executions = Counter(run.arm for run in schedule(experiment, seed="") for _ in run.repeats)
    if not is_free_timing(experiment, arm):
        return [max(executions[arm], _FEWEST_RUNS)]
    first = max(executions[arm], _RUNS_FOR_A_TIMING)
    return [first * 2**stage for stage in range(len(CHECK_OF_STAGE))]


def one_side(experiment: Experiment, arm: str, runs: int) -> Experiment:
    """What each side executes. Arms that run together are still started together."""
    is_together = experiment.order == "together"
    kept = experiment.arms if is_together else {arm: experiment.arms[arm]}
    return experiment.model_copy(
        update={
            "arms": {
                name: each.model_copy(update={"ref": None, "code": ()})
                for name, each in kept.items()
            },
            "code": experiment.code
            and (*experiment.code, *(p for a in kept.values() for p in a.code)),
            "baseline": arm,
            "order": "together" if is_together else "interleaved",
            "repeats": runs,
            "claims": {},
            "contract": tuple(
                line.model_copy(update={"arm": None})
                for line in experiment.contract
                if arm in experiment.arms_bound_by(line)
            ),
            "tags": experiment.kept_tags,
            "stop": None,
        }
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
    arm, names = working.experiment.control, {BEFORE: ref, AFTER: "working tree"}
    sides = {BEFORE: _at_revision(working, ref, revision), AFTER: working}
    side = BEFORE
    meter = Meter(
        working.experiment, lambda doing, *counts: progress(f"{names[side]}, {doing}", *counts)
    )
    conductors: dict[str, Conductor] = {}

    def buy(wanted: Wanted) -> Iterator[FinishedRun]:
        nonlocal side
        for planned in wanted.runs:
            side = planned.arm
            own = tuple(run for run in working.plan.schedule if run.block == planned.block)
            with _blaming(names[side]):
                runs = {run.record.arm: run for run in conductors[side].buy(Wanted(own))}
            place = {"arm": side, "position": planned.position}
            yield replace(runs[arm], record=runs[arm].record.model_copy(update=place))

    def in_stages(course: Course) -> Iterator[Wanted]:
        for stage, runs_each in enumerate(stages):
            yield course.adding(_turns(runs_each)[len(course.runs) :])
            turns = Turns(stage if len(stages) > 1 else None)
            if is_enough(replace(course.round, turns=turns)):
                return

    with ExitStack() as stack:
        for name, prepared in sides.items():
            scratch = stack.enter_context(temporary_folder())
            conductors[name] = stack.enter_context(
                conducting(prepared, scratch, jobs, None, progress, meter=meter, in_copies=True)
            )
            conductors[name].blocks(Wanted(working.plan.schedule))  # For the progress bar's total.
        Course(replace(working, plan=_with_sides_as_arms(working, claims)), buy).follow(in_stages)


@contextmanager
def _blaming(side: str) -> Iterator[None]:
    """Say in an error which side failed, and that a check cannot be resumed."""
    try:
        yield
    except BudgetError as error:
        remedy = "A check keeps no answers. Raise `budget` to cover all, and start again."
        raise BudgetError(error.problems, remedy, code="budget-spent") from error
    except RunError as error:
        first, *rest = error.problems
        first = replace(first, cause=f"With the code of {side}: {first.cause}")
        raise RunError([first, *rest], error.remedy, code="side-failed") from error


def _with_sides_as_arms(working: Prepared, claims: dict[str, Claim]) -> Plan:
    """Make the plan of the round that compares the two sides. It has no runs yet."""
    arm, sides, declared = working.experiment.control, (BEFORE, AFTER), working.plan.declaration
    as_arm = declared.arms[arm].model_copy(update={"role": None})
    arms = {"arms": dict.fromkeys(sides, as_arm), "baseline": BEFORE, "order": "interleaved"}
    experiment = declared.model_copy(update={**arms, "claims": claims})
    calibration = {
        metric: dict.fromkeys(sides, factors[arm])
        for metric, factors in working.plan.calibration.items()
        if arm in factors
    }
    return working.plan.model_copy(
        update={"declaration": experiment, "schedule": (), "calibration": calibration}
    )


def _at_revision(working: Prepared, ref: str, revision: Revision) -> Prepared:
    experiment = working.experiment
    arms = {name: arm.model_copy(update={"ref": ref}) for name, arm in experiment.arms.items()}
    return replace(
        working,
        plan=working.plan.model_copy(update={"revisions": {ref: revision}}),
        experiment=experiment.model_copy(update={"arms": arms}),
    )


def _turns(runs_each: int) -> list[PlannedRun]:
    """Put each side first every other time, so that a steady drift favours neither."""
    order = [
        (side, index)
        for index in range(runs_each)
        for side in ((AFTER, BEFORE) if index % 2 else (BEFORE, AFTER))
    ]
    return [
        PlannedRun(position=position, arm=side, repeats=(index,), block=index)
        for position, (side, index) in enumerate(order, 1)
    ]
