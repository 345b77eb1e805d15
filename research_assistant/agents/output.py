"""Typed answers: the type that `output=` asks for, and reading a reply as a value of it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from research_assistant.agents.reading.fences import strip_fence
from research_assistant.agents.reading.lenient import Unreadable, read_whole
from research_assistant.errors import SettingsError
from research_assistant.evidence.numerals import find_numerals
from research_assistant.models.schemas import inline_refs
from research_assistant.prompts.loading import read_prompt

_TRIMMINGS = re.compile(
    r"(?<=\S)(?:[ .。]*+\[[1-9]\d{0,2}(?:, ?\d{1,3})*+\])++[.。]?\Z|(?<!\.[A-Za-z])[.。]\Z"
)
"""Closing citations and a full stop, but not the index of `x[0]` or the last dot of "U.S."."""
_FORMS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "string": "the text that is asked for",
}
_CHINESE = {"是": True, "是的": True, "否": False, "不是": False}
_LONGEST_PROBLEM = 400


class InvalidValue(Exception):
    """The error for a reply that is not a value of the type. Its message is for the model."""


class OutputType:
    """Any type that pydantic validates, or a JSON Schema as a dict."""

    def __init__(self, given: Any, form: str = "") -> None:
        """`form` describes a value to the model, in place of its schema."""
        self.given = given
        try:
            self.schema = inline_refs(
                given if isinstance(given, dict) else self._make_schema(given)
            )
            self._validator  # noqa: B018 (it fails for a bad schema)
        except Exception as error:
            raise SettingsError(
                f"`output` cannot be {given!r}: {str(error).splitlines()[0]} Pass a type such as "
                "int or list[str], a pydantic model, or a JSON Schema."
            ) from None
        self.form = form or _describe(self.schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return OutputType, (self.given, self.form)

    @property
    def instruction(self) -> str:
        return read_prompt("output").replace("{form}", self.form)

    @property
    def allows_none(self) -> bool:
        return {"type": "null"} in self.schema.get("anyOf", [self.schema])

    def write_objection(self, problem: InvalidValue) -> str:
        return read_prompt("invalid").format(problem=problem, form=self.form)

    def read(self, text: str) -> Any:
        """The value that the whole reply is. A sentence is never searched for one."""
        problems = []
        for candidate in self._list_candidates(text):
            try:
                return self.validate(candidate)
            except InvalidValue as problem:
                problems.append(problem)
        raise problems[0]

    def accepts(self, text: str) -> bool:
        try:
            self.read(text)
        except InvalidValue:
            return False
        return True

    def validate(self, value: Any) -> Any:
        """A value as it is stored or sent, as one of this type."""
        kind = self.schema.get("type")
        if isinstance(value, bool) and kind in ("integer", "number"):
            raise InvalidValue("it is not a number")
        if isinstance(self.given, dict):
            for error in self._validator.iter_errors(value):
                raise InvalidValue(_shorten(f"{_write_path(error.path)}{error.message}"))
            return value
        try:
            valid = self._validator.validate_json(to_json(value, serialize_unknown=True))
        except ValidationError as error:
            said = (f"{_write_path(each['loc'])}{each['msg'].lower()}" for each in error.errors())
            raise InvalidValue(_shorten("; ".join(said))) from None
        except ValueError as error:
            raise InvalidValue(_shorten(str(error))) from None
        if not _is_finite(valid):
            raise InvalidValue("a number in it is not finite")
        return valid

    def _make_schema(self, given: Any) -> dict[str, Any]:
        if isinstance(given, str | int | float | list | tuple):
            raise TypeError("It is not a type.")
        return dict(self._validator.json_schema())

    @cached_property
    def _validator(self) -> Any:
        if not isinstance(self.given, dict):
            return TypeAdapter(self.given)
        from jsonschema.validators import validator_for
        from referencing import Registry

        (kind := validator_for(self.given)).check_schema(self.given)
        return kind(self.given, registry=Registry())  # So no remote schema is fetched.

    def _list_candidates(self, text: str) -> Iterator[Any]:
        whole = strip_fence(text).strip()
        trimmed = _TRIMMINGS.sub("", whole).strip()
        if self.schema.get("type") == "string" and not whole.startswith(('"', "{")):
            yield from [] if self.schema.keys() & {"enum", "const"} else [trimmed or whole]
        for form in dict.fromkeys([whole, trimmed, trimmed.strip("*`$ ")]):
            with suppress(Unreadable):
                value = read_whole(form)[0]
                boxed = isinstance(value, dict) and list(value) in (["value"], ["answer"])
                yield from [value, *(value.values() if boxed else ())]
        bare = trimmed.strip('*`$"“” ')
        numerals = find_numerals(bare[:100], words=True)
        if (
            numerals
            and numerals[0].end - numerals[0].start == len(bare)
            and not numerals[0].percent
        ):
            number = numerals[0].value
            yield int(number) if number == int(number) else float(number)
        parts = self.schema.get("anyOf", [self.schema])
        options = (option for part in parts for option in _list_options(part))
        yield from (option for option in options if str(option).casefold() == bare.casefold())
        if {"type": "string"} in parts and not trimmed.startswith(('"', "“")):
            yield trimmed
        yield _CHINESE.get(bare, bare) if self.schema.get("type") == "boolean" else bare


def _list_options(schema: dict[str, Any]) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _describe(schema: dict[str, Any]) -> str:
    if options := _list_options(schema):
        return f"one of {', '.join(json.dumps(o, ensure_ascii=False) for o in options)}"
    if list(schema) == ["type"] and str(schema["type"]) in _FORMS:
        return _FORMS[schema["type"]]
    return f"JSON that fits this schema: {json.dumps(schema, ensure_ascii=False)}"


def _write_path(path: Any) -> str:
    return f"`{'.'.join(map(str, path))}`: " if path else ""


def _shorten(problem: str) -> str:
    return problem if len(problem) <= _LONGEST_PROBLEM else f"{problem[:_LONGEST_PROBLEM]}…"


def _is_finite(value: Any) -> bool:
    plain = to_json(value, serialize_unknown=True, inf_nan_mode="null")
    return plain == to_json(value, serialize_unknown=True, inf_nan_mode="constants")
