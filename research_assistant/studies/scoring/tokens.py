"""Splits an answer into words, numbers and punctuation, each in one standard spelling."""

import re
import unicodedata
from dataclasses import dataclass

from research_assistant.evidence.numerals import Numeral, find_numerals

HAN = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{HAN}]|[^\W_{HAN}]+(?:\+\+?(?!\w)|#)?|[,.;:!?\n/~•|=-]")
_MARKS = str.maketrans("。、–—‑’", ".,---'")
_RAISED = re.compile(r"(?<=10)[⁻⁺]?[⁰¹²³⁴-⁹]+")
_SIGNS = {
    "<": "less than",
    "<=": "at most",
    "≤": "at most",
    ">": "more than",
    ">=": "at least",
    "≥": "at least",
}
# HTML tags, arrows and Markdown's quotation mark match first, so that they are not read as signs.
_SIGN = re.compile(r"</?\w+>|[-=]>|^> |(?P<sign>[<>]=?|[≤≥]) ?(?=-?\.?\d)", re.M)
_ARTICLES = {"a", "an", "the"}
_CITATION = re.compile(r"[\[【]\^?\d{1,3}(?: ?[,;–-] ?\d{1,3}){0,20}[\]】](?:\([^\s()]{0,500}\))?")
_LINK = re.compile(r"(?<=\])\(https?://[^\s()]{0,500}\)")
_PLACE = re.compile(r"\((?:pp?\.|page|source|table|figure) ?\d{1,4}\)", re.I)
_BULLET = re.compile(r"^[ \t]*+(?:[-*+•] |\|)", re.M)
_NUMBERING = re.compile(r"^[ \t*]*+\(?(\d{1,3})(?:[.)]\**[ \t]+|、)(?=\S)", re.M)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = _MONTH_NAMES.split()
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)}|{'|'.join(name[:3] for name in _MONTHS)}|sept)\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(rf"(?<![0-9a-z]){pattern}(?![0-9])")
    for pattern in (
        r"(?P<y>\d{4})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)(?:[ t]00:00:00)?",
        r"(?P<y>\d{4}) ?年 ?(?P<m>\d\d?) ?月(?: ?(?P<d>\d\d?) ?[日号])?",
        rf"{_MONTH} {_DAY},? (?P<y>\d{{4}})",
        rf"{_DAY} (?:of )?{_MONTH},? (?P<y>\d{{4}})",
    )
]


@dataclass(frozen=True, slots=True)
class Token:
    """A word, a Chinese character, a number or a punctuation mark."""

    text: str
    numeral: Numeral | None = None

    @property
    def is_mark(self) -> bool:
        return self.numeral is None and not self.text[0].isalnum()


def strip_citations(text: str) -> str:
    """Drop citation marks, and turn list numbering into bullets."""
    text = unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text))
    bare = _PLACE.sub(" ", _LINK.sub("", _CITATION.sub(" ", text)))
    numbers = [item[1] for item in _NUMBERING.finditer(bare)]
    if numbers[:1] == ["1"] or len(numbers) > 1:
        bare = _NUMBERING.sub("• ", bare)
    return _BULLET.sub("• ", bare)


def tokenise(text: str, *, literal: bool = False) -> list[Token]:
    """A text's tokens. Unless `literal`, number words become numbers and dates get one spelling."""
    text = _fold(text)
    if not literal:
        for pattern in _DATES:
            text = pattern.sub(_spell_date, text)
    tokens: list[Token] = []
    position = 0
    for numeral in find_numerals(text, words=not literal):
        tokens += map(Token, _TOKEN.findall(text[position : numeral.start]))
        tokens.append(Token(text[numeral.start : numeral.end], numeral))
        position = numeral.end
    tokens += map(Token, _TOKEN.findall(text[position:]))
    kept = [token for token in tokens if token.text not in _ARTICLES]
    return kept if words_of(kept) else tokens


def words_of(tokens: list[Token]) -> list[Token]:
    return [token for token in tokens if not token.is_mark]


def normalise(text: str) -> tuple[str, ...]:
    """The words of a text, with one spelling for each number."""
    return tuple(
        str(token.numeral.value.normalize()) if token.numeral else token.text
        for token in words_of(tokenise(text, literal=True))
    )


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFKD", _RAISED.sub(r"^\g<0>", text)).casefold().translate(_MARKS)
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", text))
    text = re.sub(r"(?<![a-z])(?:[a-z]\.){2,}", lambda short: short[0].replace(".", ""), text)
    text = _SIGN.sub(lambda found: f" {_SIGNS[found[1]]} " if found[1] else found[0], text)
    text = re.sub(r"\b(usd|eur|gbp|rmb|cny|jpy)(?=\d)", r"\1 ", text)
    text = re.sub(r"(?<!\w)_++|\*\*|`", " ", text.replace("{,}", ",").replace("\\%", "%"))
    return text.replace("n't", " not").replace("cannot", "can not").replace("&", " and ")


def _spell_date(match: re.Match[str]) -> str:
    written = match["m"]
    month = int(written) if written.isdigit() else [m[:3] for m in _MONTHS].index(written[:3]) + 1
    if not 1 <= month <= len(_MONTHS):
        return match[0]
    # The day is written as a word, such as "day5", so that it is not taken for a count.
    day = f"day{int(match['d'])}" if match["d"] else ""
    return f" {day} {_MONTHS[month - 1]} {match['y']} "
