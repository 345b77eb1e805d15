"""No MCP server outlives its owner."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SERVER = """
import os, signal, subprocess, sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("busy", log_level="ERROR")
@server.tool()
async def work() -> None:
    "Never returns to read its input."
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    helper = subprocess.Popen(["sleep", "100"], start_new_session=True)
    open("busy", "w").close()
    helper.wait()
server.run()
"""
OWNER = """
import sys
from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel
mcp = {"mcpServers": {"busy": {"command": sys.executable, "args": ["-c", sys.argv[1]]}}}
assistant = ResearchAssistant(model=ScriptedChatModel(), offline=True, mcp=mcp)
assistant.tools["work"].invoke({})
"""


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_busy_server_and_its_helper_end_when_the_owner_is_killed():
    with subprocess.Popen([sys.executable, "-c", OWNER, SERVER]) as owner:
        while not Path("busy").exists():
            assert owner.poll() is None
            time.sleep(0.1)
        started = psutil.Process(owner.pid).children(recursive=True)
        assert "sleep" in [each.name() for each in started]
        owner.kill()
    for _ in range(300):
        if not any(map(is_running, started)):
            break
        time.sleep(0.1)
    assert not list(filter(is_running, started))
