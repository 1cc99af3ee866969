"""Collects what a reader finds of a run, and turns its rows or workloads into sheets."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import polars as pl
from pydantic import InstanceOf

from benchledger.core.errors import InputError, Problem
from benchledger.core.notices import Note
from benchledger.core.scrub import scrub_value
from benchledger.core.text import counted
from benchledger.reading.harnesses._names import numbered, public_id, public_model, public_text
from benchledger.reading.harnesses._shapes import Shape, finite
from benchledger.reading.plain.finish import NoRowsError
from benchledger.trials import columns, limits
from benchledger.trials.conditions import Recorded, merged, recorded
from benchledger.trials.facts import HarnessFacts, Headline, Usage
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

V = TypeVar("V")
_Kind = Literal["settings", "prompting", "conditions"]

UNIT_RANGE = (0.0, 1.0)
"""The usual range of a score. `Run.sheet` drops a range that the values do not fit."""
SHARE = MetricHint("higher", UNIT_RANGE)
NO_DIRECTION = MetricHint(None, UNIT_RANGE)
COUNTER = MetricHint(incidental=True)
TIME_IN_NS = MetricHint("lower", unit="ns")
TIME_IN_S = MetricHint("lower", unit="s")
MEMORY = MetricHint("lower", unit="B")
SPEND = {
    "input_tokens": MetricHint("lower", unit="tokens", incidental=True),
    "output_tokens": MetricHint("lower", unit="tokens", incidental=True),
    "cost_usd": MetricHint("lower", unit="USD", incidental=True),
}
JUDGING = {columns.JUDGE_COST: SPEND["cost_usd"]}
DURATION = {"duration": MetricHint("lower", unit="s", incidental=True)}
MEASURE = "measure"
"""The tag that says what a workload measures, in a file whose workloads differ in that."""


@dataclass(slots=True)
class Row:
    """One trial. `Run.sheet` scrubs its id and all its text."""

    item: str
    values: Mapping[str, float | None] = field(default_factory=dict)
    error: str | None = None
    """Why the trial errored, if it did."""
    skipped: str | None = None
    """Why the trial was skipped, if it was."""
    reason: str | None = None
    """A remark on a trial that neither errored nor was skipped."""
    repeat: int | None = None
    """If it is None, an item's rows are numbered in their order."""
    cached: bool | None = None
    finish_reason: str | None = None
    retries: int | None = None
    ungraded: bool | None = None
    """True if a grader failed. That leaves scores unmeasured, and is no error of the arm."""
    item_hash: str | None = None
    model: str | None = None
    tags: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def status(self) -> str:
        if self.error is not None:
            return columns.ERROR
        return columns.OK if self.skipped is None else columns.SKIPPED


@dataclass(frozen=True)
class Workload:
    """One benchmark of a timing tool. `error` and `skipped` are as in a Row."""

    name: str
    metric: str
    runs: Sequence[Sequence[float]] = ()
    """The samples of each process. It is empty if the file has only a summary."""
    others: Mapping[str, float | None] = field(default_factory=dict)
    """Side measurements, of which the tool gives one for the whole workload."""
    error: str | None = None
    skipped: str | None = None

    @property
    def is_summary(self) -> bool:
        return not (self.error or self.skipped or any(self.runs))


