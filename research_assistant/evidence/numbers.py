"""Matching a number in an answer to those of a source, allowing for rounding and units."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from research_assistant.evidence.numerals import Numeral, find_numerals
from research_assistant.evidence.units import Unit, convert, is_unit, read_unit


class Amount(NamedTuple):
    """A claimed number, and the range of values that round to it."""

    value: Decimal
    low: Decimal
    high: Decimal
    percent: bool = False
    fractional: bool = False
    either_sign: bool = False
    """Whether a negative number supports it too, because words give the sign: "fell by 3"."""
    label: str = ""
    """The word before it: "page" for "page 3", and "gpt" for "GPT 4"."""
    noun: str = ""
    """The word after it, if that says what is counted."""
    needs_word: bool = False
    """Whether a passage supports it only with the same word before or after it."""
    bare: Decimal | None = None
    """Its digits without their scale: 5.8 for "5.8 million"."""
    unit: Unit = Unit()
    bound: str = ""
    """The sign "<" or ">", when it is a bound on a p-value."""


class Candidate(NamedTuple):
    """One value that a number in a source can be read as."""

    value: Decimal
    start: int
    precision: Decimal
    percent: bool = False
    name: str | None = None
    """The letters that it is joined to, as in "GPT-4"."""


INTERVAL_AFTER = re.compile(
    r"[\s$*-]{0,3}(?:CI|CrI|HDI|C\.I|(?i:(?:\w+ )?(?:confidence|credible|prediction)|interval)"
    r"|的?置信)"
)
_LEVEL = re.compile(rf"[\d.]+ ?\\?%{INTERVAL_AFTER.pattern}")
_JOINERS = re.compile(r"(?<=\d)(?:·(?=\d)|\xa0(?=\d{3}\b))")
_SHORT_SCALE = re.compile(r"(?:[kKMB]|bn|mn)(?![A-Za-z0-9])")
_SHORT_POWERS = {"k": 3, "K": 3, "M": 6, "mn": 6, "B": 9, "bn": 9}
_UNIT_HEADING = re.compile(r"(?<![\d ]) ?(thousand|[mb]illion|[十百千]?[万亿]{1,2})", re.I)
_DIGITS = re.compile(r"[0-9][0-9,]*(?:\.[0-9]+)?")
_SPACED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3}){1,5}(?!\d)", re.A)
_WORD_BEFORE = re.compile(r"([a-z]+|第)[-_.* ]{0,3}\Z")
_NOUN = re.compile(
    r"[*_]*[ -](?!(?:that|with|from|when|while|which|were|have|than|after|until)\b)([a-z]{4,})",
    re.I,
)
_FILLER = r"[\s*_`$€£¥]*(?:us\$|usd |rmb )?\Z"
_ABOUT = re.compile(
    r"(?:\b(?:about|around|roughly|approx(?:imately|\.)?|some|circa|close to|nearly|almost|"
    rf"rounde?d?s? to|an estimated)|[~≈∼约約近]|大概|[约約][为為有是]){_FILLER}"
)
_OVER = re.compile(rf"(?:\b(?:over|above|more than|at least)|超过|超過|逾|>){_FILLER}")
_UNDER = re.compile(rf"(?:\b(?:under|below|less than|fewer than)|不到|不足|<){_FILLER}")
_ABOUT_AFTER = re.compile(r"[^\s\d,，。]{0,2}(?:左右|上下)| or so\b")
_FALL = re.compile(
    r"\b(?:f[ae]ll|drop|decreas|declin|reduc|lower|less|fewer|loss|lost|down|below|deficit|"
    r"shr[aiu]nk|negative|south|west)|[降减減跌亏低少负]"
)
_HEDGED_ERROR, _PLAIN_ERROR = Decimal("0.1"), Decimal("0.05")
_YEARS = range(1500, 2101)


def find_typeset_numerals(text: str, *, words: bool = False) -> list[Numeral]:
    """Like `find_numerals`, but also read typeset separators: "0·85", and a no-break space."""
    if "·" in text or "\xa0" in text:
        text = _JOINERS.sub(lambda match: "." if match[0] == "·" else "\u202f", text)
    return find_numerals(text, words=words)


def read_amount(numeral: Numeral, text: str) -> tuple[Amount, int]:
    """Read what `numeral` claims, given the words around it, and where the claim ends."""
    value, precision, end = numeral.value, numeral.precision, numeral.end
    before = text[max(0, numeral.start - 40) : numeral.start].lower()
    after = text[end : end + 16].lower()
    if scale := _SHORT_SCALE.match(text, end):
        power, end = _SHORT_POWERS[scale[0]], scale.end()
        value, precision = value.scaleb(power), precision.scaleb(power)
    digits = _DIGITS.search(text, numeral.start, end) if precision > 1 else None
    below, above = _compute_tolerance(value, precision, numeral.percent, before[-24:], after)
    signed = before.endswith("–") and not before[-2:-1].isdigit()
    return Amount(
        value,
        value - below,
        value + above,
        percent=numeral.percent,
        fractional=precision < 1,
        either_sign=value > 0 and (signed or bool(_FALL.search(f"{before} {after}"))),
        label=_read_word_before(text, numeral.start),
        noun=_read_noun(text, end),
        bare=Decimal(digits[0].replace(",", "")) if digits else None,
        unit=read_unit(text, numeral.start, end)[0],
    ), end


def _compute_tolerance(
    value: Decimal, precision: Decimal, percent: bool, before: str, after: str
) -> tuple[Decimal, Decimal]:
    """Return how far below and above the value a source's number may lie.

    Trailing zeros count as rounding only beside a word such as "about" or "over".
    """
    half, size = precision / 2, abs(value)
    zeros = Decimal(1).scaleb(int(value.normalize().as_tuple().exponent))
    wide = min(zeros, size * _HEDGED_ERROR) if precision >= 1 else half
    if _ABOUT.search(before) or _ABOUT_AFTER.match(after):
        half = max(half, min(zeros / 2, wide))
    elif _OVER.search(before) or after.startswith(("多", "余", "+")):
        return Decimal(0), max(half, wide * Decimal("0.999"))
    elif _UNDER.search(before):
        return max(half, wide * Decimal("0.999")), Decimal(0)
    elif precision >= 1 and not percent:
        # Otherwise any 2.6 in a source would vouch for "3 papers".
        half = min(half, size * _PLAIN_ERROR)
    return half, half


def find_matches(amount: Amount, text: str, *, listed: bool = False) -> Iterator[Candidate]:
    """Yield the numbers in `text` that support `amount`. With `listed`, commas split values."""
    candidates = _find_candidates(text, listed)
    low, high = amount.low, amount.high
    for candidate in _slice(candidates, low, high):
        is_same_name = candidate.name == amount.label or is_year(amount.value)
        if candidate.name is None or (is_same_name and amount.value == candidate.value):
            yield candidate
    others = [*_slice(candidates, -high, -low)] if amount.either_sign else []
    if amount.value < 0:
        others += [r for r in _slice(candidates, -high, -low) if _is_negative(r, text)]
    if amount.percent:
        shares = [*_slice(candidates, low / 100, high / 100)]
        if amount.either_sign:
            shares += _slice(candidates, -high / 100, -low / 100)
        others += [r for r in shares if r.precision < 1 and not r.percent]
    elif amount.fractional:
        percents = (r for r in _slice(candidates, low * 100, high * 100) if r.percent)
        others += [r for r in percents if not _LEVEL.match(text, r.start)]
    if amount.bare and abs(amount.value) / amount.bare in _find_heading_scales(text):
        others += _slice(candidates, amount.bare, amount.bare)
    yield from (candidate for candidate in others if candidate.name is None)
    yield from _slice(_find_spelled(text), low, high)


def _find_heading_scales(text: str) -> set[Decimal]:
    """What the text's headings multiply their figures by: 1,000,000 for "in millions"."""
    return {find_numerals(f"1{word}")[0].value for word in set(_UNIT_HEADING.findall(text))}


