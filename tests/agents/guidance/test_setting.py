"""The `guidance` setting, on a server that is not the embedded one."""

import warnings

import pytest

from research_assistant.testing import ScriptedChatModel, tool_call
from tests.chat_server import CALL_STYLES, Failure, answers, calls, prompt_of

QUESTION = "How many papers are in the database?"
EXAMPLE = "Which ship is the heaviest?"


def script(server, style):
    count = calls(style, "query_sqlite", sql_query="SELECT COUNT(*) FROM papers")
    server.script(count, answers(style, "Seven."))


def must_call(request, style):
    if style == "react":
        return "Final Answer" not in request["grammar"].partition("\n")[0]
    if style == "json":
        schema = request["response_format"]["json_schema"]["schema"]
        return schema["properties"]["action"]["enum"] == ["query_sqlite"]
    return "query_sqlite" in str(request.get("tool_choice") or request.get("function_call"))


@pytest.mark.parametrize("style", CALL_STYLES)
def test_on_gives_examples_and_tables_and_requires_the_first_call(make, server, style):
    script(server, style)
    answer = make(style=style, guidance="on").ask(QUESTION)

    first, second = server.requests
    assert (answer.text, answer.repairs) == ("Seven.", 0)
    assert EXAMPLE in prompt_of(first) and "Tables: papers(id, " in prompt_of(first)
    assert must_call(first, style) and not must_call(second, style)
    assert not {"must_call", "syntaxes"} & first.keys()


@pytest.mark.parametrize("guidance", ["auto", "off"])
def test_a_hosted_model_gets_none_unasked(make, server, guidance):
    script(server, "react")
    make(style="react", guidance=guidance).ask(QUESTION)
    assert EXAMPLE not in prompt_of(server.requests[0])
    assert not {"grammar", "stop"} & server.requests[0].keys()


@pytest.mark.parametrize(
    ("style", "option"), [("react", "grammar"), ("react", "stop"), ("tools", "tool_choice")]
)
def test_a_server_that_refuses_part_of_it_gets_the_rest(make, server, style, option):
    refusal = Failure(400, f"Unrecognized request argument supplied: {option}")
    server.script(refusal)
    script(server, style)
    assert make(style=style, guidance="on").ask(QUESTION).text == "Seven."
    assert option not in server.requests[1] and EXAMPLE in prompt_of(server.requests[1])


@pytest.mark.parametrize("style", CALL_STYLES)
def test_it_works_on_a_model_of_any_make(make, style):
    model = ScriptedChatModel(replies=[tool_call("query_sqlite", sql_query="SELECT 7"), "Seven."])
    assert make(model=model, style=style, guidance="on").ask(QUESTION).text == "Seven."
    assert any(EXAMPLE in message.text for message in model.prompts[0])


@pytest.mark.parametrize(
    ("question", "reminded"),
    [("数据库里有多少篇论文？", True), ("How many papers in the database name 思维链?", False)],
)
def test_a_chinese_question_is_reminded_of_its_language(make, server, question, reminded):
    script(server, "react")
    make(style="react", guidance="on").ask(question)
    assert ("请用中文回答" in prompt_of(server.requests[1])) == reminded


def test_a_guided_recording_replays_with_the_same_prompts(make, server, tmp_path):
    script(server, "tools")
    make(guidance="on", record=tmp_path / "run.jsonl").ask(QUESTION)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert make(replay=tmp_path / "run.jsonl").ask(QUESTION).text == "Seven."
