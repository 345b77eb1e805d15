"""GBNF grammars, with which the embedded server forces a reply into a style's format."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

TEXT = "text"
"""The rule for any text that is not blank."""
STRING = "string"
"""The rule for a JSON string."""

_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
_SHARED = r"""
text ::= [^ \t\r\n] [^\x00]*
bare ::= [^ \t\r\n{] [^\x00]*
string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value ("," " "? value)*)? "]"
object ::= "{" (string ":" " "? value ("," " "? string ":" " "? value)*)? "}"
value ::= string | number | boolean | null | array | object
"""


def build_grammar(alternatives: Iterable[str]) -> str:
    """A whole grammar that allows any one of these expressions."""
    return f"root ::= {one_of(alternatives)}{_SHARED}"


def sole_argument(parameters: Mapping[str, Any]) -> str:
    """An expression for a tool's only argument: plain text, or a JSON object of the parameters."""
    return one_of(["bare", arguments(parameters)])


def one_of(alternatives: Iterable[str]) -> str:
    return "(" + " | ".join(alternatives) + ")"


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def arguments(parameters: Mapping[str, Any]) -> str:
    """An expression for a JSON object of these parameters, the required ones first."""
    properties, required = parameters.get("properties", {}), parameters.get("required", ())
    if not required:
        return "object"
    pairs = {
        name: f"{literal(literal(name) + ': ')} {json_value(schema)}"
        for name, schema in properties.items()
    }
    needed = ' ", " '.join(pair for name, pair in pairs.items() if name in required)
    optional = " ".join(f'(", " {pair})?' for name, pair in pairs.items() if name not in required)
    return f'"{{" {needed} {optional} "}}"'


def json_value(schema: Any) -> str:
    """An expression for JSON of this schema's shape. Bounds and patterns are left to validation."""
    if not isinstance(schema, Mapping):
        return "value"
    if "const" in schema:
        return literal(json.dumps(schema["const"], ensure_ascii=False))
    if isinstance(kinds := schema.get("type"), list) and kinds and "enum" not in schema:
        return one_of(json_value({**schema, "type": kind}) for kind in kinds)
    if schema.get("properties") and schema.get("type", "object") == "object":
        return f"({arguments(schema)})"
    if schema.get("type") == "array" and schema.get("items") and "prefixItems" not in schema:
        item = json_value(schema["items"])
        return f'("[" ({item} (", " {item})*)? "]")'
    if "enum" in schema:
        return one_of(literal(json.dumps(value, ensure_ascii=False)) for value in schema["enum"])
    if "anyOf" in schema:
        return one_of(map(json_value, schema["anyOf"]))
    return str(kinds) if kinds in _TYPES else "value"
