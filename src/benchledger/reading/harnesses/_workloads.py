"""Turns a timing tool's workloads and their samples into one sheet for each run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note, Some, note, some
from benchledger.core.numbers import counted
from benchledger.reading.harnesses._names import numbered, public_id, public_text
from benchledger.reading.harnesses._rows import Row, frame
from benchledger.reading.plain.finish import NoRowsError
from benchledger.trials import columns
from benchledger.trials.sheet import MetricHint, Sheet

MEASURE = "measure"
"""The tag that says what a workload measures, in a file whose workloads differ in that."""

TIME_IN_NS = MetricHint("lower", unit="ns")
TIME_IN_S = MetricHint("lower", unit="s")
MEMORY = MetricHint("lower", unit="B")


@dataclass(frozen=True)
class Workload:
    name: str
    metric: str
    runs: Sequence[Sequence[float]] = ()
    """The samples of each process. It is empty if the file has only a summary."""
    others: Mapping[str, float | None] = field(default_factory=dict)
    """Side measurements, of which the tool gives one for the whole workload."""
    status: str = columns.OK
    reason: str | None = None

    @property
    def is_summary(self) -> bool:
        return self.status == columns.OK and not any(self.runs)


def workload_sheets(
    template: Sheet, workloads: Sequence[Workload], export_samples: str
) -> list[Sheet]:
    """Fill `template` with rows. `export_samples` says how to make the tool write samples.

    Each process becomes a run, because processes differ from each other more than the samples of
    one process do.
    """
    summaries = [each.name for each in workloads if each.is_summary]
    kept = [replace(w, runs=[r for r in w.runs if r]) for w in workloads if not w.is_summary]
    sampled = {each.metric for each in kept if each.runs}
    if any(each.is_summary and each.metric not in sampled for each in workloads):
        cause = f"has only aggregates, such as those of {public_text(summaries[0])!r}"
        raise NoRowsError(Problem(cause, template.origin), export_samples, code="only-aggregates")
    if not kept:
        raise InputError(
            Problem("holds no benchmarks", template.origin), "Check that they ran.", code="no-rows"
        )
    notes = list(template.notes)
    if summaries:
        notes.append(only_aggregates(some(map(public_id, summaries), 1), export_samples))
    processes = [len(each.runs) for each in kept if each.runs] or [1]
    runs = min(processes)
    if runs < max(processes):
        notes.append(
            Note(
                f"Benchmarks ran in {runs} to {max(processes)} processes: read as {runs}.",
                "uneven-processes",
                {"runs": runs},
            )
        )
    used = {name for each in kept for name in (each.metric, *each.others)}
    metrics = {name: hint for name, hint in template.metrics.items() if name in used}
    tags = (MEASURE,) if len({each.metric for each in kept}) > 1 else ()
    items = list(zip(numbered(each.name for each in kept), kept, strict=True))
    sheet = replace(template, metrics=metrics, tags=tags, workloads=True, notes=tuple(notes))
    tables = (
        [row for item, each in items for row in _rows(item, each, each.runs[run::runs])]
        for run in range(runs)
    )
    return [replace(sheet, rows=frame(rows, metrics, sheet.origin, tags)) for rows in tables]


@note
def only_aggregates(benchmarks: Some, remedy: str) -> str:
    left_out = f"{counted(benchmarks.count, 'benchmark')} with only aggregates"
    return f"Left out {left_out}, such as {benchmarks.first[0]}. {remedy}"


def _rows(item: str, workload: Workload, runs: Sequence[Sequence[float]]) -> list[Row]:
    tags = {MEASURE: workload.metric}
    if workload.status != columns.OK:
        return [Row(item, {}, workload.status, workload.reason, tags=tags)]
    samples = (sample for run in runs for sample in run)
    return [Row(item, {**workload.others, workload.metric: each}, tags=tags) for each in samples]


def with_parameters(name: str, parameters: Mapping[str, object]) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in parameters.items())
    return f"{name}({listed})" if listed else name


def without_local_paths(text: str) -> str:
    """Remove the folders from paths, since where a tool is installed does not affect results."""
    return re.sub(r"(?<![\w.])(?:[A-Za-z]:\\|/)[^\s=]*[\\/]", "", text)
