"""The copies through which a kernel reads the user's files.

The operating system grants access to a file or folder as it is when a process starts. Granting
the workspace would miss a file that is saved again, and show a `.env` that appears later. So the
kernel may read only one private folder, into which visible files are copied as the code asks for
them. A link in the working folder leads to each copy, for libraries that open files themselves.
"""

import os
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from research_assistant.deadline import Deadline
from research_assistant.provenance import note_input
from research_assistant.stamps import Stamp, read_stamp
from research_assistant.tools.base import ToolContext
from research_assistant.tools.outputs import open_folder
from research_assistant.tools.python import workdir
from research_assistant.tools.python.supervisor import remove_links
from research_assistant.tools.sql import sqlite
from research_assistant.workspace import select_matching

FEW_FILES = 300
"""A workspace of at most this many files is copied in advance, up to `_SMALL_BYTES`."""
MOST_AHEAD = 2000
"""How many files of a folder or glob that the code names are copied ahead."""

_SMALL_BYTES = 20_000_000
_MOST_BYTES_AHEAD = 2_000_000_000
LINKED_BYTES = 100_000_000
_TRIES = 5
_QUOTED = re.compile(r"""(?=(["'])([^"'\n]{1,255})\1)""")
_BARE = re.compile(r"[^\s\"'`(),;=<>|]{1,250}\.\w{1,9}\b")
_TIMES = [f"st_{kind}time{unit}" for kind in "amc" for unit in ("", "_ns")]


