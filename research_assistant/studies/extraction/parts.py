"""What the model reads of a document: its parts in turn or its best passages, and what is left."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from research_assistant.documents import Document
from research_assistant.documents.document import Page, name_pages
from research_assistant.documents.pictures import MARK
from research_assistant.library.passages import split, split_passages
from research_assistant.redaction import redact_all
from research_assistant.results import Source
from research_assistant.runtime.arm import Arm
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.reading import count_bytes, fit_sources

Part = tuple[Source, ...]
"""What one request shows."""

_PASSAGES_PER_COLUMN = 20
_OVERLAP_CHARS = 200
_MOST_BYTES_PER_CHAR = 4
# Any other sentence of a reader's note is taken to mean that something is missing.
_HARMLESS = ("Read by OCR", "The fonts", "A merged cell", "Hidden", "Shown as", "Cell formats")
_GAP = re.compile(r"\[(?:illegible|[\w +]{1,30} not read)\]")
_FROM_PICTURE = re.compile(r"read by OCR\]|\[end of picture\]|^\|")


def list_pages(file: str, document: Document) -> Part:
    return tuple(_make_source(file, p.text, p.number, p.ocr) for p in document.pages if p.text)


def list_passages(file: str, document: Document) -> Part:
    return tuple(_make_source(file, p.text, p.page, p.ocr) for p in split_passages(document))


def measure_part(part: Part) -> int:
    return sum(map(count_bytes, part))


def pack_parts(passages: Iterable[Source], max_bytes: int) -> list[Part]:
    """All of the passages, in order, in as few parts as will hold them."""
    parts: list[list[Source]] = []
    room = 0
    for passage in passages:
        texts = [passage.text]
        if count_bytes(passage) > max_bytes:
            texts = list(split(passage.text, max_bytes // _MOST_BYTES_PER_CHAR))
        for piece in (replace(passage, text=text) for text in texts):
            if count_bytes(piece) > room:
                parts.append([])
                room = max_bytes
            parts[-1].append(piece)
            room -= count_bytes(piece)
    return list(map(tuple, parts))


def add_overlap(parts: Sequence[Part], index: int) -> Part:
    """A part, led by the end of the one before it, as a sentence may run across the two."""
    if not index:
        return parts[index]
    last = parts[index - 1][-1]
    if len(last.text) > _OVERLAP_CHARS:  # Half a number must not pass for a whole one.
        last = replace(last, text="…" + re.sub(r"^[!-~]+", "", last.text[-_OVERLAP_CHARS:]))
    return (last, *parts[index])


def choose_passages(
    arm: Arm, file: str, document: Document, columns: Sequence[Column], max_bytes: int
) -> Part:
    """The passages that fit, in the document's order.

    Each column's best passage is chosen first, then the opening, then the next best.
    """
    library, most = arm.resources.library(arm.settings), _PASSAGES_PER_COLUMN
    assert library
    rankings = [
        library.find(f"{column.name} {column.description}"[:1000], most, [file], most)
        for column in columns
    ]
    best, *others = [*zip_longest(*(found.sources for found in rankings))] or [()]
    passages = list(split_passages(document))
    opening = [p for p in passages if not p.is_references][:most]
    sources: dict[Source, None] = {}
    for found in filter(None, chain(best, opening[:1], *others, opening)):
        # The index has only a mark for a picture, whose text is among the page's own passages.
        read = [p for p in passages if p.page == found.page and p.ocr and MARK.search(found.text)]
        read.sort(key=lambda p: not _FROM_PICTURE.search(p.text))
        for each in read or (found,):
            sources[_make_source(file, each.text, each.page, each.ocr)] = None
    chosen = fit_sources(redact_all(list(sources), arm.secrets), max_bytes)
    texts = {page.number: page.text for page in document.pages}
    return tuple(sorted(chosen, key=lambda s: (s.page or 0, texts[s.page].find(s.text[:200]))))


def describe_unreadable(document: Document) -> str:
    """What the document's reader could not give as text. Empty if it gave everything."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", document.note)
    notes = [each for each in sentences if each and not each.startswith(_HARMLESS)]
    if gaps := [(page.number, gap) for page in document.pages if (gap := _find_gap(page))]:
        numbers = [number for number, _ in gaps if number]
        where = f" on {name_pages(numbers)}" if numbers else ""
        notes.append(f"The text has gaps such as {gaps[0][1]}{where}.")
    return " ".join(notes)


def _find_gap(page: Page) -> str:
    """The first mark of something unread, other than of the pictures that the note names."""
    marks = _GAP.findall(page.text)
    return next((mark for mark in marks if not (page.pictures and MARK.match(mark))), "")


def _make_source(file: str, text: str, page: int | None, ocr: bool) -> Source:
    return Source(kind="file", locator=file, page=page, text=text, ocr=ocr)
