"""Defines the field types that declarations share, and the rules for names."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from benchledger.core.json_values import converted


class _Written:
    """A YAML number that remembers its text, such as `007` or `3.10`."""

    def __init__(self, text: str) -> None:
        self.text = text


class WrittenInt(_Written, int): ...


class WrittenFloat(_Written, float): ...


def as_text(value: Any) -> Any:
    """Convert a number or a boolean to text. Leave other values for validation to refuse."""
    if isinstance(value, _Written):
        return value.text
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _plain_number(value: Any, _key: str) -> Any:
    if isinstance(value, WrittenInt):
        return int(value)
    return float(value) if isinstance(value, WrittenFloat) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


def from_percentage(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?\s*%", value):
        return float(f"{value[:-1].strip()}e-2")
    return value


def _inside_project(path: str) -> str:
    parts = path.replace("\\", "/").split("/")
    if not path or path[0] in "/\\~" or re.match("[A-Za-z]:", path):
        raise ValueError("must be a path relative to the project's root")
    return "/".join(part for part in parts if part not in ("", ".")) or "."


def _valid_margin(margin: float | str) -> float | str:
    size = from_percentage(margin)
    if isinstance(size, str) or size <= 0:
        raise ValueError("must be a positive number, or a percentage such as 10%")
    return margin


def empty_if_none(value: Any) -> Any:
    return {} if value is None else value


Text = Annotated[str, BeforeValidator(as_text), Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Json = Annotated[JsonValue, BeforeValidator(lambda value: converted(value, _plain_number))]
Where = dict[str, Text]
RelativePath = Annotated[str, BeforeValidator(as_text), AfterValidator(_inside_project)]
RelativePaths = Annotated[tuple[RelativePath, ...], BeforeValidator(as_list)]
Share = Annotated[float, BeforeValidator(from_percentage), Field(ge=0, le=1)]
Margin = Annotated[float | str, AfterValidator(_valid_margin)]

_SAFE_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,62}[A-Za-z0-9_])?")
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?", re.I)
_OWN_COLUMNS = ("item", "item_hash", "repeat", "status", "reason", "cached", "model", "arm")


def name_problem(name: str) -> str | None:
    """Say why this cannot name an experiment, dataset, arm, claim or document, or return None."""
    if not _SAFE_NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        return (
            f"{name!r} is not safe as a folder's name: use up to 64 letters, digits, '-', '_' "
            "and '.', with a letter or digit at each end"
        )
    return None


def column_problem(name: str) -> str | None:
    """Say why this cannot name a metric or a tag, or return None."""
    if name.lower() in _OWN_COLUMNS or name.startswith(("__", "^", "*")):
        return f"{name!r} is reserved by the trial table: choose another name"
    if not name.strip() or not name.isprintable() or re.search(r"[/\[\]=|]", name):
        return f"{name!r} cannot be part of a result's id: leave out / [ ] = and |"
    return None
