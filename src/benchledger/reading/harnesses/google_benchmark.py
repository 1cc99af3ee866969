"""Reads Google Benchmark's JSON. Each repetition is a sample, in nanoseconds per iteration."""

import re
from dataclasses import replace
from typing import Any, Literal

from benchledger.core.notices import Note
from benchledger.core.units import NANOSECONDS
from benchledger.reading.harnesses import _names, _rows, _shapes
from benchledger.reading.harnesses._rows import Row
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, finite, has_keys
from benchledger.trials.conditions import recorded, without
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "google-benchmark"
_TIMES = dict.fromkeys(("real_time", "cpu_time"), _rows.TIME_IN_NS)
_RATES = ("bytes_per_second", "items_per_second")
_HARMLESS = (
    *("date", "executable", "host_name", "load_avg", "mhz_per_cpu"),
    *("library_version", "json_schema_version"),
)
_OF_THE_SYSTEM = (
    r"(?i)(?!.*(?:compiler|gcc|clang|cuda)).*(?:git|commit|revision|sha\b|branch|version)"
)
"""Matches the keys that a team adds to the context to name the code under test."""
_REMEDY = (
    "Export the repetitions with `--benchmark_repetitions=10 --benchmark_out=FILE`, and without "
    "`--benchmark_report_aggregates_only`."
)


class _Run(Shape, extra="allow"):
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
        others = without(self.model_extra, "iterations", "threads")
        return {name: finite(v) for name, v in others.items() if type(v) in (int, float)}


class _Report(Shape):
    benchmarks: list[_Run]
    context: dict[str, Any] | None = None
    date: Moment = at("context", "date")
    version: str | None = at("context", "library_version")
    cpu_scaling: bool | None = at("context", "cpu_scaling_enabled")


def recognises(source: Source) -> bool:
    return has_keys(source.json, "context", "benchmarks") and (
        has_keys(source.json["context"], "num_cpus")
        or has_keys(_shapes.first_of(source.json, "benchmarks"), "name", "real_time", "cpu_time")
    )


def read(source: Source, own_arms: bool) -> list[Sheet]:
    report = _Report.load(source)
    names = dict.fromkeys(row.name for row in report.benchmarks)
    runs = [row for row in report.benchmarks if not _is_aggregate(row, names)]
    sampled = {name for run in runs for name in (run.name, f"{run.name}_mean")}
    bare = [n.removesuffix("_mean") for n in names if n.endswith("_mean") and n not in sampled]
    if not runs or (bare and all(run.error_occurred or run.skipped for run in runs)):
        raise _rows.missing_samples(source, _REMEDY)
    keys = sorted({run.key for run in runs})
    items = dict(zip(keys, _names.numbered(name for *_, name in keys), strict=True))
    counters = _names.column_names((name for run in runs for name in run.counters), _TIMES)
    rates = {counters[n]: replace(_rows.COUNTER, better="higher") for n in _RATES if n in counters}
    hints = dict.fromkeys(counters.values(), _rows.COUNTER) | rates
    rows = [_row(run, items[run.key], counters) for run in runs]
    notes = _rows.summaries_left_out(bare, _REMEDY)
    if report.cpu_scaling:
        notes.append(Note("CPU frequency scaling was on, which adds noise.", "cpu-scaling"))
    # Some releases write 0 for a single repetition.
    planned = {run.key: max(run.repetitions, 1) for run in runs if run.repetitions is not None}
    context = without(report.context, *_HARMLESS)
    system = {key: value for key, value in context.items() if re.match(_OF_THE_SYSTEM, key)}
    facts = HarnessFacts(
        name=NAME,
        version=report.version,
        settings=recorded(system),
        conditions=recorded(without(context, *system)),
        started=report.date,
        planned_trials=sum(planned.values()) or None,
        attempts=_rows.sole(planned.values()),
    )
    return [_rows.to_sheet(source, facts, rows, _TIMES | hints, notes, workloads=True)]


def _is_aggregate(row: _Run, names: dict[str, None]) -> bool:
    """Whether a row is an aggregate. In old files only a set of suffixes on the names shows it."""
    if row.run_type is not None:
        return row.run_type != "iteration"
    stem, _, suffix = row.name.rpartition("_")
    if suffix in ("BigO", "RMS"):
        return {f"{stem}_BigO", f"{stem}_RMS"} <= names.keys()
    is_statistic = suffix in ("mean", "median", "stddev")
    return is_statistic and {f"{stem}_mean", f"{stem}_stddev"} <= names.keys()


def _row(run: _Run, item: str, counters: dict[str, str]) -> Row:
    if run.error_occurred:
        return Row(item, error=run.error_message or "", repeat=run.repetition_index)
    if run.skipped:
        return Row(item, skipped=run.skip_message or "skipped", repeat=run.repetition_index)
    values = {counters[name]: value for name, value in run.counters.items()}
    for name, time in (("real_time", run.real_time), ("cpu_time", run.cpu_time)):
        values[name] = None if time is None else time * NANOSECONDS[run.time_unit]
    return Row(item, values, repeat=run.repetition_index)
