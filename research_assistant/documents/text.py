"""Plain text, Markdown, XML and JSON."""

import json
import re

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page

_OPENING_HEADING = re.compile(r"(?:---\n.*?\n---\n)?\s*# +([^\n]+)", re.DOTALL)
_JSON_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-9])[0-9a-fA-F]{4})+)")


def read_plain(content: Content) -> Document:
    return Document("", (Page(None, decode(content.data, content.charset)),))


def read_markdown(content: Content) -> Document:
    text = decode(content.data, content.charset)
    heading = _OPENING_HEADING.match(text[:4000])
    return Document(heading[1].strip() if heading else "", (Page(None, text),))


def read_json(content: Content) -> Document:
    """The text as saved, so that numbers keep their digits, with escaped letters spelt out."""
    text = _JSON_ESCAPES.sub(_unescaped, decode(content.data, content.charset))
    return Document("", (Page(None, text),))


def _unescaped(match: re.Match[str]) -> str:
    letters = json.loads(f'"{match[1]}"') if match[1] else ""
    return letters if letters and not re.search("[\ud800-\udfff]", letters) else match[0]
