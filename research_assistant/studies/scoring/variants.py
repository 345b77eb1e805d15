"""Other ways to write an answer: its fractions and units, and variants of an expected text."""

import re
from collections.abc import Iterator
from decimal import Decimal

from research_assistant.evidence.numerals import find_numerals
from research_assistant.evidence.units import Unit, convert, is_unit, read_unit

_FRACTION = re.compile(
    r"(?<![\w./])(?:(\d{1,3}) (?=\d{1,2}[/⁄]\d))?(\d{1,3}) ?[/⁄] ?(\d{1,4})(?![\w/]|\.\d)"
    r"|()\\[dt]?frac\{(\d{1,9})\}\{(\d{1,9})\}"
)
_LEAD_IN = re.compile(
    r"^(?:(?:in|on|at|by|from|to|of|as|for|during|within|with|about|around|approximately|his|her"
    r"|their|its|they['’]re|they are|it['’]s|it is|he was|she was|sir|dame|dr\.?|mr\.?|the) )+",
    re.IGNORECASE,
)
_NAME = r"[^\Wa-z\d_][\w'’.-]*"
_FULL_NAME = re.compile(rf"({_NAME}) (?:(?:{_NAME}|[\"“'‘][^\"”'’]+[\"”'’]) ){{1,2}}({_NAME})")
_SEPARATOR = re.compile(
    r" ?(?:[,;] (?:and |& )?|[，、；]|\b(?:and|AND)\b|&) ?|(?<=\w\w)[和与](?=\w\w)"
)
_ORDERED = re.compile(
    r"\b(?:order|rank|sequence|respectively|sorted)|顺序|排序|依次|分别", re.IGNORECASE
)


def to_decimals(text: str) -> str:
    """The text with 0.75 in place of 3/4."""

    def to_decimal(fraction: re.Match[str]) -> str:
        parts = fraction.groups()[:3] if fraction[2] else fraction.groups()[3:]
        whole, above, below = (int(n or 0) for n in parts)
        if not below:
            return fraction[0]
        return f"{(whole + round(Decimal(above) / below, 12)).normalize():f}"

    return _FRACTION.sub(to_decimal, text)


def read_quantity(expected: str) -> tuple[str, Unit] | None:
    """The number and the unit, if that is all that the expected answer is."""
    numerals = find_numerals(expected)
    if len(numerals) != 1 or numerals[0].in_name:
        return None
    start, end = numerals[0].start, numerals[0].end
    unit, after = read_unit(expected, start, end)
    before, rest = expected[:start].strip(), expected[after:].strip(" .")
    alone = len(before) <= (3 if unit.currency else 0) and not rest
    return (expected[start:end], unit) if alone and (unit.currency or is_unit(unit.word)) else None


def convert_units(text: str, wanted: Unit, as_written: str) -> str:
    """The text with each quantity converted to the unit wanted, or "other" if it cannot be."""
    for numeral in reversed(find_numerals(text, words=True)[:200]):
        unit, end = read_unit(text, numeral.start, numeral.end)
        if not (unit.currency if wanted.currency else is_unit(unit.word)):
            continue
        value = convert(numeral.value, unit, wanted, strict=True)
        same = text[numeral.start : numeral.end]
        number = "other" if value is None else same if value == numeral.value else f"{value:f}"
        text = f"{text[: numeral.start]}{number}{as_written}{text[end:]}"
    return text


def list_variants(expected: str) -> Iterator[str]:
    """The answer itself, then without a leading "in" or "Sir", or without a middle name."""
    yield expected
    bare = _LEAD_IN.sub("", expected).strip()
    if bare and bare != expected:
        yield bare
    if name := _FULL_NAME.fullmatch(bare):
        yield f"{name[1]} {name[2]}"


def split_items(expected: str, question: str) -> list[str]:
    """The items of a list whose order does not matter; none for any other answer."""
    items = [item.strip(" .") for item in _SEPARATOR.split(expected) if item.strip(" .")]
    wordy = all(re.search(r"[^\W\d]{2}", item) for item in items)
    return items if len(items) > 1 and wordy and not _ORDERED.search(question) else []
