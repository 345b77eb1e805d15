"""Search of the papers in OpenAlex."""

import json
import re
from typing import Any

from research_assistant.library.terms import strip_operators
from research_assistant.results import Source
from research_assistant.tools.search.online.client import Client
from research_assistant.tools.search.online.plain_text import find_doi, strip_tags
from research_assistant.tools.search.online.query_syntax import Identifiers, untag
from research_assistant.tools.search.online.service import Service

_FIELDS = (
    "id,doi,title,publication_year,authorships,primary_location,abstract_inverted_index"
    ",is_retracted,biblio"
)


def search(client: Client, query: str, k: int) -> list[Source]:
    return _ask(client, search=strip_operators(untag(query)), per_page=min(k, 100))


def look_up(client: Client, identifiers: Identifiers) -> list[Source]:
    """Papers by their DOIs. arXiv registers one for each paper, whatever its version."""
    preprints = (f"10.48550/arxiv.{re.sub(r'v[0-9]+$', '', each)}" for each in identifiers.arxiv)
    return _ask(client, filter=f"doi:{'|'.join([*identifiers.dois, *preprints])}")


def _ask(client: Client, **params: str | int) -> list[Source]:
    params["select"] = _FIELDS
    body = client.send("GET", f"{client.url}/works", client.bearer, params=params)
    return [_parse_paper(work) for work in json.loads(body)["results"]]


def _parse_paper(work: dict[str, Any]) -> Source:
    places = work.get("abstract_inverted_index") or {}
    abstract = sorted((place, word) for word in places for place in places[word])
    authors = [each.get("author") or {} for each in work.get("authorships") or ()]
    journal = (work.get("primary_location") or {}).get("source") or {}
    biblio = work.get("biblio") or {}
    pages = dict.fromkeys(filter(None, map(biblio.get, ("first_page", "last_page"))))
    return Source(
        kind="paper",
        locator=work.get("doi") or work["id"],
        title=strip_tags(work.get("title") or ""),
        text=" ".join(word for _, word in abstract),
        authors=tuple(filter(None, (author.get("display_name") for author in authors))),
        year=work.get("publication_year"),
        venue=journal.get("display_name") or "",
        volume=str(biblio.get("volume") or ""),
        issue=str(biblio.get("issue") or ""),
        pages="-".join(map(str, pages)),
        doi=find_doi(work.get("doi") or ""),
        retracted=work.get("is_retracted"),
    )


SERVICE = Service(
    about="OpenAlex (papers)",
    search=search,
    look_up=look_up,
    url="https://api.openalex.org",
    interval=0.1,
    throttled=(403, 429),
    key_variable="OPENALEX_API_KEY",
)