class Run(HarnessFacts, frozen=False):
    """One run while it is being read. A reader sets its facts, and then asks for its sheet."""

    source: InstanceOf[Source]
    notes: list[str] = []
    parts: dict[str, dict[str, Recorded]] = {}
    """The distinct entries that `record` was given, by their kind."""

    def note(self, code: str, sentence: str, **fields: object) -> None:
        self.notes.append(Note(sentence, code, fields))

    def note_summaries(self, names: Sequence[str], remedy: str) -> None:
        """Note the benchmarks that have no samples, if there are any."""
        if names:
            what = f"{counted(len(names), 'benchmark')} with only aggregates"
            message = f"Left out {what}, such as {public_id(names[0])}. {remedy}"
            self.note("only-aggregates", message, benchmarks=len(names))

    def record(self, kind: _Kind, entries: Mapping[str, Any], ignore: Collection[str] = ()) -> None:
        """Add entries in a form that is safe to publish. An entry keeps every value it is given."""
        parts = self.parts.setdefault(kind, {})
        if (key := repr(entries)) not in parts:
            parts[key] = recorded(entries, ignore)

    def headline(self, metric: str, value: float | None, how: str) -> None:
        """Record the harness's own figure, if it has one, and why it may differ from ours."""
        if value is not None:
            self.headlines += (Headline(metric=metric, value=value, how=how),)

    def checked_headline(
        self, metric: str, value: float, how: str, recounted: float | None, lost: int
    ) -> None:
        """Record the harness's figure. Give `how` as its cause only if `recounted` equals it."""
        if recounted is None or not math.isclose(value, recounted, rel_tol=1e-6, abs_tol=1e-9):
            how = "computes it in a way that its rows do not reproduce"
            if lost > 0:
                how = f"also counts {counted(lost, 'trial')} missing from these files"
        self.headline(metric, value, how)

    def sheet(self, rows: Sequence[Row], hints: Mapping[str, MetricHint], **fields: Any) -> Sheet:
        """Make the sheet, without the side measurements that no row has.

        The ids, the model and the version are scrubbed here. `fields` are further fields of Sheet.
        """
        limits.check_shape(len(rows), len(hints), self.source.origin)
        metrics = {}
        for name, hint in hints.items():
            values, (low, high) = measured(rows, name), hint.range or (-math.inf, math.inf)
            if values or not hint.incidental:
                fits = all(low <= value <= high for value in values)
                metrics[name] = hint if fits else replace(hint, range=None)
        if failed := sum(bool(row.ungraded) for row in rows):
            said = f"A grader failed on {counted(failed, 'trial')}, so its scores are unmeasured."
            self.note("graders-failed", said, trials=failed)
        facts = {name: getattr(self, name) for name in HarnessFacts.model_fields}
        facts |= {kind: merged(parts.values()) for kind, parts in self.parts.items()}
        facts["model"] = public_model(self.model)
        facts["version"] = scrub_value(self.version or "") or None
        tags = tuple(dict.fromkeys(name for row in rows for name in row.tags))
        table = _frame(rows, list(metrics), tags)
        sheet = Sheet(self.source.origin, self.name or "", table, (self.source.path,), tags=tags)
        sheet = replace(sheet, metrics=metrics, facts=HarnessFacts(**facts), notes=(*self.notes,))
        return replace(sheet, **fields)

    def scored_sheet(self, rows: list[Row], hints: dict[str, MetricHint], **fields: Any) -> Sheet:
        """Make the sheet with only the metrics that some row has. Refuse a run that has none."""
        if metrics := {name: hint for name, hint in hints.items() if measured(rows, name)}:
            return self.sheet(rows, metrics, **fields)
        remedy = "Check that the run finished, and was scored."
        raise self.source.error("no-scores", "holds no scores", remedy)

    def workload_sheets(
        self, workloads: list[Workload], hints: dict[str, MetricHint], remedy: str, **fields: Any
    ) -> list[Sheet]:
        """Make a sheet for each process, since times vary more between processes than within one.

        `remedy` says how to make the tool write its samples.
        """
        summaries = [each for each in workloads if each.is_summary]
        kept = [replace(w, runs=[r for r in w.runs if r]) for w in workloads if not w.is_summary]
        if {each.metric for each in summaries} - {each.metric for each in kept if each.runs}:
            raise only_aggregates(self.source, remedy)
        if not kept:
            raise no_rows(self.source, "Check that the benchmarks ran.")
        self.note_summaries([each.name for each in summaries], remedy)
        processes = [len(each.runs) for each in kept if each.runs] or [1]
        if (runs := min(processes)) < max(processes):
            message = f"Benchmarks used {runs} to {max(processes)} processes. Runs counted: {runs}."
            self.note("uneven-processes", message, runs=runs)
        used = {name for each in kept for name in (each.metric, *each.others)}
        metrics = {name: hint for name, hint in hints.items() if name in used}
        is_mixed = len({each.metric for each in kept}) > 1
        tables: list[list[Row]] = [[] for _ in range(runs)]
        for item, each in zip(numbered(each.name for each in kept), kept, strict=True):
            tags = {MEASURE: each.metric} if is_mixed else {}
            for run, rows in enumerate(tables):
                samples = (sample for process in each.runs[run::runs] for sample in process)
                timed = [Row(item, {**each.others, each.metric: s}, tags=tags) for s in samples]
                rows += timed or [Row(item, {}, each.error, each.skipped, tags=tags)]
        return [self.sheet(rows, metrics, workloads=True, **fields) for rows in tables]


