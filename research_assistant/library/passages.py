"""Cutting a document into passages, and a passage down to the part that a query is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from research_assistant.documents import Document
from research_assistant.library.terms import match_terms

PASSAGE_CHARS = 1200
_SHORT_DOCUMENT_CHARS = 2400
"""A document up to this length, such as an abstract, is one passage."""
_PIECES_IN_EXCERPT = 4
_BREAKS = (("\n\n",), (". ", ".\n", "? ", "! ", "。", "？", "！"), ("\n",), (" ", "，", "、"))
_REFERENCES = (
    "references(?: and notes| cited)?|notes and references|bibliography|literature cited"
    "|works cited|参 ?考 ?文 ?献"
)
_HEADING = re.compile(
    r"^(?:#{1,6} +(?P<marked>[^\n]{1,150})"
    rf"|(?:\d{{1,2}}\.?[ |]+|\W )?(?i:(?P<named>{_REFERENCES}|abstract|introduction|background"
    r"|(?:materials? and )?methods|results(?: and discussion)?|discussion|conclusions?"
    r"|acknowledge?ments|appendix(?: \w)?))[:：]?) *$",
    re.MULTILINE,
)
_IS_REFERENCES = re.compile(rf"[\W\d]*(?:{_REFERENCES})\W*", re.IGNORECASE)
_TABLE = re.compile(r"(?:^\|.*\|(?:\n|\Z)){2,}", re.MULTILINE)
_YEAR = re.compile(r"(?<![\d.])(?:19|20)\d\d(?!\d)")
# "Smith JA," and "Smith, J. A." and "J. A. Smith,". Citations in prose have no initials.
_INITIALS = re.compile(r"[a-z] [A-Z]{1,3}[,.] |[a-z], [A-Z]\.|\b[A-Z]\. [A-Z][a-z]+,")
_FEWEST_YEARS, _FEWEST_INITIALS = 3, 8


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A stretch of one page that a search can return."""

    text: str
    page: int | None = None
    section: str = ""
    ocr: bool = False
    is_references: bool = False
    """Whether it is part of a reference list, which names many subjects and explains none."""


def split_passages(document: Document, *, is_record: bool = False) -> Iterator[Passage]:
    """A document's passages in order. None crosses a page, or runs on into a reference list."""
    short = sum(len(page.text) for page in document.pages) <= _SHORT_DOCUMENT_CHARS
    section = ""
    for page in document.pages:
        parts = [("", page.text)] if short or page.outline else _split_sections(page.text, section)
        for section, part in parts:
            listed = bool(section and _IS_REFERENCES.fullmatch(section))
            for piece in _split_part(part, _SHORT_DOCUMENT_CHARS if short else PASSAGE_CHARS):
                if text := piece.strip():
                    cites = not page.outline and _is_reference_list(text, listed)
                    yield Passage(
                        text=text,
                        page=page.number,
                        section=section,
                        ocr=page.ocr,
                        is_references=cites and not is_record,
                    )


def _split_part(text: str, size: int) -> Iterator[str]:
    """Pieces of a section. A table is cut between rows, and each of its pieces has its header."""
    start = 0
    for table in _TABLE.finditer(text) if len(text) > size else ():
        *before, caption = split(text[start : table.start()], size)
        header, *rows = table[0].splitlines(keepends=True)
        yield from before
        piece = caption + header
        for row in rows:
            if len(piece) + len(row) > size:
                yield from split(piece, size * 2)
                piece = header
            piece += row
        yield from split(piece, size * 2)
        start = table.end()
    yield from split(text[start:], size)


def _split_sections(text: str, section: str) -> Iterator[tuple[str, str]]:
    """The text in parts that start at its headings. A very short part joins the next."""
    start = 0
    for heading in _HEADING.finditer(text):
        name = (heading["marked"] or heading["named"]).strip()
        if heading.start() - start > PASSAGE_CHARS // 3 or _IS_REFERENCES.fullmatch(name):
            yield section, text[start : heading.start()]
            start = heading.start()
        section = name
    yield section, text[start:]


def _is_reference_list(text: str, under_heading: bool) -> bool:
    """Whether text is a reference list. A heading is not enough, as an appendix may follow it."""
    years = len(_YEAR.findall(text))
    if under_heading:
        return years > len(text) // (PASSAGE_CHARS // 2)
    return years >= _FEWEST_YEARS and len(_INITIALS.findall(text)) >= _FEWEST_INITIALS


def split(text: str, size: int = PASSAGE_CHARS) -> Iterator[str]:
    """Consecutive pieces of at most `size` characters, cut at the most natural break."""
    start = 0
    while len(text) - start > size:
        end = _find_last_break(text, start + size // 3, start + size)
        yield text[start:end]
        start = end
    yield text[start:]


def cut_excerpt(text: str, query: str, size: int) -> str:
    """The stretch that holds most of the query's words, with "…" where text is left out."""
    if len(text) <= size:
        return text
    pieces = list(split(text, max(size // _PIECES_IN_EXCERPT, 1)))
    found = match_terms(query, pieces)

    def fit_span(start: int) -> range:
        end, length = start, len("……")
        while end < len(pieces) and (length := length + len(pieces[end])) <= size:
            end += 1
        return range(start, end)

    def score_span(places: range) -> tuple[int, int]:
        # An answer tends to follow the words that ask for it, so matches should not come last.
        whole = {term for at in places for term in found[at]}
        early = {term for at in places[: len(places) // 2] for term in found[at]}
        return len(whole), len(early)

    best = max(map(fit_span, range(len(pieces))), key=score_span)
    shown = "".join(pieces[best.start : best.stop]).strip()
    return ("…" if best.start else "") + shown + ("…" if best.stop < len(pieces) else "")


def _find_last_break(text: str, low: int, high: int) -> int:
    for marks in _BREAKS:
        ends = [at + len(mark) for mark in marks if (at := text.rfind(mark, low, high)) >= 0]
        if ends:
            return max(ends)
    return high
