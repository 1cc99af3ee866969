"""Reads lm-evaluation-harness output: a folder, a results file or a samples file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row
from benchledger.reading.harnesses._shapes import (
    Count,
    Shape,
    at,
    finite,
    has_keys,
    load,
    parse,
)
from benchledger.reading.harnesses._systems import with_arms
from benchledger.trials.conditions import Recorded, only, recorded, without
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "lm-eval"
_TAGS = ("task",)
_MEANS = ("mean", "nanmean")
# These store a plain number for each document, but do not reduce with the mean.
_NOT_MEANS = ("perplexity", "bypass")
_ACCURACIES = ("acc", "acc_norm", "acc_mutual_info", "exact_match")
_YEAR_3000 = 32_503_680_000
_PROMPTING = (
    *("doc_to_text", "description", "num_fewshot", "fewshot_config", "fewshot_split"),
    *("fewshot_delimiter", "target_delimiter", "gen_prefix", "use_prompt"),
)
# The documents themselves are compared, wherever they were loaded from.
_HARMLESS_IN_TASK = (
    *("task", "task_alias", "tag", "group", "unsafe_code", "config_source", "higher_is_better"),
    *("dataset_path", "dataset_kwargs", "should_decontaminate", "doc_to_decontamination_query"),
)
_HARMLESS_IN_MODEL = (
    *("batch_size", "batch_sizes", "max_batch_size", "device", "parallelize", "use_cache", "limit"),
    *("tensor_parallel_size", "data_parallel_size", "gpu_memory_utilization", "cache_dir"),
    *("base_url", "num_concurrent", "max_retries", "timeout", "trust_remote_code"),
    *("seed", "random_seed", "numpy_seed", "torch_seed", "fewshot_seed", "bootstrap_iters"),
)
_STAMP = r"(?P<stamp>\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?)"
_RESULTS = re.compile(rf".+_{_STAMP}\.json(?:\.gz)?")
_SAMPLES = re.compile(rf"samples_(?P<task>.+)_{_STAMP}\.jsonl(?:\.gz)?")
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}

Measure = tuple[str, str]
"""A metric and a filter."""


class _Metric(Shape):
    model_config = ConfigDict(extra="allow")

    metric: Any = None
    aggregation: Any = None


class _TaskConfig(Shape):
    model_config = ConfigDict(extra="allow")

    metric_list: list[_Metric] | None = None
    filter_list: list[dict[str, Any]] | None = None
    generation_kwargs: Any = None
    metadata: Any = None


class _Size(Shape):
    effective: Count | None = None


class Summary(Shape):
    results: dict[str, dict[str, Any]] = Field(default_factory=dict)
    configs: dict[str, _TaskConfig] = Field(default_factory=dict)
    group_subtasks: dict[str, list[str]] | None = None
    higher_is_better: dict[str, dict[str, bool | None]] | None = None
    sizes: dict[str, _Size] = Field(default_factory=dict, validation_alias="n-samples")
    model_name: str | None = None
    lm_eval_version: str | None = None
    git_hash: str | None = None
    date: Any = None
    use_cache: Any = at("config", "use_cache")
    config: dict[str, Any] | None = None
    versions: dict[str, Any] = Field(default_factory=dict)
    shots: dict[str, Any] = Field(default_factory=dict, validation_alias="n-shot")
    system_instruction_sha: Any = None
    chat_template_sha: Any = None
    fewshot_as_multiturn: Any = None

    @property
    def model_args(self) -> dict[str, Any]:
        """The model's arguments.

        Older releases keep them as typed: `pretrained=a,revision=main`.
        """
        given = (self.config or {}).get("model_args")
        if isinstance(given, dict):
            return given
        pairs = (each.strip().partition("=") for each in str(given or "").split(","))
        return {key: value for key, equals, value in pairs if equals}


class _Line(Shape):
    doc_id: Count
    doc_hash: str | None = None
    filter: str | None = None
    metrics: list[str] | None = None


@dataclass(frozen=True)
class Document:
    hash: str | None
    values: dict[Measure, Any]


@dataclass(frozen=True)
class Run:
    results: Path | None
    samples: dict[str, Path]
    """Each task's samples file. The task is empty if the file's name does not give it."""
    is_whole: bool = True
    """False if only one task's samples were given, so that the run may have more."""

    def summary(self) -> Summary:
        return load(Summary, self.results) if self.results else Summary()


