"""A script that runs a command and ends it, with all its descendants, when the owner goes.

It stays outside the confinement. A parent-death signal would not do: that fires when the
launching thread ends, and reaches no grandchildren.
"""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def _watch(child: subprocess.Popen[bytes], owner: int) -> None:
    # The pipe alone is not enough: the owner's forks hold it open.
    while child.poll() is None and os.getppid() == owner:
        if select.select([0], [], [], 0.05)[0]:
            if os.read(0, 1) != b"i":
                return
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGINT)


def _children() -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if int((process / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(process.name))
    return found


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()
    # Descendants that left the group become our children as their parents die.
    while orphans := _children():
        for orphan in orphans:
            with suppress(OSError):
                os.kill(orphan, signal.SIGKILL)
        for orphan in orphans:
            with suppress(OSError):
                os.waitpid(orphan, 0)


def main(owner: str, scratch: str, *command: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Inherited, so that an interrupt of the group spares bubblewrap and an idle kernel.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        try:
            _watch(child, int(owner))
        finally:
            _end(child)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
