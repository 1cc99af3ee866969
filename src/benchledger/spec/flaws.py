"""Checks that the keys of `bench.yaml` fit together, and that every name it uses is declared.

Each check yields flaws. A flaw is the path of keys to the fault, followed by its cause.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from benchledger.core.errors import suggest
from benchledger.core.rule_ids import RuleId
from benchledger.spec.experiment import DATASET_TAG, WINS, Experiment
from benchledger.spec.fields import column_problem, name_problem
from benchledger.spec.functions import function_in
from benchledger.spec.metric import CHANCE, Claim

if TYPE_CHECKING:
    from benchledger.spec.config import Config

Flaws = Iterator[tuple[tuple[str | int, ...], str]]


def config_flaws(config: "Config") -> Flaws:
    yield from _unsafe_names(config.datasets, "datasets")
    yield from _unsafe_names(config.experiments, "experiments")
    for name, dataset in config.datasets.items():
        if dataset.url and dataset.fetch:
            yield ("datasets", name, "fetch"), "give `url` or `fetch`, not both"
        for split_name, split in dataset.splits.items():
            if split.looks is not None and not split.holdout:
                yield ("datasets", name, "splits", split_name, "looks"), "needs `holdout: true`"
    for name, experiment in config.experiments.items():
        flaws = (*_data_flaws(config, experiment), *_experiment_flaws(experiment))
        yield from ((("experiments", name, *place), cause) for place, cause in flaws)
    gate, built_in = config.gate, [rule.value for rule in RuleId]
    yield from _unsafe_names(gate.custom, "gate", "custom")
    for rule in (rule for rule in gate.custom if rule in built_in):
        yield ("gate", "custom", rule), "is the id of a built-in rule"
    for index, rule in enumerate(() if isinstance(gate.strict, bool) else gate.strict):
        yield from _unknown(rule, [*built_in, *gate.custom], "gate", "strict", index)


def _data_flaws(config: "Config", experiment: Experiment) -> Flaws:
    names, average = experiment.datasets, experiment.average
    for name in names:
        yield from _unknown(name, config.datasets, "dataset")
        if name in config.datasets:
            for place, cause in _unknown(experiment.split, config.datasets[name].splits, "split"):
                yield place, f"in {name}, {cause}"
    if len(set(names)) < len(names):
        yield ("dataset",), "names a dataset twice"
    if experiment.is_suite and average and average.over == DATASET_TAG and average.weights:
        for name in average.weights:
            yield from _unknown(name, names, "average", "weights", name)
        if lacking := [name for name in names if name not in average.weights]:
            yield ("average", "weights"), f"lacks {', '.join(lacking)}"
    if average and experiment.unit == "trial":
        key = "dataset" if experiment.is_suite else "average"
        yield (key,), "cannot go with `unit: trial`, whose workloads are never combined"
    if not names and (experiment.split or experiment.shards > 1):
        yield ("split" if experiment.split else "shards",), "needs a `dataset`"


def _experiment_flaws(experiment: Experiment) -> Flaws:
    yield from _unsafe_names(experiment.arms, "arms")
    yield from _unsafe_names(experiment.claims, "claims")
    yield from (*metric_flaws(experiment), *_order_flaws(experiment), *_command_flaws(experiment))
    for name, metric in experiment.metrics.items():
        if metric.assumed and metric.direction is None:
            yield ("metrics", name), "needs `better: higher` or `better: lower`"
    if experiment.baseline is None and len(experiment.arms) > 1:
        yield ("baseline",), "is required with more than one arm"
    yield from _unknown(experiment.baseline, experiment.arms, "baseline")
    for name, claim in experiment.claims.items():
        yield from ((("claims", name, *at), cause) for at, cause in _claim_flaws(experiment, claim))
    for index, line in enumerate(experiment.contract):
        yield from _unknown(line.metric, experiment.metrics, "contract", index, "metric")
        yield from _unknown(line.arm, experiment.arms, "contract", index, "arm")
    for column in experiment.budget:
        yield from _unknown(column, experiment.number_columns, "budget", column)
    if experiment.stop and (why := _against_stopping(experiment)):
        yield ("stop",), f"{why}. Change that, or take out `stop`"


def _against_stopping(experiment: Experiment) -> str | None:
    """Say why it cannot stop early. That is calibrated for one difference of independent items."""
    claims = [experiment.claims[name] for name in experiment.primary_claims]
    if experiment.unit == "trial":
        return "does not cover a fixed workload (`unit: trial`)"
    if experiment.dataset is None:
        return "needs a `dataset`, to fix the items and their order beforehand"
    if experiment.cluster:
        return "needs independent items, and `cluster` says that these are not"
    if experiment.average:
        return "does not cover a suite or an `average`, since the first items may miss a group"
    if len(claims) != 1 or claims[0].expect not in ("improved", "regressed"):
        return "needs one claim of `improved` or `regressed`, and any others must be `no-worse`"
    for name, claim in experiment.claims.items():
        if (metric := experiment.metrics.get(claim.metric)) and metric.is_timing:
            return f"does not cover a timing, which the claim {name} is about"
        if metric and (metric.formula or metric.quantile or experiment.rests_on_chance(claim)):
            return f"is calibrated for differences of means, and the claim {name} is not about one"
        if claim is claims[0] and (claim.where or claim.between or (metric and metric.where)):
            return "needs its claim to be about all the items, not a slice"
    return None


def metric_flaws(experiment: Experiment) -> Flaws:
    metrics, seen = experiment.metrics, set[str]()
    inputs = {column: name for name, metric in metrics.items() for column in metric.columns(name)}
    for name in (*(experiment.number_columns | metrics), *experiment.kept_tags):
        owner = name if name in metrics else inputs.get(name)
        place = ("metrics", owner) if owner else ("tags",)
        if cause := column_problem(name):
            yield place, cause
        if name.casefold() in seen:
            yield place, f"{name!r} names two columns: a column is one metric or one tag"
        seen.add(name.casefold())
    for name in (formulas := [name for name, metric in metrics.items() if metric.formula]):
        key = ("metrics", name, "formula")
        if nested := [column for column in metrics[name].columns(name) if column in formulas]:
            yield key, f"takes columns, and {nested[0]!r} is the name of a formula. Rename that"
        if experiment.unit == "trial":
            yield key, "needs items, and is not calibrated for a fixed workload (`unit: trial`)"
        if experiment.average:
            yield key, "is not calibrated for a suite or an `average`. Use `slices` instead"


def _order_flaws(experiment: Experiment) -> Flaws:
    order, key = experiment.order, ("order",)
    if isinstance(order, tuple):
        for index, arm in enumerate(order):
            yield from _unknown(arm, experiment.arms, "order", index)
        if absent := [arm for arm in experiment.arms if arm not in order]:
            yield key, f"never runs {', '.join(absent)}"
    if order == "interleaved" and experiment.repeats == experiment.shards == 1:
        yield ("repeats",), "one repeat of one shard leaves nothing to interleave"
    if order == "batches" and not (experiment.dataset and experiment.is_runnable):
        yield key, "`batches` needs a `command`, and a `dataset` to divide into batches"
    if order == "batches" and (experiment.has_setup or experiment.unit == "trial"):
        other = "a `setup`" if experiment.has_setup else "`unit: trial`"
        yield key, f"`batches` cannot go with {other}; use `order: interleaved`"


def _command_flaws(experiment: Experiment) -> Flaws:
    is_together = experiment.order == "together"
    for name, arm in experiment.arms.items():
        if is_together and arm.command:
            yield ("arms", name, "command"), "cannot differ by arm when arms run together"
        if arm.ref and not (experiment.code and experiment.command_of(name)):
            yield ("arms", name, "ref"), "needs `code` to take from the revision, and a `command`"
        if arm.ref and (arm.code or is_together):
            other = "the arm's own `code`" if arm.code else "`order: together`"
            yield ("arms", name, "ref"), f"cannot go with {other}"
    for key in ("grade", "budget", "stop"):
        if getattr(experiment, key) and not experiment.is_runnable:
            yield (key,), "needs a `command` for every arm: an import executes nothing"
    if experiment.is_runnable and experiment.probe and not experiment.probe.command:
        yield ("state", "command"), "is required where the experiment is run"
    answering = [experiment.command_of(arm) for arm in experiment.arms]
    commands = [command for command in (*answering, experiment.grade) if command]
    functions = [*filter(None, map(function_in, commands))]
    if functions and experiment.dataset is None:
        yield ("dataset",), f"is required, since {functions[0]} is called with each of its rows"
    if is_together and any(map(function_in, answering)):
        yield ("order",), "cannot be `together`, since a function answers for one arm at a time"
    if experiment.timeout and functions and len(functions) == len(commands):
        yield ("timeout",), "limits only shell commands; give a function `call_timeout`"
    for key in () if functions else ("concurrency", "retries", "call_timeout"):
        if getattr(experiment, key) != Experiment.model_fields[key].default:
            yield (key,), "applies only to a function (FILE.py:NAME), and there is none"
    yield from _pairwise_flaws(experiment) if experiment.pairwise else ()


def _pairwise_flaws(experiment: Experiment) -> Flaws:
    if not function_in(experiment.pairwise):
        yield ("pairwise",), "must name a Python function, as FILE.py:NAME"
    if experiment.grade != experiment.pairwise:
        yield ("pairwise",), "replaces `grade`: give one of the two"
    if len(experiment.arms) != 2:
        yield ("pairwise",), "needs a baseline and one candidate: give each pair an experiment"
    if experiment.unit == "trial":
        yield ("pairwise",), "needs items, and does not cover a fixed workload (`unit: trial`)"
    if (wins := experiment.metrics.get(WINS)) and wins.worst_and_best != (0, 1):
        yield ("metrics", WINS), "is a share of the wins: higher is better, from 0 to 1"


def _claim_flaws(experiment: Experiment, claim: Claim) -> Flaws:
    metric, has_margin = experiment.metrics.get(claim.metric), ("equivalent", "no-worse")
    yield from _unknown(claim.metric, experiment.metrics, "metric")
    yield from _unknown(claim.arm, experiment.arms, "arm")
    if not experiment.rests_on_chance(claim):
        yield from _unknown(claim.against, experiment.arms, "against")
    elif claim.between or claim.expect in has_margin:
        yield ("expect",), "against chance, one level is `improved`, `regressed` or `inconclusive`"
    elif metric and metric.chance is None:
        yield ("against",), f"needs `{CHANCE}` on the metric {claim.metric!r}"
    if claim.arm == experiment.comparator_of(claim):
        yield ("arm",), f"compares {claim.arm!r} with itself; use `chance` or a `contract`"
    if claim.between and (not all(claim.between) or claim.between[0] == claim.between[1]):
        yield ("between",), "needs two different slices"
    if metric and metric.direction is None:
        yield ("metric",), f"{claim.metric!r} needs `better` to be claimed"
    if metric and claim.expect in has_margin and not (claim.margin or metric.margin):
        yield ("expect",), f"`{claim.expect}` needs a `margin`"


def _unsafe_names(names: Iterable[str], *place: str) -> Flaws:
    seen: set[str] = set()
    for name in names:
        if cause := name_problem(name):
            yield (*place, name), cause
        if name.lower() in seen:
            yield (*place, name), "differs from another name only in letter case"
        seen.add(name.lower())


def _unknown(name: str | None, known: Collection[str], *place: str | int) -> Flaws:
    if name is not None and name not in known:
        yield place, f"{name!r} is not declared. {suggest(name, known)}"
