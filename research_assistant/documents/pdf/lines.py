"""Words gathered into lines, with raised and lowered text kept apart from numbers."""

import math
import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

# Distances are in ems of the surrounding text.
_SPACE = 0.17
_CELL_GAP = 0.75
_RAISED, _LOWERED = 1, -1
_OPERATORS = frozenset("=<>≤≥±×+")
_UNMARKED = re.compile(r"[\W_]*|TM")
_ORDINAL = re.compile(r"st|nd|rd|th")
_EXPRESSION = re.compile(r".[+/=×]|\w \w|[^\W\d][-−]\w")
_FUSES = re.compile(r"\d|[^\W\d]{3}|[A-Z][a-z]")


class Style(NamedTuple):
    """How a stretch of text is printed."""

    size: float
    angle: int = 0
    """Degrees anticlockwise from the page's horizontal."""
    font: str = ""
    hidden: bool = False
    """Whether it is invisible, as is the text that OCR software lays over a scan."""

    def to_upright(self, x: float, y: float) -> tuple[float, float]:
        """A point of the page, as distances along this text and up from it."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return x * cos + y * sin, y * cos - x * sin


@dataclass(slots=True)
class Word:
    """Text in one style on one baseline: a word, part of one, or a whole line of prose."""

    text: str
    left: float
    right: float
    y: float
    size: float
    style: Style
    before: str
    """The white space that comes before it."""
    level: int = 0
    """1 when raised, -1 when lowered."""
    placed: bool = False
    """Whether the PDF positions it separately, with no space character first, as for a cell."""


@dataclass(slots=True)
class Line:
    """Words that are printed side by side."""

    words: list[Word]
    y: float
    size: float
    style: Style
    _text: str | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def left(self) -> float:
        return self.words[0].left

    @property
    def right(self) -> float:
        return self.words[-1].right

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = self._write()
        return self._text

    def _write(self) -> str:
        if not any(word.level for word in self.words):
            return "".join([word.before + word.text for word in self.words]).strip()
        text, previous = "", 0
        for level, group in groupby(self.words, lambda word: word.level):
            part = "".join(word.before + word.text for word in group)
            if level:
                part = _mark_script(part, level, text, previous)
            elif previous and text[-1].isalnum():
                fuses = _FUSES.match(part) if previous == _RAISED else part[0].isdigit()
                part = f" {part}" if fuses else part
            text, previous = text + part, level
        return text.strip()

    def part(self, words: list[Word]) -> "Line":
        return Line(words, self.y, self.size, self.style)

    def split_cells(self, *, tight: bool = False) -> list["Line"]:
        """Split the line at gaps wider than spaces; if `tight`, also before each placed word."""
        words, wide = self.words, _CELL_GAP * self.size
        cuts = [
            n
            for n, (a, b) in enumerate(pairwise(words), 1)
            if b.left - a.right > wide or (tight and b.placed and b.before and not _is_inline(a, b))
        ]
        if not cuts or self._is_justified():
            return [self]
        return [self.part(words[start:end]) for start, end in pairwise([0, *cuts, len(words)])]

    def _is_justified(self) -> bool:
        """Whether it is prose whose spaces were all stretched alike."""
        spaced = [(a, b) for a, b in pairwise(self.words) if b.before]
        gaps = [(b.left - a.right) / self.size for a, b in spaced]
        if len(gaps) < 2 or max(gaps) - min(gaps) > 0.2 or max(gaps) > 4:
            return False
        return 3 * sum(b.text[0].islower() for _, b in spaced) >= len(spaced)


def find_lines(words: list[Word]) -> list[Line]:
    """Group words into lines, and set each word's level and the space before it."""
    if not words:
        return []
    base = words[0]
    groups = [[base]]
    for word in words[1:]:
        if not _is_same_line(base, groups[-1][-1], word):
            groups.append([word])
            base = word
            continue
        last = groups[-1][-1]
        if abs(word.y - base.y) > 0.07 * base.size and not word.style.hidden:
            word.level = _find_level(base, last, word)
            if not word.level:
                _mark_leading(groups[-1], word)
        if _is_fraction(base, last, word):
            last.text, last.level, last.before = f"{last.text}/{word.text}", 0, " "
            last.right = max(last.right, word.right)
            continue
        gap = (word.left - last.right) / (base.size if word.level else word.size)
        if word.level or last.level:
            spaced = gap > (0.22 if word.level else 0.12) or (" " in word.before and gap > 0.1)
        elif word.before:
            spaced = gap > _SPACE or gap < -1 or " " in word.before or _is_apart(last, word)
        else:
            spaced = gap > 0.4 or _is_apart(last, word)
        word.before = " " if spaced else ""
        groups[-1].append(word)
        if not word.level:
            base = word
    return [_make_line(group) for group in groups]


