"""Reads a HELM run's folder, or its `per_instance_stats.json`. Training trials are repeats."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from benchledger.core.notices import Note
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
_FINISH_REASONS = ("length", "stop", "endoftext")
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
        """The run's name without its model. Item ids need it, since every scenario has an `id0`."""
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
    stats, notes = _reported_stats(instances)
    names = column_names(dict.fromkeys(stat.name for _, stat in stats), [_SCENARIO])
    values: dict[tuple[str, int], dict[str, float | None]] = defaultdict(dict)
    for instance, stat in stats:
        values[instance.instance_id, instance.train_trial_index][names[stat.name]] = stat.mean
    tags = {_SCENARIO: spec.scenario} if spec.scenario else {}
    rows = [
        Row(
            public_id("/".join([*tags.values(), item])),
            own,
            repeat=trial,
            finish_reason=_finish_reason(own),
            tags=tags,
        )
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


def _reported_stats(
    instances: list[_Instance],
) -> tuple[list[tuple[_Instance, _Stat]], tuple[str, ...]]:
    """Keep what HELM itself reports: unperturbed instances, of the test split if there is one."""
    stats = [(each, stat) for each in instances for stat in each.stats]
    kept = [(each, stat) for each, stat in stats if not each.perturbation and not stat.perturbation]
    notes = (
        [Note("Left out the perturbed instances.", "perturbed-left-out")]
        if len(kept) < len(stats)
        else []
    )
    if any(stat.split == "test" for _, stat in kept):
        others = {each.instance_id for each, stat in kept if stat.split not in ("test", None)}
        kept = [(each, stat) for each, stat in kept if each.instance_id not in others]
        if others:
            notes.append(
                Note(
                    f"Left out {counted(len(others), 'instance')} outside the test split.",
                    "other-splits-left-out",
                    {"instances": len(others)},
                )
            )
    return kept, tuple(notes)


def _hint(name: str, bounds: tuple[float, float] | None) -> MetricHint:
    if name.endswith("_runtime"):
        return MetricHint("lower", unit="s", incidental=True)
    if name.startswith("num_") and name.endswith("_tokens"):
        return MetricHint("lower", unit="tokens", incidental=True)
    hint = MetricHint(None, bounds, incidental=bool(_BOOKKEEPING.match(name)))
    if _LOWER_IS_BETTER.fullmatch(name):
        return replace(hint, better="lower", range=None)  # An error rate can pass 1.
    return replace(hint, better="higher") if _HIGHER_IS_BETTER.fullmatch(name) else hint


def _finish_reason(values: dict[str, float | None]) -> str | None:
    return next((name for name in _FINISH_REASONS if values.get(f"finish_reason_{name}")), None)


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