def is_results(value: Any) -> bool:
    return has_keys(value, "results", "configs", "versions", "n-shot")


def is_samples(value: Any) -> bool:
    return has_keys(value, "doc_id", "resps", "filtered_resps")


def runs_in(folder: Path) -> list[Run]:
    """List a folder's runs, oldest first. `--output_path` holds a folder for each model."""
    stamps = {
        (match["stamp"], path.parent)
        for pattern in ("samples_*", "results_*", "*/samples_*", "*/results_*")
        for path in folder.glob(pattern)
        if (match := _SAMPLES.fullmatch(path.name))
        or ((match := _RESULTS.fullmatch(path.name)) and is_results(Source(path).json))
    }
    return [_run(parent, stamp) for stamp, parent in sorted(stamps)]


def run_of(source: Source) -> Run:
    path = source.path
    if is_results(source.json):
        match = _RESULTS.fullmatch(path.name)
        return Run(path, _run(path.parent, match["stamp"]).samples if match else {})
    if match := _SAMPLES.fullmatch(path.name):
        return Run(_run(path.parent, match["stamp"]).results, {match["task"]: path}, False)
    return Run(None, {"": path}, False)


def _run(folder: Path, stamp: str) -> Run:
    paths = sorted(folder.glob(f"*_{stamp}.json*"))
    return Run(
        next((path for path in paths if _RESULTS.fullmatch(path.name)), None),
        {match["task"]: path for path in paths if (match := _SAMPLES.fullmatch(path.name))},
    )


def load_documents(source: Source, reported: dict[str, Any]) -> dict[int, Document]:
    """Load each document's scores, which take one line for each filter.

    Old files do not name the filters, but list them in the same order as the results.
    """
    filters = list(dict.fromkeys(key.partition(",")[2] for key in reported if "," in key))
    hashes: dict[int, str | None] = {}
    values: dict[int, dict[Measure, Any]] = defaultdict(dict)
    seen: Counter[int] = Counter()
    for number, raw in source.json_lines:
        line = parse(_Line, raw, source.origin, number)
        place = seen[line.doc_id]
        name = line.filter or (filters[place] if place < len(filters) else "none")
        keys = line.metrics or [k for k in raw if k not in _NOT_METRICS and not k.endswith("_hash")]
        own = {(key, name): raw.get(key) for key in keys}
        if own.keys() & values[line.doc_id].keys():
            cause = f"repeats document {line.doc_id} under one filter"
            remedy = "Give each run's samples in a file of its own, beside its results file."
            raise InputError(Problem(cause, source.origin, number), remedy, code="malformed-output")
        seen[line.doc_id] += 1
        hashes[line.doc_id] = line.doc_hash
        values[line.doc_id] |= own
    return {doc_id: Document(hashes[doc_id], values[doc_id]) for doc_id in sorted(values)}


@dataclass(frozen=True)
class _Task:
    name: str
    documents: dict[int, Document]
    means: list[Measure]
    others: list[str]
    """The metrics that are not a mean over documents."""


def _recognises(source: Source) -> bool:
    if source.is_folder:
        return bool(runs_in(source.path))
    return is_results(source.json) or is_samples(source.first_json)


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    found = runs_in(source.path) if source.is_folder else [run_of(source)]
    runs = [(run, run.summary()) for run in found if run.samples]
    if not runs:
        raise InputError(
            Problem("has only aggregates: no samples file has its time stamp", source.origin),
            "Run `lm_eval --log_samples --output_path FOLDER`, and keep the files' names.",
            code="only-aggregates",
        )
    bare = len(found) - len(runs)
    notes = (
        (
            Note(
                f"Left out {counted(bare, 'run')} without samples.", "runs-left-out", {"runs": bare}
            ),
        )
        if bare
        else ()
    )
    sheets = [_sheet(source, run, summary, notes) for run, summary in runs]
    return with_arms(sheets, [summary.model_name for _, summary in runs])


