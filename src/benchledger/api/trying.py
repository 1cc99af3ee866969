"""`Project.try_arms`: which arms to try, what to refuse, and what to say about the answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from benchledger.analysis.analyse import analyse
from benchledger.core.clock import now
from benchledger.core.errors import InputError, suggest
from benchledger.core.notices import Note, caveat, note
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.history.looks import refuse_uncounted_look
from benchledger.ledger.spending import paid, spending_text
from benchledger.ledger.workspace import Workspace
from benchledger.plans.schedule import shuffled
from benchledger.report.outcome import Outcome, outcome_of
from benchledger.report.power import duration
from benchledger.runner.preparation import prepare
from benchledger.runner.progress import Progress
from benchledger.runner.top_up import source_of
from benchledger.runner.tries import Tried, try_once
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import ITEM


@caveat(RuleId.SAME_ROUND, "block", public=True)
def only_a_try() -> str:
    return "This is a try against a stored baseline. It is not recorded, and cannot be published."


@note
def stored_baseline(arm: str, seconds_old: float, round: str | None) -> str:
    origin = f"from {round}" if round else "kept for further tries"
    return f"The answers of {arm} are {duration(seconds_old)} old, {origin}."


@note
def baseline_predates_code(arm: str) -> str:
    return f"The shared code has changed since {arm} gave its answers, so that edit is tried too."


def try_arms(
    workspace: Workspace,
    name: str,
    arms: Sequence[str],
    params: Mapping[str, object],
    size: int | None,
    jobs: int,
    progress: Progress,
) -> Outcome:
    workspace.may_execute = True
    declared = workspace.config.experiment(name)
    if declared.order == "together":
        raise InputError(
            f"The arms of {name} run together, so none can be tried alone.",
            f"Use `bench run {name}`, or take out `order: together`.",
            code="try-together",
        )
    if unknown := next((arm for arm in arms if arm not in declared.arms), None):
        raise InputError(
            f"There is no arm {unknown!r}.", suggest(unknown, declared.arms), code="no-such-arm"
        )
    chosen = list(dict.fromkeys(arms)) or _changed_arms(workspace, name, is_set=bool(params))
    experiment = _to_try(declared, chosen, params)
    prepared = prepare(workspace, name, declaration=experiment)
    refuse_uncounted_look(workspace, prepared.plan, prepared.items, "try")
    if size is not None:
        if size < 1 or prepared.items is None:
            remedy = "Give 1 or more, for an experiment that has a `dataset`."
            raise InputError(f"{name} cannot be tried on {size} items.", remedy, code="try-items")
        few = prepared.items.only(shuffled(prepared.items.table[ITEM])[:size])
        prepared = replace(prepared, items=few)
    tried = try_once(prepared, list(experiment.arms)[1:], jobs, progress)
    round_ = replace(tried.round, plan=tried.round.plan.model_copy(update={"origin": "compare"}))
    analysis = analyse(round_)
    analysis = analysis.model_copy(update={"results": tuple(map(_marked, analysis.results))})
    alerts = tuple(_about_the_baseline(tried, experiment.control))
    spent = {"spent": tried.spent, "spent_text": spending_text(experiment, paid(tried.spent))}
    outcome = outcome_of(round_, [*alerts, *tried.notes], analysis)
    return outcome.model_copy(update={"tried": name, "alerts": alerts, **spent})


def _changed_arms(workspace: Workspace, name: str, *, is_set: bool) -> list[str]:
    """Pick the candidates that the last round did not measure as they are declared today."""
    experiment, last = workspace.config.experiment(name), workspace.ledger.latest(name)
    source = last and source_of(workspace, last, {})
    changed = [arm for arm in experiment.candidates if not (source and source.has(arm))]
    if is_set and len(arms := changed or list(experiment.candidates)) == 1:
        return arms
    if is_set:
        cause = f"`--set` could apply to any of {some_of(changed or experiment.candidates)}."
        raise InputError(cause, "Name one with `--arm`.", code="try-which-arm")
    if not changed:
        raise InputError(
            f"No arm of {name} has changed since its last round, so there is nothing to try.",
            "Edit an arm or its code, give `--set KEY=VALUE`, or name one with `--arm`.",
            code="nothing-to-try",
        )
    return changed


def _to_try(declared: Experiment, arms: Sequence[str], params: Mapping[str, object]) -> Experiment:
    """Declare the baseline as it is, followed by the arms as they are to be tried."""
    control, tried = declared.control, {}
    for name in arms:
        arm = declared.arms[name]
        model = {"model": str(params["model"])} if "model" in params else {}
        changes = {"params": arm.params | dict(params), "was": (), **model}
        tried[f"{name}-tried" if name == control else name] = arm.model_copy(update=changes)
    names = {None, control, *tried}
    claims = {n: c for n, c in declared.claims.items() if {c.arm, c.against} <= names}
    return declared.model_copy(
        update={
            "arms": {control: declared.arms[control], **tried},
            "baseline": control,
            "order": (control, *tried),
            "claims": claims,
            "contract": tuple(line for line in declared.contract if line.arm in names),
            "tags": declared.kept_tags,
            "stop": None,
        }
    )


def _marked(result: Result) -> Result:
    """Replace the caveats that only say why a try is no round."""
    about_rounds = (RuleId.ORDER_CONTROL, RuleId.PINNED)
    others = (found for found in result.caveats if found.rule not in about_rounds)
    return result.model_copy(update={"caveats": (only_a_try(), *others)})


def _about_the_baseline(tried: Tried, arm: str) -> Iterator[Note]:
    oldest = min((record.started for record in tried.baseline if record.started), default=now())
    age = (now() - oldest).total_seconds()
    yield stored_baseline(arm, age, tried.source.stored.id if tried.source else None)
    if tried.has_other_code:
        yield baseline_predates_code(arm)
