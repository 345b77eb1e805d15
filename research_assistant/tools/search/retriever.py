"""Any LangChain retriever as a back end."""

import hashlib
from collections.abc import Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import Runnable

from research_assistant.errors import ToolError
from research_assistant.network import guard_tracing
from research_assistant.results import Source, SourceKind
from research_assistant.tools.search.online.plain_text import find_doi, find_year
from research_assistant.tools.search.online.service import SearchAccess
from research_assistant.tools.search.remote import Remote

_CACHE_SECONDS = 60.0
"""A short time to cache results, because the user may be adding to the retriever's store."""


def open_retriever(retriever: Runnable[str, Any], access: SearchAccess) -> Remote:
    name = retriever.get_name()

    def fetch(query: str, k: int) -> list[Source]:
        try:
            with guard_tracing(access.offline, access.allow_hosts):
                documents = retriever.invoke(query)
        except Exception as error:
            raise ToolError(f"it failed ({type(error).__name__}: {error})") from None
        return [_to_source(document, name) for document in documents]

    about = getattr(retriever, "name", None) or "the user's collection"
    return Remote(name, about, fetch, access.environment, cache_seconds=_CACHE_SECONDS)


def _to_source(document: Document, name: str) -> Source:
    metadata = {str(key).lower(): value for key, value in document.metadata.items()}

    def first(*keys: str) -> str:
        return next((str(metadata[key]) for key in keys if metadata.get(key)), "")

    place = first("url", "source", "entry id", "entry_id", "link")
    own_id = document.id or hashlib.sha256(ascii(document.page_content).encode()).hexdigest()[:8]
    authors = metadata.get("authors") or metadata.get("author") or ()
    doi = find_doi(first("doi"))
    kind: SourceKind = "page" if not place or "://" in place else "file"
    return Source(
        kind="paper" if doi else kind,
        locator=place or (f"https://doi.org/{doi}" if doi else f"{name}:{own_id}"),
        page=_read_page_number(metadata),
        title=first("title"),
        text=document.page_content,
        authors=tuple(map(str, authors)) if isinstance(authors, list | tuple) else (str(authors),),
        year=find_year(first("year", "published")),
        venue=first("venue", "journal"),
        doi=doi,
    )


def _read_page_number(metadata: Mapping[str, Any]) -> int | None:
    """A document's page number. Not from `page`, which some loaders count from 0."""
    label = str(metadata.get("page_number") or metadata.get("page_label"))
    return int(label) if label.isdecimal() else None
