"""The formats, errors and merged cells of an .xls workbook, which calamine does not give."""

from collections.abc import Callable, Iterator
from functools import cache
from io import StringIO
from itertools import pairwise
from typing import Any

from research_assistant.documents.excel.cells import Layout, Look, make_font_style
from research_assistant.documents.notation.markdown_tables import Merge
from research_assistant.documents.notation.marks import Run, Shift, Style

_SHIFTS: dict[int, Shift] = {1: "^", 2: "_"}


def open_xls_layouts(data: bytes) -> Callable[[str], Layout]:
    """A function from a sheet's name to its layout."""
    import xlrd

    @cache
    def open_workbook() -> Any:
        return xlrd.open_workbook(
            file_contents=data,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=StringIO(),
        )

    def read_layout(name: str) -> Layout:
        try:
            sheet = open_workbook().sheet_by_name(name)
        except Exception:  # xlrd is stricter than calamine, which has read the values.
            return Layout(note="Cell formats could not be read, so 50% may show as 0.5.")
        open_workbook().unload_sheet(name)
        ranges = sheet.merged_cells
        merges = [Merge(top, left, bottom, right) for top, bottom, left, right in ranges]
        lines = [*sheet.rowinfo_map.values(), *sheet.colinfo_map.values()]
        hides = bool(sheet.visibility) or any(each.hidden for each in lines)
        return Layout(_read_looks(open_workbook(), sheet), merges, hides)

    return read_layout


def _read_looks(book: Any, sheet: Any) -> Iterator[tuple[int, int, Look]]:
    import xlrd

    styles = [_read_font(font) for font in book.font_list]
    codes = {key: each.format_str or "General" for key, each in book.format_map.items()}
    looks = [
        Look(codes.get(xf.format_key, "General"), styles[xf.font_index]) for xf in book.xf_list
    ]
    matters = [look.is_meaningful for look in looks]
    for row in range(sheet.nrows):
        for column, kind in enumerate(sheet.row_types(row)):
            if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                continue
            index, value = sheet.cell_xf_index(row, column), sheet.cell_value(row, column)
            if kind == xlrd.XL_CELL_ERROR:
                yield row, column, Look(runs=[Run(xlrd.error_text_from_code.get(value, "#N/A"))])
            elif changes := sheet.rich_text_runlist_map.get((row, column)):
                starts = [(0, looks[index].style), *((at, styles[font]) for at, font in changes)]
                spans = pairwise([*starts, (len(value), Style())])
                runs = [Run(value[start:end], style) for (start, style), (end, _) in spans]
                yield row, column, Look(runs=runs)
            elif matters[index]:
                yield row, column, looks[index]


def _read_font(font: Any) -> Style:
    return make_font_style(font.name, _SHIFTS.get(font.escapement, ""), bool(font.struck_out))