def has_unit(amount: Amount, candidate: Candidate, text: str) -> bool:
    """Whether the units beside the two numbers agree. Those of "50 g" and "50 mg" do not."""
    _, unit = _index_quantities(text).get(candidate.start, (0, Unit()))
    if candidate.percent != amount.percent:
        other = unit if amount.percent else amount.unit
        return not (other.currency or is_unit(other.word))
    return convert(candidate.value, unit, amount.unit) == candidate.value or not candidate.value


def is_conversion(amount: Amount, text: str) -> bool:
    """Whether the text has the quantity in another unit, as 0.05 g is 50 mg."""
    if amount.percent or not is_unit(amount.unit.word):
        return False
    known = ((v, unit) for v, unit in _index_quantities(text).values() if is_unit(unit.word))
    values = (convert(v, unit, amount.unit) for v, unit in known if unit.word != amount.unit.word)
    return any(value is not None and amount.low <= value <= amount.high for value in values)


@lru_cache(maxsize=256)
def _index_quantities(text: str) -> dict[int, tuple[Decimal, Unit]]:
    numerals = (
        numeral for numeral in find_typeset_numerals(text, words=True) if not numeral.percent
    )
    return {n.start: (n.value, read_unit(text, n.start, n.end)[0]) for n in numerals}


