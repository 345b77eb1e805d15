"""Telling whether a file has changed: cheaply by its stamp, or surely by a hash of its content."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

MISSING = "missing"

_SECOND = 10**9
_LOGS = ("-wal", ".wal")


class Stamp(NamedTuple):
    """A value that differs once a file has been written to. A missing file's is all zeros."""

    size: int = 0
    modified_ns: int = 0
    changed_ns: int = 0
    inode: int = 0
    logs: tuple[tuple[int, int], ...] = ()
    """The size and mtime of any log that holds a database's latest changes."""

    @property
    def text(self) -> str:
        """The form that is stored. It has no inode, which a network drive may give anew."""
        text = f"{self.size} {self.modified_ns} {self.changed_ns}" if any(self) else MISSING
        return f"{text} {self.logs}" if self.logs else text

    @property
    def is_settled(self) -> bool:
        """Whether another change is sure to give another stamp."""
        times = self.modified_ns, self.changed_ns, *(modified for _, modified in self.logs)
        return all(map(is_settled, times))

    def drop_ctime(self) -> Self:
        """The stamp for a file that a kernel may read by a hard link, which changes the ctime."""
        return self._replace(changed_ns=0)


def read_stamp(path: str | Path, *, logs: bool = True) -> Stamp:
    """A file's stamp. Leaving out `logs` saves two system calls, where it is no database."""
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except (OSError, ValueError):
        return Stamp()
    found = []
    for ending in _LOGS if logs else ():
        with suppress(OSError):
            if (log := Path(f"{path}{ending}").stat()).st_size:
                found.append((log.st_size, log.st_mtime_ns))
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, (*found,))


def is_settled(changed_ns: int) -> bool:
    """Whether a file's change is old enough that another would get a new timestamp.

    A file system's clock ticks within 20 ms, or every 2 s where its times are whole seconds.
    """
    tick = _SECOND // 50 if changed_ns % _SECOND else 2 * _SECOND
    return abs(time.time_ns() - changed_ns) > tick


def hash_content(path: Path) -> str:
    """The SHA-256 of a file's bytes. Stores hold these as keys, so it must never change."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
