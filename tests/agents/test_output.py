"""Typed answers."""

import datetime
import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from research_assistant import ResearchAssistantError
from research_assistant.agents.output import InvalidValue, OutputType
from tests.chat_server import TOOL_STYLES, answers, calls, prompt_of, says

every_style = pytest.mark.parametrize("style", [*TOOL_STYLES, "direct"])


class Paper(BaseModel):
    name: str
    year: int = Field(gt=1900)
    seen: datetime.date | None = None


PAPER = Paper(name="ReAct", year=2022, seen=datetime.date(2024, 1, 2))


@every_style
@pytest.mark.parametrize(
    ("output", "text", "value"),
    [
        (int, "7", 7),
        (bool, "false", False),
        (list[int], "[1, 2]", [1, 2]),
        (Literal["up", "down"], "Down.", "down"),
        (Paper, PAPER.model_dump_json(), PAPER),
        (dict[str, str], '{"action": "jump"}', {"action": "jump"}),
    ],
)
def test_a_value_is_accepted_bare_and_in_the_styles_form(make, server, style, output, text, value):
    server.script(says(text), answers(style, text))
    assistant = make(style=style)
    for _ in range(2):
        answer = assistant.ask("Which?", output=output)
        assert (answer.status, answer.value, type(answer.value)) == ("answered", value, type(value))


@every_style
def test_the_model_is_told_what_is_wrong_and_no_value_is_no_answer(make, server, style):
    wrong = answers(style, '{"name": "ReAct", "year": 22}')
    server.script(wrong, answers(style, PAPER.model_dump_json()), wrong, wrong, wrong)
    assistant = make(style=style)
    events = list(assistant.stream("Which?", output=Paper))
    assert events[-1].answer.value == PAPER
    assert "".join(event.text for event in events if event.kind == "token") == events[-1].text
    assert "`year`: input should be greater than 1900" in prompt_of(server.requests[1])

    failed = assistant.ask("Which?", output=Paper)
    assert (failed.status, failed.value) == ("invalid", None) and "`year`" in failed.error


@pytest.mark.parametrize(
    ("output", "text", "value"),
    [
        (float, "5,766.67 [1].", 5766.67),
        (float, "**3.2 × 10⁻⁴**", 0.00032),
        (int, "```json\n{'value': 7}\n```", 7),
        (bool, "Yes.", True),
        (bool, "否", False),
        (str, "007", "007"),
        *[(str | None, text, text) for text in ("df.iloc[0]", "U.S.", "A*", "$5")],
        (str | None, "null", None),
        (list[str], "['a', 'b'] [2]", ["a", "b"]),
        (int | None, "null", None),
        (datetime.date, "2024-01-02", datetime.date(2024, 1, 2)),
        ({"type": "integer", "minimum": 3}, "4", 4),
    ],
)
def test_what_is_read_as_a_value(output, text, value):
    assert OutputType(output).read(text) == value


@pytest.mark.parametrize(
    ("output", "text"),
    [
        *[(float, text) for text in ("about 7", "7 or 8", "12%", "NaN", "true", "1,5", "7 mg")],
        (int, "7.5"),
        (list[str], "a"),
        ({"type": "integer", "minimum": 3}, "2"),
    ],
)
def test_what_is_not(output, text):
    with pytest.raises(InvalidValue):
        OutputType(output).read(text)


@pytest.mark.parametrize("output", ["int", 7, object(), {"type": "nope"}, {"$ref": "x.json"}])
def test_what_is_no_type_is_refused_before_any_request(make, output):
    with pytest.raises(ResearchAssistantError, match="`output` cannot be"):
        make().ask("Which?", output=output)


def test_a_schema_is_sent_where_it_cannot_keep_the_model_from_its_tools(make, server):
    server.otherwise = says("7")
    for style in ("direct", "json", "tools"):
        make(style=style).ask("How many?", output=int)
    direct, in_json, tools = (json.dumps(r.get("response_format")) for r in server.requests)
    assert '"value": {"type": "integer"}' in direct and '"strict": true' in direct
    assert '{"type": "integer"}]' in in_json and tools == "null"


def test_a_value_is_checked_stored_and_replayed(make, server, tmp_path):
    query = calls(
        "tools", "query_sqlite", sql_query="SELECT year FROM papers WHERE title = 'ReAct'"
    )
    server.script(query, says(f"[{PAPER.model_dump_json()}]"), says("1999"), says("Hello."))
    assistant = make(thread="t", record=tmp_path / "r.jsonl")
    answer = assistant.ask("Which?", output=list[Paper])

    assert [(c.text, c.supported) for c in answer.checks] == [("2022", True), ("2024-01-02", False)]
    assert not assistant.ask("When?", output=int).checks[0].supported
    assert assistant.ask("Hi.").value is None
    assert make(thread="t").history[0].value == [PAPER]
    assert make(replay=tmp_path / "r.jsonl").ask("Which?", output=list[Paper]).value == [PAPER]


def test_a_batch_has_typed_columns_and_resumes_with_its_values(make, server, tmp_path):
    server.otherwise = lambda r: says(PAPER.model_dump_json() if "One" in prompt_of(r) else "No.")
    assistant = make(style="direct")
    assistant.batch(["One?", "Two?"], name="b", output=Paper)
    asked = len(server.requests)
    batch = assistant.batch(["One?", "Two?"], name="b", output=Paper)

    assert batch[0].value == PAPER and len(server.requests) == asked
    frame = batch.to_frame()
    assert (str(frame.year.dtype), frame.year[0], frame.status[1]) == ("Int64", 2022, "invalid")
    assert json.loads(batch.save(tmp_path / "b.jsonl").read_text().split("\n")[0])["year"] == 2022
    with pytest.raises(ResearchAssistantError, match="`output` was"):
        assistant.batch(["One?"], name="b", output=int)
    expected = [{"question": "One?", "expected": {"name": "react", "year": 2022}}]
    assert assistant.compare(expected, ["direct"], output=Paper).scores[0].correct


def test_the_same_objection_twice_is_no_loop(make, server):
    server.script(says("many"), says("many"), says("7"))
    answer = make().ask("How many?", output=int)
    assert (answer.value, [step.fault for step in answer.steps].count("loop")) == (7, 0)
