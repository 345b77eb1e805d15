"""The reader of XML: a JATS article as prose, and any other as saved, with entities decoded."""

import html
import re
from html.entities import html5

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.jats import read_jats
from research_assistant.documents.notation.marks import mark_shift, remove_edges

_CDATA = r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
_REFERENCE = re.compile(rf"{_CDATA}|&(#\d{{1,7}}|#x[\da-fA-F]{{1,6}}|\w+);", re.DOTALL)
_SHIFTED = re.compile(r"<(sup|sub)>([^<>]+)</\1>")


def read_xml(content: Content) -> Document:
    text = _REFERENCE.sub(_decode_reference, decode(content.data, content.charset))
    if article := read_jats(text):
        return article
    text = _SHIFTED.sub(lambda found: mark_shift(found[2], "^" if found[1] == "sup" else "_"), text)
    return Document("", (Page(None, remove_edges(text)),))


def _decode_reference(reference: re.Match[str]) -> str:
    """Decode a character reference, unless XML needs it escaped."""
    name = reference[1]
    if not name:
        return reference[0]
    letters = html.unescape(reference[0]) if name.startswith("#") else html5.get(f"{name};", "")
    return html.escape(letters) if letters and letters not in "\"'" else reference[0]