def _sheet(source: Source, run: Run, summary: Summary, notes: tuple[str, ...]) -> Sheet:
    every = [
        _task(name, source if path == source.path else Source(path), summary)
        for name, path in run.samples.items()
    ]
    tasks = [task for task in every if task.means]
    if not tasks:
        others = _names.joined(_names.public_id(name) for task in every for name in task.others)
        cause = f"has no metric that is a mean over documents (found: {others or 'none'})"
        remedy = "Use a task with a per-document score, or export such a score as a plain table."
        raise InputError(Problem(cause, source.origin), remedy, code="no-scores")
    names = _columns(tasks)
    rows = [row for task in tasks for row in _task_rows(task, names)]
    metrics = {
        column: _hint(metric, summary, _rows.unit_range(rows, column))
        for (metric, _), column in names.items()
    }
    absent = [name for name in summary.sizes if run.is_whole and name not in run.samples]
    return _rows.to_sheet(
        source,
        _facts(summary, tasks, absent, names),
        rows,
        metrics,
        _TAGS,
        origin=str(run.results) if source.is_folder and run.results else source.origin,
        files=(*filter(None, [run.results]), *run.samples.values()),
        notes=(*notes, *_notes(summary, every, absent)),
    )


def _task(name: str, source: Source, summary: Summary) -> _Task:
    documents = load_documents(source, summary.results.get(name, {}))
    config = summary.configs.get(name)
    declared = {str(m.metric): m.aggregation for m in (config and config.metric_list) or ()}
    is_mean: dict[Measure, bool] = {}
    for document in documents.values():
        for (metric, filter_name), value in document.values.items():
            aggregation = declared.get(metric) or ("own" if metric in _NOT_MEANS else "mean")
            is_sound = aggregation in _MEANS and isinstance(value, int | float | None)
            is_mean[metric, filter_name] = is_mean.get((metric, filter_name), True) and is_sound
    means = [measure for measure, sound in is_mean.items() if sound]
    others = sorted({metric for (metric, _), sound in is_mean.items() if not sound})
    return _Task(name, documents, means, others)


def _columns(tasks: list[_Task]) -> dict[Measure, str]:
    """Give each metric and filter a column. The one that covers most documents comes first."""
    measures = list(dict.fromkeys(measure for task in tasks for measure in task.means))
    measures.sort(key=lambda m: -sum(len(task.documents) for task in tasks if m in task.means))
    texts = {m: m[0] if m[1] == "none" else f"{m[0]}.{m[1]}" for m in measures}
    names = _names.column_names(texts.values(), _TAGS)
    return {measure: names[text] for measure, text in texts.items()}


def _task_rows(task: _Task, names: dict[Measure, str]) -> Iterator[Row]:
    for doc_id, document in task.documents.items():
        values = {measure: document.values.get(measure) for measure in task.means}
        yield Row(
            _names.public_id(f"{task.name}/{doc_id}" if task.name else str(doc_id)),
            {names[m]: v if isinstance(v, float) else finite(v) for m, v in values.items()},
            item_hash=document.hash and f"doc:{document.hash}",
            tags={"task": task.name},
        )


def _hint(metric: str, summary: Summary, span: tuple[float, float] | None) -> MetricHint:
    said = {task.get(metric) for task in (summary.higher_is_better or {}).values()} - {None}
    if said == {True} or (not said and metric in _ACCURACIES):
        return MetricHint("higher", span)
    return MetricHint("lower" if said == {False} else None)


def _planned(summary: Summary, names: list[str]) -> int | None:
    sizes = [summary.sizes[name].effective if name in summary.sizes else None for name in names]
    return None if None in sizes else sum(filter(None, sizes))


def _facts(
    summary: Summary, tasks: list[_Task], absent: list[str], names: dict[Measure, str]
) -> HarnessFacts:
    date = finite(summary.date)
    configs = {task.name: summary.configs.get(task.name, _TaskConfig()) for task in tasks}
    return HarnessFacts(
        name=NAME,
        version=_names.public_version(summary.lm_eval_version),
        model=_names.public_model(summary.model_name),
        settings=_settings(summary, configs),
        prompting=_prompting(summary, configs),
        conditions=_conditions(summary, configs),
        commit=_names.public_text(summary.git_hash),
        started=datetime.fromtimestamp(date, UTC) if date and 0 < date < _YEAR_3000 else None,
        planned_trials=_planned(summary, [*(task.name for task in tasks), *absent]),
        headlines=tuple(
            headline
            for measure, column in names.items()
            if (headline := _headline(summary, tasks, measure, column))
        ),
    )


