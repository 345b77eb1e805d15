"""The reasoning that a model writes before a call is kept with that step."""

import json

import pytest
from langchain_core.messages import AIMessage

from research_assistant import Call, Reading
from research_assistant.agents.reading.thoughts import read_thought
from tests.chat_server import TOOL_STYLES, answers, calls, native, says

WHY = "I should count <b>them</b>."
QUERY = {"sql_query": "SELECT count(*) FROM papers"}
ACTION = {"action": "query_sqlite", "action_input": QUERY}


def change(reply, before="", **fields):
    reply.message.update(fields, content=before + (reply.message["content"] or ""))
    return reply


def list_thoughts(answer):
    return [step.thought for step in answer.steps if not step.from_code]


@pytest.mark.parametrize(
    ("style", "reply"),
    [
        *(
            (s, change(calls(s, "query_sqlite", **QUERY), f"{WHY}\n"))
            for s in TOOL_STYLES
            if s != "react"
        ),
        ("react", says(f"Thought: {WHY}\nAction: query_sqlite\nAction Input: SELECT 1")),
        ("json", says(json.dumps({"thought": WHY, **ACTION}))),
        ("json", says(f"{WHY}\n```json\n{json.dumps(ACTION)}\n```")),
    ],
)
def test_the_words_before_a_call_are_stored_and_shown(make, server, style, reply):
    server.script(reply, answers(style, "Seven."))
    assistant = make(style=style)
    (answer,) = assistant.batch(["How many?"], name="b")
    (stored,) = assistant.batch(["How many?"], name="b")
    assert list_thoughts(answer) == list_thoughts(stored) == [WHY]
    assert "I should count &lt;b&gt;them" in answer._repr_html_()


@pytest.mark.parametrize("style", TOOL_STYLES)
@pytest.mark.parametrize(
    "way", [{"before": f"<think>\n{WHY}\n</think>\n"}, {"reasoning_content": WHY, "reasoning": WHY}]
)
def test_private_reasoning_is_kept_once_and_replayed(make, server, tmp_path, style, way):
    server.script(change(calls(style, "query_sqlite", **QUERY), **way), answers(style, "Seven."))
    tape = tmp_path / "tape.jsonl"
    live = make(style=style, record=tape).ask("How many?")
    replayed = make(style=style, replay=tape).ask("How many?")
    expected = WHY + "\n\nI need a tool." * (style == "react")
    assert list_thoughts(live) == list_thoughts(replayed) == [expected]


def test_a_plan_and_only_the_first_of_several_calls_have_their_replys_thought(make, server):
    both = native(("query_sqlite", QUERY), ("query_sqlite", {"sql_query": "SELECT 2"}))
    plan = says("Plan:\n1. Count.", reasoning_content="Plan first.")
    server.script(plan, change(both, WHY), says("Seven."))
    assert list_thoughts(make(style="plan").ask("How many?")) == ["Plan first.", WHY, ""]


def test_an_unusable_reply_keeps_its_words(make, server):
    server.script(says("Thought: Hmm."), answers("react", "Seven."))
    assert list_thoughts(make(style="react").ask("How many?")) == ["Thought: Hmm."]


def test_a_key_in_a_thought_is_masked(make, server):
    key = "sk-0123456789abcdefghij"
    server.script(change(calls("tools", "query_sqlite", **QUERY), f"Use {key}."), says("Seven."))
    assert list_thoughts(make(style="tools", api_key=key).ask("How many?")) == ["Use ***."]


@pytest.mark.parametrize(
    "reply",
    [
        AIMessage([{"type": "thinking", "thinking": WHY, "signature": "abc"}]),
        AIMessage([{"type": "reasoning_content", "reasoning_content": {"text": WHY}}]),
        AIMessage("", additional_kwargs={"reasoning_details": [{"text": WHY}, {"data": "abc"}]}),
        AIMessage(
            "",
            additional_kwargs={"output_items": [{"type": "reasoning", "summary": [{"text": WHY}]}]},
        ),
        AIMessage(f"{WHY}\n</think>\n"),
        AIMessage(f"<think>{WHY}"),
        AIMessage(f"Thought: {WHY}\nAction: t\nAction Input: x"),
    ],
)
def test_each_providers_form_of_reasoning_is_read(reply):
    assert read_thought(reply, Reading(calls=(Call("t", {}),))) == WHY
