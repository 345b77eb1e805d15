"""The default scoring rule: an answer must give the expected one, and not deny or hedge it."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.evidence.units import convert
from research_assistant.studies.scoring.choices import list_options, read_chosen_letter, read_letter
from research_assistant.studies.scoring.tokens import (
    HAN,
    Token,
    strip_citations,
    tokenise,
    words_of,
)

Same = Callable[[Token, Token], bool]
_YES = "yes|true|是的?|对的?|正确"
_NO = "no|false|否|不是的?|不对?|没有|错误?"
_UNSURE = r"(?i)(?:not|n't|unable to) (?:know|find|tell|determine|say|sure)|no (?:information|data)"
_UNSURE += "|无法|不知道|不确定|找不到|[未没]有?找到"
_NONE = r"(?i)^none\b|\bthere (?:are|is|were|was) (?:no|none)\b|^没有"
_ANNOUNCED = r"(?i)(?:answer(?: is:?|:)|答案[是为:])\s*(.+?)(?:\.\s|。|$)"
_SEPARATOR = r"[,;] |[，、；&]|\band\b|(?<=\w\w)[和与](?=\w\w)"
_ORDERED = r"(?i)\b(?:order|rank|sequence|respectively|sorted)|顺序|排序|依次|分别"
# These match tokens that are joined by spaces, with # for a number and @ for the expected answer.
_NOT = (
    r"\b(?:not|never|neither|nor|hardly|unlike|except|(?:rather|other) than|instead of|failed to"
    r"|(?:no|without)(?! \w+ (?:in|on|at|for|among)\b)|[不没无未非](?! [仅但同过论常洲来])) "
)
_DENIED = rf"{_NOT}@|\b(?:non|un) (?:- )?@"
_DENIED_NEARBY = (
    rf"{_NOT}(?:(?:(?!(?:but|and|only|just|until) )[a-z-]+ ){{0,4}}|(?:(?![而但])[{HAN}] ){{0,6}})@"
    r"|@ (?:(?:is|was) (?:not(?! only| just)|wrong|incorrect)\b|(?:并 )?不 是)"
)
_ITEM = r", (?:(?!(?:is|was|are|were|in|from|who|which) )[\w#]+ ){1,2}(?=[,.\n]|$|or\b|或)"
_HEDGED = (
    rf"(?:\bor|或|或 者|还 是) @|@ (?:{_ITEM})*(?:, )?(?:or\b|或|还 是)"
    rf"|@ (?:{_ITEM}){{3}}|, @ (?:{_ITEM}){{2}}|{_ITEM}, @ {_ITEM}|(?:{_ITEM}){{2}}, @ (?![\w#])"
)
_HEDGED_NUMBER = (
    r"# (?:\w+ )?(?:, )?(?:or|或) @|@ (?:\w+ )?(?:, )?(?:or|或) (?:#|more|less|fewer)"
    r"|# to @|@ to [#%]|# , # , (?:and )?@|# , @ (?:,|and) #|@ , # (?:,|and) #|# # @|# @ #|@ # #"
)
_BOUND = r"\b((?:more|less) than|at least|at most) @"


def is_right(text: str, expected: Any, question: str = "", tolerance: float | None = None) -> bool:
    """Whether `text` gives `expected`, or any one of a tuple of them, by the default rule.

    `tolerance` is how far a number may be from the expected one, in the expected one's unit.
    """
    if not isinstance(text, str):
        raise SettingsError(f"`text` cannot be a {type(text).__name__}. Pass `answer.text`.")
    if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise SettingsError(f"`tolerance` cannot be {tolerance!r}. Pass a number, 0 or more.")
    text = strip_citations(text.replace(question, "") if question.endswith(("?", "？")) else text)
    for option in expected if isinstance(expected, tuple | list | set | frozenset) else [expected]:
        same = partial(_is_same, tolerance=tolerance, is_float=isinstance(option, float))
        if any(_gives(text, each, question, same) for each in list_acceptable(option)):
            return True
    return False


def is_unread(text: str, expected: Any, question: str = "") -> bool:
    """Whether the rule found no answer in the text, so that it may be right in other words."""
    said = tokenise(text := strip_citations(text))
    for option in list_acceptable(expected):
        wanted = words_of(tokenise(option))
        if read_letter(option) or _read_yes_or_no(option) is not None:
            is_read = bool(_read_choice(text, question)) or _read_yes_or_no(text) is not None
        elif any(token.numeral for token in wanted):
            is_read = bool(_list_numbers(said) - _list_numbers(tokenise(question)))
        else:
            is_read = not wanted or bool(_find(said, wanted))
        if is_read:
            return False
    return not re.search(_UNSURE, text)


def list_acceptable(expected: Any) -> list[str]:
    """The expected answers as texts."""
    options = expected if isinstance(expected, tuple | list | set | frozenset) else [expected]
    whole = (int(o) if isinstance(o, float) and o.is_integer() else o for o in options)
    return [str(option) for option in whole if option is not None]


def _is_same(
    said: Token, word: Token, tolerance: float | None = None, is_float: bool = False
) -> bool:
    found, wanted = said.numeral, word.numeral
    if found is None or wanted is None:
        short, long = sorted((said.text, word.text), key=len)
        plurals = (f"{short}s", f"{short}es", f"{short[:-1]}ies") if len(short) > 2 else ()
        return long in (short, *plurals)
    value = convert(found.value, said.unit, word.unit, strict=True)
    if value is None or (said.is_operand and not word.is_operand):
        return False
    if word.measure and said.measure != word.measure and (any(said.unit) or found.percent):
        return False
    margin = Decimal(0) if wanted.precision == 1 else wanted.precision / 2
    if is_float:  # It has lost its trailing zeros, so 0.1 is taken as 0.10.
        margin = min(wanted.precision, Decimal(1).scaleb(min(wanted.value.adjusted() - 1, -2))) / 2
    scales = [Decimal(1)]
    if found.percent != wanted.percent and (wanted if found.percent else found).precision < 1:
        scales.append(Decimal("0.01") if found.percent else Decimal(100))
    for scale in scales:
        # The prompt asks for two decimals, so 7.38 will do for 7.375.
        step = found.precision * scale
        is_fine = step <= Decimal("0.01") and abs(value) >= 10 * found.precision
        rounding = step / 2 if is_fine and value == found.value else 0
        allowed = max(margin, rounding) if tolerance is None else Decimal(str(tolerance))
        if abs(value * scale - wanted.value) <= allowed:
            return True
    return False


def _gives(text: str, expected: str, question: str, same: Same = _is_same) -> bool:
    if letter := read_letter(expected):
        return _read_choice(text, question) == letter
    if re.fullmatch(rf"(?i)\W*(?:{_YES}|{_NO})\W*", expected):
        return _read_yes_or_no(text) == _read_yes_or_no(expected)
    if expected == "0" and re.search(_NONE, text) and not re.search(rf"{_UNSURE}|\d", text):
        return True
    if _states(text, re.sub(r"(?i)^(?:in|on|at) (?=an? |the |\d)", "", expected), question, same):
        return True
    items = [item for item in re.split(_SEPARATOR, expected) if item.strip()]
    is_list = len(items) > 1 and all(re.search(r"[^\W\d]{2}", item) for item in items)
    found = (_states(text, item, "", same, hedged=r"\bor @|@ or\b") for item in items)
    return is_list and not re.search(_ORDERED, question) and all(found)


def _read_choice(text: str, question: str) -> str | None:
    named = [key.upper() for key, words in list_options(question) if _states(text, words, "")]
    return read_chosen_letter(text) or (named[0] if len(named) == 1 else None)


def _read_yes_or_no(text: str) -> bool | None:
    start = r"(?:^|[.:,。\n]|\b(?:so|is|therefore) |答案[是为])[\s*\"]{0,9}"
    end = r"(?=[\s*\"]{0,9}(?:$|[.,;:!。\n—–(-]| (?:it|they|he|she|there|both|because)\b))"
    found = re.findall(rf"(?i){start}(?:({_YES})|{_NO}){end}|^(yes) (?!or|and)|^不是", text)
    verdicts = {any(groups) for groups in found}
    return verdicts.pop() if len(verdicts) == 1 else None


def _states(
    text: str, expected: str, question: str, same: Same = _is_same, hedged: str = ""
) -> bool:
    """Whether the text has the number or the whole phrase, as its answer."""
    if not (wanted := words_of(tokenise(expected))):
        return bool(expected.strip()) and expected.strip() in (text.strip(), *text.split())
    said, asked, first = tokenise(_narrow(text, wanted)), tokenise(question), wanted[0]
    unit = {*" ".join((first.unit.word, "per", *first.unit.per)).casefold().split()}
    is_amount = len(wanted) == 2 or all(token.text in unit for token in wanted[1:])
    if first.numeral and not first.is_operand and is_amount:
        wanted = wanted[:1] if first.measure or len(words_of(said)) == 1 else wanted
    is_number = len(wanted) == 1 and first.numeral is not None
    if in_question := _find(asked, wanted):
        if rival := _find_rival(asked, *in_question[-1]):
            said = tokenise(re.sub(r"(?i)^(?:of|between) [^,]*,", "", text))
            named = (s for s, e in _find(said, rival) if not re.search(_DENIED, _mark(said, s, e)))
            said = said[: next(named, len(said))]
        elif re.search(_UNSURE, text) or (is_number and _list_numbers(said) - _list_numbers(asked)):
            return False
    refused = f"{_DENIED}|{hedged or (_HEDGED_NUMBER if is_number else _HEDGED)}"
    if not re.search(_NOT, _mark(asked, 0, 0, 999)):  # "Which did not…?" is answered with a "not".
        refused += f"|{_DENIED_NEARBY}"
    for context in (_mark(said, *span) for span in _find(said, wanted, same)):
        bound = first.numeral and re.search(_BOUND, context)
        if not re.search(refused, context) and (not bound or bound[1] in _mark(asked, 0, 0, 999)):
            return True
    return False


def _narrow(text: str, wanted: list[Token]) -> str:
    """The part of the text that holds its answer, so that working and guesses do not score."""
    is_number = len(wanted) == 1 and wanted[0].numeral
    for part in re.findall(_ANNOUNCED, text)[-1:]:
        words = words_of(tokenise(part))
        is_short = len(words) <= 4 and _read_yes_or_no(part) is None
        if _list_numbers(words) if is_number else is_short:
            return str(part)
    if not is_number or len(_list_numbers(tokenise(text))) <= 4:
        return text
    sentences = [s for s in re.split(r"[.!?]\s|[。\n]", text) if _list_numbers(tokenise(s))]
    edges = [*sentences[:1], *sentences[-1:], *re.findall(r"=([^=]{1,20})$", text)]
    return "\n".join(edge for edge in edges if len(_list_numbers(tokenise(edge))) <= 4)


def _find_rival(asked: list[Token], start: int, end: int) -> list[Token]:
    """A word of the other option, when the question offers this one as a choice."""
    for side in (words_of(asked[end:]), words_of(asked[:start])[::-1]):
        if joint := re.match(r"(?:or|或 者|或|还 是|是 还) ", _mark(side, 0, 0)[2:]):
            return [t for t in side[joint[0].count(" ") :] if not _find(asked[start:end], [t])][:1]
    return []


def _list_numbers(tokens: list[Token]) -> set[Decimal]:
    return {token.numeral.value for token in tokens if token.numeral and not token.is_operand}


def _mark(tokens: list[Token], start: int, end: int, reach: int = 12) -> str:
    near = [*tokens[max(0, start - reach) : start], Token("@"), *tokens[end : end + reach]]
    # In "12, or 40%" the percentage is no rival to the count.
    is_count = not any(t.numeral and t.numeral.percent for t in tokens[start:end])
    shape = (t.text if not t.numeral else "#%"[is_count and t.numeral.percent] for t in near)
    return " ".join([*shape, ""]).replace("\n •", ",")


def _find(said: list[Token], wanted: list[Token], same: Same = _is_same) -> list[tuple[int, int]]:
    places = [at for at, token in enumerate(said) if words_of([token])]
    runs = (places[at : at + len(wanted)] for at in range(len(places) - len(wanted) + 1))
    return [
        (run[0], run[-1] + 1)
        for run in runs
        if all(same(said[at], word) for at, word in zip(run, wanted, strict=True))
    ]
