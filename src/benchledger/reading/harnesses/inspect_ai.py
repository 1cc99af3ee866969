"""Reads an Inspect AI log, `.eval` or `.json`, or a folder of logs."""

import io
import re
import struct
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from json import JSONDecoder
from pathlib import Path
from typing import Any

from pydantic import Field, FiniteFloat

from benchledger.core.text import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, finite, has_keys, peek
from benchledger.trials import columns, limits
from benchledger.trials.conditions import only, without
from benchledger.trials.facts import Usage
from benchledger.trials.readers import Source, parse_json
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "inspect"
_OTHERS = _rows.SPEND | _rows.JUDGING | _rows.DURATION
_ZIP = b"PK\x03\x04"
_HEADER, _START = "header.json", "_journal/start.json"
_ZSTANDARD = 93
# A large sample is a folder, of which sample.json holds all but the transcript.
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(?:/sample)?\.json", re.S)
# An archive is recognised by the name of its first member, and a JSON log by its first keys.
_OPENS_AS_LOG = re.compile(
    rb"(?s)PK\x03\x04.{26}(?:header|_journal/start)\.json"
    rb'|\s*\{\s*"version"\s*:\s*\d+\s*,[^{]*"eval"\s*:\s*\{'
)
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_OF_THE_SYSTEM = ("task_args", "model_args", "model_generate_config", "metadata")
# Keys of a log's `eval` that say nothing of the conditions, or that are recorded in another way.
_NOT_CONDITIONS = re.compile(
    r"\w*_id|task(?!_version)\w*|solver\w*|model\w*|\w*metrics?|\w*_endpoints|created|tags|dataset"
    r"|config|sandbox|revision|packages|metadata|viewer|scorers|shards"
)
# Keys of its `config` that only choose the samples or schedule them.
_NOT_LIMITS = re.compile(
    r"limit|sample_\w+|epochs\w*|(?:max|log|sandbox)_\w+|fail_on_error|continue_on_fail"
    r"|score_display|notification|acp_server"
)
_HARMLESS = (
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections"),
    *("adaptive_connections", "batch", "cache", "cache_prompt", "base_url", "seed"),
    "params_passed",
)

_ScoreKey = tuple[str, str | None]
"""A scorer, and the key within its value if that is a map."""


class _ModelUsage(Shape):
    input_tokens: Count = 0
    output_tokens: Count = 0
    total_tokens: Count = 0
    input_tokens_cache_read: Count | None = None
    input_tokens_cache_write: Count | None = None
    total_cost: FiniteFloat | None = None

    def as_usage(self) -> Usage:
        """Count cached tokens as input. Older logs already do, which their total shows."""
        cache = (self.input_tokens_cache_read or 0) + (self.input_tokens_cache_write or 0)
        is_counted = self.total_tokens == self.input_tokens + self.output_tokens
        return Usage(
            input_tokens=self.input_tokens + (0 if is_counted else cache),
            cached_tokens=self.input_tokens_cache_read,
            output_tokens=self.output_tokens,
            cost_usd=self.total_cost,
        )


class _Event(Shape):
    event: str | None = None
    role: Any = None
    cache: Any = None
    retries: Count | None = None


class _Sample(Shape):
    id: str
    epoch: Count = Field(ge=1)
    scores: dict[str, dict[str, Any]] | None = None
    error: dict[str, Any] | None = None
    invalidation: Any = None
    model: str | None = at("output", "model")
    model_usage: dict[str, _ModelUsage] | None = None
    total_time: float | None = None
    input: str | list[dict[str, Any]] = ""
    target: Any = None
    choices: Any = None
    answers: list[dict[str, Any]] | None = at("output", "choices")
    limit: Any = at("limit", "type")
    events: list[_Event] | None = None
    attachments: dict[str, Any] | None = None

    def question(self) -> Any:
        """Return the sample's input without its message ids, which change in every run."""

        def resolved(part: Any) -> Any:
            content = part.get(str(part.get("type"))) if isinstance(part, dict) else part
            if not isinstance(content, str):
                return content
            return (self.attachments or {}).get(content.removeprefix("attachment://"), content)

        if isinstance(self.input, str):
            return resolved(self.input)
        messages = ((each.get("role"), each.get("content")) for each in self.input)
        return [[role, [*map(resolved, c if isinstance(c, list) else [c])]] for role, c in messages]


class _Score(Shape):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    accuracy: float | None = at("metrics", "accuracy", "value")
    mean: float | None = at("metrics", "mean", "value")
    params: dict[str, Any] | None = None


class _Scorer(Shape):
    name: str
    options: dict[str, Any] | None = None
    metrics: Any = None


