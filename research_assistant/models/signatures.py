"""Tools written out for a prompt, in far fewer tokens than their JSON schemas take."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

Schema = Mapping[str, Any]


def describe_tools(tools: Iterable[Schema]) -> str:
    """One line for each OpenAI function definition."""
    return "\n".join(f"- {signature(tool)}: {tool.get('description', '')}" for tool in tools)


def signature(tool: Schema) -> str:
    """Like `name(first, second?: integer)`; an argument with no type is a string."""
    return f"{tool['name']}({_fields(tool.get('parameters', {}))})"


def _fields(schema: Schema) -> str:
    written = []
    for name, field in schema.get("properties", {}).items():
        kind = _kind(field)
        optional = "" if name in schema.get("required", ()) else "?"
        meaning = f" /* {field['description']} */" if field.get("description") else ""
        written.append(f"{name}{optional}{'' if kind == 'string' else ': ' + kind}{meaning}")
    return ", ".join(written)


def _kind(schema: Schema) -> str:
    if "enum" in schema:
        return "|".join(json.dumps(value, ensure_ascii=False) for value in schema["enum"])
    if "anyOf" in schema:
        return "|".join(_kind(option) for option in schema["anyOf"] if option.get("type") != "null")
    if schema.get("items"):
        return f"[{_kind(schema['items'])}]"
    if schema.get("properties"):
        return f"{{{_fields(schema)}}}"
    return str(schema.get("type", "any"))
