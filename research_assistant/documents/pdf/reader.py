"""Reading a PDF page by page, and saying which pages could not be read faithfully."""

from dataclasses import dataclass, replace
from enum import Enum

import pypdfium2.raw as raw

from research_assistant.documents import ocr
from research_assistant.documents.document import Document, Page, name_pages
from research_assistant.documents.pdf import pdfium
from research_assistant.documents.pdf.characters import UNDECODABLE, UNKNOWN
from research_assistant.documents.pdf.forms import insert_entries, read_entries
from research_assistant.documents.pdf.identity import identify
from research_assistant.documents.pdf.layout import Vocabulary, write_page
from research_assistant.documents.pdf.line_numbers import LineNumbers
from research_assistant.documents.pdf.lines import Line, find_lines
from research_assistant.documents.pdf.margins import drop_repeats, split_margins
from research_assistant.documents.pdf.metadata import read_metadata
from research_assistant.documents.pdf.pictures import Region, fill_slots, insert_pictures
from research_assistant.documents.pdf.scans import is_blank, recognise_lines
from research_assistant.documents.pdf.tables import TableFinder
from research_assistant.documents.pdf.words import read_words
from research_assistant.documents.pictures import name_pictures
from research_assistant.errors import DocumentError, MissingExtraError

MAX_PAGES = 5000
MAX_OCR_PAGES = 50

_FRONT_PAGES = 2
_STAMP_LENGTH = 300
"""The most text that a page number, a header or a library's stamp adds to a scan."""
_SCAN_COVER = 0.75
_GARBLED_SHARE = 0.25
_PREVIEW_PIXELS, _OCR_PIXELS = 800, ocr.PIXELS


class _Flaw(Enum):
    """What a reader should know about a page, as a sentence of the document's note."""

    BLANK = "No text (scanned or blank) on {}."
    SCANNED = "Scanned text is not read on {}."
    UNDECODABLE = "Some text cannot be decoded, and is marked, on {}."
    GUESSED = "The fonts do not name their characters, so symbols may be wrong, on {}."
    OCR = "Read by OCR, so digits and exponents may be wrong: {}."
    PAST_LIMIT = "Past the limit on pages read by OCR, so split the file to read {}."
    DAMAGED = "Damaged: {}."


@dataclass(frozen=True)
class _Reading:
    """The result of reading one page."""

    text: str = ""
    flaws: frozenset[_Flaw] = frozenset()
    needs_ocr: bool = False
    lines: tuple[Line, ...] = ()
    head: tuple[str, ...] = ()
    foot: tuple[str, ...] = ()
    pictures: tuple[Region, ...] = ()


def read_pdf(data: bytes) -> Document:
    with pdfium.open_file(data) as file:
        if file.page_count > MAX_PAGES:
            raise DocumentError(f"it has more than the limit of {MAX_PAGES:,} pages; split it")
        readings = _read_pages(file)
        scans = [index for index, reading in enumerate(readings) if reading.needs_ocr]
        lacks_extra = bool(scans) and not ocr.has_ocr()
        for count, index in enumerate([] if lacks_extra else scans):
            reading = readings[index]
            if count < MAX_OCR_PAGES:
                readings[index] = _run_ocr(file, index, reading)
            else:
                readings[index] = replace(reading, flaws=reading.flaws | {_Flaw.PAST_LIMIT})
    if not any(reading.text for reading in readings):
        raise DocumentError(_explain_empty(readings, lacks_extra))
    words = Vocabulary([reading.text for reading in readings])
    heads = drop_repeats([reading.head for reading in readings])
    feet = drop_repeats([reading.foot for reading in readings])
    texts = [
        words.mend("\n\n".join([*head, reading.text, *foot]))
        for head, reading, foot in zip(heads, readings, feet, strict=True)
    ]
    pages = tuple(
        Page(index + 1, text, ocr=_Flaw.OCR in readings[index].flaws)
        for index, text in enumerate(fill_slots(texts, [each.pictures for each in readings]))
    )
    document = name_pictures(Document("", pages, _write_note(readings, lacks_extra, file.has_xfa)))
    front = [list(reading.lines) for reading in readings[:_FRONT_PAGES]]
    return identify(document, front, read_metadata(file.info, data), words)


