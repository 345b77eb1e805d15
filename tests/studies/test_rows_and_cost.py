"""A study's rows stay with their questions, and its cost has all that was paid for."""

from dataclasses import replace

import pandas as pd
import pytest

from research_assistant import load
from research_assistant.results import Origin, Usage
from tests.chat_server import says

ARMS = {"plain": {}, "brief": {"instructions": "Be brief."}}
QUIZ = [{"question": f"Two and {n}?", "expected": 2 + n} for n in range(2)]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 0, 3]),
        pd.Index(["a", "a", "b"]),
        pd.Index([7, 0, 3], name="id"),
        pd.Index([7, 0, 3], name="status"),
        pd.MultiIndex.from_tuples([("x", 1), ("x", 1), ("w", 2)], names=["site", None]),
    ],
)
def test_a_frames_index_is_kept(make, echoing, index):
    frame = pd.DataFrame({"question": ["A?", "B?", "C?"]}, index=index)
    batch = make().batch(frame)
    pd.testing.assert_index_equal(batch.to_frame().index, index)
    pd.testing.assert_index_equal(batch[:0:-1].to_frame().index, index[:0:-1])
    frame["said"] = batch.to_frame()["answer"]
    assert list(frame.said) == ["About A?", "About B?", "About C?"]
    assert not {"id", "site"} & set(batch.to_frame()) and "status" in batch.to_frame()


def test_an_empty_row_of_a_series_shifts_nothing(make, echoing):
    said = make().batch(pd.Series(["A?", None, "C?"], index=[5, 6, 7])).to_frame().answer
    assert said.to_dict() == {5: "About A?", 7: "About C?"}


@pytest.mark.parametrize("name", ["c.xlsx", "c.csv", "c.jsonl", None])
@pytest.mark.parametrize("headings", [("question", "answer"), ("Question", "Expected")])
def test_a_saved_comparison_asks_each_question_once(make, echoing, name, headings):
    rows = [dict(zip(headings, pair, strict=True)) for pair in (("A?", "a"), ("B?", "b"))]
    comparison = make().compare(rows, arms=ARMS, repeats=2)
    batch = make().batch(comparison.save(name) if name else comparison.to_frame())
    assert [(q.text, q.expected) for q in batch.questions] == [("A?", "a"), ("B?", "b")]


def test_rows_that_differ_are_questions_of_their_own_and_copies_are_one(make, echoing, home):
    rows = [
        {"id": n, "question": "A trial?", "expected": "yes", "paper": p}
        for n, p in enumerate("abcc")
    ]
    reports = []
    comparison = make(listener=reports.append).compare(rows, arms=ARMS, name="c")
    assert list(comparison.summary().n) == [3, 3] and comparison.pairs().n[0] == 3
    assert "1 row added nothing" in comparison.verdict and "In 2 rows" in comparison.verdict
    assert any("sees only that text" in each.text for each in reports if each.kind == "notice")
    assert load("c", home).verdict == comparison.verdict


def test_the_judge_is_in_the_totals_and_not_in_an_arms_own_cost(make, server, home):
    server.otherwise = says("Yes.")
    assistant = make(model="gpt-4o", base_url=server.url)
    plain = assistant.compare(QUIZ, arms=ARMS, name="c")
    judged = assistant.compare(QUIZ, arms=ARMS, name="c", scorer="judge")
    assert (plain.usage.requests, judged.usage.requests, len(server.requests)) == (4, 6, 6)
    assert judged.usage.cost == pytest.approx(1.5 * plain.usage.cost)
    assert judged.summary().total_cost.sum() == pytest.approx(judged.usage.cost)
    assert judged.summary().cost.equals(plain.summary().cost)
    assert load("c", home).usage == plain.rescore("judge").usage == judged.usage


def test_replaced_runs_are_in_the_totals(make, server):
    server.otherwise = says("4")
    assistant = make(model="gpt-4o", base_url=server.url)
    comparison, batch = assistant.compare(QUIZ[:1], ["direct"]), assistant.batch(QUIZ[:1])
    answer = replace(batch[0], origin=Origin(replaced_usage=Usage(requests=2, cost=1.0)))
    later = replace(comparison, runs=[replace(comparison.runs[0], answer=answer)])
    assert replace(batch, answers=(answer,)).usage == later.usage
    assert (later.usage.requests, later.usage.cost) == (3, 1 + batch.usage.cost)
    assert later.summary()[["cost", "total_cost"]].values.tolist() == [
        [batch.usage.cost, later.usage.cost]
    ]


def test_a_comparison_says_when_its_runs_were_made(make, echoing):
    comparison = make().compare(QUIZ, arms=ARMS)
    assert comparison.to_frame().finished_at.str.endswith("+00:00").all()
    stamps = ["2026-03-02T08:00:00+00:00", "", "2026-01-31T09:30:00+00:00", ""]
    runs = [
        replace(run, answer=replace(run.answer, finished_at=stamp))
        for run, stamp in zip(comparison.runs, stamps, strict=True)
    ]
    assert replace(comparison, runs=runs).period == (
        "run 2026-01-31 09:30 to 2026-03-02 08:00 UTC, with 2 runs of unknown date"
    )
