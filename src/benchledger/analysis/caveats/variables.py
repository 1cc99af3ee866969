"""Caveats on compared runs that differ in something other than what the plan varies."""

import re
from collections.abc import Callable, Iterator, Sequence
from shlex import quote

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.caveats.model_names import is_same_model
from benchledger.core.notices import Some, caveat, some
from benchledger.core.numbers import counted
from benchledger.core.result import UNKNOWN_MODEL, Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.ledger.records import RunRecord
from benchledger.spec.experiment import Experiment
from benchledger.trials.conditions import NOT_SET, Recorded, differences
from benchledger.trials.facts import HarnessFacts

Trait = Callable[[RunRecord], object]
_Differences = dict[str, list[str | None]]
"""For each setting that differs, its value in each run."""
_Seen = dict[str, str]
"""For each value of one setting, the first run that had it."""

_SHARED: dict[str, Trait] = {
    "judge": lambda run: run.harness.judge or run.judge,
    "time limit": lambda run: run.harness.time_limit,
}
_MODEL: tuple[Trait, ...] = (
    lambda run: None if run.model == UNKNOWN_MODEL else run.model,
    lambda run: run.harness.model,
    lambda run: ", ".join(run.resolved_models) or None,
)
_SYSTEM: tuple[Trait, ...] = (lambda run: run.version, lambda run: run.harness.system)
_MOST_SPELT_OUT = 4
_OF_SCORING = re.compile(r"unit|mode|timer|judge|grade|rubric|scor", re.I)


def variable_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    runs = [run.record for run in aligned.runs_of(*arms)]
    for name, trait in _SHARED.items():
        yield from _differing(name, runs, trait)
    if changed := sorted({item for run in runs for item in run.changed_items}):
        yield items_differ(some(changed))
    for together in _by_source(aligned, arms):
        yield from _recorded_caveats(aligned, arms, together)
    yield from _model_caveats(aligned, arms, runs)
    yield from _answering_caveats(runs)
    for arm in arms:
        for trait in _SYSTEM:
            yield from _differing("version of the system", _of(arm, runs), trait)
    if len(arms) > 1:
        yield from _param_caveats(aligned, *arms)
    harnesses = _seen(runs, [_harness(run) for run in runs])
    if aligned.plan.origin != "run" and len(harnesses) > 1:
        yield harness_differs(harnesses)


def reference_caveats(aligned: AlignedRound, arms: Sequence[str]) -> Iterator[Caveat]:
    for arm in arms:
        if aligned.experiment.arms[arm].role == "reference":
            is_control = len(arms) > 1 and arm == arms[0]
            yield reference_as_control(arm) if is_control else reference_arm(arm)


def is_confounded(aligned: AlignedRound, arms: Sequence[str]) -> bool:
    """Return whether the files themselves show that the runs cannot be compared or pooled."""
    return any(
        _conditions(aligned, runs) or any(_systems(aligned, _of(arm, runs)) for arm in arms)
        for runs in _by_source(aligned, arms)
    )


def is_unexplained(found: Caveat) -> bool:
    """Return whether it reports a difference that may be in the system or in a judge."""
    return found.code == files_differ.code


def _by_source(aligned: AlignedRound, arms: Sequence[str]) -> list[list[RunRecord]]:
    """Group the runs by their round. Pooled rounds may differ, for example in their machines."""
    runs = aligned.runs_of(*arms)
    sources = dict.fromkeys(run.source for run in runs)
    return [[run.record for run in runs if run.source == source] for source in sources]


def _of(arm: str, runs: Sequence[RunRecord]) -> list[RunRecord]:
    return [run for run in runs if run.arm == arm]


def _recorded_caveats(
    aligned: AlignedRound, arms: Sequence[str], runs: list[RunRecord]
) -> Iterator[Caveat]:
    conditions = _conditions(aligned, runs)
    if found := {k: v for k, v in conditions.items() if not _names_the_judge(runs, v)}:
        can_vary = (
            aligned.plan.origin != "run" and len(arms) > 1 and _may_be_the_question(aligned, found)
        )
        yield conditions_differ(_seen_for_each(found, runs), can_vary)
    if found := _unplanned(aligned, runs, _differences(runs, lambda facts: facts.unexplained)):
        yield files_differ(_seen_for_each(found, runs))
    recorded = _differences(runs, lambda facts: facts.conditions)
    if varied := {name: values for name, values in recorded.items() if name not in conditions}:
        yield condition_is_compared(_seen_for_each(varied, runs))
    prompting = _unplanned(aligned, runs, _differences(runs, lambda facts: facts.prompting))
    if len(arms) > 1 and prompting.keys() - conditions.keys():
        yield prompts_differ(_seen_for_each(prompting, runs))
    for arm in arms:
        own = _of(arm, runs)
        if found := _systems(aligned, own):
            yield not_reruns(arm, _seen_for_each(found, own))


