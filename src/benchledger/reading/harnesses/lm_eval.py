"""Reads lm-evaluation-harness output: a folder, a results file or a samples file."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from benchledger.core.text import counted, joined
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Shape, at, finite, has_keys, malformed
from benchledger.trials.conditions import only, without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "lm-eval"
_NOT_MEANS = ("perplexity", "bypass")
"""These metrics store a number for each document, but their total is not the mean."""
_ACCURACIES = ("acc", "acc_norm", "acc_mutual_info", "exact_match")
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_YEAR_3000 = 32_503_680_000
_PROMPTING = (
    *("doc_to_text", "description", "num_fewshot", "fewshot_config", "fewshot_split"),
    *("fewshot_delimiter", "target_delimiter", "gen_prefix", "use_prompt"),
)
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

Measure = tuple[str, str]
"""A metric and a filter."""


class _TaskConfig(Shape, extra="allow"):
    metric_list: list[dict[str, Any]] | None = None
    filter_list: list[dict[str, Any]] | None = None
    generation_kwargs: Any = None
    metadata: Any = None


class _Summary(Shape):
    results: dict[str, dict[str, Any]] = {}
    configs: dict[str, _TaskConfig] = {}
    group_subtasks: dict[str, list[str]] | None = None
    higher_is_better: dict[str, dict[str, bool | None]] | None = None
    sizes: dict[str, dict[str, Count | None]] = at("n-samples", default={})
    model_name: str | None = None
    lm_eval_version: str | None = None
    git_hash: str | None = None
    date: Any = None
    config: dict[str, Any] | None = None
    versions: dict[str, Any] = {}
    shots: dict[str, Any] = at("n-shot", default={})
    system_instruction_sha: Any = None
    chat_template_sha: Any = None
    fewshot_as_multiturn: Any = None

    @property
    def model_args(self) -> dict[str, Any]:
        """The model's arguments, which older releases keep as typed: `pretrained=a,revision=b`."""
        if isinstance(given := (self.config or {}).get("model_args"), dict):
            return given
        pairs = (each.strip().partition("=") for each in str(given or "").split(","))
        return {key: value for key, equals, value in pairs if equals}

    def planned(self, *tasks: str) -> int | None:
        sizes = [self.sizes.get(task, {}).get("effective") for task in tasks]
        return None if None in sizes else sum(filter(None, sizes))

    def tasks_under(self, group: str) -> set[str]:
        groups, reached = self.group_subtasks or {}, [group]
        for name in reached:
            reached += [each for each in groups.get(name, ()) if each not in reached]
        return {name for name in reached if not groups.get(name)}


class _Line(Shape):
    doc_id: Count
    doc_hash: str | None = None
    filter: str | None = None
    metrics: list[str] | None = None


class _Task:
    """One task's samples file, which has a line for each document and filter."""

    def __init__(self, name: str, source: Source, summary: _Summary) -> None:
        self.name, self.config = name, summary.configs.get(name, _TaskConfig())
        self.hashes: dict[int, str | None] = {}
        values: dict[int, dict[Measure, Any]] = defaultdict(dict)
        # Old files do not name a line's filter, but list filters in the order of the results.
        filters = list({k.partition(",")[2]: 0 for k in summary.results.get(name, {}) if "," in k})
        for number, raw in source.each_json_line():
            line = _Line.parse(raw, source.origin, number)
            place = len({filter_name for _, filter_name in values[line.doc_id]})
            filter_name = line.filter or (filters[place] if place < len(filters) else "none")
            others = (key for key in raw if key not in _NOT_METRICS and not key.endswith("_hash"))
            own = {(key, filter_name): raw.get(key) for key in line.metrics or others}
            if own.keys() & values[line.doc_id].keys():
                cause = f"repeats document {line.doc_id} under one filter"
                raise malformed(cause, source.origin, number)
            self.hashes[line.doc_id] = line.doc_hash and f"doc:{line.doc_hash}"
            values[line.doc_id] |= own
        self.documents = dict(sorted(values.items()))
        listed = self.config.metric_list or ()
        declared = {str(each.get("metric")): each.get("aggregation") for each in listed}
        is_mean: dict[Measure, bool] = defaultdict(lambda: True)
        for measure, value in (pair for own in self.documents.values() for pair in own.items()):
            reduction = declared.get(measure[0]) or ("own" if measure[0] in _NOT_MEANS else "mean")
            is_number = isinstance(value, int | float | None)
            is_mean[measure] &= is_number and reduction in ("mean", "nanmean")
        self.means = [measure for measure in is_mean if is_mean[measure]]
        self.others = sorted({_names.public_id(m[0]) for m in is_mean if not is_mean[m]})


