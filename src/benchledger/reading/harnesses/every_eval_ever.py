"""Reads Every Eval Ever's `ID_samples.jsonl`, with the aggregate `ID.json` beside it."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from benchledger.core.errors import Problem
from benchledger.core.notices import Note
from benchledger.reading.harnesses._names import (
    column_names,
    digest,
    joined,
    public_id,
    public_model,
    short_model,
    slug,
)
from benchledger.reading.harnesses._rows import (
    PASS_RATE,
    SPEND,
    Row,
    mean,
    measured,
    sheet_of_rows,
    spend,
    unit_range,
)
from benchledger.reading.harnesses._shapes import Count, Shape, at, has_keys, load, parse
from benchledger.reading.plain.finish import NoRowsError
from benchledger.trials import columns
from benchledger.trials.conditions import merged, only, recorded, without
from benchledger.trials.facts import HarnessFacts, Usage
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "every-eval-ever"
_SUFFIX = "_samples.jsonl"
_EVALUATION = "evaluation"
_OTHERS = {
    "is_correct": MetricHint(PASS_RATE.better, PASS_RATE.range, incidental=True),
    "latency_ms": MetricHint("lower", unit="ms", incidental=True),
    **SPEND,
}
_SPREADS = ("_stderr", "_std", "_var")
"""Endings of the results to which a converter attaches each sample's score a second time."""
_LIMITS = ("eval_limits", "sandbox", "max_attempts")


class _Sample(Shape):
    model_id: str
    evaluation_name: str
    evaluation_result_id: str | None = None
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


class _Result(Shape):
    evaluation_name: str
    evaluation_result_id: str | None = None
    metric_config: dict[str, Any] = {}
    lower_is_better: bool | None = at("metric_config", "lower_is_better")
    judges: list[dict[str, Any]] | None = at("metric_config", "llm_scoring", "judges")
    generation: dict[str, Any] | None = at("generation_config", "generation_args")


class _Aggregate(Shape):
    evaluation_results: list[_Result] = []
    eval_library: dict[str, Any] | None = None
    samples_file: str | None = at("detailed_evaluation_results", "file_path")


def _is_aggregate(source: Source) -> bool:
    return has_keys(source.json, "evaluation_id", "model_info", "evaluation_results")


def _recognises(source: Source) -> bool:
    keys = ("model_id", "evaluation_name", "sample_id", "evaluation")
    return _is_aggregate(source) or has_keys(source.first_json, *keys)


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    aggregate, file, paths = _both_files(source)
    by_model = defaultdict(list)
    for number, value in file.each_json_line():
        sample = parse(_Sample, value, file.origin, number)
        by_model[sample.model_id].append(sample)
    return [_sheet(source, samples, aggregate, paths) for samples in by_model.values()]


def _both_files(source: Source) -> tuple[_Aggregate, Source, tuple[Path, ...]]:
    path = source.path
    if not _is_aggregate(source):
        beside = path.with_name(f"{path.name.removesuffix(_SUFFIX)}.json")
        if beside.is_file() and _is_aggregate(Source(beside)):
            return load(_Aggregate, beside), source, (path, beside)
        return _Aggregate(), source, (path,)
    aggregate = parse(_Aggregate, source.json, source.origin)
    names = filter(None, [path.stem + _SUFFIX, Path(aggregate.samples_file or "").name])
    if samples := next(filter(Path.is_file, map(path.with_name, names)), None):
        return aggregate, Source(samples), (samples, path)
    raise NoRowsError(
        Problem("is Every Eval Ever's record of aggregates", source.origin),
        f"Put its samples beside it, as {path.stem}{_SUFFIX}. The converters write that file "
        "from a log that has samples.",
        code="only-aggregates",
    )


