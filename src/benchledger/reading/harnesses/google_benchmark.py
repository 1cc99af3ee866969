"""Reads Google Benchmark's JSON. Each repetition is a sample, in nanoseconds per iteration."""

import re
from dataclasses import replace
from typing import Any, Literal

from benchledger.core.units import NANOSECONDS
from benchledger.reading.harnesses import _names, _rows, _shapes
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, finite, has_keys
from benchledger.trials.conditions import without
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


class _Entry(Shape, extra="allow"):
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
    benchmarks: list[_Entry]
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
    names = dict.fromkeys(each.name for each in report.benchmarks)
    samples = [each for each in report.benchmarks if not _is_aggregate(each, names)]
    sampled = {name for each in samples for name in (each.name, f"{each.name}_mean")}
    bare = [n.removesuffix("_mean") for n in names if n.endswith("_mean") and n not in sampled]
    if not samples or (bare and all(each.error_occurred or each.skipped for each in samples)):
        raise _rows.missing_samples(source, _REMEDY)
    keys = sorted({each.key for each in samples})
    items = dict(zip(keys, _names.numbered(name for *_, name in keys), strict=True))
    counters = _names.column_names((name for each in samples for name in each.counters), _TIMES)
    rates = {counters[n]: replace(_rows.COUNTER, better="higher") for n in _RATES if n in counters}
    hints = _TIMES | dict.fromkeys(counters.values(), _rows.COUNTER) | rates
    rows = [_row(each, items[each.key], counters) for each in samples]
    run = Run(source=source, name=NAME, version=report.version, started=report.date)
    run.note_summaries(bare, _REMEDY)
    if report.cpu_scaling:
        run.note("cpu-scaling", "CPU frequency scaling was on, which adds noise.")
    # Some releases write 0 for a single repetition.
    planned = {s.key: max(s.repetitions, 1) for s in samples if s.repetitions is not None}
    run.planned_trials, run.attempts = sum(planned.values()) or None, _rows.sole(planned.values())
    for key, value in without(report.context, *_HARMLESS).items():
        run.record("settings" if re.match(_OF_THE_SYSTEM, key) else "conditions", {key: value})
    return [run.sheet(rows, hints, workloads=True)]


def _is_aggregate(entry: _Entry, names: dict[str, None]) -> bool:
    """Whether a row is an aggregate. In old files only a set of suffixes on the names shows it."""
    if entry.run_type is not None:
        return entry.run_type != "iteration"
    stem, _, suffix = entry.name.rpartition("_")
    if suffix in ("BigO", "RMS"):
        return {f"{stem}_BigO", f"{stem}_RMS"} <= names.keys()
    is_statistic = suffix in ("mean", "median", "stddev")
    return is_statistic and {f"{stem}_mean", f"{stem}_stddev"} <= names.keys()


def _row(entry: _Entry, item: str, counters: dict[str, str]) -> Row:
    if entry.error_occurred:
        return Row(item, error=entry.error_message or "", repeat=entry.repetition_index)
    if entry.skipped:
        return Row(item, skipped=entry.skip_message or "skipped", repeat=entry.repetition_index)
    values = {counters[name]: value for name, value in entry.counters.items()}
    for name, time in (("real_time", entry.real_time), ("cpu_time", entry.cpu_time)):
        values[name] = None if time is None else time * NANOSECONDS[entry.time_unit]
    return Row(item, values, repeat=entry.repetition_index)
