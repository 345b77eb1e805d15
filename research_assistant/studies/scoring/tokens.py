"""Splits an answer into words, numbers and punctuation, each in one standard spelling."""

import re
import unicodedata
from calendar import month_abbr
from decimal import Decimal
from typing import NamedTuple

from research_assistant.evidence.dates import find_dates
from research_assistant.evidence.numerals import Numeral, find_numerals
from research_assistant.evidence.units import Unit, is_unit, read_unit

HAN = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{HAN}]|[^\W_{HAN}]+#?|[,.;:!?\n•|=-]")
_MARKS = str.maketrans("。、–—‑−’⁄", ".,----'/") | {ord("√"): " sqrt ", ord("π"): " pi "}
_CITATION = r"[\[【]\^?\d{1,3}(?: ?[,;–-] ?\d{1,3}){0,20}[\]】](?:\([^\s()]{0,500}\))?"
_PLACE = r"(?<=\])\(https?://[^\s()]{0,500}\)|\((?:pp?\.|page|source|table|figure) ?\d{1,4}\)"
_NUMBERING = re.compile(r"^[ \t*]*+\(?(\d{1,3})(?:[.)]\**[ \t]+|、)(?=\S)", re.M)
_PARTS = "half third quarter fifth sixth seventh eighth ninth tenth"
_COUNT = r"(?:\d{1,3}|one|two|three|four|five|six|seven|eight|nine|ten|[一二两三四五六七八九十]+)"
_FRACTIONS = (
    r"(?<![\w./])(?:(?P<w>\d{1,3}) (?=\d\d?/))?(?P<n>\d{1,3}) ?/ ?(?P<d>\d{1,4})(?![\w/]|\.\d)",
    r"(?P<w>\d{1,3})? ?\\[dt]?frac\{(?P<n>\d{1,9})\}\{(?P<d>\d{1,9})\}",
    rf"\b(?:(?P<w>{_COUNT}) and )?(?P<n>{_COUNT}|a(?= half| \w+(?: of|\W*$)))[ -]"
    rf"(?P<d>{_PARTS.replace(' ', '|')})s?\b",
    rf"(?P<d>{_COUNT})分之(?P<n>{_COUNT})|(?P<w>{_COUNT})个半",
)
_SPELLINGS = {
    r"(?<!\w)_++|\*\*|`|</?(?!sup)\w+>|[-=]>|^> (?!\d)|[\u0300-\u036f]": "",
    r"(?<![a-z])([a-z])\.(?=[a-z]\.)": r"\1",
    r"n't\b|(?<=\bcan)not\b": " not",
    r"&": " and ",
    r"(?<=[a-z\d])\+(?![\w(])|(?<=\+)\+": " positive ",
    r"(?-i:\b([A-Z]\w{0,2}\d*|[A-Z]+\d*))-(?![\w-])": r"\1 negative ",
    r"(?<![\d.,])(?<!\d )\d{1,3}(?: \d{3})+(?!\d)": lambda number: number[0].replace(" ", ","),
    r"(?<=\d) ?‰": "e-3",
    r"(?:>=|≥|\bno less than|至少) ?(?=[-$]?\.?\d)": " at least ",
    r"(?:<=|≤|\bno more than|至多) ?(?=[-$]?\.?\d)": " at most ",
    r"(?:(?<!sup)>|\b(?:over|above|greater than)|超过|大于) ?(?=[-$]?\.?\d)": " more than ",
    r"(?:<|\b(?:under|below|fewer than)|不到|小于) ?(?=[-$]?\.?\d)": " less than ",
    r"\bbetween (\S+) and (?=\$?\d)|(\d%?) ?[-~到至] ?(?=\d)": r"\1\2 to ",
    # A fall is not a range.
    r"\b(\d+(?:\.\d+)?)%? (?=to (\d+(?:\.\d+)?)(?!,?\d))": (
        lambda pair: pair[0] + "down " * (float(pair[1]) > float(pair[2]))
    ),
}
_OPERAND_BEFORE = re.compile(r"(?:\b(?:sqrt|log|ln|exp|sin|cos|tan)[ {(]*|\d:)\Z")
_OPERAND_AFTER = re.compile(r" *\\?(?:pi|sqrt)\b|:\d|\^")


