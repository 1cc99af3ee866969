"""Reads pytest-benchmark's JSON. Each round is a sample, in seconds per call."""

from typing import Any

from benchledger.core.notices import Note
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, has_keys
from benchledger.trials.conditions import merged, recorded, without
from benchledger.trials.facts import HarnessFacts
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
    message = "pytest-benchmark does not record failed tests: check that pytest passed."
    rows, notes = [], [Note(message, "failures-unrecorded")]
    has_groups = any(each.group for each in benchmarks)
    for item, each in zip(_names.numbered(b.fullname for b in benchmarks), benchmarks, strict=True):
        if not each.data:
            raise _rows.missing_samples(source, _REMEDY)
        tags = {"group": each.group} if has_groups else {}
        rows += [Row(item, {"time": time}, tags=tags) for time in each.data]
        if (held := len(each.data)) != each.rounds:
            message = f"{_names.public_id(item)} ran {each.rounds} rounds; the file has {held}."
            notes.append(Note(message, "rounds-missing", {"planned": each.rounds, "held": held}))
    is_known = report.commit not in ("unversioned", "unknown")
    commit = _names.public_text(report.commit) if is_known else None
    machine = report.machine_info or {}
    if isinstance(cpu := machine.get("cpu"), dict):
        # Inside a group, the processor's name would be taken for prose and hashed.
        machine["cpu"] = cpu.get("brand_raw") or cpu.get("brand")
        machine["cpuinfo"] = without(cpu, "brand_raw", "brand", "python_version") or None
    entries = [machine, *({"options": each.options} for each in benchmarks)]
    facts = HarnessFacts(
        name=NAME,
        version=report.version,
        settings=recorded({"commit": commit}),
        conditions=merged(recorded(entry, _HARMLESS) for entry in entries),
        commit=f"{commit}-dirty" if commit and report.dirty else commit,
        finished=report.datetime,
        planned_trials=sum(each.rounds for each in benchmarks),
    )
    return [_rows.to_sheet(source, facts, rows, {"time": _rows.TIME_IN_S}, notes, workloads=True)]
