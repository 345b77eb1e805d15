"""Choosing the reader for a format, and naming the cause when there is none."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath

from research_assistant.documents.bibtex import read_bibtex
from research_assistant.documents.decoding import decode
from research_assistant.documents.delimited import delimited_rows, read_delimited
from research_assistant.documents.document import Content, Document, Table
from research_assistant.documents.epub import read_epub
from research_assistant.documents.excel import read_excel, sheets
from research_assistant.documents.html import read_html
from research_assistant.documents.mail import read_mail
from research_assistant.documents.office import OLD_SIGNATURE, ZIP_SIGNATURE, office_format
from research_assistant.documents.opendocument import read_ods, read_odt
from research_assistant.documents.pdf import read_pdf
from research_assistant.documents.rtf import RTF_SIGNATURE, read_rtf
from research_assistant.documents.slides import read_slides
from research_assistant.documents.text import read_json, read_markdown, read_notebook, read_plain
from research_assistant.documents.word import read_word
from research_assistant.documents.xml import read_xml
from research_assistant.errors import DocumentError

MAX_BYTES = 200_000_000

_TEXT_READERS: dict[str, Callable[[Content], Document]] = {
    **dict.fromkeys([".txt", ".text", ".rst", ".tex", ".ris", ".org"], read_plain),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".md", ".markdown", ".qmd", ".rmd"], read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    ".csv": read_delimited,
    ".tsv": partial(read_delimited, usual="\t"),
    ".ipynb": read_notebook,
    **dict.fromkeys([".xml", ".nxml"], read_xml),
    ".bib": read_bibtex,
    ".eml": read_mail,
    ".rtf": read_rtf,
}
_BINARY_READERS: dict[str, Callable[[Content], Document]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], read_excel),
    ".pdf": read_pdf,
    ".docx": read_word,
    ".pptx": read_slides,
    ".odt": read_odt,
    ".ods": read_ods,
    ".epub": read_epub,
}
_READERS = _TEXT_READERS | _BINARY_READERS
_UNSUPPORTED: dict[bytes | tuple[bytes, ...], str] = {
    b"SQLite format 3\0": "a SQLite database; query it with SQL",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0"): "an image, which has no text",
    b"\x1f\x8b": "a gzip archive; unpack it, or open it in Python",
}


def can_read(name: str) -> bool:
    """Whether the suffix is that of a known document format."""
    path = PurePath(name)
    # Office keeps a lock file, with the document's suffix, beside each one that is open.
    return path.suffix.lower() in _READERS and not path.name.startswith("~$")


def read_document(path: Path) -> Document:
    """Read a file in its format; one with an unknown suffix is tried as plain text."""
    return read_bytes(load(path), path.name)


def read_bytes(
    data: bytes,
    name: str,
    *,
    suffix: str | None = None,
    charset: str | None = None,
    url: str | None = None,
) -> Document:
    """Read what is in memory, by its first bytes, else by `suffix`, else by `name`."""
    with _explained(name):
        _check_size(len(data))
        is_rtf = data.startswith(RTF_SIGNATURE)  # Many programs save RTF as .doc or .txt.
        found = ".rtf" if is_rtf else _format(data, suffix or PurePath(name).suffix)
        return _READERS.get(found, read_plain)(Content(data, charset, url))


def read_text(path: Path) -> str:
    """A text file, decoded, with Unix line ends."""
    data = load(path)
    with _explained(path.name):
        if (found := _format(data, path.suffix)) in _BINARY_READERS:
            raise DocumentError(f"it is a {found} file, not plain text")
        return decode(data)


def read_tables(path: Path, delimiter: str | None = None) -> tuple[Table, ...]:
    """Each sheet of a workbook, or the one table of a delimited file, named after the file."""
    data = load(path)
    with _explained(path.name):
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise DocumentError(f"the delimiter must be one character like ';', not {delimiter!r}")
        found = _format(data, path.suffix)
        if _READERS.get(found) is read_excel:
            return sheets(data)
        if found in _BINARY_READERS or found == ".html":
            raise DocumentError(f"it is a {found} file, not a table; save it as CSV or .xlsx")
        usual = "\t" if found == ".tsv" else ","
        return (Table(path.stem, delimited_rows(data, usual, delimiter)),)


def load(path: Path) -> bytes:
    """A file's bytes, if it is within the size limit."""
    with _explained(path.name):
        try:
            _check_size(path.stat().st_size)
            return path.read_bytes()
        except OSError as error:
            raise DocumentError(error.strerror) from error


def _format(data: bytes, suffix: str) -> str:
    """The suffix that the bytes deserve: downloads and exports are often misnamed."""
    suffix = suffix.lower()
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return ".pdf"
    if data.startswith((ZIP_SIGNATURE, OLD_SIGNATURE)):
        return office_format(data, suffix)
    for signature, kind in _UNSUPPORTED.items():
        if data.startswith(signature):
            raise DocumentError(f"it is {kind}")
    if suffix not in _BINARY_READERS:
        return suffix
    markup = data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    if suffix == ".xls" and data:
        return ".html" if markup else ".tsv"
    cause = "a web page" if markup else "damaged" if data else "empty"
    raise DocumentError(f"it is {cause}, not a real {suffix} file; get another copy")


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise DocumentError(
            f"it is over the limit of {MAX_BYTES // 1_000_000} MB; split it, or open it in Python"
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except DocumentError as error:
        raise DocumentError(f"Cannot read `{name}`: {error}.") from error
    except (ImportError, MemoryError):
        raise
    except BaseException as error:
        # Parsers raise anything on a damaged file, and a panic in Rust is not an `Exception`.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        detail = str(error)[:100] or type(error).__name__
        raise DocumentError(
            f"Cannot read `{name}`: it is damaged ({detail}); get another copy."
        ) from error
