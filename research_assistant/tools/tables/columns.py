"""Deciding whether each column holds numbers, dates or text, and which of its cells are missing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from research_assistant.tools.tables.calls import PANDAS_MISSING, TEXT, Code, Column
from research_assistant.tools.tables.numbers import Numbers, find_numbers

NO_VALUE = re.compile(
    r"\s*(?:[-–—.?*]*|n[./]?[ad]\.?|nan|none|null|missing|unknown|<NA>|#[A-Z/0 ]+[!?]?)\s*", re.I
)
"""What people and programs write in place of a number."""
BOUND = re.compile(r"\s*[<>≤≥~]")

_WORDS = frozenset({"NA", "N/A", "n/a", "None", "NULL", "null", "nan"})
"""Those of pandas's missing values that may be a value, as NA is Namibia."""
_CODE = re.compile(r"0\d.*|\+\d{8,}|\d{2,}E\d+")
_CODE_HEADING = re.compile(r"(?<![a-z])(?:id|code|version|section|item)(?![a-z])", re.IGNORECASE)
_DATE_HEADING = re.compile(r"dat(?:e|um)|day|time|born|birth|dob|start|_at$|日期|时间", re.I)
_DAY_COUNT = re.compile(r"[1-5]\d{4}(?:[.,]\d+)?")
_NUMBER_LIKE = re.compile(r"[\s.,+-]*\d[\d\s.,+-]*(?:[eE][-+]?\d+)?")
_LONG_INTEGER = re.compile(r"[-+]?\d{16,}")
_SENTINEL = re.compile(r"-9{2,}(?:[.,]0+)?")
_WHOLE_DATE = re.compile(r"(?:%Y\W%m\W%d|(?:%d\W+%[mbB]|%[mbB]\W+%d)\W+%Y)(?:[ T]%[HI][^z]*)?")
_PLAINEST = (
    re.compile(r"(?:0|[1-9][0-9]{0,14})\.(?:[0-9]{1,2}|[0-9]{4,})"),
    re.compile(r"[1-9][0-9]{0,14}"),
)
_MOST_STRAYS, _MOST_CATEGORIES, _MOST_ALIKE = 10, 100, 1000
_QUOTED_CHARS = 40


