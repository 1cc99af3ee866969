"""The built-in schemas, and a project's own from `schemas/`."""

from functools import cache
from pathlib import Path

import polars as pl

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import read_text
from benchledger.spec.table_schema import Schemas, TableSchema
from benchledger.spec.yaml_file import parse_yaml, validate

BUILT_IN_FOLDER = Path(__file__).parent


@cache
def built_in_schemas() -> Schemas:
    return Schemas(**_tables(BUILT_IN_FOLDER))


def project_schemas(root: Path) -> Schemas:
    """Read the checks that the project's files add to the built-in schemas."""
    added = {}
    for name, table in _tables(root / "schemas").items():
        built_in = getattr(built_in_schemas(), name).columns
        own = {key: column for key, column in table.columns.items() if column != built_in.get(key)}
        added[name] = TableSchema(columns=own)
    return Schemas(**added)


def _tables(folder: Path) -> dict[str, TableSchema]:
    tables = {}
    for name in Schemas.model_fields:
        path, shown = folder / f"{name}.yaml", f"schemas/{name}.yaml"
        if path.exists():
            tables[name] = validate(TableSchema, parse_yaml(read_text(path, shown), shown))
            _check_patterns(tables[name], shown)
        for misnamed in (f"{name}.yml", f"{name}s.yaml", f"{name}s.yml"):
            if (folder / misnamed).exists() and not path.exists():
                problem = Problem("would not be enforced", f"schemas/{misnamed}")
                raise InputError(problem, f"Rename it to {shown}.", code="invalid-name")
    return tables


def _check_patterns(table: TableSchema, shown: str) -> None:
    """Refuse a pattern that polars cannot run, before a plan freezes it."""
    for name, column in table.columns.items():
        if (pattern := column.checks.matches) is None:
            continue
        try:
            pl.Series([""]).str.contains(pattern)
        except pl.exceptions.PolarsError as error:
            cause = f"{pattern!r} is not a regular expression that can be used"
            remedy = "Correct `matches`. Look-around and back-references are not supported."
            problem = Problem(cause, shown, column=name)
            raise InputError(problem, remedy, code="invalid-schema") from error
