"""Checks the part of a harness's JSON that is read, so that damage is reported and not misread."""

import math
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from benchledger.core.errors import InputError, Problem
from benchledger.trials.readers import Source

_PEEK_BYTES = 4096
_AS_WRITTEN = "Give the file as the harness wrote it, or export its rows as a plain table."


class Shape(BaseModel):
    """A part of a harness's file. Every release adds keys, so undeclared ones are ignored."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=(), coerce_numbers_to_str=True)


S = TypeVar("S", bound=Shape)


def _zoned(stamp: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(stamp))
    except ValueError:
        return None
    return moment if moment.tzinfo and 1970 <= moment.year < 9999 else None


Moment = Annotated[datetime | None, BeforeValidator(_zoned)]
"""A time with its zone. One without a zone is unknown."""
Count = Annotated[int, Field(ge=0, le=2**53)]


def at(*path: str, default: Any = None) -> Any:
    """A field that is nested in the file."""
    return Field(default, validation_alias=AliasPath(*path))


def parse(shape: type[S], value: Any, origin: str, line: int | None = None) -> S:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = f"{key}: {first['msg'].lower()}" if key else "is not a complete JSON object"
        raise InputError(Problem(cause, origin, line), _AS_WRITTEN) from error


def parse_each(shape: type[S], values: Any, origin: str) -> list[S]:
    if not isinstance(values, list):
        raise InputError(Problem("is not a complete JSON list", origin), _AS_WRITTEN)
    return [parse(shape, each, f"{origin}, entry {n}") for n, each in enumerate(values, 1)]


def load(shape: type[S], path: Path) -> S:
    return parse(shape, Source(path).json, str(path))


def has_keys(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def first_of(value: Any, key: str) -> Any:
    """The first element of the list under `key`, if there is one."""
    rows = value.get(key) if isinstance(value, dict) else None
    return rows[0] if isinstance(rows, list) and rows else None


def peek(path: Path) -> bytes:
    """The start of a file in a folder, to tell what it is without reading it whole."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as stream:
            return stream.read(_PEEK_BYTES)
    except OSError:
        return b""


def finite(value: Any) -> float | None:
    """A JSON number or boolean as a float; None for anything else, NaN and infinity."""
    try:
        return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
    except OverflowError:
        return None
