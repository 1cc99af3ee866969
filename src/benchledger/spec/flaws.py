"""Checks that the keys of `bench.yaml` fit together, and that every reference leads somewhere."""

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
    yield from _unsafe_names("datasets", config.datasets)
    yield from _unsafe_names("experiments", config.experiments)
    for name, dataset in config.datasets.items():
        if dataset.url and dataset.fetch:
            yield ("datasets", name, "fetch"), "give `url` or `fetch`, not both"
        for split_name, split in dataset.splits.items():
            if split.looks is not None and not split.holdout:
                yield ("datasets", name, "splits", split_name, "looks"), "needs `holdout: true`"
    for name, experiment in config.experiments.items():
        flaws = (*_data_flaws(config, experiment), *experiment_flaws(experiment))
        yield from ((("experiments", name, *place), cause) for place, cause in flaws)
    yield from ((("gate", *place), cause) for place, cause in _gate_flaws(config))


def experiment_flaws(experiment: Experiment) -> Flaws:
    yield from _unsafe_names("arms", experiment.arms)
    yield from _unsafe_names("claims", experiment.claims)
    yield from metric_flaws(experiment)
    for name, metric in experiment.metrics.items():
        if metric.assumed and metric.direction is None:
            yield ("metrics", name), "needs `better: higher` or `better: lower`"
    yield from _order_flaws(experiment)
    yield from _ref_flaws(experiment)
    yield from _function_flaws(experiment)
    yield from _pairwise_flaws(experiment) if experiment.pairwise else ()
    if experiment.baseline is None and len(experiment.arms) > 1:
        yield ("baseline",), "is required with more than one arm"
    yield from _unknown(("baseline",), experiment.baseline, experiment.arms)
    for name, claim in experiment.claims.items():
        flaws = _claim_flaws(experiment, claim)
        yield from ((("claims", name, *place), cause) for place, cause in flaws)
    for index, line in enumerate(experiment.contract):
        yield from _unknown(("contract", index, "metric"), line.metric, experiment.metrics)
        yield from _unknown(("contract", index, "arm"), line.arm, experiment.arms)
    if experiment.average and experiment.unit == "trial":
        yield (
            ("dataset" if experiment.is_suite else "average",),
            "cannot go with `unit: trial`, whose workloads are never combined",
        )
    for column in experiment.budget:
        yield from _unknown(("budget", column), column, experiment.number_columns)
    if experiment.stop and (why := _against_stopping(experiment)):
        yield ("stop",), f"{why}. Change that, or take out `stop`"
    for key in ("grade", "budget", "stop"):
        if getattr(experiment, key) and not experiment.is_runnable:
            yield (key,), "needs a `command` for every arm: an import executes nothing"
    if experiment.is_runnable and experiment.probe and not experiment.probe.command:
        yield ("state", "command"), "is required where the experiment is run"


def _against_stopping(experiment: Experiment) -> str | None:
    """The checks hold their error rate for one paired difference of independent items."""
    claims = [experiment.claims[name] for name in experiment.primary_claims]
    if experiment.unit == "trial":
        return "does not cover a fixed workload (`unit: trial`)"
    if experiment.dataset is None:
        return "needs a `dataset`, to fix the items and their order beforehand"
    if experiment.cluster:
        return "needs independent items, and `cluster` says that these are not"
    if experiment.average:
        return "does not cover a suite or an `average`, whose groups a fifth may lack"
    if len(claims) != 1 or claims[0].expect not in ("improved", "regressed"):
        return "needs one claim of `improved` or `regressed`, and any others must be `no-worse`"
    for name, claim in experiment.claims.items():
        if (metric := experiment.metrics.get(claim.metric)) and metric.is_relative:
            return f"does not cover a timing, which the claim {name} is about"
        if metric and (metric.formula or experiment.rests_on_chance(claim)):
            return f"is calibrated for differences of means, and the claim {name} is not about one"
    metric = experiment.metrics.get(claims[0].metric)
    if claims[0].where or claims[0].between or (metric and metric.where):
        return "needs its claim to be about all the items, not a slice"
    return None


