import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from huggingface_hub import constants, get_session

from research_assistant.models.embedded import machine

COMMIT = "a" * 40


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.split("?")[0]
        self.server.requests.append((self.command, path))
        self.server.tokens.add(self.headers["Authorization"])
        body = self.find(path)
        self.send_response(403 if body is None else 200)
        body = body or b""
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        for header in self.server.extra_headers.items():
            self.send_header(*header)
        self.send_header("X-HF-Warning", "a remark that the client would log")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def find(self, path):
        for repo, files in self.server.repos.items():
            if path == f"/api/models/{repo}":
                siblings = [{"rfilename": name} for name in files]
                return json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode()
            if path.startswith(f"/{repo}/resolve/"):
                return files.get(path.split("/", 5)[5])
        return None

    def log_message(self, *args):
        pass


def stay_on_loopback(request):
    if request.url.host != "127.0.0.1":
        pytest.fail(f"The test was about to call {request.url}")


@pytest.fixture
def set_memory(tmp_path, monkeypatch):
    """Sets the machine's memory, in GiB. It starts at 32."""
    real = psutil.virtual_memory()
    monkeypatch.setattr(machine, "_CGROUP", tmp_path / "no-cgroup")

    def set_to(gib):
        monkeypatch.setattr(psutil, "virtual_memory", lambda: real._replace(total=int(gib * 2**30)))

    set_to(32)
    return set_to


@pytest.fixture
def hub(tmp_path, monkeypatch, set_memory):
    """A model hub on loopback, serving `repos`, and empty caches."""
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.repos, server.requests, server.extra_headers, server.tokens = {}, [], {}, set()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", address)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "ENDPOINT", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        hooks = get_session().event_hooks
        monkeypatch.setitem(hooks, "request", [stay_on_loopback, *hooks["request"]])
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
