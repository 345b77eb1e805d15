"""Splits an answer into words and numbers, each in one standard spelling."""

import re
import unicodedata
from calendar import month_name
from typing import Any, NamedTuple

from research_assistant.evidence.assertions import mask_spans
from research_assistant.evidence.dates import find_dates
from research_assistant.evidence.numerals import Numeral, find_numerals
from research_assistant.evidence.units import Unit, is_unit, read_unit

HAN = "\u3040-\u30ff\u3400-\u9fff"
_ARTICLE = r"(?:\b(?i:an|the)|\ba|(?:^|(?<=[.!?] ))A) [^\w\0]*"  # The A of "vitamin A" is none.
_TOKEN = re.compile(rf"(?:{_ARTICLE})?(\0+|[{HAN}]|[^\W_{HAN}]+#?)([^\w\0]*)")
_MARKS = str.maketrans("。、–—‑−’⁄", ".,----'/") | {ord("√"): " sqrt ", ord("π"): " pi "}
_CITATION = r"[\[【]\^?\d{1,3}(?: ?[,;–-] ?\d{1,3}){0,20}[\]】](?:\([^\s()]{0,500}\))?"
_PLACE = r"(?<=\])\(https?://[^\s()]{0,500}\)|\((?:pp?\.|page|source|table|figure) ?\d{1,4}\)"
_BULLET = r"(?m)^[ \t]*+(?:[-*+•] |\||\**\(?(?:1|(?!\A)\d{1,3})(?:[.)]\**[ \t]+|、)(?=\S))"
_DAY = r"(1[3-9]|2\d|3[01])"  # A date in figures is plain if one part can only be the day.
_DATE = rf"\b(?:{_DAY}[/.-](\d\d?)|(\d\d?)[/.-]{_DAY}|(\d\d?)[/.-]\5)[/.-](\d{{4}})\b"
_PARTS = "half|third|quarter|fifth|sixth|seventh|eighth|ninth|tenth"
_COUNT = r"(?:\d{1,3}|one|two|three|four|five|six|seven|eight|nine|ten|[一二两三四五六七八九十]+)"
_FRACTIONS = (
    r"(?<![\w./])(?:(?P<w>\d{1,3}) (?=\d\d?/))?(?P<n>\d{1,3}) ?/ ?(?P<d>\d{1,4})(?![\w/]|\.\d)",
    r"(?P<w>\d{1,3})? ?\\[dt]?frac\{(?P<n>\d{1,9})\}\{(?P<d>\d{1,9})\}",
    rf"\b(?:(?P<w>{_COUNT}) and )?(?P<n>{_COUNT}|a(?= half| \w+(?: of|\W*$)))[ -]"
    rf"(?P<d>{_PARTS})s?\b",
    rf"(?P<d>{_COUNT})分之(?P<n>{_COUNT})|(?P<w>{_COUNT})个半",
    r"一半|(?<!the )(?<!first )(?<!second )\bhalf(?: an?\b|(?= of\b|\W*$))",
)
_ODDS = r"(\d ?(\w*) or [\d.]+ ?\2\b)|(?<![a-z])(?-i:OR)(?=\W*(?:of |was |is |为|是)? ?\.?\d)"
_SPELLINGS: dict[str, Any] = {
    r"(?<!\w)_++|\*\*|`|</?(?!sup)\w+>|[-=]>|^> (?!\d)|[\u0300-\u036f]|[ T]00:00:00": "",
    r"(?<![a-z])([a-z])\.(?=[a-z]\.)|\b(non|un(?=-))[- ]|([cm]m)\s(?=Hg|H2O)": r"\1\2\3",
    _ODDS: lambda found: found[1] or " odds ratio ",  # But "5 mg OR 10 mg" offers a choice.
    r"n't\b|(?<=\bcan)not\b": " not",
    r"或者?|还是": " or ",
    r"(?<=[a-z\d])\+(?![\w(])|(?<=\+)\+": " positive ",
    r"(?-i:\b([A-Z]\w{0,2}\d*|[A-Z]+\d*))-(?![\w-])": r"\1 negative ",
    r"(?<![\d.,])(?<!\d )\d{1,3}(?: \d{3})+(?!\d)": lambda number: number[0].replace(" ", ","),
    r"(?<=\d) ?‰": "e-3",
    r"(?:>=|≥|\bno less than|至少) ?(?=[-$]?\.?\d)": " at least ",
    r"(?:<=|≤|\bno more than|至多) ?(?=[-$]?\.?\d)": " at most ",
    r"(?:(?<!sup)>|\b(?:over|above|greater than)|超过|大于) ?(?=[-$]?\.?\d)": " more than ",
    r"(?:<|\b(?:under|below|fewer than)|不到|小于) ?(?=[-$]?\.?\d)": " less than ",
    r"(?<=\d) ?([^\W\d]+)(?=(?: to |[-~到至])[\d.]+ ?\1)": "",  # A range needs its unit once.
    rf"\bbetween (\S+) and (?=\$?{_COUNT})|(\d%?) ?[-~到至] ?(?=\d)": r"\1\2 to ",
    r"\b(\d+(?:\.\d+)?)%? (?=to (\d+(?:\.\d+)?)(?!,?\d))": (  # A fall is not a range.
        lambda pair: pair[0] + "down " * (float(pair[1]) > float(pair[2]))
    ),
}
_OPERAND_BEFORE = re.compile(r"(?:\b(?:sqrt|log|ln|exp|sin|cos|tan)[ {(]*|\d[:/])\Z")
_OPERAND_AFTER = re.compile(r" *\\?(?:pi|sqrt)\b|[:/]\d|\^")


