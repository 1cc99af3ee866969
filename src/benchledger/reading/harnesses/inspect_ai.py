"""Reads an Inspect AI log, `.eval` or `.json`, or a folder of logs."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._inspect_log import (
    Header,
    Log,
    Sample,
    is_eval,
    is_grade,
    is_unreadable,
    load_log,
    opens_as_eval,
    to_number,
)
from benchledger.reading.harnesses._rows import DURATION, JUDGING, SPEND, Row
from benchledger.reading.harnesses._shapes import finite, has_keys, peek
from benchledger.reading.harnesses._systems import with_arms
from benchledger.trials import columns
from benchledger.trials.conditions import Recorded, only, recorded, without
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "inspect"
_TAGS = ("task",)
_OPENS_AS_LOG = re.compile(rb'\s*\{\s*"version"\s*:\s*\d+\s*,[^{]*"eval"\s*:\s*\{')
_JUDGE_ROLE = re.compile(r"grader|judge")
_OF_THE_SYSTEM = ("task_args", "model_args", "model_generate_config", "metadata")
# Keys of a log's `eval` that say nothing of the conditions, or that are recorded in another way.
_NOT_CONDITIONS = re.compile(
    r"\w*_id|task(?!_version)\w*|solver\w*|model\w*|\w*metrics?|\w*_endpoints|created|tags|dataset"
    r"|config|sandbox|revision|packages|metadata|viewer|scorers|shards"
)
# Keys of its `config` that choose samples, which are compared themselves, or only run them.
_NOT_LIMITS = re.compile(
    r"limit|sample_\w+|epochs\w*|(?:max|log|sandbox)_\w+|fail_on_error|continue_on_fail"
    r"|score_display|notification|acp_server"
)
_HARMLESS = (
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections"),
    *("adaptive_connections", "batch", "cache", "cache_prompt", "base_url", "seed"),
    "params_passed",
)

_Key = tuple[str, str | None]
"""A scorer, and the key within it if it gives a map."""


def _recognises(source: Source) -> bool:
    if source.is_folder:
        return bool(_logs_in(source.path))
    return is_eval(source.data) or (
        has_keys(source.json, "version", "eval") and has_keys(source.json["eval"], "task", "model")
    )


def _logs_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted([*folder.glob("*.eval"), *folder.glob("*.json")])
        if opens_as_eval(start := peek(path)) or _OPENS_AS_LOG.match(start)
    ]


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    sources = map(Source, _logs_in(source.path)) if source.is_folder else [source]
    found = sorted(map(load_log, sources), key=_created)
    # A retry, or a conversion to JSON, repeats the samples of a log and keeps its task id.
    latest = {(log.header.task_id or log.path, log.header.model): log for log in found}
    logs = [log for log in sorted(latest.values(), key=_created) if log.samples]
    if not logs:
        raise InputError(
            Problem("has no samples", source.origin),
            "Run `inspect eval` without `--no-log-samples`, and give the log that it writes.",
            code="no-rows",
        )
    several_tasks = len({log.header.task for log in logs}) > 1
    left_out = len(found) - len(logs)
    note = Note(
        f"Left out {counted(left_out, 'log')}: without samples, or retried or copied.",
        "logs-left-out",
        {"logs": left_out},
    )
    notes = (note,) if left_out else ()
    sheets = [_sheet(log, several_tasks, notes) for log in logs]
    return with_arms(sheets, [log.header.model for log in logs])


def _created(log: Log) -> float:
    return log.header.created.timestamp() if log.header.created else 0.0


def _sheet(log: Log, several_tasks: bool, notes: tuple[str, ...]) -> Sheet:
    scores = _score_columns(log)
    prefix = f"{log.header.task}/" if several_tasks else ""
    judges = _judges(log.header)
    others = judges - {log.header.model}
    rows = [_row(sample, prefix, scores, log.header.task, others) for sample in log.samples]
    metrics = {column: _hint(log, key, rows, column) for key, column in scores.items()}
    metrics |= _rows.with_values(rows, SPEND | JUDGING | DURATION)
    facts = _facts(log.header, judges, prefix, tuple(_headlines(log, scores)))
    notes = (*notes, *_notes(log, scores))
    return _rows.to_sheet(Source(log.path, log.origin), facts, rows, metrics, _TAGS, notes=notes)


def _score_columns(log: Log) -> dict[_Key, str]:
    """Give each numeric score a column, with the log's main score first."""
    header = log.header
    keys = list(
        dict.fromkeys(
            key
            for sample in log.samples
            for key, value in sample.values.items()
            if to_number(value) is not None
        )
    )
    # A scorer that gives maps marks an unscored sample with a lone NaN.
    keys = [key for key in keys if key[1] or not any(k[1] and k[0] == key[0] for k in keys)]
    if all(sample.failure for sample in log.samples):
        keys = keys or [(scorer.name, None) for scorer in header.scorers or ()]
    keys.sort(
        key=lambda key: (key[0] != header.main_scorer, key[1] not in (None, header.main_score))
    )
    texts = {key: key[0] if key[1] is None else f"{key[0]}.{key[1]}" for key in keys}
    names = _names.column_names(texts.values(), [*SPEND, *JUDGING, *DURATION, *_TAGS])
    return {key: names[text] for key, text in texts.items()}


