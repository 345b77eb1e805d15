"""Finding a table's header, its rows, and its columns of questions, expected answers and ids."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from research_assistant.errors import ResearchAssistantError
from research_assistant.studies.rows import ANSWER_COLUMNS, RENAMED, RUN_COLUMNS

# Within each, an earlier group of names wins over a later one.
_QUESTION = (
    "question questions questiontext researchquestion researchquestions 问题 問題 题目 題目 提问",
    "query queries prompt prompts q input 问题内容 问题描述 问句",
)
_EXPECTED = (
    "expected",
    "expectedanswer expectedanswers expectedoutput expectedresult gold goldanswer goldanswers "
    "groundtruth correctanswer referenceanswer 参考答案 參考答案 标准答案 標準答案 正确答案 "
    "预期答案 期望答案",
    "answer answers 答案",
    "reference",
)
_ID = ("id", "questionid qid 编号 編號 问题编号", "序号 序號 题号")
_ROLES = {
    name: (role, rank)
    for role, groups in {"question": _QUESTION, "expected": _EXPECTED, "id": _ID}.items()
    for rank, group in enumerate(groups)
    for name in group.split()
}
Rows = Sequence[Sequence[str]]

_TITLE_ROWS = 30
_ASKS = re.compile(r"[?？][\"'”)\s]*$")
_ENDS = re.compile(r"[?？.。!！][\"'”)\s]*$")
_GOES_ON = re.compile(r" +\S|\d{3}\b")
_LABEL = re.compile(r"[A-Za-z_]{3,20}|.{0,40}(?:\bquestions|问题列表|问题清单):?", re.IGNORECASE)


class QuestionsError(ResearchAssistantError):
    """Questions that cannot be read, or could be read in more than one way."""


@dataclass(frozen=True)
class Roles:
    """The position of each column that means something."""

    question: int
    expected: int | None
    id: int | None


def role_of(heading: str, column: str | None = None) -> str | None:
    """What a heading names. With `column`, only that heading names the question."""
    if column is not None and _folded(heading) == _folded(column):
        return "question"
    role = _ROLES.get(_key(heading), (None,))[0]
    return None if role == "question" and column is not None else role


def find_roles(headings: Sequence[str], column: str | None, origin: str) -> Roles:
    """Choose the columns, or say why they cannot be chosen."""
    found = [role_of(heading, column) for heading in headings]
    best = {}
    for role in ("question", "expected", "id"):
        ranks = {n: _rank(headings[n], column) for n, each in enumerate(found) if each == role}
        best[role] = [n for n, rank in ranks.items() if rank == min(ranks.values())]
    if not best["question"]:
        raise no_question_column(headings, column, origin)
    if len(best["question"]) > 1:
        names = [headings[n] for n in best["question"]]
        fix = "Pass `column=` to choose one" if len(set(names)) > 1 else "Rename all but one"
        raise QuestionsError(f"More than one question column in {origin}: {listed(names)}. {fix}.")
    if len(best["expected"]) > 1:
        raise QuestionsError(
            f"More than one column of expected answers in {origin}: "
            f"{listed(headings[n] for n in best['expected'])}. Name only the right one `expected`."
        )
    return Roles(
        best["question"][0], next(iter(best["expected"]), None), next(iter(best["id"]), None)
    )


def no_question_column(found: Iterable[str], column: str | None, origin: str) -> QuestionsError:
    if column is not None:
        return QuestionsError(
            f"No column `{column}` in {origin} (found {listed(found)}). Pass one of those as "
            "`column=`."
        )
    return QuestionsError(
        f"No question column in {origin} (found {listed(found)}). "
        "Name one `question`, or pass `column=`."
    )


def is_saved_result(headings: Sequence[str]) -> bool:
    """Whether `save` wrote these, even if a few were deleted since."""
    ours = set(headings).intersection(ANSWER_COLUMNS)
    return {"answer", "status"} <= ours and len(ours) > len(ANSWER_COLUMNS) / 2


def own_headings(headings: Sequence[str]) -> dict[int, str]:
    """The user's columns by position: in saved results, those that `save` was given."""
    if not is_saved_result(headings):
        return dict(enumerate(headings))
    is_comparison = {"arm", "repeat", "correct"} <= set(headings)
    ours = (*ANSWER_COLUMNS, *RUN_COLUMNS) if is_comparison else ANSWER_COLUMNS
    restored = {name + RENAMED: name for name in ours}
    return {
        n: restored.get(heading, heading)
        for n, heading in enumerate(headings)
        if re.sub(r" \(part \d+\)$", "", heading) not in ours
    }


def distinct(headings: Sequence[str]) -> list[str]:
    """A name of its own for every column, so that none overwrites another."""
    names: dict[str, None] = {}
    for position, heading in enumerate(headings, 1):
        name = stem = heading or f"column_{position}"
        count = 1
        while name in names or (name != heading and name in headings):
            count += 1
            name = f"{stem}_{count}"
        names[name] = None
    return list(names)


def listed(names: Iterable[str]) -> str:
    shown = [f"`{name if len(name) <= 40 else name[:39] + '…'}`" for name in names if name.strip()]
    more = f" and {len(shown) - 12} more" if len(shown) > 12 else ""
    return ", ".join(shown[:12]) + more or "no headings"


def _rank(heading: str, column: str | None) -> int:
    if column is not None and _folded(heading) == _folded(column):
        return 0 if heading == column else 1
    return _ROLES[_key(heading)][1]


def _folded(heading: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", heading).casefold().split())


def _key(heading: str) -> str:
    """A heading as it is looked up: `Expected Answer (optional):` as `expectedanswer`."""
    return re.sub(r"\([^()]*\)|[\s_\-:*#.\ufeff\u200b]", "", _folded(heading))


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
    """Whether the cells are one split sentence, such as "What are key, query, and value?"."""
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
    """Refuse questions above the header, where they would be left out."""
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
    """The grid of a table with no header, which must be a single column."""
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
