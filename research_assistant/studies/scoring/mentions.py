"""Where an answer mentions some words, and whether it denies, hedges or only lists them there."""

import re
from decimal import Decimal

from research_assistant.evidence.numerals import Numeral
from research_assistant.studies.scoring.tokens import HAN, Token

Span = tuple[int, int]

_UNROUNDED = Decimal("1e-6")
MANY = 4
STOPS = {".", "!", "?", "\n", ";"}

# These read the tokens beside a mention, joined by spaces, with # for a number.
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|never|neither|nor|rather than|instead of)(?: (?:in|at|on|by|be|from|exactly))?"
    r"|不 [是在为]|并 非|而 非|没 有)$"
)
_DENIED_AFTER = re.compile(r"(?:is|was) (?:not(?! only| just)|wrong|incorrect)\b|(?:并 )?不 是")
_BOUND = re.compile(r"\b(?:(?:more|less|fewer) than|at least|at most)$|至 [少多]$|超 过$|不 到$")
_OR_BEFORE = re.compile(r"(?:\bor|或|或 者|或 是|还 是)(?: (?:maybe|perhaps|possibly|in))?$")
_OR_AFTER = re.compile(rf"(?:, )?(?:or\b|或|还 是)|[{HAN}] (?:或|还 是)")
_OTHER_NUMBER_AFTER = re.compile(
    r"(?:\w+ )?(?:, )?(?:or|或|或 者|还 是) (?:\w+ )?#|or (?:more|less|fewer)"
)
_OTHER_NUMBER_BEFORE = re.compile(r"# (?:\w+ )?(?:, )?(?:or|或|或 者|还 是)(?: \w+)?$")
_RANGE = re.compile(rf"# (?:-|~|to|(?:[{HAN}] )?[到至]) #")
_CLAUSE = re.compile(r"\b(?:is|was|are|were|has|had|from|in|at|with|by|who|which|aged|born)\b")


def find_mentions(tokens: list[Token], wanted: list[Token]) -> list[Span]:
    places = [index for index, token in enumerate(tokens) if not token.is_mark]
    return [
        (places[first], places[first + len(wanted) - 1] + 1)
        for first in range(len(places) - len(wanted) + 1)
        if all(is_same(tokens[places[first + step]], word) for step, word in enumerate(wanted))
    ]


def is_same(given: Token, wanted: Token) -> bool:
    if given.numeral is None or wanted.numeral is None:
        return given.text == wanted.text
    if given.numeral.in_name and not wanted.numeral.in_name:
        return False
    return _same_number(given.numeral, wanted.numeral)


def _same_number(given: Numeral, wanted: Numeral) -> bool:
    scales = [Decimal(1)]
    if given.percent and not wanted.percent and wanted.precision < 1:
        scales.append(Decimal("0.01"))
    elif wanted.percent and not given.percent and given.precision < 1:
        scales.append(Decimal(100))
    for scale in scales:
        value, precision = given.value * scale, given.precision * scale
        if value == wanted.value or (wanted.precision != 1 and wanted.covers(value)):
            return True
        digits = abs(value) / precision
        fine_enough = digits >= 100 or (digits >= 10 and precision <= Decimal("0.01"))
        if wanted.precision <= _UNROUNDED and fine_enough and given.covers(wanted.value / scale):
            return True
    return False


def shape_of(tokens: list[Token]) -> str:
    return " ".join("#" if token.numeral else token.text for token in tokens)


def around(tokens: list[Token], span: Span) -> tuple[str, str]:
    return shape_of(tokens[max(0, span[0] - 6) : span[0]]), shape_of(tokens[span[1] : span[1] + 6])


def is_denied(said: list[Token], span: Span, asked: list[Token], is_number: bool) -> bool:
    before, after = around(said, span)
    question = shape_of(asked)
    if is_number and (bound := _BOUND.search(before)) and bound[0] not in question:
        return True
    if _DENIED_BEFORE.search(before):
        return True
    return bool(_DENIED_AFTER.match(after)) and not re.search(r"\bnot\b|不|没", question)


def is_hedged(said: list[Token], span: Span, is_number: bool) -> bool:
    before, after = around(said, span)
    if not is_number:
        return bool(_OR_BEFORE.search(before) or _OR_AFTER.match(after))
    if before.endswith("between # and") or (before.endswith("between") and after[:5] == "and #"):
        return True
    for other in range(max(0, span[0] - 3), min(len(said), span[0] + 4)):
        first, last = sorted((other, span[0]))
        low, high = said[first].numeral, said[last].numeral
        if low and high and low.value < high.value:
            adjoining = low.spelled and low.end == high.start
            if adjoining or _RANGE.fullmatch(shape_of(said[first : last + 1])):
                return True
    # "12, or 40%" says one thing twice.
    near = [token.numeral for token in said[max(0, span[0] - 4) : span[1] + 4] if token.numeral]
    if len(near) == 2 and near[0].percent != near[1].percent:
        return False
    return bool(_OTHER_NUMBER_BEFORE.search(before) or _OTHER_NUMBER_AFTER.match(after))


def sentence_at(tokens: list[Token], span: Span, stops: set[str] = STOPS) -> Span:
    """What lies between the stops around a mention, up to 100 tokens each way."""
    start, end = span
    while start > max(0, span[0] - 100) and tokens[start - 1].text not in stops:
        start -= 1
    while end < min(len(tokens), span[1] + 100) and tokens[end].text not in stops:
        end += 1
    return start, end


def is_listed(said: list[Token], span: Span) -> bool:
    """Whether a mention is only one item in a list of candidates."""
    line = sentence_at(said, span, {"\n"})[0]
    if (
        said[line].text == "•"
        and shape_of(said[max(0, line - 200) : line + 200]).count("•") >= MANY
    ):
        return True
    start, end = sentence_at(said, span, STOPS | {":"})
    sides = [shape_of(said[start : span[0]]), shape_of(said[span[1] : end])]
    before, after = (re.split(r", (?:and|or)\b|,|\b(?:and|or)\b|和|或", side) for side in sides)
    if len(before) > 1 and len(after) > 1 and not (_is_short(before[-1]) and _is_short(after[0])):
        return False
    others = 0
    for items in (before[-2::-1], after[1:]):
        short = [_is_short(item) for item in items]
        others += short.index(False) if False in short else len(short)
    # The first item carries the start of the sentence, so its length says nothing.
    others += len(before) > 2 and not _is_short(before[0]) and all(map(_is_short, before[1:]))
    ends_in_or = re.match(r"(?:, (?:\S+ ){1,3})+(?:or\b|或)", sides[1])
    bare_numbers = re.search(r"# , # , (?:and )?#|# , # and #|# # # #", shape_of(said[start:end]))
    between_commas = not before[-1].strip() or not after[0].strip()
    if said[span[0]].numeral and bare_numbers and between_commas and others >= 2:
        return True
    return bool(ends_in_or) or (between_commas and others + 1 >= MANY)


def _is_short(item: str) -> bool:
    if _CLAUSE.search(item):
        return False
    return len(item.split()) <= (4 if re.search(f"[{HAN}]", item) else 2)
