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
from research_assistant.library.terms import (
    MAX_QUERY_CHARS,
    TOKENIZER,
    find_phrases,
    make_terms,
    prepare_for_index,
)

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


def truncate(text: str, budget: int) -> str:
    """Cut a text to the budget at a line or word, as half a number would read as another number."""
    if len(text) <= budget:
        return text
    for boundary in "\n。 ,，":
        if (end := text.rfind(boundary, budget // 2, budget)) >= 0:
            return text[: end + 1]
    return text[:budget]


def enumerate_pages(document: Document) -> Iterator[tuple[int, Page]]:
    """Each page, with the offset at which it starts."""
    offset = 0
    for page in document.pages:
        yield offset, page
        offset += len(page.text)


def find_exact_rows(document: Document, query: str) -> list[Match]:
    """Find the table rows that hold the query as an exact phrase; 17 is not found in 170."""
    words = r"\s+".join(map(re.escape, query.split()))
    phrase = re.compile(rf"(?<![a-z0-9])(?<!\d\.){words}(?![a-z0-9]|\.\d)", re.IGNORECASE)
    rows = []
    for offset, page in enumerate_pages(document):
        if page.outline and (starts := page.outline.row_starts):
            hits = phrase.finditer(page.text, starts[0])
            for n in dict.fromkeys(bisect_right(starts, hit.start()) for hit in hits):
                end = starts[n] if n < len(starts) else None
                rows.append(Match(page, offset + starts[n - 1], page.text[starts[n - 1] : end]))
    return rows


def rank_matches(document: Document, query: str) -> list[Match]:
    """Rows or passages with any of the query's words, best first, by the library's rules."""
    wanted = " OR ".join(make_terms(query[:MAX_QUERY_CHARS]))
    if not wanted:
        return []
    pieces = [
        Match(page, offset + start, page.text[start:end])
        for offset, page in enumerate_pages(document)
        for start, end in _select_spans(page, query[:MAX_QUERY_CHARS])
    ]
    deadline = Deadline.current()
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE pieces USING fts5(text, tokenize='{TOKENIZER}')")
        for n, piece in enumerate(pieces):
            if deadline.expired:
                raise ToolError("The file is too long to search in time. Use Python.")
            index.execute(
                "INSERT INTO pieces(rowid, text) VALUES (?, ?)", (n, prepare_for_index(piece.text))
            )
        found = index.execute("SELECT rowid FROM pieces(?) ORDER BY rank", (wanted,))
        return [pieces[n] for (n,) in found]


def _select_spans(page: Page, query: str) -> Iterable[tuple[int, int]]:
    """Return the spans of a page's rows or passages. If there are too many, keep the likeliest."""
    import numpy as np

    edges = np.fromiter(chain(_find_starts(page), [len(page.text)]), np.int64)
    if len(edges) <= MOST_RANKED:
        return pairwise(edges.tolist())
    scores = np.zeros(len(edges) - 1)
    for phrase in find_phrases(query):
        pattern = _compile_loose(phrase)
        hits = np.fromiter((hit.start() for hit in pattern.finditer(page.text)), np.int64)
        pieces = np.unique(edges.searchsorted(hits, "right") - 1)
        scores[pieces] += np.log1p(len(scores) / (len(pieces) + 1))
    best = np.sort(np.argsort(-scores, kind="stable")[:MOST_RANKED])
    return [(int(edges[n]), int(edges[n + 1])) for n in best if scores[n]]


def _compile_loose(phrase: str) -> re.Pattern[str]:
    """A pattern for a phrase in any case, with any accents and any ending."""
    stem = phrase[: max(len(phrase) - 3, 3)] if phrase.isalpha() and phrase.isascii() else phrase
    stem = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", stem))
    parts = (
        f"[{c}{c.upper()}\u00c0-\u024f]" if c.isalpha() and c < "\u0250" else re.escape(c)
        for c in unicodedata.normalize("NFC", stem)
    )
    return re.compile("".join(parts).replace("\\ ", r"\W"), 0 if stem.isascii() else re.IGNORECASE)


def _find_starts(page: Page) -> Iterator[int]:
    if page.outline:
        yield 0
        yield from page.outline.row_starts
        return
    start = 0
    while start < len(page.text):
        yield start
        start += len(truncate(page.text[start : start + _PASSAGE_CHARS + 1], _PASSAGE_CHARS))
