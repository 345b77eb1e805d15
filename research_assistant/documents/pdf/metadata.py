"""What a PDF's Info dictionary and XMP packet claim about it. Any of it may be junk."""

import html
import re
from dataclasses import dataclass

from lxml import etree

from research_assistant.documents.pdf.characters import clean

_MAX_PACKET_BYTES = 1_000_000


@dataclass(frozen=True)
class Metadata:
    """The values from both sources, with XMP's first."""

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
    xmp = _read_xmp(data)

    def get_values(*names: str) -> list[str]:
        return [value for name in names for value in xmp.get(name, [])]

    return Metadata(
        titles=tuple(filter(None, [*get_values("title")[:1], _clean_value(info["Title"])])),
        authors=tuple(filter(None, [*get_values("creator"), _clean_value(info["Author"])])),
        subject=_clean_value(info["Subject"]),
        identifiers=" ".join([*get_values("doi", "DOI", "identifier"), info["doi"]]),
        venue="".join(get_values("publicationName")[:1]),
        date="".join(get_values("coverDate", "publicationDate", "coverDisplayDate")[:1]),
    )


def _read_xmp(data: bytes) -> dict[str, list[str]]:
    """The properties of the last packet that describes a PDF; figures bring their own packets.

    PDFium has no call for XMP, but the format is made to be found by scanning a file's bytes.
    """
    end = len(data)
    while (start := data.rfind(b"<rdf:RDF", 0, end)) >= 0:
        packet = data[start : min(end, start + _MAX_PACKET_BYTES)].partition(b"</rdf:RDF>")[0]
        end = start
        describes_pdf = re.search(rb"prismstandard|ns\.adobe\.com/pdf/", packet)
        if describes_pdf and b"/illustrator/" not in packet:
            parser = etree.XMLParser(recover=True, resolve_entities=False)
            root = etree.fromstring(packet + b"</rdf:RDF>", parser)
            return {} if root is None else _read_properties(root)
    return {}


def _read_properties(root: etree._Element) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for description in root.iterchildren("{*}Description"):
        pairs = list(description.attrib.items())
        for element in description.iterchildren("{*}*"):
            pairs += [(element.tag, text) for text in element.itertext()]
        for name, text in pairs:
            if value := _clean_value(text):
                found.setdefault(name.rpartition("}")[2], []).append(value)
    return found


def _clean_value(text: str) -> str:
    text = re.sub(r"</?(?:i|b|em|italic|sub)>", "", html.unescape(text))
    return " ".join(clean(" ".join(text.split())).replace("\u2010", "-").split())
