"""Tables as Markdown, with a merged cell's text in each row and column that it covers."""

from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import takewhile
from typing import NamedTuple

from research_assistant.errors import DocumentError

MAX_REPEATED_CHARS = 50_000_000


class Merge(NamedTuple):
    """A merged cell: its first row and column, counted from 0, and those just past it."""

    top: int
    left: int
    bottom: int
    right: int


class Joins(Enum):
    """A position in a table that is merged into the cell to its left or above it."""

    LEFT = "left"
    ABOVE = "above"


def write_table(rows: Iterable[Iterable[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    if cells:
        cells[0] += [""] * (max(map(len, cells)) - len(cells[0]))
        cells.insert(1, ["---"] * len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def write_merged(places: Sequence[Sequence[str | Joins]]) -> str:
    """Write a Markdown table, repeating each merged cell's text at its `Joins` positions."""
    rows = [[each.strip() if isinstance(each, str) else "" for each in row] for row in places]
    merges = []
    for top, row in enumerate(places):
        for left in (n for n, text in enumerate(rows[top]) if text):
            beside = (row[n] for n in range(left + 1, len(row)))
            below = (places[n][left : left + 1] for n in range(top + 1, len(places)))
            width = 1 + len(list(takewhile(lambda each: each is Joins.LEFT, beside)))
            height = 1 + len(list(takewhile(lambda each: Joins.ABOVE in each, below)))
            if width * height > 1:
                merges.append(Merge(top, left, top + height, left + width))
    repeat_merged(rows, merges)
    return write_table(rows)


def repeat_merged(rows: list[list[str]], merges: Sequence[Merge]) -> bool:
    """Repeat merged cells in place, and return whether any was repeated.

    A title across the table is not repeated, and nor is anything into an otherwise empty row or
    column, which is only there for layout.
    """
    if not merges:
        return False
    columns = {n for row in rows for n, text in enumerate(row) if text}
    filled = [len(row) - row.count("") for row in rows]
    first, last = min(columns, default=0), max(columns, default=0)
    budget, repeated = MAX_REPEATED_CHARS, False
    for top, left, bottom, right in merges:
        if top >= len(rows) or left >= len(rows[top]) or not (text := rows[top][left]):
            continue
        right = left + 1 if filled[top] == 1 and left == first else min(right, last + 1)
        bottom = min(bottom, len(rows))
        budget -= (bottom - top) * (right - left) * len(text)
        if budget < 0:
            raise DocumentError("its merged cells cover too much to repeat; unmerge the largest")
        for n in range(top, bottom):
            row = rows[n]
            row += [""] * (right - len(row))
            for column in range(left, right):
                if filled[n] and column in columns:
                    repeated = repeated or (n, column) != (top, left)
                    row[column] = text
    return repeated
