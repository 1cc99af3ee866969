"""YAML 1.2 read within limits into typed records, with the line of every problem."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from benchledger.core.errors import InputError, Problem, suggest
from benchledger.spec.fields import WrittenFloat, WrittenInt

MAX_CHARACTERS = 2_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 50

if TYPE_CHECKING:
    from ruamel.yaml.nodes import Node

Location = tuple[str | int, ...]


@dataclass
class YamlFile:
    name: str
    first_line: int = 1
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def problem(self, location: Location, cause: str) -> Problem:
        """A problem at the deepest part of `location` that the file has."""
        known = tuple(location)
        while known and known not in self.lines:
            known = known[:-1]
        path = ".".join(str(part) for part in location)
        line = self.lines.get(known, self.first_line)
        return Problem(f"{path}: {cause}" if path else cause, self.name, line)


ParseYaml = Callable[[str, str, int], YamlFile]
"""`parse_yaml`, or something that remembers its answers."""


def parse_yaml(text: str, name: str, first_line: int = 1) -> YamlFile:
    """Keys and dates stay text, and numbers remember how they were written."""
    from ruamel.yaml import YAML  # The cache usually answers.
    from ruamel.yaml.error import YAMLError

    file = YamlFile(name, first_line)
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            Problem(f"is longer than the limit of {MAX_CHARACTERS:,}", name), code="too-large"
        )
    try:
        root = YAML(typ="safe", pure=True).compose(text.removeprefix("\ufeff"))
    except RecursionError:
        raise InputError(
            Problem(f"nests deeper than {MAX_DEPTH} levels", name), code="too-deep"
        ) from None
    except (YAMLError, AssertionError, ValueError) as error:
        raise InputError(
            _syntax_problem(error, file), "Correct the YAML.", code="invalid-syntax"
        ) from None
    if root is not None:
        file.data = _Builder(file).build(root, ())
    return file


def _syntax_problem(error: Exception, file: YamlFile) -> Problem:
    from ruamel.yaml.error import MarkedYAMLError

    if isinstance(error, MarkedYAMLError) and error.problem_mark is not None:
        line = error.problem_mark.line + file.first_line
        return Problem(f"is not valid YAML: {error.problem}", file.name, line)
    return Problem(f"is not valid YAML: {str(error).splitlines()[0]}", file.name)


class _Builder:
    def __init__(self, file: YamlFile) -> None:
        self._file = file
        self._values = 0

    def build(self, node: "Node", location: Location) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            self._refuse(node, f"its aliases expand past the limit of {MAX_VALUES:,} values")
        if len(location) > MAX_DEPTH:
            self._refuse(node, f"nests deeper than {MAX_DEPTH} levels")
        self._file.lines.setdefault(location, self._line(node))
        kind = getattr(node, "id", None)
        if kind == "scalar":
            return self._scalar(node)
        if kind == "mapping":
            return self._mapping(node, location)
        return [self.build(child, (*location, i)) for i, child in enumerate(node.value)]

    def _mapping(self, node: "Node", location: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            if key.id != "scalar":
                self._refuse(key, "a key must be plain text; quote a value that starts with {")
            if str(key.tag).endswith(":merge"):
                merged = self._merged(child, (*location, key.value)) | merged
            elif key.value in own:
                self._refuse(key, f"the key {key.value!r} stands twice")
            else:
                self._file.lines[(*location, key.value)] = self._line(key)
                own[key.value] = self.build(child, (*location, key.value))
        return merged | own

    def _merged(self, node: "Node", location: Location) -> dict[str, Any]:
        built = self.build(node, location)
        sources = built if isinstance(built, list) else [built]
        if not all(isinstance(source, dict) for source in sources):
            self._refuse(node, "`<<` takes a mapping or a list of mappings")
        return {key: value for source in reversed(sources) for key, value in source.items()}

    def _scalar(self, node: "Node") -> Any:
        kind, text = str(node.tag).rpartition(":")[2], node.value
        try:
            match kind:
                case "null":
                    return None
                case "bool":
                    return text.lower() == "true"
                case "int":
                    return WrittenInt(text)
                case "float":
                    return WrittenFloat(text)
                case "str" | "timestamp" | "value":
                    return re.sub("[\ud800-\udfff]", "\ufffd", text)
        except ValueError:
            return text
        return self._refuse(node, f"the tag {node.tag} is not supported")

    def _line(self, node: "Node") -> int:
        return int(node.start_mark.line) + self._file.first_line

    def _refuse(self, node: "Node", cause: str) -> NoReturn:
        raise InputError(Problem(cause, self._file.name, self._line(node)), code="unsupported-yaml")


Model = TypeVar("Model", bound=BaseModel)

_UNION_LABELS = ("float", "str", "bool", "StateProbe")


def validate(model: type[Model], file: YamlFile) -> Model:
    try:
        return model.model_validate({} if file.data is None else file.data)
    except ValidationError as error:
        problems = [_problem(model, file, details) for details in _one_per_union(error.errors())]
        raise InputError(
            sorted(dict.fromkeys(problems), key=lambda p: p.line or 0), code="invalid-keys"
        ) from None


def _problem(model: type[BaseModel], file: YamlFile, details: ErrorDetails) -> Problem:
    location = _without_union_labels(details["loc"])
    match details["type"]:
        case "extra_forbidden":
            key, known = str(location[-1]), _keys_at(model, location[:-1])
            return file.problem(location, f"unknown key. {suggest(key, known)}")
        case "missing":
            return file.problem(location, "is required")
        case "model_type" | "dict_type":
            cause = "should be a mapping of keys to values"
        case "tuple_type":
            cause = "should be a list"
        case _:
            cause = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    given = details["input"]
    shown = "" if isinstance(given, dict | list) else f" (found {given!r})"
    return file.problem(location, cause + shown)


def _one_per_union(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """A union fails once for each member. Only the member of the value's own shape matters."""
    places = [_without_union_labels(details["loc"]) for details in errors]
    fitting = [
        (place, details)
        for place, details in zip(places, errors, strict=True)
        if not _is_other_shape(details)
    ]
    return [
        details
        for place, details in zip(places, errors, strict=True)
        if not _is_other_shape(details) or all(other[: len(place)] != place for other, _ in fitting)
    ]


def _is_other_shape(details: ErrorDetails) -> bool:
    is_collection = isinstance(details["input"], dict | list)
    return details["type"].endswith("_type") or (
        details["type"] == "literal_error" and is_collection
    )


def _without_union_labels(location: Location) -> Location:
    """Pydantic names the member of a union that it tried; the file has no such key."""
    return tuple(
        part
        for part in location
        if not (isinstance(part, str) and ("[" in part or part in _UNION_LABELS))
    )


def _keys_at(annotation: Any, location: Location) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if not location:
            return [field.alias or name for name, field in annotation.model_fields.items()]
        field = annotation.model_fields.get(str(location[0]))
        return _keys_at(field.annotation, location[1:]) if field else []
    inner = location[1:] if get_origin(annotation) in (dict, tuple) else location
    return [key for member in get_args(annotation) for key in _keys_at(member, inner)]