def _data_flaws(config: "Config", experiment: Experiment) -> Flaws:
    for name in experiment.datasets:
        yield from _unknown(("dataset",), name, config.datasets)
        if name in config.datasets:
            flaws = _unknown(("split",), experiment.split, config.datasets[name].splits)
            yield from (
                (at, f"in {name}, {why}" if experiment.is_suite else why) for at, why in flaws
            )
    if experiment.is_suite:
        yield from _suite_flaws(experiment)
    if experiment.dataset is None and (experiment.split or experiment.shards > 1):
        yield ("split" if experiment.split else "shards",), "needs a `dataset`"


def _suite_flaws(experiment: Experiment) -> Flaws:
    names, average = experiment.datasets, experiment.average
    if len(set(names)) < len(names):
        yield ("dataset",), "names a dataset twice"
    if average and average.over == DATASET_TAG and average.weights:
        for name in average.weights:
            yield from _unknown(("average", "weights", name), name, names)
        if lacking := [name for name in names if name not in average.weights]:
            yield ("average", "weights"), f"lacks {', '.join(lacking)}"


def _column_flaws(experiment: Experiment) -> Flaws:
    seen: set[str] = set()
    inputs = {c: name for name, metric in experiment.metrics.items() for c in metric.columns(name)}
    for name in (*(experiment.number_columns | experiment.metrics), *experiment.kept_tags):
        owner = name if name in experiment.metrics else inputs.get(name)
        place = ("metrics", owner) if owner else ("tags",)
        if cause := column_problem(name):
            yield place, cause
        if name.casefold() in seen:
            yield place, f"{name!r} names two columns: a column is one metric or one tag"
        seen.add(name.casefold())


def metric_flaws(experiment: Experiment) -> Flaws:
    yield from _column_flaws(experiment)
    formulas = {name: metric for name, metric in experiment.metrics.items() if metric.formula}
    for name, metric in formulas.items():
        place = ("metrics", name, "formula")
        if nested := [column for column in metric.columns(name) if column in formulas]:
            yield place, f"takes columns, and {nested[0]!r} is the name of a formula. Rename that"
        if experiment.unit == "trial":
            yield place, "needs items, and is not calibrated for a fixed workload (`unit: trial`)"
        if experiment.average:
            yield place, "is not calibrated for a suite or an `average`. Use `slices` instead"


def _order_flaws(experiment: Experiment) -> Flaws:
    if isinstance(experiment.order, tuple):
        for index, arm in enumerate(experiment.order):
            yield from _unknown(("order", index), arm, experiment.arms)
        if absent := [arm for arm in experiment.arms if arm not in experiment.order]:
            yield ("order",), f"never runs {', '.join(absent)}"
    elif experiment.order == "together":
        for name, declared in experiment.arms.items():
            if declared.command:
                yield ("arms", name, "command"), "cannot differ by arm when arms run together"
    elif experiment.order == "interleaved" and experiment.repeats == experiment.shards == 1:
        yield ("repeats",), "one repeat of one shard leaves nothing to interleave"
    elif experiment.order == "batches":
        if experiment.dataset is None or not experiment.is_runnable:
            yield ("order",), "`batches` needs a `command` and a `dataset`, whose items it deals"
        if experiment.has_setup:
            yield ("order",), "`batches` cannot go with a `setup`; use `order: interleaved`"
        if experiment.unit == "trial":
            yield ("order",), "`batches` cannot go with `unit: trial`; use `order: interleaved`"


