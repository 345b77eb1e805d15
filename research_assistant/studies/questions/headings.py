"""Which of the user's columns holds the question, the expected answer and the id."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from research_assistant.errors import ResearchAssistantError
from research_assistant.studies.export import ANSWER_COLUMNS, RENAMED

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
    restored = {name + RENAMED: name for name in ANSWER_COLUMNS}
    return {
        n: restored.get(heading, heading)
        for n, heading in enumerate(headings)
        if re.sub(r" \(part \d+\)$", "", heading) not in ANSWER_COLUMNS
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
    """`Expected Answer (optional):` becomes `expectedanswer`."""
    return re.sub(r"\([^()]*\)|[\s_\-:*#.\ufeff\u200b]", "", _folded(heading))
