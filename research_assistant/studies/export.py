"""Saving rows as .xlsx, .csv or .jsonl files that hold every value safely."""

import csv
import datetime
import json
import math
import os
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from types import MappingProxyType
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.studies.rows import Rows, headings_of, native, plain

SUFFIXES = (".xlsx", ".csv", ".jsonl")
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384
_EXCEL_CHARS = 32_767
_EXCEL_DIGITS = 15
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel reads _x0041_ as the letter A.
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?")


def check_destination(
    path: str | os.PathLike[str], source: Path | None, also: tuple[str, ...] = ()
) -> Path:
    """The absolute path to save to, or the reason why results cannot go there."""
    target = Path(path).expanduser().absolute()
    if os.path.isdir(target):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise SettingsError(f"`{path}` is a folder. Name a file in it, such as `results.xlsx`.")
    if target.suffix.lower() not in SUFFIXES + also:
        raise SettingsError(
            f"Cannot save results as `{target.name}`: "
            f"end its name in one of {', '.join(SUFFIXES + also)}."
        )
    if source is not None and _same_file(target, source):
        raise SettingsError(
            f"`{path}` is the question file, which is never overwritten. "
            f"Save under another name, such as `{source.stem}_results{target.suffix}`."
        )
    return target


def _same_file(one: Path, other: Path) -> bool:
    with suppress(OSError):
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)


def write_atomically(path: Path, data: bytes) -> None:
    """Write aside and rename, so that a failure leaves any earlier file whole."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        with suppress(OSError):
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise SettingsError(
            f"Cannot write `{path}`: {error.strerror or error}. "
            "Close it if it is open in another program, such as Excel, or save it elsewhere."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def save_rows(
    rows: Rows,
    path: Path,
    more_sheets: Mapping[str, Rows] = MappingProxyType({}),
    marked: Collection[tuple[int, str]] = (),
) -> None:
    """Write in the format of the suffix. Only a workbook has room for `more_sheets`.

    It also colours the cells that are `marked`, by their row's position and their heading.
    """
    suffix = check_destination(path, None).suffix.lower()
    if suffix == ".xlsx":
        data = _workbook([("results", rows), *more_sheets.items()], marked)
    else:
        data = _csv(rows) if suffix == ".csv" else _jsonl(rows)
    write_atomically(path, data)


def _jsonl(rows: Rows) -> bytes:
    text = "".join(json.dumps(plain(r), ensure_ascii=False, allow_nan=False) + "\n" for r in rows)
    # Some readers end a line at these.
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    # Strict parsers refuse half a surrogate pair, even as an escape, so it is spelt out.
    halves = {code: f"\\\\u{code:04x}" for code in range(0xD800, 0xE000)}
    return text.translate(halves).encode()


def _csv(rows: Rows) -> bytes:
    headings, text = headings_of(rows), StringIO()
    # Excel splits at semicolons in many countries, and at the start of a cell looks for a formula.
    writer = csv.writer(text)
    quoting = csv.writer(text, quoting=csv.QUOTE_ALL)
    for values in [headings, *([row.get(name) for name in headings] for row in rows)]:
        cells = [csv_cell(value) for value in values]
        (quoting if any(";" in cell or "\t" in cell for cell in cells) else writer).writerow(cells)
    # Without the byte-order mark, Excel reads it in the computer's legacy encoding.
    return text.getvalue().encode("utf-8-sig")


def _workbook(sheets: Sequence[tuple[str, Rows]], marked: Collection[tuple[int, str]]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import PatternFill

    grids = [(name, _grid(rows)) for name, rows in sheets]
    book = Workbook(write_only=True)
    for name, grid in grids:
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        headings = list(grid[0]) if grid else []
        for position, values in enumerate(grid, -1):
            for index, value in enumerate(values):
                # openpyxl takes these for formulas and error codes.
                if isinstance(value, str) and value.startswith(("=", "#")):
                    values[index] = WriteOnlyCell(sheet, value)
                    values[index].data_type = "s"
                if grid is grids[0][1] and (position, headings[index]) in marked:
                    cell = values[index]
                    values[index] = cell if cell is not value else WriteOnlyCell(sheet, value)
                    values[index].fill = PatternFill("solid", fgColor="FFE3A8")
            sheet.append(values)
    data = BytesIO()
    book.save(data)
    return data.getvalue()


def _grid(rows: Rows) -> list[list[Any]]:
    """The header and rows. Text too long for a cell goes on in the columns to its right."""
    columns: list[list[Any]] = []
    for name in headings_of(rows):
        parts = [excel_cells(value) for value in (str(name), *(row.get(name) for row in rows))]
        for n in range(max(map(len, parts))):
            column = [each[n] if n < len(each) else None for each in parts]
            column[0] = column[0] or (excel_cells(f"{name} (part {n + 1})")[0] if n else None)
            columns.append(column)
    if len(rows) >= _EXCEL_ROWS or len(columns) > _EXCEL_COLUMNS:
        raise SettingsError("The results are too many for an Excel sheet. Save as .csv or .jsonl.")
    return [list(row) for row in zip(*columns, strict=True)]


def csv_cell(value: Any) -> str:
    """Text, behind an apostrophe if a spreadsheet would run it."""
    text = _text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def unguarded(text: str) -> str:
    """What `csv_cell` was given."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def excel_cells(value: Any) -> list[Any]:
    """One cell, or several for a text that is too long for one."""
    value = native(value)
    if value is None or _fits_excel(value):
        return [value]
    text = _text(value)
    # Excel counts an emoji as two characters, and openpyxl cuts text after it is escaped.
    size = _EXCEL_CHARS
    if len(text) > size // 2 and max(text) > "\uffff":
        size //= 2
    if _EXCEL_ESCAPE.search(text):
        size //= 2
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    return [_EXCEL_ESCAPE.sub("_x005F_", piece) for piece in pieces] or [None]


def _fits_excel(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**_EXCEL_DIGITS
    if isinstance(value, datetime.date):
        return value.year > 1900 and getattr(value, "tzinfo", None) is None
    return isinstance(value, float) and math.isfinite(value)


def _text(value: Any) -> str:
    """A value as text. Characters that a spreadsheet refuses are spelt out, as in `\\x1b`."""
    value = plain(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    return UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text)
