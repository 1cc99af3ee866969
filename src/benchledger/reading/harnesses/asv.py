"""Reads airspeed velocity's results for one commit. Each set of parameters is a workload."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from benchledger.reading.harnesses._names import public_text
from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, has_keys, malformed, parse
from benchledger.reading.harnesses._workloads import (
    MEMORY,
    TIME_IN_S,
    Workload,
    workload_sheets,
)
from benchledger.trials import columns
from benchledger.trials.conditions import recorded
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "asv"
_METRICS = {"time": TIME_IN_S, "memory": MEMORY, "tracked": MetricHint(incidental=True)}
_EXPORT = "Record the samples with `asv run --record-samples`."
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class _Result(Shape):
    result: list[float | None] | float | None = None
    params: list[list[str]] = []
    samples: list[list[float] | None] | None = None
    version: str | None = None


class _File(Shape):
    commit_hash: str
    result_columns: list[str] = []
    results: dict[str, Any]
    params: dict[str, Any] = {}
    env_vars: dict[str, Any] | None = None


def _recognises(source: Source) -> bool:
    return has_keys(source.json, "commit_hash", "results") and (
        not source.json.keys().isdisjoint(["result_columns", "env_name", "requirements"])
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    file = parse(_File, source.json, source.origin)
    results = {
        name: parse(_Result, _by_column(row, file), f"{source.origin}, {name}")
        for name, row in file.results.items()
    }
    workloads = [w for name, each in results.items() for w in _workloads(name, each, source.origin)]
    # asv hashes each benchmark's own code, and does not compare across a change to it either.
    code = {f"version of {name}": r.version and r.version[:12] for name, r in results.items()}
    commit = public_text(file.commit_hash)
    facts = HarnessFacts(
        name=NAME,
        commit=commit,
        settings=recorded({"commit": commit}),
        conditions=recorded({**file.params, "env_vars": file.env_vars, **code}, {"machine"}),
    )
    return workload_sheets(empty_sheet(source, facts, metrics=_METRICS), workloads, _EXPORT)


def _by_column(row: Any, file: _File) -> Any:
    """Name a row's values. A row omits empty last columns, and the first format had no columns."""
    if isinstance(row, list):
        pairs = zip(file.result_columns, row, strict=False)
        return {column: value for column, value in pairs if value is not None}
    return row if isinstance(row, dict) else {"result": row}


def _workloads(name: str, result: _Result, origin: str) -> Iterator[Workload]:
    kind = name.rpartition(".")[2].lower()
    metric = "time" if kind.startswith("time") or result.samples else "tracked"
    if kind.startswith(("mem", "peakmem", "track")):
        metric = "tracked" if kind.startswith("track") else "memory"
    if result.result is None:
        yield Workload(name, metric, status=columns.ERROR, reason="failed")
        return
    values = result.result if isinstance(result.result, list) else [result.result]
    recorded_samples = result.samples or [None] * len(values)
    if not math.prod(map(len, result.params)) == len(values) == len(recorded_samples):
        cause = f"{name} does not have one result for each set of parameters"
        raise malformed(cause, origin)
    sets = product(*result.params)
    for setting, value, samples in zip(sets, values, recorded_samples, strict=True):
        item = f"{name}({_ADDRESS.sub('', ', '.join(setting))})" if setting else name
        if value is None:
            yield Workload(item, metric, status=columns.ERROR, reason="failed")
        elif math.isnan(value):
            yield Workload(item, metric, status=columns.SKIPPED, reason="skipped")
        else:
            # Memory and tracked values are measured once, so the result is the sample.
            yield Workload(item, metric, [samples or ([] if metric == "time" else [value])])


READER = Reader(NAME, _recognises, _read)