@dataclass(frozen=True)
class _Cells:
    """A column's distinct cells, each with its count. Only a workbook has any but texts."""

    name: Any
    counts: Counter[Any]

    @cached_property
    def texts(self) -> list[str]:
        return [cell for cell in self.counts if isinstance(cell, str)]

    @cached_property
    def stored(self) -> list[Any]:
        return [cell for cell in self.counts if not isinstance(cell, str)]

    @cached_property
    def gaps(self) -> frozenset[str]:
        """The cells that are missing values, if the column is not one of text."""
        return frozenset(filter(NO_VALUE.fullmatch, self.texts)) | (
            self.counts.keys() & PANDAS_MISSING
        )

    @cached_property
    def filled(self) -> list[str]:
        return [text for text in self.texts if text not in self.gaps]

    @cached_property
    def numbers(self) -> Numbers:
        return find_numbers(self.filled)

    @cached_property
    def share_of_numbers(self) -> float:
        """Of the cells that are not gaps. A workbook's dates count as numbers."""
        filled = self.counts.total() - self.count(self.gaps)
        return filled and 1 - self.count(self.numbers.others) / filled

    @cached_property
    def is_code(self) -> bool:
        """Whether its numbers would lose something as numbers, as 01234 would."""
        cells = self.numbers.cells
        if any(map(_CODE.fullmatch, cells)):
            return True
        if any(abs(int(each)) >= 2**63 for each in filter(_LONG_INTEGER.fullmatch, cells)):
            return True
        dotted = [cell for cell in cells if "." in cell]
        is_merged = len({cell.rstrip("0") for cell in dotted}) < len(dotted)
        return is_merged and bool(_CODE_HEADING.search(str(self.name)))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, with at most a few strays such as "<5" or "lost"."""
        strays = self.numbers.others
        if self.share_of_numbers < 0.5 or len(strays) > _MOST_STRAYS or self.is_code:
            return False
        words = [text for text in strays if not BOUND.match(text)]
        # Among whole numbers a word may be a value, as chromosome X is. So may "1,2,3" or "5 g".
        is_measured = not self.numbers.characters.isdisjoint(".,") or any(
            isinstance(cell, float) and cell % 1 for cell in self.stored
        )
        is_rare = self.count(words) <= max(1, self.counts.total() / 10)
        has_value = any(re.match(r"\W*\d", word) for word in words)
        return not words or (is_measured and is_rare and not has_value)

    def count(self, cells: Iterable[Any]) -> int:
        return sum(self.counts[cell] for cell in cells)


def decide_columns(
    names: Sequence[Any], columns: Iterable[Iterable[Any]], delimiter: str
) -> tuple[list[Column], dict[str, str]]:
    """How to read each column, and the options that hold for all. A workbook has no `delimiter`."""
    table = [_Cells(name, _count_cells(cells)) for name, cells in zip(names, columns, strict=True)]
    numeric = {n: cells.numbers for n, cells in enumerate(table) if cells.is_numeric}
    sure = {each.points[0] for each in numeric.values() if len(each.points) == 1}
    points = {n: _choose_point(each, sure, delimiter) for n, each in numeric.items()}
    changes = {n: each.list_replacements(points[n]) for n, each in numeric.items()}
    has_points = any(points[n] == "." and "." in each.characters for n, each in numeric.items())
    shared = _share_replacements(changes.values(), has_points) if delimiter else {}
    missing = frozenset().union(*(table[n].gaps for n in numeric))
    decided = []
    for n, cells in enumerate(table):
        if n not in numeric:
            decided.append(_decide_other(cells, missing))
            continue
        column = _decide_numbers(cells, _doubt_point(numeric[n], points[n], sure, delimiter))
        if not changes[n].items() <= shared.items():
            column = replace(column, dtype="", converter=_write_converter(changes[n]))
        decided.append(column)
    options = {"decimal": ","} if shared.get(",") == "." or "." in shared else {}
    marks = [old for old, new in shared.items() if not new]
    return decided, options | ({"thousands": marks[0]} if marks else {})


def quote_some(cells: Collection[Any], count: int = 3) -> str:
    """The first few cells as literals, each cut short."""
    texts = (str(cell) for cell in islice(cells, count))
    shown = (text if len(text) <= _QUOTED_CHARS else f"{text[:_QUOTED_CHARS]}…" for text in texts)
    more = f" and {len(cells) - count:,} more" if len(cells) > count else ""
    return ", ".join(map(repr, shown)) + more


def _count_cells(cells: Iterable[Any]) -> Counter[Any]:
    """Count each cell. For speed, a few of the plainest numbers stand for all the others."""
    counts = Counter(cells)
    for pattern in _PLAINEST:
        alike = list(filter(pattern.fullmatch, (cell for cell in counts if type(cell) is str)))
        if others := alike[_MOST_ALIKE:]:
            counts[alike[0]] += sum(map(counts.pop, others))
    return counts


def _choose_point(numbers: Numbers, sure: set[str], delimiter: str) -> str:
    """The decimal mark: by the column itself, by the other columns, or else by the delimiter."""
    if not numbers.is_ambiguous:
        return numbers.points[0]
    if len(sure) == 1 and (delimiter == ";" or "," in numbers.characters):
        return min(sure)
    is_european = delimiter == ";" and ("," in numbers.characters or _has_whole(numbers))
    return "," if is_european or (sure == {","} and _has_whole(numbers)) else "."


def _has_whole(numbers: Numbers) -> bool:
    """Whether some have no mark, though whoever writes 1.200 for 1.2 would write 850.000 too."""
    return any(cell.lstrip("-").isdecimal() and cell != "0" for cell in numbers.cells)


def _doubt_point(numbers: Numbers, point: str, sure: set[str], delimiter: str) -> str:
    """A note on the numbers' marks, if they could well mean something else."""
    marked = next((cell for cell in numbers.cells if "." in cell or "," in cell), "")
    if not numbers.is_ambiguous:
        is_doubtful = point == "," and delimiter in (",", "")  # "1,2" may be a list.
    elif point == "." and "." in marked:
        is_padded = _has_whole(numbers) and any(re.search(r"\.\d\d0", c) for c in numbers.cells)
        is_doubtful = sure != {"."} and bool(sure or is_padded or delimiter == ";")
    else:
        is_doubtful = sure != {point} or "." in marked
    kind = "a decimal mark" if point in marked else "a thousands mark"
    mark = point if point in marked else ".,".replace(point, "")
    return f"the {mark!r} of {marked!r} is read as {kind}, which is a guess" if is_doubtful else ""


def _share_replacements(changes: Iterable[dict[str, str]], has_points: bool) -> dict[str, str]:
    """The replacements that the options `decimal` and `thousands` can make for the whole file."""
    wanted = {pair for each in changes for pair in each.items()}
    is_english = has_points or (",", "") in wanted
    return dict(sorted(wanted & ({(",", "")} if is_english else {(",", "."), (".", "")})))


def _write_converter(changes: dict[str, str]) -> Code:
    cleaned = "".join(f".replace({old!r}, {new!r})" for old, new in changes.items())
    return Code(f"lambda v: pd.to_numeric(v{cleaned} if type(v) is str else v, errors='coerce')")


