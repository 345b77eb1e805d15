"""Plain text out of the XML and HTML that services send."""

import html
import re
from typing import Any

from research_assistant.documents.notation.marks import mark_shift, remove_edges
from research_assistant.errors import ToolError


def parse_xml(data: bytes, root: str) -> Any:
    """The document's root, which must have that name. No entity or DTD is ever loaded."""
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
    element = etree.fromstring(data, parser)
    if etree.QName(element).localname != root:
        raise ToolError("its reply could not be read (it is not a list of results)")
    etree.strip_elements(element, etree.Entity, with_tail=False)
    for raised in element.iter("sup"):
        raised.text = mark_shift("".join(raised.itertext()), "^")
        del raised[:]
    return element


def text_of(element: Any, path: str = ".") -> str:
    """The text at `path`, inline markup included, on one line; empty if there is none."""
    found = element.find(path)
    return "" if found is None else " ".join(remove_edges("".join(found.itertext())).split())


def strip_tags(fragment: str) -> str:
    """The fragment's text, with exponents written as `10^6`."""
    marked = re.sub(r"<sup>([^<>]*)</sup>", lambda found: mark_shift(found[1], "^"), fragment)
    return " ".join(html.unescape(remove_edges(re.sub(r"</?[a-zA-Z][^<>]*>", "", marked))).split())


def find_year(date: str) -> int | None:
    return int(match[0]) if (match := re.search(r"\d{4}", date)) else None


def find_doi(text: str) -> str:
    return match[0] if (match := re.search(r"10\.\d+/\S+", text)) else ""
