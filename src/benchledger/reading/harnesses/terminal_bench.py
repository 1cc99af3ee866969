"""Reads a Terminal-Bench 1 run's folder or `results.json`. Later versions run under Harbor."""

from typing import Any

from benchledger.reading.harnesses._names import (
    digest,
    public_id,
    public_model,
    public_text,
    short_model,
    slug,
)
from benchledger.reading.harnesses._rows import (
    DURATION,
    PASS_RATE,
    SPEND,
    Row,
    sheet_of_rows,
    spend,
    total_usage,
)
from benchledger.reading.harnesses._shapes import (
    Count,
    Moment,
    Shape,
    first_of,
    has_keys,
    load,
    parse,
)
from benchledger.trials import columns
from benchledger.trials.conditions import recorded
from benchledger.trials.facts import HarnessFacts, Headline, Usage
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

NAME = "terminal-bench"
_RESULTS = "results.json"
_METRICS = {"is_resolved": PASS_RATE, **SPEND, **DURATION}
_TOKEN_LIMITS = ("output_length_exceeded", "context_length_exceeded")


class _Trial(Shape):
    task_id: str
    instruction: str | None = None
    is_resolved: bool | None = None
    failure_mode: str | None = None
    total_input_tokens: Count | None = None
    total_output_tokens: Count | None = None
    trial_started_at: Moment = None
    trial_ended_at: Moment = None

    @property
    def usage(self) -> Usage:
        return Usage(input_tokens=self.total_input_tokens, output_tokens=self.total_output_tokens)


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


def _results_of(source: Source) -> Source | None:
    if not source.is_folder:
        return source
    return Source(source.path / _RESULTS) if (source.path / _RESULTS).is_file() else None


def _recognises(source: Source) -> bool:
    results = _results_of(source)
    first = results and first_of(results.json, "results")
    return has_keys(first, "task_id", "is_resolved", "failure_mode")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    file = _results_of(source) or source
    results = parse(_Results, file.json, file.origin)
    # Beside a file under another name, these could be of another run.
    beside = [file.path.with_name(name) for name in ("run_metadata.json", "tb.lock")]
    found = [path if file.path.name == _RESULTS and path.is_file() else None for path in beside]
    metadata = load(_Metadata, found[0]) if found[0] else _Metadata()
    lock = load(_Lock, found[1]) if found[1] else _Lock()
    system = "-".join(filter(None, [metadata.agent_name, short_model(metadata.model_name)]))
    sheet = sheet_of_rows(
        source,
        _facts(results, metadata, lock),
        list(map(_row, results.results)),
        _METRICS,
        tags=("failure_mode",),
        files=(file.path, *filter(None, found)),
        arm=slug(system) or None,
        aliases={f"total_{name}": name for name in ("input_tokens", "output_tokens")},
        left_out=("parser_results",),
    )
    return [sheet]


def _row(trial: _Trial) -> Row:
    """Make a trial's row. A trial with no verdict is an error that scores 0, as in the harness."""
    start, end = trial.trial_started_at, trial.trial_ended_at
    cause = None if trial.failure_mode in ("unset", "none") else trial.failure_mode
    return Row(
        public_id(trial.task_id),
        {
            "is_resolved": float(bool(trial.is_resolved)),
            "duration": (end - start).total_seconds() if start and end else None,
            **spend(trial.usage),
        },
        columns.ERROR if trial.is_resolved is None else columns.OK,
        cause or ("no verdict" if trial.is_resolved is None else None),
        finish_reason="token_limit" if cause in _TOKEN_LIMITS else None,
        item_hash=trial.instruction and digest(trial.instruction),
        tags={"failure_mode": trial.failure_mode},
    )


def _facts(results: _Results, metadata: _Metadata, lock: _Lock) -> HarnessFacts:
    limits = {key: value for key, value in lock.run_config.items() if "timeout" in key}
    dataset = {"dataset": metadata.dataset_name, "dataset_version": metadata.dataset_version}
    how = "counts a trial with no verdict as failed"
    accuracies = [] if results.accuracy is None else [results.accuracy]
    return HarnessFacts(
        name=NAME,
        model=public_model(metadata.model_name),
        system=public_text(metadata.agent_name),
        settings=recorded({"agent_kwargs": metadata.agent_kwargs}),
        conditions=recorded({**dataset, "limits": limits or None}),
        started=metadata.start_time,
        finished=metadata.end_time,
        attempts=metadata.n_attempts or None,
        planned_trials=(metadata.dataset_size or 0) * (metadata.n_attempts or 0) or None,
        usage=total_usage([trial.usage for trial in results.results]),
        headlines=tuple(Headline(metric="is_resolved", value=a, how=how) for a in accuracies),
    )


READER = Reader(NAME, _recognises, _read)
