"""A sum that leaves out a quantity of the question is sent back once."""

import pytest

from research_assistant import Step
from research_assistant.agents.guidance.quantities import left_out
from tests.chat_server import answers, calls

PYTHON = "execute_python_code"


@pytest.mark.parametrize(
    ("question", "code", "unused"),
    [
        ("1,200 seeds in 8 trays, less 40?", "print(1200 / 8)  # less 40", ["40"]),
        ("In 2020, 3/4 of 80 got 25% off.", "print(80 * 0.75 * 0.75)", []),
        ("The mean of the top 5 of 30 rows?", "print(df['a'].nlargest(5).mean())", []),
        ("And for 7?", "print(f(x))", []),
    ],
)
def test_what_is_left_out(question, code, unused):
    assert left_out(question, Step(tool=PYTHON, args={"code": code}, observation="")) == unused


def test_it_is_asked_for_once(make, server):
    runs = [calls("tools", PYTHON, code=code) for code in ("6 * 7", "7 * 6")]
    server.script(*runs, answers("tools", "42"))
    assert make(guidance="on").ask("6 racks of 7 tubes, in room 12?").text == "42"
    told = ["leaves out 12" in request["messages"][-1]["content"] for request in server.requests]
    assert told == [False, True, False]
    assert ["tool_choice" in request for request in server.requests] == [True, True, False]
