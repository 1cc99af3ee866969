"""Reads a HELM run's folder, or its `per_instance_stats.json`. Training trials are repeats."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from benchledger.core.text import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Shape, at, first_of, has_keys
from benchledger.trials.conditions import only, without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "helm"
_STATS = "per_instance_stats.json"
_BOOKKEEPING = (
    r"num_|finish_reason|batch_size|prompt_truncated|training_|max_prob|logprob|.*_match@\d+$"
)
# Whole names, with the direction that HELM's schemas give them. Any other has no direction.
_HIGHER_IS_BETTER = re.compile(
    r"(?:(?:quasi_)?(?:prefix_|leave_articles_)?|final_number_|unsorted_list_)exact_match(?:@\d+)?"
    r"|exact_match_indicator|(?:exact|iou|f1)_set_match|ruler_string_match_\w+"
    r"|(?:squad_)?f1_score(?:@\d+)?|f1(?:_m[ai]cro|_strings)?|classification_\w+_f1|\w*accuracy"
    r"|(?:math|float)_equiv(?:_chain_of_thought)?|chain_of_thought_correctness"
    r"|(?:chinese_)?(?:i?bleu|rouge)_?[1-4lL]?|rougeLsum"
    r"|cleva_machine_translation_bleu|cleva_math_result_match"
    r"|meteor|cider|chr_f_plus_plus|BERTScore-[PRF]|(?:NDCG|RR|Success|Recall)@\d+"
    r"|pass|code_eval_acc|strict_acc|test_avg|earth_mover_similarity|prometheus_vision"
    r"|(?:safety|air|wildbench|model_judged)_score(?:_rescaled)?"
)
_LOWER_IS_BETTER = re.compile(
    r"(?:chinese_)?[wmc]er(?:_score)?|error_rate|bits_per_byte|perplexity|toxic_frac|self_bleu"
    r"|expected_max_toxicity|max_toxicity_probability"
)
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
    adapter_spec: dict[str, Any] = {}
    scenario: dict[str, Any] | None = at("scenario_spec")
    metrics: list[Any] | None = at("metric_specs")
    annotators: list[Any] | None = None


def recognises(source: Source) -> bool:
    if source.is_folder:
        return (source.path / _STATS).is_file()
    first = first_of(source.json)
    is_helm = has_keys(first_of(first, "stats"), "name") or has_keys(first, "train_trial_index")
    return is_helm and has_keys(first, "instance_id", "stats")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    file = Source(source.path / _STATS) if source.is_folder else source
    beside = file.path.with_name("run_spec.json")
    has_spec = file.path.name.startswith(_STATS) and beside.is_file()
    spec = _RunSpec.load_optional(beside if has_spec else None)
    # Every scenario has an `id0`, so ids start with the run's name, less its model.
    scenario = re.sub(r"model(?:_deployment)?=[^,]*", "", spec.name)
    scenario = re.sub(r"(?<=[:,]),+", "", scenario).rstrip(":,")
    run = Run(source=source, name=NAME, model=str(spec.adapter_spec.get("model", "")))
    if spec.name:
        scoring = spec.model_dump(exclude={"name", "adapter_spec"})
        run.record("conditions", {scenario: scoring | only(spec.adapter_spec, *_LIMITS)})
        run.record("settings", {scenario: without(spec.adapter_spec, "model", *_LIMITS)})
    stats = _reported_stats(run, _Instance.load_list(file))
    names = _names.column_names((stat.name for _, stat in stats), ["scenario"])
    values: dict[tuple[str, int], dict[str, float | None]] = defaultdict(dict)
    for instance, stat in stats:
        values[instance.instance_id, instance.train_trial_index][names[stat.name]] = stat.mean
    rows, tags = [], {"scenario": scenario} if scenario else {}
    for (name, repeat), own in values.items():
        ends = (end for end in ("length", "stop", "endoftext") if own.get(f"finish_reason_{end}"))
        item = f"{scenario}/{name}" if scenario else name
        rows.append(Row(item, own, repeat=repeat, finish_reason=next(ends, None), tags=tags))
    hints = [(column, _hint(name)) for name, column in names.items()]
    hints.sort(key=lambda pair: (pair[1].incidental, not pair[1].better))
    files = (file.path, beside) if has_spec else (file.path,)
    arm = _names.slug(_names.short_model(run.model)) or None
    return [run.scored_sheet(rows, dict(hints), files=files, arm=arm)]


def _reported_stats(run: Run, instances: list[_Instance]) -> list[tuple[_Instance, _Stat]]:
    """Keep what HELM itself reports: unperturbed instances, of the test split if there is one."""
    stats = [(each, stat) for each in instances for stat in each.stats]
    kept = [(each, stat) for each, stat in stats if not each.perturbation and not stat.perturbation]
    if len(kept) < len(stats):
        run.note("perturbed-left-out", "Left out the perturbed instances.")
    others = {each.instance_id for each, stat in kept if stat.split not in ("test", None)}
    if others and any(stat.split == "test" for _, stat in kept):
        kept = [(each, stat) for each, stat in kept if each.instance_id not in others]
        message = f"Left out {counted(len(others), 'instance')} outside the test split."
        run.note("other-splits-left-out", message, instances=len(others))
    return kept


def _hint(name: str) -> MetricHint:
    if name.endswith("_runtime"):
        return _rows.DURATION["duration"]
    if name.startswith("num_") and name.endswith("_tokens"):
        return _rows.SPEND["input_tokens"]
    if _LOWER_IS_BETTER.fullmatch(name):
        return MetricHint("lower")  # An error rate can exceed 1, so it has no range.
    hint = _rows.SHARE if _HIGHER_IS_BETTER.fullmatch(name) else _rows.NO_DIRECTION
    return replace(hint, incidental=bool(re.match(_BOOKKEEPING, name)))