def _row(sample: Sample, prefix: str, scores: dict[_Key, str], task: str, judges: set[str]) -> Row:
    own = sample.values
    usage = {model: each.as_usage() for model, each in (sample.model_usage or {}).items()}
    values = {column: to_number(own.get(key)) for key, column in scores.items()}
    values |= _rows.spend(_rows.total_usage([usage[m] for m in usage if m not in judges]))
    values[columns.JUDGE_COST] = _rows.total(usage[m].cost_usd for m in usage if m in judges)
    # A sample that crashed has no duration, or crashing would look fast.
    values["duration"] = None if sample.failure and not own else sample.total_time
    return Row(
        _names.public_id(prefix + sample.id),
        values,
        columns.ERROR if sample.failure else columns.OK,
        sample.failure,
        repeat=sample.epoch - 1,
        cached=sample.cached,
        finish_reason=sample.finish_reason,
        retries=sample.retries,
        item_hash=sample.content_hash,
        model=_names.public_model(sample.model),
        tags={"task": _names.public_model(task)},
    )


def _hint(log: Log, key: _Key, rows: list[Row], column: str) -> MetricHint:
    """Give a direction only to grades and accuracies, since any other mean can be of anything."""
    scorer = next((each for each in log.header.scorers or () if each.name == key[0]), None)
    is_accuracy = (
        any(is_grade(sample.values.get(key)) for sample in log.samples)
        or any(
            (score.scorer or score.name, score.name) == (key[0], key[1] or key[0])
            and score.accuracy is not None
            for score in log.header.scores or ()
        )
        or (scorer and not key[1] and "inspect_ai/accuracy" in str(scorer.metrics))
    )
    return MetricHint("higher", _rows.unit_range(rows, column)) if is_accuracy else MetricHint()


def _scorers(header: Header) -> list[tuple[str, dict[str, Any]]]:
    """List the scorers with their options. Older logs have them only among the results."""
    declared = [(scorer.name, scorer.options or {}) for scorer in header.scorers or ()]
    return declared or [
        (each.scorer or each.name, each.params or {}) for each in header.scores or ()
    ]


def _judges(header: Header) -> set[str]:
    """Find the judges. A model-graded scorer uses its option, or its role, or the model itself."""
    roles = {role: _models(given) for role, given in (header.roles or {}).items()}
    judges = {model for role in roles if _JUDGE_ROLE.search(role) for model in roles[role]}
    for name, options in _scorers(header):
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


def _settings(header: Header, prefix: str) -> Recorded:
    system = only(header.spec, *_OF_THE_SYSTEM) | {"plan": without(header.plan, "name")}
    return recorded({prefix + "eval": system}, _HARMLESS)