def _settings(summary: Summary, configs: dict[str, _TaskConfig]) -> Recorded:
    if summary.config is None:
        return {}
    own = {
        "model_args": summary.model_args,
        "chat_template": summary.chat_template_sha,
        "fewshot_as_multiturn": summary.fewshot_as_multiturn,
    }
    entries = {f"{name} generation": {"kwargs": c.generation_kwargs} for name, c in configs.items()}
    return recorded({"config": summary.config | own, **entries}, _HARMLESS_IN_MODEL)


def _prompting(summary: Summary, configs: dict[str, _TaskConfig]) -> Recorded:
    if not summary.configs:
        return {}
    entries = {
        name: only(config.model_extra, *_PROMPTING) | {"num_fewshot": summary.shots.get(name)}
        for name, config in configs.items()
    }
    return recorded({"system_instruction": {"sha": summary.system_instruction_sha}, **entries})


def _conditions(summary: Summary, configs: dict[str, _TaskConfig]) -> Recorded:
    """Record each task's scoring. Each metric and filter is its own entry, so one can be added."""
    entries: dict[str, Any] = {}
    for name, config in configs.items():
        entries[f"{name} version"] = summary.versions.get(name)
        if name not in summary.configs:
            continue
        # The harness copies the model's arguments into every task's metadata.
        metadata = config.metadata if isinstance(config.metadata, dict) else {}
        entries[name] = without(config.model_extra, *_PROMPTING) | {
            "metadata": without(metadata, "version", *summary.model_args)
        }
        for metric in config.metric_list or ():
            entries[f"{name} {metric.metric}"] = metric.model_extra
        for chain in config.filter_list or ():
            entries[f"{name} filter {chain.get('name')}"] = without(chain, "name")
    return recorded(entries, _HARMLESS_IN_TASK)


def _headline(
    summary: Summary, tasks: list[_Task], measure: Measure, column: str
) -> Headline | None:
    """Return the harness's figure for the task or group that covers exactly these documents."""
    values = {
        task.name: [finite(d.values.get(measure)) for d in task.documents.values()]
        for task in tasks
        if measure in task.means
    }
    key = ",".join(measure)
    figures = (
        finite(row.get(key))
        for name, row in summary.results.items()
        if _tasks_under(name, summary) == values.keys()
    )
    if (value := next((figure for figure in figures if figure is not None), None)) is None:
        return None
    scored = [[number for number in own if number is not None] for own in values.values()]
    recounted = _rows.mean([number for own in scored for number in own])
    how = "averages over documents"
    if len(scored) > 1 and (recounted is None or abs(value - recounted) > 1e-9):
        recounted = _rows.mean([_rows.mean(own) or 0.0 for own in scored])
        how = "weights its tasks equally, not its documents"
    lost = (_planned(summary, list(values)) or 0) - sum(map(len, values.values()))
    return _rows.headline(column, value, recounted, how, lost)


def _tasks_under(name: str, summary: Summary) -> set[str]:
    groups = summary.group_subtasks or {}
    reached, waiting = set(), [name]
    while waiting:
        if (current := waiting.pop()) not in reached:
            reached.add(current)
            waiting += groups.get(current, ())
    return {each for each in reached if not groups.get(each)}


def _notes(summary: Summary, tasks: list[_Task], absent: list[str]) -> Iterator[str]:
    for task in tasks:
        name = _names.public_text(task.name) or "the task"
        if task.others:
            others = ", ".join(map(_names.public_id, task.others))
            yield Note(
                f"Left out {others} of {name}: not a mean over documents.",
                "aggregates-left-out",
                {"name": name},
            )
        planned = _planned(summary, [task.name])
        if planned is not None and planned != len(task.documents):
            yield Note(
                f"{name} ran on {planned} documents, but its samples hold {len(task.documents)}.",
                "samples-missing",
                {"name": name, "planned": planned},
            )
    if absent:
        yield Note(
            f"There is no samples file for {_names.public_text(', '.join(absent))}.",
            "samples-file-absent",
        )
    if len({frozenset(task.means) for task in tasks if task.means}) > 1:
        yield Note(
            "The tasks have different metrics; each is unmeasured on the other tasks' documents.",
            "tasks-differ-in-metrics",
        )
    if summary.use_cache:
        yield Note(
            "The run used a response cache, and does not say which answers were replayed.",
            "response-cache",
        )


READER = Reader(NAME, _recognises, _read)
