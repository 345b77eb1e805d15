"""The values that an Excel workbook stores, and the types for how a sheet shows them."""

import datetime
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Table
from research_assistant.documents.notation.markdown_tables import Merge
from research_assistant.documents.notation.marks import PLAIN, Run, Shift, Style
from research_assistant.documents.notation.number_formats import format_plain, is_meaningful
from research_assistant.documents.notation.symbol_fonts import is_symbolic
from research_assistant.documents.office import ENCRYPTED, ZIP_SIGNATURE
from research_assistant.errors import DocumentError

MAX_CELLS = 20_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]+)(\d+)"[^<>]*(?<!/)>(?!</)')
_UNCOMPUTED = re.compile(
    rb'<c (r="\w+")(?![^<>]*t="str")[^<>]*><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_sheets(data: bytes) -> tuple[Table, ...]:
    return tuple(
        Table(name, tuple(tuple(map(format_value, row)) for row in grid))
        for name, grid in read_grids(data)
    )


def read_grids(data: bytes) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each worksheet's name and values, from cell A1."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum

    if data.startswith(ZIP_SIGNATURE):
        data = _prepare_xlsx(data)
    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError as error:
        raise DocumentError(ENCRYPTED) from error
    for name in [s.name for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]:
        yield name, workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)


def _prepare_xlsx(data: bytes) -> bytes:
    """Rewrite errors and uncomputed formulas as text, as calamine would read them as empty."""
    changed, cells = {}, 0
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if "xl/workbook.bin" in archive.namelist():
            raise DocumentError("it is a binary workbook; save it as .xlsx")
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                xml = archive.read(name)
                cells += _count_cells(xml)
                shown = re.sub(rb'(<c [^<>]*)t="e"', rb'\1t="str"', xml) if b't="e"' in xml else xml
                if b"<f>" in xml:
                    shown = _UNCOMPUTED.sub(rb'<c \1 t="str"><v>=\2</v></c>', shown)
                if shown != xml:
                    changed[name] = shown
        if cells > MAX_CELLS:
            raise DocumentError(
                f"its sheets span more than the limit of {MAX_CELLS:,} cells; "
                "delete any stray far-off cells, or save it as CSV"
            )
        if not changed:
            return data
        copy = BytesIO()
        with zipfile.ZipFile(copy, "w") as target:
            for name in dict.fromkeys(archive.namelist()):
                target.writestr(name, changed.get(name) or archive.read(name))
    return copy.getvalue()


def _count_cells(xml: bytes) -> int:
    """How many cells a sheet spans. calamine allocates them all, and aborts if it cannot."""
    letters, height = {b""}, 0
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        height = max(height, int(cell[2]))
    return height * max(map(parse_column, letters))


@lru_cache(maxsize=1024)
def parse_column(letters: bytes) -> int:
    """1 for column A, and 27 for AA."""
    return reduce(lambda n, letter: n * 26 + letter - 64, letters, 0)


def format_value(value: object) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float):
        return format_plain(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


@dataclass(frozen=True)
class Look:
    """How a cell is shown."""

    number_format: str = "General"
    style: Style = PLAIN
    runs: Sequence[Run] = ()
    """Text to show in place of the value: text in several styles, or a formula with no result."""

    @property
    def is_meaningful(self) -> bool:
        """Whether the formatting changes what the value means."""
        return bool(self.runs) or self.style != PLAIN or is_meaningful(self.number_format)


@dataclass(frozen=True)
class Layout:
    """A sheet's merged cells, and the position and look of each cell with meaningful formatting."""

    looks: Iterable[tuple[int, int, Look]] = ()
    merges: Sequence[Merge] = ()
    hides: bool = False
    """Whether the sheet is hidden, or has hidden rows or columns."""
    note: str = ""


def make_font_style(name: str, shift: Shift, struck: bool) -> Style:
    """A font's style, which is `PLAIN` for any ordinary font."""
    return Style(shift, struck, font=name if is_symbolic(name) else "")
