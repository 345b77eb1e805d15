"""Calendar dates, which match however they are written."""

import re
from functools import lru_cache
from typing import NamedTuple


class Date(NamedTuple):
    """A month, with its year, its day or both; 0 for a part that was not given."""

    year: int
    month: int
    day: int


_NAMES = (
    "Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|"
    "Sep(?:t(?:ember)?)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?"
)
_MONTHS = {name[:3]: number for number, name in enumerate(_NAMES.split("|"), 1)}
_YEAR = r"(?P<y>[12]\d{3})(?!\d|[.,]\d)"
_MONTH = r"(?P<m>1[0-2]|0?[1-9])"
_DAY = r"(?P<d>3[01]|[12]\d|0?[1-9])"
_NTH = rf"{_DAY}(?:st|nd|rd|th)?\b(?![.,]\d|%)"
_FORMS = [
    re.compile(form, re.A)
    for form in (
        rf"(?<!\d){_YEAR}[-/]{_MONTH}[-/]{_DAY}(?!\d)",
        # Not inside a DOI or a version's number.
        rf"(?<![\w./])(?P<y>(?:19|20)\d\d)\.{_MONTH}\.{_DAY}(?!\.?\d)",
        rf"(?<!\d)(?:{_YEAR} ?年 ?)?{_MONTH} ?月(?: ?{_DAY} ?[日号])?",
        rf"\b(?P<m>{_NAMES})\b\.? {_NTH}(?:,? {_YEAR})?",
        rf"(?<![\d.,])\b{_NTH} (?:of )?(?P<m>{_NAMES})\b(?:,? {_YEAR})?",
        rf"\b(?P<m>{_NAMES})\b[.,]? (?:of )?{_YEAR}",
    )
]
_HINT = re.compile(rf"{'|'.join(_MONTHS)}|月|[-/.]\d\d?[-/.]\d")
_PART = re.compile(rf"(?<!\d)\d{{1,4}}(?!\d)|\b(?:{_NAMES})\b", re.A | re.I)
_NEAR = 30


def find_dates(text: str) -> list[tuple[int, int, Date]]:
    """The start, end and value of each date, in order."""
    if not _HINT.search(text):
        return []
    found: list[tuple[int, int, Date]] = []
    matches = (match for form in _FORMS for match in form.finditer(text))
    for match in sorted(matches, key=lambda match: (match.start(), -match.end())):
        parts = match.groupdict()
        if not found or match.start() >= found[-1][1]:
            date = Date(*(_parse(parts.get(name) or "0") for name in "ymd"))
            found.append((*match.span(), date))
    return found


def has_date(text: str, date: Date) -> bool:
    """Whether `text` gives that date, or its parts side by side, as in "3 | 15 | 2020"."""
    dates, groups = _find_dates_and_groups(text)
    if any(all(part in (0, own) for part, own in zip(date, d, strict=True)) for d in dates):
        return True
    parts = set(date) - {0}
    return len(parts) > 1 and any(parts <= group for group in groups)


@lru_cache(maxsize=256)
def _find_dates_and_groups(text: str) -> tuple[frozenset[Date], frozenset[frozenset[int]]]:
    found = find_dates(text)
    # The parts of a date with a year belong together, so they are not grouped with others.
    settled = {at for start, end, date in found if date.year for at in range(start, end)}
    parts = [(m.start(), _parse(m[0])) for m in _PART.finditer(text) if m.start() not in settled]
    groups = frozenset(
        frozenset(value for at, value in parts[index : index + 5] if at - first <= _NEAR)
        for index, (first, _) in enumerate(parts)
    )
    return frozenset(date for _, _, date in found), groups


def _parse(part: str) -> int:
    return int(part) if part.isdigit() else _MONTHS[part[:3].title()]