def _sheet(
    source: Source, samples: list[_Sample], aggregate: _Aggregate, paths: tuple[Path, ...]
) -> Sheet:
    results = list(dict.fromkeys(each.evaluation_result_id for each in samples))
    described = {each.evaluation_result_id for each in aggregate.evaluation_results} - {None}
    if described and described.isdisjoint(results):
        cause = "has samples that belong to none of its results, so their scores mean nothing"
        raise NoRowsError(
            Problem(cause, source.origin), "Give the harness's own output.", code="malformed-output"
        )
    # Where its neighbours name their results, a line that names none holds a filler, no score.
    named = {each.evaluation_name for each in samples if each.evaluation_result_id}
    unscored = [s for s in samples if s.evaluation_name in named and not s.evaluation_result_id]
    samples = [s for s in samples if s.evaluation_name not in named or s.evaluation_result_id]
    results = list(dict.fromkeys(each.evaluation_result_id for each in samples))
    names = column_names([each or "score" for each in results], [*_OTHERS, _EVALUATION])
    # A sample has a line for each result that it counts towards. More of one result are repeats.
    is_single = len({(s.evaluation_name, s.evaluation_result_id) for s in samples}) == len(
        {each.evaluation_name for each in samples}
    )
    column_of = {each: "score" if is_single else names[each or "score"] for each in results}
    rows = [*_rows(samples, column_of), *map(_trial, unscored)]
    notes = []
    if any(each.epoch for each in samples) and (reduced := _merged_epochs(rows)):
        rows = reduced
        notes.append(
            Note(
                "Every epoch has its sample's overall score, so each sample is one trial.",
                "epochs-merged",
            )
        )
    hints = {
        column: MetricHint(
            _direction(result, aggregate),
            unit_range(rows, column),
            incidental=column.endswith(_SPREADS),
        )
        for result, column in column_of.items()
    }
    model = samples[0].model_id
    return sheet_of_rows(
        source,
        _facts(model, aggregate),
        rows,
        hints | (_OTHERS if is_single else without(_OTHERS, "is_correct")),
        tags=(_EVALUATION,),
        files=paths,
        arm=slug(short_model(model)) or None,
        aliases={"evaluation.score": "score", "evaluation.is_correct": "is_correct"},
        notes=tuple(notes),
    )


def _trial(sample: _Sample) -> Row:
    """Make a sample's row, without its scores."""
    usage = Usage(input_tokens=sample.input_tokens, output_tokens=sample.output_tokens)
    return Row(
        public_id(f"{sample.evaluation_name}/{sample.sample_id}"),
        {"latency_ms": sample.latency_ms, **spend(usage)},
        columns.ERROR if sample.error else columns.OK,
        sample.error,
        item_hash=digest([sample.question, sample.reference]) if sample.question else None,
        tags={_EVALUATION: sample.evaluation_name},
    )


def _rows(samples: list[_Sample], column_of: dict[str | None, str]) -> list[Row]:
    seen: Counter[tuple[str, str]] = Counter()
    rows: dict[tuple[str, int], Row] = {}
    for each in samples:
        trial, column = _trial(each), column_of[each.evaluation_result_id]
        row = rows.setdefault((trial.item, seen[trial.item, column]), trial)
        row.values = {"is_correct": each.is_correct, **row.values, column: each.score}
        seen[trial.item, column] += 1
    return list(rows.values())


def _merged_epochs(rows: list[Row]) -> list[Row]:
    """Merge each sample's epochs into one trial if they all have one score. Otherwise return [].

    The converter of Inspect's logs copies the reduced score into every epoch. Read as repeats,
    those copies would suggest that there is no noise.
    """
    by_item = defaultdict(list)
    for row in rows:
        by_item[row.item].append(row)
    reduced = []
    for own in by_item.values():
        scores = [without(row.values, *_OTHERS) for row in own]
        filled = [each for each in scores if each]
        if any(each != filled[0] for each in filled):
            return []
        spent = {name: mean(measured(own, name)) for name in _OTHERS}
        first = next((row for row in own if row.status == columns.ERROR), own[0])
        reduced.append(replace(first, values=spent | next(iter(filled), {})))
    return reduced if len(reduced) < len(rows) else []


def _direction(result: str | None, aggregate: _Aggregate) -> Literal["higher", "lower"] | None:
    described = aggregate.evaluation_results
    own = [each for each in described if not result or each.evaluation_result_id in (result, None)]
    lower = {each.lower_is_better for each in own} - {None}
    return None if len(lower) != 1 else "lower" if lower.pop() else "higher"


def _facts(model: str, aggregate: _Aggregate) -> HarnessFacts:
    results = aggregate.evaluation_results
    judges = (judge.get("model_info") or {} for each in results for judge in each.judges or ())
    scoring = (
        {
            each.evaluation_result_id or each.evaluation_name: {
                **only(each.metric_config, "metric_parameters", "metric_unit", "llm_scoring"),
                **only(each.metric_config, "lower_is_better", "min_score", "max_score"),
                **only(each.generation, *_LIMITS),
            }
        }
        for each in results
    )
    generation = (without(each.generation, "execution_command", *_LIMITS) for each in results)
    library = only(aggregate.eval_library, "name")
    return HarnessFacts(
        name=NAME,
        model=public_model(model),
        judge=joined(public_model(judge.get("id") or judge.get("name")) for judge in judges),
        settings=merged(recorded({"generation": each or None}) for each in generation),
        conditions=merged(map(recorded, scoring)) | recorded({"eval_library": library or None}),
    )


READER = Reader(NAME, _recognises, _read)
