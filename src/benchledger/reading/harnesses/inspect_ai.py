"""Reads an Inspect AI log, `.eval` or `.json`, or a folder of logs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._inspect_log import HEADER, START, ZIP, Header, Log, ScoreKey
from benchledger.reading.harnesses._shapes import finite, has_keys, peek
from benchledger.trials import columns
from benchledger.trials.conditions import only, recorded, without
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "inspect"
_OTHERS = _rows.SPEND | _rows.JUDGING | _rows.DURATION
_OPENS_AS_JSON_LOG = re.compile(rb'\s*\{\s*"version"\s*:\s*\d+\s*,[^{]*"eval"\s*:\s*\{')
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


def recognises(source: Source) -> bool:
    if source.is_folder:
        return bool(_logs_in(source.path))
    if (data := source.data).startswith(ZIP):
        return _opens_as_log(data[:64]) or (START.encode() in data and b"samples/" in data)
    log = source.json
    return has_keys(log, "version", "eval") and has_keys(log["eval"], "task", "model")


def _opens_as_log(start: bytes) -> bool:
    """Recognise a JSON log by its first keys, and an archive by its first member."""
    is_archive = start.startswith(ZIP) and start[30:].startswith((START.encode(), HEADER.encode()))
    return is_archive or bool(_OPENS_AS_JSON_LOG.match(start))


def _logs_in(folder: Path) -> list[Path]:
    paths = sorted([*folder.glob("*.eval"), *folder.glob("*.json")])
    return [path for path in paths if _opens_as_log(peek(path))]


def read(source: Source, own_arms: bool) -> list[Sheet]:
    found = list(map(Log, map(Source, _logs_in(source.path)) if source.is_folder else [source]))
    found.sort(key=_created)
    # A retry, or a conversion to JSON, repeats the samples of a log and keeps its task id.
    latest = {(log.header.task_id or log.path, log.header.model): log for log in found}
    if not (logs := [log for log in sorted(latest.values(), key=_created) if log.trials]):
        raise _rows.no_rows(source, "Run `inspect eval` without `--no-log-samples`.")
    notes = []
    if left_out := len(found) - len(logs):
        message = f"Left out {counted(left_out, 'log')} that had no samples, or a later copy."
        notes.append(Note(message, "logs-left-out", {"logs": left_out}))
    has_tasks = len({log.header.task for log in logs}) > 1
    return _names.with_arms([(log.header.model, _sheet(log, has_tasks, notes)) for log in logs])


def _created(log: Log) -> float:
    return log.header.created.timestamp() if log.header.created else 0.0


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


def _sheet(log: Log, has_tasks: bool, notes: Sequence[str]) -> Sheet:
    """Make a log's sheet. If the folder `has_tasks`, more than one, ids start with their task."""
    header, names = log.header, _score_columns(log)
    prefix = f"{header.task}/" if has_tasks else ""
    tags = {"task": _names.public_model(header.task)}
    judges = _judges(header)
    other_models = judges - {header.model}
    rows = []
    for row, scores, usage in log.trials:
        values = {**row.values, **{name: _number(scores.get(key)) for key, name in names.items()}}
        values |= _rows.spend(_rows.total_usage(without(usage, *other_models).values()))
        values[columns.JUDGE_COST] = _rows.total_usage(only(usage, *other_models).values()).cost_usd
        rows.append(replace(row, item=prefix + row.item, values=values, tags=tags))
    hints = {c: _rows.SHARE if _is_accuracy(log, key) else MetricHint() for key, c in names.items()}
    facts = _facts(header, judges, prefix, tuple(_headlines(log, names)))
    notes = [*notes, *_notes(log, names)]
    return _rows.to_sheet(Source(log.path, log.origin), facts, rows, hints | _OTHERS, notes)