class Token(NamedTuple):
    """A word, a Chinese character, a number or a punctuation mark."""

    text: str
    numeral: Numeral | None = None
    unit: Unit = Unit()
    is_operand: bool = False
    """Whether it is a number inside a name, a time or a formula."""

    @property
    def measure(self) -> str:
        """Its currency, or "unit" if it has a unit of measurement."""
        return self.unit.currency or "unit" * is_unit(self.unit.word)


def strip_citations(text: str) -> str:
    """Drop citation marks, and turn list numbering into bullets."""
    bare = re.sub(f"{_CITATION}|{_PLACE}", " ", _decompose(text), flags=re.I)
    numbers = _NUMBERING.findall(bare)
    if numbers[:1] == ["1"] or len(numbers) > 1:
        bare = _NUMBERING.sub("• ", bare)
    return re.sub(r"(?m)^[ \t]*+(?:[-*+•] |\|)", "• ", bare)


def tokenise(text: str) -> list[Token]:
    """A text's tokens, less its articles. The A of "vitamin A" is no article."""
    text = _respell(text)
    tokens, position = list[Token](), 0
    for numeral in find_numerals(text, words=True):
        start, end = numeral.start, numeral.end
        # 三四篇, two number words with no gap, is three or four.
        tokens += _split(text[position:start] or "或" * (numeral.spelled and position > 0))
        before = _OPERAND_BEFORE.search(text, max(0, start - 9), start)
        is_operand = bool(numeral.in_name or before or _OPERAND_AFTER.match(text, end))
        tokens.append(Token(text[start:end], numeral, read_unit(text, start, end)[0], is_operand))
        position = end
    return tokens + _split(text[position:])


def words_of(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if token.numeral or token.text[0].isalnum()]


def normalise(text: str) -> tuple[str, ...]:
    """The words of a text, with one spelling for each number."""
    words = words_of(tokenise(text))
    return tuple(str(t.numeral.value.normalize()) if t.numeral else t.text for t in words)


def _split(text: str) -> list[Token]:
    text = re.sub(r"\b(?i:an|the) |\ba |(?:^|(?<=[.!?] ))A ", " ", text)
    return [*map(Token, _TOKEN.findall(text.casefold()))]


def _decompose(text: str) -> str:
    # Normalising alone would turn 10² into 102, and 2½ into 21/2.
    text = re.sub(r"(?<=[0-9])[⁻⁺]?[⁰¹²³⁴-⁹]+", r"^\g<0>", text)
    return unicodedata.normalize("NFKD", re.sub("[¼-¾⅐-⅞]", r" \g<0>", text))


def _respell(text: str) -> str:
    text = re.sub(r"\b(\d\d?)([/.-])(\d\d?)\2(\d{4})\b", _order_date, _decompose(text))
    text = re.sub(r"(?<=\d)[ T]00:00:00", "", text.translate(_MARKS))
    titled = re.sub(r"\b[A-Za-z]+", lambda word: word[0].title(), text)
    for start, end, (year, month, day) in reversed(find_dates(titled)):
        # The day is written as a word, so that it is not taken for a count.
        parts = (day and "day" + "i" * day, month_abbr[month], year)
        if day or year:
            text = f"{text[:start]} {' '.join(str(part) for part in parts if part)} {text[end:]}"
    for pattern, spelling in {**dict.fromkeys(_FRACTIONS, _spell_fraction), **_SPELLINGS}.items():
        text = re.sub(pattern, spelling, text, flags=re.I | re.M)  # type: ignore[call-overload]
    return unicodedata.normalize("NFC", text)


def _order_date(date: re.Match[str]) -> str:
    month, day = sorted((int(date[1]), int(date[3])))
    return f"{date[4]}-{month}-{day}" if month <= 12 < day or month == day else date[0]


def _spell_fraction(fraction: re.Match[str]) -> str:
    def read(part: str, default: int) -> Decimal:
        if (written := (fraction[part] or "").lower()) in _PARTS.split():
            return Decimal(_PARTS.split().index(written) + 2)
        return next((n.value for n in find_numerals(written, words=True)), Decimal(default))

    below = read("d", 2)
    return f" {read('w', 0) + read('n', 1) / below:.12f}" if below else fraction[0]
