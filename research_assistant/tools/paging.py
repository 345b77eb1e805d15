"""Showing a long text a part at a time."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, model_validator

from research_assistant.documents import Document
from research_assistant.errors import ToolError
from research_assistant.results import Source, SourceKind
from research_assistant.tools.base import ToolResult

_TITLE_CHARS = 120
# Moving on matters more than the limit when a locator alone nearly fills it.
_LEAST_CHARS = 50


class PagedArguments(BaseModel):
    # Models often send null for an argument that they don't use. A docstring here would be
    # inherited into the tools' schemas, and so into the prompt.
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


def show_part(
    document: Document, *, kind: SourceKind, locator: str, offset: int, max_chars: int
) -> ToolResult:
    """As much as fits from character `offset` on: a source for each page, and how to go on."""
    if not any(page.text.strip() for page in document.pages):
        return ToolResult(note=f"`{locator}` has no text.")
    total = sum(len(page.text) for page in document.pages)
    if offset >= total:
        raise ToolError(f"offset={offset} is past the end: `{locator}` has {total} characters.")
    title = document.title
    if len(title) > _TITLE_CHARS:
        title = title[: _TITLE_CHARS - 1] + "…"
    room = max_chars - len(_rest(total, total))
    sources: list[Source] = []
    position, page_end = offset, 0
    for page in document.pages:
        page_end += len(page.text)
        if position >= page_end:
            continue
        blank = Source(kind=kind, locator=locator, page=page.number, title=title, text="")
        room -= len(ToolResult(sources=(blank,)).text) + len("\n\n")
        if sources and room < _LEAST_CHARS:
            break
        text = _fit(page.text[position - page_end :], max(room, _LEAST_CHARS))
        sources.append(replace(blank, text=text))
        position, room = position + len(text), room - len(text)
        if position < page_end:
            break
    note = _rest(total - position, position) if position < total else ""
    return ToolResult(sources=tuple(sources), note=note)


def _rest(left: int, offset: int) -> str:
    return f"{left} more characters. To read on, call again with offset={offset}."


def _fit(text: str, room: int) -> str:
    """End at a line or a word where possible, since half a number reads as another number."""
    if len(text) <= room:
        return text
    for boundary in "\n。 ,，":
        if (end := text.rfind(boundary, room // 2, room)) >= 0:
            return text[: end + 1]
    return text[:room]