def _score_columns(log: Log) -> dict[ScoreKey, str]:
    """Give each numeric score a column, with the log's main score first."""
    header = log.header
    scored = {k: None for t in log.trials for k, v in t.scores.items() if _number(v) is not None}
    # A scorer that gives maps marks an unscored sample with a lone NaN.
    keys = [key for key in scored if key[1] or not any(k[1] and k[0] == key[0] for k in scored)]
    if all(trial.row.error for trial in log.trials):
        keys = keys or [(scorer.name, None) for scorer in header.scorers or ()]
    keys.sort(key=lambda k: (k[0] != header.main_scorer, k[1] not in (None, header.main_score)))
    texts = {key: key[0] if key[1] is None else f"{key[0]}.{key[1]}" for key in keys}
    names = _names.column_names(texts.values(), [*_OTHERS, "task"])
    return {key: names[text] for key, text in texts.items()}


def _is_accuracy(log: Log, key: ScoreKey) -> bool:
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


def _judges(header: Header) -> set[str]:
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


def _facts(
    header: Header, judges: set[str], prefix: str, own: tuple[Headline, ...]
) -> HarnessFacts:
    system = only(header.spec, *_OF_THE_SYSTEM) | {"plan": without(header.plan, "name")}
    sandbox = header.spec.get("sandbox")
    conditions = {
        "eval": {k: v for k, v in header.spec.items() if not _NOT_CONDITIONS.fullmatch(k)},
        "config": {k: v for k, v in (header.config or {}).items() if not _NOT_LIMITS.fullmatch(k)},
        "sandbox": {"type": sandbox.get("type") if isinstance(sandbox, dict) else sandbox},
        "model_roles": header.roles or {},
        **dict(header.scorer_options),
    }
    commit = _names.public_text(header.commit)
    return HarnessFacts(
        name=NAME,
        version=header.version,
        model=header.model,
        judge=_names.model_list(judges),
        settings=recorded({f"{prefix}eval": system}, _HARMLESS),
        conditions=recorded({prefix + name: each for name, each in conditions.items()}, _HARMLESS),
        commit=f"{commit}-dirty" if commit and header.dirty else commit,
        started=header.started or header.created,
        finished=header.finished,
        time_limit=header.time_limit,
        planned_trials=header.planned,
        attempts=header.epochs or 1,
        complete=header.status == "success",
        usage=_rows.total_usage(each.as_usage() for each in (header.usage or {}).values()),
        headlines=own,
    )


def _headlines(log: Log, names: dict[ScoreKey, str]) -> Iterator[Headline]:
    for score in log.header.scores or ():
        scorer = score.scorer or score.name
        key = (scorer, score.name) if (scorer, score.name) in names else (scorer, None)
        value = finite(score.mean if score.accuracy is None else score.accuracy)
        if key not in names or value is None:
            continue
        if (reducer := score.reducer or (log.header.reducers or ["mean"])[0]) != "mean":
            how = f"reduces each sample's epochs with {_names.slug(reducer)}, not with their mean"
            yield Headline(metric=names[key], value=value, how=how)
            continue
        by_item, causes = defaultdict(list), []
        for row, scores, _ in log.trials:
            number = 0.0 if _is_unreadable(scores.get(key)) else finite(_number(scores.get(key)))
            if number is not None:
                by_item[row.item].append(number)
        if errored := sum(bool(t.row.error) and key not in t.scores for t in log.trials):
            causes.append(f"leaves out {counted(errored, 'errored trial')}")
        if unreadable := sum(_is_unreadable(trial.scores.get(key)) for trial in log.trials):
            causes.append(f"scores {counted(unreadable, 'unreadable value')} as 0")
        how = " and ".join(causes) or "averages each sample's scored epochs, then the samples"
        recounted = _rows.mean([sum(numbers) / len(numbers) for numbers in by_item.values()])
        lost = (log.header.planned or 0) - len(log.trials)
        yield _rows.headline(names[key], value, recounted, how, lost)


def _notes(log: Log, names: dict[ScoreKey, str]) -> Iterator[str]:
    if (status := _names.slug(log.header.status)) != "success":
        yield Note(f"The evaluation stopped with the status {status}.", "evaluation-unfinished")
    if not names:
        yield Note("The log has no numeric scores. Run `inspect score`.", "no-numeric-scores")
    scorers = (key[0] for t in log.trials for key, v in t.scores.items() if _is_unreadable(v))
    for scorer, count in Counter(scorers).items():
        values = f"{counted(count, 'value')} of {_names.public_id(scorer)}"
        yield Note(f"Left {values} unmeasured: not a grade or a number.", "scores-unreadable")
