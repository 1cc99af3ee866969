"""Reads Vitest's benchmarks, in milliseconds, if the report kept their samples.

Up to version 4 they are in `vitest bench --outputJson`. From version 5 they are in
`--reporter=json`, and a single benchmark's are in the file that its `writeResult` names.
"""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from pydantic import Field

from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, at, first_of, has_keys, parse
from benchledger.reading.harnesses._workloads import Workload, workload_sheets
from benchledger.trials import columns
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "vitest"
_EXPORT = (
    "With Vitest 5, set `benchmark.retainSamples` to true and run `vitest bench --reporter=json`. "
    "Before 5, set `benchmark.includeSamples`, have a reporter of your own write each task's "
    "`result.benchmark.samples` as rows of `item` and `time_ms`, and compare with `--unit trial`."
)


class _Task(Shape):
    name: str = "benchmark"
    samples: list[float] = []
    latencies: list[float] | None = at("latency", "samples")
    is_stored: bool = Field(False, alias="fromStore")
    """Loaded from an earlier run by `bench.from`, and so not measured in this one."""


class _Comparison(Shape):
    tasks: list[_Task]


class _Test(Shape):
    name: str = Field(alias="fullName")
    status: str
    benchmarks: list[_Comparison] = []


class _Group(Shape):
    name: str = Field("", alias="fullName")
    benchmarks: list[_Task]


class _File(Shape):
    path: str = Field("", alias="name")
    groups: list[_Group] = []
    tests: list[_Test] = Field([], alias="assertionResults")


class _Report(Shape):
    files: list[_File] = []
    test_files: list[_File] = Field([], alias="testResults")


def _recognises(source: Source) -> bool:
    document = source.json
    if has_keys(document, "numTotalTests", "testResults"):
        tests = (test for file in document["testResults"] for test in file["assertionResults"])
        return any(test.get("benchmarks") for test in tests)
    is_older = has_keys(first_of(first_of(document, "files"), "groups"), "benchmarks")
    return is_older or _is_one_task(source)


def _is_one_task(source: Source) -> bool:
    is_task = has_keys(source.json, "latency", "throughput", "totalTime")
    return is_task and has_keys(source.json["latency"], "rme", "samplesCount")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    if _is_one_task(source):
        workloads = [_workload(parse(_Task, source.json, source.origin))]
    else:
        report = parse(_Report, source.json, source.origin)
        workloads = [each for file in (*report.files, *report.test_files) for each in _in(file)]
    metrics = {"time": MetricHint("lower", unit="ms")}
    template = empty_sheet(source, HarnessFacts(name=NAME), metrics=metrics)
    return workload_sheets(template, workloads, _EXPORT)


def _in(file: _File) -> Iterator[Workload]:
    for group in file.groups:
        yield from (_workload(task, group.name) for task in group.benchmarks)
    # Ordinary tests can share the report, so only a file with benchmarks counts.
    for test in file.tests if any(test.benchmarks for test in file.tests) else ():
        name = " > ".join(filter(None, [PureWindowsPath(file.path).name, test.name]))
        tasks = [task for each in test.benchmarks for task in each.tasks if not task.is_stored]
        yield from (_workload(task, name) for task in tasks)
        if test.status == "failed" and not tasks:
            yield Workload(name, "time", status=columns.ERROR, reason="failed")


def _workload(task: _Task, group: str = "") -> Workload:
    name = " > ".join(filter(None, [group, task.name]))
    return Workload(name, "time", [task.latencies or task.samples])


READER = Reader(NAME, _recognises, _read)
