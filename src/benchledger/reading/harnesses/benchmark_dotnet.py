"""Reads BenchmarkDotNet's JSON. Each iteration is a sample, in ns, and each launch is a run."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchledger.reading.harnesses._rows import MEMORY, TIME_IN_NS, Run, Workload
from benchledger.reading.harnesses._shapes import Shape, at, has_keys
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "benchmarkdotnet"
_REMEDY = "Export the iterations with `--exporters fulljson`, or `[JsonExporterAttribute.Full]`."
_METRICS = {"time": TIME_IN_NS, "bytes_per_op": replace(MEMORY, incidental=True)}
_ALIASES = {
    **dict.fromkeys(("Statistics.Mean", "Statistics.Median"), "time"),
    "Memory.BytesAllocatedPerOperation": "bytes_per_op",
}
_VERSION = "BenchmarkDotNetVersion"
_HARMLESS = ("BenchmarkDotNetCaption", _VERSION, "ChronometerFrequency", "HardwareTimerKind")
_EXPORTS = ("-full", "-full-compressed", "", "-brief", "-brief-compressed")
"""The endings of the exporters' file names, fullest first. Only full ones tell launches apart."""
_WARM_UP = re.compile(r"\b(WarmupCount|IterationTime|RunStrategy)=([^,)]+)")


class _Measurement(Shape):
    IterationMode: str
    IterationStage: str | None = None
    LaunchIndex: int = 1
    Operations: float
    Nanoseconds: float


class _Benchmark(Shape):
    FullName: str | None = None
    DisplayInfo: str = ""
    Method: str = ""
    Statistics: dict[str, Any] | None = None
    Measurements: list[_Measurement] | None = None
    values: list[float] | None = at("Statistics", "OriginalValues")
    allocated: float | None = at("Memory", "BytesAllocatedPerOperation")

    @property
    def name(self) -> str:
        return self.FullName or self.DisplayInfo or self.Method

    @property
    def job(self) -> str:
        """The job's settings. Its name, such as `Job-ABCDEF`, is random and is left out."""
        job = self.DisplayInfo.partition(": ")[2].partition(" [")[0]
        return job[job.index("(") :] if job.startswith("Job-") and "(" in job else job


class _Report(Shape):
    HostEnvironmentInfo: dict[str, Any]
    Benchmarks: list[_Benchmark]


def recognises(source: Source) -> bool:
    return has_keys(source.json, "HostEnvironmentInfo", "Benchmarks")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    exports = _exports_of_run(source)
    report = next(iter(exports.values()))
    host, benchmarks = report.HostEnvironmentInfo, report.Benchmarks
    run = Run(source=source, name=NAME, version=str(host.get(_VERSION, "")))
    run.record("settings", {"job": sorted({each.job for each in benchmarks} - {""}) or None})
    run.record("conditions", host, _HARMLESS)
    for each in benchmarks:
        run.record("conditions", {f"{each.name} iterations": dict(_WARM_UP.findall(each.job))})
    jobs = Counter(each.name for each in benchmarks)
    loads = [_workload(f"{b.name} {b.job}" if jobs[b.name] > 1 else b.name, b) for b in benchmarks]
    return run.workload_sheets(loads, _METRICS, _REMEDY, aliases=_ALIASES, files=tuple(exports))


def _exports_of_run(source: Source) -> dict[Path, _Report]:
    """Load every export of this run, fullest first, so that a folder reads none of them twice."""
    given = _Report.load(source)
    if not (named := re.fullmatch(rf"(.*-report)(?:{'|'.join(_EXPORTS)})\.json", source.path.name)):
        return {source.path: given}
    paths = (source.path.with_name(f"{named[1]}{ending}.json") for ending in _EXPORTS)
    files = filter(recognises, map(Source, filter(Path.is_file, paths)))
    reports = {file.path: _Report.load(file) for file in files}
    figures = [each.Statistics for each in given.Benchmarks]
    return {p: r for p, r in reports.items() if [b.Statistics for b in r.Benchmarks] == figures}


def _workload(name: str, benchmark: _Benchmark) -> Workload:
    if benchmark.Statistics is None:
        return Workload(name, "time", error="failed to build or to run")
    launches = defaultdict(list)
    for each in benchmark.Measurements or ():
        # The stage `Result` has neither overhead nor outliers.
        if (each.IterationMode, each.IterationStage) in (("Workload", "Result"), ("Result", None)):
            launches[each.LaunchIndex].append(each.Nanoseconds / each.Operations)
    others = {} if benchmark.allocated is None else {"bytes_per_op": benchmark.allocated}
    return Workload(name, "time", list(launches.values()) or [benchmark.values or []], others)
