"""arXiv's Atom API."""

from typing import Any

from research_assistant.errors import ToolError
from research_assistant.results import Source
from research_assistant.tools.search.online.client import Client
from research_assistant.tools.search.online.markup import parse_xml, text_of, year_in
from research_assistant.tools.search.online.service import Service
from research_assistant.tools.search.words import key_words


def search(client: Client, query: str, k: int) -> list[Source]:
    """Papers with all of the words or, failing that, with some."""
    fields = [f'all:"{word}"' if "-" in word else f"all:{word}" for word in key_words(query)]
    papers = _ask(client, " AND ".join(fields), k)
    return papers if papers or len(fields) < 2 else _ask(client, " OR ".join(fields), k)


def _ask(client: Client, expression: str, k: int) -> list[Source]:
    params = {"search_query": expression, "sortBy": "relevance", "max_results": min(k, 100)}
    feed = parse_xml(client.send("GET", f"{client.url}/api/query", params=params), "feed")
    entries = feed.findall("{*}entry")
    if not entries and int(text_of(feed, "{*}totalResults") or 0):
        raise ToolError("it counted matches but sent none; search again")
    return [_paper(entry) for entry in entries]


def _paper(entry: Any) -> Source:
    if "/api/errors" in text_of(entry, "{*}id"):
        raise ToolError(f"it refused the request ({text_of(entry, '{*}summary')})")
    return Source(
        kind="paper",
        locator=text_of(entry, "{*}id"),
        title=text_of(entry, "{*}title"),
        text=text_of(entry, "{*}summary"),
        authors=tuple(map(text_of, entry.findall("{*}author/{*}name"))),
        year=year_in(text_of(entry, "{*}published")),
        venue=text_of(entry, "{*}journal_ref") or "arXiv",
        doi=text_of(entry, "{*}doi").partition(" ")[0],
    )


SERVICE = Service(
    about="arXiv", search=search, url="https://export.arxiv.org", interval=3.0, connections=1
)