def has_same_context(amount: Amount, candidate: Candidate, text: str) -> bool:
    """Whether a numeral in a passage can be the one meant, going by the words beside it.

    "in 8 episodes" gets no support from "season 8" where the source says "in 9 episodes".
    """
    if amount.label and _read_word_before(text, candidate.start) == amount.label:
        return True
    if not (amount.noun or amount.percent or amount.needs_word):
        return True
    neighbours = _index_neighbours(text)
    _, noun = neighbours.get(candidate.start, ("", amount.noun))
    if noun and noun == amount.noun:
        return True
    if amount.percent != candidate.percent and not amount.fractional and candidate.precision == 1:
        counted = noun if amount.percent else amount.noun
        if counted not in ("", "percentage", "point"):
            return False  # 9 patients are not 9%.
    replaced = amount.label and amount.noun and (amount.label, amount.noun) in neighbours.values()
    return not (replaced or amount.needs_word)


@lru_cache(maxsize=256)
def _index_neighbours(text: str) -> dict[int, tuple[str, str]]:
    numerals = find_typeset_numerals(text, words=True)
    return {f.start: (_read_word_before(text, f.start), _read_noun(text, f.end)) for f in numerals}


def _read_word_before(text: str, start: int) -> str:
    word = _WORD_BEFORE.search(text[max(0, start - 16) : start].lower())
    return word[1] if word else ""


def _read_noun(text: str, end: int) -> str:
    return word[1].lower().removesuffix("s") if (word := _NOUN.match(text, end)) else ""


def has_amount(text: str, amount: Amount) -> bool:
    """Whether `text` gives exactly this number."""
    exact = amount._replace(low=amount.value, high=amount.value, bare=None)
    return any(find_matches(exact, text))


def is_year(value: Decimal) -> bool:
    """Whether a number could be a year."""
    return _YEARS.start <= value < _YEARS.stop and value == int(value)


