"""Reads pytest-benchmark's JSON. Each round is a sample, in seconds per call."""

from collections.abc import Iterator
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.reading.harnesses._names import numbered, public_text, public_version
from benchledger.reading.harnesses._rows import Row, to_sheet
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, has_keys, parse
from benchledger.reading.harnesses._workloads import TIME_IN_S
from benchledger.trials.conditions import merged, recorded, without
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

NAME = "pytest-benchmark"
_HARMLESS = (
    *("node", "python_build", "python_implementation_version", "cpuinfo_version", "flags"),
    *("cpuinfo_version_string", "hz_actual", "hz_actual_friendly"),
    *("hz_advertised", "hz_advertised_friendly"),  # Often a reading of the clock, too.
    *("min_rounds", "min_time", "max_time", "precision", "confidence"),
)


class _Benchmark(Shape):
    fullname: str
    group: str | None = None
    options: dict[str, Any] | None = None
    rounds: Count = at("stats", "rounds", default=...)
    data: list[float] | None = at("stats", "data")


class _Report(Shape):
    benchmarks: list[_Benchmark]
    machine_info: dict[str, Any] | None = None
    version: str | None = None
    datetime: Moment = None
    commit: str | None = at("commit_info", "id")
    dirty: bool | None = at("commit_info", "dirty")


def _recognises(source: Source) -> bool:
    return has_keys(source.json, "benchmarks", "machine_info")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    report = parse(_Report, source.json, source.origin)
    _require_samples(report, source.origin)
    items = numbered(each.fullname for each in report.benchmarks)
    benchmarks = dict(zip(items, report.benchmarks, strict=True))
    rows = [
        Row(item, {"time": time}, tags={"group": each.group})
        for item, each in benchmarks.items()
        for time in each.data or ()
    ]
    tags = ("group",) if any(each.group for each in report.benchmarks) else ()
    metrics, notes = {"time": TIME_IN_S}, tuple(_notes(benchmarks))
    return [to_sheet(source, _facts(report), rows, metrics, tags, workloads=True, notes=notes)]


def _require_samples(report: _Report, origin: str) -> None:
    if not report.benchmarks:
        raise InputError(
            Problem("holds no benchmarks", origin), "Check that the tests ran.", code="no-rows"
        )
    if bare := [each.fullname for each in report.benchmarks if not each.data]:
        raise InputError(
            Problem(f"has only summary statistics for {bare[0]!r}", origin),
            "Export the rounds with `pytest --benchmark-json FILE`, or add "
            "`--benchmark-save-data` to `--benchmark-save`.",
            code="only-aggregates",
        )


def _facts(report: _Report) -> HarnessFacts:
    commit = None if report.commit in ("unversioned", "unknown") else public_text(report.commit)
    machine = report.machine_info or {}
    if isinstance(cpu := machine.get("cpu"), dict):
        # The processor's name stands outside its group, where it would be taken for prose.
        machine = machine | {
            "cpu": cpu.get("brand_raw") or cpu.get("brand"),
            "cpuinfo": without(cpu, "brand_raw", "brand", "python_version") or None,
        }
    entries = [machine, *({"options": each.options} for each in report.benchmarks)]
    return HarnessFacts(
        name=NAME,
        version=public_version(report.version),
        settings=recorded({"commit": commit}),
        conditions=merged(recorded(entry, _HARMLESS) for entry in entries),
        commit=f"{commit}-dirty" if commit and report.dirty else commit,
        finished=report.datetime,
        planned_trials=sum(each.rounds for each in report.benchmarks),
    )


def _notes(benchmarks: dict[str, _Benchmark]) -> Iterator[str]:
    yield Note(
        "pytest-benchmark does not record failed tests: check that pytest passed.",
        "failures-unrecorded",
    )
    for item, each in benchmarks.items():
        if (held := len(each.data or ())) != each.rounds:
            yield Note(
                f"{item} ran {each.rounds} rounds, but the file holds {held}.",
                "rounds-missing",
                {"item": item, "held": held},
            )


READER = Reader(NAME, _recognises, _read)
