"""Results as rows, and rows as .xlsx, .csv or .jsonl files that hold every value safely."""

import csv
import datetime
import json
import math
import os
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from io import BytesIO, StringIO
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from research_assistant.errors import SettingsError
from research_assistant.results import Answer, Source, page_suffix

if TYPE_CHECKING:
    import pandas as pd

Rows = Sequence[Mapping[Any, Any]]
SUFFIXES = (".xlsx", ".csv", ".jsonl")
RENAMED = "_original"
"""Added to a heading of the user's that one of ours would overwrite."""

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384
_EXCEL_CHARS = 32_767
_EXCEL_DIGITS = 15
UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel reads _x0041_ as the letter A.
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?")


def answer_columns(answer: Answer) -> dict[str, Any]:
    """What a saved row says about one answer."""
    usage, checks = answer.usage, answer.checks
    unsupported = [check.text for check in checks if not check.supported]
    return {
        "answer": answer.text,
        "status": answer.status,
        "error": answer.error,
        "sources": "\n".join(map(_cited, answer.sources)),
        "supported": (len(checks) - len(unsupported)) / len(checks) if checks else None,
        "unsupported": "\n".join(" ".join(text.split()) for text in unsupported),
        "steps": len(answer.steps),
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "tokens": usage.input_tokens + usage.output_tokens,
        "cost": usage.cost,
        "seconds": round(answer.seconds, 3),
        "style": answer.style,
        "model": answer.model,
    }


def value_columns(answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """For each typed answer, its `value` and, of an object, each field in a column of its own."""
    values = [as_fields(answer.value) for answer in answers]
    fields = headings_of([value for value in values if isinstance(value, dict)])
    taken = {"value", "arm", "repeat", "correct", "score", "failure", *ANSWER_COLUMNS}
    names = {field: f"value.{field}" if field in taken else str(field) for field in fields}
    return [
        {"value": value}
        | {name: value.get(key) if isinstance(value, dict) else None for key, name in names.items()}
        for value in values
    ]


def as_fields(value: Any) -> Any:
    """A typed value with a dict in the place of each model, as a table holds it."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list):
        return list(map(as_fields, value))
    if isinstance(value, BaseModel) or (is_dataclass(value) and not isinstance(value, type)):
        return {name: as_fields(item) for name, item in vars(value).items()}
    return value


def typed_frame(rows: Rows, typed: Collection[str]) -> "pd.DataFrame":
    """The rows as a DataFrame, in which a gap does not turn a `typed` column's 3 into 3.0."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    for name in typed:
        values = [row[name] for row in rows]
        kinds = {type(value) for value in values} - {type(None)}
        if kinds in ({int}, {bool}):
            with suppress(OverflowError, TypeError):
                frame[name] = pd.array(values, "Int64" if kinds == {int} else "boolean")
    return frame


def _cited(source: Source) -> str:
    number = f"[{source.number}] " if source.number else ""
    return f"{number}{source.locator}{page_suffix(source)}"


ANSWER_COLUMNS = tuple(answer_columns(Answer(question="", text="", status="answered")))


def merged_row(own: Mapping[Any, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns, then ours. Theirs is renamed where both have a name."""
    row = {}
    for heading, value in own.items():
        name = heading
        while name in ours or (name != heading and (name in own or name in row)):
            name += RENAMED
        row[name] = value
    return {**row, **ours}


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


def headings_of(rows: Collection[Mapping[Any, Any]]) -> list[Any]:
    """Every heading, in the order in which they first appear."""
    return list(dict.fromkeys(heading for row in rows for heading in row))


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


def native(value: Any) -> Any:
    """Python's own type for one of NumPy's, and None for every kind of missing value."""
    if isinstance(value, str):
        return str(value)
    kind = type(value)
    if kind.__module__ == "numpy":
        if kind.__name__ in ("datetime64", "timedelta64"):
            return None if str(value) == "NaT" else str(value)
        # By way of its text, a 32-bit 0.1 does not become 0.10000000149.
        value = float(str(value)) if kind.__name__.startswith("float") else value.tolist()
    if kind.__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    return value


def plain(value: Any) -> Any:
    """The value as strict JSON can hold it."""
    value = native(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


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