def _conditions(header: Header, prefix: str) -> Recorded:
    sandbox = header.spec.get("sandbox")
    entries = {
        "eval": {k: v for k, v in header.spec.items() if not _NOT_CONDITIONS.fullmatch(k)},
        "config": {k: v for k, v in (header.config or {}).items() if not _NOT_LIMITS.fullmatch(k)},
        "sandbox": {"type": sandbox.get("type") if isinstance(sandbox, dict) else sandbox},
        "model_roles": header.roles or {},
        **dict(_scorers(header)),
    }
    return recorded({prefix + name: entry for name, entry in entries.items()}, _HARMLESS)


def _planned(header: Header) -> int | None:
    if header.total_samples is not None or header.sample_ids is None:
        return header.total_samples
    return len(header.sample_ids) * (header.epochs or 1)


def _facts(
    header: Header, judges: set[str], prefix: str, headlines: tuple[Headline, ...]
) -> HarnessFacts:
    commit = _names.public_text(header.commit)
    return HarnessFacts(
        name=NAME,
        version=_names.public_version(header.version),
        model=_names.public_model(header.model),
        judge=_names.joined(map(_names.public_model, judges)),
        settings=_settings(header, prefix),
        conditions=_conditions(header, prefix),
        commit=f"{commit}-dirty" if commit and header.dirty else commit,
        started=header.started or header.created,
        finished=header.finished,
        time_limit=header.time_limit,
        planned_trials=_planned(header),
        attempts=header.epochs or 1,
        complete=header.status == "success",
        usage=_rows.total_usage([each.as_usage() for each in (header.usage or {}).values()]),
        headlines=headlines,
    )


def _headlines(log: Log, scores: dict[_Key, str]) -> Iterator[Headline]:
    for score in log.header.scores or ():
        scorer = score.scorer or score.name
        key = (scorer, score.name) if (scorer, score.name) in scores else (scorer, None)
        value = finite(score.mean if score.accuracy is None else score.accuracy)
        if key not in scores or value is None:
            continue
        reducer = score.reducer or (log.header.reducers or ["mean"])[0]
        if reducer == "mean":
            lost = (_planned(log.header) or 0) - len(log.samples)
            yield _rows.headline(scores[key], value, _recount(log, key), _how(log, key), lost)
        else:
            how = f"reduces each sample's epochs with {_names.slug(reducer)}, not with their mean"
            yield Headline(metric=scores[key], value=value, how=how)


def _recount(log: Log, key: _Key) -> float | None:
    """Recompute Inspect's figure: the mean of each sample's mean over its scored epochs."""
    by_item = defaultdict(list)
    for sample in log.samples:
        value = sample.values.get(key)
        number = 0.0 if is_unreadable(value) else finite(to_number(value))
        if number is not None:
            by_item[sample.id].append(number)
    return _rows.mean([sum(numbers) / len(numbers) for numbers in by_item.values()])


def _how(log: Log, key: _Key) -> str:
    causes = []
    if errored := sum(bool(s.failure) and key not in s.values for s in log.samples):
        causes.append(f"leaves out {counted(errored, 'errored trial')}")
    if unreadable := sum(is_unreadable(sample.values.get(key)) for sample in log.samples):
        causes.append(f"scores {counted(unreadable, 'unreadable value')} as 0")
    return " and ".join(causes) or "averages each sample's scored epochs, then the samples"


def _notes(log: Log, scores: dict[_Key, str]) -> Iterator[str]:
    if log.header.status != "success":
        yield Note(
            f"The evaluation did not finish: its status is {_names.slug(log.header.status)}.",
            "evaluation-unfinished",
        )
    if not scores:
        yield Note(
            "The log has no numeric scores. Score it with `inspect score`.", "no-numeric-scores"
        )
    unreadable = [key for s in log.samples for key, v in s.values.items() if is_unreadable(v)]
    for scorer in dict.fromkeys(scorer for scorer, _ in unreadable):
        values = counted(sum(name == scorer for name, _ in unreadable), "value")
        yield Note(
            f"Left {values} of {_names.public_id(scorer)} unmeasured: not a grade or a number.",
            "scores-unreadable",
        )


READER = Reader(NAME, _recognises, _read)
