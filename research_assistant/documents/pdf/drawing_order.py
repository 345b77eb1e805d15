"""Putting the cells of a table that is drawn column by column into the order of its rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile
from statistics import median

from research_assistant.documents.pdf.characters import HYPHEN
from research_assistant.documents.pdf.lines import Line

# Distances are in ems.
_ROW_GAP = 4
_WRAP = 1.3
"""The lines of one cell are closer than this."""
_LEVEL = 0.3
_MAX_LABEL, _MAX_VALUE = 18, 11
"""The usual width of a line above which a column is taken for prose."""
_MIN_ROWS = 3
_OPEN_ENDS = (",", ";", "-", HYPHEN)
_NUMBER = re.compile(r"[-−–+<>≤≥~$€£]? ?\.?\d(?:[^()]{0,20}[\w%])? ?(?:\(.*\))?[*†‡]*")

_Cell = list[Line]


def order_by_row(lines: list[Line]) -> list[Line]:
    """The lines in order, but with each table's cells row by row."""
    ordered: list[Line] = []
    at = 0
    while at < len(lines):
        first, others = _find_columns(ordered, lines, at)
        if (
            first
            and _are_cells(first, others)
            and _is_table(rows := _group_rows(first + others), first)
        ):
            ordered[-len(first) :] = [line for row in rows for line in _join(row)]
            at += len(others)
        else:
            ordered.append(lines[at])
            at += 1
    return ordered


def _find_columns(before: list[Line], lines: list[Line], at: int) -> tuple[list[Line], list[Line]]:
    """If the text goes up and to the right here, the column that ends and the lines beside it."""
    line = lines[at]
    if not before or line.y - before[-1].y < line.size or line.left < before[-1].right:
        return [], []
    last, reach = before[-1], _ROW_GAP * line.size

    def is_beside(other: Line) -> bool:
        is_in_range = last.y - reach < other.y < line.y + 2 * reach
        return other.style.angle == last.style.angle and other.left > last.right and is_in_range

    if not (others := list(takewhile(is_beside, lines[at:]))):
        return [], []
    left, top = min(each.left for each in others), max(each.y for each in others)
    first = [last]
    for above in reversed(before[:-1]):
        is_over = 0 < above.y - first[-1].y < 2 * reach and above.y < top + 0.7 * above.size
        if not is_over or above.right > left:
            break
        first.append(above)
    # If something was drawn to its left just before, this is a cell in the middle of a row.
    for earlier in before[-len(first) - 1 : -len(first)]:
        if earlier.right < first[-1].left and earlier.y < first[-1].y + _LEVEL * earlier.size:
            return [], []
    return first[::-1], others


def _group_rows(lines: list[Line]) -> list[list[_Cell]]:
    """The cells of each row, from the left."""
    starts = [line.y for line in lines if not _may_continue(line)]
    cells: list[_Cell] = []
    for line in (part for whole in lines for part in whole.split_cells()):
        is_near = bool(cells) and 0 < cells[-1][-1].y - line.y < _WRAP * line.size
        if is_near and all(abs(y - line.y) > _LEVEL * line.size for y in starts):
            cells[-1].append(line)
        else:
            cells.append([line])
    rows: list[list[_Cell]] = []
    for cell in sorted(cells, key=lambda each: -each[0].y):
        if not rows or min(c[-1].y for c in rows[-1]) - cell[0].y > _LEVEL * cell[0].size:
            rows.append([])
        rows[-1].append(cell)
    return [sorted(row, key=lambda cell: cell[0].left) for row in rows]


def _may_continue(line: Line) -> bool:
    return line.text[:1].islower() or line.text.startswith(("(", "["))


def _are_cells(first: list[Line], others: list[Line]) -> bool:
    """Whether lines are single cells, and not prose or the rows of two tables side by side."""
    if len(first) < 2:
        return False
    for lines, limit in ((first, _MAX_LABEL), (others, _MAX_VALUE)):
        if median(line.right - line.left for line in lines) > limit * lines[0].size:
            return False
    rows = [sum(len(line.split_cells()) > 1 for line in part) for part in (first, others)]
    return not rows[0] and 4 * rows[1] <= len(others)


def _is_table(rows: list[list[_Cell]], first: list[Line]) -> bool:
    """Whether they are a table's rows, and not the lines of one row that wraps."""
    full = [row for row in rows if len(row) > 1]
    if len(full) < _MIN_ROWS or 2 * len(full) <= len(rows):
        return False
    numeric = sum(any(_NUMBER.fullmatch(cell[0].text) for cell in row[1:]) for row in full)
    if numeric > 1:
        return True
    # Words alone may be one row's cells, unless they are set wide apart or none of them runs on.
    is_spaced = median(a.y - b.y for a, b in pairwise(first)) >= _WRAP * first[0].size
    runs_on = any(cell[1:] or cell[0].text.endswith(_OPEN_ENDS) for row in rows for cell in row)
    is_full = 4 * len(first) >= 3 * len(rows) and sum(len(row) > 2 for row in full) >= _MIN_ROWS
    return is_full and (is_spaced or not runs_on)


def _join(row: list[_Cell]) -> Iterator[Line]:
    """A row as it would be had it been drawn whole: one line, unless a cell wraps."""
    lines = [line for cell in row for line in cell]
    if len(lines) > len(row):
        yield from lines
        return
    starts = [replace(line.words[0], before=" ", placed=True) for line in lines]
    parts = zip(starts, lines, strict=True)
    yield lines[0].part([word for start, line in parts for word in (start, *line.words[1:])])
