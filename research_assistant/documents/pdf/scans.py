"""Scanned pages: telling them from blank ones, and putting recognised text in reading order."""

from statistics import median

from research_assistant.documents.ocr import ILLEGIBLE, Box, Picture, recognise
from research_assistant.documents.pdf.lines import Line, Style, Word

_INK_CONTRAST = 60
_MIN_INK_PIXELS = 25
_PROSE_WIDTH = 12
"""The least width of a column of prose, in heights of its lines."""
_MIN_PROSE_LINES = 5


def is_blank(picture: Picture) -> bool:
    """Whether a small picture of a page shows nothing but paper and a few specks."""
    import numpy as np

    return bool((abs(picture - np.median(picture)) > _INK_CONTRAST).sum() < _MIN_INK_PIXELS)


def recognise_lines(picture: Picture, *, is_page: bool = True) -> list[Line]:
    """The text in a picture. A page may have two columns; a table or figure is read across."""
    boxes = recognise(picture)
    if all(box.text == ILLEGIBLE for box in boxes):
        return []
    # A box's height varies with its letters, so every line is given the usual size.
    style = Style(0.8 * median(box.bottom - box.top for box in boxes))
    columns = _split_columns(boxes, style) if is_page else [boxes]
    return [line for column in columns for line in _group_lines(column, style)]


def _split_columns(boxes: list[Box], style: Style) -> list[list[Box]]:
    """The boxes in reading order: by column, between the lines that span both columns."""
    prose = [box for box in boxes if box.right - box.left > _PROSE_WIDTH * style.size]
    if not prose:
        return [boxes]
    middle = (min(box.left for box in prose) + max(box.right for box in prose)) / 2

    def find_side(box: Box) -> int:
        return -1 if box.right < middle + style.size else int(box.left > middle - style.size)

    if any(sum(find_side(box) == each for box in prose) < _MIN_PROSE_LINES for each in (-1, 1)):
        return [boxes]
    columns: list[list[Box]] = [[], []]
    for box in sorted(boxes, key=lambda each: each.top):
        if find_side(box):
            columns[-1 if find_side(box) > 0 else -2].append(box)
        else:
            columns += [[box], [], []]
    return columns


def _group_lines(boxes: list[Box], style: Style) -> list[Line]:
    lines: list[Line] = []
    for box in sorted(boxes, key=lambda each: each.top + each.bottom):
        y = -(box.top + box.bottom) / 2
        if not lines or lines[-1].y - y > 0.6 * style.size:
            lines.append(Line([], y, style.size, style))
        # Boxes are padded, which would hide the gaps between cells.
        margin = min(0.3 * style.size, (box.right - box.left) / 4)
        word = Word(box.text, box.left + margin, box.right - margin, y, style.size, style, " ")
        lines[-1].words.append(word)
    for line in lines:
        line.words.sort(key=lambda word: word.left)
    return lines
