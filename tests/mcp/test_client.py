"""The tools of MCP servers, here of one that is written with the SDK."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.tools.mcp import connection
from tests.chat_server import TOOL_STYLES, answers, calls, says
from tests.ports import free_port, wait_for

SCRIPT = Path(__file__).with_name("laboratory.py")


def lab(**more):
    return {"mcpServers": {"lab": {"command": sys.executable, "args": [str(SCRIPT)], **more}}}


def servers_running():
    children = (child for child in psutil.Process().children() if child.status() != "zombie")
    return [child for child in children if str(SCRIPT) in child.cmdline()]


def test_a_servers_tool_is_a_source_in_every_style_and_replays_without_it(make, server, tmp_path):
    (file := tmp_path / "mcp.json").write_text(json.dumps(lab()), encoding="utf-8-sig")
    assistant = make(mcp=file, record=tmp_path / "r.jsonl")
    for style in TOOL_STYLES:
        if style == "code":
            server.script(says("```python\nprint(temperature('B') + 1)\n```"), says("-78 [1]"))
        else:
            server.script(calls(style, "temperature", freezer="B"), answers(style, "-78 [1]"))
        assistant.reset()
        answer = assistant.ask("How cold is B?", style)
        assert answer.sources[0].locator == 'temperature({"freezer": "B"})'
        assert answer.checks and all(check.supported for check in answer.checks)
    assistant.close()
    assert not servers_running()
    assert make(replay=tmp_path / "r.jsonl", mcp=file).ask("How cold is B?", style) == answer
    assert not servers_running()


def test_names_keys_pictures_and_errors(make, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-ours-123456")
    monkeypatch.setenv("GIVEN", "token-9876543")
    tools = make(mcp=lab(env={"LAB_TOKEN": "${GIVEN}"})).tools
    assert "7" in tools["query_sqlite"].invoke("SELECT count(*) FROM papers")
    assert tools["lab_query_sqlite"].invoke({"config": "x"}).endswith(" x *** None")
    assert tools["photograph"].invoke({}) == "Saved: photograph_1.png"
    assert "no freezer Z" in tools["temperature"].invoke({"freezer": "Z"})


def test_a_server_that_is_slow_or_dies_is_named_and_starts_again(make):
    tools = make(mcp=lab(), tool_timeout=20).tools
    said = tools["die"].invoke({})
    assert "`lab` has stopped" in said and "out of helium" in said
    assert tools["temperature"].invoke({"freezer": "B"}) == "-78"
    slow = make(mcp=lab(), tool_timeout=1).tools["wait_long"]
    assert "`lab` did not finish" in slow.invoke({})


def test_in_a_batch_and_in_a_running_event_loop(make, server):
    def reply(request):
        asked = request["messages"][-1]["role"] == "user"
        return calls("tools", "temperature", freezer="B") if asked else says("-78")

    async def ask():
        return assistant.ask("B?"), await assistant.aask("B?")

    server.otherwise, assistant = reply, make(mcp=lab())
    given = [*assistant.batch(["A?", "B?", "C?"], name="n"), *asyncio.run(ask())]
    assert [answer.sources[0].text for answer in given] == ["-78"] * 5
    assert len(servers_running()) == 1
    with pytest.raises(ResearchAssistantError, match="`mcp` was"):
        make().batch(["A?"], name="n")


def test_over_http(make):
    port = free_port()
    with subprocess.Popen([sys.executable, SCRIPT, str(port)]) as process:
        try:
            wait_for(port, process)
            entry = {"url": f"http://127.0.0.1:{port}/mcp"}
            tool = make(mcp={"mcpServers": {"far": entry}}).tools["temperature"]
            assert tool.invoke({"freezer": "B"}) == "-78"
        finally:
            process.kill()
    assert "`far` has stopped" in tool.invoke({"freezer": "B"})
    assert "`far` did not start" in tool.invoke({"freezer": "B"})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "no-such-program"}, "no-such-program"),
        ({"command": sys.executable, "args": ["-c", "exit('no licence')"]}, "no licence"),
        ({"command": sys.executable, "args": ["-c", "input(); input(); input()"]}, "in time"),
        ({"command": "x", "env": {"A": "${NOT_SET}"}}, "NOT_SET"),
        ({"url": "https://mcp.invalid/"}, "offline"),
        ({}, "either a `command`"),
    ],
)
def test_a_server_that_cannot_start_is_named(make, monkeypatch, entry, cause):
    monkeypatch.setattr(connection, "_START_SECONDS", 0)
    with pytest.raises(ResearchAssistantError, match=f"`bad`.*{cause}|{cause}.*`bad`"):
        make(mcp={"mcpServers": {"bad": entry}}, tool_timeout=2)


def test_a_failed_start_ends_the_servers_before_it(make):
    with pytest.raises(ResearchAssistantError, match="`bad`") as held:
        make(mcp={"mcpServers": lab()["mcpServers"] | {"bad": {"command": "no-such-program"}}})
    assert held.value and not servers_running()


@pytest.mark.parametrize("given", ["missing.json", "{not json", {"lab": {}}, 3])
def test_a_setting_of_the_wrong_form(make, given):
    with pytest.raises(ResearchAssistantError, match="`mcp`"):
        make(mcp=given)


def test_a_key_in_a_flag_or_a_url_is_masked(make):
    args = ["-c", "import sys; exit(str(sys.argv))", "--token", "abc12345xyz", "db://me:pw123456@h"]
    with pytest.raises(ResearchAssistantError, match=r"'\*\*\*', 'db://me:\*\*\*@h'"):
        make(mcp={"mcpServers": {"bad": {"command": sys.executable, "args": args}}})