class _Files(NamedTuple):
    results: Path | None
    samples: dict[str, Path]
    """Each task's samples file. The task is empty if the file's name does not give it."""


def _is_results(source: Source) -> bool:
    return has_keys(source.json, "results", "configs", "versions", "n-shot")


def _runs_in(folder: Path) -> list[_Files]:
    """List a folder's runs, oldest first. `--output_path` holds a folder for each model."""
    stamps = {
        (match["stamp"], path.parent)
        for pattern in ("samples_*", "results_*", "*/samples_*", "*/results_*")
        for path in folder.glob(pattern)
        if (match := _SAMPLES.fullmatch(path.name))
        or ((match := _RESULTS.fullmatch(path.name)) and _is_results(Source(path)))
    }
    return [_files_of_run(parent, stamp) for stamp, parent in sorted(stamps)]


def _files_of_run(folder: Path, stamp: str) -> _Files:
    paths = sorted(folder.glob(f"*_{stamp}.json*"))
    samples = {match["task"]: path for path in paths if (match := _SAMPLES.fullmatch(path.name))}
    return _Files(next((path for path in paths if _RESULTS.fullmatch(path.name)), None), samples)


def recognises(source: Source) -> bool:
    if source.is_folder:
        return bool(_runs_in(source.path))
    return _is_results(source) or has_keys(source.first_json, "doc_id", "resps", "filtered_resps")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    path = source.path
    if source.is_folder:
        found = _runs_in(path)
    elif _is_results(source):
        match = _RESULTS.fullmatch(path.name)
        found = [_Files(path, _files_of_run(path.parent, match["stamp"]).samples if match else {})]
    elif match := _SAMPLES.fullmatch(path.name):
        found = [_Files(_files_of_run(path.parent, match["stamp"]).results, {match["task"]: path})]
    else:
        found = [_Files(None, {"": path})]
    if not (runs := [(run, _Summary.load_optional(run.results)) for run in found if run.samples]):
        remedy = "Run `lm_eval --log_samples --output_path FOLDER`, and keep the files' names."
        raise _rows.missing_samples(source, remedy)
    bare = len(found) - len(runs)
    return _names.with_arms([(s.model_name, _sheet(source, files, s, bare)) for files, s in runs])


def _sheet(source: Source, files: _Files, summary: _Summary, bare_runs: int) -> Sheet:
    samples = {name: source if p == source.path else Source(p) for name, p in files.samples.items()}
    every = [_Task(name, file, summary) for name, file in samples.items()]
    if not (tasks := [task for task in every if task.means]):
        remedy = "Export a score for each document as a table."
        raise source.error("no-scores", "has no metric that is a mean over documents", remedy)
    sizes: Counter[Measure] = Counter()  # The measure that covers most documents comes first.
    for task in tasks:
        sizes.update(dict.fromkeys(task.means, len(task.documents)))
    texts = {m: m[0] if m[1] == "none" else ".".join(m) for m, _ in sizes.most_common()}
    safe = _names.column_names(texts.values(), ["task"])
    names = {measure: safe[text] for measure, text in texts.items()}
    rows = []
    for task in tasks:
        for doc_id, scores in task.documents.items():
            item = joined("/", task.name, str(doc_id))
            values = {names[measure]: scores.get(measure) for measure in task.means}
            rows.append(Row(item, values, item_hash=task.hashes[doc_id], tags={"task": task.name}))
    hints = {column: _hint(metric, summary) for (metric, _), column in names.items()}
    # If one task's samples were given, the run's other tasks are not missing.
    absent = [] if source in samples.values() else list(without(summary.sizes, *samples))
    run = Run(source=source, name=NAME, version=summary.lm_eval_version, model=summary.model_name)
    run.commit = _names.public_text(summary.git_hash)
    run.planned_trials = summary.planned(*(task.name for task in tasks), *absent)
    if (date := finite(summary.date)) and 0 < date < _YEAR_3000:
        run.started = datetime.fromtimestamp(date, UTC)
    if bare_runs:
        message = f"Left out {counted(bare_runs, 'run')} without samples."
        run.note("runs-left-out", message, runs=bare_runs)
    _add_settings(run, summary, tasks)
    _add_headlines(run, summary, tasks, names)
    _add_notes(run, summary, every, absent)
    origin = str(files.results) if source.is_folder and files.results else source.origin
    used = (*filter(None, [files.results]), *files.samples.values())
    return run.sheet(rows, hints, origin=origin, files=used)


