"""Saving rows as .xlsx, .csv, .jsonl or .parquet files that hold every value safely."""

import datetime
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from research_assistant.documents.csv_writing import RowWriter, escape_formula
from research_assistant.errors import SettingsError
from research_assistant.studies.parquet import encode_parquet
from research_assistant.studies.rows import Rows, list_headings, to_native, to_plain
from research_assistant.studies.writing import check_format, write_atomically

SUFFIXES = (".xlsx", ".csv", ".jsonl", ".parquet")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384
_EXCEL_CHARS = 32_767
_EXCEL_DIGITS = 15
_NARROWEST, _WIDEST = 8, 60
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel reads _x0041_ as the letter A.
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def check_destination(
    path: str | os.PathLike[str], source: Path | None, also: tuple[str, ...] = ()
) -> Path:
    """Return the absolute path to save to, or raise if results cannot be saved there."""
    if os.path.isdir(Path(path).expanduser()):  # noqa: PTH112 - is_dir raises on a long name
        raise SettingsError(f"`{path}` is a folder. Name a file in it, such as `results.xlsx`.")
    target = check_format(path, "results", SUFFIXES + also)
    if source is not None and _is_same_file(target, source):
        raise SettingsError(
            f"`{path}` is the question file, which is never overwritten. "
            f"Save under another name, such as `{source.stem}_results{target.suffix}`."
        )
    return target


def _is_same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def save_rows(
    rows: Rows,
    path: Path,
    more_sheets: Mapping[str, Rows] | None = None,
    fills: Mapping[tuple[int, str], str] | None = None,
) -> None:
    """Write the rows in the format that the suffix names.

    A workbook also gets `more_sheets`, and `fills`: an RGB colour by (row position, heading).
    """
    suffix = check_destination(path, None).suffix.lower()
    if suffix == ".xlsx":
        data = _encode_xlsx([("results", rows), *(more_sheets or {}).items()], fills or {})
    elif suffix == ".parquet":
        data = encode_parquet(rows)
    else:
        data = _encode_csv(rows) if suffix == ".csv" else _encode_jsonl(rows)
    write_atomically(path, data)


def _encode_jsonl(rows: Rows) -> bytes:
    text = "".join(
        json.dumps(to_plain(r), ensure_ascii=False, allow_nan=False) + "\n" for r in rows
    )
    # Some readers take these characters for line ends, so they are escaped.
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    # Strict parsers refuse half a surrogate pair, even as an escape, so it is spelt out.
    halves = {code: f"\\\\u{code:04x}" for code in range(0xD800, 0xE000)}
    return text.translate(halves).encode()


def _encode_csv(rows: Rows) -> bytes:
    headings, text = list_headings(rows), StringIO()
    writer = RowWriter(text)
    for values in [headings, *([row.get(name) for name in headings] for row in rows)]:
        writer.write([escape_formula(format_text(value)) for value in values])
    # Without the byte-order mark, Excel reads it in the computer's legacy encoding.
    return text.getvalue().encode("utf-8-sig")


def _encode_xlsx(sheets: Sequence[tuple[str, Rows]], fills: Mapping[tuple[int, str], str]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import PatternFill
    from openpyxl.utils import get_column_letter

    grids = [(name, _make_grid(rows)) for name, rows in sheets]
    book = Workbook(write_only=True)
    for name, grid in grids:
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        headings = list(grid[0]) if grid else []
        for number, column in enumerate(zip(*grid, strict=True), 1):
            sheet.column_dimensions[get_column_letter(number)].width = _choose_width(column)
        for position, values in enumerate(grid, -1):
            for index, value in enumerate(values):
                # openpyxl would take such a text for a formula or an error code.
                is_risky = isinstance(value, str) and value.startswith(("=", "#"))
                fill = grid is grids[0][1] and fills.get((position, headings[index]))
                if is_risky or fill:
                    values[index] = WriteOnlyCell(sheet, value)
                if is_risky:
                    values[index].data_type = "s"
                if fill:
                    values[index].fill = PatternFill("solid", fgColor=fill)
            sheet.append(values)
    data = BytesIO()
    book.save(data)
    return data.getvalue()


def _choose_width(column: Sequence[Any]) -> int:
    """A width that shows the column's values, in characters. Excel rounds a fraction to fit."""
    texts = (f"{each:.6g}" if isinstance(each, float) else str(each or "") for each in column)
    return min(max(_NARROWEST, *(cell_len(text[:_WIDEST]) + 2 for text in texts)), _WIDEST)


def _make_grid(rows: Rows) -> list[list[Any]]:
    """The header and rows. Text too long for a cell goes on in the columns to its right."""
    columns: list[list[Any]] = []
    for name in list_headings(rows):
        parts = [_to_excel_cells(value) for value in (str(name), *(row.get(name) for row in rows))]
        for n in range(max(map(len, parts))):
            column = [each[n] if n < len(each) else None for each in parts]
            column[0] = column[0] or (_to_excel_cells(f"{name} (part {n + 1})")[0] if n else None)
            columns.append(column)
    if len(rows) >= _EXCEL_ROWS or len(columns) > _EXCEL_COLUMNS:
        raise SettingsError("The results are too many for an Excel sheet. Save as .csv or .jsonl.")
    return [list(row) for row in zip(*columns, strict=True)]


def _to_excel_cells(value: Any) -> list[Any]:
    """One cell, or several for a text that is too long for one."""
    value = to_native(value)
    if value is None or _can_excel_hold(value):
        return [value]
    text = format_text(value)
    # Pieces are halved where Excel counts an emoji as two characters, or escaping makes them grow.
    size = _EXCEL_CHARS
    if len(text) > size // 2 and max(text) > "\uffff":
        size //= 2
    if _EXCEL_ESCAPE.search(text):
        size //= 2
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    return [_EXCEL_ESCAPE.sub("_x005F_", piece) for piece in pieces] or [None]


def _can_excel_hold(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**_EXCEL_DIGITS
    if isinstance(value, datetime.date):
        return value.year > 1900 and getattr(value, "tzinfo", None) is None
    return isinstance(value, float) and math.isfinite(value)


def format_text(value: Any) -> str:
    """A value as text. Characters that a spreadsheet refuses are spelt out, as in `\\x1b`."""
    value = to_plain(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    return UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text)
