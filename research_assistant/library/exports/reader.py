"""Choosing the reader for an export by its content, as its name often misleads."""

import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from research_assistant.documents import MAX_BYTES, office
from research_assistant.documents.decoding import decode
from research_assistant.documents.excel.cells import read_sheets
from research_assistant.documents.reader import detect_format, explain_errors, load
from research_assistant.errors import DocumentError
from research_assistant.library.bibliography import Bibliography, Problem, Record
from research_assistant.library.exports import bibtex, csl, tables, tagged
from research_assistant.library.exports.headings import is_export_header
from research_assistant.library.identity import Identity

Sheets = Sequence[tuple[str, Sequence[Sequence[str]]]]

_GZIP = b"\x1f\x8b"
_BINARY = (office.ZIP_SIGNATURE, office.OLD_SIGNATURE, b"%PDF-")
_HEAD = 30_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
BIBLIOGRAPHIES = (".ris", ".bib", ".bibtex", ".nbib", ".medline", ".ciw", ".enw")
MAY_BE_EXPORTS = (*BIBLIOGRAPHIES, *_WORKBOOKS, ".txt", ".csv", ".tsv", ".json", ".gz", "")
_TITLE_CELL = re.compile(r">(?:[^<]{0,40}?(?:title|[题題篇]|&#)[^<]{0,90}|T[I1])</", re.IGNORECASE)
_NOTE_LINES = 8
"""A text with more lines than this above its first record is a note that quotes one."""
_NO_EXPORT = (
    "it is not an export of records. Export RIS, PubMed's format, BibTeX or CSL-JSON, "
    "or a table with a `title` column"
)


def read_export(path: Path) -> Bibliography:
    """Read the records in a file. Raises `DocumentError` if it is no export."""
    return _gather(_read_parts(path))


def is_export(path: Path) -> bool:
    """Whether a file holds records, and not data or notes. Few files are read whole."""
    suffix = path.suffix.lower()
    if suffix in BIBLIOGRAPHIES or suffix not in MAY_BE_EXPORTS:
        return suffix in BIBLIOGRAPHIES
    try:
        with explain_errors(path.name), path.open("rb") as file:
            data = file.read(_HEAD)
            if data.startswith(office.ZIP_SIGNATURE) and not _has_title_cell(path):
                return False
            if data.startswith(_BINARY):
                return suffix in _WORKBOOKS and _has_export(_read_sheets(load(path)))
            if data.startswith(_GZIP):
                file.seek(0)
                data = gzip.GzipFile(fileobj=file).read(_HEAD)
            head = decode(data, errors="replace")
            if _is_page(head):
                return _has_export(_read_page(head))
    except DocumentError:
        return False
    if found := tagged.find_format(head):
        return found[1] <= _NOTE_LINES
    if entry := bibtex.ENTRY.search(head):
        return head.count("\n", 0, entry.start()) <= _NOTE_LINES
    header = tables.find_delimiter(head)[1]
    return csl.is_csl(head) or tables.is_vertical(head) or is_export_header(header)


def _has_export(sheets: Sheets) -> bool:
    return any(is_export_header(tables.find_header(rows)) for _, rows in sheets)


def _has_title_cell(path: Path) -> bool:
    """Whether an .xlsx may have a heading for titles, told without parsing a large one's data."""
    with ZipFile(path) as archive:
        sizes = {
            n: MAX_BYTES if "sharedstrings" in n.lower() else _HEAD for n in archive.namelist()
        }
        texts = (archive.open(n).read(size) for n, size in sizes.items() if n.startswith("xl/"))
        return any(_TITLE_CELL.search(text.decode(errors="replace")) for text in texts)


def _read_parts(path: Path) -> Iterator[Record | Problem]:
    data = load(path)
    with explain_errors(path.name):
        data = _unpack(data) if data.startswith(_GZIP) else data
        if data.startswith(_BINARY):
            yield from _read_workbook(_read_sheets(data))
            return
        if b"\0" not in data:  # Changing the line ends in the decoded text takes twice the memory.
            data = data.replace(b"\r\n", b"\n")
        try:
            text = decode(data)
        except DocumentError as error:
            text = decode(data, errors="replace")
            yield Problem("", f"Some characters are lost: {error}.")
        del data
        yield from _read_text(text, path.suffix.lower())


def _read_text(text: str, suffix: str) -> Iterator[Record | Problem]:
    head = text[:_HEAD]
    delimiter, header = tables.find_delimiter(head)
    if _is_page(head):
        return _read_workbook(_read_page(text))
    if csl.is_csl(head):
        return csl.read_csl(text)
    # A cell may quote another format, and a tagged line's commas may part words like headings.
    if not is_export_header(header) or suffix not in (".csv", ".tsv"):
        if found := tagged.find_format(head):
            return tagged.read_tagged(text, found[0])
        if bibtex.ENTRY.search(head) or (suffix == ".bib" and "@" in text):
            return bibtex.read_bibtex(text)
    if tables.is_vertical(head):
        return tables.read_vertical(text)
    if header:
        return tables.read_delimited(text, delimiter, header)
    raise DocumentError(_NO_EXPORT if text.strip() else "it is empty")


def _read_sheets(data: bytes) -> Sheets:
    if detect_format(data, ".xls") not in _WORKBOOKS:
        raise DocumentError(_NO_EXPORT)
    return [(sheet.name, sheet.rows) for sheet in read_sheets(data)]


def _read_page(text: str) -> Sheets:
    """The rows of a web page, which is what CNKI's .xls is."""
    from lxml.html import HTMLParser, fromstring

    page = fromstring(text.encode(), parser=HTMLParser(encoding="utf-8"))
    return [("", [[cell.text_content() for cell in row] for row in page.iter("tr")])]


def _is_page(head: str) -> bool:
    return bool(re.match(r"(?is)\s*<.*?<tr\b", head))


def _read_workbook(sheets: Sheets) -> Iterator[Record | Problem]:
    headers = [tables.find_header(rows) for _, rows in sheets]
    if not any(headers):
        raise DocumentError(_NO_EXPORT)
    for (name, rows), header in zip(sheets, headers, strict=True):
        if not header:
            if any(map(any, rows)):
                yield Problem(
                    "", f"Skipped sheet {name}, as it has no `title` column.", skipped=True
                )
            continue
        sheet = f"sheet {name}, " if name and len(sheets) > 1 else ""
        placed = ((f"{sheet}row {number}", cells) for number, cells in enumerate(rows, 1))
        yield from tables.read_table(placed, header)


def _unpack(data: bytes) -> bytes:
    unpacked = gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_BYTES + 1)
    if len(unpacked) > MAX_BYTES:
        raise DocumentError(f"unpacked, it is over {MAX_BYTES // 1_000_000} MB; split it")
    return unpacked


def _gather(parts: Iterable[Record | Problem]) -> Bibliography:
    """A record with no title is kept, if it has anything else. Each place has one problem."""
    records, problems = [], list[Problem]()
    for part in parts:
        if isinstance(part, Record):
            if is_kept := part != Record(Identity(), kind=part.kind):
                records.append(part)
            if part.identity.title:
                continue
            cause = "It has no title." if is_kept else "Skipped an empty record."
            part = Problem(part.place, cause, skipped=not is_kept)
        if part.place and problems and problems[-1].place == part.place:
            same = problems.pop()
            part = Problem(part.place, f"{same.cause} {part.cause}", same.skipped or part.skipped)
        problems.append(part)
    return Bibliography(tuple(records), tuple(problems))
