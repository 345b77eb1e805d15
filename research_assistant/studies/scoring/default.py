"""The default scoring rule: an answer must give the expected one, and not deny or hedge it."""

import re
from decimal import Decimal
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.evidence.units import convert
from research_assistant.studies.scoring.tokens import HAN, Token, strip_citations, tokenise

_YES, _NO = "yes|true|是的?|对的?|正确", "no|false|否|不是的?|不对?|没有|错误?"
_CHOICE = rf"(?i)\W*(?:option )?[A-J][\s).\]*]*|\W*(?:{_YES}|{_NO})\W*"
_VERDICT = r"(?i)(?:^|[.:,。\n]|\b(?:so|is|therefore) |答案[是为])[\s*\"]{0,9}"
_VERDICT += rf"(?:({_YES})|{_NO})(?=[\s*\"]{{0,9}}(?:$|[.,;:!。\n—–(-]"
_VERDICT += r"| (?:it|they|he|she|there|both|because)\b))|^(yes) (?!or|and)|^不是"
_UNSURE = r"(?i)(?:not|n't|unable to) (?:know|find|tell|determine|say|sure)|no (?:information|data)"
_UNSURE += "|无法|不知道|不确定|找不到|[未没]有?找到"
_NONE = r"(?i)^none\b|\bthere (?:are|is|were|was) (?:no|none)\b|^没有"
_ANNOUNCED = r"(?i:answer(?: is:?| would be|:)|correct \w+ is|答案[是为:])\s*"
_OPENING = r"^(?=\W*option.\**[).:、](?!(?s:.*)\soption.[).:、] ?\w))"
_CHOSEN = rf"(?:{_OPENING}|{_ANNOUNCED}|best \w+ is|say|choose|pick|boxed|选择?)\W*(option[A-J])"
_WORD = r"I [a-z]|(?<![a-z,] )A (?!(?:is|or|and|because) )[a-z]"  # The pronoun, or the article.
_LETTER = rf"(?:[Oo]ption |选项)?(?!{_WORD})(?<![A-Za-z\d'’.-])([A-J])(?!\.?[A-Za-z]|[\d+#'’-])"
_OPTION = r"(?im)(?:^|\s)\(?([A-J])[).:、．] ?(.+?)(?=\s\(?[A-J][).:、．]|$)"
_SEPARATOR = r"[,;] |[，、；&]|\band\b|(?<=\w\w)[和与](?=\w\w)"
_ABBREVIATED = r"((\w).+?) ?[(（]((?i:\2)[a-z]?[A-Z][\w-]*)[)）]"
_ORDERED = r"(?i)\b(?:order|rank|sequence|respectively|sorted)|顺序|排序|依次|分别"
# These match tokens that are joined by spaces, with # for a number and @ for the expected answer.
_NOT = (
    r"\b(?:not|never|neither|nor|hardly|unlike|except|(?:rather|other) than|instead of|failed to"
    r"|(?:no|without)(?! \w+ (?:in|on|at|for|among)\b)|[不没无未非](?! [仅但同过论常洲来])) "
)
_NEAR = rf"(?:(?:(?!(?:but|and|so|only|just|until) )[a-z-]+ ){{0,4}}|(?:(?![而但])[{HAN}] ){{0,6}})"
_DENIED = rf"{_NOT}{_NEAR}@|@ (?:is|was) (?:not(?! only| just)|wrong|incorrect)\b|@ 并? ?不 [是对]"
_ABSENT = r"@ (?:are|were|can|could) not(?! only| just)\b|@ (?:并 )?[不未] (?![仅但同过])"
_SUPPOSED = rf"\b(?:if|whether|如 果|是 否) {_NEAR}@ (?![\w#-])"
_BOUND = r"\b(?:(?:more|less) than|at least|at most) "
_ITEM = r"(?:, (?:(?!(?:is|was|are|were|in|from|who|which) )[\w#]+ ){1,2}(?=[,.\n]|$|or\b))"
_BURIED = rf"@ {_ITEM}{{3}}|, @ {_ITEM}{{2}}|{_ITEM}, @ {_ITEM}|{_ITEM}{{2}}, @ (?![\w#])"
_HEDGED = rf"\bor @|@ {_ITEM}*(?:, )?or\b|{_BURIED}"
_SERIES = r"# to @|@ to [#%]|(?=(?:# (?:, |and )*){0,2}@)(?:[#@] (?:, |and )*){3}"
_HEDGED_NUMBER = rf"# (?:\w+ )?(?:, )?or @|@ (?:\w+ )?(?:, )?or (?:#|more|less|fewer)|{_SERIES}"


