"""Reads BenchmarkDotNet's JSON. Each iteration is a sample, in ns, and each launch is a run."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from pydantic import Field

from benchledger.reading.harnesses._names import public_version
from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, at, has_keys, parse
from benchledger.reading.harnesses._workloads import TIME_IN_NS, Workload, workload_sheets
from benchledger.trials import columns
from benchledger.trials.conditions import Recorded, merged, recorded
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "benchmarkdotnet"
EXPORT = "Export the iterations with `--exporters fulljson`, or `[JsonExporterAttribute.Full]`."
_METRICS = {"time": TIME_IN_NS, "bytes_per_op": MetricHint("lower", unit="B", incidental=True)}
_HARMLESS = (
    *("BenchmarkDotNetCaption", "BenchmarkDotNetVersion"),
    *("ChronometerFrequency", "HardwareTimerKind"),
)
_EXPORTS = ("-full", "-full-compressed", "", "-brief", "-brief-compressed")
"""The endings of the exporters' file names, fullest first. Only those tell launches apart."""
_ITERATIONS = re.compile(r"\b(WarmupCount|IterationTime|RunStrategy)=([^,)]+)")
_EXPORTED = re.compile(rf"(.*-report)(?:{'|'.join(_EXPORTS)})\.json")


class _Measurement(Shape):
    mode: str = Field(alias="IterationMode")
    stage: str | None = Field(None, alias="IterationStage")
    launch: int = Field(1, alias="LaunchIndex")
    operations: float = Field(alias="Operations")
    nanoseconds: float = Field(alias="Nanoseconds")


class _Benchmark(Shape):
    full_name: str | None = Field(None, alias="FullName")
    display: str = Field("", alias="DisplayInfo")
    method: str = Field("", alias="Method")
    statistics: dict[str, Any] | None = Field(None, alias="Statistics")
    values: list[float] | None = at("Statistics", "OriginalValues")
    measurements: list[_Measurement] | None = Field(None, alias="Measurements")
    allocated: float | None = at("Memory", "BytesAllocatedPerOperation")

    @property
    def name(self) -> str:
        return self.full_name or self.display or self.method

    @property
    def job(self) -> str:
        """The job's settings. Its name, such as `Job-ABCDEF`, is random and is left out."""
        job = self.display.partition(": ")[2].partition(" [")[0]
        return job[job.index("(") :] if job.startswith("Job-") and "(" in job else job

    @property
    def launches(self) -> list[list[float]]:
        """Each launch's samples, from the stage `Result`, which has no overhead or outliers."""
        by_launch = defaultdict(list)
        for each in self.measurements or ():
            if (each.mode, each.stage) in (("Workload", "Result"), ("Result", None)):
                by_launch[each.launch].append(each.nanoseconds / each.operations)
        return list(by_launch.values()) or [self.values or []]


class _Report(Shape):
    host: dict[str, Any] = Field(alias="HostEnvironmentInfo")
    benchmarks: list[_Benchmark] = Field(alias="Benchmarks")


def _recognises(source: Source) -> bool:
    return has_keys(source.json, "HostEnvironmentInfo", "Benchmarks")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    report, files = _fullest_export(source)
    jobs = Counter(each.name for each in report.benchmarks)
    facts = HarnessFacts(
        name=NAME,
        version=public_version(str(report.host.get("BenchmarkDotNetVersion", ""))),
        conditions=recorded(report.host, _HARMLESS) | merged(map(_iterations, report.benchmarks)),
        settings=recorded({"job": sorted({each.job for each in report.benchmarks} - {""}) or None}),
    )
    aliases = {
        "Statistics.Mean": "time",
        "Statistics.Median": "time",
        "Memory.BytesAllocatedPerOperation": "bytes_per_op",
    }
    template = empty_sheet(source, facts, metrics=_METRICS, aliases=aliases, files=files)
    workloads = [
        _workload(f"{each.name} {each.job}" if jobs[each.name] > 1 else each.name, each)
        for each in report.benchmarks
    ]
    return workload_sheets(template, workloads, EXPORT)


def _iterations(benchmark: _Benchmark) -> Recorded:
    """The job's settings that decide how warm the code is, under the benchmark's name."""
    return recorded({f"{benchmark.name} iterations": dict(_ITERATIONS.findall(benchmark.job))})


def _fullest_export(source: Source) -> tuple[_Report, tuple[Path, ...]]:
    """Load the fullest export of this run, and list all its exports so that none is read twice."""
    given = parse(_Report, source.json, source.origin)
    if not (named := _EXPORTED.fullmatch(source.path.name)):
        return given, (source.path,)
    figures = [each.statistics for each in given.benchmarks]
    copies = {}
    for path in (source.path.with_name(f"{named[1]}{ending}.json") for ending in _EXPORTS):
        if path == source.path:
            copies[path] = given
        elif path.is_file() and _recognises(beside := Source(path)):
            report = parse(_Report, beside.json, beside.origin)
            if [each.statistics for each in report.benchmarks] == figures:
                copies[path] = report
    return next(iter(copies.values())), tuple(copies)


def _workload(name: str, benchmark: _Benchmark) -> Workload:
    if benchmark.statistics is None:
        return Workload(name, "time", status=columns.ERROR, reason="failed to build or to run")
    others = {} if benchmark.allocated is None else {"bytes_per_op": benchmark.allocated}
    return Workload(name, "time", benchmark.launches, others)


READER = Reader(NAME, _recognises, _read)
