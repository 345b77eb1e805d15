"""JSON Schemas, in the forms that prompts, grammars and servers want."""

from collections.abc import Mapping
from typing import Any

Schema = dict[str, Any]

_NOT_SCHEMAS = ("enum", "const", "default", "examples", "required")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas")
_DROPPED = ("title", "$ref", "$defs", "definitions", "$schema", "$id", "$anchor")
_STRICT_KEYWORDS = ("type", "enum", "description")


def inline_refs(schema: Schema, *, lenient: bool = False) -> Schema:
    """Inline a schema's references and drop its titles. A recursive reference allows any value.

    So does one that leads nowhere, if `lenient`. Otherwise that raises `ValueError`.
    """

    def inline(part: Any, within: tuple[str, ...]) -> Any:
        if isinstance(part, list):
            return [inline(each, within) for each in part]
        if not isinstance(part, dict):
            return part
        whole = {}
        if (name := part.get("$ref")) and name not in within:
            whole = inline(_to_object(_look_up(name, schema, lenient)), (*within, name))
        for key, value in part.items():
            if key in _BY_NAME and isinstance(value, dict):
                whole[key] = {k: inline(_to_object(each), within) for k, each in value.items()}
            elif key not in _DROPPED and (key != "required" or isinstance(value, list)):
                whole[key] = value if key in _NOT_SCHEMAS else inline(value, within)
        return whole

    return dict(inline(schema, ()))


def _look_up(reference: str, schema: Schema, lenient: bool) -> Any:
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT201909

    try:
        # This draft has both anchors and the lists of `items` that older schemas hold.
        root = Resource.from_contents(schema, default_specification=DRAFT201909)
        return Registry().resolver_with_root(root).lookup(reference).contents
    except Exception:  # A malformed schema gives built-in errors of several kinds.
        if lenient:
            return {}
        place = "a part that it lacks" if str(reference).startswith("#") else "another file"
        raise ValueError(f"It refers to {place}, {reference}.") from None


def _to_object(schema: Any) -> Schema:
    """A schema as an object, as `true` and `false` are schemas too."""
    return schema if isinstance(schema, dict) else {"not": {}} if schema is False else {}


def list_types(schema: Mapping[str, Any]) -> list[str]:
    """A schema's `type`, which may be one name or several."""
    kind = schema.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def make_strict(schema: Any, *, nulls: bool = False) -> Schema | None:
    """The schema as OpenAI enforces it, with every field required; None if it has no such form.

    With `nulls`, an optional field may be null in place of being left out.
    """
    if not isinstance(schema, dict):
        return None
    if "anyOf" in schema:
        options = [make_strict(option, nulls=nulls) for option in schema["anyOf"]]
        return {"anyOf": options} if all(options) else None
    strict = {key: schema[key] for key in _STRICT_KEYWORDS if key in schema}
    if "array" in (types := list_types(schema)):
        if not (items := make_strict(schema.get("items"), nulls=nulls)):
            return None
        strict["items"] = items
    if "object" in types:
        if not (closed := _make_strict_object(schema, nulls)):
            return None
        return closed | {key: strict[key] for key in ("type", "items") if key in strict}
    const = {"enum": [schema["const"]]} if "const" in schema else {}
    return strict | const if types else None


def _make_strict_object(schema: Schema, nulls: bool) -> Schema | None:
    properties = {}
    for name, field in schema.get("properties", {}).items():
        if not (own := make_strict(field)):
            return None
        options = own.get("anyOf", [own])
        if nulls and name not in schema.get("required", ()) and {"type": "null"} not in options:
            own = {"anyOf": [*options, {"type": "null"}]}
        properties[name] = own
    return make_closed_object(properties) if "properties" in schema else None


def make_closed_object(properties: dict[str, Any]) -> Schema:
    """The schema of an object with exactly these fields."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def build_response_format(name: str, schema: Schema, is_strict: bool) -> Schema:
    return {
        "type": "json_schema",
        "json_schema": {"name": name, "strict": is_strict, "schema": schema},
    }
