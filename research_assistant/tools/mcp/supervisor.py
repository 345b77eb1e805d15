"""The process that runs an MCP server, and ends it, with all its descendants, when the owner goes.

A server is told to stop by the end of its input, which a busy one does not read.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from research_assistant.tools.python.supervisor import _PR_SET_CHILD_SUBREAPER, _end

_START = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from research_assistant.tools.mcp.supervisor import main; main(*sys.argv[2:])"
)
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 1.0
"""How long a server has to tidy up. The SDK waits twice as long before it kills the supervisor."""


def supervise(command: Sequence[str]) -> list[str]:
    """The command that runs a server under a supervisor. On Windows the SDK's job object is one."""
    if not hasattr(os, "killpg"):
        return list(command)
    packages = str(Path(__file__).parents[3])
    return [sys.executable, "-I", "-S", "-c", _START, packages, str(os.getpid()), *command]


def main(owner: str, *command: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    stops: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: stops.append(number))
    try:
        server = subprocess.Popen(command, start_new_session=True)
    except OSError as error:
        sys.exit(str(error))
    try:
        os.closerange(0, 2)  # The pipes are the server's alone, so that each side sees them close.
        while server.poll() is None and os.getppid() == int(owner) and not stops:
            time.sleep(_POLL_SECONDS)
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait(_GRACE_SECONDS)
    finally:
        _end(server)