def _may_be_the_question(aligned: AlignedRound, found: _Differences) -> bool:
    """Timings may compare two builds or machines, but never two ways of scoring or two units."""
    is_few = len(found) <= _MOST_SPELT_OUT
    return aligned.workloads and is_few and not any(_OF_SCORING.search(name) for name in found)


def _conditions(aligned: AlignedRound, runs: Sequence[RunRecord]) -> _Differences:
    """Find the conditions that differ. The prompt counts as one only if the models differ too."""
    found = _differences(runs, lambda facts: facts.conditions)
    if len({run.harness.model for run in runs}) > 1:
        found |= _differences(runs, lambda facts: facts.prompting)
    return _unplanned(aligned, runs, found)


def _systems(aligned: AlignedRound, own: Sequence[RunRecord]) -> _Differences:
    found = _differences(own, lambda facts: facts.prompting | facts.settings)
    if aligned.plan.origin == "run":
        found.pop("commit", None)  # The plan has the hash of the code itself.
    return found


def _differences(
    runs: Sequence[RunRecord], part: Callable[[HarnessFacts], Recorded]
) -> _Differences:
    """Find the settings that differ. Across versions of a harness, an absent key is unknown."""
    unknown = {None, NOT_SET} if len({_harness(run) for run in runs} - {None}) > 1 else {None}
    found = differences([part(run.harness) for run in runs])
    return {name: values for name, values in found.items() if len(set(values) - unknown) > 1}


def _names_the_judge(runs: Sequence[RunRecord], values: Sequence[str | None]) -> bool:
    """Return whether the values only repeat the judges' names, which have their own caveat."""
    judges = [run.harness.judge or "" for run in runs]
    return len(set(judges) - {""}) > 1 and all(
        value in (None, NOT_SET, *judge.split(", "))
        for value, judge in zip(values, judges, strict=True)
    )


def _unplanned(
    aligned: AlignedRound, runs: Sequence[RunRecord], found: _Differences
) -> _Differences:
    return {k: v for k, v in found.items() if not _is_planned(aligned.experiment, k, runs, v)}


def _is_planned(
    experiment: Experiment, name: str, runs: Sequence[RunRecord], values: Sequence[str | None]
) -> bool:
    """Return whether the condition is one of the arms' params, by its name or by its values."""
    known = {(run.arm, value) for run, value in zip(runs, values, strict=True) if value is not None}
    params = {arm: experiment.arms[arm].params for arm, _ in known}
    if len(known) > len(params):
        return False
    for key in {key for own in params.values() for key in own}:
        planned = {(arm, str(own.get(key))) for arm, own in params.items()}
        is_named = key in (name, name.rpartition(".")[2])
        if planned == known or (is_named and len({value for _, value in planned}) > 1):
            return True
    return False


def _model_caveats(
    aligned: AlignedRound, arms: Sequence[str], runs: list[RunRecord]
) -> Iterator[Caveat]:
    """Check that runs which the plan gives the same model really had the same model."""
    groups: dict[str, list[RunRecord]] = {}
    for run in runs:
        planned = aligned.experiment.model_of(run.arm)
        groups.setdefault(run.arm if planned == UNKNOWN_MODEL else planned, []).append(run)
    for group in groups.values():
        found = (each for trait in _MODEL for each in _differing("model", group, trait))
        if first := next(found, None):
            yield first
        elif mixed := next((run for run in group if len(run.resolved_models) > 1), None):
            yield several_models(mixed.arm, mixed.position, some(mixed.resolved_models))


def _answering_caveats(runs: Sequence[RunRecord]) -> Iterator[Caveat]:
    """Check that the model which the trials name is the one that was declared."""
    named = [run for run in runs if run.model not in (UNKNOWN_MODEL, "none")]
    for declared in dict.fromkeys(run.model for run in named):
        answering = {name for run in named if run.model == declared for name in run.resolved_models}
        if others := sorted(name for name in answering if not is_same_model(declared, name)):
            yield other_model(declared, some(others))


def _param_caveats(aligned: AlignedRound, baseline: str, arm: str) -> Iterator[Caveat]:
    experiment = aligned.experiment
    old, new = experiment.arms[baseline].params, experiment.arms[arm].params
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    models = [experiment.model_of(name) for name in (baseline, arm)]
    # A model is often passed on as a param, which makes one change, not two.
    if models[0] != models[1] and models[1] not in (new.get(key) for key in changed):
        changed.append("the model")
    if len(changed) > 1:
        yield several_changes(arm, baseline, changed)


