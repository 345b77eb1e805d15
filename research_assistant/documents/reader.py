"""Choosing the reader for a format."""

from collections.abc import Callable
from pathlib import Path, PurePath

from research_assistant.documents.document import Content, Document
from research_assistant.documents.html import read_html
from research_assistant.documents.text import read_markdown, read_text
from research_assistant.errors import DocumentError

MAX_BYTES = 200_000_000

_READERS: dict[str, Callable[[Content], Document]] = {
    **dict.fromkeys([".txt", ".text", ".rst", ".tex", ".bib", ".ris", ".org"], read_text),
    **dict.fromkeys([".csv", ".tsv", ".json", ".jsonl"], read_text),
    **dict.fromkeys([".md", ".markdown", ".qmd", ".rmd"], read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
}
_UNSUPPORTED = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive or an Office file",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"SQLite format 3\0": "a SQLite database",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x1f\x8b": "a gzip archive",
}


def can_read(name: str) -> bool:
    """Whether the suffix is that of a known document format."""
    return PurePath(name).suffix.lower() in _READERS


def read_document(path: Path) -> Document:
    """Read a file by its suffix; one with an unknown suffix is tried as plain text."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path.name)
        data = path.read_bytes()
    except OSError as error:
        raise DocumentError(f"Cannot read `{path.name}`: {error.strerror}.") from error
    return read_bytes(data, path.name)


def read_bytes(
    data: bytes,
    name: str,
    *,
    suffix: str | None = None,
    charset: str | None = None,
    url: str | None = None,
) -> Document:
    """Read what is already in memory, in the format of `suffix` or else of `name`."""
    if len(data) > MAX_BYTES:
        raise _too_large(name)
    for signature, kind in _UNSUPPORTED.items():
        if data.startswith(signature):
            raise DocumentError(f"Cannot read `{name}` as text: it is {kind}.")
    reader = _READERS.get((suffix or PurePath(name).suffix).lower(), read_text)
    try:
        return reader(Content(data, charset, url))
    except DocumentError as error:
        raise DocumentError(f"Cannot read `{name}`: {error}.") from error


def _too_large(name: str) -> DocumentError:
    return DocumentError(
        f"Cannot read `{name}`: it is over the limit of {MAX_BYTES // 1_000_000} MB. "
        "Split it, or open it in Python."
    )
