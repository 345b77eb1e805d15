"""The reader of PDF files, a page at a time."""

import logging
import re
import unicodedata
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.office import ENCRYPTED
from research_assistant.errors import DocumentError

MAX_PAGES = 5000

_PAGES_NAMED = 10
# Ligatures, and the radicals that fonts put in place of ordinary Chinese characters.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
_NOT_TEXT = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff]")
_PLACEHOLDER_TITLE = re.compile(r"^untitled|^microsoft word|\.(docx?|dvi|tex|pdf|indd)$", re.I)

# pypdf logs each flaw that it works around.
logging.getLogger("pypdf").addHandler(logging.NullHandler())
logging.getLogger("pypdf").propagate = False


def read_pdf(content: Content) -> Document:
    from pypdf import PdfReader

    pdf = PdfReader(BytesIO(content.data))
    if pdf.is_encrypted and not pdf.decrypt(""):
        raise DocumentError(ENCRYPTED)
    if len(pdf.pages) > MAX_PAGES:
        raise DocumentError(f"it has more than the limit of {MAX_PAGES:,} pages; split it")
    texts = [_text(page) for page in pdf.pages]
    damaged = [n for n, text in enumerate(texts, 1) if text is None]
    blank = [n for n, text in enumerate(texts, 1) if text == ""]
    if not any(texts):
        raise DocumentError(
            "it has no text, so it is probably scanned; run OCR on it first"
            if blank and not damaged
            else "it is damaged; get another copy"
        )
    notes = [_listed("No text (scanned or blank) on", blank), _listed("Damaged:", damaged)]
    pages = tuple(Page(n, text or "") for n, text in enumerate(texts, 1))
    return Document(_title(pdf), pages, note=" ".join(filter(None, notes)))


def _text(page: Any) -> str | None:
    try:
        text = page.extract_text()
    except Exception:  # A broken font or stream can raise anything, and spoils only its page.
        return None
    text = _LOOKALIKES.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return _NOT_TEXT.sub(" ", text).strip()


def _title(pdf: Any) -> str:
    try:
        title = " ".join(_NOT_TEXT.sub(" ", pdf.metadata.title).split())
    except Exception:  # Metadata is often absent or malformed in a file that reads well.
        return ""
    return "" if _PLACEHOLDER_TITLE.search(title) else title


def _listed(label: str, numbers: list[int]) -> str:
    if not numbers:
        return ""
    more = f" and {len(numbers) - _PAGES_NAMED} more" if numbers[_PAGES_NAMED:] else ""
    noun = "pages" if numbers[1:] else "page"
    return f"{label} {noun} {', '.join(map(str, numbers[:_PAGES_NAMED]))}{more}."
