"""Defines the format of the files in `schemas/`, which plans freeze and pandera enforces."""

from typing import Literal

from pydantic import Field

from benchledger.core.record import Record
from benchledger.spec.fields import Json, Text


class ColumnChecks(Record):
    ge: float | None = None
    gt: float | None = None
    le: float | None = None
    lt: float | None = None
    isin: tuple[Json, ...] | None = None
    notin: tuple[Json, ...] | None = None
    matches: Text | None = None
    """A regular expression for the whole value."""


class ColumnSchema(Record):
    dtype: Literal["str", "int", "float", "bool"] | None = None
    nullable: bool = True
    required: bool = True
    """If false, only the tables that have the column are checked."""
    checks: ColumnChecks = Field(default_factory=ColumnChecks)
    description: Text | None = None


class TableSchema(Record):
    columns: dict[str, ColumnSchema] = {}


class Schemas(Record):
    """A project's own checks, which apply as well as the built-in ones."""

    run: TableSchema = Field(default_factory=TableSchema)
    trial: TableSchema = Field(default_factory=TableSchema)
    result: TableSchema = Field(default_factory=TableSchema)
