"""Reads Every Eval Ever's `ID_samples.jsonl`, with the aggregate `ID.json` beside it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchledger.core.text import grouped
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Shape, at, has_keys
from benchledger.trials.conditions import only, without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "every-eval-ever"
_SUFFIX = "_samples.jsonl"
_OTHERS = {
    "is_correct": replace(_rows.SHARE, incidental=True),
    "latency_ms": MetricHint("lower", unit="ms", incidental=True),
    **_rows.SPEND,
}
_ALIASES = {"evaluation.score": "score", "evaluation.is_correct": "is_correct"}
_SPREADS = ("_stderr", "_std", "_var")
"""Endings of the results to which a converter attaches each sample's score a second time."""
_LIMITS = ("eval_limits", "sandbox", "max_attempts")
_SCORING = (
    *("metric_parameters", "metric_unit", "llm_scoring"),
    *("lower_is_better", "min_score", "max_score"),
)


class _Sample(Shape):
    """One line of the file. A sample has a line for each of its results and repeats."""

    model_id: str
    evaluation_name: str
    result: str | None = at("evaluation_result_id")
    sample_id: str
    question: Any = at("input", "raw")
    reference: Any = at("input", "reference")
    score: float | None = at("evaluation", "score")
    is_correct: bool | None = at("evaluation", "is_correct")
    input_tokens: Count | None = at("token_usage", "input_tokens")
    output_tokens: Count | None = at("token_usage", "output_tokens")
    latency_ms: float | None = at("performance", "latency_ms")
    error: str | None = None
    epoch: Any = at("metadata", "epoch")

    def unscored_row(self) -> Row:
        return Row(
            f"{self.evaluation_name}/{self.sample_id}",
            self.model_dump(include={"latency_ms", "input_tokens", "output_tokens"}),
            self.error or None,
            item_hash=_names.digest([self.question, self.reference]) if self.question else None,
            tags={"evaluation": self.evaluation_name},
        )


class _Result(Shape):
    evaluation_name: str
    id: str | None = at("evaluation_result_id")
    metric_config: dict[str, Any] = {}
    lower_is_better: bool | None = at("metric_config", "lower_is_better")
    judges: list[dict[str, Any]] | None = at("metric_config", "llm_scoring", "judges")
    generation: dict[str, Any] | None = at("generation_config", "generation_args")


class _Aggregate(Shape):
    results: list[_Result] = at("evaluation_results", default=[])
    eval_library: dict[str, Any] | None = None
    samples_file: str | None = at("detailed_evaluation_results", "file_path")


def _is_aggregate(source: Source) -> bool:
    return has_keys(source.json, "evaluation_id", "model_info", "evaluation_results")


def recognises(source: Source) -> bool:
    keys = ("model_id", "evaluation_name", "sample_id", "evaluation")
    return _is_aggregate(source) or has_keys(source.first_json, *keys)


def read(source: Source, own_arms: bool) -> list[Sheet]:
    path, files = source.path, [source]
    beside = Source(path.with_name(f"{path.name.removesuffix(_SUFFIX)}.json"))
    if _is_aggregate(source):
        names = (path.stem + _SUFFIX, Path(_Aggregate.load(source).samples_file or "").name)
        if not (found := [path.parent / name for name in names if (path.parent / name).is_file()]):
            raise _rows.only_aggregates(source, f"Put its samples beside it, as {names[0]}.")
        files.insert(0, Source(found[0]))
    elif beside.path.is_file() and _is_aggregate(beside):
        files.append(beside)
    aggregate = _Aggregate.load(files[1]) if len(files) > 1 else _Aggregate()
    by_model = grouped(_Sample.load_lines(files[0]), lambda sample: sample.model_id)
    sheets = [_sheet(source, samples, aggregate) for samples in by_model.values()]
    return [replace(sheet, files=tuple(file.path for file in files)) for sheet in sheets]


