"""Showing a long document a part at a time: from an offset, by a query, or in outline."""

import re
import sqlite3
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, model_validator

from research_assistant.deadline import Deadline
from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.results import Source, SourceKind
from research_assistant.tools.base import ToolResult
from research_assistant.tools.search.words import MAX_QUERY_CHARS, TOKENIZER, indexable, terms

_PASSAGE_CHARS = 700
_TITLE_CHARS = 120
# Moving on matters more than the limit when a locator alone nearly fills it.
_LEAST_CHARS = 50
_FIRST_ROWS = 5
_MOST_PASSAGES = 6
_NOTE_CHARS = 170
_LEAST_PER_TABLE = 200


@dataclass(frozen=True, slots=True)
class Match:
    """A row or a passage that matches a query."""

    page: Page
    offset: int
    """Where it starts in the whole document."""
    text: str


def fit(text: str, room: int) -> str:
    """The start of a text that fits, cut at a line or word: half a number reads as another."""
    if len(text) <= room:
        return text
    for boundary in "\n。 ,，":
        if (end := text.rfind(boundary, room // 2, room)) >= 0:
            return text[: end + 1]
    return text[:room]


def placed(document: Document) -> Iterator[tuple[int, Page]]:
    """Each page, with the offset at which it starts."""
    offset = 0
    for page in document.pages:
        yield offset, page
        offset += len(page.text)


def exact_rows(document: Document, query: str) -> list[Match]:
    """The table rows that hold the very words, in order; 17 is not found in 170."""
    words = r"\s+".join(map(re.escape, query.split()))
    phrase = re.compile(rf"(?<![a-z0-9])(?<!\d\.){words}(?![a-z0-9]|\.\d)", re.IGNORECASE)
    rows = []
    for offset, page in placed(document):
        if page.outline and (starts := page.outline.row_starts):
            hits = phrase.finditer(page.text, starts[0])
            for n in dict.fromkeys(bisect_right(starts, hit.start()) for hit in hits):
                end = starts[n] if n < len(starts) else None
                rows.append(Match(page, offset + starts[n - 1], page.text[starts[n - 1] : end]))
    return rows


def ranked(document: Document, query: str) -> list[Match]:
    """Rows or passages with any of the query's words, best first, by the library's rules."""
    wanted = " OR ".join(terms(query[:MAX_QUERY_CHARS]))
    if not wanted:
        return []
    pieces = [
        Match(page, offset + start, page.text[start:end])
        for offset, page in placed(document)
        for start, end in pairwise([*_starts(page), len(page.text)])
    ]
    deadline = Deadline.current()
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE pieces USING fts5(text, tokenize='{TOKENIZER}')")
        for n, piece in enumerate(pieces):
            if deadline.expired:
                raise ToolError("The file is too long to search in time. Use Python.")
            index.execute(
                "INSERT INTO pieces(rowid, text) VALUES (?, ?)", (n, indexable(piece.text))
            )
        found = index.execute("SELECT rowid FROM pieces(?) ORDER BY rank", (wanted,))
        return [pieces[n] for (n,) in found]


def _starts(page: Page) -> Iterator[int]:
    if page.outline:
        yield 0
        yield from page.outline.row_starts
        return
    start = 0
    while start < len(page.text):
        yield start
        start += len(fit(page.text[start : start + _PASSAGE_CHARS + 1], _PASSAGE_CHARS))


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
    document: Document,
    *,
    kind: SourceKind,
    locator: str,
    offset: int,
    max_chars: int,
    query: str = "",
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
    blank = Source(kind=kind, locator=locator, title=title, text="")
    result = _chosen(document, blank, offset, query.strip(), max_chars - len(document.note) - 1)
    return replace(result, note=f"{document.note} {result.note}".strip())


def _chosen(document: Document, blank: Source, offset: int, query: str, room: int) -> ToolResult:
    part = _from_offset(document, blank, offset, room)
    if not part.note and not offset:
        return part
    if query:
        if found := _matches(document, blank, offset, query, room):
            return found
        missed = f"Nothing {'from this offset on ' if offset else ''}matches the query. "
        part = _chosen(document, blank, offset, "", room - len(missed))
        return replace(part, note=(missed + part.note).strip())
    if not offset and any(page.outline for page in document.pages):
        return _overview(document, blank, room) or part
    return part


def _from_offset(document: Document, blank: Source, offset: int, room: int) -> ToolResult:
    total = sum(len(page.text) for page in document.pages)
    room -= len(_rest(total, total))
    sources: list[Source] = []
    position = offset
    for start, page in placed(document):
        end = start + len(page.text)
        if position >= end:
            continue
        header = _header(page, room) if position > start else ""
        room -= _cost(replace(blank, page=page.number, text=header))
        if sources and room < _LEAST_CHARS:
            break
        text = fit(page.text[position - start :], max(room, _LEAST_CHARS))
        sources.append(replace(blank, page=page.number, text=header + text))
        position, room = position + len(text), room - len(text)
        if position < end:
            break
    note = _rest(total - position, position) if position < total else ""
    return ToolResult(sources=tuple(sources), note=note)


def _rest(left: int, offset: int) -> str:
    return f"{left} more characters. Call again with a query, or offset={offset}."


def _overview(document: Document, blank: Source, room: int) -> ToolResult | None:
    """Each table's size and first rows, with the offset at which the rest starts."""
    tables = [(start, page, page.outline) for start, page in placed(document) if page.outline]
    room -= _NOTE_CHARS
    shown = tables[: max(room // (_LEAST_PER_TABLE + _cost(blank)), 0)]
    sources, notes = [], []
    for start, page, outline in shown:
        starts, label = outline.row_starts, f"{outline.name}: " if outline.name else ""
        size = f"{len(starts)} rows below the header, {outline.columns} columns\n"
        share = room // len(shown) - _cost(blank) - len(size) - len(label) - 40
        end = starts[_FIRST_ROWS] if len(starts) > _FIRST_ROWS else len(page.text)
        text = page.text if len(page.text) <= share else fit(page.text[:end], share)
        sources.append(replace(blank, text=size + text))
        if len(text) < len(page.text):
            notes.append(f"{label}more at offset={start + len(text)}.")
    if left := tables[len(shown) :]:
        notes.append(f"{len(left)} more sheets at offset={left[0][0]}.")
    advice = (
        "Only the first rows are shown. Use Python (pandas) to compute, or a query to find rows"
    )
    return (
        ToolResult(sources=tuple(sources), note=f"{advice}; {' '.join(notes)}") if shown else None
    )


def _matches(
    document: Document, blank: Source, offset: int, query: str, room: int
) -> ToolResult | None:
    rows = exact_rows(document, query)
    found = [match for match in rows or ranked(document, query) if match.offset >= offset]
    if not found:
        return None
    room -= _NOTE_CHARS
    wanted = found if found[0].page.outline else found[:_MOST_PASSAGES]
    sources, shown = _packed(wanted, lambda page: replace(blank, page=page.number), room)
    left = found[len(shown) :]
    if shown[0] != found[0]:
        rest = shown[0].offset + len(shown[0].text)
        note = f"Part of 1 of {len(found)} matches. Read on with no query and offset={rest}."
    elif rows:
        note = f"{len(shown)} of {len(found)} matching rows."
        note += f" For more, repeat the query with offset={left[0].offset}." if left else ""
    else:
        places = ", ".join(f"offset={match.offset}" for match in shown[:_MOST_PASSAGES])
        note = f"Best {len(shown)} of {len(found)} matches. Read on with no query and {places}."
    return ToolResult(sources=tuple(sources), note=note)


def _packed(
    matches: list[Match], blank: Callable[[Page], Source], room: int
) -> tuple[list[Source], list[Match]]:
    """As many as fit, a table's rows together under its header. Only the first may be cut."""
    sources: list[Source] = []
    shown: list[Match] = []
    for match in matches:
        joins = bool(shown and match.page.outline and shown[-1].page is match.page)
        source = (
            sources[-1] if joins else replace(blank(match.page), text=_header(match.page, room))
        )
        room -= 1 if joins else _cost(source)
        if shown and len(match.text) > room:
            break
        text = fit(match.text, max(room, _LEAST_CHARS))
        if joins:
            text = text if sources.pop().text.endswith("\n") else f"\n{text}"
        sources.append(replace(source, text=source.text + text))
        shown.append(replace(match, text=text))
        room -= len(text)
        if len(text) < len(match.text):
            break
    return sources, shown


def _header(page: Page, room: int) -> str:
    """The column names again, for rows that are shown away from them."""
    if not page.outline:
        return ""
    name, header = page.outline.name, page.outline.header
    short = fit(header, max(room // 3, _LEAST_CHARS))
    return (f"Sheet: {name}\n" if name else "") + short + ("\n" if short == header else "…\n")


def _cost(source: Source) -> int:
    return len(ToolResult(sources=(source,)).text) + len("\n\n")
