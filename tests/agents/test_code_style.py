"""The `code` style: Python in which the other tools are functions."""

import sqlite3
import time
from contextlib import closing

import pytest
from langchain_classic.agents import AgentExecutor

from research_assistant import ResearchAssistantError
from research_assistant.agents import code_calls as running
from research_assistant.agents.styles.code import CodeStyle
from tests.chat_server import calls, prompt_of, says


def block(code):
    return says(f"Let me see.\n```python\n{code}\n```")


def test_each_call_is_a_step_with_its_source_and_a_replay_has_them_too(make, server, tmp_path):
    def weights(animal: str, count: int = 1) -> list[float]:
        """Weigh some animals."""
        return [40.5] * count

    code = """
papers = query_sqlite("SELECT title, citations FROM papers WHERE year >= 2022")
found = search_academic(query=papers.title[0])
manage_files("write", "mean.txt", content=str(papers.citations.mean()))
print(round(papers.citations.mean(), 2), sum(weights("wolf", papers.citations.count())), found[:3])
"""
    server.script(block(code), says("The mean is 5766.67."))
    live = make(style="code", tools=[weights], record=tmp_path / "r.jsonl")
    events = list(live.stream("What is the mean?"))
    answer = events[-1].answer

    tools = ["query_sqlite", "search_academic", "manage_files", "weights", "execute_python_code"]
    assert [step.tool for step in answer.steps] == tools
    assert [event.tool for event in events if event.kind == "tool_end"] == tools
    assert [step.from_code for step in answer.steps] == [True] * 4 + [False]
    assert answer.sources[-1].text == "5766.67 121.5 [2]" and answer.checks[0].supported
    assert "query_sqlite gave [1]" in prompt_of(server.requests[1])
    assert [path.name for path in answer.artifacts] == ["mean.txt"]

    replayed = make(style="code", replay=tmp_path / "r.jsonl").ask("What is the mean?")
    assert (replayed.steps, replayed.sources) == (answer.steps, answer.sources)


def test_a_dataframe_has_every_row_with_its_type(make, server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "big.db")) as database, database:
        database.execute("CREATE TABLE t(code, n)")
        database.executemany("INSERT INTO t VALUES ('007', ?)", [(n,) for n in range(5000)])
    code = "t = query_sqlite('SELECT * FROM t')\nprint(t.n.sum(), repr(t.code[0]))"
    server.script(block(code), says("Done."))
    answer = make(style="code", database=tmp_path / "big.db").ask("Sum?")
    assert answer.sources[-1].text == "12497500 '007'" and not answer.artifacts


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("query_sqlite('DELETE FROM papers')", "read-only"),
        ("query_sqlite(sql='SELECT 1')", "has no argument `sql`"),
        ("manage_files('read', '../secret')", "outside the workspace"),
        ("fetch_web_page('https://example.invalid/')", "offline"),
        ("for n in range(9): query_sqlite(f'SELECT {n}')", "only 3 calls"),
    ],
)
def test_the_tools_limits_hold_and_a_failure_is_an_exception(make, server, monkeypatch, code, said):
    monkeypatch.setattr(running, "MOST_CALLS_FROM_CODE", 3)
    server.script(block(f"{code}\nprint('went on')"), says("No."))
    last = make(style="code").ask("Try.").steps[-1]
    assert last.failed and said in last.observation and "went on" not in last.observation


def test_the_timeout_ends_a_call_from_code_and_the_kernel_lives_on(make, server):
    def slow() -> str:
        """Wait."""
        time.sleep(30)

    server.script(block("slow()"), block("print(k)"), says("7"))
    assistant = make(style="code", tools=[slow])
    assistant.tools["execute_python_code"].invoke("k = 7")
    assistant.executor.max_execution_time = 1
    assert assistant.ask("Wait.").status == "timeout"
    assistant.executor.max_execution_time = 60
    assert assistant.ask("And k?").sources[-1].text == "7"


def test_other_styles_have_no_functions_and_a_stock_executor_has(make, server):
    code = "print(query_sqlite('SELECT 42 AS n').n[0])"
    server.script(block(code), says("42"), calls("tools", "execute_python_code", code=code))
    server.script(says("No."))
    assistant = make(style="code")
    ours = assistant.executor
    stock = AgentExecutor(agent=ours.agent, tools=ours.tools, return_intermediate_steps=True)
    assert stock.invoke({"input": "Go."})["intermediate_steps"][0][1] == "42"
    assert "NameError" in assistant.ask("Go.", style="tools").steps[0].observation


def test_pandorabox_is_refused(make, monkeypatch):
    monkeypatch.setenv("PANDORABOX_API_KEY", "key")
    with pytest.raises(ResearchAssistantError, match="cannot run on PandoraBox"):
        make(style="code", sandbox="http://127.0.0.1:9")


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```py\na = 1\n```\nThen:\n```python\nb = 2\n```", "a = 1\nb = 2"),
        ("```python\na = 1\n```\nObservation: 7\n```python\nb = 7\n```", "a = 1"),
        ("1. Run:\n   ```python\n   if a:\n       b\n   ```", "if a:\n    b"),
        ("```python\nprint(1)```", "print(1)"),
        ("```python\nprint(1)", "print(1)"),
        ("It is 7:\n```text\n7\n```", None),
    ],
)
def test_what_is_run_of_a_reply(reply, code):
    reading = CodeStyle().read(reply)
    assert [call.args["code"] for call in reading.calls] == ([code] if code else [])


def test_code_that_was_cut_off_is_not_run(make, server):
    server.script(says("```python\nopen('half', 'w')", "length"), says("Sorry."))
    answer = make(style="code").ask("Go.")
    assert answer.steps[0].fault == "format" and not answer.artifacts
