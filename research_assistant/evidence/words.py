"""A text as the checks read it: sentences of words, figures and the breaks between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from research_assistant.evidence.assertions import mask_spans
from research_assistant.evidence.numbers import INTERVAL_AFTER, find_typeset_numerals, is_year
from research_assistant.evidence.units import is_unit, read_unit
from research_assistant.evidence.vocabulary import (
    DENIAL,
    FUNCTION_WORDS,
    GROUP,
    PEOPLE,
    find_concept,
)
from research_assistant.library.terms import stem_word

COMMA, AND, CONTRAST, CLAUSE = 1, 2, 3, 4
"""How strongly a break parts the words on either side."""

_HAN = "\u3400-\u9fff"
_MARKEDLY = "明显|显著性?|统计学意义"
"""Words that the Chinese dictionary would join to the next, and so hide it."""
_BREAKS = {
    CLAUSE: "; ； while whereas but although though however yet 而 但 但是 然而",
    CONTRAST: "than vs versus v compared comparison against relative 比 相比 对比 较",
    AND: "and or nor & 和 与 及 或 以及",
    COMMA: ", ， 、 : ： — \n",
}
_STRENGTHS = {word: strength for strength, words in _BREAKS.items() for word in words.split(" ")}
_PIECE = re.compile(
    rf"{_MARKEDLY}|(?P<han>(?:(?!{_MARKEDLY})[{_HAN}])+)"
    r"|(?P<open>[(\[（])|(?P<close>[)\]）])|[,;:，；、：—&]"
    rf"|(?i:non[- ]?(?!e\b|eth))?[^\W\d_{_HAN}](?:[^\W_{_HAN}]|-\n(?=[a-z])|-(?=\d)|['’](?=t\b))*"
)
_SENTENCE_END = re.compile(
    r"(?<!\bal)(?<!\bvs)(?<!\bFig)(?<!\b[A-Za-z]\.[a-z])(?<!\b[A-Z])[.!?][\"”)]?\s+(?![a-z\s])"
    r"|[。！？]|\n\n|\n(?=[|*•▪-])|(?<=\|)\n"
)
_P_BEFORE = re.compile(r"(?i:\bp)(?:[- ]?values?)?\W{1,5}\Z")
_NUMBERED = re.compile(
    r"(?i:group|arm|day|week|month|year|grade|stage|type|phase|model|wave|trial|study|experiment"
    r"|cohort|site|level|class|quartile|quintile|第)s? ?\Z"
)
_MINOR_BEFORE = re.compile(
    r"(?:\d%? ?(?:±|\+/-|\ufffd|[-–—/]|of|of the|out of) ?|(?:CI|interval|IQR|SD|range)\W{1,3}"
    r"(?:[-−\d.·]+%? ?\w{0,3}(?:,| to) ?)?)\Z"
)
_LABELS = frozenset(range(31))
"""The numbers that can be part of a name, as in "group 2" and "day 28"."""
_LONGEST_SENTENCE = 900


@dataclass(frozen=True, slots=True)
class Token:
    """A word, a figure or a break."""

    kind: Literal["word", "figure", "break"]
    start: int
    end: int
    key: str = ""
    """A word's stem, or a figure's value: what two texts must share for it to match."""
    concept: str = ""
    """What a word has in common with its synonyms. For a figure, its unit or "%"."""
    depth: int = 0
    """The number of brackets around it."""
    strength: int = 0
    is_label: bool = False
    """Whether it can name what a figure is about, as a word does, and the 12 of "12 months"."""
    is_minor: bool = False
    """Whether it only qualifies another figure, as an interval, an SD and a denominator do."""

    @property
    def term(self) -> str:
        """What it is matched by: its concept if it is a word that has one, or else its key."""
        return (self.kind == "word" and self.concept) or self.key


def split_text(text: str, line_by_line: bool = False) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each sentence. One that is very long comes in parts."""
    ends = re.finditer("\n", text) if line_by_line else _SENTENCE_END.finditer(text)
    for start, end in pairwise([0, *(found.end() for found in ends), len(text)]):
        for at in range(start, end, _LONGEST_SENTENCE):
            yield at, min(end, at + _LONGEST_SENTENCE)


