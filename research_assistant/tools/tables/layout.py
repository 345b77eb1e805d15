"""Finding which of a table's rows are data, and not a title, units, totals or footnotes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise, takewhile

from research_assistant.documents.delimited import find_header
from research_assistant.tools.tables.columns import BOUND, NO_VALUE, quote_some
from research_assistant.tools.tables.numbers import is_number, parse_number

Rows = Sequence[Sequence[str]]

_SAMPLE_ROWS = 200
_MOST_UNIT_ROWS, _MOST_TOTALS = 2, 50
_NOT_A_ROW = re.compile(r"[\s\x1a]*|```\w*|sep=.?", re.IGNORECASE)
_REMARK = re.compile(r"[#*†]|(?:notes?|sources?|注|来源)\s*[:：.]", re.IGNORECASE)
_PROSE = re.compile(r" \S+ |[\u3400-\u9fff]{8}")
_MEASUREMENT = re.compile(r"\W*\d[\d\WTZeE]*")
_TOTAL_WORD = re.compile("total[es]?|sum(?:me)?|gesamt|totaal|итого|[合总總小][计計]")
_TOTAL = re.compile(
    r"\s*(?:(?:\w+ ){0,2}(?:sub-?)?(?=total)|ins)?"
    rf"(?:{_TOTAL_WORD.pattern})(?: \(.*\))?[:：]?\s*",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:mean|average|median|sd|sem?|min|max|all|overall|平均值?):?", re.I)


@dataclass(frozen=True)
class Layout:
    """Where a table's data is. Rows are counted from 0."""

    header: int | None
    body: list[int]
    width: int
    """How many cells of a row are read, not counting its name."""
    has_row_names: bool
    """Whether each row starts with a name that has no heading, as R writes it."""
    notes: list[str]


def find_layout(rows: Rows) -> Layout | None:
    """The layout, with a note on each row that is left out. None if there are no rows."""
    filled = [n for n, row in enumerate(rows) if not _NOT_A_ROW.fullmatch("".join(row))]
    if not filled:
        return None
    start = find_header([rows[n] for n in filled[:_SAMPLE_ROWS]])
    if start == 1 and len(rows[filled[0]]) == 1 and rows[filled[1]][:-1] == ["1"]:
        start = 0  # R's file of one column, in which the rows are numbered.
    header, body = filled[start], filled[start + 1 :]
    left_out, labelled = {"above the header": filled[:start]}, _find_labelled(rows, body)
    for reason, find in (
        ("a repeat of the header", _find_repeats),
        ("a remark", _find_remarks),
        ("units or more headings", _find_units),
        ("a summary of other rows", partial(_find_totals, labelled)),
    ):
        left_out[reason] = found = find(rows, header, body)
        body = sorted(set(body).difference(found)) if found else body
    notes = [f"Left out as {why}: {_name_rows(rows, at)}." for why, at in left_out.items() if at]
    if totals := sorted(set(labelled).intersection(body)):
        notes.append(f"Read as data, but perhaps a total: {_name_rows(rows, totals)}.")
    headings, data = rows[header], [rows[n] for n in body]
    if _has_row_names(headings, data):
        return Layout(header, body, len(headings), True, notes)
    width = len(headings)
    while not any("".join(row[width - 1 : width]).strip() for row in chain([headings], data)):
        width -= 1
    uneven = [n for n in body if len(rows[n]) < width or "".join(rows[n][width:]).strip()]
    if uneven:
        notes.append(
            f"With more or fewer cells than the header, so that values may be lost or in the wrong "
            f"column: {_name_rows(rows, uneven)}."
        )
    if _is_like_data(headings[:width], data[:_SAMPLE_ROWS]):
        notes.append("The first row looks like data, so the columns are numbered from 0.")
        return Layout(None, [header, *body], width, False, notes)
    return Layout(header, body, width, False, notes)


def _name_rows(rows: Rows, numbers: Sequence[int]) -> str:
    named = (f"row {n + 1} ({quote_some(_list_filled(rows[n]), 4)})" for n in numbers[:2])
    return ", ".join(named) + (f" and {len(numbers) - 2:,} more rows" if numbers[2:] else "")


def _list_filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _list_column(rows: Rows, column: int) -> list[str]:
    """A column's cells that have a value."""
    return [
        row[column] for row in rows if column < len(row) and not NO_VALUE.fullmatch(row[column])
    ]


def _find_repeats(rows: Rows, header: int, body: list[int]) -> list[int]:
    return [n for n in body if rows[n] == rows[header]] if len(rows[header]) > 1 else []


def _find_remarks(rows: Rows, header: int, body: list[int]) -> list[int]:
    """Comment lines, and the footnotes: lone texts at the end that are marked or set apart."""
    if len(_list_filled(rows[header])) < 2:
        return []

    def is_lone(number: int) -> bool:
        first, *others = _list_filled(rows[number])
        return not (is_number(first) or others) or bool(first[0].isalpha() and _REMARK.match(first))

    comments = [n for n in body if len(rows[n]) == 1 and rows[n][0].startswith("#")]
    lone = len(list(takewhile(is_lone, reversed(body))))
    for above, n in pairwise(body[-lone - 1 :]):
        text = _list_filled(rows[n])[0]
        is_apart = n > above + 1 and _PROSE.search(text)
        if is_apart or _REMARK.match(text) or any(map(_TOTAL.fullmatch, rows[above])):
            return sorted({*comments, *body[body.index(n) :]})
    return comments


