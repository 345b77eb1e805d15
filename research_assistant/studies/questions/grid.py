"""Finding a table's header, its rows, and its columns of questions, expected answers and ids."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from research_assistant.errors import ResearchAssistantError
from research_assistant.studies.rows import ANSWER_COLUMNS, RENAMED, RUN_COLUMNS, TRAJECTORY

# The headings for each role. When a file has several, one in an earlier group wins.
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
_QUESTION_END = re.compile(r"[?？][\"'”)\s]*$")
_SENTENCE_END = re.compile(r"[?？.。!！][\"'”)\s]*$")
_CONTINUES = re.compile(r" +\S|\d{3}\b")
_LABEL = re.compile(r"[A-Za-z_]{3,20}|.{0,40}(?:\bquestions|问题列表|问题清单):?", re.IGNORECASE)


class QuestionsError(ResearchAssistantError):
    """Questions that cannot be read, or could be read in more than one way."""


class NoColumnError(QuestionsError):
    """A table with no column of questions."""

    found: Sequence[str] = ()
    origin = ""


def find_role(heading: str, column: str | None = None) -> str | None:
    """ "question", "expected", "id" or None. With `column`, only that heading is the question."""
    if column is not None and fold_heading(heading) == fold_heading(column):
        return "question"
    role = _ROLES.get(_make_lookup_key(heading), (None,))[0]
    return None if role == "question" and column is not None else role


def is_marked_expected(heading: str) -> bool:
    """Whether a heading can only mean expected answers. `answer` may head a source's own text."""
    return _ROLES.get(_make_lookup_key(heading)) in (("expected", 0), ("expected", 1))


def find_roles(
    headings: Sequence[str], column: str | None, origin: str, templated: bool = False
) -> dict[str, int]:
    """The position of the `question` column, and of any `expected` and `id` columns."""
    found = [find_role(heading, column) for heading in headings]
    best = {}
    for role in ("question", "expected", "id"):
        ranks = {n: _rank(headings[n], column) for n, each in enumerate(found) if each == role}
        best[role] = [n for n, rank in ranks.items() if rank == min(ranks.values())]
    if not (best["question"] or templated):
        raise _make_column_error(headings, column, origin)
    if len(best["question"]) > 1 and not templated:
        names = [headings[n] for n in best["question"]]
        shown = quote_all(names)
        fix = "Pass `column=` to choose one" if len(set(names)) > 1 else "Rename all but one"
        raise QuestionsError(f"More than one question column in {origin}: {shown}. {fix}.")
    if len(best["expected"]) > 1:
        raise QuestionsError(
            f"More than one column of expected answers in {origin}: "
            f"{quote_all(headings[n] for n in best['expected'])}. "
            "Name only the right one `expected`."
        )
    return {role: positions[0] for role, positions in best.items() if positions}


def _make_column_error(found: Sequence[str], column: str | None, origin: str) -> QuestionsError:
    where = f"in {origin} (found {quote_all(found)})"
    error = NoColumnError(
        f"No question column {where}. Name one `question`, or pass `column=`."
        if column is None
        else f"No column `{column}` {where}. Pass one of those as `column=`."
    )
    error.found, error.origin = found, origin
    return error


def is_saved_result(headings: Sequence[str]) -> bool:
    """Whether these are the headings of results that `save` wrote, even if a few are deleted."""
    ours = set(headings).intersection(ANSWER_COLUMNS)
    return {"answer", "status"} <= ours and len(ours) > len(ANSWER_COLUMNS) / 2


def is_saved_comparison(headings: Sequence[str]) -> bool:
    return is_saved_result(headings) and {"arm", "repeat", "correct"} <= set(headings)


def find_own_headings(headings: Sequence[str]) -> dict[int, str]:
    """The user's headings by position, without any result columns that `save` added."""
    if not is_saved_result(headings):
        return dict(enumerate(headings))
    ours = [*ANSWER_COLUMNS]
    if TRAJECTORY in headings[headings.index("status") :]:  # The user's columns come before ours.
        ours.append(TRAJECTORY)
    if is_saved_comparison(headings):
        ours += RUN_COLUMNS
        # A comparison also has the standard headings, beside such as `Question` of the user's.
        keys = [_ROLES.get(_make_lookup_key(heading)) for heading in headings]
        ours += [role for role in ("question", "expected") if keys.count((role, 0)) > 1]
    restored = {name + RENAMED: name for name in ours}
    return {
        n: restored.get(heading, heading)
        for n, heading in enumerate(headings)
        if re.sub(r" \(part \d+\)$", "", heading) not in ours
    }


def make_distinct(headings: Sequence[str]) -> list[str]:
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


def quote_all(names: Iterable[str]) -> str:
    shown = [f"`{name if len(name) <= 40 else name[:39] + '…'}`" for name in names if name.strip()]
    more = f" and {len(shown) - 12} more" if len(shown) > 12 else ""
    return ", ".join(shown[:12]) + more or "no headings"


def _rank(heading: str, column: str | None) -> int:
    if column is not None and fold_heading(heading) == fold_heading(column):
        return 0 if heading == column else 1
    return _ROLES[_make_lookup_key(heading)][1]


def fold_heading(heading: str) -> str:
    """A heading without its case and spacing."""
    return " ".join(unicodedata.normalize("NFKC", heading).casefold().split())