def _read_pages(file: pdfium.OpenFile) -> list[_Reading]:
    numbers, tables = LineNumbers(), TableFinder()
    readings: list[_Reading] = []
    while len(readings) < file.page_count:
        was_numbered = bool(numbers.margins)
        readings.append(_read_page(file, len(readings), numbers, tables))
        if numbers.margins and not was_numbered and readings[1:]:
            # The earlier pages may have line numbers too, which nothing on them showed.
            readings, tables = [], TableFinder()
    return readings


def _read_page(
    file: pdfium.OpenFile, index: int, numbers: LineNumbers, tables: TableFinder
) -> _Reading:
    try:
        with pdfium.open_page(file, index) as page:
            words, guessed = read_words(page)
            entries = read_entries(file.form, page)
            bottom, top = pdfium.measure_height_range(page)
            length = sum(len(word.text) for word in words)
            if words:
                is_scan = length < _STAMP_LENGTH and pdfium.measure_image_share(page) > _SCAN_COVER
            else:
                is_drawn = raw.FPDFPage_CountObjects(page) > 0
                is_scan = is_drawn and not is_blank(pdfium.render(file, page, _PREVIEW_PIXELS))
            has_ocr_layer = 2 * sum(len(word.text) for word in words if word.style.hidden) > length
            kept = numbers.remove(words, bottom, top)
            lines = find_lines(insert_entries(kept, entries) if entries else kept)
            head, body, foot = split_margins(lines, bottom, top)
            if head and tables.claims(head[-1]):
                body.insert(0, head.pop())
            # A page with no words of its own is a scan, and is read whole.
            body, pictures = (
                insert_pictures(page, body, foot) if words and not has_ocr_layer else (body, ())
            )
    except pdfium.DamagedPageError:
        return _Reading(flaws=frozenset({_Flaw.DAMAGED}))
    unknown = sum(word.text.count(UNKNOWN) for word in words)
    is_scan = is_scan and not has_ocr_layer
    text = write_page(body, tables)
    found = {
        _Flaw.BLANK: not text and not is_scan,
        _Flaw.SCANNED: is_scan,
        _Flaw.UNDECODABLE: unknown > 0,
        _Flaw.GUESSED: guessed,
        _Flaw.OCR: has_ocr_layer,
    }
    flaws = frozenset(flaw for flaw, present in found.items() if present)
    needs_ocr = is_scan or unknown > _GARBLED_SHARE * length
    front = tuple(lines) if index < _FRONT_PAGES else ()
    head_texts, foot_texts = (tuple(write_page([line]) for line in part) for part in (head, foot))
    return _Reading(text, flaws, needs_ocr, front, head_texts, foot_texts, pictures)


def _run_ocr(file: pdfium.OpenFile, index: int, reading: _Reading) -> _Reading:
    """The page as OCR reads it, unless that adds nothing to its own text."""
    with pdfium.open_page(file, index) as page:
        picture = pdfium.render(file, page, _OCR_PIXELS)
    try:
        text = write_page(recognise_lines(picture))
    except MissingExtraError as error:
        raise DocumentError(ocr.explain_failure(error)) from error
    known = reading.text.replace(UNDECODABLE, "")
    if sum(map(str.isalnum, text)) > 1.1 * sum(map(str.isalnum, known)):
        return _Reading(text, frozenset({_Flaw.OCR}))
    flaws = reading.flaws - {_Flaw.SCANNED} if reading.text else frozenset({_Flaw.BLANK})
    return replace(reading, flaws=flaws)


def _explain_empty(readings: list[_Reading], lacks_extra: bool) -> str:
    if lacks_extra:
        return f"it has no text, so it is probably scanned; to read it, install {ocr.EXTRA}"
    if not readings or any(_Flaw.DAMAGED in reading.flaws for reading in readings):
        return pdfium.DAMAGED
    return "it has no text; its pages are blank, or scanned too poorly to read"


def _write_note(readings: list[_Reading], lacks_extra: bool, has_xfa: bool) -> str:
    notes = []
    for flaw in _Flaw:
        if numbers := [n for n, reading in enumerate(readings, 1) if flaw in reading.flaws]:
            notes.append(flaw.value.format(name_pages(numbers)))
    if lacks_extra:
        notes.append(f"To read such pages, install {ocr.EXTRA}.")
    if has_xfa:
        notes.append("It is an XFA form, whose entries are not read; print it to a new PDF.")
    return " ".join(notes)
