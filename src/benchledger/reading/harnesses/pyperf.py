"""Reads pyperf's JSON, which pyperformance writes too. Each worker process is a run."""

from typing import Any

from benchledger.reading.harnesses._rows import MEMORY, TIME_IN_S, Run, Workload
from benchledger.reading.harnesses._shapes import Shape, first_of, has_keys, malformed
from benchledger.trials.conditions import only
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "pyperf"
_METRICS = {"time": TIME_IN_S, "memory": MEMORY, "value": MetricHint()}
_METRIC_OF_UNIT = {"second": "time", "byte": "memory", "integer": "value"}
# Most metadata varies by itself, such as the load. The interpreter is what pyperf compares.
_MACHINE = ("aslr", "cpu_affinity", "cpu_config", "cpu_count", "cpu_model_name", "platform")
_PYTHON = ("python_implementation", "python_version", "python_compiler", "python_cflags")


class _Worker(Shape):
    values: list[float] = []
    samples: list[float] = []  # The name of `values` before pyperf 1.0.


class _Benchmark(Shape):
    metadata: dict[str, Any] = {}
    runs: list[_Worker]


class _Suite(Shape):
    metadata: dict[str, Any] = {}
    benchmarks: list[_Benchmark]


def recognises(source: Source) -> bool:
    run = first_of(first_of(source.json, "benchmarks"), "runs")
    is_run = any(has_keys(run, key) for key in ("values", "warmups", "samples"))
    return is_run and "version" in source.json


def read(source: Source, own_arms: bool) -> list[Sheet]:
    suite = _Suite.load(source)
    version = str((suite.metadata | suite.benchmarks[0].metadata).get("perf_version", ""))
    run, workloads = Run(source=source, name=NAME, version=version), []
    for each in suite.benchmarks:
        about = suite.metadata | each.metadata
        name, unit = str(about.get("name", "benchmark")), str(about.get("unit", "second"))
        if unit not in _METRIC_OF_UNIT:
            raise malformed(f"{name} is in {unit!r}, which is no unit of pyperf", source.origin)
        processes = [worker.values or worker.samples for worker in each.runs]
        workloads.append(Workload(name, _METRIC_OF_UNIT[unit], processes))
        # The platform's `-with-glibc` varies with the build of Python.
        about["platform"] = str(about.get("platform", "")).partition("-with-")[0] or None
        run.record("conditions", only(about, *_MACHINE, "performance_version"))
        run.record("settings", only(about, *_PYTHON, "commit_id"))
    return run.workload_sheets(workloads, _METRICS, "Run it again without `--calibrate-loops`.")