def _make_lookup_key(heading: str) -> str:
    """A heading as it is looked up: `Expected Answer (optional):` as `expectedanswer`."""
    return re.sub(r"\([^()]*\)|[\s_\-:*#.\ufeff\u200b]", "", fold_heading(heading))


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
    """The score and index of the row most like a header, which may come after a title."""
    candidates, seen = [], 0
    for index, row in enumerate(rows):
        if not (cells := _list_filled(row)):
            continue
        roles = {find_role(cell, column) for cell in cells} - {None}
        if "question" in roles and not _is_sentence(cells):
            candidates.append(((len(roles), len(cells), len(row)), index))
        seen += 1
        # Below the first question, a cell that reads "query" is a value.
        if seen > _TITLE_ROWS or (candidates and any(map(_QUESTION_END.search, cells))):
            break
    return max(candidates, key=lambda each: each[0], default=None)


def _is_sentence(cells: Sequence[str]) -> bool:
    """Whether the cells are one split sentence, such as "What are key, query, and value?"."""
    first, last = cells[0], cells[-1]
    wordy = " " in last or not last.isascii()
    return wordy and bool(_SENTENCE_END.search(last)) and not (find_role(first) or find_role(last))


def has_questions(rows: Rows, column: str | None) -> bool:
    """Whether a sheet holds questions, under a header or not."""
    if header := find_header(rows, column):
        return any(map(_list_filled, rows[header[1] + 1 :]))
    filled = [cells for row in rows if (cells := _list_filled(row))]
    asking = sum(len(cells) == 1 and bool(_QUESTION_END.search(cells[0])) for cells in filled)
    return column is None and asking > len(filled) / 2


def is_prose(row: Sequence[str]) -> bool:
    """Whether the cells are one sentence that was split at its commas."""
    return all(map(_CONTINUES.match, row[1:])) and not any(map(_QUESTION_END.search, row[:-1]))


def read_table(rows: Rows, column: str | None, origin: str, delimiter: str = "") -> Grid:
    """The rows below the header. `delimiter` is what they were split at, if they were."""
    found = find_header(rows, column)
    if found is None:
        return _read_headerless(rows, column, origin)
    start = found[1]
    header, titles = rows[start], _list_filled(rows[start])
    headings = [cell.strip() for cell in header]
    _check_titles(rows[:start], headings, origin)
    own = find_own_headings(headings)
    position = list(own)[find_roles(list(own.values()), column, origin)["question"]]
    body: list[tuple[int, list[str]]] = []
    for number, row in enumerate(rows[start + 1 :], start + 2):
        cells = _list_filled(row)
        # Skip a header that is repeated, as in joined files, or that follows a title like it.
        if not cells or cells == titles:
            continue
        if not body and len(cells) == 1 == len(titles) and find_role(cells[0]) == "question":
            continue
        if delimiter:
            row = _rejoin(row, header, position, delimiter)
        if _list_filled(row[len(header) :]):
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
    if sum(find_role(heading) is not None for heading in headings) > 1:
        return
    for number, row in enumerate(above, 1):
        is_title = number == 1 and len(_list_filled(row)) < len(_list_filled(headings))
        if not is_title and any(map(_QUESTION_END.search, row)):
            raise QuestionsError(
                f"In {origin}, row {number} reads like a question, but is above the header in row "
                f"{len(above) + 1}. Put the heading `question` in the first row."
            )


def _rejoin(row: Sequence[str], header: Sequence[str], at: int, delimiter: str) -> Sequence[str]:
    """Mend a question that was typed with commas and without quotation marks."""
    surplus = len(row) - len(header)
    if delimiter not in ",;" or at >= len(row) - 1 or not row[at].strip():
        return row
    ends = [n for n in range(at, len(row)) if _QUESTION_END.search(row[n])]
    end = ends[0] if ends else at + surplus
    padded = any(cell.startswith(" ") for cell in header[1:])
    if end <= at or not is_prose(row[at : end + 1]):
        return row
    # If every delimiter has a space after it, a space does not show a comma of the question's own.
    if padded and (end != at + surplus or not (ends or at == len(header) - 1)):
        return row
    if not ends and (_SENTENCE_END.search(row[at]) or not row[at + 1].startswith(" ")):
        return row
    return [*row[:at], delimiter.join(row[at : end + 1]), *row[end + 1 :]]


def _read_headerless(rows: Rows, column: str | None, origin: str) -> Grid:
    """The grid of a table with no header, which must be a single column."""
    body = [(number, cells) for number, row in enumerate(rows, 1) if (cells := _list_filled(row))]
    if body and (column is not None or any(len(cells) > 1 for _, cells in body)):
        widest = max((cells for _, cells in body[:_TITLE_ROWS]), key=len)
        raise _make_column_error(widest, column, origin)
    texts = [cells[0] for _, cells in body]
    if len(texts) > 1 and _LABEL.fullmatch(texts[0]) and all(map(_SENTENCE_END.search, texts[1:])):
        raise QuestionsError(
            f"In {origin}, row {body[0][0]} ({quote_all(texts[:1])}) could be a heading or a "
            "question. Pass it as `column=` if it is a heading; if not, add a first row that "
            "reads `question`."
        )
    return Grid(origin, ["question"], body)


def _list_filled(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]
