"""Knowing that no file has changed without looking at each, through Linux's inotify.

The kernel queues an event before the call that made the change returns. Libraries such as watchdog
deliver events later, on a thread, so they cannot say that nothing has changed up to now.
"""

import ctypes
import os
import sys
import weakref
from contextlib import suppress
from pathlib import Path

_CHANGES = 0xFC6
"""IN_MODIFY, IN_ATTRIB, IN_CREATE, IN_DELETE, IN_MOVE, IN_DELETE_SELF and IN_MOVE_SELF."""
_READ_BYTES = 65536


class Watcher:
    """A watch on some folders. Where it cannot be kept, it is never quiet."""

    def __init__(self) -> None:
        self._descriptor, self._owner = -1, 0
        self._quiet = False

    def restart(self) -> None:
        """Forget the changes so far. Each folder must then be added before it is listed."""
        if sys.platform == "linux" and self._owner != os.getpid():  # A fork would share events.
            self._libc, self._owner = ctypes.CDLL(None), os.getpid()
            self._descriptor = self._libc.inotify_init1(0)
            if self._descriptor >= 0:
                os.set_inheritable(self._descriptor, False)
                os.set_blocking(self._descriptor, False)
                weakref.finalize(self, os.close, self._descriptor)
        self._quiet = self._descriptor >= 0
        while self._quiet and self._read_events():
            pass

    def add(self, folder: Path) -> None:
        if self._quiet:
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _CHANGES)
            self._quiet = watch >= 0 or not os.access(folder, os.R_OK)

    def is_quiet(self) -> bool:
        """Whether nothing on this machine has changed the folders since `restart`."""
        self._quiet = self._quiet and self._owner == os.getpid() and not self._read_events()
        return self._quiet

    def _read_events(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self._descriptor, _READ_BYTES)
        return b""
