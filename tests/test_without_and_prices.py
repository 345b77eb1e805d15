"""The settings `without` and `prices`."""

import json

import pytest

from research_assistant import ResearchAssistantError
from research_assistant.settings import OWN_TOOLS
from tests.chat_server import USAGE, answers, calls, says

STYLES = ("tools", "functions", "react", "json", "code", "plan")
COST = (USAGE["prompt_tokens"] * 2 + USAGE["completion_tokens"] * 5) / 1e6


def test_the_names_are_those_of_the_tools(make, monkeypatch):
    assert set(make().tools) == set(OWN_TOOLS)
    monkeypatch.setenv("RESEARCH_ASSISTANT_WITHOUT", "query_sqlite, manage_files")
    assert set(OWN_TOOLS) - set(make().tools) == {"query_sqlite", "manage_files"}
    with pytest.raises(ResearchAssistantError, match=r"`sql`.*query_sqlite"):
        make(without=["sql"])


@pytest.mark.parametrize("guidance", ["on", "off"])
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("left_out", [*([name] for name in OWN_TOOLS), OWN_TOOLS], ids="+".join)
def test_the_model_is_not_told_of_a_tool_that_is_left_out(make, server, style, guidance, left_out):
    if style == "code" and "execute_python_code" in left_out:
        with pytest.raises(ResearchAssistantError, match="`without`"):
            make(style=style, without=left_out)
        return
    server.otherwise = answers(style, "Seven.")
    assistant = make(style=style, without=left_out, guidance=guidance, max_steps=1)
    answer = assistant.ask("Hello, how are you?")
    sent = json.dumps(server.requests)
    assert server.requests and not any(name in sent for name in left_out)
    assert not {step.tool for step in answer.steps} & set(left_out)
    assert all(
        request.get("tools") != [] != request.get("functions") for request in server.requests
    )


def test_code_cannot_call_a_tool_that_is_left_out(make, server):
    server.script(calls("code", "query_sqlite", sql_query="SELECT 1"), says("No."))
    (step,) = make(style="code", without=["query_sqlite"]).ask("One?").steps
    assert "NameError" in step.observation


@pytest.mark.parametrize("without", [[], ["manage_files", "fetch_web_page"]])
def test_no_hint_names_a_tool_that_is_left_out(make, without):
    def repeat() -> str:
        """A long text."""
        return "word " * 5000

    tools = make(tools=[repeat], without=without).tools
    failure = tools["execute_python_code"].invoke({"code": "raise ConnectionError"})
    assert ("fetch_web_page" in failure) == (not without)
    assert ("manage_files" in tools["repeat"].invoke({})) == (not without)


def test_a_study_does_not_go_on_with_other_tools(make, server):
    server.otherwise = says("Yes.")
    make().batch(["Is it?"], name="b")
    with pytest.raises(ResearchAssistantError, match="`without`"):
        make(without=["query_sqlite"]).batch(["Is it?"], name="b")


def test_prices_give_a_cost_and_a_budget(make, server, monkeypatch):
    monkeypatch.setenv("RESEARCH_ASSISTANT_PRICES", '{"input": 2, "output": 5}')
    server.script(says("Yes."), calls("tools", "query_sqlite", sql_query="SELECT 1"))
    assert make().ask("Is it?").usage.cost == pytest.approx(COST)
    assert make(max_cost=COST / 2).ask("Is it?").status == "budget"


@pytest.mark.parametrize("prices", [{"input": 1}, {"input": -1, "output": 1}, "1,2", 3, {}])
def test_prices_that_are_not_whole_are_refused(make, prices):
    with pytest.raises(ResearchAssistantError, match="`prices`"):
        make(prices=prices)
