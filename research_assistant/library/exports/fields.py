"""Making a `Record` from the texts of its fields, whatever format they came in."""

import html
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from research_assistant.documents.notation.marks import mark_shift, remove_edges
from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity

_ENTITY = re.compile(r"&(?:amp;)?#?\w+;")
_RAISED = re.compile(r"<sup>(.*?)</sup>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:[ibu]|em|strong|su[bp]|inf|sc|scp|italic|bold|tt|span|(?:mml|jats):[\w-]+)"
    r"""(?:\s+[\w:-]+=["'”][^<>]*)?/?>""",
    re.IGNORECASE,
)
_BLOCK = re.compile(r"</?(?:jats:)?(?:p|br|h\d|sec|title|div|li|ul) ?/?>", re.IGNORECASE)
_NO_ABSTRACT = re.compile(r"\[?no abstract(?: is)?(?: available)?\.?\]?|n/?a|nan|null", re.I)
_DOI = re.compile(r"10\.\d{4,9}/[^\s{}]+")
_PMID = re.compile(r"(?:(?:pubmed|pmid|medline):? ?)?([1-9]\d{0,8})(?:\.0)?(?!\S)", re.I)
_PUBMED_URL = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|nih\.gov/pubmed)/(\d+)")


def make_record(
    values: Mapping[str, str], authors: Iterable[str], place: str, files: Iterable[str] = ()
) -> Record:
    """`values` has the names of the fields of `Record` and `Identity`, and `last_page`."""

    def get(name: str) -> str:
        return " ".join(values.get(name, "").split())

    links, abstract = get("url"), strip_html(values.get("abstract", ""))
    identity = Identity(
        title=strip_html(values.get("title", "")),
        authors=tuple(authors),
        year=_find_year(get("year")),
        venue=strip_html(values.get("venue", "")),
        doi=_find_doi(get("doi")) or _find_doi_in_urls(links),
    )
    pmid = _PMID.match(get("pmid")) or _PUBMED_URL.search(links)
    keywords = map(str.strip, re.split("[;；]", strip_html(values.get("keywords", ""))))
    pages = re.sub(" ?[-‐–]+ ?", "-", get("pages")).strip("-")
    ends = [pages] if "-" in pages else dict.fromkeys([pages, get("last_page")])
    return Record(
        identity,
        key="" if get("key") == get("id") else get("key"),
        files=tuple(files),
        id=get("id"),
        abstract="" if _NO_ABSTRACT.fullmatch(abstract) else abstract,
        keywords=tuple(dict.fromkeys(filter(None, keywords))),
        kind=get("kind"),
        volume=get("volume"),
        issue=get("issue"),
        pages=expand_pages("-".join(filter(None, ends))),
        pmid=pmid[1] if pmid else "",
        url=links.partition(" ")[0].rstrip(";"),
        publisher=strip_html(get("publisher")),
        place=place,
    )


def expand_pages(pages: str) -> str:
    """MEDLINE's "1813-26" as "1813-1826"."""
    first, _, last = pages.partition("-")
    is_short = first.isdigit() and last.isdigit() and len(last) < len(first)
    return f"{first}-{first[: -len(last)]}{last}" if is_short else pages


def strip_html(text: str) -> str:
    """A field without the tags and entities that publishers leave in it. `p < 0.05` is no tag."""
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(html.unescape(found[0])), text)
    if "<" in text:
        text = _RAISED.sub(lambda found: mark_shift(_TAG.sub("", found[1]), "^"), text)
        text = remove_edges(_TAG.sub("", _BLOCK.sub(" ", text)))
    return " ".join(text.split())


def normalise_path(written: str) -> str:
    if found := re.match(r"(?:file|internal-pdf)://", written):
        written = unquote(written[found.end() :])
    return re.sub(r"[\\/]+", "/", written)


def _find_year(date: str) -> int | None:
    return int(found[0]) if (found := re.search(r"(?<!\d)[12]\d{3}", date)) else None


def _find_doi(text: str) -> str:
    found = _DOI.search(unquote(text) if "doi.org/" in text else text)
    return found[0].rstrip(".,;") if found else ""


def _find_doi_in_urls(urls: str) -> str:
    return next((_find_doi(url) for url in urls.split() if "doi.org/" in url), "")
