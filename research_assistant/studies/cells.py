"""One value of a table, as each saved format can hold it."""

import datetime
import json
import math
import re
from collections.abc import Mapping
from typing import Any

_EXCEL_CHARS = 32_767
_EXCEL_DIGITS = 15
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel reads _x0041_ as the letter A.
_EXCEL_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?")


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
    """Characters that a spreadsheet refuses are spelt out, as in `\\x1b`."""
    value = plain(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    text = "" if value is None else str(value)
    return _UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text)
