"""Reads a Terminal-Bench 1 run's folder or `results.json`. Later versions run under Harbor."""

from typing import Any

from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, first_of, has_keys
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "terminal-bench"
_RESULTS = "results.json"
_METRICS = {"is_resolved": _rows.SHARE, **_rows.SPEND, **_rows.DURATION}
_ALIASES = {f"total_{name}": name for name in ("input_tokens", "output_tokens")}
_UNREAD = ("parser_results",)
_TOKEN_LIMITS = ("output_length_exceeded", "context_length_exceeded")


class _Trial(Shape):
    task_id: str
    instruction: str | None = None
    is_resolved: bool | None = None
    failure_mode: str | None = None
    input_tokens: Count | None = at("total_input_tokens")
    output_tokens: Count | None = at("total_output_tokens")
    trial_started_at: Moment = None
    trial_ended_at: Moment = None


class _Results(Shape):
    results: list[_Trial]
    accuracy: float | None = None


class _Metadata(Shape):
    agent_name: str | None = None
    model_name: str | None = None
    agent_kwargs: dict[str, Any] | None = None
    dataset_name: str | None = None
    dataset_version: str | None = None
    dataset_size: Count | None = None
    n_attempts: Count | None = None
    start_time: Moment = None
    end_time: Moment = None


class _Lock(Shape):
    run_config: dict[str, Any] = {}


def _results_file(source: Source) -> Source:
    return Source(source.path / _RESULTS) if (source.path / _RESULTS).is_file() else source


def recognises(source: Source) -> bool:
    first = first_of(_results_file(source).json, "results")
    return has_keys(first, "task_id", "is_resolved", "failure_mode")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    file = _results_file(source)
    results = _Results.load(file)
    # If the results file was renamed, the files beside it could belong to another run.
    beside = [file.path.with_name(name) for name in ("run_metadata.json", "tb.lock")]
    found = [path if file.path.name == _RESULTS and path.is_file() else None for path in beside]
    about, lock = _Metadata.load_optional(found[0]), _Lock.load_optional(found[1])
    run = Run(source=source, name=NAME, started=about.start_time, finished=about.end_time)
    run.model, run.system = about.model_name, _names.public_text(about.agent_name)
    run.attempts = about.n_attempts or None
    run.planned_trials = (about.dataset_size or 0) * (about.n_attempts or 0) or None
    run.usage = _rows.total_usage(results.results)
    run.record("settings", {"agent_kwargs": about.agent_kwargs})
    dataset = {"dataset": about.dataset_name, "dataset_version": about.dataset_version}
    limits = {key: value for key, value in lock.run_config.items() if "timeout" in key}
    run.record("conditions", {**dataset, "limits": limits or None})
    run.headline("is_resolved", results.accuracy, "counts a trial with no verdict as failed")
    rows, files = list(map(_row, results.results)), (file.path, *filter(None, found))
    arm = _names.slug(f"{about.agent_name or ''}-{_names.short_model(about.model_name)}") or None
    return [run.sheet(rows, _METRICS, files=files, arm=arm, aliases=_ALIASES, left_out=_UNREAD)]


def _row(trial: _Trial) -> Row:
    """Make a trial's row. A trial with no verdict is an error that scores 0, as in the harness."""
    start, end = trial.trial_started_at, trial.trial_ended_at
    duration = (end - start).total_seconds() if start and end else None
    cause = None if trial.failure_mode in ("unset", "none") else trial.failure_mode
    return Row(
        trial.task_id,
        {"is_resolved": bool(trial.is_resolved), "duration": duration, **_rows.spend(trial)},
        error=(cause or "no verdict") if trial.is_resolved is None else None,
        reason=cause,
        finish_reason="token_limit" if cause in _TOKEN_LIMITS else None,
        item_hash=trial.instruction and _names.digest(trial.instruction),
        tags={"failure_mode": trial.failure_mode},
    )
