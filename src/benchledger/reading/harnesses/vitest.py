"""Reads the benchmarks in Vitest 5's `--reporter=json`, or in the earlier `--outputJson`, in ms."""

from pathlib import PureWindowsPath

from pydantic import AliasChoices, Field

from benchledger.core.text import joined
from benchledger.reading.harnesses._rows import Run, Workload, only_aggregates
from benchledger.reading.harnesses._shapes import Shape, at, first_of, has_keys
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "vitest"
_METRICS = {"time": MetricHint("lower", unit="ms")}
_REMEDY = (
    "With Vitest 5, set `benchmark.retainSamples` to true and run `vitest bench --reporter=json`. "
    "Before 5, set `benchmark.includeSamples`, have a reporter of your own write each task's "
    "`result.benchmark.samples` as rows of `item` and `time_ms`, and compare with `--unit trial`."
)


class _Task(Shape, validate_by_name=True):
    name: str = "benchmark"
    samples: list[float] = at("latency", "samples", default=[])  # Before 5, `samples`.
    is_stored: bool = at("fromStore", default=False)
    """Whether `bench.from` loaded it from an earlier run, so that this run did not measure it."""


class _Group(Shape):
    name: str | None = at("fullName")
    tasks: list[_Task] = Field(validation_alias=AliasChoices("tasks", "benchmarks"))


class _Test(Shape):
    name: str = at("fullName", default=...)
    status: str
    benchmarks: list[_Group] = []


class _File(Shape):
    name: str = ""
    tests: list[_Test] = at("assertionResults", default=[])
    groups: list[_Group] = []  # Before 5, a file has these in place of tests.


class _Report(Shape):
    files: list[_File] = Field([], validation_alias=AliasChoices("testResults", "files"))


def recognises(source: Source) -> bool:
    """Recognise a single stored task too, so that it is refused with the remedy."""
    if has_keys(document := source.json, "numTotalTests", "testResults"):
        tests = (test for file in document["testResults"] for test in file["assertionResults"])
        return any(test.get("benchmarks") for test in tests)
    is_task = has_keys(document, "latency", "totalTime") and has_keys(document["latency"], "rme")
    return is_task or has_keys(first_of(first_of(document, "files"), "groups"), "benchmarks")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    workloads = []
    for file in _Report.load(source).files:
        for group in file.groups:
            for task in group.tasks:
                name = joined(" > ", group.name, task.name)
                workloads.append(Workload(name, "time", [task.samples]))
        # Ordinary tests can share the report, so only a file with benchmarks counts.
        for test in file.tests if any(test.benchmarks for test in file.tests) else ():
            name = joined(" > ", PureWindowsPath(file.name).name, test.name)
            tasks = [task for each in test.benchmarks for task in each.tasks if not task.is_stored]
            workloads += [Workload(f"{name} > {t.name}", "time", [t.samples]) for t in tasks]
            if test.status == "failed" and not tasks:
                workloads.append(Workload(name, "time", error="failed"))
    if not workloads:
        raise only_aggregates(source, _REMEDY)
    return Run(source=source, name=NAME).workload_sheets(workloads, _METRICS, _REMEDY)
