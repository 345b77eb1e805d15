"""Search of arXiv, through its Atom API."""

import re
from datetime import date
from typing import Any

from research_assistant.errors import ToolError
from research_assistant.library.terms import find_content_words, find_key_words
from research_assistant.results import Source
from research_assistant.tools.search.online.client import BACKOFF_SECONDS, Client
from research_assistant.tools.search.online.plain_text import find_year, parse_xml, text_of
from research_assistant.tools.search.online.query_syntax import ARXIV_TERM, Identifiers, untag
from research_assistant.tools.search.online.service import Service

_SYNTAX = re.compile(
    rf"((?i:{ARXIV_TERM.pattern})|submittedDate:\[\d+ TO \d+\]|\b(?:(?:AND ?)?NOT|AND|OR)\b|[()]"
    r'|"[^"]+")'
)
_OPERATORS = ("AND", "OR", "ANDNOT")
_YEAR = re.compile(r"(?<!\d)(?<!\d[-\u2013./])((?:19|20)\d\d)(?!\d|[-\u2013]+\d{4})(\))?")
"""A possible year, and any bracket after it. It is no part of a range of pages or of an id."""


def search(client: Client, query: str, k: int) -> list[Source]:
    """Papers with all of the words or, failing that, with some."""
    if ARXIV_TERM.search(query):
        return _run_query(client, _complete_query(query), k)
    fields = list(map(_tag_word, find_key_words(untag(query))))
    papers = _run_query(client, " AND ".join(fields), k)
    return papers if papers or len(fields) < 2 else _run_query(client, " OR ".join(fields), k)


def look_up(client: Client, identifiers: Identifiers) -> list[Source]:
    """Find papers by their ids. The API has no DOI field, so a DOI is searched for as a phrase."""
    ids, dois = identifiers.arxiv, [f'all:"{doi}"' for doi in identifiers.dois]
    papers = _ask(client, id_list=",".join(ids), max_results=len(ids)) if ids else []
    return papers + (_run_query(client, " OR ".join(dois), len(dois)) if dois else [])


def _complete_query(query: str) -> str:
    """Complete a query that has field tags, adding `all:` and AND wherever arXiv needs them."""
    parts: list[str] = []
    for place, piece in enumerate(_SYNTAX.split(query)):
        for part in [_normalise(piece)] if place % 2 else map(_tag_word, find_content_words(piece)):
            if parts and parts[-1] not in ("(", *_OPERATORS) and part not in (")", *_OPERATORS):
                parts.append("AND")
            parts.append(part)
    return " ".join(parts).replace("( ", "(").replace(" )", ")")


def _normalise(piece: str) -> str:
    if ARXIV_TERM.match(piece):
        field, _, value = piece.partition(":")
        return f"{field.lower()}:{value.rstrip('.')}"
    if piece.startswith('"'):
        return f"all:{piece}"
    return "ANDNOT" if piece.endswith("NOT") else piece


def _tag_word(word: str) -> str:
    return f'all:"{word}"' if "-" in word else f"all:{word}"


def _run_query(client: Client, expression: str, k: int) -> list[Source]:
    return _ask(client, search_query=expression, sortBy="relevance", max_results=min(k, 100))


def _ask(client: Client, **params: str | int) -> list[Source]:
    body = client.send("GET", f"{client.url}/api/query", params=params)
    if body.startswith(b"Rate exceeded"):  # Sent with status 200.
        client.limiter.back_off(BACKOFF_SECONDS, "it is throttled")
        raise ToolError("it is throttled")
    feed = parse_xml(body, "feed")
    entries = feed.findall("{*}entry")
    if not entries and int(text_of(feed, "{*}totalResults") or 0):
        raise ToolError("it counted matches but sent none; search again")
    return [_parse_paper(entry) for entry in entries]


def _parse_paper(entry: Any) -> Source:
    if "/api/errors" in text_of(entry, "{*}id"):
        raise ToolError(f"it refused the request ({text_of(entry, '{*}summary')})")
    return Source(
        kind="paper",
        locator=text_of(entry, "{*}id"),
        title=text_of(entry, "{*}title"),
        text=text_of(entry, "{*}summary"),
        authors=tuple(map(text_of, entry.findall("{*}author/{*}name"))),
        year=_read_year(entry),
        venue=text_of(entry, "{*}journal_ref") or "arXiv",
        doi=text_of(entry, "{*}doi").partition(" ")[0],
    )


def _read_year(entry: Any) -> int | None:
    """The year in the journal's reference, if there is one; or else that of the first version.

    A volume or a page can look like a year, so one in brackets wins, and then the nearest.
    """
    posted = find_year(text_of(entry, "{*}published"))
    found = _YEAR.findall(text_of(entry, "{*}journal_ref"))
    ranked = [
        (not bracket, abs(int(year) - (posted or 0)), int(year))
        for year, bracket in found
        if int(year) <= date.today().year + 1
    ]
    return min(ranked)[-1] if ranked else posted


SERVICE = Service(
    about="arXiv",
    search=search,
    look_up=look_up,
    url="https://export.arxiv.org",
    interval=3.0,
    connections=1,
    throttled=(406, 429),
)
