"""Reads pyperf's JSON, which pyperformance writes too. Each worker process is a run."""

from typing import Any

from benchledger.reading.harnesses._names import public_version
from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, first_of, has_keys, malformed, parse
from benchledger.reading.harnesses._workloads import (
    MEMORY,
    TIME_IN_S,
    Workload,
    workload_sheets,
)
from benchledger.trials.conditions import merged, only, recorded
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "pyperf"
_METRICS = {"time": TIME_IN_S, "memory": MEMORY, "value": MetricHint()}
_METRIC_OF_UNIT = {"second": "time", "byte": "memory", "integer": "value"}
# Most of the metadata are readings, such as the load. The interpreter is what pyperf compares.
_CONDITIONS = (
    *("aslr", "cpu_affinity", "cpu_config", "cpu_count", "cpu_model_name", "platform"),
    "performance_version",
)
_SETTINGS = ("python_implementation", "python_version", "python_compiler", "python_cflags")


class _Run(Shape):
    values: list[float] = []
    samples: list[float] = []
    """What `values` was called before version 1.0."""


class _Benchmark(Shape):
    metadata: dict[str, Any] = {}
    runs: list[_Run]


class _Suite(Shape):
    metadata: dict[str, Any] = {}
    benchmarks: list[_Benchmark]


def _recognises(source: Source) -> bool:
    run = first_of(first_of(source.json, "benchmarks"), "runs")
    is_run = any(has_keys(run, key) for key in ("values", "warmups", "samples"))
    return is_run and "version" in source.json


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    suite = parse(_Suite, source.json, source.origin)
    metadata = [suite.metadata | each.metadata for each in suite.benchmarks]
    facts = HarnessFacts(
        name=NAME,
        version=public_version(str(metadata[0].get("perf_version", ""))),
        conditions=merged(recorded(_conditions(each)) for each in metadata),
        settings=merged(recorded(only(each, *_SETTINGS, "commit_id")) for each in metadata),
    )
    workloads = [
        _workload(own, each, source.origin)
        for own, each in zip(metadata, suite.benchmarks, strict=True)
    ]
    template = empty_sheet(source, facts, metrics=_METRICS)
    return workload_sheets(template, workloads, "Run it again without `--calibrate-loops`.")


def _conditions(metadata: dict[str, Any]) -> dict[str, Any]:
    """Pick the machine's facts. Drop the platform's `-with-glibc`, which varies with Python."""
    platform = str(metadata.get("platform", "")).partition("-with-")[0]
    return only(metadata, *_CONDITIONS) | {"platform": platform or None}


def _workload(metadata: dict[str, Any], benchmark: _Benchmark, origin: str) -> Workload:
    name, unit = str(metadata.get("name", "benchmark")), str(metadata.get("unit", "second"))
    if unit not in _METRIC_OF_UNIT:
        cause = f"{name} is in {unit!r}, which is not one of pyperf's units"
        raise malformed(cause, origin)
    return Workload(name, _METRIC_OF_UNIT[unit], [r.values or r.samples for r in benchmark.runs])


READER = Reader(NAME, _recognises, _read)
