"""Reads Harbor's output: a job's folder or result.json, a folder of jobs, or bare trials."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import FiniteFloat

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.numbers import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._names import digest
from benchledger.reading.harnesses._rows import (
    DURATION,
    SPEND,
    Row,
    total,
    total_usage,
)
from benchledger.reading.harnesses._shapes import (
    Count,
    Moment,
    Shape,
    at,
    finite,
    has_keys,
    load,
    peek,
)
from benchledger.trials import columns
from benchledger.trials.conditions import Recorded, merged, only, recorded, without
from benchledger.trials.facts import HarnessFacts, Headline, Usage
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "harbor"
_TAGS = ("dataset",)
RESULT = "result.json"
_TRIAL = re.compile(rb'"task_name"\s*:.*"trial_name"\s*:|"trial_name"\s*:.*"task_name"\s*:', re.S)
_SCHEDULING = ("n_concurrent", "concurrency_group")
_AGENT_LIMITS = ("override_timeout_sec", "override_setup_timeout_sec", "max_timeout_sec")
_GIVEN_TO_AGENT = ("extra_instructions", "extra_instruction_paths")
_BOOKKEEPING = ("task", "trial_name", "trials_dir", "job_id", "schema_version", "source_trial")
_HARMLESS = (*_SCHEDULING, "artifacts", "base_url", "delete", "force_build", "seed", "stream")


class Step(Shape):
    """The fields that a trial has itself, or once for each of its steps."""

    exception: str | None = at("exception_info", "exception_type")
    input_tokens: Count | None = at("agent_result", "n_input_tokens")
    cached_tokens: Count | None = at("agent_result", "n_cache_tokens")
    output_tokens: Count | None = at("agent_result", "n_output_tokens")
    cost_usd: FiniteFloat | None = at("agent_result", "cost_usd")
    agent_started: Moment = at("agent_execution", "started_at")
    agent_finished: Moment = at("agent_execution", "finished_at")

    @property
    def own_usage(self) -> Usage:
        return Usage(**{name: getattr(self, name) for name in Usage.model_fields})


class Trial(Step):
    task_name: str
    source: str | None = None
    task_checksum: str | None = None
    rewards: dict[str, float | None] | None = at("verifier_result", "rewards")
    reward_valid: bool | None = None
    step_results: list[Step] | None = None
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
    def model(self) -> str | None:
        return self.configured_model or self.reported_model

    @property
    def configuration(self) -> str:
        """A hash of the agent's settings. All trials of one arm share it, whatever their task."""
        settings = {k: v for k, v in (self.agent_config or {}).items() if v}
        return digest(
            [self.agent, self.model, {k: settings[k] for k in settings.keys() - _SCHEDULING}]
        )

    @property
    def setup(self) -> dict[str, Any]:
        """The trial's configuration, without the keys that only name this one trial."""
        return without(self.config, *_BOOKKEEPING)

    @property
    def valid_rewards(self) -> dict[str, float | None]:
        return {} if self.reward_valid is False else self.rewards or {}

    @property
    def error(self) -> str | None:
        """The type of the trial's exception. Its message is left out, as it can quote the task."""
        steps = (self, *(self.step_results or ()))
        invalid = "reward marked invalid" if self.rewards and not self.valid_rewards else None
        return next((step.exception for step in steps if step.exception), invalid)

    @property
    def usage(self) -> Usage:
        if self.own_usage != Usage():
            return self.own_usage
        return total_usage([step.own_usage for step in self.step_results or ()])

    @property
    def duration(self) -> float | None:
        return total(
            (step.agent_finished - step.agent_started).total_seconds()
            for step in self.step_results or (self,)
            if step.agent_started and step.agent_finished
        )

    @property
    def time_limit(self) -> float | None:
        """The agent's time limit. It is known only if the job overrides the tasks' own limits."""
        if not self.timeout:
            return None
        seconds = min(self.timeout, self.longest_timeout or self.timeout)
        return total([seconds * (self.agent_multiplier or self.multiplier or 1)])

    @property
    def evals_key(self) -> str:
        return "__".join(filter(None, (self.agent, self.reported_model, self.source or "adhoc")))