def _find_units(rows: Rows, header: int, body: list[int]) -> list[int]:
    """The first rows, if they have words where the others have numbers."""
    below = [rows[n] for n in body[_MOST_UNIT_ROWS:_SAMPLE_ROWS] or body[1:]]
    columns = [_list_column(below, n) for n in range(len(rows[header]))]
    measured = [
        n
        for n, cells in enumerate(columns)
        if sum(bool(_MEASUREMENT.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)
    ]

    def is_units(number: int) -> bool:
        cells = dict(enumerate(cell.strip() for cell in rows[number]))
        own = [text for n in measured if (text := cells.pop(n, ""))]
        if any(BOUND.match(text) or is_number(text) or text[0].isdigit() for text in own):
            return False
        units = [text for text in own if not NO_VALUE.fullmatch(text)]
        labels = [t for t in cells.values() if not re.fullmatch(r"-?|units?|[(\[].*", t, re.I)]
        if labels:
            return len(set(units)) > 1 or (0 < len(units) == len(own) and units[0][0] in "([")
        return bool(units or (cells and set(own) == {"-"}))

    return list(takewhile(is_units, body[:_MOST_UNIT_ROWS])) if len(columns) > 1 else []


def _find_labelled(rows: Rows, body: list[int]) -> list[int]:
    """The rows that have a cell such as "Total"."""
    likely = (n for n in body if _TOTAL_WORD.search("".join(rows[n]).lower()))
    return [n for n in likely if any(map(_TOTAL.fullmatch, rows[n]))]


def _find_totals(labelled: list[int], rows: Rows, header: int, body: list[int]) -> list[int]:
    """The rows that sum others up. A label is not enough, as Total is also a company."""
    labelled = sorted(set(labelled).intersection(body))
    if len(body) < 2 or len(labelled) > _MOST_TOTALS:
        return []
    inner = set(chain.from_iterable(rows[n] for n in body[: min(len(body) // 2, _SAMPLE_ROWS)]))

    def is_summary(number: int) -> bool:
        return number in labelled or any(
            _STATISTIC.fullmatch(cell.strip()) and cell not in inner for cell in rows[number]
        )

    last = sorted(islice(takewhile(is_summary, reversed(body)), _MOST_TOTALS))
    if not last and _lacks_label(rows[body[-1]], rows[body[-2]]) and len(body) > 3:
        last = body[-1:]
    marked = sorted({*labelled, *last})
    data = [n for n in body if n not in marked] if marked else []
    found = set()
    for above, n in pairwise([header, *marked]):
        groups = [[rows[k] for k in data if above < k < n], [rows[k] for k in data]]
        fits = [list(_compare_sums(rows[n], group, point)) for group in groups for point in ".,"]
        if n in last and any(map(any, fits)):
            found.update(last)
        elif any(each and 2 * sum(each) >= len(each) for each in fits):
            found.add(n)
    return sorted(found)


def _lacks_label(row: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row has only numbers, under one that has words too."""
    return all(map(is_number, _list_filled(row))) and any(
        not cell.strip() and re.search(r"[^\W\d]", other)
        for cell, other in zip(row, above, strict=False)
    )


def _compare_sums(row: Sequence[str], others: Rows, point: str) -> Iterator[bool]:
    """For each number in a row, whether it is the sum of its column, or the mean that it says."""
    is_mean = any(re.match("mean|average|平均", cell.strip(), re.IGNORECASE) for cell in row)
    for column, cell in enumerate(row):
        if claimed := parse_number(cell, point):
            parsed = (parse_number(each, point) for each in _list_column(others, column))
            values = [value for value in parsed if value is not None]
            decimals = len(re.sub(r"\D", "", cell.partition(point)[2]))
            # Each term may have been rounded, but not a count.
            slack = 10**-decimals * (0.51 if is_mean or not decimals else len(values) ** 0.5)
            found = sum(values) / (len(values) or 1) if is_mean else sum(values)
            yield len(values) > 1 and abs(found - claimed) <= slack + 1e-9 * abs(claimed)


def _has_row_names(headings: Sequence[str], data: Rows) -> bool:
    return (
        all(len(row) == len(headings) + 1 for row in data)
        and 2 * sum(bool(row[-1].strip()) for row in data) > len(data)
        and len({row[0] for row in data}) == len(data)
    )


def _is_like_data(headings: Sequence[str], data: Rows) -> bool:
    """Whether the first row has decimals, and otherwise only what its columns have below."""
    numbers = [parse_number(cell, "." if "." in cell else ",") for cell in headings]
    return any(number and number % 1 for number in numbers) and all(
        number is not None or cell in _list_column(data, n)
        for n, (cell, number) in enumerate(zip(headings, numbers, strict=True))
    )
