"""JSON Schemas, in the forms that prompts, grammars and servers want."""

from typing import Any

Schema = dict[str, Any]

_NOT_SCHEMAS = ("enum", "const", "default", "examples", "required")
_STRICT_KEYWORDS = ("type", "enum", "description")


def inline_refs(schema: Schema) -> Schema:
    """Inline a schema's references and drop its titles. A recursive reference allows any value."""

    def inline(part: Any, within: tuple[str, ...]) -> Any:
        if isinstance(part, list):
            return [inline(each, within) for each in part]
        if not isinstance(part, dict):
            return part
        whole = {}
        if (name := part.get("$ref")) and name not in within:
            target: Any = schema
            for key in name.removeprefix("#").split("/")[1:]:
                target = target[key]
            if not name.startswith("#"):
                raise ValueError(f"It refers to another file, {name}.")
            whole = inline(target, (*within, name))
        for key, value in part.items():
            if key == "properties":
                whole[key] = {field: inline(each, within) for field, each in value.items()}
            elif key not in ("title", "$ref", "$defs", "definitions", "$schema"):
                whole[key] = value if key in _NOT_SCHEMAS else inline(value, within)
        return whole

    return dict(inline(schema, ()))


def make_strict(schema: Schema, *, nulls: bool = False) -> Schema | None:
    """The schema as OpenAI enforces it, with every field required; None if it has no such form.

    With `nulls`, an optional field may be null in place of being left out.
    """
    if "anyOf" in schema:
        options = [make_strict(option, nulls=nulls) for option in schema["anyOf"]]
        return {"anyOf": options} if all(options) else None
    bare = {key: schema[key] for key in _STRICT_KEYWORDS if key in schema}
    if schema.get("type") == "array":
        items = isinstance(schema.get("items"), dict) and make_strict(schema["items"], nulls=nulls)
        return bare | {"items": items} if items else None
    if schema.get("type") == "object":
        return _make_strict_object(schema, nulls)
    const = {"enum": [schema["const"]]} if "const" in schema else {}
    return bare | const if "type" in schema else None


def _make_strict_object(schema: Schema, nulls: bool) -> Schema | None:
    properties = {}
    for name, field in schema.get("properties", {}).items():
        if not (isinstance(field, dict) and (own := make_strict(field))):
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