def _differing(name: str, runs: Sequence[RunRecord], trait: Trait) -> Iterator[Caveat]:
    if len(seen := _seen(runs, [trait(run) for run in runs])) > 1:
        yield setting_differs(name, seen)


def _seen(runs: Sequence[RunRecord], values: Sequence[object]) -> _Seen:
    seen: _Seen = {}
    for run, value in zip(runs, values, strict=True):
        if value is not None:
            seen.setdefault(str(value), f"run {run.position} ({run.arm})")
    return seen


def _seen_for_each(found: _Differences, runs: Sequence[RunRecord]) -> dict[str, _Seen]:
    return {name: _seen(runs, values) for name, values in found.items()}


def _harness(run: RunRecord) -> str | None:
    return run.harness.version and f"{run.harness.name} {run.harness.version}"


def _values(seen: _Seen) -> str:
    return some_of(f"{value} in {run}" for value, run in seen.items())


def _spelt_out(settings: dict[str, _Seen]) -> str:
    names = list(settings)
    spelt = [f"{name} is {_values(settings[name])}" for name in names[:_MOST_SPELT_OUT]]
    if rest := names[_MOST_SPELT_OUT:]:
        spelt.append(f"also {some_of(rest)}")
    return "; ".join(spelt)


def _how_to_vary(settings: dict[str, _Seen]) -> str:
    flags = " ".join(f"--vary {quote(name)}" for name in list(settings)[:_MOST_SPELT_OUT])
    return f" If that is what you compare, give `{flags}`."


@caveat(RuleId.ONE_VARIABLE, "block", private=["items"])
def items_differ(items: Some) -> str:
    return f"The content of {counted(items.count, 'item')} differs between runs: {items}."


@caveat(RuleId.ONE_VARIABLE, "block")
def setting_differs(setting: str, values: _Seen) -> str:
    return f"The {setting} differs: {_values(values)}."


@caveat(RuleId.SAME_ROUND, "block")
def harness_differs(values: _Seen) -> str:
    return f"The harness differs: {_values(values)}."


@caveat(RuleId.ONE_VARIABLE, "block")
def conditions_differ(settings: dict[str, _Seen], can_vary: bool) -> str:
    remedy = _how_to_vary(settings) if can_vary else ""
    return f"The conditions differ: {_spelt_out(settings)}.{remedy}"


@caveat(RuleId.ONE_VARIABLE, "warn")
def files_differ(settings: dict[str, _Seen]) -> str:
    return f"The files also differ: {_spelt_out(settings)}.{_how_to_vary(settings)}"


@caveat(RuleId.ONE_VARIABLE)
def condition_is_compared(settings: dict[str, _Seen]) -> str:
    return f"A condition is what is compared: {_spelt_out(settings)}."


@caveat(RuleId.ONE_VARIABLE)
def prompts_differ(settings: dict[str, _Seen]) -> str:
    return f"The model was asked differently: {_spelt_out(settings)}."


@caveat(RuleId.ONE_VARIABLE, "block")
def not_reruns(arm: str, settings: dict[str, _Seen]) -> str:
    cause = f"The runs of {arm} are of different systems, so they are not reruns"
    return f"{cause}: {_spelt_out(settings)}. Give each an arm of its own."


@caveat(RuleId.ONE_VARIABLE, "block")
def several_models(arm: str, run: int, models: Some) -> str:
    return f"Run {run} ({arm}) used several models: {models}."


@caveat(RuleId.ONE_VARIABLE, "warn")
def other_model(declared: str, answered_by: Some) -> str:
    return (
        f"The model is declared as {declared}, but the trials say that {answered_by} answered. "
        "Check for a fallback. If the name is only an alias, declare the model that answers."
    )


@caveat(RuleId.ONE_VARIABLE, "warn", public=True)
def several_changes(arm: str, baseline: str, settings: list[str]) -> str:
    return (
        f"{arm} differs from {baseline} in {len(settings)} settings ({some_of(settings)}), "
        "so the result cannot say which one caused it."
    )


@caveat(RuleId.COMPARATORS, public=True)
def reference_arm(arm: str) -> str:
    return f"{arm} is a reference arm: a ceiling, not a candidate."


@caveat(RuleId.COMPARATORS, "block", public=True)
def reference_as_control(arm: str) -> str:
    return f"{arm} is a reference arm, and is used as the control."
