import asyncio
import threading

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import collect_runs

from research_assistant import ResearchAssistantError
from tests.chat_server import TOOL_STYLES, Failure, Reply, answers, calls, prompt_of, says

TEXT = 'The answer is "forty-two",\nas the query shows. 答案是四十二。 ' * 3 + "End."


@pytest.fixture(params=TOOL_STYLES)
def assistant(request, make, server):
    """Its model makes one call, then answers."""
    style = request.param
    call = calls(style, "query_sqlite", sql_query="SELECT 42")
    if style == "code":
        call = calls(style, "execute_python_code", code="print(6 * 7)")
    server.script(call, answers(style, TEXT))
    return make(style=style)


async def collect(events):
    return [event async for event in events]


def test_tokens_come_before_the_reply_has_ended(assistant, server):
    gate = server.queue[-1].gate = threading.Event()
    events = []
    for event in assistant.stream("Go."):
        events.append(event)
        if event.kind == "token" and not gate.is_set():
            assert not assistant.history
            gate.set()

    assert [e.kind for e in events[:3] + events[-1:]] == [
        "tool_start",
        "tool_end",
        "token",
        "answer",
    ]
    tokens = [event.text for event in events if event.kind == "token"]
    assert "".join(tokens) == TEXT and len(tokens) > 10
    assert events[-1].answer.usage.output_tokens == 20


def test_astream_gives_the_same_events(assistant):
    events = asyncio.run(collect(assistant.astream("Go.")))
    assert "".join(e.text for e in events if e.kind == "token") == events[-1].answer.text == TEXT


def test_the_executors_own_stream(assistant):
    actions, steps, final = assistant.executor.stream({"input": "Go."})
    in_code = assistant.history[0].style == "code"
    asked = {"code": "print(6 * 7)"} if in_code else {"sql_query": "SELECT 42"}
    assert actions["actions"][0].tool_input == asked
    assert steps["steps"][0].observation.endswith("42")
    assert final["output"] == assistant.history[0].text == TEXT


def test_astream_events(assistant):
    events = asyncio.run(collect(assistant.executor.astream_events({"input": "Go."}, version="v2")))
    kinds = [event["event"] for event in events]
    assert {"on_chat_model_stream", "on_tool_start", "on_tool_end"} <= set(kinds)
    ends = [event for event in events if event["event"] == "on_chain_end"]
    assert ends[-1]["data"]["output"]["output"] == TEXT


def test_callbacks_and_tracers_see_one_tree(assistant):
    seen = []

    class Watcher(BaseCallbackHandler):
        def on_agent_action(self, action, **_):
            seen.append(action.tool)

        def on_agent_finish(self, finish, **_):
            seen.append(finish.return_values["output"])

    with collect_runs() as tracer:
        assistant.executor.invoke({"input": "Go."}, {"callbacks": [Watcher()]})

    (root,) = tracer.traced_runs
    in_code = assistant.history[0].style == "code"
    assert seen == ["execute_python_code" if in_code else "query_sqlite", TEXT]
    assert [run.run_type for run in root.child_runs] == ["chain", "tool", "chain"]
    assert [run.run_type for run in root.child_runs[0].child_runs] == ["prompt", "llm", "parser"]


def test_calls_on_one_conversation_take_turns_and_ask_works_inside_a_loop(make, server):
    server.otherwise = lambda request: says(f"{len(request['messages'])} messages")
    assistant = make()

    async def main():
        both = await asyncio.gather(assistant.aask("One."), assistant.aask("Two."))
        return sorted(answer.text for answer in [*both, assistant.ask("Three.")])

    assert asyncio.run(main()) == ["2 messages", "4 messages", "6 messages"]


def test_a_cancelled_or_abandoned_turn_is_not_remembered(make, server):
    hanging = Reply({}, delay=3600)
    server.script(hanging, calls("tools", "query_sqlite", sql_query="SELECT 1"))
    server.otherwise = lambda r: says("Fine.") if "Well?" in prompt_of(r) else hanging
    assistant = make()

    async def cancel():
        task = asyncio.create_task(assistant.aask("Cancelled."))
        await asyncio.to_thread(server.wait_for_requests, 1)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    for _ in assistant.stream("Abandoned."):
        break

    assert assistant.ask("Well?").text == "Fine."
    assert [answer.question for answer in assistant.history] == ["Well?"]


def test_a_mistake_raises_from_a_stream(make, server):
    server.otherwise = Failure(401)
    with pytest.raises(ResearchAssistantError, match="key"):
        list(make().stream("Go."))
    with pytest.raises(ResearchAssistantError, match="key"):
        asyncio.run(collect(make().astream("Go.")))
