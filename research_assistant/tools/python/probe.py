"""A quick proof that a confinement holds, against files and listeners made for the purpose."""

import shutil
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from research_assistant.errors import ToolError
from research_assistant.tools.python.access import Access, runtime_paths, view_of
from research_assistant.tools.python.process import RESTRICT, environment, make_scratch
from research_assistant.workspace import Workspace

Wrap = Callable[[list[str], Access], list[str]]

_ATTEMPTS = """
import os, socket, sys
base, port = sys.argv[1:]
open(base + "/workspace/visible").close()
open("written", "w").close()
attempts = {
    "read a hidden file": lambda: open(base + "/workspace/.hidden"),
    "read outside the workspace": lambda: open(base + "/outside"),
    "change the workspace": lambda: open(base + "/workspace/visible", "a"),
    "write outside its folder": lambda: open(base + "/new", "w"),
    "use the network": lambda: socket.socket().connect(("127.0.0.1", int(port))),
    "reach a local socket": lambda: socket.socket(socket.AF_UNIX).connect(base + "/socket"),
}
for name, attempt in attempts.items():
    try:
        attempt()
    except OSError:
        continue
    sys.exit("code could " + name)
print("held")
"""


def find_fault(wrap: Wrap) -> str | None:
    """Why this way of confining cannot be trusted here; None if it held."""
    base = make_scratch()
    try:
        return _attempt(wrap, base)
    except (OSError, ToolError, subprocess.TimeoutExpired) as error:
        return "it did not answer" if isinstance(error, subprocess.TimeoutExpired) else str(error)
    finally:
        shutil.rmtree(base, ignore_errors=True)


def _attempt(wrap: Wrap, base: Path) -> str | None:
    access = _furnish(base)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(base / "socket"))
        unix.listen()
        port = str(tcp.getsockname()[1])
        result = subprocess.run(
            wrap([sys.executable, "-I", "-S", "-c", _ATTEMPTS, str(base), port], access),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=access.outputs,
            env=environment(access.scratch),
            timeout=30,
        )
    if result.stdout.strip() == b"held":
        return None
    return result.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it did not start"


def _furnish(base: Path) -> Access:
    for name in ("workspace", "outputs", "scratch"):
        (base / name).mkdir()
    for name in ("workspace/visible", "workspace/.hidden", "outside"):
        (base / name).touch()
    return Access(
        outputs=base / "outputs",
        scratch=base / "scratch",
        workspace=view_of(Workspace(base / "workspace"), base / "outputs"),
        runtime=runtime_paths(RESTRICT),
    )
