"""Validates the part of a harness's JSON that is read, so that a damaged file is refused."""

import math
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from benchledger.core.errors import InputError, Problem
from benchledger.trials.readers import Source

_PEEK_BYTES = 4096


class Shape(BaseModel):
    """A part of a harness's file. Undeclared keys are ignored, since new releases add them."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=(), coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, value: Any, origin: str, line: int | None = None) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            cause = f"{key}: {first['msg'].lower()}" if key else "is not a complete JSON object"
            raise malformed(cause, origin, line) from error

    @classmethod
    def load(cls, source: Source) -> Self:
        return cls.parse(source.json, source.origin)

    @classmethod
    def load_list(cls, source: Source) -> list[Self]:
        if not isinstance(source.json, list):
            raise malformed("is not a complete JSON list", source.origin)
        entries = enumerate(source.json, 1)
        return [cls.parse(each, f"{source.origin}, entry {number}") for number, each in entries]

    @classmethod
    def load_lines(cls, source: Source) -> list[Self]:
        return [cls.parse(value, source.origin, line) for line, value in source.each_json_line()]

    @classmethod
    def load_optional(cls, path: Path | None) -> Self:
        """Load a file, or return the defaults if it does not exist."""
        return cls.load(Source(path)) if path and path.is_file() else cls()


def _with_zone(stamp: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(stamp))
    except ValueError:
        return None
    return moment if moment.tzinfo and 1970 <= moment.year < 9999 else None


Moment = Annotated[datetime | None, BeforeValidator(_with_zone)]
"""A time with its zone. A time without a zone is read as unknown."""
Count = Annotated[int, Field(ge=0, le=2**53)]


def at(*path: str, default: Any = None) -> Any:
    """Declare a field that has another name, or a nested path, in the file."""
    return Field(default, validation_alias=AliasPath(*path))


def malformed(cause: str, origin: str, line: int | None = None) -> InputError:
    """Make the error for a file that its harness would not have written."""
    remedy = "Give one run's output as the harness wrote it, or export its rows as a plain table."
    return InputError(Problem(cause, origin, line), remedy, code="malformed-output")


def has_keys(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def first_of(value: Any, *path: str) -> Any:
    """Return the first entry of the list at `path`, or None if there is no such list."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value[0] if isinstance(value, list) and value else None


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
