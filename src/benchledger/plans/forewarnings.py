"""Warns, before a round is paid for, of what the gate will refuse or what will cost twice."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from benchledger.core.notices import Note, note
from benchledger.core.numbers import counted
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.text import some_of
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import most_confirming_runs
from benchledger.plans.scrubbing import keys_with_secrets
from benchledger.spec.functions import function_in


def forewarnings(plan: Plan) -> Iterator[str]:
    yield from refusals(plan)
    if keys := keys_with_secrets(plan.declaration):
        yield secret_in_declaration(keys)
    yield from _obstacles_to_regrading(plan) if plan.declaration.grade else ()


@note
def secret_in_declaration(keys: list[str]) -> str:
    return (
        f"{some_of(f'`{key}`' for key in keys)} in bench.yaml seems to hold a secret. The ledger "
        "leaves it out, but git keeps bench.yaml. Put it in an environment variable, which the "
        "command inherits."
    )


def confirming_notice(plan: Plan) -> Note | None:
    """Say that the round may buy more runs than its schedule has."""
    most = len(possible_confirming_runs(plan))
    planned = sum(run.source == plan.sitting for run in plan.schedule)
    return may_confirm(planned, most) if most else None


def possible_confirming_runs(plan: Plan) -> list[str]:
    arms = plan.top_up.new_arms if plan.top_up else plan.declaration.arms
    return most_confirming_runs(plan.declaration, arms) if plan.confirms else []


@note
def may_confirm(runs: int, most: int) -> str:
    return (
        f"This takes {counted(runs, 'run')}, and up to {most} more to confirm a result that "
        "holds. An explicit `order` adds none."
    )


def refusals(plan: Plan) -> Iterator[str]:
    yield from _missing_floors(plan)
    experiment = plan.declaration
    if experiment.model == UNKNOWN_MODEL:
        yield Note(
            "The model is `unknown`, which the gate refuses. Name it, or write `model: none`.",
            "model-unknown",
        )
    for name, metric in experiment.metrics.items():
        if metric.estimated and not metric.calibration:
            yield Note(
                f"{name} is `estimated` and has no `calibration`, so the gate will refuse it.",
                "uncalibrated",
                {"name": name},
            )
    arms = [run.arm for run in plan.schedule]
    for arm in experiment.candidates if isinstance(experiment.order, tuple) else ():
        ours, control = (
            [n for n, a in enumerate(arms) if a == name] for name in (arm, experiment.control)
        )
        if ours and control and (control[-1] < ours[0] or ours[-1] < control[0]):
            yield (
                Note(
                    f"{experiment.control} runs on only one side of {arm}, so the gate will refuse "
                    f"their difference. Name {experiment.control} before and after it in `order`.",
                    "order-uncontrolled",
                    {"arm": arm},
                )
            )


def levels_without_a_floor(plan: Plan) -> Iterator[str]:
    """Note the arms whose level cannot be cited. Their differences still can."""
    if (once := _measured_once(plan)) and not any(_missing_floors(plan)):
        yield (
            Note(
                f"The level of {some_of(once)} will have no noise floor, so only a difference can "
                "be cited. To cite a level, name its arm twice in `order`, or give `repeats`.",
                "levels-without-floor",
            )
        )


def _obstacles_to_regrading(plan: Plan) -> Iterator[str]:
    code, instrument = plan.declaration.working_code, plan.instrument.paths
    if not instrument:
        yield Note(
            "No edit of the grader will be noticed. List its files under `instrument`.",
            "no-instrument",
        )
    experiment = plan.declaration
    answering = (function_in(experiment.command_of(arm)) for arm in experiment.arms)
    if (grader := function_in(experiment.grade)) and grader.file in {
        f.file for f in answering if f
    }:
        yield Note(
            f"{grader.file} holds both functions, so an edit to `{grader.name}` will need a new "
            "run, not a regrade. Move it to a file of its own.",
            "grader-in-code",
        )
    elif both := [p for p in instrument if any(map(PurePosixPath(p).is_relative_to, code))]:
        yield (
            Note(
                f"`code` takes in {some_of(both)}, so an edit there will need a new run, not a "
                "regrade. List only what the command uses under `code`.",
                "grader-in-code",
            )
        )


def _missing_floors(plan: Plan) -> Iterator[str]:
    """Warn of each claim, contract or whole round that will lack a noise floor."""
    experiment, once = plan.declaration, _measured_once(plan)
    runs = Counter(run.arm for run in plan.schedule)
    warnings = []
    for name, claim in experiment.claims.items():
        other = experiment.comparator_of(claim) or claim.arm
        arms = list(dict.fromkeys([claim.arm, other]))
        # Only whole runs give a timing its floor.
        is_relative = experiment.metrics[claim.metric].is_relative
        if all(runs[arm] == 1 if is_relative else arm in once for arm in arms):
            warnings.append(
                Note(
                    f"The claim {name} needs a noise floor to pass the gate, and the order has "
                    f"only one run of {' and of '.join(arms)}. "
                    f"{_run_again(plan, arms, is_relative)}",
                    "claim-without-floor",
                    {"name": name},
                )
            )
    if warnings:
        yield from warnings
    elif len(once) == len(runs):
        yield Note(
            "No arm runs twice, so the gate will refuse this round for lack of a noise floor. "
            + _run_again(plan, [experiment.control], is_relative=False),
            "no-noise-floor",
        )
    elif bound := [arm for arm in once if _has_contract(plan, arm)]:
        yield (
            Note(
                f"The contract is on {some_of(bound)}, whose level cannot be cited without a noise "
                f"floor. {_run_again(plan, bound, is_relative=False)}",
                "contract-without-floor",
            )
        )


def _measured_once(plan: Plan) -> list[str]:
    executions = Counter(run.arm for run in plan.schedule for _ in run.repeats)
    return [arm for arm, count in executions.items() if count == 1]


def _has_contract(plan: Plan, arm: str) -> bool:
    experiment = plan.declaration
    return any(arm in experiment.arms_bound_by(line) for line in experiment.contract)


def _run_again(plan: Plan, arms: list[str], is_relative: bool) -> str:
    unless = "" if is_relative else " Repeats that the command itself makes would do too."
    if plan.declaration.order in ("together", "interleaved"):
        return f"Give `repeats: 2` or more.{unless}"
    return f"Name {' or '.join(arms)} twice in `order`, or use `order: interleaved`.{unless}"