class Figures(Shape):
    n_trials: Count = 0
    metrics: list[dict[str, Any]] | None = None


class Summary(Shape):
    n_total_trials: Count
    finished_at: str | None = None
    evals: dict[str, Figures] | None = at("stats", "evals")
    trial_results: list[Trial] | None = None


class Config(Shape):
    n_attempts: Count = 1
    agents: list[dict[str, Any]] | None = None


class _Lock(Shape):
    version: str | None = at("harbor", "version")
    task_digest: str | None = at("task", "digest")


@dataclass(frozen=True)
class Job:
    folder: Path
    trials: list[Trial]
    """In the order they started."""
    summary: Summary | None
    config: Config | None
    version: str | None
    unfinished: int
    """Trial folders that hold no result."""
    files: tuple[Path, ...]


def is_trial(folder: Path) -> bool:
    start = peek(folder / RESULT)
    return b'"n_total_trials"' not in start and _TRIAL.search(start) is not None


def is_job(folder: Path) -> bool:
    return b'"n_total_trials"' in peek(folder / RESULT) or any(map(is_trial, subfolders(folder)))


def subfolders(folder: Path) -> list[Path]:
    return sorted(folder.glob("*/"))


def load_job(folder: Path) -> Job:
    paths = [child / RESULT for child in subfolders(folder)]
    results = [path for path in paths if path.is_file()]
    beside = (folder / name for name in (RESULT, "config.json", "lock.json"))
    own = {path.name: path for path in beside if path.is_file()}
    summary = load(Summary, own[RESULT]) if RESULT in own else None
    loaded = [load_trial(path) for path in results]
    trials = [trial for trial, _ in loaded] or (summary and summary.trial_results) or []
    return Job(
        folder,
        sorted(trials, key=start_time),
        summary,
        load(Config, own["config.json"]) if "config.json" in own else None,
        load(_Lock, own["lock.json"]).version if "lock.json" in own else None,
        sum(not path.is_file() and path.with_name("config.json").is_file() for path in paths),
        (*own.values(), *(file for _, files in loaded for file in files)),
    )


def load_trial(path: Path) -> tuple[Trial, tuple[Path, ...]]:
    """Load a trial, and list the files that were read. Its task's hash is prefixed by its kind."""
    trial, lock = load(Trial, path), path.with_name("lock.json")
    if trial.task_checksum:
        trial.task_checksum = f"checksum:{trial.task_checksum}"
    elif lock.is_file() and (task_digest := load(_Lock, lock).task_digest):
        trial.task_checksum = f"digest:{task_digest}"
        return trial, (path, lock)
    return trial, (path,)


def start_time(trial: Trial) -> float:
    return trial.started_at.timestamp() if trial.started_at else 0.0


def _recognises(source: Source) -> bool:
    if not source.is_folder:
        is_summary = has_keys(source.json, "n_total_trials", "stats")
        return is_summary or has_keys(source.json, "task_name", "trial_name", "agent_info")
    folders = [source.path, *subfolders(source.path)]
    return is_trial(source.path) or any(map(is_job, folders))


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    jobs = _jobs(source)
    if empty := [job for job in jobs if not job.trials]:
        raise InputError(
            Problem("has a Harbor job's summary but none of its trials", str(empty[0].folder)),
            "Give the job's whole folder, with the result.json of each trial's folder.",
            code="only-aggregates",
        )
    jobs.sort(key=lambda job: start_time(job.trials[0]))
    trials = [trial for job in jobs for trial in job.trials]
    arms = _names.arm_names(
        {t.configuration: (t.agent or "", _names.short_model(t.model)) for t in trials}
    )
    items = _items(trials)
    return [
        _sheet(source, job, own, arms[own[0].configuration], items)
        for job in jobs
        for own in _by_arm(job)
    ]


