"""Finding a page's pictures: images, and drawings whose letters are only outlines."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from research_assistant.documents import ocr
from research_assistant.documents.pdf import pdfium
from research_assistant.documents.pdf.lines import Line, Style, Word
from research_assistant.documents.pictures import MIN_REPEATS, is_large, write_placeholder

SLOT = "\ufdd2"
"""Stands for a picture in a page's text, until all pages are read and the logos are known."""

# Distances are in points.
_GAP = 22
_CAPTION_REACH = 70
_MIN_CAPTIONED_SIDE = 20
_PADDING = 4
_ADVERTISEMENT_AREA = 45_000
"""A drawing with no caption, up to this size, is taken for the publisher's."""
_MARGIN, _LETTERHEAD = 0.08, 0.13
"""Shares of the page's height. A picture centred in the second needs a caption."""
_PLAIN_SEGMENTS = 10
"""The most that a rule, a box or a dot is drawn with."""
_MIN_SEGMENTS = 400
"""About twenty letters' outlines."""
_BACKGROUND, _LABELLED = 0.2, 0.02
"""How much text covers an image that is a background, and a drawing whose labels are text."""
_CAPTION = re.compile(
    r"(?i:(?:supplement\w+ |extended data )?(?:(tab(?:le|elle|la|leau|\.)|表)|fig(?:ure|ura|\.)?"
    r"|abb\.|scheme|图)) ?(?:[A-Z]?\d+|[IVX]+\b)(?!\d|[),]| [a-z])"
)
_Matrix = tuple[float, float, float, float, float, float]

_get_object = pdfium.keep_gil(raw.FPDFPage_GetObject)
_get_part = pdfium.keep_gil(raw.FPDFFormObj_GetObject)
_count_parts = pdfium.keep_gil(raw.FPDFFormObj_CountObjects)
_get_type = pdfium.keep_gil(raw.FPDFPageObj_GetType)
_get_matrix = pdfium.keep_gil(raw.FPDFPageObj_GetMatrix)
_get_bounds = pdfium.keep_gil(raw.FPDFPageObj_GetBounds)
_count_segments = pdfium.keep_gil(raw.FPDFPath_CountSegments)
_get_image_data = pdfium.keep_gil(raw.FPDFImageObj_GetImageDataRaw)


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def size(self) -> tuple[float, float]:
        return self.right - self.left, self.top - self.bottom

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.top - self.bottom)

    def transform(self, matrix: _Matrix) -> "_Box":
        a, b, c, d, e, f = matrix
        corners = [(x, y) for x in self[::2] for y in self[1::2]]
        xs, ys = [a * x + c * y + e for x, y in corners], [b * x + d * y + f for x, y in corners]
        return _Box(min(xs), min(ys), max(xs), max(ys))


class _Shape(NamedTuple):
    """An image or a path."""

    box: _Box
    image_bytes: int
    segments: int


class Region(NamedTuple):
    """A picture on a page."""

    placeholder: str
    fingerprint: tuple[int, ...] | None
    """The same for each copy of a picture; None for one with a caption, which is no logo."""