def _function_flaws(experiment: Experiment) -> Flaws:
    answering = [experiment.command_of(arm) for arm in experiment.arms]
    commands = [command for command in (*answering, experiment.grade) if command]
    functions = [function for command in commands if (function := function_in(command))]
    if functions and experiment.dataset is None:
        yield ("dataset",), f"is required, since {functions[0]} is called with each of its rows"
    if any(map(function_in, answering)) and experiment.order == "together":
        yield ("order",), "cannot be `together`, since a function answers for one arm at a time"
    if experiment.timeout and functions and len(functions) == len(commands):
        yield ("timeout",), "limits only shell commands; give a function `call_timeout`"
    for key in ("concurrency", "retries", "call_timeout"):
        if not functions and getattr(experiment, key) != Experiment.model_fields[key].default:
            yield (key,), "applies only to a function (FILE.py:NAME), and here is none"


def _pairwise_flaws(experiment: Experiment) -> Flaws:
    if not function_in(experiment.pairwise):
        yield ("pairwise",), "must name a Python function, as FILE.py:NAME"
    if experiment.grade != experiment.pairwise:
        yield ("pairwise",), "stands in place of `grade`: give one of the two"
    if len(experiment.arms) != 2:
        yield ("pairwise",), "needs a baseline and one candidate: give each pair an experiment"
    if (wins := experiment.metrics.get(WINS)) and wins.worst_and_best != (0, 1):
        yield ("metrics", WINS), "is a share of the wins: higher is better, from 0 to 1"


def _ref_flaws(experiment: Experiment) -> Flaws:
    for name in (name for name, arm in experiment.arms.items() if arm.ref):
        place = ("arms", name, "ref")
        if not experiment.code:
            yield place, "needs `code`, which says what to take from that revision"
        if experiment.arms[name].code:
            yield place, "cannot go with the arm's own `code`: use the experiment's"
        if not experiment.command_of(name):
            yield place, "needs a `command` to run that revision with"
        if experiment.order == "together":
            yield place, "cannot go with `order: together`; use `order: interleaved`"


def _claim_flaws(experiment: Experiment, claim: Claim) -> Flaws:
    yield from _unknown(("metric",), claim.metric, experiment.metrics)
    yield from _unknown(("arm",), claim.arm, experiment.arms)
    if not experiment.rests_on_chance(claim):
        yield from _unknown(("against",), claim.against, experiment.arms)
    elif claim.between or claim.expect in ("equivalent", "no-worse"):
        yield ("expect",), "against chance, one level is `improved`, `regressed` or `inconclusive`"
    elif claim.metric in experiment.metrics and experiment.metrics[claim.metric].chance is None:
        yield ("against",), f"needs `{CHANCE}` on the metric {claim.metric!r}"
    if claim.arm == experiment.comparator_of(claim):
        yield (
            ("arm",),
            f"compares {claim.arm!r} with itself; a level needs `chance` or a `contract`",
        )
    if claim.between and (not all(claim.between) or claim.between[0] == claim.between[1]):
        yield ("between",), "needs two different slices"
    if metric := experiment.metrics.get(claim.metric):
        if metric.direction is None:
            yield ("metric",), f"{claim.metric!r} needs `better` to be claimed"
        if claim.expect in ("equivalent", "no-worse") and not (claim.margin or metric.margin):
            yield ("expect",), f"`{claim.expect}` needs a `margin`"


def _gate_flaws(config: "Config") -> Flaws:
    built_in = [rule.value for rule in RuleId]
    yield from _unsafe_names("custom", config.gate.custom)
    for rule in config.gate.custom:
        if rule in built_in:
            yield ("custom", rule), "is the id of a built-in rule"
    if not isinstance(config.gate.strict, bool):
        for index, rule in enumerate(config.gate.strict):
            yield from _unknown(("strict", index), rule, [*built_in, *config.gate.custom])


def _unsafe_names(key: str, names: Iterable[str]) -> Flaws:
    seen: set[str] = set()
    for name in names:
        if cause := name_problem(name):
            yield (key, name), cause
        if name.lower() in seen:
            yield (key, name), "differs from another name only in letter case"
        seen.add(name.lower())


def _unknown(place: tuple[str | int, ...], name: str | None, known: Collection[str]) -> Flaws:
    if name is not None and name not in known:
        yield place, f"{name!r} is not declared. {suggest(name, known)}"