class _Header(Shape):
    status: str = "started"
    task: str = at("eval", "task", default=...)
    task_id: str | None = at("eval", "task_id")
    spec: dict[str, Any] = at("eval", default=...)
    plan: dict[str, Any] | None = None
    model: str = at("eval", "model", default=...)
    roles: dict[str, Any] | None = at("eval", "model_roles")
    config: dict[str, Any] | None = at("eval", "config")
    scorers: list[_Scorer] | None = at("eval", "scorers")
    sample_ids: list[Any] | None = at("eval", "dataset", "sample_ids")
    epochs: Count | None = at("eval", "config", "epochs")
    reducers: list[str] | None = at("eval", "config", "epochs_reducer")
    time_limit: FiniteFloat | None = at("eval", "config", "time_limit")
    version: str | None = at("eval", "packages", "inspect_ai")
    commit: str | None = at("eval", "revision", "commit")
    dirty: bool | None = at("eval", "revision", "dirty")
    created: Moment = at("eval", "created")
    started: Moment = at("stats", "started_at")
    finished: Moment = at("stats", "completed_at")
    usage: dict[str, _ModelUsage] | None = at("stats", "model_usage")
    total_samples: Count | None = at("results", "total_samples")
    scores: list[_Score] | None = at("results", "scores")
    main_scorer: str | None = at("results", "headline", "scorer")
    main_score: str | None = at("results", "headline", "score")

    @property
    def scorer_options(self) -> list[tuple[str, dict[str, Any]]]:
        """Each scorer with its options. Older logs have them only among the results."""
        declared = [(scorer.name, scorer.options or {}) for scorer in self.scorers or ()]
        return declared or [(s.scorer or s.name, s.params or {}) for s in self.scores or ()]


@dataclass(kw_only=True)
class _Trial(Row):
    """A sample without its transcript. Its scores join its `values` once they have columns."""

    scores: dict[_ScoreKey, Any]


class _Log:
    def __init__(self, source: Source) -> None:
        self.source = Source(source.path, source.origin)  # A new one holds none of the content.
        documents = _documents(source)
        self.header = header = _Header.parse(next(documents), source.origin)
        self.created = header.created.timestamp() if header.created else 0.0
        self.judges = _judges(header)
        samples = (_Sample.parse(each, source.origin) for each in documents)
        self.trials = [_trial(sample, self.judges - {header.model}) for sample in samples]
        self.trials.sort(key=lambda trial: (trial.repeat, len(trial.item), trial.item))


def recognises(source: Source) -> bool:
    if source.is_folder:
        return bool(_logs_in(source.path))
    if (data := source.data).startswith(_ZIP):
        return bool(_OPENS_AS_LOG.match(data)) or (_START.encode() in data and b"samples/" in data)
    log = source.json
    return has_keys(log, "version", "eval") and has_keys(log["eval"], "task", "model")


def _logs_in(folder: Path) -> list[Path]:
    paths = sorted([*folder.glob("*.eval"), *folder.glob("*.json")])
    return [path for path in paths if _OPENS_AS_LOG.match(peek(path))]


def read(source: Source, own_arms: bool) -> list[Sheet]:
    found = list(map(_Log, map(Source, _logs_in(source.path)) if source.is_folder else [source]))
    found.sort(key=lambda log: log.created)
    # A retry, or a conversion to JSON, repeats the samples of a log and keeps its task id.
    latest = {(log.header.task_id or log.source.path, log.header.model): log for log in found}
    logs = sorted((log for log in latest.values() if log.trials), key=lambda log: log.created)
    if not logs:
        raise _rows.no_rows(source, "Run `inspect eval` without `--no-log-samples`.")
    has_tasks, left_out = len({log.header.task for log in logs}) > 1, len(found) - len(logs)
    return _names.with_arms([(log.header.model, _sheet(log, has_tasks, left_out)) for log in logs])


def _documents(source: Source) -> Iterator[Any]:
    """Yield a log's header, and then its samples."""
    if not source.data.startswith(_ZIP):
        yield source.json
        yield from source.json.get("samples") or ()
        return
    from zstandard import ZstdError

    damage = (zipfile.BadZipFile, zlib.error, ZstdError, struct.error, EOFError, OSError)
    try:
        archive = zipfile.ZipFile(io.BytesIO(source.data))
        limits.check_archive(archive, source.origin)
        # A sample that was run again is appended under the same name, and the last one counts.
        names = dict.fromkeys(archive.namelist())
        for name in [_HEADER if _HEADER in names else _START, *filter(_SAMPLE.fullmatch, names)]:
            text = _member(archive, archive.getinfo(name), source.data).decode()
            yield parse_json(text, JSONDecoder(), f"{source.origin}, member {name}")
    except (*damage, KeyError, ValueError, RuntimeError, OverflowError) as error:
        cause = f"is a damaged or unfinished Inspect log ({error})"
        remedy = "Copy it again, or rebuild it with `inspect log recover`."
        raise source.error("invalid-archive", cause, remedy) from error


