"""The default scoring rule: a sentence must give the expected answer, not deny or hedge it."""

import re
from decimal import Decimal
from typing import Any

from research_assistant.evidence.numerals import Numeral
from research_assistant.studies.scoring.choices import read_chosen_letter, read_expected_letter
from research_assistant.studies.scoring.tokens import (
    HAN,
    Token,
    strip_citations,
    tokenise,
    words_of,
)
from research_assistant.studies.scoring.variants import (
    convert_units,
    list_variants,
    read_quantity,
    split_items,
    to_decimals,
)

_YES = {"yes", "true", "是", "是的", "对", "对的", "正确"}
_NO = {"no", "false", "否", "不", "不是", "不是的", "不对", "没有", "错", "错误"}

# These patterns match tokens that are joined by spaces, with # in place of each number.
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
_LETTER_A = re.compile(r"\ba\b", re.IGNORECASE)
_NUMBER = re.compile(r"[\s$]*-?[\d.,]+%?[\s$]*")
_PLURAL = re.compile(r"(?:ies|ie|y|(?<=[sxzho])es?|(?<!s)s)$")
Span = tuple[int, int]

_UNROUNDED = Decimal("1e-6")
_MANY = 4
_STOPS = {".", "!", "?", "\n", ";"}

# These match the tokens just before or after a mention of the expected answer, in that same form.
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|never|neither|nor|rather than|instead of|other than|unlike|except|apart from"
    r"|ahead of|surpassing|overtaking)(?: (?:in|at|on|by|be|from|(?!only)\w+ly))?"
    r"|\b(?:no|without)(?: \w+ly| significant| clear| real| evidence of)?"
    r"|\b(?:not (?:think|believe)|doubt)(?: that)?(?: \w+ (?:is|was|are|were))?"
    r"|不 [是在为]|并 非|而 非|没 有)$"
)
_DENIED_AFTER = re.compile(r"(?:is|was) (?:not(?! only| just)|wrong|incorrect)\b|(?:并 )?不 是")
_BOUND = re.compile(
    r"\b(?:(?:more|less|fewer) than|at least|at most|over|under|above|below)$"
    r"|至 [少多]$|超 过$|不 到$"
)
_OR_BEFORE = re.compile(r"(?:\bor|或|或 者|或 是|还 是)(?: (?:maybe|perhaps|possibly|in))?$")
_OR_AFTER = re.compile(rf"(?:, )?(?:or\b|或|还 是)|[{HAN}] (?:或|还 是)")
_OTHER_NUMBER_AFTER = re.compile(
    r"(?:\w+ )?(?:, )?(?:or|或|或 者|还 是) (?:\w+ )?#|or (?:more|less|fewer)"
)
_OTHER_NUMBER_BEFORE = re.compile(r"# (?:\w+ )?(?:, )?(?:or|或|或 者|还 是)(?: \w+)?$")
_RANGE = re.compile(rf"# (?:-|~|to|(?:[{HAN}] )?[到至]) #")
_CLAUSE = re.compile(r"\b(?:is|was|are|were|has|had|from|in|at|with|by|who|which|aged|born)\b")


def is_right(text: str, expected: Any, question: str = "") -> bool:
    """Whether `text` gives `expected`, or any one of a tuple of them, as its answer."""
    text = strip_citations(text)
    return any(_is_right_for(text, option, question) for option in list_acceptable(expected))


def is_unread(text: str, expected: Any, question: str = "") -> bool:
    """Whether the rule found no answer in the text, so that it may be right in other words."""
    said, asked = tokenise(strip_citations(text)), tokenise(question)
    if _UNSURE.search(_join(said)):
        return False
    for option in list_acceptable(expected):
        wanted = words_of(tokenise(option))
        if read_expected_letter(option):
            is_read = read_chosen_letter(text, question) is not None
        elif "".join(token.text for token in wanted) in _YES | _NO:
            is_read = _read_yes_or_no(said) is not None
        elif any(token.numeral for token in wanted):
            is_read = bool(_find_new_numbers(said, asked))
        else:
            is_read = not wanted or bool(_find_mentions(said, wanted))
        if is_read:
            return False
    return True


