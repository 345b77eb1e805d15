"""The tools on offer, and fitting what the model wrote to their names and arguments."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from research_assistant.agents.reading.fences import strip_fence
from research_assistant.agents.reading.lenient import Unreadable, read_value, read_whole
from research_assistant.agents.reading.objects import fold_name
from research_assistant.agents.reading.results import Call
from research_assistant.models.signatures import describe_tools, write_signature

_ENVELOPES = ("arguments", "parameters", "args", "action_input", "properties")
_USUAL_NAMES = ("input", "query", "sql", "q", "url")
"""A JSON object with one of these keys is meant as arguments, and not as the tool's text."""


class Toolbox:
    """The tools on offer. `name in toolbox` works."""

    definitions: dict[str, dict[str, Any]]
    """OpenAI function definitions, by tool name."""

    def __init__(self, tools: Iterable[BaseTool]) -> None:
        self.definitions = {tool.name: convert_to_openai_function(tool) for tool in tools}

    def __contains__(self, name: object) -> bool:
        return name in self.definitions

    def describe(self) -> str:
        """All the tools, described for a prompt."""
        return describe_tools(self.definitions.values())

    def parameters(self, name: str) -> dict[str, Any]:
        """The JSON schema of a tool's arguments."""
        return dict(self.definitions[name].get("parameters") or {})

    def sole_argument(self, name: str) -> str | None:
        """The name of the tool's only required argument (or only argument), or None."""
        parameters = self.parameters(name)
        names = parameters.get("required") or list(parameters.get("properties", ()))
        return names[0] if len(names) == 1 else None

    def takes_text(self, name: str) -> bool:
        """Whether the tool can be called with one piece of free text."""
        schema = self.parameters(name).get("properties", {}).get(self.sole_argument(name), {})
        return schema.get("type") == "string" and "enum" not in schema

    def fit(self, call: Call, *, as_json: bool) -> tuple[Call, bool]:
        """Private: match a call to a tool, and say whether it had to be repaired.

        The result has a real name and a dict of arguments, or else a `problem`. With `as_json`,
        a text input was meant to be JSON, so broken JSON is not taken as text.
        """
        name = self._match_name(call.tool)
        if name is None:
            known = ", ".join(self.definitions) or "none"
            problem = f"There is no tool `{call.tool[:80]}`. The tools are: {known}."
            return replace(call, args=_to_dict(call.args), problem=problem), False
        try:
            args, mended = self._fit_arguments(name, call.args, as_json)
            self._check(name, args)
        except ValueError as error:
            problem = f"{error} Call it as {write_signature(self.definitions[name])}."
            return replace(call, tool=name, args=_to_dict(call.args), problem=problem), False
        return replace(call, tool=name, args=args), mended or name != call.tool

    def _match_name(self, written: str) -> str | None:
        if written in self:
            return written
        bare = re.sub(r"^\W*(functions|tools?|default_api)[.:]", "", written.partition("<|")[0])
        matches = [name for name in self.definitions if fold_name(name) == fold_name(bare)]
        return matches[0] if len(matches) == 1 else None

    def _fit_arguments(self, name: str, written: Any, as_json: bool) -> tuple[dict[str, Any], bool]:
        parameters = self.parameters(name)
        properties, required = parameters.get("properties", {}), parameters.get("required", ())
        value, mended = written, False
        if isinstance(written, str):
            value, mended = self._decode(name, written, as_json)
        if value is None or (not properties and not isinstance(value, dict)):
            return {}, mended
        if isinstance(value, list) and len(value) == 1:
            is_arguments = isinstance(value[0], dict) and value[0].keys() <= properties.keys()
            if is_arguments or self.takes_text(name):
                value, mended = value[0], True
        if isinstance(value, dict):
            keys = [key for key in value if (key, value[key]) != ("name", name)]
            is_wrapped = len(keys) == 1 and keys[0] in _ENVELOPES and keys[0] not in properties
            if is_wrapped and isinstance(value[keys[0]], dict):
                value, mended = value[keys[0]], True
            return {k: v for k, v in value.items() if v is not None or k in required}, mended
        sole = self.sole_argument(name)
        if sole is None:
            raise ValueError(f"`{name}` needs a JSON object of arguments.")
        if isinstance(value, int | float) and self.takes_text(name):
            value = str(value)
        return {sole: value}, mended or as_json

    def _decode(self, name: str, text: str, as_json: bool, depth: int = 0) -> tuple[Any, bool]:
        body = (strip_fence(text) if as_json else text).strip()
        if not body or (as_json and body == "null"):
            return None, False
        known = (*self.parameters(name).get("properties", ()), *_USUAL_NAMES)
        names = "|".join(map(re.escape, known))
        names_argument = re.match(rf"""\{{\s*+(?:\}}$|["'“]?(?:{names})["'”]?\s*+[:：])""", body)
        looks_like_json = as_json and body[0] in '{["'
        if self.takes_text(name) and not names_argument and not looks_like_json:
            return text, False
        try:
            value, mended = read_whole(body) if as_json else _read_before_prose(body)
        except Unreadable as error:
            if body[0] in '{["':
                raise ValueError(f"The arguments are not valid JSON: {error}.") from None
            return text, False
        if isinstance(value, str) and as_json and depth == 0:
            return self._decode(name, value, False, 1)[0], True
        return value, mended or body != text.strip()

    def _check(self, name: str, args: dict[str, Any]) -> None:
        parameters = self.parameters(name)
        unknown = [key for key in args if key not in parameters.get("properties", ())]
        if unknown and not parameters.get("additionalProperties"):
            raise ValueError(f"`{name}` has no argument `{unknown[0][:80]}`.")
        for key in parameters.get("required", ()):
            if key not in args:
                raise ValueError(f"`{name}` needs its input `{key}`.")


def _read_before_prose(text: str) -> tuple[Any, bool]:
    """Read a JSON value, allowing lines of prose after an object."""
    try:
        return read_whole(text)
    except Unreadable:
        value, end, _ = read_value(text)
        if not isinstance(value, dict) or not re.fullmatch(r"[ \r]*+\n[^{}]*+", text[end:]):
            raise
        return value, True


def _to_dict(args: Any) -> dict[str, Any]:
    """What to show of arguments that could not be used."""
    if isinstance(args, str):
        try:
            args = read_whole(args)[0]
        except Unreadable:
            return {"input": args} if args else {}
    return args if isinstance(args, dict) else {} if args is None else {"input": args}