class Copies:
    """One kernel's copies of the user's files. The names passed in come from untrusted code."""

    def __init__(self, context: ToolContext) -> None:
        self._context, self.outputs = context, context.outputs.resolve()
        self.outputs.mkdir(parents=True, exist_ok=True)
        self.folder = Path(tempfile.mkdtemp(prefix=".copies-", dir=self.outputs.parent))
        remove_links(str(self.outputs), str(self.folder))
        self._files = context.user_files
        self._stamps: dict[str, Stamp | None] = {}
        self._patterns: dict[str, None] = {}
        self.notes: dict[str, None] = {}
        """What the model must be told about this call's files."""

    def prepare(self, code: str) -> None:
        """Bring the copies up to date, and add those that the code seems to need."""
        self._files, self.notes = self._context.user_files, {}
        literals = [*(found[1] for found in _QUOTED.findall(code)), *_BARE.findall(code)]
        named = [name for name in dict.fromkeys(map(_clean, literals[:1000])) if name]
        self._patterns |= dict.fromkeys(filter(self._is_pattern, named))
        for pattern in self._patterns:
            note_input("files", pattern)
        # A library that opens files by itself is known to read only those that the code names.
        for name in filter(self._locate, named):
            note_input("file", name)
        ahead = [*self._stamps, *named, *self._list_small_workspace(), *self._expand_patterns()]
        for name in dict.fromkeys(ahead):
            if Deadline.current().expired:
                return
            if (problem := self._refresh(name)[1]) and name in named:
                self.notes[f"`{name}` cannot be read now: {problem}."] = None

    def stat(self, name: str) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """The arguments of `os.stat_result` for a visible file or folder."""
        note_input("file", name)
        with suppress(OSError):
            if path := self._locate(name):
                status = path.stat()
                return status[:], {field: getattr(status, field) for field in _TIMES}
        return None

    def list_folder(self, name: str) -> dict[str, bool] | None:
        """The names in a visible folder, and whether each is a folder."""
        note_input("folder", name)
        path = self._locate(name)
        return self._files.entries(name) if path and path.is_dir() else None

    def fetch(self, name: str) -> tuple[str | None, str]:
        """Refresh the copy of a file or folder. Return its path, or None and what went wrong."""
        note_input("file", name)
        return self._refresh(name)

    def _refresh(self, name: str) -> tuple[str | None, str]:
        path = self._locate(name)
        if path is None or self._is_side_file(name):
            self._forget(name)
            return None, ""
        try:
            if path.is_dir():
                self._make_folder(name)
                with open_folder(self.outputs, name, create=True):
                    return str(self.outputs / name), ""
            self._update(name, path)
        except (OSError, sqlite3.Error) as error:
            self._forget(name)
            return None, getattr(error, "strerror", None) or str(error)
        linked = workdir.link(self.outputs, name, self.folder / name)
        return str((self.outputs if linked else self.folder) / name), ""

    def _locate(self, name: str) -> Path | None:
        return self._files.locate(name) if _clean(name) == name else None

    def _is_side_file(self, name: str) -> bool:
        """Whether it is a database's log, which must not be paired with a snapshot."""
        owner = name.endswith(sqlite.SIDE_FILES) and self._locate(name.rpartition("-")[0])
        return bool(owner and sqlite.is_database(owner))

    def _update(self, name: str, path: Path) -> None:
        copy = self.folder / name
        stamp: Stamp | None = read_stamp(path)
        if self._stamps.get(name) == stamp:
            return
        self._make_folder(name.rpartition("/")[0])
        if copy.is_dir():
            shutil.rmtree(copy)
        if sqlite.is_database(path):
            self._snapshot(name, path, copy)
        else:
            stamp = self._copy(name, path, copy)
        self._stamps[name] = stamp if stamp and stamp.is_settled else None

    def _snapshot(self, name: str, path: Path, copy: Path) -> None:
        """Snapshot a database, in place if possible, so that open connections see the new rows."""
        if copy.exists() and copy.stat().st_nlink == 1:
            with suppress(sqlite3.Error), Deadline.current().within(1).apply():
                return sqlite.snapshot(path, copy)
        if copy.exists():
            copy.unlink()
            self.notes[f"`{name}` has changed. Connect to it again to see its new rows."] = None
        return sqlite.snapshot(path, copy)

    def _copy(self, name: str, path: Path, copy: Path) -> Stamp | None:
        for _ in range(_TRIES):
            copy.unlink(missing_ok=True)
            if path.stat().st_size > LINKED_BYTES:
                with suppress(OSError):  # A hard link needs one disk, and saves the copying.
                    copy.hardlink_to(path)
                    return read_stamp(path)
            stamp = read_stamp(path)
            shutil.copyfile(path, copy)
            if read_stamp(path) == stamp:
                return stamp
        self.notes[f"`{name}` was being written while it was read, and may be partial."] = None
        return None

    def _make_folder(self, name: str) -> None:
        for part in reversed([PurePosixPath(name), *PurePosixPath(name).parents]):
            self._forget(str(part))  # It was a file before.
        (self.folder / name).mkdir(parents=True, exist_ok=True)

    def _forget(self, name: str) -> None:
        if name in self._stamps or (_clean(name) == name and os.path.isfile(self.folder / name)):  # noqa: PTH113
            self._stamps.pop(name, None)
            with suppress(OSError):
                (self.folder / name).unlink()
            workdir.unlink(self.outputs, name)

    def _list_small_workspace(self) -> Iterator[str]:
        names = [*islice(self._files.files(), FEW_FILES + 1)]
        return self._take_within(names if len(names) <= FEW_FILES else [], _SMALL_BYTES)

    def _is_pattern(self, name: str) -> bool:
        path = self._locate(name)
        return bool(path and path.is_dir()) or bool(re.search(r"[*?].*\.\w+$|/\*$", name))

    def _expand_patterns(self) -> Iterator[str]:
        """The files of the folders and globs that have been named."""
        for pattern in self._patterns:
            top = re.split(r"[^/]*[*?]", pattern)[0].rstrip("/")
            names = [*self._files.files(top)]
            names = names if top == pattern else select_matching(names, pattern, Path("/"))
            chosen = [*self._take_within(names[:MOST_AHEAD], _MOST_BYTES_AHEAD)]
            if len(chosen) < len(names):
                self.notes[
                    f"`{pattern}` has {len(names):,} files. Python's open() and pandas read any of "
                    "them, but another program, pyarrow or DuckDB would see only some."
                ] = None
            else:
                yield from chosen

    def _take_within(self, names: list[str], budget: int) -> Iterator[str]:
        for name in names:
            size = 0
            with suppress(OSError):
                size = path.stat().st_size if (path := self._locate(name)) else 0
            if size <= budget:
                budget -= size
                yield name


def _clean(name: str) -> str | None:
    """The name as a plain relative path, "" for the top; None if it is not one."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\0" in name:
        return None
    return "/".join(path.parts)
