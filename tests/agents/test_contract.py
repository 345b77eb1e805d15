"""What holds in every style that has tools."""

import json
import re
from datetime import date

import pytest
from langchain_classic.agents import AgentExecutor
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.language_models import BaseChatModel
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.prompts import ChatPromptTemplate

from research_assistant import Usage
from tests.chat_server import TOOL_STYLES, answers, calls, prompt_of, tool_steps

pytestmark = pytest.mark.parametrize("style", TOOL_STYLES)

QUESTION = "请查一下数据库里 2022 年及以后发表的论文，并用 Python 计算它们被引次数的平均值。"
TOOLS = ["search_academic", "query_sqlite", "manage_files", "fetch_web_page", "execute_python_code"]


def last_result(request):
    return request["messages"][-1]["content"]


def test_sql_then_python_then_a_follow_up_from_memory(make, server, style):
    def average(request):
        counts = re.findall(r" (\d+)$", last_result(request), re.MULTILINE)
        code = f"counts = [{', '.join(counts)}]\nround(sum(counts) / len(counts), 2)"
        return calls(style, "execute_python_code", code=code)

    def conclude(request):
        return answers(
            style, f"平均被引 {re.search(r'[0-9]+[.][0-9]+', last_result(request))[0]} 次。"
        )

    def recall(request):
        rows = re.findall(r"^([A-Z].+) \| (\d+)$", prompt_of(request), re.MULTILINE)
        return answers(style, max(rows, key=lambda row: int(row[1]))[0])

    sql = "SELECT title, citations FROM papers WHERE year >= 2022"
    server.script(calls(style, "query_sqlite", sql_query=sql), average, conclude, recall)
    assistant = make(style=style)

    answer = assistant.ask(QUESTION)
    follow_up = assistant.ask("其中哪一篇被引最多？")

    assert (answer.status, answer.text, answer.style) == (
        "answered",
        "平均被引 5766.67 次。",
        style,
    )
    assert [step.tool for step in tool_steps(answer)] == ["query_sqlite", "execute_python_code"]
    printed = ["code"] if style == "code" else []
    assert [source.kind for source in answer.sources] == ["sql", *printed, "code"]
    assert answer.usage == Usage(requests=3, input_tokens=300, output_tokens=30, cost=None)
    assert answer.repairs == 0
    assert follow_up.text.startswith("Chain-of-Thought Prompting")
    assert QUESTION in prompt_of(server.requests[-1])
    assert assistant.history == [answer, follow_up]


def test_search_files_and_pages_are_reachable(make, server, style):
    server.script(
        calls(style, "search_academic", query="思维链"),
        calls(style, "fetch_web_page", url_or_filepath="pages/agent_patterns.html"),
        calls(style, "manage_files", action="write", filepath="out.md", content='a "b"\n{c}'),
        calls(style, "manage_files", action="read", filepath="out.md"),
        answers(style, "Done."),
    )
    answer = make(style=style).ask("Look around.")

    assert not any(step.failed for step in answer.steps)
    assert answer.sources[0].locator == "notes/chain_of_thought_zh.md"
    assert "<" not in tool_steps(answer)[1].observation
    assert [path.read_text() for path in answer.artifacts] == ['a "b"\n{c}']
    assert 'a "b"\n{c}' in last_result(server.requests[-1])


def test_the_model_is_told_the_date_schema_files_and_tools(make, server, style):
    server.script(answers(style, "Hello."))
    make(style=style, instructions="Write {braces} as they are.").ask("Is {this} text?")

    prompt, request = prompt_of(server.requests[0]), json.dumps(server.requests[0])
    assert date.today().isoformat() in prompt
    assert "papers(id" in prompt and "experiments(exp_id" in prompt and "latency.csv" in prompt
    assert "Write {braces} as they are." in prompt and "Is {this} text?" in prompt
    assert all(tool in request for tool in TOOLS)


def test_a_failing_tool_is_told_to_the_model(make, server, style):
    server.script(
        calls(style, "query_sqlite", sql_query="SELECT titel FROM papers"), answers(style, "Sorry.")
    )
    answer = make(style=style).ask("Titles?")

    assert (answer.status, answer.steps[0].failed, answer.steps[0].fault) == (
        "answered",
        True,
        "tool",
    )
    assert "title" in last_result(server.requests[1])


def test_the_executor_is_a_pipeline_with_the_same_memory(make, server, style):
    server.script(answers(style, "Blue."), answers(style, "Blue, as I said."))
    assistant = make(style=style)
    executor = assistant.executor
    prompt, model, parser = executor.agent.runnable.steps

    assert isinstance(executor, AgentExecutor)
    assert isinstance(executor.memory, ConversationBufferMemory)
    assert isinstance(prompt, ChatPromptTemplate) and isinstance(parser, BaseOutputParser)
    assert isinstance(getattr(model, "bound", model), BaseChatModel)
    assert executor.invoke({"input": "Pick a colour."})["output"] == "Blue."
    assistant.ask("Which was it?")
    assert "Pick a colour." in prompt_of(server.requests[1])


def test_any_style_takes_up_the_conversation(make, server, style):
    other = TOOL_STYLES[TOOL_STYLES.index(style) - 1]
    sql = "SELECT authors FROM papers WHERE citations = 3100"
    server.script(
        calls(style, "query_sqlite", sql_query=sql),
        answers(style, "Found."),
        answers(other, "Yes."),
    )
    assistant = make(style=style)
    assistant.ask("Look it up.")

    assert assistant.ask("Still there?", style=other).style == other
    assert "Schick et al." in prompt_of(server.requests[-1])


def test_reset_forgets_the_conversation(make, server, style):
    server.script(answers(style, "One."), answers(style, "Two."))
    assistant = make(style=style)
    assistant.ask("The first question.")
    assistant.reset()
    assistant.ask("Another.")

    assert "The first question." not in prompt_of(server.requests[1])
    assert [answer.text for answer in assistant.history] == ["Two."]
