"""Python on the real PandoraBox server, on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from research_assistant import ResearchAssistantError


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    home = tmp_path_factory.mktemp("pandorabox")
    (home / ".pbox").mkdir()
    (home / ".pbox" / "API_KEYS").write_text("test-key\n")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    tools = Path(sys.executable).parent
    command = [tools / "pbox", "s", "--server", "127.0.0.1", "--port", str(port)]
    environment = {"HOME": str(home), "PATH": f"{tools}{os.pathsep}{os.defpath}"}
    process = subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.DEVNULL)
    url = f"http://127.0.0.1:{port}"
    while process.poll() is None:
        with suppress(httpx.TransportError):
            httpx.get(f"{url}/health", trust_env=False)
            break
        time.sleep(0.1)
    yield url
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        each.kill()
    process.wait()


@pytest.fixture(autouse=True)
def key(isolated, monkeypatch):
    monkeypatch.setenv("PANDORABOX_API_KEY", "test-key")


def ask_server(box, route, kernel=""):
    headers = {"API-KEY": "test-key", "KERNEL-ID": kernel}
    return httpx.get(f"{box}/{route}", headers=headers, trust_env=False).json()


def python_of(assistant):
    return lambda code: assistant.tools["execute_python_code"].invoke({"code": code})


def test_variables_errors_figures_and_closing(make, box, home):
    with make(sandbox=box) as assistant:
        run = python_of(assistant)
        run("x = 41")
        assert assistant.get("x") == 41
        assert run("print('a')\nprint('b')\nx + 1").endswith("a\nb\n42")
        assert "before\n\nError: ZeroDivisionError" in run("print('before')\n1 / 0")
        assert "figure_1.png" in run("import matplotlib.pyplot as plt\nplt.plot([1, x]);")
        assert len(ask_server(box, "sandbox")["kernel_ids"]) == 1

    assert next(home.rglob("figure_1.png")).read_bytes().startswith(b"\x89PNG")
    assert "kernel_ids" not in ask_server(box, "sandbox")


def test_a_timeout_keeps_the_variables_and_a_lost_kernel_says_that_they_are_gone(make, box):
    run = python_of(make(sandbox=box, tool_timeout=1))
    run("x = 41")
    assert "Variables are kept" in run("while True: pass")
    assert run("x").endswith("41")
    ask_server(box, "close", ask_server(box, "sandbox")["kernel_ids"][0])
    assert "are gone" in run("x")
    assert "NameError" in run("x")


def test_a_wrong_or_missing_key_is_named(make, box, monkeypatch):
    monkeypatch.setenv("PANDORABOX_API_KEY", "wrong-key")
    assert "PANDORABOX_API_KEY" in python_of(make(sandbox=box))("1")
    monkeypatch.delenv("PANDORABOX_API_KEY")
    with pytest.raises(ResearchAssistantError, match="PANDORABOX_API_KEY"):
        make(sandbox=box)


def test_offline_refuses_a_server_on_another_machine(make):
    with pytest.raises(ResearchAssistantError, match="allow_hosts"):
        make(sandbox="http://box.invalid:9501")