def _jobs(source: Source) -> list[Job]:
    path = source.path / RESULT if source.is_folder else source.path
    if is_trial(source.path) or has_keys(source.json, "task_name"):
        trial, read = load_trial(path)
        return [Job(path.parent, [trial], None, None, None, 0, read)]
    if path.name != RESULT:
        raise InputError(
            Problem("is a Harbor job's summary, which has only aggregates", source.origin),
            "Give the job's whole folder, with the result.json of each trial's folder.",
            code="only-aggregates",
        )
    if not source.is_folder or is_job(source.path):
        return [load_job(path.parent)]
    return [load_job(child) for child in subfolders(source.path) if is_job(child)]


def _items(trials: Sequence[Trial]) -> dict[tuple[str | None, str], str]:
    """Name each task's item. Add the dataset where two datasets use the same name."""
    tasks = {(trial.source, trial.task_name) for trial in trials}
    uses = Counter(name for _, name in tasks)
    return {
        (dataset, name): _names.public_id(f"{dataset}/{name}" if uses[name] > 1 else name)
        for dataset, name in tasks
    }


def _by_arm(job: Job) -> list[list[Trial]]:
    """Group the trials by arm, in the configuration's order, since trials start in any order."""
    arms = defaultdict(list)
    for trial in job.trials:
        arms[trial.configuration].append(trial)
    agents = (job.config and job.config.agents) or []

    def place(trials: list[Trial]) -> int:
        own = trials[0].agent_config or {}
        keys = ("name", "import_path", "model_name", "kwargs")
        same = (all((a.get(k) or None) == (own.get(k) or None) for k in keys) for a in agents)
        return next((index for index, is_same in enumerate(same) if is_same), len(agents))

    return sorted(arms.values(), key=place)


def _sheet(
    source: Source,
    job: Job,
    trials: list[Trial],
    arm: str | None,
    items: dict[tuple[str | None, str], str],
) -> Sheet:
    keys = sorted({key for trial in job.trials for key in trial.rewards or ()}) or ["reward"]
    keys.sort(key=lambda key: key != "reward")
    rewards = _names.column_names(keys, [*SPEND, *DURATION, *_TAGS])
    rows = [_row(trial, items[trial.source, trial.task_name], rewards) for trial in trials]
    # Beside `reward`, a verifier can write any number, such as a running time.
    metrics = {
        name: MetricHint("higher" if key == "reward" else None, _rows.unit_range(rows, name))
        for key, name in rewards.items()
    }
    metrics |= _rows.with_values(rows, SPEND | DURATION)
    facts = _facts(job, trials, tuple(_headlines(job, trials, rewards)))
    sheet = _rows.to_sheet(source, facts, rows, metrics, _TAGS, arm=arm, ran_together=True)
    return replace(sheet, files=job.files, notes=tuple(_notes(job)))


def _row(trial: Trial, item: str, rewards: dict[str, str]) -> Row:
    scores = {rewards[key]: value for key, value in trial.valid_rewards.items()}
    # A trial that crashed has no duration, or crashing would look fast.
    duration = None if trial.error and not scores else trial.duration
    return Row(
        item,
        {**scores, **_rows.spend(trial.usage), "duration": duration},
        columns.ERROR if trial.error else columns.OK,
        trial.error,
        item_hash=trial.task_checksum,
        tags={"dataset": _names.public_model(trial.source)},
    )


