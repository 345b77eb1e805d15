"""Finding the header and the rows in a sheet, a delimited file or a list of lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from research_assistant.studies.questions.headings import (
    QuestionsError,
    find_roles,
    listed,
    no_question_column,
    role_of,
)

Rows = Sequence[Sequence[str]]

_TITLE_ROWS = 30
_ASKS = re.compile(r"[?？][\"'”)\s]*$")
_ENDS = re.compile(r"[?？.。!！][\"'”)\s]*$")
_GOES_ON = re.compile(r" +\S|\d{3}\b")
_LABEL = re.compile(r"[A-Za-z_]{3,20}|.{0,40}(?:\bquestions|问题列表|问题清单):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Rows under headings, from any kind of input."""

    origin: str
    """What to call it in a message."""
    headings: Sequence[str]
    rows: Sequence[tuple[int, Sequence[Any]]]
    """Each with the number that the user sees it under, and one cell for each heading."""
    unit: str = "row"


def find_header(rows: Rows, column: str | None) -> tuple[tuple[int, ...], int] | None:
    """How much the best row is like a header, and its index. A title can read "Questions" too."""
    candidates, seen = [], 0
    for index, row in enumerate(rows):
        if not (cells := _filled(row)):
            continue
        roles = {role_of(cell, column) for cell in cells} - {None}
        if "question" in roles and not _is_sentence(cells):
            candidates.append(((len(roles), len(cells), len(row)), index))
        seen += 1
        # Below the first question, a cell that reads "query" is a value.
        if seen > _TITLE_ROWS or (candidates and any(map(_ASKS.search, cells))):
            break
    return max(candidates, key=lambda each: each[0], default=None)


def _is_sentence(cells: Sequence[str]) -> bool:
    """Split at its commas, "What are key, query, and value?" seems to have a heading."""
    first, last = cells[0], cells[-1]
    wordy = " " in last or not last.isascii()
    return wordy and bool(_ENDS.search(last)) and not (role_of(first) or role_of(last))


def has_questions(rows: Rows, column: str | None) -> bool:
    """Whether a sheet holds questions, under a header or not."""
    if header := find_header(rows, column):
        return any(map(_filled, rows[header[1] + 1 :]))
    filled = [cells for row in rows if (cells := _filled(row))]
    asking = sum(len(cells) == 1 and bool(_ASKS.search(cells[0])) for cells in filled)
    return column is None and asking > len(filled) / 2


def is_prose(row: Sequence[str]) -> bool:
    """Whether the cells are one sentence that was split at its commas."""
    return all(map(_GOES_ON.match, row[1:])) and not any(map(_ASKS.search, row[:-1]))


def table_grid(rows: Rows, column: str | None, origin: str, delimiter: str = "") -> Grid:
    """The rows below the header. `delimiter` is what they were split at, if they were."""
    found = find_header(rows, column)
    if found is None:
        return _headless(rows, column, origin)
    start = found[1]
    header = rows[start]
    headings = [cell.strip() for cell in header]
    _check_titles(rows[:start], headings, origin)
    position = find_roles(headings, column, origin).question
    body: list[tuple[int, list[str]]] = []
    for number, row in enumerate(rows[start + 1 :], start + 2):
        cells = _filled(row)
        # A header comes again where files were joined, and may follow a title like it.
        if not cells or cells == _filled(header):
            continue
        if not body and len(cells) == 1 == len(_filled(header)) and role_of(cells[0]) == "question":
            continue
        if delimiter:
            row = _rejoined(row, header, position, delimiter)
        if _filled(row[len(header) :]):
            raise QuestionsError(
                f"In {origin}, row {number} has more cells than the header has headings. "
                f"Put quotation marks around any text that contains {delimiter!r}, "
                "or add the missing heading."
            )
        body.append((number, [*row, *[""] * len(header)][: len(header)]))
    used = [n for n, name in enumerate(headings) if name or any(r[n].strip() for _, r in body)]
    return Grid(origin, [headings[n] for n in used], [(k, [r[n] for n in used]) for k, r in body])


def _check_titles(above: Rows, headings: Sequence[str], origin: str) -> None:
    """Rows above the header are left out, so they must not be questions."""
    if sum(role_of(heading) is not None for heading in headings) > 1:
        return
    for number, row in enumerate(above, 1):
        is_title = number == 1 and len(_filled(row)) < len(_filled(headings))
        if not is_title and any(map(_ASKS.search, row)):
            raise QuestionsError(
                f"In {origin}, row {number} reads like a question, but is above the header in row "
                f"{len(above) + 1}. Put the heading `question` in the first row."
            )


def _rejoined(row: Sequence[str], header: Sequence[str], at: int, delimiter: str) -> Sequence[str]:
    """Mend a question that was typed with commas and without quotation marks."""
    surplus = len(row) - len(header)
    if delimiter not in ",;" or at >= len(row) - 1 or not row[at].strip():
        return row
    ends = [n for n in range(at, len(row)) if _ASKS.search(row[n])]
    end = ends[0] if ends else at + surplus
    padded = any(cell.startswith(" ") for cell in header[1:])
    if end <= at or not is_prose(row[at : end + 1]):
        return row
    # With a space after every delimiter, only the question mark and the count tell them apart.
    if padded and (end != at + surplus or not (ends or at == len(header) - 1)):
        return row
    if not ends and (_ENDS.search(row[at]) or not row[at + 1].startswith(" ")):
        return row
    return [*row[:at], delimiter.join(row[at : end + 1]), *row[end + 1 :]]


def _headless(rows: Rows, column: str | None, origin: str) -> Grid:
    """A single column needs no header."""
    body = [(number, cells) for number, row in enumerate(rows, 1) if (cells := _filled(row))]
    if body and (column is not None or any(len(cells) > 1 for _, cells in body)):
        widest = max((cells for _, cells in body[:_TITLE_ROWS]), key=len)
        raise no_question_column(widest, column, origin)
    texts = [cells[0] for _, cells in body]
    if len(texts) > 1 and _LABEL.fullmatch(texts[0]) and all(map(_ENDS.search, texts[1:])):
        raise QuestionsError(
            f"In {origin}, row {body[0][0]} ({listed(texts[:1])}) could be a heading or a "
            "question. Pass it as `column=` if it is a heading; if not, add a first row that "
            "reads `question`."
        )
    return Grid(origin, ["question"], body)


def _filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]
