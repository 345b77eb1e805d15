"""A document's title, authors, year, venue and DOI, from what its own metadata states."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote

from research_assistant.documents.document import Document

_PLACEHOLDER = re.compile(r"unknown( \w+)?|untitled|anonymous|none|null|n/?a|et al\.?|\W*", re.I)
_DOI = re.compile(
    r"(?:(?:urn:|info:)?doi[:/]\s*|https?://(?:dx\.)?doi\.org/)?(10\.\d{4,9}/\S+)", re.I
)
_SUFFIX = re.compile(r"[JS]r\.?|II|III|IV")
_ORGANISATION = re.compile(r"\b(inc|ltd|llc|group|consortium|committee|university|and)\b|&", re.I)


def add_metadata(
    document: Document,
    *,
    title: str = "",
    authors: Iterable[str] = (),
    date: str = "",
    venue: str = "",
    identifiers: Iterable[str] = (),
) -> Document:
    """Add bibliographic details to a document, ignoring placeholders such as "Unknown"."""
    year = re.search(r"(?<!\d)(1[5-9]|20)\d\d(?=\D|$|\d{4}$)", date)
    dois = (_DOI.fullmatch(unquote(each.strip())) for each in identifiers)
    return replace(
        document,
        title=_drop_placeholder(title) or document.title,
        authors=tuple(_reorder_name(name) for name in map(_drop_placeholder, authors) if name),
        year=int(year[0]) if year else None,
        venue=_drop_placeholder(venue),
        doi=next((found[1] for found in dois if found), ""),
    )


def _drop_placeholder(text: str) -> str:
    text = " ".join(text.split())
    return "" if _PLACEHOLDER.fullmatch(text) else text


def _reorder_name(name: str) -> str:
    parts = [part.strip() for part in name.split(",") if part.strip()]
    suffixes = [part for part in parts if _SUFFIX.fullmatch(part)]
    parts = [part for part in parts if part not in suffixes]
    if len(parts) != 2 or _ORGANISATION.search(name):
        return name
    return " ".join([parts[1], parts[0], *suffixes])


def fold_text(text: str) -> str:
    """The letters and digits alone, for comparing two spellings of the same text."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
