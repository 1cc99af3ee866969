"""Enforces table schemas with pandera, including the cases that it would pass in silence."""

from collections.abc import Callable, Sequence
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrors

from benchledger.core.errors import Problem
from benchledger.spec.table_schema import ColumnSchema, TableSchema
from benchledger.trials.cells import engine_for

Locate = Callable[[int | None], tuple[str, int | None]]
"""From a row's index (None for the whole table) to its file and line."""

_DTYPES = {"str": pl.String, "int": pl.Int64, "float": pl.Float64, "bool": pl.Boolean}
_LIMITS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}
_REQUIRED = "is required"
_FINITE = pa.Check(
    lambda data: data.lazyframe.select(pl.col(data.key).is_finite()), error="is not a finite number"
)
_WHOLE = pa.Check(
    lambda data: data.lazyframe.select(pl.col(data.key) % 1 == 0), error="is not a whole number"
)

_Checks = list[tuple[type[pl.DataType] | None, pa.Check]]
"""Each check, after the type to which the column is cast for it."""


def table_problems(
    table: pl.DataFrame, schemas: Sequence[TableSchema], locate: Locate
) -> list[Problem]:
    """List every failure of every schema. `table` must be eager, as pandera skips a lazy one."""
    if table.is_empty():
        return [Problem("has no rows", *locate(None))]
    problems: list[Problem] = []
    floats = (name for name, dtype in table.schema.items() if dtype.is_float())
    checks: dict[str, _Checks] = {name: [(None, _FINITE)] for name in floats}
    filled: set[str] = set()
    for name, column in (pair for schema in schemas for pair in schema.columns.items()):
        if name not in table.columns:
            if column.required:
                problems.append(Problem("is required, and absent", *locate(None), name))
        elif cause := _type_mismatch(table.schema[name], column):
            problems.append(Problem(cause, *locate(None), name))
        else:
            checks.setdefault(name, []).extend(_checks(column, table.schema[name]))
            may_be_empty = table[name].has_nulls() or table.schema[name].is_float()  # NaN counts.
            if may_be_empty and not column.nullable:
                filled.add(name)
    for name, row, cause in _failures(table, checks, filled):
        value = None if row is None else table[name][row]
        found = "is empty, but" if value is None else repr(value)
        problems.append(Problem(f"{found} {cause}", *locate(row), name))
    return sorted(dict.fromkeys(problems), key=lambda p: (p.file or "", p.line or 0))


def _failures(
    table: pl.DataFrame, checks: dict[str, _Checks], filled: set[str]
) -> list[tuple[str, int | None, str]]:
    failures: list[tuple[str, int | None, str]] = []
    with (
        # PANDERA_VALIDATION_ENABLED and its depth setting must not switch the ledger's checks off.
        config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA),
        pl.Config(engine_affinity=engine_for(len(table))),
    ):
        for name, listed in checks.items():
            for dtype in {dtype for dtype, _ in listed} or ([None] if name in filled else []):
                values = table[name].cast(dtype) if dtype else table[name]
                own = [check for wanted, check in listed if wanted == dtype]
                # The column is renamed, since pandera reads some names as patterns.
                column = pa.Column(name="value", checks=own, nullable=name not in filled)
                try:
                    column.validate(values.to_frame("value"), lazy=True)
                except SchemaErrors as errors:
                    for row, check in errors.failure_cases.select("index", "check").iter_rows():
                        failures += [(name, row, _REQUIRED if check == "not_nullable" else check)]
    return failures


def _type_mismatch(dtype: pl.DataType, column: ColumnSchema) -> str | None:
    if dtype == pl.Null:
        return None
    wanted = column.dtype
    is_number = wanted in ("int", "float") and dtype.is_numeric()
    if wanted and dtype != _DTYPES[wanted] and not is_number:
        return f"holds {dtype}, and should hold {wanted}"
    if not dtype.is_numeric() and any(getattr(column.checks, key) is not None for key in _LIMITS):
        return f"holds {dtype}, which has no numeric limits"
    return None


def _checks(column: ColumnSchema, dtype: pl.DataType) -> _Checks:
    if dtype == pl.Null:
        return []
    declared = column.checks
    checks: _Checks = [(None, _WHOLE)] if column.dtype == "int" and dtype.is_float() else []
    for name, words in _LIMITS.items():
        if (limit := getattr(declared, name)) is not None:
            cause = f"should be {words} {limit:g}"
            checks.append((None, getattr(pa.Check, name)(limit, error=cause)))
    for name, words in (("isin", "one"), ("notin", "none")):
        if (choices := getattr(declared, name)) is not None:
            cause = f"should be {words} of {list(choices)}"
            common, spelt = _comparable(choices, dtype)
            checks.append((common, getattr(pa.Check, name)(spelt, error=cause)))
    if pattern := declared.matches:
        checks.append((pl.String, _matches(pattern)))
    return checks


def _matches(pattern: str) -> pa.Check:
    """Check a pattern with polars. pandera's own check would demand Python's syntax."""
    return pa.Check(
        lambda data: data.lazyframe.select(pl.col(data.key).str.contains(f"^(?:{pattern})$")),
        error=f"should match {pattern}",
    )


def _comparable(choices: Sequence[Any], dtype: pl.DataType) -> tuple[type[pl.DataType], list[Any]]:
    """Convert the values from YAML to a type that the column can be cast to."""
    if dtype.is_numeric():
        return pl.Float64, [float(choice) for choice in choices if isinstance(choice, int | float)]
    return pl.String, [str(c).lower() if isinstance(c, bool) else str(c) for c in choices]