@lru_cache(maxsize=4096)
def read_tokens(text: str) -> tuple[Token, ...]:
    """The text's tokens, in order. Function words are left out."""
    figures = list(_read_figures(text))
    rest = mask_spans(text, [(figure.start, figure.end) for figure in figures])
    tokens, depth = [], 0
    pieces: dict[int, Token | re.Match[str]] = {figure.start: figure for figure in figures}
    pieces |= {found.start(): found for found in _PIECE.finditer(rest)}
    for _, piece in sorted(pieces.items()):
        if isinstance(piece, Token):
            tokens.append(replace(piece, depth=depth))
        elif piece["open"] or piece["close"]:
            depth = depth + 1 if piece["open"] else max(0, depth - 1)
        else:
            tokens += (replace(token, depth=depth) for token in _read_words(piece))
    return tuple(_join_phrases(tokens, text))


def find_terms(text: str) -> frozenset[str]:
    """The terms of a label, such as a table's heading. Its figures count as words."""
    return frozenset(token.term for token in read_tokens(text) if token.kind != "break")


def find_acronyms(tokens: tuple[Token, ...], text: str, known: frozenset[str]) -> dict[int, str]:
    """By a word's place, the `known` acronym that it helps to spell out, as a term."""
    places = [place for place, token in enumerate(tokens) if token.kind == "word"]
    initials = "".join(text[tokens[place].start].upper()[0] for place in places)
    return {
        place: stem_word(acronym)
        for acronym in known
        for found in re.finditer(re.escape(acronym), initials)
        for place in places[found.start() : found.end()]
    }


def _read_figures(text: str) -> Iterator[Token]:
    for numeral in find_typeset_numerals(text, words=True):
        if numeral.in_name or (numeral.spelled and numeral.value == 1):
            continue
        before = text[max(0, numeral.start - 28) : numeral.start]
        unit, end = read_unit(text, numeral.start, numeral.end)
        if numeral.percent or _P_BEFORE.search(before):
            concept, end = "%" if numeral.percent else "p", numeral.end
        elif unit.currency or is_unit(unit.word):
            concept = unit.currency or stem_word(unit.word)
        elif is_year(numeral.value) or (_NUMBERED.search(before) and numeral.value in _LABELS):
            concept, end = "year" if is_year(numeral.value) else "name", numeral.end
        else:
            concept, end = "", numeral.end
        key, is_label = f"{abs(numeral.value).normalize():f}", concept not in ("", "%", "p")
        is_minor = bool(_MINOR_BEFORE.search(before) or INTERVAL_AFTER.match(text, numeral.end))
        yield Token(
            "figure", numeral.start, end, key, concept, is_label=is_label, is_minor=is_minor
        )


def _read_words(piece: re.Match[str]) -> Iterator[Token]:
    words = [(piece[0], 0, len(piece[0]))]
    if piece["han"]:
        import rjieba

        words = rjieba.tokenize(piece[0])
    for written, start, end in words:
        word = re.sub(r"[-\s]", "", written).casefold()
        span = piece.start() + start, piece.start() + end
        if (strength := _STRENGTHS.get(word)) and written != "OR":
            yield Token("break", *span, word, strength=strength)
        elif word not in FUNCTION_WORDS or (written == "A" and piece.start()):
            yield Token("word", *span, stem_word(word), find_concept(word), is_label=True)


def _join_phrases(tokens: list[Token], text: str) -> Iterator[Token]:
    """Read "without pain" and "sample size" as one word each, and "not only" as no denial."""
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.concept == DENIAL and re.match(r" (?:only|just)\b|\.? ?\d|仅", text[token.end :]):
            continue
        if before and before.concept in (PEOPLE, GROUP) and token.key == stem_word("size"):
            continue
        if before and before.key in ("without", "非") and token.kind == "word":
            token = replace(token, key=f"non{token.key}", concept="")
        if token.key not in ("without", "非"):
            yield token
