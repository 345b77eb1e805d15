"""The reader of Excel workbooks: every sheet as CSV, with values as their formats show them."""

import csv
from collections.abc import Iterable
from io import StringIO
from typing import Any

from research_assistant.documents.delimited import outline
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.excel.appearance import Layout, Look
from research_assistant.documents.excel.stored_values import grids, value_text
from research_assistant.documents.excel.xls import xls_layouts
from research_assistant.documents.excel.xlsx import xlsx_layouts
from research_assistant.documents.notation.markdown_tables import spread
from research_assistant.documents.notation.marks import PLAIN, Run, written
from research_assistant.documents.notation.number_formats import formatted, formatted_text
from research_assistant.documents.notation.symbol_fonts import spelt
from research_assistant.documents.office import ZIP_SIGNATURE

MERGED_NOTE = "A merged cell is repeated in each cell that it covers."


def read_excel(content: Content) -> Document:
    layouts = (xlsx_layouts if content.data.startswith(ZIP_SIGNATURE) else xls_layouts)(
        content.data
    )
    pages, notes = [], []
    for name, rows in grids(content.data):
        layout = layouts(name)
        _show(rows, layout)
        notes += [layout.note, MERGED_NOTE if spread(rows, layout.merges) else ""]
        notes.append("Hidden sheets, rows and columns are included." if layout.hides else "")
        pages.append(sheet_page(name, rows))
    return Document("", tuple(pages), " ".join(filter(None, dict.fromkeys(notes))))


def sheet_page(name: str, rows: Iterable[list[str]]) -> Page:
    heading = f"Sheet: {name}\n"
    body = StringIO()
    filled = ([cell.replace("\r", "") for cell in row] for row in rows if any(row))
    csv.writer(body, lineterminator="\n").writerows(filled)
    text = spelt(heading + (body.getvalue() or "(empty)\n"), "")
    return Page(None, text, outline(text, ",", name, len(heading)))


def _show(rows: list[list[Any]], layout: Layout) -> None:
    """Turn the values into text, in place, as a second copy of a large sheet is costly."""
    for row, column, look in layout.looks:
        if look.runs:
            # calamine leaves out an edge of the sheet that has only formulas with no result.
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = _cell(rows[row][column], look)
    width = max(map(len, rows), default=0)
    for values in rows:
        values[:] = [*map(value_text, values), *[""] * (width - len(values))]


def _cell(value: object, look: Look) -> str:
    if look.runs:
        return written(look.runs)
    if isinstance(value, int | float) and not isinstance(value, bool):
        text = formatted(value, look.number_format)
    elif isinstance(value, str) and value:
        text = formatted_text(value, look.number_format)
    else:
        text = value_text(value)
    return text if look.style == PLAIN else written([Run(text, look.style)])
