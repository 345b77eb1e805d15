"""The reader of Excel workbooks: every sheet as CSV, with values as their formats show them."""

import csv
from collections.abc import Callable, Iterable
from io import StringIO
from typing import Any

from research_assistant.documents.delimited import find_outline
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.excel.cells import Layout, Look, format_value, read_grids
from research_assistant.documents.excel.xls import open_xls_layouts
from research_assistant.documents.excel.xlsx import XlsxWorkbook
from research_assistant.documents.notation.markdown_tables import repeat_merged
from research_assistant.documents.notation.marks import PLAIN, Run, render_runs
from research_assistant.documents.notation.number_formats import format_number, format_text
from research_assistant.documents.notation.symbol_fonts import decode_symbols
from research_assistant.documents.office import ZIP_SIGNATURE

MERGED_NOTE = "A merged cell is repeated in each cell that it covers."


def read_excel(content: Content) -> Document:
    data = content.data
    read_layout = open_layouts(data)
    pages, notes = [], []
    for name, rows in read_grids(data):
        layout = read_layout(name)
        _format_cells(rows, layout)
        notes += [layout.note, MERGED_NOTE if repeat_merged(rows, layout.merges) else ""]
        notes.append("Hidden sheets, rows and columns are included." if layout.hides else "")
        pages.append(make_sheet_page(name, rows))
    return Document("", tuple(pages), " ".join(filter(None, dict.fromkeys(notes))))


def open_layouts(data: bytes) -> Callable[[str], Layout]:
    """A function from a sheet's name to its layout."""
    is_xlsx = data.startswith(ZIP_SIGNATURE)
    return XlsxWorkbook(data).read_layout if is_xlsx else open_xls_layouts(data)


def make_sheet_page(name: str, rows: Iterable[list[str]]) -> Page:
    heading = f"Sheet: {name}\n"
    body = StringIO()
    filled = ([cell.replace("\r", "") for cell in row] for row in rows if any(row))
    csv.writer(body, lineterminator="\n").writerows(filled)
    text = decode_symbols(heading + (body.getvalue() or "(empty)\n"), "")
    return Page(None, text, find_outline(text, ",", name, len(heading)))


def _format_cells(rows: list[list[Any]], layout: Layout) -> None:
    """Turn the values into text, in place, as a second copy of a large sheet is costly."""
    for row, column, look in layout.looks:
        if look.runs:
            # calamine leaves out an edge of the sheet that has only formulas with no result.
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = _format_cell(rows[row][column], look)
    width = max(map(len, rows), default=0)
    for values in rows:
        values[:] = [*map(format_value, values), *[""] * (width - len(values))]


def _format_cell(value: object, look: Look) -> str:
    if look.runs:
        return render_runs(look.runs)
    if isinstance(value, int | float) and not isinstance(value, bool):
        text = format_number(value, look.number_format)
    elif isinstance(value, str) and value:
        text = format_text(value, look.number_format)
    else:
        text = format_value(value)
    return text if look.style == PLAIN else render_runs([Run(text, look.style)])