def is_typed_in(candidate: Candidate, typed: str) -> bool:
    """Whether `candidate` is a number of `typed`, perhaps rounded or shown as a percentage."""
    candidates, half = _find_candidates(typed, True), candidate.precision / 2
    sizes = [(abs(candidate.value), half), (-abs(candidate.value), half)]
    if candidate.percent:
        sizes += [(size / 100, half / 100) for size, _ in sizes]
    if candidate.precision > 1:
        sizes = [(size, min(tolerance, abs(size) * _PLAIN_ERROR)) for size, tolerance in sizes]
    return any(
        own.name is None or candidate.name is not None
        for size, tolerance in sizes
        for known in (candidates, _find_spelled(typed))
        for own in _slice(known, size - tolerance, size + tolerance)
    )


def find_copied(value: Decimal, text: str) -> Iterator[Candidate]:
    """Yield the numbers of `text` that a value in code may be a copy of.

    A copy may be rounded, lack its sign or scale, or give 20% as 0.2, 0.8 or 1.2.
    """
    size, exponent = abs(value), int(value.as_tuple().exponent)
    half = Decimal(5).scaleb(exponent - 1) if size >= Decimal(10).scaleb(exponent) else Decimal(0)
    half = min(half, size / 100)
    for known in (_find_candidates(text, True), _find_spelled(text)):
        for signed in (size, -size):
            yield from (c for c in _slice(known, signed - half, signed + half) if c.name is None)
        for share in (size * 100, abs(1 - size) * 100):
            yield from (c for c in _slice(known, share, share) if c.percent)
        yield from (c for c in _slice(known, size / 100, size / 100) if c.precision < 1 < size)
        for power in (3, 4, 6, 8, 9):
            scaled = size.scaleb(power)
            yield from (c for c in _slice(known, scaled, scaled) if c.precision > 1)


def _is_negative(candidate: Candidate, text: str) -> bool:
    before = text[max(0, candidate.start - 30) : candidate.start].lower()
    return before.endswith("–") or bool(_FALL.search(before))


def _slice(candidates: tuple[Candidate, ...], low: Decimal, high: Decimal) -> Iterator[Candidate]:
    for index in range(bisect_left(candidates, (low,)), len(candidates)):
        if candidates[index].value > high:
            break
        yield candidates[index]


@lru_cache(maxsize=1024)
def _find_candidates(text: str, listed: bool) -> tuple[Candidate, ...]:
    found = [
        each
        for numeral in find_typeset_numerals(text)
        for each in _interpret(numeral, text, listed)
    ]
    for match in _SPACED.finditer(text):
        found.append(Candidate(Decimal(match[0].replace(" ", "")), match.start(), Decimal(1)))
    return tuple(sorted(found, key=lambda candidate: candidate.value))


def _interpret(numeral: Numeral, text: str, listed: bool) -> Iterator[Candidate]:
    start, end = numeral.start, numeral.end
    candidate = Candidate(numeral.value, start, numeral.precision, numeral.percent)
    # The letter of an escaped "\n", or the "T" of a timestamp, is not part of a name.
    if numeral.in_name and not re.fullmatch(r"\\[nt]|\dT", text[max(0, start - 2) : start]):
        candidate = candidate._replace(name=_read_word_before(text, start) or "?")
    yield candidate
    if scale := _SHORT_SCALE.match(text, end):
        yield candidate._replace(value=numeral.value.scaleb(_SHORT_POWERS[scale[0]]))
    if numeral.value < 0 and re.fullmatch(r"[\d%] ", text[max(0, start - 2) : start]):
        yield candidate._replace(value=-numeral.value)  # In the range "10 -20", it is no minus.
    if "," in text[start:end] and (listed or text[start - 1 : start] == "["):
        for piece in re.findall(r"[0-9]+(?:\.[0-9]+)?", text[start:end]):
            yield candidate._replace(value=Decimal(piece))


@lru_cache(maxsize=1024)
def _find_spelled(text: str) -> tuple[Candidate, ...]:
    numerals = (numeral for numeral in find_typeset_numerals(text, words=True) if numeral.spelled)
    found = (Candidate(f.value, f.start, f.precision, f.percent) for f in numerals)
    return tuple(sorted(found, key=lambda candidate: candidate.value))
