"""Every request goes through `agent.runnable`, so one that a user wraps or replaces is honoured."""

import pytest
from langchain_classic.agents import create_react_agent, create_tool_calling_agent
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool

from research_assistant import ResearchAssistantError
from research_assistant.testing import ScriptedChatModel, tool_call
from tests.chat_server import CALL_STYLES, answers, calls, native, prompt_of, says

COUNT = {"sql_query": "SELECT COUNT(*) FROM papers"}
PROMPT = ChatPromptTemplate(
    [("system", "Mine."), ("human", "{input}"), ("placeholder", "{agent_scratchpad}")]
)


@tool
def shout(text: str) -> str:
    """Shout."""
    return text.upper()


def watch(assistant):
    """Wrap the runnable in a function, and give the list of the questions that it sees."""
    agent, seen = assistant.executor.agent, []
    ours = agent.runnable

    def run(variables):
        seen.append(variables["input"])
        return ours.invoke(variables)

    agent.runnable = RunnableLambda(run)
    return seen


def script(server, style):
    server.script(calls(style, "query_sqlite", **COUNT), answers(style, "x"), answers(style, "7"))


@pytest.mark.parametrize("style", [*CALL_STYLES, "plan"])
@pytest.mark.parametrize(("settings", "output"), [({}, None), ({}, int), ({"max_steps": 1}, None)])
def test_a_wrapper_sees_every_request_and_changes_none(make, server, style, settings, output):
    script(server, style)
    plain = make(style=style, **settings).ask("How many?", output=output)
    before = list(server.requests)
    server.queue.clear()
    script(server, style)
    assistant = make(style=style, **settings)
    seen, wrapped = watch(assistant), assistant.ask("How many?", output=output)

    def options(requests):
        return [{k: v for k, v in each.items() if k != "messages"} for each in requests]

    assert (wrapped.status, wrapped.text) == (plain.status, plain.text)
    assert len(seen) == len(before) and options(server.requests[len(before) :]) == options(before)


def test_a_wrapper_sees_a_guides_jobs(make):
    query = tool_call("query_sqlite", **COUNT)
    again = tool_call("query_sqlite", sql_query="SELECT COUNT(id) FROM papers")
    model = ScriptedChatModel(replies=["data", query, again, "There are 7."])
    assistant = make(model=model, guidance="on")
    seen = watch(assistant)

    assert assistant.ask("How many papers are in the database?").text == "There are 7."
    assert len(seen) == 4 and "Do not answer them" in model.prompts[0][0].text


def test_a_wrapper_stays_for_another_style_and_other_tools(make, server):
    server.script(calls("react", "shout", text="hey"), answers("react", "HEY"))
    assistant = make(style="tools")
    seen = watch(assistant)
    assistant.executor.tools.append(shout)

    assert assistant.ask("Go.", style="react").steps[0].observation == "[1]\nHEY"
    assert len(seen) == 2 and "Shout." in prompt_of(server.requests[0])


def test_options_that_a_user_binds_reach_the_closing_request_too(make, server):
    script(server, "tools")
    agent = (assistant := make(style="tools", max_steps=1)).executor.agent
    prompt, model, parser = agent.runnable.steps
    agent.runnable = prompt | model.bind(seed=5) | parser
    assistant.ask("How many?")

    assert [request["seed"] for request in server.requests] == [5, 5]
    assert server.requests[1]["tool_choice"] == "none"


@pytest.mark.parametrize("guidance", ["off", "on"])
def test_langchains_own_agent_gets_steps_checks_and_a_bill(make, server, guidance):
    server.script(native(("query_sqlite", COUNT)), says("There are 7."))
    executor = (assistant := make(guidance=guidance)).executor
    executor.agent.runnable = create_tool_calling_agent(
        assistant.chat_model, executor.tools, PROMPT
    )
    answer = assistant.ask("How many papers are there?")

    assert answer.text == "There are 7." and answer.checks[0].source.kind == "sql"
    assert answer.usage.requests == 2 and answer.usage.input_tokens > 0
    roles = [message["role"] for message in server.requests[1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool"]


def test_what_a_users_parser_cannot_read_is_asked_for_again(make):
    replies = ["Hm.", "Action: shout\nAction Input: hey", "Final Answer: ", "Final Answer: HEY"]
    model = ScriptedChatModel(replies=replies)
    executor = (assistant := make(model=model, tools=[shout])).executor
    prompt = PromptTemplate.from_template("{tools} {tool_names} {input} {agent_scratchpad}")
    executor.agent.runnable = create_react_agent(model, executor.tools, prompt)
    answer = assistant.ask("Go.")

    assert [step.fault for step in answer.steps] == ["format", None, "format"]
    assert answer.text == "HEY"


def test_a_runnable_with_no_parser_is_refused(make, server):
    server.script(says("Hello."))
    agent = (assistant := make()).executor.agent
    prompt, model, _ = agent.runnable.steps
    agent.runnable = prompt | model
    with pytest.raises(ResearchAssistantError, match="End it with an output parser"):
        assistant.ask("Hello?")
