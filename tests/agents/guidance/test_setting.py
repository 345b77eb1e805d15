"""The `guidance` setting, on a server that is not the embedded one."""

import warnings

import pytest

from research_assistant.testing import ScriptedChatModel, tool_call
from tests.chat_server import CALL_STYLES, Failure, answers, calls, prompt_of, says

QUESTION = "How many papers are in the database?"
EXAMPLE = "Which port has the most ferries?"


def script(server, style, queries=2):
    count = calls(style, "query_sqlite", sql_query="SELECT COUNT(*) FROM papers")
    server.script(says("data"), *[count] * queries, answers(style, "Seven."))


@pytest.mark.parametrize("style", CALL_STYLES)
def test_on_gives_a_job_with_one_tool_in_the_styles_notation(make, server, style):
    script(server, style)
    answer = make(style=style, guidance="on").ask(QUESTION)

    _, _, query, _ = server.requests
    assert (answer.text, answer.repairs, answer.usage.requests) == ("Seven.", 0, 4)
    assert EXAMPLE in prompt_of(query) and "Table papers:" in prompt_of(query)
    assert "search_academic" not in str(query) and "must_call" not in query


def test_with_a_prompt_of_the_users_the_guide_only_chooses_the_first_tool(make, server):
    script(server, "react", queries=1)
    prompt = "Mine. {tools} {input} {agent_scratchpad}"
    assert make(style="react", guidance="on", prompt=prompt).ask(QUESTION).text == "Seven."

    _, first, second = (
        request.get("grammar", "").partition("\n")[0] for request in server.requests
    )
    assert "query_sqlite" in first and "search" not in first and "Final Answer" not in first
    assert "Final Answer" in second and "Mine." in prompt_of(server.requests[1])


@pytest.mark.parametrize("guidance", ["auto", "off"])
def test_a_hosted_model_gets_none_unasked(make, server, guidance):
    server.script(answers("react", "Seven."))
    make(style="react", guidance=guidance).ask(QUESTION)
    assert EXAMPLE not in prompt_of(server.requests[0])
    assert not {"grammar", "stop"} & server.requests[0].keys()


def test_a_server_that_refuses_a_grammar_gets_the_rest(make, server):
    server.script(Failure(400, "Unrecognized request argument supplied: grammar"))
    script(server, "react")
    assert make(style="react", guidance="on").ask(QUESTION).text == "Seven."
    assert not any("grammar" in request for request in server.requests[1:])


@pytest.mark.parametrize("style", CALL_STYLES)
def test_it_works_on_a_model_of_any_make(make, style):
    query = tool_call("query_sqlite", sql_query="SELECT 7")
    model = ScriptedChatModel(replies=["data", query, query, "Seven."])
    assert make(model=model, style=style, guidance="on").ask(QUESTION).text == "Seven."
    assert any(EXAMPLE in message.text for message in model.prompts[1])


@pytest.mark.parametrize(
    ("question", "reminded"),
    [("数据库里有多少篇论文？", True), ("How many papers in the database name 思维链?", False)],
)
def test_a_chinese_question_is_reminded_of_its_language(make, server, question, reminded):
    script(server, "react")
    make(style="react", guidance="on").ask(question)
    assert ("请用中文回答" in str(server.requests[3]["messages"][-1])) == reminded


def test_a_guided_recording_replays_with_the_same_prompts(make, server, tmp_path):
    script(server, "tools")
    make(guidance="on", record=tmp_path / "run.jsonl").ask(QUESTION)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert make(replay=tmp_path / "run.jsonl").ask(QUESTION).text == "Seven."


def test_a_query_is_written_under_the_users_instructions(guided):
    assistant, model = guided("data", *["NOT FOUND"] * 6, instructions="A year of -9 is unknown.")
    assistant.ask("How many papers are in the database?")
    assert "A year of -9 is unknown." in model.prompts[1][0].content