def list_acceptable(expected: Any) -> list[str]:
    """The expected answers as texts."""
    options = expected if isinstance(expected, tuple | list | set | frozenset) else [expected]
    whole = (int(o) if isinstance(o, float) and o.is_integer() else o for o in options)
    return [str(option) for option in whole if option is not None]


def _is_right_for(text: str, expected: str, question: str) -> bool:
    if letter := read_expected_letter(expected):
        return read_chosen_letter(text, question) == letter
    if re.search(r"\ba\W*$", expected, re.IGNORECASE):  # In "vitamin A" it is no article.
        text, expected, question = (_LETTER_A.sub("aa", t) for t in (text, expected, question))
    if _NUMBER.fullmatch(to_decimals(expected)):
        text, expected = to_decimals(text), to_decimals(expected)
    if quantity := read_quantity(expected):
        name = "" if quantity[1].currency else " unit"
        if _is_stated(convert_units(text, quantity[1], name), quantity[0] + name, question):
            return True
        return convert_units(text, quantity[1], "") == text and _is_stated(text, expected, question)
    if any(_is_stated(text, form, question) for form in list_variants(expected)):
        return True
    items = split_items(expected, question)
    said = tokenise(text)
    return bool(items) and all(_has_item(said, item) for item in items)


def _has_item(said: list[Token], item: str) -> bool:
    """Whether the answer names one item of an expected list, anywhere."""
    forms = (words_of(tokenise(form)) for form in list_variants(item))
    spans = (span for words in forms if words for span in _find_mentions(said, words))
    return any(not (_is_denied(said, s, [], False) or _is_hedged(said, s, False)) for s in spans)


def _is_stated(text: str, expected: str, question: str) -> bool:
    wanted = words_of(tokenise(expected))
    if not wanted:
        return bool(expected.strip()) and expected.strip() in (text.strip(), *text.split())
    said = tokenise(text)
    shape = _join(said)
    if (word := "".join(token.text for token in wanted)) in _YES | _NO:
        return _read_yes_or_no(said) == (word in _YES)
    says_none = word == "0" and _NONE.search(shape) and not _UNSURE.search(shape)
    if says_none and not _find_new_numbers(said, tokenise(question)):
        return True
    is_number = len(wanted) == 1 and wanted[0].numeral is not None
    return any(
        _is_asserted(*(tokenise(part, literal=literal) for part in (text, expected, question)))
        for literal in ((False,) if is_number else (False, True))
    )


def _read_yes_or_no(tokens: list[Token]) -> bool | None:
    said = " ".join(token.text for token in tokens)
    if re.search(r"\byes (?:or|and|/) no\b|\btrue (?:or|/) false\b", said):
        return None
    verdicts = {bool(match[1]) for match in _YES_OR_NO.finditer(said)}
    if opening := re.match(r"(yes\b|是 的)|不 是", said):
        verdicts.add(bool(opening[1]))
    return verdicts.pop() if len(verdicts) == 1 else None


def _is_asserted(said: list[Token], expected: list[Token], asked: list[Token]) -> bool:
    """Whether the answer mentions the expected one, and does not deny, hedge or just list it."""
    wanted = words_of(expected)
    if len(words_of(asked)) > len(wanted) + 1 and (echo := _find_mentions(said, words_of(asked))):
        said = said[: echo[0][0]] + said[echo[0][1] :]
    is_amount = len(wanted) == 2 and wanted[0].numeral and not wanted[1].numeral
    if is_amount and len(words_of(said)) == 1:
        wanted = wanted[:1]  # A bare "6" is right for "6 singers".
    is_number = len(wanted) == 1 and wanted[0].numeral is not None
    mentions = [
        span
        for span in _find_mentions(said, wanted)
        if not _is_denied(said, span, asked, is_number)
        and not _is_hedged(said, span, is_number)
        and not _is_listed(said, span)
    ]
    if not mentions:
        return False
    if in_question := _find_mentions(asked, wanted):
        if rival := _find_rival(asked, in_question, wanted):
            return _is_chosen(said, mentions, rival)
        if _UNSURE.search(_join(said)) or (is_number and _find_new_numbers(said, asked)):
            return False
    if is_number:
        return _is_main_number(said, mentions, asked)
    return not _is_other_announced(said, mentions)


