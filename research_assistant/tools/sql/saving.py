"""A query's result as a CSV file, and the call that reads it back with its types."""

import io
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any

from research_assistant.documents.csv_writing import RowWriter, escape_formula, is_formula
from research_assistant.tools.tables.calls import (
    PANDAS_MISSING,
    TEXT,
    Call,
    Code,
    Column,
    write_options,
)

_UNESCAPE = Code("""lambda text: text.removeprefix("'") if text else None""")
_NOT_READ_AS_TEXT = re.compile(
    r"\s*[-+]?(?:[\d.]+(?:e[-+]?\d+)?|inf(?:inity)?|true|false)\s*", re.I
)


class SavedRows:
    """A CSV file in memory, in which NULL is an empty cell.

    An apostrophe comes before a text that is blank, or that a spreadsheet would run.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.data = io.BytesIO()
        self._names = [escape_formula(name) for name in names]
        self._writer = RowWriter(
            io.TextIOWrapper(self.data, "utf-8", "replace", "", write_through=True)
        )
        self._writer.write(self._names)
        self._kinds: dict[int, set[str]] = defaultdict(set)

    def add(self, row: Sequence[Any]) -> None:
        cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in row]
        for at, cell in enumerate(cells):
            self._kinds[at].add(kind := _classify(cell))
            if kind in ("escaped", ""):
                cells[at] = f"'{cell}"
        self._writer.write(cells)

    def write_call(self) -> Call:
        columns = [_choose_reading(self._kinds[n]) for n in range(len(self._names))]
        return Call("pd.read_csv", write_options(self._names, columns, by_name=False))


def _classify(cell: object) -> str:
    """What pandas must be told of a cell. A text that it reads as missing is its own kind."""
    if isinstance(cell, str):
        if cell in PANDAS_MISSING:
            return cell
        if cell[0] == "'" or cell.isspace() or is_formula(cell):
            return "escaped"
        return "code" if _NOT_READ_AS_TEXT.fullmatch(cell) else "other"
    if isinstance(cell, int) or (isinstance(cell, Decimal) and cell.as_tuple().exponent == 0):
        size = abs(int(cell))
        return "integer" if size < 2**53 else "long" if size < 2**63 else "code"
    if isinstance(cell, date) and not getattr(cell, "tzinfo", None):
        return "date"
    return "gap" if cell is None else "other"


def _choose_reading(kinds: set[str]) -> Column:
    if kinds & {"escaped", ""}:
        return Column(converter=_UNESCAPE, texts=kinds & PANDAS_MISSING)
    if kinds - {"gap"} == {"date"}:
        return Column(date_format="ISO8601")
    if kinds - {"integer"} == {"long", "gap"}:
        return Column(dtype="Int64")
    return Column(dtype=TEXT if "code" in kinds else "", texts=kinds & PANDAS_MISSING)
