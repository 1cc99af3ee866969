"""Reads JMH's JSON. Each fork is a run, and each iteration a sample in ns or ops/s."""

import re
from typing import Any

from benchledger.core.units import NANOSECONDS
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Run, Workload
from benchledger.reading.harnesses._shapes import Shape, at, finite, first_of, has_keys, malformed
from benchledger.trials.conditions import only
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "jmh"
_METRICS = {"time": _rows.TIME_IN_NS, "throughput": MetricHint("higher", unit="ops/s")}
_WARM_UP = ("warmupIterations", "warmupTime", "warmupBatchSize", "measurementTime")
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:\\|/)[^\s=]*[\\/]")
_REMEDY = "Run JMH with `-rf json`, and without `-Djmh.json.rawData=false`."


class _Metric(Shape):
    unit: str = at("scoreUnit", default=...)
    forks: list[list[float]] = at("rawData", default=[])
    histograms: list[list[list[tuple[float, int]]]] = at("rawDataHistogram", default=[])


class _Result(Shape, extra="allow"):
    benchmark: str
    mode: str
    params: dict[str, str] = {}
    primary: _Metric = at("primaryMetric", default=...)
    secondary: dict[str, dict[str, Any]] = at("secondaryMetrics", default={})
    threads: int | None = None
    batch: int | None = at("measurementBatchSize")
    version: str | None = at("jmhVersion")
    arguments: list[str] | None = at("jvmArgs")

    @property
    def name(self) -> str:
        listed = ", ".join(f"{key}={value}" for key, value in sorted(self.params.items()))
        return f"{self.benchmark}({listed})" if listed else self.benchmark

    @property
    def profiled(self) -> dict[str, float | None]:
        """The profilers' figures, without the percentiles that the mode `sample` lists too."""
        scores = {key.lstrip("·"): finite(m.get("score")) for key, m in self.secondary.items()}
        return {key: score for key, score in scores.items() if not key.startswith(("p0.", "p1."))}


def recognises(source: Source) -> bool:
    return has_keys(first_of(source.json), "mode", "primaryMetric")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    results = _Result.load_list(source)
    run = Run(source=source, name=NAME, version=results[0].version)
    items = _names.qualified([(each.name, each.mode) for each in results])
    names = _names.column_names((name for each in results for name in each.profiled), _METRICS)
    workloads, setups, warm_ups = [], {}, {}
    for item, each in zip(items, results, strict=True):
        others = {names[key]: score for key, score in each.profiled.items()}
        workloads.append(Workload(item, *_samples(each.primary, source.origin), others))
        # Where a tool is installed does not affect the results.
        arguments = {"jvmArgs": each.arguments and _FOLDERS.sub("", " ".join(each.arguments))}
        run.record("conditions", only(each.model_extra, "jdkVersion", "vmName") | arguments)
        setups[item] = {"mode": each.mode, "threads": each.threads, "batch": each.batch}
        warm_ups[f"{item} iterations"] = only(each.model_extra, *_WARM_UP)
    run.record("conditions", setups | warm_ups)
    hints = _METRICS | dict.fromkeys(names.values(), _rows.COUNTER)
    metric = _rows.sole(each.metric for each in workloads)
    aliases = {"primaryMetric.score": metric} if metric else {}
    return run.workload_sheets(workloads, hints, _REMEDY, aliases=aliases)


def _samples(measured: _Metric, origin: str) -> tuple[str, list[list[float]]]:
    """Return the metric, and each fork's samples in that metric's unit."""
    above, _, below = measured.unit.partition("/")
    if above in NANOSECONDS:
        metric, factor = "time", NANOSECONDS[above]
    elif above == "ops" and below in NANOSECONDS:
        metric, factor = "throughput", NANOSECONDS["s"] / NANOSECONDS[below]
    else:
        raise malformed(f"the unit {measured.unit!r} is neither a time nor a rate", origin)
    forks = measured.forks or [  # In the mode `sample`, an iteration is the mean of its histogram.
        [sum(v * n for v, n in bins) / sum(n for _, n in bins) for bins in fork if bins]
        for fork in measured.histograms
    ]
    return metric, [[value * factor for value in fork] for fork in forks]
