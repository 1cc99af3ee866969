"""Writes the JSON Schema of `bench.yaml`, for editors. It describes keys by their docstrings."""

import ast
import inspect
import json
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from benchledger.core.record import Record
from benchledger.spec import config, fields
from benchledger.spec.config import Config
from benchledger.spec.experiment import Experiment

SCHEMA_NAME = "bench.schema.json"

# What each of these conversions accepts besides the type that it converts to.
_OTHER_SHAPES: dict[object, Callable[[JsonSchemaValue], list[JsonSchemaValue]]] = {
    fields.as_text: lambda _: [{"type": ["number", "boolean"]}],
    fields.as_list: lambda listed: [listed["items"], {"type": "null"}],
    fields.empty_if_none: lambda _: [{"type": "null"}],
    fields.from_percentage: lambda _: [{"type": "string", "pattern": "%$"}],
    config.from_bare_query: lambda _: [{"type": "string"}],
    config.from_list: lambda _: [{"type": "array"}],
}
_GIVEN_BY = {"metrics": "pairwise", "arms": "matrix", "model": "matrix"}
"""Required keys that may be left out if a shorthand key is given."""


class _AsWritten(GenerateJsonSchema):
    def function_before_schema(
        self, schema: core_schema.BeforeValidatorFunctionSchema
    ) -> JsonSchemaValue:
        strict = super().function_before_schema(schema)
        others = _OTHER_SHAPES.get(schema["function"]["function"])
        return {"anyOf": [strict, *others(strict)]} if others else strict

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        for name, text in documented_keys(schema["cls"]).items():
            described["properties"][name]["description"] = text
        if schema["cls"] is Experiment:
            required = described["required"]
            described["required"] = [key for key in required if key not in _GIVEN_BY]
            described["allOf"] = [
                {"anyOf": [{"required": [key]}, {"required": [shorthand]}]}
                for key, shorthand in _GIVEN_BY.items()
            ]
        return described

    def field_title_should_be_set(self, schema: CoreSchema | Any) -> bool:
        return False


def schema_text() -> str:
    schema = Config.model_json_schema(schema_generator=_AsWritten)
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "bench.yaml"}
    return json.dumps(header | schema | header, indent=1, ensure_ascii=False) + "\n"


def documented_keys(model: type[Record]) -> dict[str, str]:
    """Read the fields' docstrings from the source. pydantic can, but would slow every start."""
    keys = {}
    for owner in reversed(model.__mro__[: model.__mro__.index(Record)]):
        definition = ast.parse(inspect.getsource(owner)).body[0]
        for field, after in pairwise(getattr(definition, "body", ())):
            match field, after:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    keys[model.model_fields[name].alias or name] = " ".join(text.split())
    return keys