def _hint(metric: str, summary: _Summary) -> MetricHint:
    said = {task.get(metric) for task in (summary.higher_is_better or {}).values()} - {None}
    if said == {True} or (not said and metric in _ACCURACIES):
        return _rows.SHARE
    return MetricHint("lower" if said == {False} else None)


def _add_settings(run: Run, summary: _Summary, tasks: list[_Task]) -> None:
    model = (summary.config or {}) | {"model_args": summary.model_args}
    model["chat_template"] = summary.chat_template_sha
    model["fewshot_as_multiturn"] = summary.fewshot_as_multiturn
    settings = {"config": model}
    prompting = {"system_instruction": {"sha": summary.system_instruction_sha}}
    conditions: dict[str, Any] = {}
    for name, config in ((task.name, task.config) for task in tasks):
        settings[f"{name} generation"] = {"kwargs": config.generation_kwargs}
        shots = {"num_fewshot": summary.shots.get(name)}
        prompting[name] = only(config.model_extra, *_PROMPTING) | shots
        conditions[f"{name} version"] = summary.versions.get(name)
        if name in summary.configs:
            # The harness copies the model's arguments into every task's metadata.
            metadata = config.metadata if isinstance(config.metadata, dict) else {}
            metadata = {"metadata": without(metadata, "version", *summary.model_args)}
            conditions[name] = without(config.model_extra, *_PROMPTING) | metadata
        # Each metric and filter is its own entry, so that adding one changes no other.
        for each in config.metric_list or ():
            conditions[f"{name} {each.get('metric')}"] = without(each, "metric", "aggregation")
        for each in config.filter_list or ():
            conditions[f"{name} filter {each.get('name')}"] = without(each, "name")
    run.record("settings", {} if summary.config is None else settings, _HARMLESS_IN_MODEL)
    run.record("prompting", prompting if summary.configs else {})
    run.record("conditions", conditions, _HARMLESS_IN_TASK)


def _add_headlines(
    run: Run, summary: _Summary, tasks: list[_Task], names: dict[Measure, str]
) -> None:
    """Record the harness's figure for the task or group that covers a measure's documents."""
    for measure, column in names.items():
        own = {task.name: task.documents.values() for task in tasks if measure in task.means}
        covering = (name for name in summary.results if summary.tasks_under(name) == set(own))
        figures = (finite(summary.results[name].get(",".join(measure))) for name in covering)
        if (value := next((figure for figure in figures if figure is not None), None)) is None:
            continue
        numbers = ([finite(each.get(measure)) for each in documents] for documents in own.values())
        scores = [[number for number in each if number is not None] for each in numbers]
        recounted, how = _rows.mean([n for each in scores for n in each]), "averages over documents"
        if len(scores) > 1 and (recounted is None or abs(value - recounted) > 1e-9):
            recounted = _rows.mean([_rows.mean(each) or 0.0 for each in scores])
            how = "weights its tasks equally, not its documents"
        lost = (summary.planned(*own) or 0) - sum(map(len, own.values()))
        run.checked_headline(column, value, how, recounted, lost)


def _add_notes(run: Run, summary: _Summary, tasks: list[_Task], absent: list[str]) -> None:
    for task in tasks:
        name, held = _names.public_text(task.name) or "the task", len(task.documents)
        if task.others:
            message = f"Left out {', '.join(task.others)} of {name}: not a mean over documents."
            run.note("aggregates-left-out", message, name=name)
        if (planned := summary.planned(task.name)) not in (None, held):
            message = f"{name} ran on {planned} documents, but its samples hold {held}."
            run.note("samples-missing", message, name=name, planned=planned)
    if listed := _names.public_text(", ".join(absent)):
        run.note("samples-file-absent", f"There is no samples file for {listed}.")
    if len({frozenset(task.means) for task in tasks if task.means}) > 1:
        message = "The tasks have different metrics. Each is unmeasured on the other tasks."
        run.note("tasks-differ-in-metrics", message)
    if (summary.config or {}).get("use_cache"):
        message = "The run used a response cache, and does not say which answers were replayed."
        run.note("response-cache", message)