class Token(NamedTuple):
    """A word, a Chinese character or a number, with the punctuation after it."""

    text: str
    after: str
    numeral: Numeral | None = None
    unit: Unit = Unit()
    measure: str | bool = False  # Its currency, or whether it has a unit of measurement.
    is_operand: bool = False  # A number inside a name, a time or a formula.


def strip_citations(text: str) -> str:
    """Drop citation marks, and turn list numbering into bullets."""
    text = re.sub("[！-～]", lambda wide: unicodedata.normalize("NFKD", wide[0]), text)
    return re.sub(_BULLET, "• ", re.sub(f"(?i){_CITATION}|{_PLACE}", " ", text))


def tokenise(text: str) -> list[Token]:
    """A text's tokens, less its articles."""
    text, tokens = _respell(text), []
    numerals = {numeral.start: numeral for numeral in find_numerals(text, words=True)}
    for found in _TOKEN.finditer(mask_spans(text, [(n.start, n.end) for n in numerals.values()])):
        (start, end), after = found.span(1), re.sub(r"[^,.;:!?\n•|=-]", "", found[2])
        token = Token(text[start:end].casefold(), after, numeral := numerals.get(start))
        if numeral:
            before = numeral.in_name or _OPERAND_BEFORE.search(text, max(0, start - 9), start)
            is_part = bool(before or numeral.end < end or _OPERAND_AFTER.match(text, end))
            unit = read_unit(text, start, end)[0]
            token = Token(*token[:3], unit, unit.currency or is_unit(unit.word), is_part)
        tokens.append(token)
    return tokens


def normalise(text: str) -> tuple[str, ...]:
    """The words of a text, with one spelling for each number."""
    return tuple(str(t.numeral.value.normalize()) if t.numeral else t.text for t in tokenise(text))


def _respell(text: str) -> str:
    # Normalising alone would turn 10² into 102, and 2½ into 21/2.
    text = re.sub(r"(?<=[0-9])[⁻⁺]?[⁰¹²³⁴-⁹]+", r"^\g<0>", re.sub("[¼-¾⅐-⅞]", r" \g<0>", text))
    text = re.sub(_DATE, r"\6-\2\3\5-\1\4\5", unicodedata.normalize("NFKD", text).translate(_MARKS))
    titled = re.sub(r"\b[A-Za-z]+", lambda word: word[0].title(), text)
    for start, end, (year, month, day) in reversed(find_dates(titled)):
        if day or year:  # The day is written as a word, so that it is not taken for a count.
            text = f"{text[:start]} {'day' * day} {month_name[month]} {year or ''} {text[end:]}"
    for pattern, spelling in (dict.fromkeys(_FRACTIONS, _spell_fraction) | _SPELLINGS).items():
        text = re.sub(pattern, spelling, text, flags=re.I | re.M)
    return unicodedata.normalize("NFC", text)


def _spell_fraction(fraction: re.Match[str]) -> str:
    parts = {"w": 0.0, "n": 1.0, "d": 2.0}  # The whole part, the numerator and the denominator.
    for name, written in fraction.groupdict("").items():
        if written.lower() in (names := _PARTS.split("|")):
            parts[name] = names.index(written.lower()) + 2
        elif numerals := find_numerals(written, words=True):
            parts[name] = float(numerals[0].value)
    return f" {parts['w'] + parts['n'] / parts['d']:.12f}" if parts["d"] else fraction[0]