def _member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, data: bytes) -> bytes:
    """Unpack a member. `zipfile` reads Zstandard only from Python 3.14."""
    from zstandard import ZstdDecompressor

    if info.compress_type != _ZSTANDARD:
        return archive.read(info)
    start = info.header_offset + 30 + sum(struct.unpack_from("<HH", data, info.header_offset + 26))
    packed = data[start : start + info.compress_size]
    content = ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(info.file_size)
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {info.filename}")
    return content


def _trial(sample: _Sample, judges: set[str]) -> _Trial:
    """Make a sample's trial. What the `judges` used is no part of the arm's tokens or cost."""
    scores: dict[_ScoreKey, Any] = {}
    for scorer, score in ({} if sample.invalidation else sample.scores or {}).items():
        parts = value if isinstance(value := score.get("value"), dict) else {None: value}
        scores |= {(scorer, key): part for key, part in parts.items()}
    error = "invalidated" if sample.invalidation else None
    if sample.error:  # Only the exception's type is kept, since its message can quote data.
        named = re.match(r"[A-Za-z_][\w.]*(?=\()", str(sample.error.get("message")))
        error = named[0] if named else "error"
    calls = [e for e in sample.events or () if e.event == "model" and e.role != "grader"]
    ending = sample.answers[0].get("stop_reason") if sample.answers else None
    content = [sample.id, sample.question(), sample.target, *filter(None, [sample.choices])]
    usage = {model: each.as_usage() for model, each in (sample.model_usage or {}).items()}
    values = _rows.spend(_rows.total_usage(without(usage, *judges).values()))
    values[columns.JUDGE_COST] = _rows.total_usage(only(usage, *judges).values()).cost_usd
    if scores or not error:  # A crash has no duration, or crashing would look fast.
        values["duration"] = sample.total_time
    return _Trial(
        sample.id,
        values,
        error,
        repeat=sample.epoch - 1,
        cached=all(call.cache == "read" for call in calls) if calls else None,
        finish_reason="token_limit" if sample.limit in ("token", "context") else ending,
        retries=sum(call.retries or 0 for call in calls) or None,
        item_hash=f"sample:{_names.digest(content)}",
        model=_names.public_model(sample.model) if sample.answers else None,
        scores=scores,
    )


def _number(value: Any) -> float | None:
    """Convert a score as Inspect does, but leave an unreadable value unmeasured and not 0."""
    if not isinstance(value, str):
        return value if isinstance(value, float) else finite(value)
    try:
        return finite(float(_LETTERS.get(value, _WORDS.get(value.lower(), value))))
    except ValueError:
        return None


def _is_unreadable(value: Any) -> bool:
    return value is not None and _number(value) is None


def _sheet(log: _Log, has_tasks: bool, left_out: int) -> Sheet:
    """Make a log's sheet. If the folder `has_tasks`, more than one, ids start with their task."""
    header, names = log.header, _score_columns(log)
    prefix = f"{header.task}/" if has_tasks else ""
    tags = {"task": _names.public_model(header.task)}
    for trial in log.trials:
        scores = {name: _number(trial.scores.get(key)) for key, name in names.items()}
        trial.values = {**trial.values, **scores}
        trial.item, trial.tags = prefix + trial.item, tags
    hints = {c: _rows.SHARE if _is_accuracy(log, key) else MetricHint() for key, c in names.items()}
    run = _run(log, prefix)
    if left_out:
        message = f"Left out {counted(left_out, 'log')} that had no samples, or a later copy."
        run.note("logs-left-out", message, logs=left_out)
    if (status := _names.slug(header.status)) != "success":
        run.note("evaluation-unfinished", f"The evaluation stopped with the status {status}.")
    if not names:
        run.note("no-numeric-scores", "The log has no numeric scores. Run `inspect score`.")
    scorers = (key[0] for t in log.trials for key, v in t.scores.items() if _is_unreadable(v))
    for scorer, count in Counter(scorers).items():
        what = f"{counted(count, 'value')} of {_names.public_id(scorer)}"
        run.note("scores-unreadable", f"Left {what} unmeasured: not a grade or a number.")
    _add_headlines(run, log, names)
    return run.sheet(log.trials, hints | _OTHERS)


def _score_columns(log: _Log) -> dict[_ScoreKey, str]:
    """Give each numeric score a column, with the log's main score first."""
    header = log.header
    scored = {k: None for t in log.trials for k, v in t.scores.items() if _number(v) is not None}
    # A scorer that gives maps marks an unscored sample with a lone NaN.
    keys = [key for key in scored if key[1] or not any(k[1] and k[0] == key[0] for k in scored)]
    if all(trial.error for trial in log.trials):
        keys = keys or [(scorer.name, None) for scorer in header.scorers or ()]
    keys.sort(key=lambda k: (k[0] != header.main_scorer, k[1] not in (None, header.main_score)))
    texts = {key: key[0] if key[1] is None else f"{key[0]}.{key[1]}" for key in keys}
    names = _names.column_names(texts.values(), [*_OTHERS, "task"])
    return {key: names[text] for key, text in texts.items()}


