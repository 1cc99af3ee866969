"""Reads airspeed velocity's results for one commit. Each set of parameters is a workload."""

import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Run, Workload
from benchledger.reading.harnesses._shapes import Shape, has_keys, malformed
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "asv"
_METRICS = {"time": _rows.TIME_IN_S, "memory": _rows.MEMORY, "tracked": _rows.COUNTER}
_METRIC_OF_PREFIX = {"time": "time", "mem": "memory", "peakmem": "memory", "track": "tracked"}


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


def recognises(source: Source) -> bool:
    extras = ("result_columns", "env_name", "requirements")
    return any(has_keys(source.json, "commit_hash", "results", key) for key in extras)


def read(source: Source, own_arms: bool) -> list[Sheet]:
    file = _File.load(source)
    run = Run(source=source, name=NAME, commit=_names.public_text(file.commit_hash))
    run.record("settings", {"commit": run.commit})
    run.record("conditions", {**file.params, "env_vars": file.env_vars}, ["machine"])
    workloads: list[Workload] = []
    for name, row in file.results.items():
        if isinstance(row, list):  # A row omits its empty last columns.
            row = {k: v for k, v in zip(file.result_columns, row, strict=False) if v is not None}
        result = _Result.parse(row if isinstance(row, dict) else {"result": row}, source.origin)
        workloads += _workloads(name, result, source.origin)
        # This is the hash of the benchmark's code. asv does not compare across a change either.
        run.record("conditions", {f"version of {name}": result.version and result.version[:12]})
    remedy = "Record the samples with `asv run --record-samples`."
    return run.workload_sheets(workloads, _METRICS, remedy)


def _workloads(name: str, result: _Result, origin: str) -> Iterator[Workload]:
    function = name.rpartition(".")[2].lower()
    metrics = (name for prefix, name in _METRIC_OF_PREFIX.items() if function.startswith(prefix))
    metric = next(metrics, "time" if result.samples else "tracked")
    if result.result is None:
        yield Workload(name, metric, error="failed")
        return
    values = result.result if isinstance(result.result, list) else [result.result]
    all_samples = result.samples or [None] * len(values)
    if not math.prod(map(len, result.params)) == len(values) == len(all_samples):
        raise malformed(f"{name} does not have one result for each set of parameters", origin)
    for setting, value, samples in zip(product(*result.params), values, all_samples, strict=True):
        item = f"{name}({re.sub(' at 0x[0-9a-f]+', '', ', '.join(setting))})" if setting else name
        if value is None:
            yield Workload(item, metric, error="failed")
        elif math.isnan(value):
            yield Workload(item, metric, skipped="skipped")
        else:  # Memory and tracked values are measured once, so the result is the sample.
            yield Workload(item, metric, [samples or ([] if metric == "time" else [value])])
