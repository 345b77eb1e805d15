import asyncio
import json
import threading
import warnings
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from langchain_core.load import dumpd
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder, PromptTemplate
from langchain_core.tools import Tool, tool

from research_assistant import ResearchAssistantError, Style, register_style
from research_assistant.testing import ScriptedChatModel, tool_call
from tests.chat_server import CALL_STYLES, answers, calls, native, prompt_of, says

TEXT_PROMPT = "Mine. {tools} [{tool_names}]\nSo far: {chat_history}\nQ: {input}\n{agent_scratchpad}"
CHAT_PROMPT = ChatPromptTemplate(
    [("system", "Mine."), ("human", "{input}"), MessagesPlaceholder("agent_scratchpad")]
)


@tool
async def convert(amount: float, units: list[str]) -> dict:
    """Convert an amount."""
    await asyncio.sleep(0)
    return {"amount": amount * 2, "units": units, "loop": id(asyncio.get_running_loop())}


@pytest.mark.parametrize("style", CALL_STYLES)
def test_sync_async_and_legacy_tools(make, server, style):
    shout = Tool(name="shout", description="Shout.", func=str.upper)
    server.script(
        calls(style, "convert", amount=1.5, units=["米"]),
        calls(style, "shout", __arg1="hey"),
        answers(style, "Done."),
    )
    first, second = make(style=style, tools=[convert, shout]).ask("Go.").steps
    assert '"amount": 3.0, "units": ["米"]' in first.observation and "HEY" in second.observation


def test_an_async_tool_runs_on_the_callers_loop(make, server):
    server.script(native(("convert", {"amount": 1, "units": []})), says("Done."))

    async def main():
        return await make(tools=[convert]).aask("Go."), id(asyncio.get_running_loop())

    answer, loop = asyncio.run(main())
    assert str(loop) in answer.steps[0].observation


def test_a_long_result_is_kept_whole_in_a_file(make):
    long = tool("long", description="Long.")(lambda: "x" * 20_000 + "END")
    tools = make(tools=[long]).tools
    shown = tools["long"].invoke({})
    rest = tools["manage_files"].invoke(
        {"action": "read", "filepath": "long_1.txt", "offset": 19_000}
    )
    assert len(shown) <= 8000 and "12,203 more characters" in shown and "END" in rest


def test_return_direct(make, server):
    final = tool("final", description="Final.", return_direct=True)(lambda: "As is.")
    server.script(native(("final", {})))
    assert make(tools=[final]).ask("Go.").text == "As is."


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"tools": [42]}, "not a tool"),
        ({"tools": [tool("query_sqlite", description="Mine.")(lambda: 1)]}, "Two tools"),
        ({"tools": [tool("my tool", description="Mine.")(lambda: 1)]}, "letters"),
        ({"prompt": "Be brief."}, "lacks {input} and {agent_scratchpad}"),
        ({"prompt": "{input} {agent_scratchpad} {mood}"}, "{mood}"),
        ({"prompt": "{input} {"}, "no template"),
        ({"prompt": CHAT_PROMPT, "style": "react"}, "lacks {tools}"),
        ({"prompt": TEXT_PROMPT, "style": "tools"}, "MessagesPlaceholder"),
        ({"prompt": "hub:../../etc"}, "owner/name"),
    ],
)
def test_what_cannot_work_is_refused_at_once(make, settings, named):
    with pytest.raises(ResearchAssistantError, match=named):
        make(**settings)


@pytest.mark.parametrize(("style", "prompt"), [("react", TEXT_PROMPT), ("tools", CHAT_PROMPT)])
def test_a_whole_prompt_keeps_steps_and_memory(make, server, style, prompt):
    server.script(calls(style, "query_sqlite", sql_query="SELECT 6 * 7 AS n"))
    server.otherwise = answers(style, "Done.")
    assistant = make(style=style, prompt=prompt, instructions="Be {kind}.")
    assistant.ask("The first.")
    assistant.ask("The second.")

    second, last = prompt_of(server.requests[1]), prompt_of(server.requests[2])
    assert "Mine." in second and "Be {kind}." in second and "careful" not in second
    assert "n\n42" in second and "The first." in last


