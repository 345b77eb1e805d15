"""Choosing the reader for a file's format, and explaining why a file cannot be read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath

from research_assistant.documents import labelled, office
from research_assistant.documents.bibtex import read_bibtex
from research_assistant.documents.decoding import decode
from research_assistant.documents.delimited import read_delimited, read_delimited_rows
from research_assistant.documents.document import Content, Document, Table
from research_assistant.documents.epub import read_epub
from research_assistant.documents.excel.cells import read_sheets
from research_assistant.documents.excel.reader import read_excel
from research_assistant.documents.html.reader import read_html
from research_assistant.documents.mail import read_mail
from research_assistant.documents.opendocument import read_ods, read_odt
from research_assistant.documents.pictures import read_pictures
from research_assistant.documents.rtf.reader import read_rtf
from research_assistant.documents.rtf.syntax import RTF_SIGNATURE
from research_assistant.documents.slides import read_slides
from research_assistant.documents.text import (
    read_json,
    read_markdown,
    read_notebook,
    read_plain,
    read_tex,
)
from research_assistant.documents.word.reader import read_word
from research_assistant.documents.xml import read_xml
from research_assistant.errors import DocumentError

MAX_BYTES = 200_000_000
"""The size of the largest file that is read."""


def _read_pdf(content: Content) -> Document:
    # Importing PDFium loads and starts a native library, which most runs never need.
    from research_assistant.documents.pdf.reader import read_pdf

    return read_pdf(content.data)


_TEXT_READERS: dict[str, Callable[[Content], Document]] = {
    **dict.fromkeys([".txt", ".text", ".rst", ".ris", ".org"], read_plain),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".md", ".markdown", ".qmd", ".rmd"], read_markdown),
    **dict.fromkeys([".html", ".htm", ".xhtml"], read_html),
    ".csv": read_delimited,
    ".tsv": partial(read_delimited, default="\t"),
    ".ipynb": read_notebook,
    **dict.fromkeys([".xml", ".nxml"], read_xml),
    ".bib": read_bibtex,
    ".tex": read_tex,
    ".eml": read_mail,
    ".rtf": read_rtf,
}
_BINARY_READERS: dict[str, Callable[[Content], Document]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], read_excel),
    ".pdf": _read_pdf,
    ".docx": read_word,
    ".pptx": read_slides,
    ".odt": read_odt,
    ".ods": read_ods,
    ".epub": read_epub,
    **{suffix: partial(labelled.read_labelled, suffix=suffix) for suffix in labelled.READERS},
}
_READERS = _TEXT_READERS | _BINARY_READERS
_UNSUPPORTED: dict[bytes | tuple[bytes, ...], str] = {
    b"SQLite format 3\0": "a SQLite database; query it with SQL",
    (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0"): "an image, which has no text",
    b"\x1f\x8b": "a gzip archive; unpack it, or open it in Python",
}


def can_read(name: str) -> bool:
    """Whether a file name has the suffix of a known format."""
    path = PurePath(name)
    # Office keeps a lock file, with the document's suffix, beside each one that is open.
    return path.suffix.lower() in _READERS and not path.name.startswith("~$")


def read_document(path: Path, *, pictures: bool = True) -> Document:
    """Read the `Document` in a file. One with an unknown suffix is tried as plain text.

    With the `ocr` extra, tables and figures that are pictures are read too, in seconds each.
    `pictures=False` only names them, as `read_bytes` does.
    """
    data = load(path)
    document = read_bytes(data, path.name)
    return read_pictures(document, data) if pictures else document


def read_bytes(
    data: bytes,
    name: str,
    *,
    suffix: str | None = None,
    charset: str | None = None,
    url: str | None = None,
) -> Document:
    """Read the `Document` in some bytes. The format is told from the first bytes, else `suffix`,
    else `name`. `charset` is the encoding that a server declared. Relative links start from `url`.
    """
    with explain_errors(name):
        _check_size(len(data))
        is_rtf = data.startswith(RTF_SIGNATURE)  # Many programs save RTF as .doc or .txt.
        found = ".rtf" if is_rtf else detect_format(data, suffix or PurePath(name).suffix)
        return _READERS.get(found, read_plain)(Content(data, charset, url))


def read_text(path: Path) -> str:
    """Read a text file, decoded, with Unix line ends."""
    data = load(path)
    with explain_errors(path.name):
        if (found := detect_format(data, path.suffix)) in _BINARY_READERS:
            raise DocumentError(f"it is a {found} file, not plain text")
        return decode(data)


def read_tables(path: Path, delimiter: str | None = None) -> tuple[Table, ...]:
    """Read a `Table` for each sheet of a workbook, or one for a delimited file."""
    data = load(path)
    with explain_errors(path.name):
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise DocumentError(f"the delimiter must be one character like ';', not {delimiter!r}")
        found = detect_format(data, path.suffix)
        if _READERS.get(found) is read_excel:
            return read_sheets(data)
        if found in _BINARY_READERS or found == ".html":
            raise DocumentError(f"it is a {found} file, not a table; save it as CSV or .xlsx")
        default = "\t" if found == ".tsv" else ","
        return (Table(path.stem, read_delimited_rows(data, default, delimiter)),)


def load(path: Path) -> bytes:
    """A file's bytes, if it is within the size limit."""
    with explain_errors(path.name):
        try:
            _check_size(path.stat().st_size)
            return path.read_bytes()
        except OSError as error:
            raise DocumentError(error.strerror) from error


def detect_format(data: bytes, suffix: str) -> str:
    """The suffix of the real format, as downloads and exports are often misnamed."""
    suffix = suffix.lower()
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        return ".pdf"
    if data.startswith(office.ZIP_SIGNATURE):
        return office.detect_zip_format(data)
    if data.startswith(office.OLD_SIGNATURE):
        return office.detect_old_format(data, suffix)
    for signature, kind in _UNSUPPORTED.items():
        if data.startswith(signature):
            raise DocumentError(f"it is {kind}")
    if suffix not in _BINARY_READERS or suffix in labelled.READERS:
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
def explain_errors(name: str) -> Iterator[None]:
    """Turn a reader's failure into a `DocumentError` that names the file."""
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
