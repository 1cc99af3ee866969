"""Reads Harbor's output: a job's folder or its result.json, a folder of jobs, or one trial."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat

from benchledger.core.scrub import scrub_value
from benchledger.core.text import counted, grouped, joined
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, finite, has_keys, peek
from benchledger.trials.conditions import only, without
from benchledger.trials.facts import Usage
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "harbor"
_RESULT = "result.json"
_REMEDY = "Give the job's whole folder, with the result.json of each trial's folder."
_TRIAL = re.compile(rb'"task_name"\s*:.*"trial_name"\s*:|"trial_name"\s*:.*"task_name"\s*:', re.S)
_SCHEDULING = ("n_concurrent", "concurrency_group")
_AGENT_LIMITS = ("override_timeout_sec", "override_setup_timeout_sec", "max_timeout_sec")
_GIVEN_TO_AGENT = ("extra_instructions", "extra_instruction_paths")
_BOOKKEEPING = ("task", "trial_name", "trials_dir", "job_id", "schema_version", "source_trial")
_HARMLESS = (*_SCHEDULING, "artifacts", "base_url", "delete", "force_build", "seed", "stream")


class _Step(Shape):
    """The fields that a trial has itself, or once for each of its steps."""

    exception: str | None = at("exception_info", "exception_type")
    input_tokens: Count | None = at("agent_result", "n_input_tokens")
    cached_tokens: Count | None = at("agent_result", "n_cache_tokens")
    output_tokens: Count | None = at("agent_result", "n_output_tokens")
    cost_usd: FiniteFloat | None = at("agent_result", "cost_usd")
    began: Moment = at("agent_execution", "started_at")
    ended: Moment = at("agent_execution", "finished_at")


class _Trial(_Step):
    task_name: str
    source: str | None = None
    task_checksum: str | None = None
    rewards: dict[str, float | None] | None = at("verifier_result", "rewards")
    reward_valid: bool | None = None
    step_results: list[_Step] | None = None
    started_at: Moment = None
    finished_at: Moment = None
    agent: str | None = at("agent_info", "name")
    agent_version: str | None = at("agent_info", "version")
    reported_model: str | None = at("agent_info", "model_info", "name")
    configured_model: str | None = at("config", "agent", "model_name")
    config: dict[str, Any] | None = None
    agent_config: dict[str, Any] | None = at("config", "agent")
    timeout: FiniteFloat | None = at("config", "agent", "override_timeout_sec")
    longest_timeout: FiniteFloat | None = at("config", "agent", "max_timeout_sec")
    multiplier: FiniteFloat | None = at("config", "timeout_multiplier")
    agent_multiplier: FiniteFloat | None = at("config", "agent_timeout_multiplier")

    @property
    def start(self) -> float:
        return self.started_at.timestamp() if self.started_at else 0.0

    @property
    def model(self) -> str | None:
        return self.configured_model or self.reported_model

    @property
    def arm(self) -> str:
        """A hash of the agent's settings. All trials of one arm share it, whatever their task."""
        settings = {k: v for k, v in without(self.agent_config, *_SCHEDULING).items() if v}
        return _names.digest([self.agent, self.model, settings])

    @property
    def scores(self) -> dict[str, float | None]:
        return {} if self.reward_valid is False else self.rewards or {}

    @property
    def usage(self) -> Usage:
        own = _rows.total_usage([self])
        return own if own != Usage() else _rows.total_usage(self.step_results or ())

    @property
    def time_limit(self) -> float | None:
        """The agent's time limit. It is known only if the job overrides the tasks' own limits."""
        if not self.timeout:
            return None
        seconds = min(self.timeout, self.longest_timeout or self.timeout)
        return finite(seconds * (self.agent_multiplier or self.multiplier or 1))

    @property
    def evals_key(self) -> str:
        return joined("__", self.agent, self.reported_model, self.source or "adhoc")


class _Figures(Shape):
    n_trials: Count = 0
    metrics: list[dict[str, Any]] | None = None


class _Summary(Shape):
    n_total_trials: Count
    finished_at: str | None = None
    evals: dict[str, _Figures] | None = at("stats", "evals")
    trial_results: list[_Trial] | None = None


class _Config(Shape):
    n_attempts: Count = 1
    agents: list[dict[str, Any]] | None = None


class _Lock(Shape):
    version: str | None = at("harbor", "version")
    task_digest: str | None = at("task", "digest")