def insert_pictures(
    page: Any, lines: list[Line], foot: list[Line]
) -> tuple[list[Line], tuple[Region, ...]]:
    """The lines with a `SLOT` for each picture, and the pictures in that order.

    A caption that ends the page may have been taken for its `foot`.
    """
    address = pdfium.get_address(page)
    items = (_get_object(address, n) for n in range(raw.FPDFPage_CountObjects(page)))
    bottom, top = pdfium.measure_height_range(page)
    height = top - bottom

    def measure_inset(box: _Box) -> float:
        middle = (box.bottom + box.top) / 2
        return min(middle - bottom, top - middle) / (height or 1)

    shapes = [shape for shape in _list_shapes(items) if measure_inset(shape.box) > _MARGIN]
    has_drawing = sum(shape.segments for shape in shapes) >= _MIN_SEGMENTS
    if not has_drawing and not any(shape.image_bytes for shape in shapes):
        return lines, ()
    angle = max(lines, key=lambda line: line.right - line.left).style.angle if lines else 0
    (a, b), (c, d) = Style(1, angle).to_upright(1, 0), Style(1, angle).to_upright(0, 1)
    upright: _Matrix = a, b, c, d, 0, 0
    level = [line for line in lines + foot if line.style.angle == angle]
    found = []
    for group in _find_groups(shapes, level, upright):
        box = _unite(group)
        shown = box.transform(upright)
        caption = _find_caption(shown, level)
        has_image = any(shape.image_bytes for shape in group)
        is_sized = is_large(*box.size) and (has_image or box.area > _ADVERTISEMENT_AREA)
        if not caption and not (is_sized and measure_inset(box) > _LETTERHEAD):
            continue
        is_table = bool(caption and (match := _CAPTION.match(caption.text)) and match[1])
        placeholder = write_placeholder(" ".join(f"{side:.0f}" for side in box), is_table)
        fingerprint = *map(round, box.size), sum(s.image_bytes + s.segments for s in group)
        region = Region(placeholder, None if caption else fingerprint)
        found.append((_choose_position(shown, caption, lines), -shown.top, shown, region))
    found.sort(key=lambda each: each[:3])
    result = list(lines)
    for at, _, box, _ in reversed(found):
        # No text runs at this angle, so the slot joins no paragraph or table.
        style = Style(1, angle + 45)
        word = Word(SLOT, box.left, box.right, box.top, 1, style, "")
        result.insert(at, Line([word], box.top, 1, style))
    return result, tuple(region for *_, region in found)


def fill_slots(texts: Sequence[str], regions: Sequence[Sequence[Region]]) -> Iterator[str]:
    """Each page's text with a placeholder in each `SLOT`, or nothing in that of a logo."""
    counts = Counter(each for page in regions for each in {region.fingerprint for region in page})
    for text, page in zip(texts, regions, strict=True):
        for placeholder, fingerprint in page:
            if fingerprint and counts[fingerprint] >= MIN_REPEATS:
                text = re.sub(f"{SLOT}\n*", "", text, count=1)
            else:
                text = text.replace(SLOT, placeholder, 1)
        yield text.strip()


def render_picture(data: bytes, index: int, place: str) -> "ocr.Picture | None":
    """The part of a page that a placeholder names, as it is shown."""
    left, bottom, right, top = map(float, place.split())
    x, y, corners = ctypes.c_int(), ctypes.c_int(), []
    with pdfium.open_file(data) as file, pdfium.open_page(file, index) as page:
        pixels = pdfium.render(file, page, ocr.PIXELS)
        for corner in ((left - _PADDING, bottom - _PADDING), (right + _PADDING, top + _PADDING)):
            raw.FPDF_PageToDevice(page, 0, 0, pixels.shape[1], pixels.shape[0], 0, *corner, x, y)
            corners.append((max(y.value, 0), max(x.value, 0)))
    part = pixels[tuple(slice(*sorted(ends)) for ends in zip(*corners, strict=True))]
    return part if min(part.shape) > _PADDING else None


def _list_shapes(items: Iterator[int], depth: int = 0) -> Iterator[_Shape]:
    sides = (ctypes.c_float * 4)()
    addresses = [ctypes.addressof(sides) + n * ctypes.sizeof(ctypes.c_float) for n in range(4)]
    for item in items:
        kind = _get_type(item)
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            continue
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < pdfium.MAX_FORM_DEPTH:
            matrix = (ctypes.c_float * 6)()
            _get_matrix(item, ctypes.addressof(matrix))
            a, b, c, d, e, f = matrix
            parts = (_get_part(item, n) for n in range(_count_parts(item)))
            for shape in _list_shapes(parts, depth + 1):
                yield shape._replace(box=shape.box.transform((a, b, c, d, e, f)))
        elif kind == raw.FPDF_PAGEOBJ_IMAGE and _get_bounds(item, *addresses):
            yield _Shape(_Box(*sides), _get_image_data(item, None, 0) or 1, 0)
        elif kind == raw.FPDF_PAGEOBJ_PATH and _get_bounds(item, *addresses):
            segments = _count_segments(item)
            yield _Shape(_Box(*sides), 0, segments if segments > _PLAIN_SEGMENTS else 0)