def _frame(rows: Sequence[Row], metrics: Sequence[str], tags: Sequence[str]) -> pl.DataFrame:
    ids = {item: public_id(item) for item in {row.item for row in rows}}
    optional = (
        pl.Series(columns.CACHED, [row.cached for row in rows], pl.Boolean),
        _scrubbed(columns.FINISH_REASON, [row.finish_reason for row in rows]),
        pl.Series(columns.RETRIES, [row.retries for row in rows], pl.Int64),
        pl.Series(columns.UNGRADED, [row.ungraded for row in rows], pl.Boolean),
        _scrubbed(columns.ITEM_HASH, [row.item_hash for row in rows]),
        _scrubbed(columns.MODEL, [row.model for row in rows]),
    )
    table = [
        pl.Series(columns.ITEM, [ids[row.item] for row in rows], pl.String),
        pl.Series(columns.REPEAT, [row.repeat for row in rows], pl.Int64),
        pl.Series(columns.STATUS, [row.status for row in rows], pl.String),
        _scrubbed(columns.REASON, [row.error or row.skipped or row.reason for row in rows]),
        *(series for series in optional if series.count() and series.name not in (*metrics, *tags)),
        *(pl.Series(name, [row.values.get(name) for row in rows], pl.Float64) for name in metrics),
        *(_scrubbed(name, [row.tags.get(name) for row in rows]) for name in tags),
        pl.Series(columns.LINE, range(1, len(rows) + 1), pl.Int64),
    ]
    repeats = pl.col(columns.REPEAT).fill_null(pl.int_range(pl.len()).over(columns.ITEM))
    return pl.DataFrame(table).with_columns(repeats).fill_nan(None)


def _scrubbed(name: str, texts: list[str | None]) -> pl.Series:
    scrubbed = {text: public_text(text) for text in set(texts)}
    return pl.Series(name, [scrubbed[text] for text in texts], pl.String)


def not_trials(source: Source, code: str, cause: str, remedy: str) -> InputError:
    """Make the error for a file that is left out if it lies in a folder that has results."""
    return NoRowsError(Problem(cause, source.origin), remedy, code=code)


def only_aggregates(source: Source, remedy: str) -> InputError:
    return not_trials(source, "only-aggregates", "has only aggregates", remedy)


def missing_samples(source: Source, remedy: str) -> InputError:
    """Make the error for a run that kept no samples. It stops the reading of a folder too."""
    return source.error("only-aggregates", "has only aggregates", remedy)


def no_rows(source: Source, remedy: str) -> InputError:
    return source.error("no-rows", "holds no results", remedy)


def sole(values: Iterable[V]) -> V | None:
    """Return the value that all of `values` share, or None if they differ."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def measured(rows: Iterable[Row], metric: str) -> list[float]:
    values = (row.values.get(metric) for row in rows)
    return [value for value in values if value is not None and not math.isnan(value)]


def total(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return finite(sum(known)) if known else None


def mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def total_usage(parts: Iterable[Usage | Shape]) -> Usage:
    """Add up tokens and costs. A Shape gives those that it declares under the names in Usage."""
    listed = list(parts)
    totals = {key: total(getattr(each, key, None) for each in listed) for key in Usage.model_fields}
    return Usage.model_validate(totals)


def spend(usage: Usage | Shape) -> dict[str, float | None]:
    return {name: finite(getattr(usage, name, None)) for name in SPEND}
