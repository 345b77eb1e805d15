"""The reader of BibTeX files: the text as saved, with LaTeX's accents as letters."""

import re
import unicodedata
from functools import lru_cache

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page

_LETTER = r"(?:\\[ij](?![a-zA-Z])(?:\{\}| )?|[^\W\d_])"
_ACCENTED = rf"""\\(?:[`'^"~=.] ?|[uvHcdbkr](?: |(?=[{{\\])))(?:\{{{_LETTER}\}}|{_LETTER})"""
_SPECIAL = r"\\(?:ss|aa|AA|ae|AE|oe|OE|dh|DH|dj|DJ|th|TH|ng|NG|[oOlLij])(?![a-zA-Z])(?:\{\}| )?"
_MACRO = f"(?:{_ACCENTED}|{_SPECIAL})"
# Only accents are converted, as a full LaTeX conversion would lose a `%` or `~` in a URL. Paths,
# escaped backslashes and a field's opening brace are matched only so that they stay unchanged.
_TARGET = re.compile(
    rf"(?i:\b(?:file|url)\s*=\s*\{{[^{{}}]*)|\\\\|=\s*\{{|\{{({_MACRO})\}}|({_MACRO})"
)


def read_bibtex(content: Content) -> Document:
    text = decode(content.data, content.charset)
    for _ in range(2):  # A Vietnamese letter has one accent within another.
        text = _TARGET.sub(lambda found: _convert_macro(found[1] or found[2]) or found[0], text)
    return Document("", (Page(None, text),))


@lru_cache(maxsize=1024)
def _convert_macro(macro: str | None) -> str:
    from pylatexenc.latex2text import LatexNodes2Text

    return unicodedata.normalize("NFC", LatexNodes2Text().latex_to_text(macro or "").strip())
