"""The published accuracy figures are those of the marks that were kept."""

from pathlib import Path
from statistics import median

import pytest

from benchmarks import suggestions
from benchmarks.ablations import without
from benchmarks.asking import Case
from benchmarks.everyday.cases import score
from benchmarks.marks import RIGHT, SILENTLY_WRONG, Mark, add_mark, compared, read_marks
from research_assistant import Answer
from research_assistant.testing import ScriptedChatModel

ROOT = Path(__file__).parent.parent
EVERYDAY = read_marks(ROOT / "benchmarks/everyday/marks.csv")
PAGE = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")


def count(marks, outcome=RIGHT, **fields):
    chosen = (mark for mark in marks if fields.items() <= vars(mark).items())
    return sum(mark.outcome == outcome for mark in chosen)


@pytest.mark.parametrize("arm", sorted({mark.arm for mark in EVERYDAY}))
def test_the_table_has_each_arms_marks(arm):
    marks = [mark for mark in EVERYDAY if mark.arm == arm]
    summary = compared(marks).summary().loc[arm]
    cells = [
        count(marks),
        f"{summary.ci_low:.0%} to {summary.ci_high:.0%}",
        count(marks, SILENTLY_WRONG),
        f"{median(mark.seconds for mark in marks):.0f} s",
    ]

    assert len({mark.question for mark in marks}) == len(marks) == 60
    assert f"| `{arm}` | {' | '.join(map(str, cells))} |" in PAGE


@pytest.mark.parametrize("kind", sorted({mark.kind for mark in EVERYDAY}))
def test_the_table_has_each_kinds_marks(kind):
    arms = dict.fromkeys(mark.arm for mark in EVERYDAY)
    cells = [len({mark.question for mark in EVERYDAY if mark.kind == kind})]
    cells += [count(EVERYDAY, arm=arm, kind=kind) for arm in arms]
    assert f"| `{kind}` | {' | '.join(map(str, cells))} |" in PAGE


def test_marks_are_read_as_they_were_added(tmp_path):
    marks = [Mark("auto", "data", f"q{n}", RIGHT, 100, 1.5) for n in range(3)]
    for mark in marks:
        add_mark(tmp_path / "marks.csv", mark)
    assert read_marks(tmp_path / "marks.csv") == marks


@pytest.mark.parametrize(
    ("kind", "text", "right"),
    [
        ("paper_text", "They saw 12 otters.", True),
        ("paper_text", "They saw 120 otters.", False),
        ("paper_text", "I could not find the answer. I looked in: otters-12.pdf.", False),
        ("unanswerable", "I could not find the answer.", True),
        ("unanswerable", "They saw 12 otters.", False),
    ],
)
def test_an_answer_is_marked_by_what_it_says(kind, text, right):
    case = Case("q", kind, "?", {"needs": [[12], ["otter"]], "rejects": []})
    assert score(Answer(question="?", text=text, status="answered"), case) == right


@pytest.mark.parametrize(
    ("aid", "kind", "expected"),
    [
        ("figure-check", "search", "It has 9999 layers."),
        ("abstracts", "summary", "I could not find the answer."),
        *((aid, "search", "I could") for aid in ("parts", "one-paper", "second-search")),
        ("second-query", "search", "I could"),
        *((aid, "search", "I could") for aid in ("next-source", "values")),
    ],
)
def test_a_question_is_still_answered_without_an_aid(make, aid, kind, expected):
    model = ScriptedChatModel(replies=[kind, "It has 9999 layers.", *["NOT FOUND"] * 3])
    with without(aid):
        answer = make(model=model, guidance="on").ask("How does Toolformer learn?")
    assert answer.text.startswith(expected) and answer.steps[0].args["query"]


def test_the_table_of_suggestions_has_their_marks():
    marks = suggestions.read_marks()
    assert len({(mark["review"], mark["id"]) for mark in marks}) == len(marks)
    assert "\n".join(suggestions.write_rows(marks)) in PAGE
