"""The numbers of list items and headings, which a document shows but does not store."""

import re
from collections.abc import Mapping
from typing import NamedTuple

BULLET = "-"

_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40,
    "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip
_LARGEST_IN_LETTERS = 3999


class Level(NamedTuple):
    """How the items at one depth of a list are numbered."""

    template: str = BULLET
    """The label, with `%1` for the number at depth 1, and so on."""
    first: str = "1"
    """How the number one is written: `1`, `01`, `a`, `A`, `i`, `I`, or not at all."""
    start: int = 1
    restarts_after: int | None = None
    """The deepest level whose items restart this one, if not the level just above."""


class Counter:
    """The numbers that one list has reached."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}

    def restart(self, depth: int, start: int) -> None:
        self._numbers[depth] = start - 1

    def label_item(self, levels: Mapping[int, Level], depth: int) -> str:
        """Count an item at a depth, which is 1 at the top, and return its label."""

        def get_level(at: int) -> Level:
            return levels.get(at, Level())

        for at in list(self._numbers):
            limit = get_level(at).restarts_after
            if at > depth and (limit is None or depth <= limit):
                del self._numbers[at]
        for at in range(1, depth):
            self._numbers.setdefault(at, get_level(at).start)
        self._numbers[depth] = self._numbers.get(depth, get_level(depth).start - 1) + 1

        def write(found: re.Match[str]) -> str:
            level = get_level(at := int(found[1]))
            return _write_number(self._numbers.get(at, level.start), level.first)

        return re.sub(r"%(10|\d)", write, get_level(depth).template).strip()


def _write_number(number: int, first: str) -> str:
    if first.lower() not in ("a", "i") or not 0 < number <= _LARGEST_IN_LETTERS:
        return str(number).zfill(2 if first == "01" else 1) if first else ""
    if first.lower() == "a":
        rounds, letter = divmod(number - 1, 26)
        return chr(ord(first) + letter) * (rounds + 1)
    text = ""
    for letters, value in _ROMAN.items():
        times, number = divmod(number, value)
        text += letters * times
    return text.upper() if first.isupper() else text
