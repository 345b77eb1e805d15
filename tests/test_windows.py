"""The assistant in a process that lacks what Windows lacks."""

import base64
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.chat_server import calls, says

SCRIPT = """
import json, sys
from tests.windows import simulate
simulate()
from research_assistant import ResearchAssistant
from research_assistant.cli.main import main

model, site, workspace = sys.argv[1:]
settings = dict(
    model="scripted", base_url=model, workspace=workspace, offline=True, allow_hosts=["127.0.0.1"]
)
seen = {}
with ResearchAssistant(thread="bees", record="calls.jsonl", **settings) as assistant:
    seen["ask"] = assistant.ask("How many?").sources[0].text
    seen["batch"] = [answer.status for answer in assistant.batch(["a", "b"])]
    for name, (tool, args) in {
        "write": ("manage_files", dict(action="write", filepath="a/b.md", content="Kept.")),
        "read": ("manage_files", dict(action="read", filepath="a/b.md")),
        "search": ("search_academic", dict(query="toolformer")),
        "page": ("fetch_web_page", dict(url_or_filepath=site)),
    }.items():
        seen[name] = assistant.tools[tool].invoke(args)
for name, sandbox in {"auto": "auto", "none": "none", "box": site}.items():
    with ResearchAssistant(thread="bees", sandbox=sandbox, **settings) as assistant:
        seen["thread"] = [answer.question for answer in assistant.history]
        seen[name] = assistant.tools["execute_python_code"].invoke("1")
print(json.dumps(seen))
sys.argv[1:] = ["doctor", "--model", "scripted", "--base-url", model, "--workspace", workspace]
main()
"""
REPLY = {
    "kernel_id": "kernel-1",
    "logs": {"stdout": ["Drawn."], "stderr": []},
    "results": [{"type": "image/png", "data": base64.b64encode(b"png").decode()}],
    "error": None,
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(REPLY).encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    """Both a page and a PandoraBox server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_all_but_local_python_works_and_that_says_what_to_do(server, site, sample):
    server.script(calls("tools", "query_sqlite", sql_query="SELECT 6 * 7 AS n"))
    server.otherwise = says("Done.")
    variables = {"PYTHONPATH": str(Path(__file__).parent.parent), "PANDORABOX_API_KEY": "test-key"}
    command = [sys.executable, "-c", SCRIPT, server.url, site, sample]
    ended = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)

    assert "Traceback" not in ended.stderr, ended.stderr
    results, _, doctor = ended.stdout.partition("\n")
    seen = json.loads(results)
    assert (seen["ask"], seen["batch"]) == ("n\n42", ["answered"] * 2)
    assert seen["thread"] == ["How many?"]
    assert "Kept." in seen["read"] and "toolformer.md" in seen["search"]
    assert "kernel-1" in seen["page"]
    assert "Drawn." in seen["box"] and "Saved: figure_1.png" in seen["box"]
    for said in (seen["auto"], seen["none"], doctor):
        assert "WSL" in said and "PandoraBox" in said
    assert "scripted replies" in doctor and "read-only" in doctor and "library" in doctor
