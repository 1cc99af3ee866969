"""Reads JMH's JSON. Each iteration is a sample, in ns or operations a second.

Each fork is a run.
"""

from collections import Counter
from typing import Any

from pydantic import Field

from benchledger.core.units import NANOSECONDS
from benchledger.reading.harnesses._names import column_names, public_version
from benchledger.reading.harnesses._rows import empty_sheet
from benchledger.reading.harnesses._shapes import Shape, finite, has_keys, malformed, parse_each
from benchledger.reading.harnesses._workloads import (
    TIME_IN_NS,
    Workload,
    with_parameters,
    without_local_paths,
    workload_sheets,
)
from benchledger.trials.conditions import merged, only, recorded
from benchledger.trials.facts import HarnessFacts
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "jmh"
_METRICS = {"time": TIME_IN_NS, "throughput": MetricHint("higher", unit="ops/s")}
_ITERATIONS = ("warmupIterations", "warmupTime", "warmupBatchSize", "measurementTime")
"""These decide how warm the JVM is. More forks or measured iterations only add samples."""
_EXPORT = "Run JMH with `-rf json`, and without `-Djmh.json.rawData=false`."


class _Metric(Shape):
    score: Any = None
    unit: str = Field(alias="scoreUnit")
    forks: list[list[float]] = Field([], alias="rawData")
    histograms: list[list[list[tuple[float, int]]]] = Field([], alias="rawDataHistogram")

    @property
    def samples(self) -> list[list[float]]:
        """Each fork's samples. In the mode `sample`, an iteration is the mean of its histogram."""
        return self.forks or [
            [sum(v * n for v, n in bins) / sum(n for _, n in bins) for bins in fork if bins]
            for fork in self.histograms
        ]


class _Result(Shape, extra="allow"):
    benchmark: str
    mode: str
    params: dict[str, str] = {}
    primary: _Metric = Field(alias="primaryMetric")
    secondary: dict[str, dict[str, Any]] = Field({}, alias="secondaryMetrics")
    threads: int | None = None
    batch: int | None = Field(None, alias="measurementBatchSize")
    version: str | None = Field(None, alias="jmhVersion")
    jdk: str | None = Field(None, alias="jdkVersion")
    vm: str | None = Field(None, alias="vmName")
    arguments: list[str] | None = Field(None, alias="jvmArgs")

    @property
    def name(self) -> str:
        return with_parameters(self.benchmark, dict(sorted(self.params.items())))


def _recognises(source: Source) -> bool:
    results = source.json
    return isinstance(results, list) and has_keys(next(iter(results), 0), "mode", "primaryMetric")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    results = parse_each(_Result, source.json, source.origin)
    modes = Counter(name for name, _ in {(each.name, each.mode) for each in results})
    names = [f"{r.name} {r.mode}" if modes[r.name] > 1 else r.name for r in results]
    profiled = column_names((name for each in results for name in _profiled(each)), _METRICS)
    workloads = [
        _workload(name, each, profiled, source.origin)
        for name, each in zip(names, results, strict=True)
    ]
    measures = {each.metric for each in workloads}
    template = empty_sheet(
        source,
        _facts(names, results),
        metrics=_METRICS | dict.fromkeys(profiled.values(), MetricHint(incidental=True)),
        aliases={"primaryMetric.score": measures.pop()} if len(measures) == 1 else {},
    )
    return workload_sheets(template, workloads, _EXPORT)


def _profiled(result: _Result) -> dict[str, float | None]:
    """Return the profilers' figures, without the percentiles that the mode `sample` lists too."""
    scores = {key.lstrip("·"): finite(each.get("score")) for key, each in result.secondary.items()}
    return {key: score for key, score in scores.items() if not key.startswith(("p0.", "p1."))}


def _workload(name: str, result: _Result, profiled: dict[str, str], origin: str) -> Workload:
    above, _, below = result.primary.unit.partition("/")
    if above in NANOSECONDS:
        metric, factor = "time", NANOSECONDS[above]
    elif above == "ops" and below in NANOSECONDS:
        metric, factor = "throughput", NANOSECONDS["s"] / NANOSECONDS[below]
    else:
        cause = f"{name} is in {result.primary.unit!r}, which is neither a time nor a rate"
        raise malformed(cause, origin)
    forks = [[value * factor for value in fork] for fork in result.primary.samples]
    others = {profiled[key]: score for key, score in _profiled(result).items()}
    return Workload(name, metric, forks, others)


def _facts(names: list[str], results: list[_Result]) -> HarnessFacts:
    machines = (
        {
            "jdkVersion": each.jdk,
            "vmName": each.vm,
            "jvmArgs": each.arguments and without_local_paths(" ".join(each.arguments)),
        }
        for each in results
    )
    own = {
        name: {"mode": each.mode, "threads": each.threads, "batch": each.batch}
        for name, each in zip(names, results, strict=True)
    }
    own |= {
        f"{name} iterations": only(each.model_extra, *_ITERATIONS)
        for name, each in zip(names, results, strict=True)
    }
    return HarnessFacts(
        name=NAME,
        version=public_version(results[0].version),
        conditions=merged(map(recorded, machines)) | recorded(own),
    )


READER = Reader(NAME, _recognises, _read)