def _make_line(words: list[Word]) -> Line:
    words[0].before = ""
    main = max(words, key=lambda word: 0 if word.level else len(word.text))
    return Line(words, main.y, main.size, main.style)


def _is_same_line(base: Word, last: Word, word: Word) -> bool:
    if 3 < (word.style.angle - base.style.angle) % 360 < 357:
        return False
    shift = abs(word.y - base.y)
    if shift < 0.1 * word.size:
        # Right-to-left text runs backwards, but PDFium does not break its line.
        return word.left >= base.left or "\n" not in word.before
    size = max(base.size, word.size)
    is_near = word.left - last.right < 0.6 * size
    reach = 0.75 if is_near and min(base.size, word.size) < 0.9 * size else 0.56 if is_near else 0.4
    return shift < reach * size and word.left > max(base.left, base.right - 0.6 * size)


def _is_inline(a: Word, b: Word) -> bool:
    """Whether a gap is one that typesetting puts round an operator, or round Chinese text."""
    mixes_scripts = (a.text[-1] >= "\u2e80") != (b.text[0] >= "\u2e80")
    is_narrow = b.left - a.right < 0.33 * b.size
    return (mixes_scripts and is_narrow) or bool(_OPERATORS & {a.text, b.text})


def _is_apart(last: Word, word: Word) -> bool:
    """Whether two numbers that touch differ in height or size, and so are not one number."""
    differ = abs(word.y - last.y) > 0.1 * word.size or not 0.8 < word.size / last.size < 1.25
    return differ and last.text[-1].isdigit() and word.text[0].isdigit()


def _find_level(base: Word, last: Word, word: Word) -> int:
    shift, scale = (word.y - base.y) / base.size, word.size / base.size
    if word.left - last.right > 0.6 * base.size or not 0.4 < scale < 1.05:
        return 0
    if scale < 0.92:
        return _RAISED if shift > 0.15 else _LOWERED if shift < 0 else 0
    # At full size, only a number that touches its neighbour is taken for an exponent.
    touches = word.left - last.right < _SPACE * base.size
    return _RAISED if shift > 0.2 and touches and word.text[-1] in "0123456789-−" else 0


def _is_fraction(base: Word, upper: Word, lower: Word) -> bool:
    """Whether `upper` is centred over `lower`, which stands lower than a subscript would."""
    if (upper.level, lower.level) != (_RAISED, _LOWERED) or base.y - lower.y < 0.3 * base.size:
        return False
    is_centred = abs(upper.left + upper.right - lower.left - lower.right) < 0.2 * base.size
    return is_centred and upper.left - base.right > 0.05 * base.size


def _mark_leading(words: list[Word], following: Word) -> None:
    """Raise a mark that comes before its text, as in a footnote or an isotope."""
    size = following.size
    for word in reversed(words):
        is_small = 0.4 < word.size / size < 0.92 and len(word.text) < 8
        is_far = following.left - word.right > 2 * size
        if not is_small or is_far or word.y - following.y < 0.15 * size:
            break
        word.level = _RAISED


def _mark_script(part: str, level: int, preceding: str, previous_level: int) -> str:
    """Raised or lowered text, written as `^5` or `_2` wherever it would be misread without."""
    text = part.lstrip()
    space = part[: len(part) - len(text)]
    after_digit = preceding[-1:].isdigit()
    if _UNMARKED.fullmatch(text) or (after_digit and _ORDINAL.fullmatch(text)):
        return part
    if level == _LOWERED:
        return f"_{text}" if after_digit or previous_level else part
    text = re.sub(r" ?([-−–+,]) ?", r"\1", text)
    if after_digit and re.search(r"(?<![\d.])10$", preceding) and re.fullmatch(r"[-−–]\d+", text):
        space = ""
    return f"{space}^({text})" if _EXPRESSION.search(text) else f"{space}^{text}"
