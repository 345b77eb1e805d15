"""A guard inside the kernel that refuses changes to the workspace, with advice for the model.

This catches accidents, with or without a sandbox. It is no barrier to code that means harm.
"""

import errno
import functools
import os
import sqlite3
import sys
from pathlib import Path
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT
# For each audit event, where its paths are, and where the folder that each is relative to.
_CHANGES: dict[str, dict[int, int | None]] = {
    "open": {0: None},
    "os.chmod": {0: 2},
    "os.chown": {0: 3},
    "os.link": {0: 2, 1: 3},
    "os.mkdir": {0: 2},
    "os.remove": {0: 1},
    "os.rename": {0: 2, 1: 3},
    "os.rmdir": {0: 1},
    "os.symlink": {1: 2},
    "os.truncate": {0: None},
    "os.utime": {0: 3},
    "shutil.rmtree": {0: None},
}


def protect(workspace: str, own_folders: list[str]) -> None:
    """From now on, treat the workspace as read-only, apart from the kernel's own folders."""

    def protected(name: Any) -> Path | None:
        if not isinstance(name, str | bytes | os.PathLike):
            return None
        real = Path(os.path.realpath(os.fsdecode(name)))
        own = any(real.is_relative_to(folder) for folder in own_folders)
        return real if real.is_relative_to(workspace) and not own else None

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _CHANGES or (event == "open" and not arguments[2] & _WRITING):
            return
        for path, folder in _CHANGES[event].items():
            in_cwd = folder is None or arguments[folder] in (None, -1)
            if in_cwd and (real := protected(arguments[path])):
                raise PermissionError(
                    errno.EACCES,
                    f"{real.name} is in the workspace, which is read-only. "
                    f"Save under another name, such as '{real.stem}_new{real.suffix}'",
                )

    open_database = sqlite3.connect

    @functools.wraps(open_database)
    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        # SQLite opens files itself, so no audit event tells of its writes.
        if real := protected(database):
            database, options["uri"] = f"{real.as_uri()}?mode=ro", True
        return open_database(database, *arguments, **options)

    for module in (sqlite3, sqlite3.dbapi2):
        vars(module)["connect"] = connect
    sys.addaudithook(audit)