def _facts(job: Job, trials: list[Trial], headlines: tuple[Headline, ...]) -> HarnessFacts:
    first = trials[0]
    known = {trial.agent_version for trial in trials} - {"unknown"}
    system = (_names.public_text(first.agent), _names.joined(map(_names.public_version, known)))
    limits = {trial.time_limit for trial in trials}
    complete = _is_complete(job)
    ends = [trial.finished_at for trial in trials if trial.finished_at]
    setups = {repr(trial.setup): trial.setup for trial in trials}.values()
    return HarnessFacts(
        name=NAME,
        version=_names.public_version(job.version),
        model=_names.public_model(first.model),
        system=" ".join(filter(None, system)) or None,
        settings=merged(map(_settings, setups)),
        conditions=merged(map(_conditions, setups)),
        started=min((trial.started_at for trial in trials if trial.started_at), default=None),
        finished=None if complete is False else max(ends, default=None),
        time_limit=limits.pop() if len(limits) == 1 else None,
        planned_trials=_planned(job),
        attempts=job.config.n_attempts if job.config else None,
        complete=complete,
        usage=_rows.total_usage([trial.usage for trial in trials]),
        headlines=headlines,
    )


def _settings(setup: dict[str, Any]) -> Recorded:
    agent = without(setup.get("agent"), "name", "model_name", *_AGENT_LIMITS)
    given = {"agent": {**agent, **only(setup, *_GIVEN_TO_AGENT)}}
    return recorded(given if setup else {}, _HARMLESS)


def _conditions(setup: dict[str, Any]) -> Recorded:
    """Record the agent's limits, the verifier, the environment and any simulated user."""
    rest = without(setup, *_GIVEN_TO_AGENT) | {"agent": only(setup.get("agent"), *_AGENT_LIMITS)}
    return recorded({"config": rest} if setup else {}, _HARMLESS)


def _is_complete(job: Job) -> bool | None:
    if job.summary:
        return job.summary.finished_at is not None
    return False if job.unfinished else None


def _planned(job: Job) -> int | None:
    """Count the trials planned for one arm. Each of a job's agents attempts the same tasks."""
    if not job.summary:
        return None
    agents = (job.config and job.config.agents) or {trial.configuration for trial in job.trials}
    share, rest = divmod(job.summary.n_total_trials, len(agents))
    return None if rest else share


def _headlines(job: Job, trials: list[Trial], rewards: dict[str, str]) -> Iterator[Headline]:
    """Yield Harbor's own means, if its group of agent, model and dataset is exactly this arm."""
    key = trials[0].evals_key
    figures = (job.summary.evals or {}).get(key) if job.summary else None
    if not figures or [trial for trial in job.trials if trial.evals_key == key] != trials:
        return
    valid = [trial for trial in trials if trial.reward_valid is not False]
    lost = figures.n_trials - sum(bool(trial.valid_rewards) for trial in trials)
    for reward, metric in rewards.items():
        name = "mean" if len(rewards) == 1 else reward
        value = next((finite(each[name]) for each in figures.metrics or () if name in each), None)
        if value is not None:
            recounted = _rows.mean([trial.valid_rewards.get(reward) or 0.0 for trial in valid])
            yield _rows.headline(metric, value, recounted, _how(trials, valid, reward), lost)


def _how(trials: list[Trial], valid: list[Trial], reward: str) -> str:
    causes = []
    if dropped := len(trials) - len(valid):
        causes.append(f"leaves out {counted(dropped, 'trial')} without a valid reward")
    if zeroed := sum(reward not in trial.valid_rewards for trial in valid):
        causes.append(f"scores {counted(zeroed, 'trial')} without this reward as 0")
    if not causes or len(set(Counter(trial.task_name for trial in valid).values())) > 1:
        causes.append("averages over trials, not tasks")
    return " and ".join(causes)


def _notes(job: Job) -> Iterator[str]:
    if not job.summary:
        yield Note(
            "There is no job summary beside these trials, so the planned number is unknown.",
            "no-job-summary",
        )
    elif len(job.trials) != job.summary.n_total_trials:
        planned = counted(job.summary.n_total_trials, "trial")
        yield Note(
            f"The job planned {planned}, and has results for {len(job.trials)}.",
            "job-incomplete",
            {"planned": planned},
        )
    if job.unfinished:
        yield Note(
            f"{counted(job.unfinished, 'trial')} started and never wrote a result.",
            "trials-unfinished",
            {"trials": job.unfinished},
        )


READER = Reader(NAME, _recognises, _read)
