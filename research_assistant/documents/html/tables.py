"""Giving each row of an HTML table a cell for every column, whatever spans them."""

import re
from typing import Any

from research_assistant.documents.notation.markdown_tables import Merge, repeat_merged
from research_assistant.errors import DocumentError

MAX_SPANNED_CELLS = 1_000_000

_MOST_COLUMNS = 1000  # HTML's own limit.
_LONGEST_REPEAT = 1000


def expand_spans(tree: Any) -> None:
    budget = MAX_SPANNED_CELLS
    for table in reversed(tree.xpath("//table")):
        # A footer may be written above the body, but is shown below it.
        table.extend(table.findall("tfoot"))
        rows = table.xpath("tr|*[not(self::table)]/tr")
        if any(row.xpath("boolean(*[@rowspan or @colspan])") for row in rows):
            budget = _expand(rows, budget)


def _expand(rows: list[Any], budget: int) -> int:
    """Add the cells that spans cover, and return how many more may be added."""
    places: list[dict[int, Any]] = [{} for _ in rows]
    ends = {row.getparent(): n + 1 for n, row in enumerate(rows)}
    merges = []
    for top, row in enumerate(rows):
        left = 0
        for cell in row.xpath("td|th"):
            while left in places[top]:
                left += 1
            right = left + min(_pop_span(cell, "colspan") or 1, _MOST_COLUMNS)
            # A span stops at the end of its group of rows, and 0 means all the way there.
            bottom = min(top + (_pop_span(cell, "rowspan") or len(rows)), ends[row.getparent()])
            if (covered := (bottom - top) * (right - left) - 1) > 0:
                if (budget := budget - covered) < 0:
                    raise DocumentError(f"its merged cells cover over {MAX_SPANNED_CELLS:,} cells")
                merges.append(Merge(top, left, bottom, right))
            for n in range(top, bottom):
                places[n] |= dict.fromkeys(range(left, right))
            places[top][left], left = cell, right
    # Only real cells count towards the width, as `colspan="100"` often means "all columns".
    width = max((n + 1 for row in places for n, e in row.items() if e is not None), default=0)
    texts = [
        [_flatten_cell(row.get(n)) for n in range(min(max(row, default=0) + 1, width))]
        for row in places
    ]
    repeat_merged(texts, merges)
    for row, cells, line in zip(rows, places, texts, strict=True):
        tag = "td" if row.find("td") is not None else "th"
        for n, text in enumerate(line):
            if (cell := cells.get(n)) is None:
                cell = row.makeelement(tag)
                cell.text = text
            row.append(cell)
    return budget


def _pop_span(cell: Any, name: str) -> int:
    digits = re.match(r"\s*(\d{1,6})", cell.attrib.pop(name, ""))
    return int(digits[1]) if digits else 1


def _flatten_cell(cell: Any) -> str:
    """The text to repeat for a merged cell. A very long cell is page layout, so is not."""
    if cell is None:
        return ""
    for line_end in cell.iter("br", "p", "div", "li"):
        line_end.tail = f" {line_end.tail or ''}"
    text = " ".join(cell.text_content().split())
    return "(merged)" if len(text) > _LONGEST_REPEAT else text
