"""Showing a long document a part at a time: from an offset, by a query, or in outline."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, model_validator

from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.library.identity import Identity
from research_assistant.results import Source, SourceKind
from research_assistant.tools.base import ToolResult
from research_assistant.tools.find_in_document import (
    MOST_RANKED,
    Match,
    enumerate_pages,
    find_exact_rows,
    rank_matches,
    truncate,
)

# Each part has at least this much text, so that paging advances even under a long locator.
_LEAST_CHARS = 50
_FIRST_ROWS = 5
_MOST_PASSAGES = 6
_NOTE_CHARS = 170
_LEAST_PER_TABLE = 200


class PagedArguments(BaseModel):
    # Models often send null for an argument that they don't use. A docstring here would be
    # inherited into the tools' schemas, and so into the prompt.
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, arguments: Any) -> Any:
        if not isinstance(arguments, dict):
            return arguments
        return {name: value for name, value in arguments.items() if value is not None}


def show_part(
    document: Document,
    kind: SourceKind,
    locator: str,
    offset: int,
    max_chars: int,
    query: str = "",
    page: int | None = None,
    flag: Callable[[Source], Source] | None = None,
) -> ToolResult:
    """Show as much as fits from character `offset` on, and say how to read on.

    Each page becomes a source. With `page`, only that page is read, and `offset` counts within it.
    `flag` says whether the document is retracted.
    """
    where = again = ""
    if page:
        if last := _check_page(document, page, locator):
            where, again = f"This is page {page} of {last}.", f" Keep page={page} with an offset."
        pages = tuple(each for each in document.pages if each.number in (page, None))
        document, max_chars = replace(document, pages=pages), max_chars - len(where + again) - 1
    if not any(each.text.strip() for each in document.pages):
        name = f"Page {page} of `{locator}`" if page else f"`{locator}`"
        return ToolResult(note=f"{name} has no text. {document.note}".strip())
    total = sum(len(each.text) for each in document.pages)
    if offset >= total:
        raise ToolError(f"offset={offset} is past the end: `{locator}` has {total} characters.")
    base = Source(kind=kind, locator=locator, text="", **vars(Identity.of(document)))
    base = flag(base) if flag else base
    result = _show_best(document, base, offset, query.strip(), max_chars - len(document.note) - 1)
    note = f"{document.note} {result.note}".strip()
    return replace(result, note=f"{note} {where}{again if 'offset=' in note else ''}".strip())


def _check_page(document: Document, number: int, locator: str) -> int | None:
    """Refuse a page that the document lacks. Return its last page's number, if it has pages."""
    last = document.pages[-1].number if document.pages else None
    if last is None and number > 1:
        raise ToolError(f"`{locator}` has no pages. Leave `page` out, and use `offset` or `query`.")
    if last and number > last:
        raise ToolError(f"page={number} is past the end: `{locator}` has {last} pages.")
    return last


def _make_source(page: Page, base: Source, text: str = "") -> Source:
    return replace(base, page=page.number, ocr=page.ocr, text=text)


def _show_best(
    document: Document, base: Source, offset: int, query: str, budget: int
) -> ToolResult:
    part = _show_from(document, base, offset, budget)
    if not part.note and not offset:
        return part
    if query:
        if found := _show_matches(document, base, offset, query, budget):
            return found
        missed = f"Nothing {'from this offset on ' if offset else ''}matches the query. "
        part = _show_best(document, base, offset, "", budget - len(missed))
        return replace(part, note=(missed + part.note).strip())
    if not offset and any(page.outline for page in document.pages):
        return _show_overview(document, base, budget) or part
    return part


def _show_from(document: Document, base: Source, offset: int, budget: int) -> ToolResult:
    total = sum(len(page.text) for page in document.pages)
    budget -= len(_describe_rest(total, total))
    sources: list[Source] = []
    position = offset
    for start, page in enumerate_pages(document):
        end = start + len(page.text)
        if position >= end:
            continue
        header = _format_header(page, budget) if position > start else ""
        budget -= _count_chars(_make_source(page, base, header))
        if sources and budget < _LEAST_CHARS:
            break
        text = truncate(page.text[position - start :], max(budget, _LEAST_CHARS))
        sources.append(_make_source(page, base, header + text))
        position, budget = position + len(text), budget - len(text)
        if position < end:
            break
    note = _describe_rest(total - position, position) if position < total else ""
    return ToolResult(sources=tuple(sources), note=note)