class _Job:
    """A job's own files, and its trials in the order that they started.

    A single trial's result.json can stand for the folder.
    """

    def __init__(self, folder: Path) -> None:
        summary, config, lock = (folder / name for name in (_RESULT, "config.json", "lock.json"))
        self.files = list(filter(Path.is_file, (summary, config, lock)))
        self.summary = _Summary.load(Source(summary)) if summary.is_file() else None
        self.config = _Config.load(Source(config)) if config.is_file() else None
        self.agents = (self.config and self.config.agents) or []
        self.version = _Lock.load_optional(lock).version
        paths = [folder] if folder.is_file() else sorted(folder.glob(f"*/{_RESULT}"))
        embedded = (self.summary and self.summary.trial_results) or []
        self.trials = sorted([*map(self._load_trial, paths)] or embedded, key=lambda t: t.start)
        if not self.trials:
            raise _rows.missing_samples(Source(folder), _REMEDY)
        started = folder.glob("*/config.json")
        self.unfinished = sum(not path.with_name(_RESULT).is_file() for path in started)

    def _load_trial(self, path: Path) -> _Trial:
        """Load a trial. Harbor has two kinds of task hash, so each is prefixed with its kind."""
        trial, lock = _Trial.load(Source(path)), path.with_name("lock.json")
        self.files.append(path)
        if trial.task_checksum:
            trial.task_checksum = f"checksum:{trial.task_checksum}"
        elif task_digest := _Lock.load_optional(lock).task_digest:
            trial.task_checksum = f"digest:{task_digest}"
            self.files.append(lock)
        return trial

    def arms(self) -> list[list[_Trial]]:
        """Group the trials by arm, in the configuration's order."""

        def identity(agent: dict[str, Any]) -> list[Any]:
            return [agent.get(k) or None for k in ("name", "import_path", "model_name", "kwargs")]

        def place(trials: list[_Trial]) -> int:
            own = identity(trials[0].agent_config or {})
            return [*map(identity, self.agents), own].index(own)

        return sorted(grouped(self.trials, lambda trial: trial.arm).values(), key=place)


def _is_trial(folder: Path) -> bool:
    start = peek(folder / _RESULT)
    return b'"n_total_trials"' not in start and _TRIAL.search(start) is not None


def _is_job(folder: Path) -> bool:
    return b'"n_total_trials"' in peek(folder / _RESULT) or any(map(_is_trial, folder.glob("*/")))


def recognises(source: Source) -> bool:
    if source.is_folder:
        return _is_trial(source.path) or any(map(_is_job, [source.path, *source.path.glob("*/")]))
    is_trial = has_keys(source.json, "task_name", "trial_name", "agent_info")
    return is_trial or has_keys(source.json, "n_total_trials", "stats")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    path = source.path / _RESULT if source.is_folder else source.path
    if _is_trial(source.path) or has_keys(source.json, "task_name"):
        jobs = [_Job(path)]
    elif path.name != _RESULT:
        raise _rows.missing_samples(source, _REMEDY)
    elif not source.is_folder or _is_job(source.path):
        jobs = [_Job(path.parent)]
    else:
        jobs = list(map(_Job, filter(_is_job, sorted(source.path.glob("*/")))))
    jobs.sort(key=lambda job: job.trials[0].start)
    trials = [trial for job in jobs for trial in job.trials]
    arms = _names.arm_names({t.arm: (t.agent or "", _names.short_model(t.model)) for t in trials})
    datasets = Counter(name for _, name in {(trial.source, trial.task_name) for trial in trials})
    sheets = []
    for job in jobs:
        keys = sorted({key for trial in job.trials for key in trial.rewards or ()}) or ["reward"]
        keys.sort(key=lambda key: key != "reward")
        names = _names.column_names(keys, [*_rows.SPEND, *_rows.DURATION, "dataset"])
        # Beside `reward`, a verifier can write any number, such as a running time.
        hints = {names[k]: _rows.SHARE if k == "reward" else _rows.NO_DIRECTION for k in keys}
        hints |= _rows.SPEND | _rows.DURATION
        for own in job.arms():
            rows = [_row(trial, names, is_ambiguous=datasets[trial.task_name] > 1) for trial in own]
            run, arm = _run(source, job, own), arms[own[0].arm]
            _add_headlines(run, job, own, names)
            sheets.append(run.sheet(rows, hints, arm=arm, files=(*job.files,), ran_together=True))
    return sheets


