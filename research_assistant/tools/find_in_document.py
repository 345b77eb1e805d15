"""Finding the rows or passages of one document that match a query."""

import re
import sqlite3
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

from research_assistant.deadline import Deadline
from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.tools.search.words import MAX_QUERY_CHARS, TOKENIZER, indexable, terms

_PASSAGE_CHARS = 700


@dataclass(frozen=True, slots=True)
class Match:
    """A row or a passage."""

    page: Page
    offset: int
    """Where it starts in the whole document."""
    text: str


def fit(text: str, room: int) -> str:
    """End at a line or a word where possible, since half a number reads as another number."""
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
