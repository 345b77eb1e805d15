"""Validators of an answer, a style that keeps state, and a listener of the user's own."""

import pytest
from langchain_classic.agents import AgentExecutor
from langchain_core.messages import HumanMessage

from research_assistant import Call, Reading, ResearchAssistantError, Style, register_style
from research_assistant.agents.styles import registry
from research_assistant.events import Notice
from tests.chat_server import native, prompt_of, says


class Planning(Style):
    name = "planning"
    plan = ""

    def start(self):
        return Planning()

    def read(self, text):
        word, _, rest = text.partition(" ")
        if word == "PLAN":
            self.plan = rest
            return Reading(interim=True)
        return Reading(calls=(Call("query_sqlite", text),)) if word == "SELECT" else None

    def write_call(self, call, thought, toolbox):
        return call.args["sql_query"]

    def scratchpad(self, rounds, toolbox):
        return [HumanMessage(f"Your plan: {self.plan}."), *super().scratchpad(rounds, toolbox)]


@pytest.fixture
def planning(monkeypatch, make):
    monkeypatch.setattr(registry, "_STYLES", dict(registry._STYLES))
    register_style(Planning())
    return make(style="planning")


@pytest.mark.parametrize("ours", [True, False])
def test_a_style_keeps_state_within_a_question_and_no_longer(planning, server, ours):
    server.script(says("PLAN count"), says("SELECT 7"), says("Seven."), says("Hello."))
    executor = planning.executor
    if not ours:
        executor = AgentExecutor(agent=executor.agent, tools=executor.tools)
    outputs = [executor.invoke({"input": text})["output"] for text in ("How many?", "Hi.")]

    assert outputs == ["Seven.", "Hello."]
    planned = ["Your plan: count." in prompt_of(request) for request in server.requests]
    assert planned == [False, True, True, False]


def test_a_style_that_only_ever_plans_reaches_the_step_limit(planning, server):
    server.otherwise = says("PLAN again")
    planning.executor.max_iterations = 1
    answer = planning.ask("How many?")
    assert (answer.status, answer.usage.requests) == ("step_limit", 6)


def test_a_listener_gets_the_steps_and_a_studys_reports_and_nothing_is_printed(make, server, capfd):
    server.script(native(("query_sqlite", {"sql_query": "SELECT 7"})), says("7"), says("8"))
    reports = []
    assistant = make(listener=reports.append)
    assistant.ask("How many?")
    assistant.batch(["And now?"])

    kinds = list(dict.fromkeys(report.kind for report in reports))
    assert kinds == ["tool_start", "tool_end", "answer", "notice", "progress"]
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ResearchAssistantError, match="`listener` must be a function"):
        make(listener="loud")


@pytest.mark.parametrize("progress", [True, False])
def test_a_stream_carries_progress_and_notices_only_when_asked(make, server, progress):
    def warn() -> str:
        """Warn."""
        assistant.tools["manage_files"].context.listener(Notice("Mind this."))
        return "ok"

    server.script(native(("search_academic", {"query": "ReAct"}), ("warn", {})), says("Done."))
    heard = []
    assistant = make(listener=heard.append, tools=[warn])
    streamed = list(assistant.stream("Go.", progress=progress))

    got, missed = (streamed, heard) if progress else (heard, streamed)
    assert {"progress", "notice"} <= {report.kind for report in got}
    assert not {"progress", "notice"} & {report.kind for report in missed}
    assert streamed[-1].answer.text == "Done."