def is_right(text: str, expected: Any, question: str = "", tolerance: float | None = None) -> bool:
    """Whether `text` gives `expected`, or any one of a tuple of them, by the default rule.

    `tolerance` is how far a number may be from the expected one, in the expected one's unit.
    """
    if not isinstance(text, str):
        raise SettingsError(f"`text` cannot be a {type(text).__name__}. Pass `answer.text`.")
    if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
        raise SettingsError(f"`tolerance` cannot be {tolerance!r}. Pass a number, 0 or more.")
    return any(_judge(text, option, question, tolerance) for option in list_acceptable(expected))


def is_unread(text: str, expected: Any, question: str = "") -> bool:
    """Whether the rule found no answer in the text, so that it may be right in other words."""
    marks = (_judge(text, option, question) for option in list_acceptable(expected))
    return all(mark is None for mark in marks) and not re.search(_UNSURE, text)


def list_acceptable(expected: Any) -> list[Any]:
    """The expected answers: the items of a tuple, or else the one value."""
    options = expected if isinstance(expected, tuple | list | set | frozenset) else [expected]
    return [option for option in options if option is not None]


def _judge(text: str, option: Any, question: str, tolerance: float | None = None) -> bool | None:
    """Whether the text is right; None if it has no answer of the expected kind."""
    text = strip_citations(text.replace(question, "") if question.endswith(("?", "？")) else text)
    expected = re.sub(r"(?i)^(?:in|on|at) (?=an? |the |\d)", "", str(option))
    if isinstance(option, float):  # It has lost its trailing zeros, so 0.1 is taken as 0.10.
        padded = f"{option:.{max(2, 1 - Decimal(expected).adjusted())}f}"
        expected = padded if float(padded) == option else expected
    if re.fullmatch(_CHOICE, expected):
        chosen = _read_choices(text, question)
        return bool(chosen & _read_choices(expected, "")) if chosen else None
    if expected in ("0", "0.00") and not re.search(rf"{_UNSURE}|\d", text):
        text = re.sub(_NONE, "0 ", text)
    if name := re.fullmatch(_ABBREVIATED, expected):
        return _judge(text, name[1], question) or _judge(text, name[3], question)
    is_given = _gives(text, expected, question, tolerance)
    items = [item for item in re.split(_SEPARATOR, expected) if item.strip()]
    is_list = len(items) > 1 and all(re.search(r"[^\W\d]{2}", item) for item in items)
    if is_given or not is_list or re.search(_ORDERED, question):
        return is_given
    apart = re.sub(r",(?!\d)|[、•]", ";", text)  # So that the items do not bury each other.
    return all(_gives(apart, item, "", tolerance) for item in items) or is_given


def _read_choices(text: str, question: str) -> set[str]:
    """The text's one yes or no, and the option that it announces last, opens with or has alone."""
    verdicts = {"yes" if any(groups) else "no" for groups in re.findall(_VERDICT, text)}
    marked = re.sub(_LETTER, r"option\1", text.upper() if re.fullmatch(_CHOICE, text) else text)
    letters = [key for key in {*re.findall("option[A-J]", marked)} if _gives(marked, key, "")]
    chosen = [key for key in re.findall(_CHOSEN, marked) if key in letters]
    named = [f"option{k.upper()}" for k, v in re.findall(_OPTION, question) if _gives(text, v, "")]
    return {found[0] for found in ([*verdicts], chosen[-1:] or letters or named) if len(found) == 1}


