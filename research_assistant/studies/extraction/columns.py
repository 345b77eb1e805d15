"""The columns of an extraction, and the type of the reply that fills them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Optional

from pydantic import BaseModel, BeforeValidator
from typing_extensions import TypedDict

from research_assistant.agents.output import OutputType
from research_assistant.errors import SettingsError
from research_assistant.studies.study import make_key

MAX_COLUMNS = 100

_RESERVED = ("file", "status", "unsupported", "not_checked", "error", "not_read", "mark_key")
_NOT_REPORTED = re.compile(
    r"\W*(?:not (?:reported|stated|given|specified|mentioned|available|provided)|n/a|null"
    r"|未报告|未提及|未说明)\W*|[\s.?…–—/-]*",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_FORM = 'JSON like {"a field": {"quote": "…", "value": …}}, with every field'
_ROWS_FORM = 'JSON like {"rows": [{"a field": {"quote": "…", "value": …}}]}, with every field'


@dataclass(frozen=True, eq=False)
class Column:
    """One field to be found in every document."""

    name: str
    description: str
    output: OutputType

    @cached_property
    def key(self) -> str:
        schema = json.dumps(self.output.schema, default=str)
        return make_key(self.name, self.description, schema)[:10]

    @property
    def kind(self) -> str:
        """Its type's name in JSON Schema, null aside. Empty if it has several types."""
        kinds = {part.get("type", "") for part in self._parts} - {"null"}
        return str(kinds.pop()) if len(kinds) == 1 else ""

    @property
    def choices(self) -> list[Any]:
        """The only values that it can have, if it is so limited."""
        listed = [each for part in self._parts for each in part.get("enum", ())]
        return [True, False] if self.kind == "boolean" else listed

    @property
    def _parts(self) -> list[dict[str, Any]]:
        return list(self.output.schema.get("anyOf", [self.output.schema]))

    @property
    def line(self) -> str:
        """The line that describes it in the prompt."""
        form = "text" if self.output.schema == {"type": "string"} else self.output.form
        return f"- {json.dumps(self.name, ensure_ascii=False)} ({form}): {self.description}"


def read_columns(columns: Any) -> tuple[Column, ...]:
    """The columns of a pydantic model, or of a dict of descriptions or (type, description)s."""
    if isinstance(columns, type) and issubclass(columns, BaseModel):
        columns = {
            name: (field.rebuild_annotation(), field.description or name.replace("_", " "))
            for name, field in columns.model_fields.items()
        }
    if not (isinstance(columns, Mapping) and 0 < len(columns) <= MAX_COLUMNS):
        raise SettingsError(
            f"`columns` must be a pydantic model, or a dict of 1 to {MAX_COLUMNS} such as "
            '{"design": "The study design", "n": (int, "Participants enrolled")}.'
        )
    return tuple(_read_column(name, meaning) for name, meaning in columns.items())


def _read_column(name: Any, meaning: Any) -> Column:
    if not (isinstance(name, str) and name.strip()) or name in _RESERVED:
        raise SettingsError(f"A column cannot be called {name!r}. Give it another name.")
    pair = (str, meaning) if isinstance(meaning, str) else meaning
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], str)):
        raise SettingsError(f"The column `{name}` needs a description, or (type, description).")
    try:
        if isinstance(pair[0], dict):
            raise SettingsError("a JSON Schema cannot be its type. Pass a Python type.")
        return Column(name, pair[1].strip() or name, OutputType(pair[0]))
    except SettingsError as error:
        raise SettingsError(f"In the column `{name}`: {error}") from None


@lru_cache(maxsize=64)
def make_reply_type(columns: Sequence[Column], several: bool = False) -> OutputType:
    """The type of a reply that fills these columns. Quoting first helps a small model."""
    make: Any = TypedDict
    cells = {}
    for column in columns:
        kind = Annotated[Optional[column.output.given], BeforeValidator(_make_tidier(column))]  # type: ignore[name-defined] # noqa: UP045
        cell = make("Cell", {"quote": str | None, "value": kind})
        cells[column.name] = Annotated[cell, BeforeValidator(_to_cell)]
    row = make("Row", cells)
    if several:
        return OutputType(make("Rows", {"rows": list[row]}), _ROWS_FORM)  # type: ignore[valid-type]
    return OutputType(row, _FORM)


def _to_cell(value: Any) -> Any:
    """A null, or a bare value, as a cell with no quotation."""
    is_cell = isinstance(value, dict) and "value" in value
    return {"quote": None, **value} if is_cell else {"quote": None, "value": value}


def _make_tidier(column: Column) -> Any:
    """A validator that mends common slips: a choice's case, "1,200", "not reported" for null."""
    schema = column.output.schema
    options = {str(each).casefold(): each for each in schema.get("enum", ())}

    def tidy(value: Any) -> Any:
        if isinstance(value, bool) and schema.get("type") in ("integer", "number"):
            raise ValueError("it is not a number")
        if isinstance(value, int | float) and schema.get("type") == "string":
            return json.dumps(value)
        if not isinstance(value, str):
            return value
        if value.casefold() in options:
            return options[value.casefold()]
        if schema.get("type") != "string" and _GROUPED.fullmatch(value):
            return value.replace(",", "")
        return None if _NOT_REPORTED.fullmatch(value) and value != "-" else value

    return tidy