def _is_announced(said: list[Token], at: int) -> bool:
    return bool(_ANNOUNCED.search(_join(said[max(0, at - 4) : at])))


def _is_other_announced(said: list[Token], mentions: list[Span]) -> bool:
    """Whether a few other words are announced as the answer, after the last mention."""
    for at in range(mentions[-1][1], len(said)):
        if said[at - 1].text in "is:是为" and _is_announced(said, at):
            words = [token.text for token in words_of(said[at : _find_sentence(said, (at, at))[1]])]
            return 0 < len(words) <= _MANY and not {*words} & {*_YES, *_NO, "correct", "that"}
    return False


def _find_rival(asked: list[Token], mentions: list[Span], wanted: list[Token]) -> Token | None:
    """A word of the other option, when the question offers the expected answer as a choice."""
    for span in mentions:
        before, after = _join_context(asked, span)
        if re.match(r"(?:, )?(?:or\b|and\b|或|还 是|和)", after):
            beyond = asked[span[1] : span[1] + 6]
        elif re.search(r"(?:\bor|\band|或|还 是|和)$", before):
            beyond = asked[max(0, span[0] - 6) : span[0]][::-1]
        else:
            continue
        for token in words_of(beyond):
            joining = token.text in ("or", "and", "或", "者", "还", "是", "和")
            if not joining and not any(_is_same(token, word) for word in wanted):
                return token
    return None


def _is_chosen(said: list[Token], mentions: list[Span], rival: Token) -> bool:
    """Whether this option is named before its rival, not counting an opening "Of A and B,"."""
    start = 0
    for span in mentions:
        beside = _find_rival(said, [span], said[span[0] : span[1]])
        if beside and _is_same(beside, rival):
            start = _find_sentence(said, span, _STOPS | {",", ":"})[1]
            continue
        rivals = _find_mentions(said[: span[0]], [rival])
        return not any(at[0] >= start and not _is_denied(said, at, [], False) for at in rivals)
    return False


def _find_new_numbers(said: list[Token], asked: list[Token]) -> set[Decimal]:
    def find_values(tokens: list[Token]) -> set[Decimal]:
        return {t.numeral.value for t in tokens if t.numeral and not t.numeral.in_name}

    return find_values(said) - find_values(asked)


def _is_main_number(said: list[Token], mentions: list[Span], asked: list[Token]) -> bool:
    """Whether the number is the answer: announced, one of few, or in the first or last sentence."""
    places = [index for index, token in enumerate(said) if token.numeral]
    announced = [at for at in places if _is_announced(said, at)]
    starts = {start for start, _ in mentions}
    if announced:
        start, end = _find_sentence(said, (announced[-1], announced[-1] + 1))
        return any(announced[-1] <= at < end for at in starts)
    if len(_find_new_numbers(said, asked)) <= _MANY:
        return True
    if places[-1] in starts and said[places[-1] - 1].text == "=":
        return True
    for edge in (places[0], places[-1]):
        start, end = _find_sentence(said, (edge, edge + 1))
        few = len(_find_new_numbers(said[start:end], asked)) <= _MANY
        if few and any(start <= at < end for at in starts):
            return True
    return False


def _find_mentions(tokens: list[Token], wanted: list[Token]) -> list[Span]:
    places = [index for index, token in enumerate(tokens) if not token.is_mark]
    return [
        (places[first], places[first + len(wanted) - 1] + 1)
        for first in range(len(places) - len(wanted) + 1)
        if all(_is_same(tokens[places[first + step]], word) for step, word in enumerate(wanted))
    ]


def _is_same(found: Token, wanted: Token) -> bool:
    if found.numeral is None or wanted.numeral is None:
        return found.text == wanted.text or _strip_plural(found.text) == _strip_plural(wanted.text)
    if found.numeral.in_name and not wanted.numeral.in_name:
        return False
    return _is_same_number(found.numeral, wanted.numeral)


def _strip_plural(word: str) -> str:
    return _PLURAL.sub("", word) if len(word) > 3 and word[-1] in "sey" else word