def _find_groups(
    shapes: list[_Shape], lines: list[Line], upright: _Matrix
) -> Iterator[list[_Shape]]:
    """The groups of shapes that may show something which the text does not have."""

    def measure_cover(box: _Box) -> float:
        left, bottom, right, top = box.transform(upright)
        words = (word for line in lines if bottom < line.y < top for word in line.words)
        covered = sum(max(min(w.right, right) - max(w.left, left), 0) * w.size for w in words)
        return covered / max(box.area, 1)

    def is_behind_text(shape: _Shape) -> bool:
        most = _BACKGROUND if shape.image_bytes else 0
        return is_large(*shape.box.size) and measure_cover(shape.box) > most

    def cut_caption(group: list[_Shape]) -> list[_Shape]:
        """The group less its frame, where that goes round the caption too."""
        left, bottom, right, top = _unite(group).transform(upright)
        for line in lines:
            is_inside = bottom < line.y < (bottom + top) / 2 and left < line.left < right
            if is_inside and _CAPTION.match(line.text):
                return [each for each in group if each.box.transform(upright).bottom > line.y]
        return group

    # Rules and boxes hold a drawing together, but would tie an image to a table beside it.
    images = [shape for shape in shapes if shape.image_bytes]
    paths = [shape for shape in shapes if not shape.image_bytes]
    drawings = []
    if sum(shape.segments for shape in paths) >= _MIN_SEGMENTS:
        for framed in _split_at_gaps([shape for shape in paths if not is_behind_text(shape)]):
            group = cut_caption(framed)
            is_detailed = sum(shape.segments for shape in group) >= _MIN_SEGMENTS
            if is_detailed and measure_cover(box := _unite(group)) < _LABELLED:
                drawings.append(_Shape(box, 0, sum(shape.segments for shape in group)))
    for group in _split_at_gaps(drawings + [each for each in images if not is_behind_text(each)]):
        box = _unite(group)
        is_solid = 4 * sum(shape.box.area for shape in group) > box.area
        if is_solid and min(box.size) >= _MIN_CAPTIONED_SIDE and measure_cover(box) < _BACKGROUND:
            yield group


def _split_at_gaps(shapes: list[_Shape]) -> Iterator[list[_Shape]]:
    """Split shapes at each empty band that runs right across them, or right down."""
    pending = [shapes] if shapes else []
    while pending:
        whole = pending.pop()
        for axis in (1, 0):
            parts: list[list[_Shape]] = []
            reach = float("-inf")
            for shape in sorted(whole, key=lambda each: each.box[axis]):
                if shape.box[axis] > reach + _GAP:
                    parts.append([])
                parts[-1].append(shape)
                reach = max(reach, shape.box[axis + 2])
            if parts[1:]:
                pending += parts
                break
        else:
            yield whole


def _unite(shapes: list[_Shape]) -> _Box:
    lefts, bottoms, rights, tops = zip(*(shape.box for shape in shapes), strict=True)
    return _Box(min(lefts), min(bottoms), max(rights), max(tops))


def _find_caption(box: _Box, lines: list[Line]) -> Line | None:
    """The first line of the nearest caption. A table's is usually above, a figure's below."""
    found = []
    for line in lines:
        distance = max(line.y - box.top, box.bottom - line.y, 0)
        is_in_line = (
            line.left < box.right + _CAPTION_REACH and box.left < line.right + _CAPTION_REACH
        )
        if distance < _CAPTION_REACH and is_in_line and (match := _CAPTION.match(line.text)):
            is_usual = bool(match[1]) == (line.y > box.top)
            is_aside = line.left > box.right or line.right < box.left
            found.append((distance + _CAPTION_REACH * (is_aside + (not is_usual)), line))
    # A strip is a picture only if it is as long as a table's row; else it is an icon.
    is_long = max(box.size) > 5 * _MIN_CAPTIONED_SIDE
    return min(found, key=lambda pair: pair[0])[1] if found and is_long else None


def _choose_position(box: _Box, caption: Line | None, lines: list[Line]) -> int:
    """Where among the lines a picture goes: by its caption, or after the line over it."""
    if caption and caption.y <= box.top:
        return next((n for n, line in enumerate(lines) if line is caption), len(lines))
    left, right = min(box.left, caption.left if caption else box.left), box.right
    above = [
        (line.y, -n)
        for n, line in enumerate(lines)
        if line.y > box.top - line.size and line.left < right and left < line.right
    ]
    return 1 - min(above)[1] if above else 0
