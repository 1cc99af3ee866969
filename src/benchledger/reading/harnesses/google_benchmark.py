"""Google Benchmark's JSON. Each repetition is a sample, in nanoseconds per iteration."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from pydantic import ConfigDict

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note, some
from benchledger.core.units import NANOSECONDS
from benchledger.reading.harnesses._names import (
    column_names,
    numbered,
    public_id,
    public_version,
)
from benchledger.reading.harnesses._rows import Row, to_sheet
from benchledger.reading.harnesses._shapes import (
    Count,
    Moment,
    Shape,
    at,
    finite,
    first_of,
    has_keys,
    parse,
)
from benchledger.reading.harnesses._workloads import TIME_IN_NS, only_aggregates
from benchledger.trials import columns
from benchledger.trials.conditions import recorded, without
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "google-benchmark"
_TIMES = dict.fromkeys(("real_time", "cpu_time"), TIME_IN_NS)
_RATES = ("bytes_per_second", "items_per_second")
_NOT_COUNTERS = ("iterations", "threads")
# The clock's rate is a reading, and a container's host name is new every time.
_HARMLESS = (
    *("date", "executable", "host_name", "load_avg", "mhz_per_cpu"),
    *("library_version", "json_schema_version"),
)
# Among the keys that a team adds to the context, those that name the code under test.
_OF_THE_SYSTEM = re.compile(
    r"(?!.*(?:compiler|gcc|clang|cuda)).*(?:git|commit|revision|sha\b|branch|version)", re.I
)
_EXPORT = (
    "Export the repetitions with `--benchmark_repetitions=10 --benchmark_out=FILE`, and without "
    "`--benchmark_report_aggregates_only`."
)


class _Run(Shape):
    model_config = ConfigDict(extra="allow")

    name: str
    run_name: str | None = None
    run_type: str | None = None
    family_index: Count = 0
    per_family_instance_index: Count = 0
    repetitions: Count | None = None
    repetition_index: Count | None = None
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: Literal["ns", "us", "ms", "s"] = "ns"
    error_occurred: bool = False
    error_message: str | None = None
    skipped: bool = False
    skip_message: str | None = None

    @property
    def key(self) -> tuple[int, int, str]:
        return self.family_index, self.per_family_instance_index, self.run_name or self.name

    @property
    def counters(self) -> dict[str, float | None]:
        return {
            name: finite(value)
            for name, value in (self.model_extra or {}).items()
            if type(value) in (int, float) and name not in _NOT_COUNTERS
        }


class _Report(Shape):
    benchmarks: list[_Run]
    context: dict[str, Any] | None = None
    date: Moment = at("context", "date")
    version: str | None = at("context", "library_version")
    cpu_scaling: bool | None = at("context", "cpu_scaling_enabled")


def _recognises(source: Source) -> bool:
    return has_keys(source.json, "context", "benchmarks") and (
        has_keys(source.json["context"], "num_cpus")
        or has_keys(first_of(source.json, "benchmarks"), "name", "real_time", "cpu_time")
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    report = parse(_Report, source.json, source.origin)
    runs, summarised = _split(report.benchmarks)
    if not runs or (summarised and all(run.error_occurred or run.skipped for run in runs)):
        cause = "has only aggregates" if summarised else "holds no benchmarks"
        raise InputError(Problem(cause, source.origin), _EXPORT, code="only-aggregates")
    keys = sorted({run.key for run in runs})
    items = dict(zip(keys, numbered(name for *_, name in keys), strict=True))
    counters = column_names((name for run in runs for name in run.counters), _TIMES)
    metrics = _TIMES | {
        column: MetricHint("higher" if name in _RATES else None, incidental=True)
        for name, column in counters.items()
    }
    rows = [_row(run, items[run.key], counters) for run in runs]
    notes = tuple(_notes(report, summarised))
    return [to_sheet(source, _facts(report, runs), rows, metrics, workloads=True, notes=notes)]


def _split(rows: Sequence[_Run]) -> tuple[list[_Run], list[str]]:
    """Return the repetitions, and the names of the benchmarks that have only aggregates."""
    names = {row.name for row in rows}
    runs = [row for row in rows if not _is_aggregate(row, names)]
    sampled = {run.name for run in runs}
    means = (
        row.name.removesuffix("_mean")
        for row in rows
        if row.name.endswith("_mean") and _is_aggregate(row, names)
    )
    return runs, [name for name in means if name not in sampled]


def _is_aggregate(row: _Run, names: set[str]) -> bool:
    """Whether a row is an aggregate. In old files only a set of suffixes on the names shows it."""
    if row.run_type is not None:
        return row.run_type != "iteration"
    stem, _, suffix = row.name.rpartition("_")
    if suffix in ("BigO", "RMS"):
        return {f"{stem}_BigO", f"{stem}_RMS"} <= names
    return suffix in ("mean", "median", "stddev") and {f"{stem}_mean", f"{stem}_stddev"} <= names


def _row(run: _Run, item: str, counters: dict[str, str]) -> Row:
    if run.error_occurred:
        return Row(item, {}, columns.ERROR, run.error_message, run.repetition_index)
    if run.skipped:
        return Row(item, {}, columns.SKIPPED, run.skip_message or "skipped", run.repetition_index)
    values = {counters[name]: value for name, value in run.counters.items()}
    for name, time in (("real_time", run.real_time), ("cpu_time", run.cpu_time)):
        values[name] = None if time is None else time * NANOSECONDS[run.time_unit]
    return Row(item, values, repeat=run.repetition_index)


def _facts(report: _Report, runs: Sequence[_Run]) -> HarnessFacts:
    # Some releases write 0 for a single repetition.
    planned = {run.key: max(run.repetitions, 1) for run in runs if run.repetitions is not None}
    attempts = set(planned.values())
    context = without(report.context, *_HARMLESS)
    system = {key: value for key, value in context.items() if _OF_THE_SYSTEM.match(key)}
    return HarnessFacts(
        name=NAME,
        version=public_version(report.version),
        settings=recorded(system),
        conditions=recorded(without(context, *system)),
        started=report.date,
        planned_trials=sum(planned.values()) or None,
        attempts=attempts.pop() if len(attempts) == 1 else None,
    )


def _notes(report: _Report, summarised: Sequence[str]) -> Iterator[str]:
    if summarised:
        yield only_aggregates(some(map(public_id, summarised), 1), _EXPORT)
    if report.cpu_scaling:
        yield Note("CPU frequency scaling was on, which adds noise to timings.", "cpu-scaling")


READER = Reader(NAME, _recognises, _read)