@pytest.fixture
def prompt_hub(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = "/".join(self.path.split("/")[2:4])
            found = {"version": "1.0"} if self.path == "/info" else {"manifest": prompts.get(name)}
            self.send_response(200 if any(found.values()) else 404)
            self.end_headers()
            self.wfile.write(json.dumps(found).encode())

        def log_message(self, *args):
            pass

    prompts = {}
    with HTTPServer(("127.0.0.1", 0), Handler) as hub:
        monkeypatch.setenv("LANGCHAIN_HUB_API_URL", f"http://127.0.0.1:{hub.server_port}")
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        yield prompts
        hub.shutdown()


@pytest.mark.parametrize(
    ("style", "prompt"),
    [("react", PromptTemplate.from_template(TEXT_PROMPT)), ("tools", CHAT_PROMPT)],
)
def test_a_hub_prompt_is_fetched_quietly_once(make, server, prompt_hub, style, prompt):
    prompt_hub["me/mine"] = dumpd(prompt)
    with warnings.catch_warnings(record=True) as warned:
        filters = list(warnings.filters)
        make(style=style, prompt="hub:me/mine")
        assert (warnings.filters, warned) == (filters, [])
    prompt_hub.clear()
    server.script(answers(style, "Done."))

    assert make(style=style, prompt="hub:me/mine").ask("Go.").text == "Done."
    assert "Mine." in prompt_of(server.requests[0]) and "papers(" in prompt_of(server.requests[0])


@pytest.mark.parametrize(
    ("kind", "fields", "named"),
    [
        (
            "ChatOpenAI",
            {"openai_api_key": {"lc": 1, "type": "secret", "id": ["HOME"]}},
            "ChatOpenAI",
        ),
        ("RunnableSequence", {"first": dumpd(CHAT_PROMPT)}, "RunnableSequence"),
        ("PromptTemplate", {"template": "{{ 7 * 7 }}", "template_format": "jinja2"}, "jinja2"),
        ("PromptTemplate", {"template": "{input.__class__}"}, "not a plain prompt"),
    ],
)
def test_only_templates_are_built_from_a_manifest(make, home, prompt_hub, kind, fields, named):
    prompt_hub["me/bad"] = {"lc": 1, "type": "constructor", "id": ["x", kind], "kwargs": fields}
    with pytest.raises(ResearchAssistantError, match=named):
        make(prompt="hub:me/bad")
    with pytest.raises(ResearchAssistantError, match="404"):
        make(prompt="hub:me/missing")
    assert not list(home.rglob("*.json"))


def test_a_built_in_style_cannot_be_replaced():
    with pytest.raises(ResearchAssistantError, match="built-in"):
        register_style(type("Mine", (Style,), {"name": "react"})())


@pytest.mark.parametrize("style", CALL_STYLES)
def test_the_scripted_model_drives_every_style(make, style):
    replies = [tool_call("query_sqlite", sql_query="SELECT 6 * 7"), lambda sent: sent[-1].text[-2:]]
    model = ScriptedChatModel(replies=replies)
    assistant = make(model=model, style=style)

    assert list(assistant.stream("Go."))[-2].text == "42"
    assert model.prompts[0][-1].text == "Go."
    with pytest.raises(ResearchAssistantError, match="no reply for request 3"):
        assistant.ask("More.")


def test_numpys_values_from_a_tool_stay_numbers(make, server):
    @tool
    def count() -> dict:
        """Count them."""
        return {"n": np.int64(3), "all": np.arange(2)}

    server.script(calls("tools", "count"), says("3"))
    answer = make(tools=[count]).ask("How many?")
    assert '{"n": 3, "all": [0, 1]}' in answer.steps[0].observation
