"""A picture of the part of a PDF's page that has some words, with those words highlighted."""

import ctypes
import io
from collections.abc import Iterator, Sequence
from typing import Any

import pypdfium2.raw as raw

from research_assistant.documents.identity import fold_text
from research_assistant.documents.pdf.pdfium import DamagedPageError, open_file, open_page, render

_LONGEST_SIDE = 1500
_MARGIN = 45
_ANCHOR_CHARS = 24
_YELLOW = (255, 226, 110)

Box = tuple[int, int, int, int]


def render_highlights(data: bytes, number: int, phrases: Sequence[tuple[str, str]]) -> bytes | None:
    """A PNG of where the phrases are on a page; None if none of them is.

    Each phrase is paired with its surrounding text, to pick the right occurrence.
    """
    from PIL import Image, ImageChops, ImageDraw

    try:
        with open_file(data) as file, open_page(file, number - 1) as page:
            picture = Image.fromarray(render(file, page, _LONGEST_SIDE)).convert("RGB")
            boxes = list(_locate(page, phrases, picture.size))
    except DamagedPageError:
        return None
    if not boxes:
        return None
    ink = Image.new("RGB", picture.size, "white")
    for box in boxes:
        ImageDraw.Draw(ink).rectangle(box, fill=_YELLOW)
    top, bottom = min(box[1] for box in boxes), max(box[3] for box in boxes)
    strip = (0, max(0, top - _MARGIN), picture.width, min(picture.height, bottom + _MARGIN))
    png = io.BytesIO()
    ImageChops.multiply(picture, ink).crop(strip).quantize(32).save(png, "png")
    return png.getvalue()


def find_highlights(data: bytes, number: int, phrases: Sequence[tuple[str, str]]) -> list[Box]:
    """Where the phrases are on a page: each line's edges, in thousandths from the top left."""
    try:
        with open_file(data) as file, open_page(file, number - 1) as page:
            return list(_locate(page, phrases, (1000, 1000)))
    except DamagedPageError:
        return []


def _locate(page: Any, phrases: Sequence[tuple[str, str]], size: tuple[int, int]) -> Iterator[Box]:
    text = raw.FPDFText_LoadPage(page)
    try:
        codes = (raw.FPDFText_GetUnicode(text, n) for n in range(raw.FPDFText_CountChars(text)))
        kept = [(n, c) for n, code in enumerate(codes) for c in fold_text(chr(min(code, 0x10FFFF)))]
        printed = "".join(letter for _, letter in kept)
        for phrase, around in phrases:
            if span := _find(printed, fold_text(phrase), fold_text(around)):
                first, last = kept[span[0]][0], kept[span[1] - 1][0]
                for index in range(raw.FPDFText_CountRects(text, first, last - first + 1)):
                    yield _locate_box(page, text, index, size)
    finally:
        raw.FPDFText_ClosePage(text)


def _find(page: str, phrase: str, around: str) -> tuple[int, int] | None:
    """The phrase's span. For a long one, matching ends suffice, as table text may be reordered."""
    if not phrase:
        return None
    begin = page.find(around[:_ANCHOR_CHARS])
    if (start := page.find(phrase, max(begin, 0))) >= 0:
        return start, start + len(phrase)
    start = page.find(phrase[:_ANCHOR_CHARS], max(begin, 0))
    end = page.find(phrase[-_ANCHOR_CHARS:], start) + _ANCHOR_CHARS
    return (start, end) if 0 <= start < end - _ANCHOR_CHARS <= start + 2 * len(phrase) else None


def _locate_box(page: Any, text: Any, index: int, size: tuple[int, int]) -> Box:
    left, top, right, bottom = (ctypes.c_double() for _ in range(4))
    raw.FPDFText_GetRect(text, index, left, top, right, bottom)
    corners = []
    for across, up in ((left, top), (right, bottom)):
        x, y = ctypes.c_int(), ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, *size, 0, across.value, up.value, x, y)
        corners.append((x.value, y.value))
    xs, ys = zip(*corners, strict=True)
    return min(xs) - 2, min(ys) - 3, max(xs) + 2, max(ys) + 3
