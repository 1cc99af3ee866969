"""HELM: a run's folder, or its `per_instance_stats.json`. Training trials are repeats."""

import re
from collections import defaultdict
from typing import Any

from benchledger.core.numbers import counted
from benchledger.reading.harnesses._names import (
    column_names,
    public_id,
    public_model,
    short_model,
    slug,
)
from benchledger.reading.harnesses._rows import Row, sheet_of_rows, unit_range
from benchledger.reading.harnesses._shapes import (
    Count,
    Shape,
    at,
    first_of,
    has_keys,
    load,
    parse_each,
)
from benchledger.trials.conditions import only, recorded, without
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "helm"
_STATS = "per_instance_stats.json"
_SCENARIO = "scenario"
_BOOKKEEPING = re.compile(
    r"num_|finish_reason|batch_size|prompt_truncated|training_|max_prob|logprob|prefix_|"
    r"quasi_prefix_|.*(?:_runtime|@5$)"
)
_MERIT = re.compile(r"match|equiv|f1|rouge|bleu|accuracy|correct|ndcg|^rr@|^pass$", re.I)
_OF_THE_MODEL = re.compile(r"model(?:_deployment)?=[^,]*")
_LIMITS = ("max_eval_instances", "max_tokens", "num_train_trials", "eval_splits")


class _Stat(Shape):
    name: str = at("name", "name", default=...)
    split: str | None = at("name", "split")
    perturbation: Any = at("name", "perturbation")
    mean: float | None = None


class _Instance(Shape):
    instance_id: str
    train_trial_index: Count = 0
    perturbation: Any = None
    stats: list[_Stat]


class _RunSpec(Shape):
    name: str = ""
    scenario_spec: dict[str, Any] | None = None
    adapter_spec: dict[str, Any] = {}
    metric_specs: list[Any] | None = None
    annotators: list[Any] | None = None

    @property
    def scenario(self) -> str:
        """`mmlu:subject=anatomy,model=x` without the model. Every scenario has an `id0`."""
        return re.sub(r"(?<=[:,]),+", "", _OF_THE_MODEL.sub("", self.name)).rstrip(":,")


def _recognises(source: Source) -> bool:
    if source.is_folder:
        return (source.path / _STATS).is_file()
    first = next(iter(source.json), None) if isinstance(source.json, list) else None
    is_stat = has_keys(first_of(first, "stats"), "name")
    return has_keys(first, "instance_id", "stats") and (
        is_stat or has_keys(first, "train_trial_index")
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    file = Source(source.path / _STATS) if source.is_folder else source
    instances = parse_each(_Instance, file.json, file.origin)
    beside = file.path.with_name("run_spec.json")
    has_spec = file.path.name.startswith(_STATS) and beside.is_file()
    spec = load(_RunSpec, beside) if has_spec else _RunSpec()
    stats, notes = _of_the_headline(instances)
    names = column_names(dict.fromkeys(stat.name for _, stat in stats), [_SCENARIO])
    values: dict[tuple[str, int], dict[str, float | None]] = defaultdict(dict)
    for instance, stat in stats:
        values[instance.instance_id, instance.train_trial_index][names[stat.name]] = stat.mean
    tags = {_SCENARIO: spec.scenario} if spec.scenario else {}
    rows = [
        Row(public_id("/".join([*tags.values(), item])), own, repeat=trial, tags=tags)
        for (item, trial), own in values.items()
    ]
    hints = {column: _hint(name, unit_range(rows, column)) for name, column in names.items()}
    model = str(spec.adapter_spec.get("model", ""))
    sheet = sheet_of_rows(
        source,
        _facts(spec, model),
        rows,
        dict(sorted(hints.items(), key=lambda pair: (pair[1].incidental, not pair[1].better))),
        tags=tuple(tags),
        files=(file.path, beside) if has_spec else (file.path,),
        arm=slug(short_model(model)) or None,
        notes=notes,
    )
    return [sheet]


def _of_the_headline(
    instances: list[_Instance],
) -> tuple[list[tuple[_Instance, _Stat]], tuple[str, ...]]:
    """HELM reports unperturbed instances, and of the test split where there is one."""
    stats = [(each, stat) for each in instances for stat in each.stats]
    kept = [(each, stat) for each, stat in stats if not each.perturbation and not stat.perturbation]
    notes = ["Left out the perturbed instances."] if len(kept) < len(stats) else []
    if any(stat.split == "test" for _, stat in kept):
        others = {each.instance_id for each, stat in kept if stat.split not in ("test", None)}
        kept = [(each, stat) for each, stat in kept if each.instance_id not in others]
        if others:
            notes.append(f"Left out {counted(len(others), 'instance')} outside the test split.")
    return kept, tuple(notes)


def _hint(name: str, bounds: tuple[float, float] | None) -> MetricHint:
    if name.endswith("_runtime"):
        return MetricHint("lower", unit="s", incidental=True)
    if name.startswith("num_") and name.endswith("_tokens"):
        return MetricHint("lower", unit="tokens", incidental=True)
    is_side = bool(_BOOKKEEPING.match(name))
    return MetricHint("higher" if _MERIT.search(name) else None, bounds, incidental=is_side)


def _facts(spec: _RunSpec, model: str) -> HarnessFacts:
    if not spec.name:
        return HarnessFacts(name=NAME)
    measured = {
        "scenario": spec.scenario_spec,
        "metrics": spec.metric_specs,
        "annotators": spec.annotators,
        **only(spec.adapter_spec, *_LIMITS),
    }
    adapter = without(spec.adapter_spec, "model", *_LIMITS)
    return HarnessFacts(
        name=NAME,
        model=public_model(model),
        settings=recorded({spec.scenario: adapter}),
        conditions=recorded({spec.scenario: measured}),
    )


READER = Reader(NAME, _recognises, _read)
