"""What a PDF's Info dictionary and XMP packet claim about it. Any of it may be junk."""

import html
import re
from dataclasses import dataclass

from lxml import etree

from research_assistant.documents.pdf.characters import clean

_MAX_PACKET_BYTES = 1_000_000
_PARSER_OPTIONS = {"recover": True, "resolve_entities": False}


@dataclass(frozen=True)
class Metadata:
    """The claims of both sources, with XMP's first."""

    titles: tuple[str, ...]
    authors: tuple[str, ...]
    """Names, or lists of names in one string."""
    subject: str
    """Free text, where some publishers put the journal and the DOI."""
    identifiers: str
    venue: str
    date: str
    """The date of publication, never that of the file."""


def read_metadata(info: dict[str, str], data: bytes) -> Metadata:
    xmp = _xmp(data)

    def values(*names: str) -> list[str]:
        return [value for name in names for value in xmp.get(name, [])]

    return Metadata(
        titles=tuple(filter(None, [*values("title")[:1], _plain(info["Title"])])),
        authors=tuple(filter(None, [*values("creator"), _plain(info["Author"])])),
        subject=_plain(info["Subject"]),
        identifiers=" ".join([*values("doi", "DOI", "identifier"), info["doi"]]),
        venue="".join(values("publicationName")[:1]),
        date="".join(values("coverDate", "publicationDate", "coverDisplayDate")[:1]),
    )


def _xmp(data: bytes) -> dict[str, list[str]]:
    """The properties of the last packet that describes a PDF; figures bring their own packets.

    PDFium has no call for XMP, but the format is made to be found by scanning a file's bytes.
    """
    end = len(data)
    while (start := data.rfind(b"<rdf:RDF", 0, end)) >= 0:
        packet = data[start : min(end, start + _MAX_PACKET_BYTES)].partition(b"</rdf:RDF>")[0]
        end = start
        if (
            re.search(rb"prismstandard|ns\.adobe\.com/pdf/", packet)
            and b"/illustrator/" not in packet
        ):
            root = etree.fromstring(packet + b"</rdf:RDF>", etree.XMLParser(**_PARSER_OPTIONS))
            return {} if root is None else _properties(root)
    return {}


def _properties(root: etree._Element) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for description in root.iterchildren("{*}Description"):
        pairs = list(description.attrib.items())
        for element in description.iterchildren("{*}*"):
            pairs += [(element.tag, text) for text in element.itertext()]
        for name, text in pairs:
            if value := _plain(text):
                found.setdefault(name.rpartition("}")[2], []).append(value)
    return found


def _plain(text: str) -> str:
    text = re.sub(r"</?(?:i|b|em|italic|sub)>", "", html.unescape(text))
    return " ".join(clean(" ".join(text.split())).replace("\u2010", "-").split())
