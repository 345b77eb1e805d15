"""Links: the web addresses, DOIs and author-year citations in an answer, and finding them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from research_assistant.evidence.dates import find_dates
from research_assistant.results import ET_AL, Source

_ADDRESS = re.compile(
    r"(?:https?://|\bwww\.|\b10\.\d{4,9}/)(?:[!#-'*-;=?-Z\\^-~]|\([!#-'*-;=?-Z^-~]*+\))++"
)
_NAME = (
    r"(?:(?:van|von|de|der|da|di|le) ){0,2}"
    r"[A-ZÀ-Þ][^\W\d_A-Z][^\W\d_]{0,30}(?:[-'’][^\W\d_]{1,30})?"
)
_SEVERAL = (
    rf"{_NAME}(?: et\.? al\.?| and (?:colleagues|co-?workers)| ?等人?"
    rf"|(?:, {_NAME}){{0,4}},? (?:and|&) {_NAME})"
)
_YEAR = r"(?:1[89]|20)\d\d[a-z]?"
_AUTHOR_YEAR = re.compile(
    rf"(?<![A-Za-z]){_SEVERAL}(?:['’]s)? ?[(（]{_YEAR}[)）]"
    rf"|(?<![A-Za-z]){_NAME} et al\.?,? {_YEAR}\b"
    rf"|(?:(?<=[(（])|(?<=; ))(?:{_SEVERAL}|{_NAME})[,，]? {_YEAR}(?=[);）]|, p)"
)
_DOI = re.compile(r"10\.\d{4,9}/.+")
_NEAR = 200


@dataclass(frozen=True)
class Link:
    """An address, or else the family names and year of a citation."""

    address: str = ""
    names: tuple[str, ...] = ()
    year: str = ""


def find_links(text: str) -> Iterator[tuple[int, int, Link]]:
    """Yield the start, end and value of each link, in a text whose code has been masked."""
    for found in _ADDRESS.finditer(text):
        address = found[0].rstrip(".,;:!?*_'`")
        yield found.start(), found.start() + len(address), Link(_normalize_address(address))
    for found in _AUTHOR_YEAR.finditer(text) if re.search(_YEAR, text) else ():
        if not find_dates(found[0]):
            names = (name.split()[-1] for name in re.findall(_NAME, found[0]))
            bare = tuple(_fold(re.sub("['’]s$", "", name)) for name in names)
            yield *found.span(), Link(names=bare, year=re.findall(r"\d{4}", found[0])[-1])


def has_link(text: str, link: Link) -> bool:
    """Whether a text has that address, or those names close to that year."""
    if link.address:
        # A PDF may break an address at the end of a line.
        known = unquote(re.sub(r"(?<=[/.-])\s+", "", text)).casefold()
        whole_address = rf"{re.escape(link.address)}(?![\w-]|\.\d)"
        return bool(re.search(whole_address, f"{known} {text.lower()}"))
    text = _fold(text)
    places = (found.start() for found in re.finditer(rf"(?<!\d){link.year}(?!\d)", text))
    return any(_has_citation(text[max(0, at - _NEAR) : at + _NEAR], link) for at in places)


def is_link_to(source: Source, link: Link) -> bool:
    """Whether the link names the source itself."""
    if link.address:
        return has_link(f"{source.locator} {source.doi}", link)
    if not source.authors:
        return has_link(source.locator, link)
    names = link.names[:1] if ET_AL in source.authors else link.names
    authors = _fold(" ".join(source.authors))
    dated = link.year == str(source.year) or (source.year is None and link.year in source.text)
    return dated and all(_has_name(authors, name) for name in names)


def _has_citation(near: str, link: Link) -> bool:
    """Whether the text has the names, and their year is the link's, not another citation's."""
    if not all(_has_name(near, name) for name in link.names):
        return False
    years = re.findall(rf"{re.escape(link.names[0])}\D{{0,80}}((?:1[89]|20)\d\d)(?!\d)", near)
    return not years or link.year in years


def _has_name(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text))


def _normalize_address(address: str) -> str:
    address = unquote(address.replace("\\", "")).casefold()
    if "doi.org/" in address and (doi := _DOI.search(address)):
        return doi[0]
    return re.sub(r"^(?:https?://)?(?:www\.)?", "", address).partition("#")[0].rstrip("/")


def _fold(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()
