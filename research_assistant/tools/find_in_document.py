"""Finding the rows or passages of one document that match a query."""

import re
import sqlite3
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, pairwise

from research_assistant.deadline import Deadline
from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.library.terms import MAX_QUERY_CHARS, TOKENIZER, indexable, phrases, terms

MOST_RANKED = 20_000
"""How many rows or passages of one page are ranked."""

_PASSAGE_CHARS = 700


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
        for start, end in _candidates(page, query[:MAX_QUERY_CHARS])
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


def _candidates(page: Page, query: str) -> Iterable[tuple[int, int]]:
    """The spans of a page's pieces. Of very many, only those with most of the query's words."""
    import numpy as np

    edges = np.fromiter(chain(_starts(page), [len(page.text)]), np.int64)
    if len(edges) <= MOST_RANKED:
        return pairwise(edges.tolist())
    merit = np.zeros(len(edges) - 1)
    for phrase in phrases(query):
        hits = np.fromiter((hit.start() for hit in _roughly(phrase).finditer(page.text)), np.int64)
        pieces = np.unique(edges.searchsorted(hits, "right") - 1)
        merit[pieces] += np.log1p(len(merit) / (len(pieces) + 1))
    best = np.sort(np.argsort(-merit, kind="stable")[:MOST_RANKED])
    return [(int(edges[n]), int(edges[n + 1])) for n in best if merit[n]]


def _roughly(phrase: str) -> re.Pattern[str]:
    """A pattern for a phrase in any case, with any accents and any ending."""
    stem = phrase[: max(len(phrase) - 3, 3)] if phrase.isalpha() and phrase.isascii() else phrase
    stem = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", stem))
    parts = (
        f"[{c}{c.upper()}\u00c0-\u024f]" if c.isalpha() and c < "\u0250" else re.escape(c)
        for c in unicodedata.normalize("NFC", stem)
    )
    return re.compile("".join(parts).replace("\\ ", r"\W"), 0 if stem.isascii() else re.IGNORECASE)


def _starts(page: Page) -> Iterator[int]:
    if page.outline:
        yield 0
        yield from page.outline.row_starts
        return
    start = 0
    while start < len(page.text):
        yield start
        start += len(fit(page.text[start : start + _PASSAGE_CHARS + 1], _PASSAGE_CHARS))
