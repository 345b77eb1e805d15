"""Tracing to a stand-in for LangSmith, on loopback."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from research_assistant import ResearchAssistantError
from tests.chat_server import says

# In a process of its own, because langsmith keeps what it has read from the environment.
SCRIPT = """
import os, sys, langsmith
from research_assistant import ResearchAssistant
before = dict(os.environ)
with ResearchAssistant(model="scripted", base_url=sys.argv[1]) as assistant:
    assistant.ask("Question-asked?")
    list(assistant.stream("Question-streamed?"))
    assistant.batch(["Question-batched?"])
    with langsmith.tracing_context(enabled=False):
        assistant.ask("Question-withheld?")
assert not any(name.startswith("LANG") for name in os.environ.keys() - before.keys())
"""

OFFLINE_SCRIPT = """
import asyncio, sys, langsmith
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.context import tracing_v2_enabled
from research_assistant import ResearchAssistant
class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return []
settings = {"model": "scripted", "base_url": sys.argv[1], "offline": True, "search": [Shelf()]}
with ResearchAssistant(**settings) as assistant:
    assistant.ask("Private-asked?")
    list(assistant.stream("Private-streamed?"))
    assistant.batch(["Private-batched?"])
    with langsmith.tracing_context(enabled=True), tracing_v2_enabled():
        assistant.ask("Private-forced?")
    assistant.search("Private-searched")
    assistant.tools["search_academic"].invoke("Private-called")
    asyncio.run(assistant.tools["search_academic"].ainvoke("Private-awaited"))
    list(assistant.executor.iter("Private-stepped?"))
    RunnableLambda(str.upper).invoke("Own-chain")
with ResearchAssistant(**settings, allow_hosts=["127.0.0.1"]) as assistant:
    assistant.tools["search_academic"].invoke("Allowed-call")
    assistant.ask("Allowed-question?")
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if body:
            self.server.uploads.append((self.headers["x-api-key"], body.decode(errors="replace")))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    do_POST = do_PATCH = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def smith():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.uploads = []
        server.variables = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "LANGSMITH_API_KEY": "smith-key-1",
            "LANGSMITH_PROJECT": "project-bees",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_dotenv(variables):
    Path(".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))


@pytest.mark.parametrize("in_dotenv", [True, False])
def test_questions_are_traced(server, smith, in_dotenv):
    server.otherwise = says("The-answer.")
    write_dotenv(smith.variables if in_dotenv else {})
    environment = {**os.environ, **({} if in_dotenv else smith.variables), "no_proxy": "*"}
    command = [sys.executable, "-c", SCRIPT, server.url]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert ended.returncode == 0, ended.stderr
    assert {key for key, _ in smith.uploads} == {"smith-key-1"}, ended.stderr
    uploaded = "".join(body for _, body in smith.uploads)
    for text in ("-asked", "-streamed", "-batched", "The-answer", "project-bees"):
        assert text in uploaded
    assert "-withheld" not in uploaded


def test_an_offline_assistant_is_not_traced_though_the_users_own_chains_are(server, smith):
    server.otherwise = says("Done.")
    environment = {**os.environ, **smith.variables, "no_proxy": "*"}
    command = [sys.executable, "-c", OFFLINE_SCRIPT, server.url]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert ended.returncode == 0, ended.stderr
    assert "LangSmith does not trace it" in " ".join(ended.stderr.split())
    uploaded = "".join(body for _, body in smith.uploads)
    assert "Own-chain" in uploaded and "Private-" not in uploaded
    assert "Allowed-call" in uploaded and "Allowed-question" in uploaded


def test_tracing_that_cannot_be_turned_off_is_refused(make, monkeypatch):
    monkeypatch.setenv("LANGCHAIN_TRACING", "true")
    with pytest.raises(ResearchAssistantError, match="LANGCHAIN_TRACING"):
        make()


def test_the_environment_can_turn_off_what_dotenv_turns_on(
    make, server, smith, monkeypatch, capsys
):
    write_dotenv(smith.variables)
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")
    server.script(says("Done."))
    assert make().ask("Go.").text == "Done."
    assert smith.uploads == [] and "LangSmith" not in capsys.readouterr().err
