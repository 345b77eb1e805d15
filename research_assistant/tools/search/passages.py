"""Cutting a text into passages, and a passage down to the part that a query is about."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from research_assistant.tools.search.words import TOKENIZER, indexable, terms

PASSAGE_CHARS = 2400
_PIECES_IN_EXCERPT = 4
_BREAKS = (("\n\n",), (". ", ".\n", "? ", "! ", "。", "？", "！"), ("\n",), (" ", "，", "、"))


def split(text: str, size: int = PASSAGE_CHARS) -> Iterator[str]:
    """Consecutive pieces of at most `size` characters, cut at the most natural break."""
    start = 0
    while len(text) - start > size:
        end = _last_break(text, start + size // 3, start + size)
        yield text[start:end]
        start = end
    yield text[start:]


def excerpt(text: str, query: str, size: int) -> str:
    """The stretch that holds most of the query's words, with "…" where text is left out."""
    if len(text) <= size:
        return text
    pieces = list(split(text, max(size // _PIECES_IN_EXCERPT, 1)))
    found = _terms_by_piece(pieces, query)

    def span(start: int) -> range:
        end, length = start, len("……")
        while end < len(pieces) and (length := length + len(pieces[end])) <= size:
            end += 1
        return range(start, end)

    def merit(places: range) -> tuple[int, int]:
        # An answer tends to follow the words that ask for it, so matches should not come last.
        whole, early = (
            {term for at in part for term in found[at]}
            for part in (places, places[: len(places) // 2])
        )
        return len(whole), len(early)

    best = max(map(span, range(len(pieces))), key=merit)
    shown = "".join(pieces[best.start : best.stop]).strip()
    return ("…" if best.start else "") + shown + ("…" if best.stop < len(pieces) else "")


def _last_break(text: str, low: int, high: int) -> int:
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := text.rfind(mark, low, high)) >= 0]
        if ends:
            return max(ends)
    return high


def _terms_by_piece(pieces: list[str], query: str) -> list[set[str]]:
    """The query's terms in each piece, found by FTS5 so that they are stemmed as in the index."""
    found: list[set[str]] = [set() for _ in pieces]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE VIRTUAL TABLE pieces USING fts5(body, tokenize='{TOKENIZER}')")
        connection.executemany(
            "INSERT INTO pieces(rowid, body) VALUES (?, ?)", enumerate(map(indexable, pieces))
        )
        for term in terms(query):
            for (at,) in connection.execute("SELECT rowid FROM pieces(?)", (term,)):
                found[at].add(term)
    return found
