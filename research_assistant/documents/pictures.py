"""Tables and figures that are pictures: naming them as unread, and reading them by OCR.

OCR takes longer over one picture than a reader takes over ten papers. So readers only say where
the pictures are, and `read_pictures` is a second pass, for a document that is read closely.
"""

import re
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from io import BytesIO
from typing import Any

from research_assistant.documents import ocr
from research_assistant.documents.document import Document, Page, UnreadPicture, name_pages
from research_assistant.documents.notation.elements import attribute
from research_assistant.documents.notation.marks import mark_unread
from research_assistant.documents.office import ZIP_SIGNATURE
from research_assistant.documents.pdf.layout import Vocabulary, write_page
from research_assistant.documents.pdf.scans import recognise_lines
from research_assistant.errors import MissingExtraError

MAX_OCR_PICTURES = 20
FORMATS = (".pdf", ".pptx", ".docx")
"""The suffixes of the formats whose pictures can be read."""
MIN_REPEATS = 3
"""A picture on this many pages is a logo or a background."""
MARK = re.compile(r"\[picture(?: of a table)? not read")

_MIN_SIDE, _MIN_AREA = 40, 12_000
_EDGE = "\ufdd1"
_PLACEHOLDER = re.compile(f"{_EDGE}([01])([^{_EDGE}]*){_EDGE}")
_WHOLE = 100_000
"""Office gives a crop in these parts of a side."""


def is_large(width: float, height: float) -> bool:
    """Whether a picture of this size, in points, is more than a logo or an icon."""
    return min(width, height) >= _MIN_SIDE and width * height >= _MIN_AREA


def write_placeholder(place: str, is_table: bool = False) -> str:
    """What a reader puts in a page's text for a picture, before it calls `name_pictures`."""
    return f"{_EDGE}{is_table:d}{place}{_EDGE}"


def locate_office_picture(element: Any, part: Any) -> str:
    """The place of a picture in Word or PowerPoint: its crop and its file. Empty if linked."""
    link = part.rels.get(attribute(element.find(".//{*}blip"), "embed"))
    if link is None or link.is_external:
        return ""
    crop = element.find(".//{*}srcRect")
    sides = (attribute(crop, side, "0") for side in "ltrb")
    return " ".join([*sides, link.target_part.partname.lstrip("/")])


def name_pictures(document: Document) -> Document:
    """Replace each placeholder with a mark, and name the pages that have one in the note."""
    pages = tuple(map(_mark_page, document.pages))
    return replace(document, pages=pages, note=_join(document.note, _describe_unread(pages)))


def offer_ocr(document: Document) -> Document:
    """The document as a search shows it, which says that opening it will read its pictures."""
    if not can_read_pictures(document):
        return document
    pages = tuple(
        replace(page, text=MARK.sub(r"\g<0> here; open the page", page.text))
        if page.pictures
        else page
        for page in document.pages
    )
    advice = "OCR reads pictures when the file is opened or extracted from, not in a search."
    return replace(document, pages=pages, note=_join(document.note, advice))


def can_read_pictures(document: Document) -> bool:
    return any(page.pictures for page in document.pages) and ocr.has_ocr()


def read_pictures(document: Document, data: bytes) -> Document:
    """Put the text that OCR finds in a document's pictures in their place, tables first."""
    if not can_read_pictures(document):
        return document
    found = [(page.number, each) for page in document.pages for each in page.pictures]
    chosen = sorted(found, key=lambda pair: not pair[1].is_table)[:MAX_OCR_PICTURES]
    try:
        texts = {(number, each): _recognise(data, number, each) for number, each in chosen}
    except MissingExtraError as error:
        return replace(document, note=f"{document.note} {ocr.explain_failure(error)}.")
    pages = tuple(_insert_texts(page, texts) for page in document.pages)
    read = [key for key, text in texts.items() if text]
    figures = [number for number, each in read if not each.is_table]
    note = _join(
        document.note.removesuffix(_describe_unread(document.pages)).strip(),
        _say("Read by OCR, so digits and exponents may be wrong: pictures", (n for n, _ in read)),
        _say("Only the text of pictures is read, not what they draw,", figures),
        _describe_unread(pages),
    )
    return replace(document, pages=pages, note=note)


def _mark_page(page: Page) -> Page:
    text, *parts = _PLACEHOLDER.split(page.text)
    pictures = []
    for flag, place, following in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        pictures.append(UnreadPicture(len(text), place, is_table=flag == "1"))
        text += mark_unread(_name_kind(pictures[-1])) + following
    return replace(page, text=text, pictures=tuple(pictures))


def _name_kind(picture: UnreadPicture) -> str:
    return "picture of a table" if picture.is_table else "picture"


def _insert_texts(page: Page, texts: dict[tuple[int | None, UnreadPicture], str]) -> Page:
    text, left = page.text, []
    for picture in page.pictures:
        start, kind = picture.start + len(text) - len(page.text), _name_kind(picture)
        if found := texts.get((page.number, picture)):
            rest = text[start + len(mark_unread(kind)) :]
            text = f"{text[:start]}[{kind}, read by OCR]\n{found}\n[end of picture]{rest}"
        else:
            left.append(replace(picture, start=start))
    return replace(page, text=text, ocr=page.ocr or text != page.text, pictures=tuple(left))


def _recognise(data: bytes, number: int | None, picture: UnreadPicture) -> str:
    """A picture's text. It is empty if there is none, or if the picture cannot be shown."""
    if data.startswith(ZIP_SIGNATURE):
        pixels = _open_office_picture(data, picture.place)
    else:
        from research_assistant.documents.pdf.pictures import render_picture

        pixels = render_picture(data, (number or 1) - 1, picture.place)
    text = "" if pixels is None else write_page(recognise_lines(pixels, is_page=False))
    return Vocabulary([text]).mend(text)


def _open_office_picture(data: bytes, place: str) -> "ocr.Picture | None":
    import numpy as np
    from PIL import Image

    try:
        *crop, name = place.split(" ", 4)
        left, top, right, bottom = (max(int(side), 0) / _WHOLE for side in crop)
        with zipfile.ZipFile(BytesIO(data)) as archive, Image.open(archive.open(name)) as file:
            x, y = file.size
            shown = file.crop((x * left, y * top, x * (1 - right), y * (1 - bottom)))
        shown.thumbnail((ocr.PIXELS, ocr.PIXELS))
        paper = Image.new("RGBA", shown.size, "white")
        return np.asarray(Image.alpha_composite(paper, shown.convert("RGBA")).convert("L"))
    except (OSError, KeyError, ValueError, Image.DecompressionBombError):
        return None  # It is linked, damaged, or a drawing such as EMF.


def _describe_unread(pages: tuple[Page, ...]) -> str:
    def list_pages(is_table: bool) -> Iterable[int | None]:
        return (p.number for p in pages for each in p.pictures if each.is_table == is_table)

    note = _join(
        _say("Tables that are pictures are not read", list_pages(True)),
        _say("Pictures are not read", list_pages(False)),
    )
    return note if not note or ocr.has_ocr() else f"{note} For their text, install {ocr.EXTRA}."


def _say(statement: str, numbers: Iterable[int | None]) -> str:
    """A sentence about some pages, or nothing if there are none."""
    if not (found := set(numbers)):
        return ""
    named = sorted(filter(None, found))
    return f"{statement} on {name_pages(named)}." if named else f"{statement.rstrip(',')}."


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
