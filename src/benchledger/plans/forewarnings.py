"""Warns, before a round is paid for, of what the gate will refuse or what will cost twice."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from benchledger.core.json_values import leaves
from benchledger.core.notices import Note
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.core.scrub import HIDDEN
from benchledger.core.text import counted, some_of
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import CONFIRMED_CLAIMS
from benchledger.spec.functions import function_in


def forewarnings(plan: Plan) -> Iterator[Note]:
    yield from refusals(plan)
    experiment, instrument = plan.declaration, plan.instrument.paths
    stated = leaves(experiment.stated_keys())
    if keys := [".".join(place) for place, value in stated if HIDDEN in str(value)]:
        text = (
            f"{some_of(f'`{key}`' for key in keys)} in bench.yaml seems to hold a secret. The "
            "ledger leaves it out, but git keeps bench.yaml. Put it in an environment variable."
        )
        yield Note(text, "secret-in-declaration", {"keys": keys})
    if experiment.state is None:
        text = "The gate will warn that `state` is not declared. Give a probe, or `state: none`."
        yield Note(f"{text} Adding either later needs a new run.", "state-undeclared")
    if not experiment.grade:
        return
    if not instrument:
        text = "No edit of the grader will be noticed. List its files under `instrument`."
        yield Note(text, "no-instrument")
    functions = filter(None, (function_in(experiment.command_of(arm)) for arm in experiment.arms))
    code, cost = experiment.working_code, "so an edit to the grader will need a new run"
    if (grader := function_in(experiment.grade)) and any(f.file == grader.file for f in functions):
        text = f"{grader.file} holds both functions, {cost}. Move the grader to a file of its own."
        yield Note(text, "grader-in-code")
    elif both := [p for p in instrument if any(map(PurePosixPath(p).is_relative_to, code))]:
        text = f"`code` takes in {some_of(both)}, {cost}. List only the command's files there."
        yield Note(text, "grader-in-code")


def refusals(plan: Plan) -> Iterator[Note]:
    """Say what the gate is sure to refuse about a round with this plan."""
    yield from _missing_floors(plan)
    experiment, control = plan.declaration, plan.declaration.control
    if experiment.model == UNKNOWN_MODEL:
        text = "The model is `unknown`, which the gate refuses. Name it, or write `model: none`."
        yield Note(text, "model-unknown")
    for name, metric in experiment.metrics.items():
        if metric.estimated and not metric.calibration:
            text = f"{name} is `estimated` and has no `calibration`, so the gate will refuse it."
            yield Note(text, "uncalibrated", {"name": name})
    for arm in experiment.candidates if isinstance(experiment.order, tuple) else ():
        ours, base = ([r.position for r in plan.schedule if r.arm == a] for a in (arm, control))
        if ours and base and (base[-1] < ours[0] or ours[-1] < base[0]):
            text = f"{control} runs on only one side of {arm}, so the gate will refuse their "
            text += f"difference. Name {control} before and after it in `order`."
            yield Note(text, "order-uncontrolled", {"arm": arm})


def levels_without_a_floor(plan: Plan) -> Iterator[Note]:
    """Name the arms whose own scores cannot be cited, although their differences can."""
    if (once := _measured_once(plan)) and not any(_missing_floors(plan)):
        text = (
            f"{_runs_once(once)}, so the noise in its score is not measured. A finding can cite "
            "its difference from another arm, but not its own score. To cite that too, name the "
            "arm twice in `order`, or give `repeats: 2` or more."
        )
        yield Note(text, "levels-without-floor")


def _missing_floors(plan: Plan) -> Iterator[Note]:
    """Warn of each claim that will lack a noise floor, or else of the round or its contract."""

    def warning(code: str, cause: str, arms: list[str], **fields: str) -> Note:
        remedy = f"Name {' or '.join(arms)} twice in `order`, or use `order: interleaved`."
        if experiment.order in ("together", "interleaved"):
            remedy = "Give `repeats: 2` or more."
        return Note(f"{cause} {remedy}", code, fields)

    experiment, once, has_warned = plan.declaration, _measured_once(plan), False
    runs = Counter(run.arm for run in plan.schedule)
    for name, claim in experiment.claims.items():
        arms = list(dict.fromkeys([claim.arm, experiment.comparator_of(claim) or claim.arm]))
        needs_runs = experiment.needs_whole_runs(claim.metric)
        if all(runs[arm] == 1 if needs_runs else arm in once for arm in arms):
            cause = f"The claim {name} needs a noise floor to pass the gate, and the order has "
            cause += f"only one run of {' and of '.join(arms)}."
            has_warned = True
            yield warning("claim-without-floor", cause, arms, name=name)
    bound = [a for a in once if any(a in experiment.arms_bound_by(x) for x in experiment.contract)]
    if not has_warned and len(once) == len(runs):
        cause = "No arm runs twice, so the gate will refuse this round for lack of a noise floor."
        yield warning("no-noise-floor", cause, [experiment.control])
    elif not has_warned and bound:
        cause = f"{_runs_once(bound)}, so the noise in its score is not measured. The contract "
        cause += (
            "sets a threshold on that score, which a finding cannot cite without a noise floor."
        )
        yield warning("contract-without-floor", cause, bound)


def _runs_once(arms: list[str]) -> str:
    names = some_of(f"`{arm}`" for arm in arms)
    return f"{'Each of the arms' if len(arms) > 1 else 'The arm'} {names} runs only once"


def _measured_once(plan: Plan) -> list[str]:
    executions = Counter(run.arm for run in plan.schedule for _ in run.repeats)
    return [arm for arm, count in executions.items() if count == 1]


def confirming_notice(plan: Plan) -> Note | None:
    """Say that the round may buy more runs than its schedule has."""
    runs = sum(run.source == plan.sitting for run in plan.schedule)
    most = len(possible_confirming_runs(plan))
    text = f"This takes {counted(runs, 'run')}, and up to {most} more to confirm a result that "
    text += "holds. An explicit `order` adds none."
    return Note(text, "may-confirm", {"runs": runs, "most": most}) if most else None


def possible_confirming_runs(plan: Plan) -> list[str]:
    """List the arm of every run that confirming the round's results could add."""
    experiment = plan.declaration
    arms = plan.top_up.new_arms if plan.top_up else experiment.arms
    claims = (c for c in experiment.claims.values() if c.expect in CONFIRMED_CLAIMS)
    pairs = [(c.arm, experiment.comparator_of(c)) for c in claims if c.arm in arms]
    if not experiment.claims:
        pairs += [(arm, experiment.control) for arm in experiment.candidates if arm in arms][:1]
    first_step = dict.fromkeys(arm for arm, _ in pairs)
    second_step = dict.fromkeys(arm for pair in pairs for arm in pair if arm)
    return [*first_step, *second_step] if plan.confirms else []
