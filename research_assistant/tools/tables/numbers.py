"""Numbers as tables spell them: with a decimal point or comma, thousands marks and a unit."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from itertools import filterfalse

_SPACERS = " \u00a0\u202f\u2009'’"
_WITH_UNIT = re.compile(
    r"[-−]?([$€£¥₹]) ?\d[\d.,]*|[-−]?\d[\d.,]*(?:\s?([%$€£°])|\s([^\s\d]\S{0,9}))"
)


def _compile_number(point: str, grouped: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{grouped}|(?:[{_SPACERS}]\d{{3}})+)"
    number = rf"(?:(?:{whole})(?:{point}\d+)?|{point}\d+)(?:e[-+−]?\d+)?|inf(?:inity)?"
    return re.compile(rf"\s*[-+−]?(?:{number})\s*", re.IGNORECASE)


_NUMBERS = {
    ".": _compile_number(r"\.", r"(?:,\d{2,3})*,\d{3}"),
    ",": _compile_number(",", r"(?:\.\d{3})+"),
}


@dataclass(frozen=True)
class Numbers:
    """The numbers among a column's distinct texts."""

    cells: list[str]
    """The numbers, without their unit."""
    others: list[str]
    points: tuple[str, ...]
    """The decimal marks that suit them: both for 850, and for 1.200."""
    unit: str
    characters: frozenset[str]

    @property
    def is_ambiguous(self) -> bool:
        return len(self.points) > 1 and not self.characters.isdisjoint(".,")

    def list_replacements(self, point: str) -> dict[str, str]:
        """The replacements, in order, that spell them as Python does."""
        changes = dict.fromkeys(".,".replace(point, "") + _SPACERS, "") | {"−": "-"}
        changes |= {",": "."} if point == "," else {}
        digits = sorted(each for each in self.characters if each.isdecimal() and each > "9")
        changes |= {each: str(unicodedata.decimal(each)) for each in digits}
        needed = {old: new for old, new in changes.items() if old in self.characters}
        return {self.unit: "", **needed} if self.unit else needed


def find_numbers(texts: Collection[str]) -> Numbers:
    """Split texts into numbers and others, by the decimal mark that suits the most."""
    unit = _find_unit(texts)
    cells = [text.replace(unit, "") for text in texts] if unit else texts
    misfits = {point: list(filterfalse(_NUMBERS[point].fullmatch, cells)) for point in _NUMBERS}
    if unit and all(misfits.values()):
        return Numbers([], list(texts), tuple(_NUMBERS), "", frozenset())
    others = min(misfits.values(), key=len)
    points = tuple(point for point in _NUMBERS if misfits[point] == others)
    left_out = set(others)
    numbers = [cell.strip(" ") for cell in cells if cell not in left_out]
    return Numbers(numbers, others, points, unit, frozenset("".join(numbers)))


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBERS.values())


def parse_number(text: str, point: str) -> float | None:
    """A cell's number, whatever unit or thousands marks it has; None if it has none."""
    if found := _WITH_UNIT.fullmatch(text.strip()):
        text = text.replace(found[found.lastindex or 0], "")
    if not _NUMBERS[point].fullmatch(text):
        return None
    return float(re.sub(rf"[^\w{point}+-]", "", text.replace("−", "-")).replace(",", "."))


def _find_unit(texts: Collection[str]) -> str:
    """The unit or currency, if every text has the same one."""
    units = set()
    for text in texts:
        if not (found := _WITH_UNIT.fullmatch(text.strip())):
            return ""
        units.add(found[found.lastindex or 0])
    return units.pop() if len(units) == 1 else ""
