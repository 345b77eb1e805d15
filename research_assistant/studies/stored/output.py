"""An output type as JSON, and the type that is made again from its JSON Schema."""

import datetime
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, create_model

from research_assistant.agents.output import OutputType
from research_assistant.store.typed_values import find_class

_SIMPLE = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}
_FORMATS = {"date": datetime.date, "date-time": datetime.datetime, "time": datetime.time}
_BOUNDS = {
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    **dict.fromkeys(("minLength", "minItems", "minProperties"), "min_length"),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), "max_length"),
    "multipleOf": "multiple_of",
    "pattern": "pattern",
}
_TOLD_BY_SCHEMA = {
    *("any", "none", "bool", "int", "float", "str", "date", "datetime", "time", "literal", "enum"),
    *("list", "dict", "nullable", "union", "default", "model", "model-fields", "model-field"),
    *("typed-dict", "typed-dict-field", "dataclass", "dataclass-args", "dataclass-field"),
}
"""The kinds of pydantic's validators that do no more than their JSON Schema says."""
_CODE = ("post_init", "custom_init", "default_factory", "validation_alias", "strict")


def encode_output(output: OutputType) -> dict[str, Any]:
    given = output.given
    parts = {"schema": output.schema, "form": output.form}
    if isinstance(given, dict):
        return parts | {"made_from": "schema"}
    is_plain = all(map(_is_told_by_schema, _walk_validators(TypeAdapter(given).core_schema)))
    name = f"{given.__module__}:{given.__qualname__}" if isinstance(given, type) else ""
    return parts | {"made_from": "type" if is_plain else "code", "class": name}


def decode_output(parts: Mapping[str, Any]) -> OutputType | None:
    """The type again. None if it has code of its own, and this program has not loaded its class."""
    if parts["made_from"] == "schema":
        return OutputType(parts["schema"], parts["form"])
    if kind := find_class(parts["class"]):
        with suppress(Exception):  # The class may have changed since.
            if (output := OutputType(kind)).schema == parts["schema"]:
                return output
    if parts["made_from"] == "type":
        with suppress(Exception):  # A field's name may be one that pydantic keeps for itself.
            return _adopt_schema(_make_type(parts["schema"]), parts)
    return None


def decode_for_reading(parts: Mapping[str, Any]) -> OutputType:
    """The type again, or else one that takes its stored values as they are."""
    return decode_output(parts) or _adopt_schema(Any, parts)


def _adopt_schema(kind: Any, parts: Mapping[str, Any]) -> OutputType:
    """Prompts and keys are made from the schema, so it must be the stored one to the letter."""
    output = OutputType(kind, parts["form"])
    output.schema = parts["schema"]
    return output


def _walk_validators(node: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(node, list | tuple):
        for each in node:
            yield from _walk_validators(each)
    elif isinstance(node, dict):
        is_validator = isinstance(node.get("type"), str)
        yield from [node] if is_validator else []
        skipped = ("metadata", "serialization", "default") if is_validator else ()
        yield from _walk_validators([part for name, part in node.items() if name not in skipped])


def _is_told_by_schema(validator: Mapping[str, Any]) -> bool:
    is_reference = validator["type"] in ("definitions", "definition-ref")
    alters_text = any(name.startswith("str_") for name in validator.get("config", ()))
    has_code = alters_text or any(map(validator.get, _CODE))
    return (is_reference or validator["type"] in _TOLD_BY_SCHEMA) and not has_code


def _make_type(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return Any
    bounds: dict[str, Any] = {
        ours: schema[name] for name, ours in _BOUNDS.items() if name in schema
    }
    kind = _make_unbounded_type(schema)
    return Annotated[kind, Field(**bounds)] if bounds else kind


def _make_unbounded_type(schema: dict[str, Any]) -> Any:
    generic: Any = {"array": list, "object": dict}.get(schema.get("type", ""))
    if "$ref" in schema:
        raise ValueError("The type contains itself.")
    if options := [schema["const"]] if "const" in schema else schema.get("enum"):
        return Literal[tuple(options)]
    if "anyOf" in schema:
        return reduce(or_, map(_make_type, schema["anyOf"]))
    if "properties" in schema:
        return _make_record_type(schema)
    if generic is list:
        return generic[_make_type(schema.get("items"))]
    if generic is dict:
        return generic[str, _make_type(schema.get("additionalProperties"))]
    return _FORMATS.get(schema.get("format", "")) or _SIMPLE.get(schema.get("type", ""), Any)


def _make_record_type(schema: dict[str, Any]) -> Any:
    required = schema.get("required", ())
    fields: dict[str, Any] = {
        name: (_make_type(part), ... if name in required else part.get("default"))
        for name, part in schema["properties"].items()
    }
    if any(name.startswith("_") for name in fields):
        raise ValueError("pydantic would leave a field out.")
    others = schema.get("additionalProperties")
    extra: Any = "ignore" if others is None else "allow" if others else "forbid"
    return create_model(schema.get("title", "Value"), __config__={"extra": extra}, **fields)
