"""Finding running headers and footers, which would interrupt sentences that cross a page."""

import re
from collections import Counter
from collections.abc import Iterator
from statistics import median_low

from research_assistant.documents.pdf.lines import Line

_MARGIN = 0.11
"""The share of a page's height, at its top and at its bottom, in which they may stand."""
_CLEARANCE = 1.8
"""The least distance from the body's nearest baseline, in ems of the body."""
_MAX_LINES = 4
_MAX_CELLS = 3
_MIN_PAGES = 3


def split_margins(
    lines: list[Line], bottom: float, top: float
) -> tuple[list[Line], list[Line], list[Line]]:
    """A page's head, body and foot. Heads and feet are small, and stand apart in the margin."""
    upright = sorted((line for line in lines if not line.style.angle), key=lambda line: -line.y)
    if not upright:
        return [], lines, []
    size, margin = median_low(line.size for line in upright), _MARGIN * (top - bottom)
    head = _take_outer(upright, sum(line.y > top - margin for line in upright), size)
    foot = _take_outer(upright[::-1], sum(line.y < bottom + margin for line in upright), size)
    taken = set(map(id, head + foot))
    return head, [line for line in lines if id(line) not in taken], foot[::-1]


def drop_repeats(pages: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Drop from each page the running headers, or footers, that an earlier page already has."""
    forms = [[set(_list_variants(text, n)) for text in texts] for n, texts in enumerate(pages)]
    counts = Counter(form for page in forms for form in set().union(*page))
    kept: list[tuple[str, ...]] = []
    last_seen: dict[str, int] = {}
    for number, (texts, page) in enumerate(zip(pages, forms, strict=True)):
        # Left and right pages may alternate. A header that returns later is kept again.
        recent = {form for each in page for form in each if last_seen.get(form, -3) >= number - 2}
        repeated = {form for form in recent if counts[form] >= _MIN_PAGES}
        kept.append(tuple(t for t, each in zip(texts, page, strict=True) if not each & repeated))
        last_seen |= {form: number for each in page for form in each}
    return kept


def _take_outer(lines: list[Line], in_margin: int, size: float) -> list[Line]:
    for count in range(1, min(in_margin, _MAX_LINES, len(lines) - 1) + 1):
        line, inner = lines[count - 1], lines[count]
        cells = len(line.split_cells())
        is_row = cells > _MAX_CELLS or 1 < cells == len(inner.split_cells())
        if is_row or line.size > 1.25 * size:
            break
        if abs(line.y - inner.y) > _CLEARANCE * size:
            return lines[:count]
    return []


def _list_variants(text: str, page: int) -> Iterator[str]:
    """The text, and a variant for each number in it that would match if that is a page number."""
    yield text
    for match in re.finditer(r"(?<!\S)\d{1,5}(?![^\s/])", text):
        # "Patient 3" on page 3 is not a page number.
        if not re.fullmatch(r"(?!page )[^\W\d]+ ", text[: match.start()], re.I):
            yield f"{text[: match.start()]}\0{int(match[0]) - page}\0{text[match.end() :]}"