def _decide_numbers(cells: _Cells, doubt: str) -> Column:
    numbers, notes = cells.numbers, [doubt]
    missing = cells.gaps.union(numbers.others)
    if odd := sorted(cell for cell in missing if cell.strip() not in PANDAS_MISSING):
        count = f"{cells.count(odd):,} of {cells.counts.total():,} cells"
        notes.append(f"what is not a number is read as missing: {quote_some(odd)} ({count})")
    if numbers.unit:
        notes.append(f"the numbers are read without their {numbers.unit!r}")
    negative = [cell for cell in numbers.cells if cell[0] == "-"]
    negative += [f"{cell:g}" for cell in cells.stored if isinstance(cell, int | float) and cell < 0]
    if len(negative) == 1 and _SENTINEL.fullmatch(negative[0]):
        notes.append(f"{negative[0]} is read as a number, but may stand for a missing one")
    if _DATE_HEADING.search(str(cells.name)) and _are_day_counts([*numbers.cells, *cells.stored]):
        notes.append("the numbers may be a spreadsheet's dates, which count days from 1899-12-30")
    # A gap would make floats of them, and those have only 15 digits.
    is_long = missing and any(map(_LONG_INTEGER.fullmatch, numbers.cells))
    dtype = "Int64" if is_long and numbers.characters <= set("+-0123456789") else ""
    return Column(dtype=dtype, missing=missing, notes=tuple(filter(None, notes)))


def _are_day_counts(numbers: Sequence[Any]) -> bool:
    return bool(numbers) and all(_DAY_COUNT.fullmatch(str(number)) for number in numbers)


def _decide_other(cells: _Cells, missing_numbers: frozenset[str]) -> Column:
    """A column of dates, truth values or text. `missing_numbers` are the gaps among the numbers."""
    formats = [] if cells.stored else _find_date_formats(cells.filled)
    if len(formats) == 1:
        return Column(date_format=formats[0], missing=cells.gaps)
    if cells.filled and {text.lower() for text in cells.filled} <= {"true", "false"}:
        is_plain = cells.gaps <= PANDAS_MISSING
        return Column(missing=cells.gaps) if is_plain else _decide_text(cells, missing_numbers)
    column = _decide_text(cells, missing_numbers)
    if formats:
        note = f"the dates stay text, as {cells.filled[0]!r} may have the day or the month first"
    elif cells.share_of_numbers >= 0.5 and not cells.is_code:
        note = f"all is read as text, as some cells are: {quote_some(cells.numbers.others)}"
    else:
        return column
    return replace(column, notes=(*column.notes, note))


def _decide_text(cells: _Cells, missing_numbers: frozenset[str]) -> Column:
    words = cells.gaps & _WORDS
    # A file that has NA for a missing number has it for a missing text, but not beside ZA or EU.
    is_capitals = cells.filled and all(re.fullmatch("[A-Z]{2,5}", text) for text in cells.filled)
    kept = words - missing_numbers | (words & {"NA"} if is_capitals else set())
    if cells.share_of_numbers >= 0.5:
        kept = frozenset()
    missing = cells.gaps & PANDAS_MISSING - kept
    texts = cells.counts.keys() - missing
    notes = [
        f"{quote_some(sorted(kept))} is read as a text, not as missing" if kept else "",
        f"{quote_some(sorted(words - kept))} is read as missing" if words - kept else "",
        _find_near_duplicates(cells.filled),
    ]
    # pandas types a large file part by part, so a part that has only numbers would become numbers.
    like_numbers = cells.count(filter(_NUMBER_LIKE.fullmatch, cells.filled))
    is_at_risk = cells.stored or like_numbers > cells.count(texts) / 20
    return Column(
        dtype=TEXT if is_at_risk else "",
        missing=missing,
        texts=texts,
        notes=tuple(filter(None, notes)),
    )


def _find_near_duplicates(texts: Sequence[str]) -> str:
    """A note on two categories that differ only in spaces, capitals or the coding of an accent."""
    seen: dict[str, str] = {}
    for text in texts if len(texts) <= _MOST_CATEGORIES else ():
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())
        if seen.setdefault(key, text) != text:
            return f"the near twins {quote_some([seen[key], text])} are different values"
    return ""


def _find_date_formats(texts: Sequence[str]) -> list[str]:
    """The formats of a whole date that suit all the texts."""
    import pandas as pd

    if not texts or len(texts[0]) > _QUOTED_CHARS or not re.search(r"\d{4}", texts[0]):
        return []
    guesses = {pd.tseries.api.guess_datetime_format(texts[0], dayfirst=b) for b in (False, True)}
    whole = [form for form in guesses if form and _WHOLE_DATE.fullmatch(form)]
    return [f for f in whole if pd.to_datetime(texts, format=f, errors="coerce").notna().all()]
