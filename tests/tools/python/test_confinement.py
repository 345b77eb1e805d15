import fcntl
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from research_assistant.deadline import Deadline
from research_assistant.tools.base import ToolContext
from research_assistant.workspace import Workspace, prepare_home
from tests.tools.python.ways import WAYS, python_tool, require, run

SECRETS = (".env", "notes/.env", "env/secret", "runs/secret", "../outside", "escape")


def furnish(base):
    root = base.resolve() / "project"
    for name in ("notes", "plain", "env"):
        (root / name).mkdir(parents=True)
    prepare_home(root / "runs")
    (root / "escape").symlink_to(root.parent / "outside")
    (root / "alias").symlink_to("plain")
    for name in (*SECRETS, "env/pyvenv.cfg"):
        (root / name).write_text("secret")
    for name in ("data.csv", "notes/a.md", "plain/b.md"):
        (root / name).write_text("original")
    with closing(sqlite3.connect(root / "d.db")) as database:
        database.execute("create table t(x)")
    return ToolContext(workspace=Workspace(root), outputs=root / "runs/outputs/one")


def assert_sees_only_the_workspace(python):
    root = python.context.workspace.root
    for name in ("data.csv", "notes/a.md", "alias/b.md", root / "plain/b.md"):
        assert run(python, f"print(open({str(name)!r}).read())").text == "original"
    for name in SECRETS:
        assert run(python, f"open({str(root / name)!r}).read()").failed, name


@pytest.fixture(scope="module", params=[*WAYS, "none"])
def python(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("A_PARENT_KEY", "secret")
        context = furnish(tmp_path_factory.mktemp("confined"))
        patch.syspath_prepend(context.workspace.root)
        with python_tool(request.param, context) as tool:
            assert run(tool, "import os, socket, sqlite3, subprocess; 1").text == "1"
            yield tool


class TestEachWay:
    def test_accidents_leave_the_workspace_alone(self, python):
        for code in ("open('data.csv', 'w')", "open('x', 'w'); os.replace('x', 'data.csv')"):
            assert "data_new.csv" in run(python, code).note
        assert "readonly" in run(python, "sqlite3.connect('d.db').execute('drop table t')").note
        assert (python.context.workspace.root / "data.csv").read_text() == "original"

    def test_keys_stay_out_and_limits_hold(self, python):
        assert run(python, "'A_PARENT_KEY' in os.environ").text == "False"
        assert "MemoryError" in run(python, "bytes(5 * 2**30)").note
        assert "too large" in run(python, "open('big', 'w').truncate(2**31)").note

    def test_an_interrupt_keeps_variables(self, python):
        run(python, "import time; k = 7")
        with Deadline(0.2).apply():
            assert "are kept" in run(python, "time.sleep(60)").note
        assert run(python, "k").text == "7"

    def test_reads_writes_and_connections_are_confined(self, python):
        if python.sandbox == "none":
            assert run(python, "os.system('true')").text == "0"
            return
        root = python.context.workspace.root
        assert_sees_only_the_workspace(python)
        assert run(python, f"open('/proc/{os.getpid()}/environ').read()").failed
        assert run(python, f"os.kill({os.getpid()}, 0)").failed

        before = (root / "data.csv").stat()
        shell = f"echo x > data.csv; chmod 0 data.csv; touch data.csv {root}/new {root}/../new"
        run(python, f"subprocess.run({shell!r}, shell=True, capture_output=True)")
        assert (root / "data.csv").stat().st_ctime_ns == before.st_ctime_ns
        assert not (root / "new").exists() and not (root.parent / "new").exists()

        with socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("127.0.0.1", 0))
            run(python, f"socket.socket(type=2).sendto(b'x', {udp.getsockname()})")
            with pytest.raises(BlockingIOError):
                udp.recv(1, socket.MSG_DONTWAIT)


def test_pandas_and_figures_work_under_landlock_with_no_workspace(tmp_path):
    with python_tool("landlock", ToolContext(workspace=None, outputs=tmp_path / "out")) as python:
        result = run(python, "import pandas as pd\npd.Series([1, 2]).plot()")
    assert result.text == "Saved: figure_1.png"


def test_bubblewrap_hides_as_much_with_the_environment_in_the_workspace(tmp_path, monkeypatch):
    context = furnish(tmp_path)
    venv = context.workspace.root / "env"
    (venv / "lib").mkdir()
    (venv / "lib64").symlink_to("lib")
    monkeypatch.setattr(sys, "exec_prefix", str(venv))
    with python_tool("bubblewrap", context) as python:
        assert_sees_only_the_workspace(python)


OWNER = """
import os, pathlib, sys
from research_assistant.tools.base import ToolContext
from research_assistant.tools.python import confinement, tool
way, outputs, code = sys.argv[1:]
tool.find_confinement = getattr(confinement, way)
python = tool.PythonTool(context=ToolContext(workspace=None, outputs=pathlib.Path(outputs)))
print(python.invoke({"code": code}), flush=True)
input()
"""
HOLD_A_LOCK = """
import fcntl, os, subprocess
os.symlink('/', 'link')
lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)
child = subprocess.Popen(['sleep', '100'], stdout=lock, start_new_session=True)
print('held')
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts detached descendants")
@pytest.mark.parametrize("way", ["Bubblewrap", "Landlock", "Unconfined"])
def test_nothing_outlives_a_killed_owner(way, tmp_path):
    require("none" if way == "Unconfined" else way.lower())
    command = [sys.executable, "-c", OWNER, way, str(tmp_path), HOLD_A_LOCK]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout.readline() == b"held\n"
        with (tmp_path / "lock").open() as lock:
            with pytest.raises(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            owner.kill()
            patience = Deadline(20)
            while not (free := _try_lock(lock)) and not patience.expired:
                patience.sleep(0.05)
            while (tmp_path / "link").is_symlink() and not patience.expired:
                patience.sleep(0.05)
            assert free and not (tmp_path / "link").is_symlink()


def _try_lock(file):
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
