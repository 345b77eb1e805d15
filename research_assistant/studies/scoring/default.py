"""The default scoring rule: does a sentence commit to a short expected answer?"""

import re
from decimal import Decimal
from typing import Any

from research_assistant.studies.scoring.mentions import (
    MANY,
    STOPS,
    Span,
    around,
    find_mentions,
    is_denied,
    is_hedged,
    is_listed,
    is_same,
    sentence_at,
    shape_of,
)
from research_assistant.studies.scoring.tokens import Token, tokens_of, without_citations, words_of

_YES = {"yes", "true", "是", "是的", "对", "对的", "正确"}
_NO = {"no", "false", "否", "不", "不是", "不是的", "不对", "没有", "错", "错误"}

# These read tokens joined by spaces, with # for a number.
_NONE = re.compile(r"^none\b|\bthere (?:are|is|were|was) (?:no|none|not any)\b|^没 有")
_UNSURE = re.compile(
    r"\b(?:not|unable to) (?:know|find|tell|determine|answer|say|sure)\b"
    r"|\bno (?:information|data)\b|无 法|不 知 道|不 确 定|找 不 到|[未没] (?:有 )?找 到"
)
_ANNOUNCED = re.compile(r"answer (?:is :|is|:)$|答 案 (?:[是为] :|[是为:])$")
_YES_OR_NO = re.compile(
    r"(?:^|[.:,\n] |\b(?:so|is|therefore) |答 案 [是为] )"
    r"(?:(yes|true|是 的|是|对 的|对|正 确)|no|false|否|不 是 的|不 是|不 对|不|没 有|错 误|错)"
    r"(?=$| [.,;:!\n-]| (?:it|they|he|she|there|both|because)\b)"
)


def is_right(text: str, expected: Any, question: str = "") -> bool:
    """Whether `text` gives `expected`, or any one of a tuple of them, as its answer."""
    text = without_citations(text)
    return any(_gives(text, option, question) for option in acceptable(expected))


def acceptable(expected: Any) -> list[str]:
    """The expected answers as texts."""
    options = expected if isinstance(expected, tuple | list | set | frozenset) else [expected]
    return [
        str(int(option) if isinstance(option, float) and option.is_integer() else option)
        for option in options
        if option is not None
    ]


def _gives(text: str, expected: str, question: str) -> bool:
    wanted = words_of(tokens_of(expected))
    if not wanted:
        return bool(expected.strip()) and expected.strip() in (text.strip(), *text.split())
    if (word := "".join(token.text for token in wanted)) in _YES | _NO:
        return _yes_or_no(tokens_of(text)) == (word in _YES)
    if word == "0" and _says_none(tokens_of(text), tokens_of(question)):
        return True
    is_number = len(wanted) == 1 and wanted[0].numeral is not None
    return any(
        _commits(*(tokens_of(part, literal=literal) for part in (text, expected, question)))
        for literal in ((False,) if is_number else (False, True))
    )


def _says_none(said: list[Token], asked: list[Token]) -> bool:
    shape = shape_of(said)
    return bool(_NONE.search(shape)) and not (_UNSURE.search(shape) or _new_numbers(said, asked))


def _yes_or_no(tokens: list[Token]) -> bool | None:
    said = " ".join(token.text for token in tokens)
    if re.search(r"\byes (?:or|and|/) no\b|\btrue (?:or|/) false\b", said):
        return None
    verdicts = {bool(match[1]) for match in _YES_OR_NO.finditer(said)}
    if opening := re.match(r"(yes\b|是 的)|不 是", said):
        verdicts.add(bool(opening[1]))
    return verdicts.pop() if len(verdicts) == 1 else None


def _commits(said: list[Token], expected: list[Token], asked: list[Token]) -> bool:
    wanted = words_of(expected)
    if len(words_of(asked)) > len(wanted) + 1 and (echo := find_mentions(said, words_of(asked))):
        said = said[: echo[0][0]] + said[echo[0][1] :]
    if _is_amount(wanted) and len(words_of(said)) == 1:
        wanted = wanted[:1]
    is_number = len(wanted) == 1 and wanted[0].numeral is not None
    mentions = [
        span
        for span in find_mentions(said, wanted)
        if not is_denied(said, span, asked, is_number)
        and not is_hedged(said, span, is_number)
        and not is_listed(said, span)
    ]
    if not mentions:
        return False
    if in_question := find_mentions(asked, wanted):
        if rival := _rival(asked, in_question, wanted):
            return _chooses(said, mentions, rival)
        if _UNSURE.search(shape_of(said)) or (is_number and _new_numbers(said, asked)):
            return False
    return not is_number or _stands_out(said, mentions, asked)


def _is_amount(wanted: list[Token]) -> bool:
    """A number and its unit, such as "6 singers"."""
    return len(wanted) == 2 and wanted[0].numeral is not None and wanted[1].numeral is None


def _rival(asked: list[Token], mentions: list[Span], wanted: list[Token]) -> Token | None:
    """A word of the other option, when the question offers the expected answer as a choice."""
    for span in mentions:
        before, after = around(asked, span)
        if re.match(r"(?:, )?(?:or\b|and\b|或|还 是|和)", after):
            beyond = asked[span[1] : span[1] + 6]
        elif re.search(r"(?:\bor|\band|或|还 是|和)$", before):
            beyond = asked[max(0, span[0] - 6) : span[0]][::-1]
        else:
            continue
        for token in words_of(beyond):
            joining = token.text in ("or", "and", "或", "者", "还", "是", "和")
            if not joining and not any(is_same(token, word) for word in wanted):
                return token
    return None


def _chooses(said: list[Token], mentions: list[Span], rival: Token) -> bool:
    """The option named first is the choice, once any "Of A and B," has passed."""
    start = 0
    for span in mentions:
        if (beside := _rival(said, [span], said[span[0] : span[1]])) and is_same(beside, rival):
            start = sentence_at(said, span, STOPS | {",", ":"})[1]
            continue
        rivals = find_mentions(said[: span[0]], [rival])
        return not any(at[0] >= start and not is_denied(said, at, [], False) for at in rivals)
    return False


def _new_numbers(said: list[Token], asked: list[Token]) -> set[Decimal]:
    def values(tokens: list[Token]) -> set[Decimal]:
        return {t.numeral.value for t in tokens if t.numeral and not t.numeral.in_name}

    return values(said) - values(asked)


def _stands_out(said: list[Token], mentions: list[Span], asked: list[Token]) -> bool:
    """Among many numbers, the answer is the one announced, or one that opens or closes."""
    places = [index for index, token in enumerate(said) if token.numeral]
    announced = [at for at in places if _ANNOUNCED.search(shape_of(said[max(0, at - 4) : at]))]
    starts = {start for start, _ in mentions}
    if announced:
        start, end = sentence_at(said, (announced[-1], announced[-1] + 1))
        return any(announced[-1] <= at < end for at in starts)
    if len(_new_numbers(said, asked)) <= MANY:
        return True
    if places[-1] in starts and said[places[-1] - 1].text == "=":
        return True
    for edge in (places[0], places[-1]):
        start, end = sentence_at(said, (edge, edge + 1))
        few = len(_new_numbers(said[start:end], asked)) <= MANY
        if few and any(start <= at < end for at in starts):
            return True
    return False
