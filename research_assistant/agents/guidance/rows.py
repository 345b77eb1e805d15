"""Comparing a query's rows with another query's, and with a sentence about them."""

import csv
import re
from collections.abc import Collection

_CELL = re.compile(
    r"((?:(?<!\w)-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?)|[\u3400-\u9fff]|[^\W\d\u3400-\u9fff]+"
)
_WIDER = 3
"""How many times as many values a row may have, and still be the same row with more columns."""


def are_alike(one: str, other: str, columns: Collection[str]) -> bool:
    """Whether two results have the same rows, in any order. One may have more columns.

    Two lists may also each show other `columns` of the tables, beside those that they share.
    """
    headers = [set(_parse(each)[0]) for each in (one, other)]
    unshared = headers[0] ^ headers[1]
    is_list = len(_parse(one)) > 2 and all(name in columns for name in unshared)
    skipped = unshared if is_list and headers[0] & headers[1] else set()
    first, second = _read_rows(one, skipped), _read_rows(other, skipped)
    if len(first) != len(second):  # It may be a row for each group, against a column for each.
        if min(len(first), len(second)) != 1:
            return False
        first, second = [set().union(*first)], [set().union(*second)]
    return _is_within(first, second) or _is_within(second, first)


def is_rescaled(one: str, other: str) -> bool:
    """Whether one result has a number below 1, and the other has none."""
    cells = (_CELL.findall(each.partition("\n")[2]) for each in (one, other))
    return len({any(0 < abs(float(n)) < 1 for n in each if n) for each in cells}) > 1


def count_values(result: str) -> int:
    return len(set().union(*_read_rows(result)))


def count_mentioned(sentence: str, result: str) -> tuple[int, int]:
    """How many of several rows a sentence names, and how many it leaves out.

    It names a row by a word or number that no other row has.
    """
    rows, said = _read_rows(result), _read_values(sentence)
    distinct = (row.difference(*rows[:at], *rows[at + 1 :]) for at, row in enumerate(rows))
    named = [bool(values & said) for values in distinct if values and len(rows) > 1]
    return named.count(True), named.count(False)


def _is_within(narrow: list[set[str]], wide: list[set[str]]) -> bool:
    def fits(row: set[str], full: set[str]) -> bool:
        return row <= full and 0 < len(full) <= _WIDER * len(row)

    return all(any(fits(row, full) for full in wide) for row in narrow) and all(
        any(fits(row, full) for row in narrow) for full in wide
    )


def _parse(result: str) -> list[list[str]]:
    lines = csv.reader(result.casefold().splitlines(), delimiter="|", skipinitialspace=True)
    return [[cell.strip() for cell in line] for line in lines] or [[]]


def _read_rows(result: str, skipped: Collection[str] = ()) -> list[set[str]]:
    header, *rows = _parse(result)
    kept = [at for at, name in enumerate(header) if name not in skipped]
    return [_read_values(" ".join(c for at, c in enumerate(row) if at in kept)) for row in rows]


def _read_values(text: str) -> set[str]:
    """A text's words and numbers."""
    return {_round(each[1]) if each[1] else each[0] for each in _CELL.finditer(text.casefold())}


def _round(number: str) -> str:
    """Four significant figures of a fraction, and a share as its percentage."""
    value = float(number)
    scaled = value * 100 if abs(value) < 1 else value
    return f"{value:.0f}" if value.is_integer() else f"{scaled:.4g}"
