"""A template, which makes each row's question from its cells."""

import datetime
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from research_assistant.studies.questions.grid import (
    QuestionsError,
    find_role,
    fold_heading,
    quote_all,
)
from research_assistant.studies.rows import to_native, to_plain

_PART = re.compile(r"(\{\{|\}\})|\{([^{}]*)\}|[{}]")
_ESCAPE = "For a brace that is to stay in the question, write `{{` or `}}`."


class Template:
    """A text in which `{heading}` stands for a cell. All that is between braces is the heading."""

    def __init__(self, text: Any) -> None:
        if not isinstance(text, str):
            raise QuestionsError('`template` must be a text, such as "Is {drug} safe?".')
        parts = [part for part in _PART.finditer(text) if not part[1]]
        if odd := next((part for part in parts if not (part[2] or "").strip()), None):
            raise QuestionsError(
                f"`template` has `{odd[0]}` with no heading, at character {odd.start() + 1}. "
                f"Write a column as `{{heading}}`. {_ESCAPE}"
            )
        if not parts:
            raise QuestionsError(
                "`template` names no column, so every question would be the same. "
                "Write one as `{heading}`."
            )
        self.text, self.fields = text, list(dict.fromkeys(part[2] for part in parts))

    @property
    def column(self) -> str:
        """The heading by which a file's header is found."""
        asking = (field for field in self.fields if find_role(field) == "question")
        return next(asking, self.fields[0]).strip()

    def find_columns(
        self, headings: Sequence[str], expected: int | None, origin: str
    ) -> dict[str, int]:
        """The position of each field's column. `expected` is that of the expected answers."""
        positions = {}
        for field in self.fields:
            alike = [n for n, h in enumerate(headings) if fold_heading(h) == fold_heading(field)]
            found = [n for n in alike if headings[n] == field] or alike
            if not found:
                raise explain_unknown(field, headings, origin)
            if len(found) > 1:
                raise QuestionsError(
                    f"`template` has `{{{field}}}`, which heads more than one column in {origin}. "
                    "Rename all but one."
                )
            if found[0] == expected:
                raise QuestionsError(
                    f"`template` has `{{{field}}}`, which would put the expected answer into the "
                    "question. Leave it out, or rename the column if that is not what it holds."
                )
            positions[field] = found[0]
        return positions

    def fill(self, cells: Mapping[str, Any], place: str) -> str:
        """The question for a row's cells, by field. Braces in a cell stay text."""
        texts = {field: format_cell(cell) for field, cell in cells.items()}
        if empty := [field for field, text in texts.items() if not text.strip("\ufeff\u200b")]:
            hint = ' pandas reads "NA" as missing, unless `keep_default_na=False`.'
            raise QuestionsError(
                f"{place} has an empty cell under {quote_all(empty)}, which `template` needs. "
                f"Fill it in, or remove the row.{hint if 'DataFrame' in place else ''}"
            )
        return _PART.sub(lambda part: part[1][0] if part[1] else texts[part[2]], self.text).strip()


def explain_unknown(field: str, headings: Sequence[str], origin: str) -> QuestionsError:
    return QuestionsError(
        f"`template` has `{{{field}}}`, but there is no such column in {origin} (found "
        f"{quote_all(headings)}). Put only a heading between braces. {_ESCAPE}"
    )


def format_cell(value: Any) -> str:
    """A cell as a person would write it."""
    if type(value).__name__ == "datetime64":
        value = value.astype("datetime64[us]").item()
    value = to_native(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        value = int(value)  # One missing value turns a DataFrame's integers into floats.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, map(format_cell, value)))
    if isinstance(value, Mapping):
        return json.dumps(to_plain(value), ensure_ascii=False)
    return "" if value is None else str(value).replace("\r\n", "\n").strip()