def _row(trial: _Trial, names: dict[str, str], *, is_ambiguous: bool) -> Row:
    """Make a trial's row. `is_ambiguous` means that two datasets have a task of this name."""
    steps = trial.step_results or []
    invalid = "reward marked invalid" if trial.rewards and not trial.scores else None
    # Only the exception's type is kept, since its message can quote the task.
    error = next((step.exception for step in (trial, *steps) if step.exception), invalid)
    values = {names[key]: value for key, value in trial.scores.items()} | _rows.spend(trial.usage)
    if trial.scores or not error:  # A crash has no duration, or crashing would look fast.
        spans = (s.ended - s.began for s in steps or [trial] if s.began and s.ended)
        values["duration"] = _rows.total(span.total_seconds() for span in spans)
    item = f"{trial.source}/{trial.task_name}" if is_ambiguous else trial.task_name
    tags = {"dataset": _names.public_model(trial.source)}
    return Row(item, values, error, item_hash=trial.task_checksum, tags=tags)


def _run(source: Source, job: _Job, trials: list[_Trial]) -> Run:
    """Describe the part of a job that belongs to one arm, whose trials are given."""
    run = Run(source=source, name=NAME, version=job.version, model=trials[0].model)
    versions = sorted({scrub_value(t.agent_version or "") for t in trials} - {"unknown", ""})
    run.system = joined(" ", _names.public_text(trials[0].agent), ", ".join(versions)) or None
    run.time_limit = _rows.sole(trial.time_limit for trial in trials)
    run.attempts = job.config.n_attempts if job.config else None
    run.usage = _rows.total_usage(trial.usage for trial in trials)
    if job.summary:
        planned, arms = job.summary.n_total_trials, len(job.agents or {t.arm for t in job.trials})
        run.planned_trials = None if planned % arms else planned // arms
        run.complete = job.summary.finished_at is not None
        if len(job.trials) != planned:
            message = f"The job has results for {len(job.trials)} of {counted(planned, 'trial')}."
            run.note("job-incomplete", message, planned=planned)
    else:
        run.complete = False if job.unfinished else None
        message = "These trials have no job summary, so their planned number is unknown."
        run.note("no-job-summary", message)
    if job.unfinished:
        message = f"{counted(job.unfinished, 'trial')} started and never wrote a result."
        run.note("trials-unfinished", message, trials=job.unfinished)
    run.started = min((trial.started_at for trial in trials if trial.started_at), default=None)
    if run.complete is not False:
        run.finished = max((each.finished_at for each in trials if each.finished_at), default=None)
    for setup in filter(None, (without(trial.config, *_BOOKKEEPING) for trial in trials)):
        agent = without(setup.get("agent"), "name", "model_name", *_AGENT_LIMITS)
        run.record("settings", {"agent": agent | only(setup, *_GIVEN_TO_AGENT)}, _HARMLESS)
        setup["agent"] = only(setup.get("agent"), *_AGENT_LIMITS)
        run.record("conditions", {"config": without(setup, *_GIVEN_TO_AGENT)}, _HARMLESS)
    return run


def _add_headlines(run: Run, job: _Job, trials: list[_Trial], names: dict[str, str]) -> None:
    """Record Harbor's own means, if its group of agent, model and dataset is exactly this arm."""
    key = trials[0].evals_key
    figures = (job.summary.evals or {}).get(key) if job.summary else None
    if not figures or [trial for trial in job.trials if trial.evals_key == key] != trials:
        return
    valid = [trial for trial in trials if trial.reward_valid is not False]
    lost = figures.n_trials - sum(bool(trial.scores) for trial in trials)
    for reward, metric in names.items():
        name = "mean" if len(names) == 1 else reward
        value = next((finite(each[name]) for each in figures.metrics or () if name in each), None)
        causes = []
        if dropped := len(trials) - len(valid):
            causes.append(f"leaves out {counted(dropped, 'trial')} without a valid reward")
        if zeroed := sum(reward not in trial.scores for trial in valid):
            causes.append(f"scores {counted(zeroed, 'trial')} without this reward as 0")
        if not causes or len(set(Counter(trial.task_name for trial in valid).values())) > 1:
            causes.append("averages over trials, not tasks")
        if value is not None:
            recounted = _rows.mean([trial.scores.get(reward) or 0.0 for trial in valid])
            run.checked_headline(metric, value, " and ".join(causes), recounted, lost)