def _sheet(source: Source, samples: list[_Sample], aggregate: _Aggregate) -> Sheet:
    described = {each.id for each in aggregate.results} - {None}
    if described and described.isdisjoint(each.result for each in samples):
        cause = "has samples that belong to none of its results"
        raise _rows.not_trials(source, "malformed-output", cause, "Give the harness's own output.")
    # If other lines of an evaluation name their result, a line that names none has no real score.
    named = {each.evaluation_name for each in samples if each.result}
    unscored = [s.unscored_row() for s in samples if s.evaluation_name in named and not s.result]
    samples = [s for s in samples if s.evaluation_name not in named or s.result]
    pairs = dict.fromkeys((each.evaluation_name, each.result) for each in samples)
    is_single = len(pairs) == len({evaluation for evaluation, _ in pairs})
    names = _names.column_names([r or "score" for _, r in pairs], [*_OTHERS, "evaluation"])
    column_of = {result: "score" if is_single else names[result or "score"] for _, result in pairs}
    rows = [*_scored_rows(samples, column_of), *unscored]
    run = _run(source, samples[0].model_id, aggregate)
    if any(each.epoch for each in samples) and (reduced := _merged_epochs(rows)):
        message = "Every epoch has its sample's overall score, so each sample is one trial."
        run.note("epochs-merged", message)
        rows = reduced
    hints = {column: _hint(column, result, aggregate) for result, column in column_of.items()}
    hints |= _OTHERS if is_single else without(_OTHERS, "is_correct")
    arm = _names.slug(_names.short_model(run.model)) or None
    return run.scored_sheet(rows, hints, arm=arm, aliases=_ALIASES)


def _scored_rows(samples: list[_Sample], column_of: dict[str | None, str]) -> list[Row]:
    seen: Counter[tuple[str, str]] = Counter()
    rows: dict[tuple[str, int], Row] = {}
    for each in samples:
        trial, column = each.unscored_row(), column_of[each.result]
        row = rows.setdefault((trial.item, seen[trial.item, column]), trial)
        row.values = {"is_correct": each.is_correct, **row.values, column: each.score}
        seen[trial.item, column] += 1
    return list(rows.values())


def _merged_epochs(rows: list[Row]) -> list[Row]:
    """Merge each sample's epochs into one trial if they all have one score. Otherwise return [].

    Logs converted from Inspect copy one score into every epoch, which would suggest no noise.
    """
    reduced = []
    for own in grouped(rows, lambda row: row.item).values():
        scores = [each for row in own if (each := without(row.values, *_OTHERS))] or [{}]
        if any(each != scores[0] for each in scores):
            return []
        spent = {name: _rows.mean(_rows.measured(own, name)) for name in _OTHERS}
        first = next((row for row in own if row.error), own[0])
        reduced.append(replace(first, values=spent | scores[0]))
    return reduced if len(reduced) < len(rows) else []


def _hint(column: str, result: str | None, aggregate: _Aggregate) -> MetricHint:
    own = (each for each in aggregate.results if not result or each.id in (result, None))
    is_lower = _rows.sole({each.lower_is_better for each in own} - {None})
    hint = MetricHint(None if is_lower is None else "lower" if is_lower else "higher")
    return replace(hint, range=_rows.UNIT_RANGE, incidental=column.endswith(_SPREADS))


def _run(source: Source, model: str, aggregate: _Aggregate) -> Run:
    judges = (j.get("model_info") or {} for each in aggregate.results for j in each.judges or ())
    run = Run(source=source, name=NAME, model=model)
    run.judge = _names.model_list(each.get("id") or each.get("name") for each in judges)
    for each in aggregate.results:
        generation = without(each.generation, "execution_command", *_LIMITS)
        run.record("settings", {"generation": generation or None})
        scoring = only(each.metric_config, *_SCORING) | only(each.generation, *_LIMITS)
        run.record("conditions", {each.id or each.evaluation_name: scoring})
    run.record("conditions", {"eval_library": only(aggregate.eval_library, "name") or None})
    return run
