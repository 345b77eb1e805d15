"""Plain text and Markdown."""

import re

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page

_OPENING_HEADING = re.compile(r"(?:---\n.*?\n---\n)?\s*# +([^\n]+)", re.DOTALL)


def read_text(content: Content) -> Document:
    return Document("", (Page(None, decode(content.data, content.charset)),))


def read_markdown(content: Content) -> Document:
    text = decode(content.data, content.charset)
    heading = _OPENING_HEADING.match(text[:4000])
    return Document(heading[1].strip() if heading else "", (Page(None, text),))
