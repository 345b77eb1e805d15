"""Tools written out for a prompt, in far fewer tokens than their JSON schemas take."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from research_assistant.models.schemas import list_types

Schema = Mapping[str, Any]


def describe_tools(tools: Iterable[Schema]) -> str:
    """One line for each OpenAI function definition."""
    return "\n".join(f"- {write_signature(tool)}: {tool.get('description', '')}" for tool in tools)


def write_signature(tool: Schema) -> str:
    """Write a tool as `name(first, second?: integer)`. An argument with no type is a string."""
    return f"{tool['name']}({_describe_fields(tool.get('parameters', {}))})"


def _describe_fields(schema: Schema) -> str:
    written = []
    for name, field in schema.get("properties", {}).items():
        kind = _describe_type(field)
        optional = "" if name in schema.get("required", ()) else "?"
        about = isinstance(field, Mapping) and field.get("description")
        meaning = f" /* {about} */" if about else ""
        written.append(f"{name}{optional}{'' if kind == 'string' else ': ' + kind}{meaning}")
    return ", ".join(written)


def _describe_type(schema: Any) -> str:
    if not isinstance(schema, Mapping):
        return "any"
    if "enum" in schema:
        return "|".join(json.dumps(value, ensure_ascii=False) for value in schema["enum"])
    if options := schema.get("anyOf") or (not schema.get("properties") and schema.get("oneOf")):
        return "|".join(kind for kind in map(_describe_type, options) if kind != "null")
    if schema.get("items"):
        return f"[{_describe_type(schema['items'])}]"
    if schema.get("properties"):
        return f"{{{_describe_fields(schema)}}}"
    types = list(map(str, list_types(schema)))
    return "|".join([kind for kind in types if kind != "null"] or types) or "any"
