"""A script that runs a command and ends it, with all its descendants, when the owner goes.

It stays outside the confinement. A parent-death signal would not do: that fires when the
launching thread ends, and reaches no grandchildren.
"""

import ctypes
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def _watch(child: subprocess.Popen[bytes], owner: int) -> None:
    # Watch the parent too, as its forks can keep the pipe open after it has gone.
    while child.poll() is None and os.getppid() == owner:
        if select.select([0], [], [], 0.05)[0]:
            if os.read(0, 1) != b"i":
                return
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGINT)


def _list_children() -> list[int]:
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
    while orphans := _list_children():
        for orphan in orphans:
            with suppress(OSError):
                os.kill(orphan, signal.SIGKILL)
        for orphan in orphans:
            with suppress(OSError):
                os.waitpid(orphan, 0)


def remove_links(outputs: str, copies: str) -> None:
    """Remove every link in the working folder, and the empty folders that were made for copies."""
    for folder, subfolders, files, at in os.fwalk(outputs, topdown=False):
        for name in (*files, *subfolders):
            with suppress(OSError):
                if stat.S_ISLNK(os.lstat(name, dir_fd=at).st_mode):
                    os.unlink(name, dir_fd=at)
                elif Path(copies, os.path.relpath(folder, outputs), name).is_dir():
                    os.rmdir(name, dir_fd=at)


def main(owner: str, scratch: str, outputs: str, copies: str, *command: str) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # Children inherit this, so an interrupt of the group spares bubblewrap and an idle kernel.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        try:
            _watch(child, int(owner))
        finally:
            _end(child)
    finally:
        with suppress(OSError):
            remove_links(outputs, copies)
        for folder in (scratch, copies):
            shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
