"""Checks the part of a harness's JSON that is read, so that damage is reported and not misread."""

import math
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from benchledger.core.errors import InputError, Problem
from benchledger.trials.readers import Source

_PEEK_BYTES = 4096


class Shape(BaseModel):
    """A part of a harness's file. Undeclared keys are ignored, since new releases add them."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=(), coerce_numbers_to_str=True)


S = TypeVar("S", bound=Shape)


def _zoned(stamp: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(stamp))
    except ValueError:
        return None
    return moment if moment.tzinfo and 1970 <= moment.year < 9999 else None


Moment = Annotated[datetime | None, BeforeValidator(_zoned)]
"""A time with its zone. A time without a zone is read as unknown."""
Count = Annotated[int, Field(ge=0, le=2**53)]


def at(*path: str, default: Any = None) -> Any:
    """Declare a field that lies at a nested path in the file."""
    return Field(default, validation_alias=AliasPath(*path))


def malformed(cause: str, origin: str, line: int | None = None) -> InputError:
    """Make the error for a file that its harness would not have written."""
    remedy = "Give the file as the harness wrote it, or export its rows as a plain table."
    return InputError(Problem(cause, origin, line), remedy, code="malformed-output")


def parse(shape: type[S], value: Any, origin: str, line: int | None = None) -> S:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = f"{key}: {first['msg'].lower()}" if key else "is not a complete JSON object"
        raise malformed(cause, origin, line) from error


def parse_each(shape: type[S], values: Any, origin: str) -> list[S]:
    if not isinstance(values, list):
        raise malformed("is not a complete JSON list", origin)
    return [parse(shape, each, f"{origin}, entry {n}") for n, each in enumerate(values, 1)]


def load(shape: type[S], path: Path) -> S:
    return parse(shape, Source(path).json, str(path))


def has_keys(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def first_of(value: Any, key: str) -> Any:
    """Return the first element of the list under `key`, if there is one."""
    rows = value.get(key) if isinstance(value, dict) else None
    return rows[0] if isinstance(rows, list) and rows else None


def peek(path: Path) -> bytes:
    """Read the start of a file, to tell its format without reading it whole."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as stream:
            return stream.read(_PEEK_BYTES)
    except OSError:
        return b""


def finite(value: Any) -> float | None:
    """Convert a JSON number or boolean to a float. Anything else, NaN or infinity gives None."""
    try:
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
    except OverflowError:
        return None