def _is_accuracy(log: _Log, key: _ScoreKey) -> bool:
    """Whether a score is a grade or an accuracy. Any other mean has no known direction."""
    scorer, part = key
    values = (trial.scores.get(key) for trial in log.trials)
    results = (s for s in log.header.scores or () if (s.scorer or s.name) == scorer)
    declared = (s for s in log.header.scorers or () if s.name == scorer and not part)
    return (
        any(isinstance(value, str) and value in _LETTERS for value in values)
        or any(each.name == (part or scorer) and each.accuracy is not None for each in results)
        or any("inspect_ai/accuracy" in str(each.metrics) for each in declared)
    )


def _judges(header: _Header) -> set[str]:
    """Find the judges. A model-graded scorer uses its option, or its role, or the model itself."""
    roles = {role: _models(given) for role, given in (header.roles or {}).items()}
    judges = {model for role in roles if re.search("grader|judge", role) for model in roles[role]}
    for name, options in header.scorer_options:
        own = _models(options.get("model"))
        if not own and (name.startswith("model_graded") or "model_role" in options):
            own = roles.get(str(options.get("model_role", "grader"))) or [header.model]
        judges.update(own)
    return judges


def _models(given: Any) -> list[str]:
    """List the names in a model option, which is one model or a list, by name or configuration."""
    panel = given if isinstance(given, list) else [given]
    names = (each.get("model") if isinstance(each, dict) else each for each in panel)
    return [name for name in names if isinstance(name, str)]


def _run(log: _Log, prefix: str) -> Run:
    header = log.header
    run = Run(source=log.source, name=NAME, version=header.version, model=header.model)
    run.judge = _names.model_list(log.judges)
    commit = _names.public_text(header.commit)
    run.commit = f"{commit}-dirty" if commit and header.dirty else commit
    run.started, run.finished = header.started or header.created, header.finished
    run.time_limit = header.time_limit
    run.planned_trials, run.attempts = header.total_samples, header.epochs or 1
    if header.total_samples is None and header.sample_ids is not None:
        run.planned_trials = len(header.sample_ids) * run.attempts
    run.complete = header.status == "success"
    run.usage = _rows.total_usage(each.as_usage() for each in (header.usage or {}).values())
    system = only(header.spec, *_OF_THE_SYSTEM) | {"plan": without(header.plan, "name")}
    run.record("settings", {f"{prefix}eval": system}, _HARMLESS)
    sandbox = header.spec.get("sandbox")
    conditions = {
        "eval": {k: v for k, v in header.spec.items() if not _NOT_CONDITIONS.fullmatch(k)},
        "config": {k: v for k, v in (header.config or {}).items() if not _NOT_LIMITS.fullmatch(k)},
        "sandbox": {"type": sandbox.get("type") if isinstance(sandbox, dict) else sandbox},
        "model_roles": header.roles or {},
        **dict(header.scorer_options),
    }
    run.record("conditions", {prefix + name: each for name, each in conditions.items()}, _HARMLESS)
    return run


def _add_headlines(run: Run, log: _Log, names: dict[_ScoreKey, str]) -> None:
    for score in log.header.scores or ():
        scorer = score.scorer or score.name
        key = (scorer, score.name) if (scorer, score.name) in names else (scorer, None)
        value = finite(score.mean if score.accuracy is None else score.accuracy)
        if key not in names or value is None:
            continue
        if (reducer := score.reducer or (log.header.reducers or ["mean"])[0]) != "mean":
            how = f"reduces each sample's epochs with {_names.slug(reducer)}, not with their mean"
            run.headline(names[key], value, how)
            continue
        by_item, causes = defaultdict(list), []
        for trial in log.trials:
            given = trial.scores.get(key)
            number = 0.0 if _is_unreadable(given) else finite(_number(given))
            if number is not None:
                by_item[trial.item].append(number)
        if errored := sum(bool(t.error) and key not in t.scores for t in log.trials):
            causes.append(f"leaves out {counted(errored, 'errored trial')}")
        if unreadable := sum(_is_unreadable(trial.scores.get(key)) for trial in log.trials):
            causes.append(f"scores {counted(unreadable, 'unreadable value')} as 0")
        how = " and ".join(causes) or "averages each sample's scored epochs, then the samples"
        recounted = _rows.mean([sum(numbers) / len(numbers) for numbers in by_item.values()])
        lost = (run.planned_trials or 0) - len(log.trials)
        run.checked_headline(names[key], value, how, recounted, lost)
