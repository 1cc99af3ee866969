"""Validates runs, trials and results against the built-in schemas and the plan's own."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import polars as pl

from benchledger.core.errors import Problem
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.ledger.round import Run
from benchledger.ledger.stored import RESULTS, RUN, TRIALS
from benchledger.plans.plan import Plan
from benchledger.spec.state import watched
from benchledger.spec.table_schema import ColumnChecks, ColumnSchema, TableSchema
from benchledger.trials.columns import ITEM, REPEAT
from benchledger.trials.schemas import built_in_schemas
from benchledger.trials.validation import Locate, table_problems

NameOf = Callable[[str], str]
"""Turns a path inside the round into the name that messages use."""


def run_problems(plan: Plan, runs: Sequence[Run], name_of: NameOf) -> list[Problem]:
    """Validate all runs in one call, since each call of pandera has a fixed cost."""
    folders = [plan.schedule[run.record.position - 1].folder for run in runs]
    problems = _record_problems(
        [run.record for run in runs],
        [built_in_schemas().run, plan.schemas.run],
        lambda row: (name_of(f"{folders[row or 0]}/{RUN}"), None),
    )
    files = [name_of(f"{folder}/{TRIALS}") for folder in folders]
    for run, file in zip(runs, files, strict=True):
        if run.trials.is_empty() and run.record.status == "ok":
            problems.append(Problem("has no rows", file))
        problems += _repeated_trials(run.trials, file)
    return problems + _trial_problems(plan, [run.trials for run in runs], files)


def results_problems(plan: Plan, results: Sequence[Result], name_of: NameOf) -> list[Problem]:
    def locate(row: int | None) -> tuple[str, None]:
        return name_of(RESULTS) + ("" if row is None else f", result {results[row].id}"), None

    schemas = [built_in_schemas().result, plan.schemas.result]
    problems = _record_problems(results, schemas, locate)
    for row, result in enumerate(results):
        if (result.noise_floor is None) != (result.noise_floor_basis == "unmeasured"):
            cause = f"is {result.noise_floor}, but its basis is {result.noise_floor_basis!r}"
            problems.append(Problem(cause, *locate(row), "noise_floor"))
    return problems


def _trial_problems(plan: Plan, tables: list[pl.DataFrame], files: list[str]) -> list[Problem]:
    starts = [0, *accumulate(map(len, tables))]
    if not starts[-1]:
        return []

    def locate(row: int | None) -> tuple[str, int | None]:
        index = bisect_right(starts, row or 0) - 1
        return files[index], None if row is None else row - starts[index] + 2

    ranges = {
        name: ColumnSchema(checks=ColumnChecks(ge=ends[0], le=ends[1]))
        for name, ends in plan.declaration.number_columns.items()
        if ends
    }
    schemas = [built_in_schemas().trial, TableSchema(columns=ranges), plan.schemas.trial]
    return table_problems(pl.concat(tables), schemas, locate)


def _repeated_trials(trials: pl.DataFrame, file: str) -> list[Problem]:
    if trials[ITEM].n_unique() == trials.height:
        return []
    again = trials.select(~pl.struct(ITEM, REPEAT).is_first_distinct()).to_series().arg_true()
    causes = {row: f"{trials[ITEM][row]!r} has repeat {trials[REPEAT][row]} twice" for row in again}
    return [Problem(cause, file, row + 2, ITEM) for row, cause in causes.items()]


def _record_problems(
    records: Sequence[Record], schemas: Sequence[TableSchema], locate: Locate
) -> list[Problem]:
    """Validate the records' scalar fields. Nested fields get dotted names."""
    rows: list[dict[str, Any]] = [watched(r.model_dump(mode="json"), None) for r in records]
    declared = {name for schema in schemas for name in schema.columns}
    # Each column costs pandera a millisecond, and one that no schema names need only be finite.
    cells = ((name, value) for row in rows for name, value in row.items())
    names = dict.fromkeys(
        name
        for name, value in cells
        if (name in declared and not isinstance(value, list | dict))
        or (isinstance(value, float) and not math.isfinite(value))
    )
    table = pl.DataFrame([_as_column(name, [row.get(name) for row in rows]) for name in names])
    return table_problems(table, schemas, locate)


def _as_column(name: str, values: list[Any]) -> pl.Series:
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int, float} or (kinds == {int} and any(abs(v or 0) >= 2**63 for v in values)):
        values = [None if value is None else float(value) for value in values]
    elif len(kinds) > 1:
        values = [None if value is None else str(value) for value in values]
    return pl.Series(name, values)
