"""Writing CSV files in which a text stays a text when a spreadsheet opens them."""

import csv
import re
from collections.abc import Sequence
from typing import TextIO

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?")


def is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE.fullmatch(text)


def escape_formula(text: str) -> str:
    """The text, with an apostrophe first if a spreadsheet would run it as a formula."""
    return f"'{text}" if is_formula(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


class RowWriter:
    """A CSV writer that quotes a whole row if it has a semicolon or a tab.

    In many countries Excel splits at those, and runs what follows one if it is a formula.
    """

    def __init__(self, file: TextIO) -> None:
        self._plain, self._quoting = csv.writer(file), csv.writer(file, quoting=csv.QUOTE_ALL)

    def write(self, cells: Sequence[object]) -> None:
        texts = "".join([cell for cell in cells if isinstance(cell, str)])
        (self._quoting if ";" in texts or "\t" in texts else self._plain).writerow(cells)
