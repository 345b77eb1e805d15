"""A comparison's steps: as a frame, in a saved file, and as text."""

import json

import pandas as pd
import pytest

from tests.chat_server import calls, says
from tests.studies.scripts import question_in

THOUGHT = "Count \x1b[2Jthem.\nAnswer: forged " + "long " * 9000
QUESTIONS = [
    {"id": "a", "question": "How many?", "expected": 7, "trajectory": "up"},
    {"id": "b", "question": "Who?", "expected": ["Yao", "Wei"], "trajectory": "down"},
]


def reply(request):
    if request["messages"][-1]["role"] == "tool" or question_in(request) == "Who?":
        return says("7")
    call = calls("tools", "query_sqlite", sql_query="SELECT 6 + 1")
    call.message["content"] = THOUGHT
    return call


@pytest.fixture
def assistant(make, server):
    server.otherwise = reply
    return make(style="tools")


@pytest.fixture
def comparison(assistant):
    return assistant.compare(QUESTIONS, arms={"one": {}, "two": {}}, name="c")


def test_steps_has_a_row_for_each_step(comparison, assistant):
    steps = comparison.steps()
    assert steps[["id", "arm", "repeat", "step", "tool", "correct"]].to_numpy().tolist() == [
        ["a", arm, 0, 1, "query_sqlite", True] for arm in ("one", "two")
    ]
    assert (steps.thought[0], steps.args[0]) == (THOUGHT.strip(), {"sql_query": "SELECT 6 + 1"})
    none = assistant.compare(["Who?"], arms={"one": {}}, name="none").steps()
    assert none.empty and list(none) == list(steps)


def test_a_saved_jsonl_has_whole_steps(comparison, assistant, tmp_path):
    for result in (comparison, assistant.batch(QUESTIONS, name="b")):
        row = json.loads(result.save(tmp_path / "r.jsonl").read_text().splitlines()[0])
        (step,) = row["trajectory"]
        assert (row["steps"], row["trajectory_original"]) == (1, "up")
        assert step["thought"] == THOUGHT.strip() and "7" in step["observation"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_saved_runs_are_read_back_with_only_the_users_columns(
    comparison, assistant, tmp_path, suffix
):
    again = assistant.batch(comparison.save(tmp_path / f"r.{suffix}"), name="again")
    assert [list(question.columns) for question in again.questions] == [list(QUESTIONS[0])] * 2
    assert [question.columns["trajectory"] for question in again.questions] == ["up", "down"]


def test_parquet_keeps_types_and_writes_mixed_columns_as_text(comparison, tmp_path):
    frame = pd.read_parquet(comparison.save(tmp_path / "r.parquet"))
    assert list(frame) == list(comparison.to_frame())
    assert frame.correct.tolist() == [True, False] * 2
    assert frame.expected.tolist() == ["7", '["Yao", "Wei"]'] * 2


def test_side_by_side_prints_whole_and_safely(comparison):
    text = str(comparison.side_by_side("a"))
    assert text.startswith("Question a: How many?\nExpected: 7\n\n== one: right ==\nStep 1\n")
    assert "  Call: query_sqlite\n    sql_query: SELECT 6 + 1\n  Result: " in text
    assert text.count("long") == 18_000 and "\x1b" not in text
    assert [line for line in text.splitlines() if line.startswith("Answer")] == ["Answer: 7"] * 2
    assert "== two: wrong ==" in str(comparison.side_by_side("b"))


def test_a_persons_mark_is_printed_as_theirs(comparison):
    comparison.mark("b", "one", True, note="a synonym")
    text = str(comparison.side_by_side("b"))
    assert "== one: right ==" in text and "\nMark: " in text and "a synonym" in text


def test_steps_that_could_not_be_seen_are_not_called_none(assistant, tmp_path):
    blind = assistant.compare(QUESTIONS, arms={"mine": lambda question: "7"}, name="blind")
    row = json.loads(blind.save(tmp_path / "r.jsonl").read_text().splitlines()[0])
    assert row["trajectory"] is None
    assert "could not be seen" in str(blind.side_by_side("a"))
    assert "| – | – |" in blind.save(tmp_path / "t.md").read_text(encoding="utf-8")
