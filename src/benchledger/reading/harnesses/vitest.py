"""What `vitest bench --outputJson` writes. Samples are milliseconds, where it kept any."""

from pydantic import Field

from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, first_of, has_keys, parse
from benchledger.reading.harnesses._workloads import Workload, workload_sheets
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "vitest"
_EXPORT = (
    "Set `benchmark: {includeSamples: true}`, and have a reporter of your own write each task's "
    "`result.benchmark.samples` as rows of `item` and `time_ms`. Compare those with `--unit trial`."
)


class _Benchmark(Shape):
    name: str
    samples: list[float] = []


class _Group(Shape):
    name: str = Field("", alias="fullName")
    benchmarks: list[_Benchmark]


class _File(Shape):
    groups: list[_Group]


class _Report(Shape):
    files: list[_File]


def _recognises(source: Source) -> bool:
    return has_keys(first_of(first_of(source.json, "files"), "groups"), "benchmarks")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    workloads = [
        Workload(" > ".join(filter(None, [group.name, each.name])), "time", [each.samples])
        for file in parse(_Report, source.json, source.origin).files
        for group in file.groups
        for each in group.benchmarks
    ]
    metrics = {"time": MetricHint("lower", unit="ms")}
    template = empty_sheet(source, HarnessFacts(name=NAME), metrics=metrics)
    return workload_sheets(template, workloads, _EXPORT)


READER = Reader(NAME, _recognises, _read)