def _gives(text: str, expected: str, question: str, tolerance: float | None = None) -> bool | None:
    """Whether the text asserts the number or whole phrase; None if it has nothing like it."""
    if not (wanted := tokenise(expected)):
        return bool(expected.strip()) and expected.strip() in (text.strip(), *text.split())
    first, asked = wanted[0], tokenise(question)
    unit = " per ".join((first.unit.word, *first.unit.per)).casefold()
    if first.measure or (first.numeral and not first.is_operand and len(tokenise(text)) == 1):
        wanted = [first] if len(wanted) == 2 or all(t.text in unit for t in wanted[1:]) else wanted
    is_number = len(wanted) == 1 and first.numeral is not None
    has_new_number = first.numeral and _list_numbers(text) - _list_numbers(question)
    said = tokenise(_narrow(text, is_number))
    if rival := _find_rival(asked, wanted):
        said = tokenise(re.sub(r"(?i)^(?:of|between) [^,]*,", "", text))
        named = (at for at, near in _find(said, rival).items() if not re.search(f"{_NOT}@", near))
        said = said[: next(named, len(said))]
    elif _find(asked, wanted) and (re.search(_UNSURE, text) or (is_number and has_new_number)):
        return False
    refused = [f"{_NOT}@", _SUPPOSED, _HEDGED_NUMBER if is_number else _HEDGED]
    # "Which did not…?" is answered with a "not", and "How many were over 65?" with an "over".
    cues = {_NOT: _DENIED if is_number else f"{_DENIED}|{_ABSENT}"}
    cues[f"{_BOUND}|以 [上下]"] = rf"{_BOUND}@|@ (?:\w )?以 [上下]"
    refused += [pattern for cue, pattern in cues.items() if not re.search(cue, _join(asked))]
    if found := _find(said, wanted, tolerance):
        return any(not re.search("|".join(refused), near) for near in found.values())
    return False if rival or has_new_number else None


def _narrow(text: str, is_number: bool) -> str:
    """The part of the text that holds its answer, so that working and guesses do not score."""
    for part in re.findall(rf"{_ANNOUNCED}(.+?)(?:\.\s|。|$)", text)[-1:]:
        is_short = len(tokenise(part)) <= 4 and not re.search(_VERDICT, part)
        if _list_numbers(part) if is_number else is_short:
            return str(part)
    if not is_number or len(_list_numbers(text)) <= 4:
        return text
    sentences = [*filter(_list_numbers, re.split(r"[.!?]\s|[。\n]", text))]
    return "\n".join(sentences[:1] + sentences[-1:])


def _find_rival(asked: list[Token], wanted: list[Token]) -> list[Token]:
    """A word of the other option, when the question offers this one as a choice."""
    for at in _find(asked, wanted):
        for side in (asked[at + len(wanted) :], asked[:at][::-1]):
            if side and side[0].text == "or":
                return [token for token in side[1:] if not _find(wanted, [token])][:1]
    return []


def _find(said: list[Token], wanted: list[Token], tolerance: float | None = None) -> dict[int, str]:
    """Where the wanted tokens stand, each time with the text around them."""
    found, is_percent = {}, wanted[0].numeral and wanted[0].numeral.percent
    for at, end in enumerate(range(len(wanted), len(said) + 1)):
        is_part = said[at].is_operand and not wanted[0].is_operand
        if not is_part and all(_is_same(said[at + n], t, tolerance) for n, t in enumerate(wanted)):
            near = [*said[max(0, at - 12) : at], Token("@", said[end - 1].after), *said[end:][:12]]
            # In "12, or 40%" the percentage is no rival to the count.
            found[at] = _join(near).replace("%", "#" if is_percent else "%")
    return found


def _join(tokens: list[Token]) -> str:
    shapes = (("#%"[t.numeral.percent] if t.numeral else t.text, *t.after) for t in tokens)
    return "".join(f"{part} " for shape in shapes for part in shape).replace("\n •", ",")


def _is_same(said: Token, word: Token, tolerance: float | None) -> bool:
    found, wanted = said.numeral, word.numeral
    if found is None or wanted is None:
        short, long = sorted((said.text, word.text), key=len)
        plurals = (f"{short}s", f"{short}es", f"{short[:-1]}ies") if len(short) > 2 else ()
        return long in (short, *plurals)
    value = convert(found.value, said.unit, word.unit, strict=True)
    is_other = word.measure and said.measure != word.measure and (any(said.unit) or found.percent)
    if value is None or is_other:
        return False
    is_share = (wanted if found.percent else found).precision < 1
    can_round = value == found.value and abs(value) >= 10 * found.precision
    for scale in {Decimal(1), Decimal(100) ** (is_share * (wanted.percent - found.percent))}:
        # The prompt asks for two decimals, so 7.38 will do for 7.375.
        step = found.precision * scale * (can_round and found.precision * scale * 100 <= 1)
        margin = float(max(wanted.precision * (wanted.precision != 1), step)) / 2
        if float(abs(value * scale - wanted.value)) <= (margin if tolerance is None else tolerance):
            return True
    return False


def _list_numbers(text: str) -> set[Decimal]:
    return {t.numeral.value for t in tokenise(text) if t.numeral and not t.is_operand}
