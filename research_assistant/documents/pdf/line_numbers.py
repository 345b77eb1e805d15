"""Removing a manuscript's line numbers, which would pass for figures in its sentences."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from research_assistant.documents.pdf.lines import Line, Word, find_lines

_STEPS = (1, 2, 5, 10)
_MAX_DIGITS = 5
_MIN_NUMBERS = 4
_CLEARANCE = 0.5
"""The least distance from any other text, in ems."""
_PAGE_EDGE = 0.06
"""The share of a page's height in which a banner may cross the margin."""
_PROSE_WIDTH = 12
"""The least width of a full line, in ems."""
_RUN_ON_SHARE = 0.25


class _Margin(NamedTuple):
    """Where a document prints its line numbers: one of them, and the step to the next."""

    number: Word
    step: int

    def holds(self, word: Word) -> bool:
        known = self.number
        shifts = word.left - known.left, word.right - known.right
        is_aligned = min(*map(abs, shifts), abs(sum(shifts)) / 2) < 0.15 * known.size
        return is_aligned and word.style == known.style


class LineNumbers:
    """The line numbers of one document.

    A column of numbers in a margin may also be a list's or a table's, so the text beside it has
    to show what it is. Pages that cannot, such as a title page, go by the pages that did.
    """

    def __init__(self) -> None:
        self.margins: list[_Margin] = []

    def remove(self, words: list[Word], bottom: float, top: float) -> list[Word]:
        """A page's words, less its line numbers."""
        columns = list(_find_columns(words))
        edge = _PAGE_EDGE * (top - bottom)
        unknown = [
            (column, step)
            for column in columns
            if (step := _find_step(column))
            and not self._select_known(column)
            and _is_clear(column, words, bottom + edge, top - edge)
        ]
        numbers = [word for column in columns for word in self._select_known(column)]
        if unknown:
            rest = _drop(words, numbers + [word for column, _ in unknown for word in column])
            lines = find_lines([replace(word) for word in rest])
            for column, step in unknown:
                if _counts_lines(column, step, lines):
                    self.margins.append(_Margin(replace(column[len(column) // 2]), step))
                    numbers += column
        return _drop(words, numbers) if numbers else words

    def _select_known(self, column: list[Word]) -> list[Word]:
        for margin in self.margins:
            held = list(filter(margin.holds, column))
            is_alone = len(held) == len(column) == 1 and int(held[0].text) % margin.step == 0
            if is_alone or _find_step(held) == margin.step:
                return held
        return []


def _find_columns(words: list[Word]) -> Iterator[list[Word]]:
    """The whole numbers that stand over one another, each column from the top."""
    numbers = [word for word in words if word.text.isdecimal() and len(word.text) <= _MAX_DIGITS]
    columns: list[list[Word]] = []
    reach = float("-inf")
    for word in sorted(numbers, key=lambda each: each.left):
        if word.left > reach:
            columns.append([])
        columns[-1].append(word)
        reach = max(reach, word.right)
    return (sorted(column, key=lambda word: -word.y) for column in columns)


def _find_step(column: list[Word]) -> int:
    """What most of a column counts in, or 0. It may start again, or skip a table's lines."""
    if len(column) < 2:
        return 0
    steps = Counter(int(b.text) - int(a.text) for a, b in pairwise(column))
    step = max(_STEPS, key=steps.__getitem__)
    return step if 2 * steps[step] >= steps.total() else 0


def _is_clear(column: list[Word], words: list[Word], bottom: float, top: float) -> bool:
    """Whether nothing else is in line with a column, as a heading is with a list or a table."""
    style, members = column[0].style, set(map(id, column))
    left = min(word.left for word in column) - _CLEARANCE * style.size
    right = max(word.right for word in column) + _CLEARANCE * style.size
    return not any(
        word.left < right
        and left < word.right
        and id(word) not in members
        and word.style.angle == style.angle
        and (style.angle or bottom < word.y < top)
        for word in words
    )


def _counts_lines(column: list[Word], step: int, lines: list[Line]) -> bool:
    """Whether numbers count the lines beside them, rather than items or rows."""
    first, last = column[0], column[-1]
    reach = 0.3 * first.size
    beside = [
        line
        for line in lines
        if last.y - reach < line.y < first.y + reach and line.style.angle == first.style.angle
    ]
    prose = [line for line in beside if _is_prose(line)]
    if len(prose) < _MIN_NUMBERS - 1:
        return False
    level = [line for line in beside if any(abs(line.y - word.y) < reach for word in column)]
    if step > 1:
        # The first cells of a table may count in fives, but not once in five lines.
        return len(beside) > 0.6 * step * (len(column) - 1) + 1 and 2 * len(prose) > len(beside)
    if len(column) < _MIN_NUMBERS:
        return False
    if 2 * len({round(line.y) for line in level}) < len(column):
        # A ruler is printed at even distances, wherever the lines fall.
        drops = [a.y - b.y for a, b in pairwise(column)]
        return len(column) > 5 * _MIN_NUMBERS and max(drops) < 1.2 * min(drops)
    full = 0.75 * median(line.right - line.left for line in prose)
    numbered = set(map(id, level))
    run_on = sum(
        id(line) in numbered and above.right - above.left > full and _runs_on(above, line)
        for above, line in pairwise(beside)
    )
    is_smaller = first.size < 0.9 * median(line.size for line in prose)
    is_every_line = len(level) == len(beside) < 2 * len(prose)
    return run_on >= max(_RUN_ON_SHARE * len(level), 2) or (is_smaller and is_every_line)


def _is_prose(line: Line) -> bool:
    return line.right - line.left > _PROSE_WIDTH * line.size and len(line.split_cells()) == 1


def _runs_on(above: Line, line: Line) -> bool:
    """Whether a sentence goes on from one line into the next."""
    start = line.text[:1]
    is_open = not above.text.endswith((".", "。", ";", "；", "?", "？", ":"))
    return is_open and start.isalpha() and not start.isupper() and _is_prose(above)


def _drop(words: list[Word], numbers: list[Word]) -> list[Word]:
    dropped = set(map(id, numbers))
    kept, space = [], ""
    for word in words:
        if id(word) in dropped:
            space += word.before
        else:
            kept.append(replace(word, before=space + word.before) if space else word)
            space = ""
    return kept
