"""The present version of each input that `provenance` can name.

A version is a digest of the content, so touching, copying or restoring a file changes none. A
digest is made again only when a stamp, such as a file's size and times, has changed.
"""

import copy
import hashlib
import json
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.documents import can_read
from research_assistant.errors import ResearchAssistantError
from research_assistant.library.items import is_readable
from research_assistant.stamps import MISSING, hash_content, read_stamp
from research_assistant.tools.code_version import hash_code
from research_assistant.tools.extra import ExtraTool
from research_assistant.tools.mcp.tool import McpTool
from research_assistant.tools.sql import duckdb, sqlite
from research_assistant.tools.sql.database import Database
from research_assistant.workspace import Workspace, select_matching

UNKNOWN = ""

_LARGEST_HASHED = 100_000_000
_CHECKSUM_SECONDS = 5.0
_REST = 20
"""A look at an input is good for this many times as long as it took, which bounds the cost."""


class Digests:
    """A cache of digests, each with the stamp that it is for. It is kept in `home`."""

    def __init__(self, home: Path) -> None:
        self._path = home / "digests.json"
        self._known: dict[str, list[str]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._has_changed = False
        with suppress(OSError, ValueError):
            self._known = json.loads(self._path.read_bytes())

    def read(self, name: str, stamp: str, compute: Callable[[], str]) -> str:
        with self._locks[name]:
            if self._known.get(name, [None])[0] != stamp:
                self._known[name], self._has_changed = [stamp, compute()], True
            return self._known[name][1]

    def save(self) -> None:
        if self._has_changed:
            with suppress(OSError):  # A file that is half written is not read.
                self._path.write_text(json.dumps(dict(self._known)))


class Versions:
    """Reads the versions of one arm's inputs, for as long as a study is open."""

    def __init__(
        self,
        workspace: Workspace | None,
        database: Database | None,
        tools: Sequence[BaseTool],
        digests: Digests,
        agent: str = "",
    ) -> None:
        """`tools` are the user's own. `agent` is the digest of an outside agent."""
        self._agent = agent
        self._workspace, self._database, self._digests = workspace, database, digests
        self.tools = {tool.name: _hash_tool(tool) for tool in tools}
        self._descriptions = [(tool.description, tool.args) for tool in tools]
        self._looks: dict[str, tuple[float, Any]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def read(self, input_name: str) -> str:
        """An input's version, or `UNKNOWN` if it cannot be seen, as the web cannot."""
        kind, _, name = input_name.partition(" ")
        with suppress(ResearchAssistantError, OSError, waiting.Expired):
            match kind:
                case "file":
                    return self._read_file(name)
                case "upload":
                    return self._hash_file(Path(name), _stamp_file(Path(name)))
                case "files":
                    return self._read_files(input_name, partial(self._list_matching, name))
                case "search":
                    return self._read_files(input_name, partial(self._list_searched, name))
                case "folder":
                    return str(self._look(input_name, lambda: _hash(self._list_files(name))))
                case "table":
                    return self._read_table(name)
                case "schema":
                    return str(self._look(input_name, self._read_schema))
                case "tool":
                    return self.tools.get(name, MISSING)
                case "agent":
                    return self._agent
                case "outline":
                    return _hash(self.read("folder "), self.read("schema "), self._descriptions)
                case "data":
                    return _hash(self.read("files ."), self.read("schema "), self._stamp_database())
        return UNKNOWN

    def with_database(self, database: Database | None) -> "Versions":
        """The versions of the same inputs, but for the database."""
        other = copy.copy(self)
        other._database, other._looks = database, {}
        return other

    def expire(self) -> None:
        """Have the next reads look at everything again."""
        self._looks.clear()

    def _look(self, name: str, look: Callable[[], Any]) -> Any:
        """What `look` gives, or gave a moment ago. An old version only costs a second asking."""
        with self._locks[name]:
            if (started := time.monotonic()) >= self._looks.get(name, (0, None))[0]:
                found = look()
                rest = math.inf if found == UNKNOWN else (time.monotonic() - started) * _REST
                self._looks[name] = time.monotonic() + rest, found
            return self._looks[name][1]

    def _list_files(self, folder: str = "") -> list[str]:
        workspace = self._workspace
        return list(workspace.files(folder)) if workspace and workspace.locate(folder) else []

    def _list_matching(self, pattern: str) -> list[str]:
        root = self._workspace.root if self._workspace else Path()
        return select_matching(self._list_files(), pattern, root)

    def _list_searched(self, pattern: str) -> list[str]:
        """The documents that a search covers. A pattern that names no file may be any title."""
        matching = self._list_matching(pattern) if pattern else []
        return list(filter(is_readable, matching or self._list_files()))

    def _read_file(self, name: str) -> str:
        if not (path := self._workspace and self._workspace.locate(name)):
            return MISSING
        return "folder" if path.is_dir() else self._hash_file(path, _stamp_file(path))

    def _read_files(self, input_name: str, list_names: Callable[[], list[str]]) -> str:
        if not (workspace := self._workspace):
            return MISSING

        def look() -> tuple[str, dict[str, str]]:
            stamps = {name: _stamp_file(workspace.root / name) for name in list_names()}
            return _hash(stamps), stamps

        stamp, stamps = self._look(input_name, look)
        hashes = ((n, self._hash_file(workspace.root / n, each)) for n, each in stamps.items())
        return self._digests.read(f"{workspace.root} {input_name}", stamp, lambda: _hash(*hashes))

    def _hash_file(self, path: Path, stamp: str) -> str:
        return self._digests.read(str(path), stamp, partial(_hash_file, path))

    def _read_schema(self) -> str:
        tables = self._database.read_tables() if self._database else ()
        return _hash([" ".join([table.outline, *table.notes]) for table in tables])

    def _read_table(self, name: str) -> str:
        if not (database := self._database):
            return MISSING

        def compute() -> str:
            with Deadline.current().within(_CHECKSUM_SECONDS).apply():
                checksum = database.read_checksum(name)
            return checksum and _hash(checksum)

        if not (path := database.find_file(name)):
            return str(self._look(f"table {name}", compute))
        # A table that is too large to sum counts as changed whenever its file has.
        stamp = _stamp_file(path, is_database=True)
        return self._digests.read(
            f"{path} table {name}", stamp, lambda: compute() or _hash_file(path)
        )

    def _stamp_database(self) -> str:
        files = self._database.list_files() if self._database else {}
        return " ".join(map(_hash_file, files.values()))


def _stamp_file(path: Path, *, is_database: bool = False) -> str:
    """A text that differs whenever the file has changed."""
    stamp = read_stamp(path, logs=is_database or not can_read(path.name))
    return stamp.text if stamp.is_settled else str(time.time_ns())


def _hash_file(path: Path) -> str:
    """A digest of a file's bytes or, for a huge file or a database, of its size and time."""
    try:
        is_huge = path.stat().st_size > _LARGEST_HASHED
        # Closing a database's file would drop the locks that this process has on it.
        if is_huge or (not can_read(path.name) and _is_database(path)):
            stamp = read_stamp(path)
            return _hash([(stamp.size, stamp.modified_ns), *stamp.logs] if stamp.size else [])
        return hash_content(path)[:16]
    except OSError:
        return MISSING


def _is_database(path: Path) -> bool:
    is_log = path.name.endswith((*sqlite.SIDE_FILES, ".wal"))
    return is_log or sqlite.is_database(path) or duckdb.is_database(path)


def _hash_tool(tool: BaseTool) -> str:
    """A tool's version. That of an MCP server's covers any program file that its command names."""
    if isinstance(tool, McpTool):
        config = tool.connection.config
        paths = (Path(config.cwd or "", argument) for argument in config.args)
        programs = [path for path in paths if path.suffix in (".py", ".js", ".mjs", ".ts")]
        return _hash(tool.description, tool.args, *map(_hash_file, programs))
    assert isinstance(tool, ExtraTool)
    return _hash(tool.description, tool.args, hash_code(tool.inner))


def _hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]
