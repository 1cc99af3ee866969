"""Reads pytest-benchmark's JSON. Each round is a sample, in seconds per call."""

from typing import Any

from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, has_keys
from benchledger.trials.conditions import without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "pytest-benchmark"
_HARMLESS = (
    *("node", "python_build", "python_implementation_version", "cpuinfo_version", "flags"),
    *("cpuinfo_version_string", "hz_actual", "hz_actual_friendly", "hz_advertised"),
    *("hz_advertised_friendly", "min_rounds", "min_time", "max_time", "precision", "confidence"),
)
_REMEDY = "Use `pytest --benchmark-json FILE`, or `--benchmark-save` with `--benchmark-save-data`."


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


def recognises(source: Source) -> bool:
    return has_keys(source.json, "benchmarks", "machine_info")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    report = _Report.load(source)
    if not (benchmarks := report.benchmarks):
        raise _rows.no_rows(source, "Check that the tests ran.")
    run = Run(source=source, name=NAME, version=report.version, finished=report.datetime)
    run.planned_trials = sum(each.rounds for each in benchmarks)
    message = "pytest-benchmark does not record failed tests: check that pytest passed."
    run.note("failures-unrecorded", message)
    if report.commit not in ("unversioned", "unknown"):
        commit = _names.public_text(report.commit)
        run.commit = f"{commit}-dirty" if commit and report.dirty else commit
        run.record("settings", {"commit": commit})
    machine = report.machine_info or {}
    if isinstance(cpu := machine.get("cpu"), dict):
        # Inside a group, the processor's name would be taken for prose and hashed.
        machine["cpu"] = cpu.get("brand_raw") or cpu.get("brand")
        machine["cpuinfo"] = without(cpu, "brand_raw", "brand", "python_version") or None
    run.record("conditions", machine, _HARMLESS)
    rows, has_groups = [], any(each.group for each in benchmarks)
    for item, each in zip(_names.numbered(b.fullname for b in benchmarks), benchmarks, strict=True):
        if not each.data:
            raise _rows.missing_samples(source, _REMEDY)
        tags = {"group": each.group} if has_groups else {}
        rows += [Row(item, {"time": time}, tags=tags) for time in each.data]
        run.record("conditions", {"options": each.options}, _HARMLESS)
        if (held := len(each.data)) != each.rounds:
            message = f"{_names.public_id(item)} ran {each.rounds} rounds; the file has {held}."
            run.note("rounds-missing", message, planned=each.rounds, held=held)
    return [run.sheet(rows, {"time": _rows.TIME_IN_S}, workloads=True)]