def _describe_rest(left: int, offset: int) -> str:
    return f"{left} more characters. Call again with a query, or offset={offset}."


def _show_overview(document: Document, base: Source, budget: int) -> ToolResult | None:
    """Each table's size and first rows, with the offset at which the rest starts."""
    tables = [(at, page, page.outline) for at, page in enumerate_pages(document) if page.outline]
    budget -= _NOTE_CHARS
    shown = tables[: max(budget // (_LEAST_PER_TABLE + _count_chars(base)), 0)]
    sources, notes = [], []
    for start, page, outline in shown:
        starts, label = outline.row_starts, f"{outline.name}: " if outline.name else ""
        size = f"{len(starts)} rows below the header, {outline.columns} columns\n"
        share = budget // len(shown) - _count_chars(base) - len(size) - len(label) - 40
        end = starts[_FIRST_ROWS] if len(starts) > _FIRST_ROWS else len(page.text)
        text = page.text if len(page.text) <= share else truncate(page.text[:end], share)
        sources.append(replace(base, text=size + text))
        if len(text) < len(page.text):
            notes.append(f"{label}more at offset={start + len(text)}.")
    if left := tables[len(shown) :]:
        notes.append(f"{len(left)} more sheets at offset={left[0][0]}.")
    advice = (
        "Only the first rows are shown. Use Python (pandas) to compute, or a query to find rows"
    )
    note = f"{advice}; {' '.join(notes)}"
    return ToolResult(sources=tuple(sources), note=note) if shown else None


def _show_matches(
    document: Document, base: Source, offset: int, query: str, budget: int
) -> ToolResult | None:
    rows = find_exact_rows(document, query)
    found = [match for match in rows or rank_matches(document, query) if match.offset >= offset]
    if not found:
        return None
    budget -= _NOTE_CHARS
    wanted = found if found[0].page.outline else found[:_MOST_PASSAGES]
    sources, shown = _pack(wanted, base, budget)
    left = found[len(shown) :]
    if shown[0] != found[0]:
        rest = shown[0].offset + len(shown[0].text)
        note = f"Part of 1 of {len(found)} matches. Read on with no query and offset={rest}."
    elif rows:
        note = f"{len(shown)} of {len(found)} matching rows."
        note += f" For more, repeat the query with offset={left[0].offset}." if left else ""
    else:
        places = ", ".join(f"offset={match.offset}" for match in shown[:_MOST_PASSAGES])
        count = f"{'at least ' if len(found) >= MOST_RANKED else ''}{len(found)}"
        note = f"Best {len(shown)} of {count} matches. Read on with no query and {places}."
    return ToolResult(sources=tuple(sources), note=note)


def _pack(matches: list[Match], base: Source, budget: int) -> tuple[list[Source], list[Match]]:
    """Pack the matches that fit, a table's rows under one header. Only the first may be cut."""
    sources: list[Source] = []
    shown: list[Match] = []
    for match in matches:
        joins = bool(shown and match.page.outline and shown[-1].page is match.page)
        header = _format_header(match.page, budget)
        source = sources[-1] if joins else _make_source(match.page, base, header)
        budget -= 1 if joins else _count_chars(source)
        if shown and len(match.text) > budget:
            break
        text = truncate(match.text, max(budget, _LEAST_CHARS))
        if joins:
            text = text if sources.pop().text.endswith("\n") else f"\n{text}"
        sources.append(replace(source, text=source.text + text))
        shown.append(replace(match, text=text))
        budget -= len(text)
        if len(text) < len(match.text):
            break
    return sources, shown


def _format_header(page: Page, budget: int) -> str:
    """Format a table's header, to repeat above rows that are shown apart from it."""
    if not page.outline:
        return ""
    name, header = page.outline.name, page.outline.header
    short = truncate(header, max(budget // 3, _LEAST_CHARS))
    return (f"Sheet: {name}\n" if name else "") + short + ("\n" if short == header else "…\n")


def _count_chars(source: Source) -> int:
    return len(ToolResult(sources=(source,)).text) + len("\n\n")
