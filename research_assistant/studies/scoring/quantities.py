"""Rewriting an answer's fractions and units, so that its numbers compare with the expected one."""

import re
from decimal import Decimal

from research_assistant.evidence.numerals import find_numerals
from research_assistant.evidence.units import Unit, converted, is_unit, unit_at

_FRACTION = re.compile(
    r"(?<![\w./])(?:(\d{1,3}) (?=\d{1,2}[/⁄]\d))?(\d{1,3}) ?[/⁄] ?(\d{1,4})(?![\w/]|\.\d)"
    r"|()\\[dt]?frac\{(\d{1,9})\}\{(\d{1,9})\}"
)


def with_decimals(text: str) -> str:
    """The text with 0.75 in place of 3/4."""

    def decimal(fraction: re.Match[str]) -> str:
        whole, above, below = (
            int(n or 0) for n in (fraction.groups()[3 * (not fraction[2]) :][:3])
        )
        if not below:
            return fraction[0]
        return f"{(whole + round(Decimal(above) / below, 12)).normalize():f}"

    return _FRACTION.sub(decimal, text)


def quantity_of(expected: str) -> tuple[str, Unit] | None:
    """The number and the unit, if that is all that the expected answer is."""
    numerals = find_numerals(expected)
    if len(numerals) != 1 or numerals[0].in_name:
        return None
    start, end = numerals[0].start, numerals[0].end
    unit, after = unit_at(expected, start, end)
    alone = len(expected[:start].strip()) <= 3 * bool(unit.currency) and not expected[after:].strip(
        " ."
    )
    return (expected[start:end], unit) if alone and (unit.currency or is_unit(unit.word)) else None


def in_unit(text: str, wanted: Unit, as_written: str) -> str:
    """The text with each quantity in the unit wanted, and without those that cannot be."""
    for numeral in reversed(find_numerals(text, words=True)[:200]):
        unit, end = unit_at(text, numeral.start, numeral.end)
        if not (unit.currency if wanted.currency else is_unit(unit.word)):
            continue
        value = converted(numeral.value, unit, wanted, strict=True)
        same = text[numeral.start : numeral.end]
        number = "other" if value is None else same if value == numeral.value else f"{value:f}"
        text = f"{text[: numeral.start]}{number}{as_written}{text[end:]}"
    return text