def _is_same_number(found: Numeral, wanted: Numeral) -> bool:
    scales = [Decimal(1)]
    if found.percent and not wanted.percent and wanted.precision < 1:
        scales.append(Decimal("0.01"))
    elif wanted.percent and not found.percent and found.precision < 1:
        scales.append(Decimal(100))
    for scale in scales:
        value, precision = found.value * scale, found.precision * scale
        if value == wanted.value or (wanted.precision != 1 and wanted.covers(value)):
            return True
        digits = abs(value) / precision
        fine_enough = digits >= 100 or (digits >= 10 and precision <= Decimal("0.01"))
        # The prompt asks for two decimals, so 7.38 will do for 7.375.
        invited = wanted.precision < precision <= Decimal("0.01") or wanted.precision <= _UNROUNDED
        if invited and fine_enough and found.covers(wanted.value / scale):
            return True
    return False


def _join(tokens: list[Token]) -> str:
    return " ".join("#" if token.numeral else token.text for token in tokens)


def _join_context(tokens: list[Token], span: Span) -> tuple[str, str]:
    return _join(tokens[max(0, span[0] - 6) : span[0]]), _join(tokens[span[1] : span[1] + 6])


def _is_denied(said: list[Token], span: Span, asked: list[Token], is_number: bool) -> bool:
    before, after = _join_context(said, span)
    question = _join(asked)
    if is_number and (bound := _BOUND.search(before)) and bound[0] not in question:
        return True
    if _DENIED_BEFORE.search(before):
        return True
    return bool(_DENIED_AFTER.match(after)) and not re.search(r"\bnot\b|不|没", question)


def _is_hedged(said: list[Token], span: Span, is_number: bool) -> bool:
    before, after = _join_context(said, span)
    if not is_number:
        return bool(_OR_BEFORE.search(before) or _OR_AFTER.match(after))
    if before.endswith("between # and") or (before.endswith("between") and after[:5] == "and #"):
        return True
    for other in range(max(0, span[0] - 3), min(len(said), span[0] + 4)):
        first, last = sorted((other, span[0]))
        low, high = said[first].numeral, said[last].numeral
        if low and high and low.value < high.value:
            adjoining = low.spelled and low.end == high.start
            if adjoining or _RANGE.fullmatch(_join(said[first : last + 1])):
                return True
    # "12, or 40%" is one amount written in two ways, not a hedge.
    near = [token.numeral for token in said[max(0, span[0] - 4) : span[1] + 4] if token.numeral]
    if len(near) == 2 and near[0].percent != near[1].percent:
        return False
    return bool(_OTHER_NUMBER_BEFORE.search(before) or _OTHER_NUMBER_AFTER.match(after))


def _find_sentence(tokens: list[Token], span: Span, stops: set[str] = _STOPS) -> Span:
    """What lies between the stops around a mention, up to 100 tokens each way."""
    start, end = span
    while start > max(0, span[0] - 100) and tokens[start - 1].text not in stops:
        start -= 1
    while end < min(len(tokens), span[1] + 100) and tokens[end].text not in stops:
        end += 1
    return start, end


def _is_listed(said: list[Token], span: Span) -> bool:
    """Whether a mention is only one item in a list of candidates."""
    line = _find_sentence(said, span, {"\n"})[0]
    nearby = said[max(0, line - 200) : line + 200]
    if said[line].text == "•" and _join(nearby).count("•") >= _MANY:
        return True
    start, end = _find_sentence(said, span, _STOPS | {":"})
    sides = [_join(said[start : span[0]]), _join(said[span[1] : end])]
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
    bare_numbers = re.search(r"# , # , (?:and )?#|# , # and #|# # # #", _join(said[start:end]))
    between_commas = not before[-1].strip() or not after[0].strip()
    if said[span[0]].numeral and bare_numbers and between_commas and others >= 2:
        return True
    return bool(ends_in_or) or (between_commas and others + 1 >= _MANY)


def _is_short(item: str) -> bool:
    if _CLAUSE.search(item):
        return False
    return len(item.split()) <= (4 if re.search(f"[{HAN}]", item) else 2)
