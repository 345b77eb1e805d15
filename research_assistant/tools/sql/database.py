"""The user's read-only database, from a path or URL. No message repeats a URL's password."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from research_assistant import waiting
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.redaction import redact
from research_assistant.tools.sql import duckdb, schema, sqlite
from research_assistant.tools.sql.advice import advise
from research_assistant.tools.sql.backend import MAX_HELD_BYTES, OUT_OF_TIME, Backend, Rows, fetch
from research_assistant.tools.sql.check import READ_ONLY, check
from research_assistant.tools.sql.mysql import MySql
from research_assistant.tools.sql.postgres import Postgres
from research_assistant.tools.sql.sqlite import Sqlite
from research_assistant.workspace import Workspace

T = TypeVar("T")

_SUFFIXES = (".db", ".db3", ".s3db", ".sl3", ".sqlite", ".sqlite3")
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_GRAMMARS = {"mssql": "tsql", "cockroachdb": "postgres", "awsathena": "athena"}
_SILENT = "The database did not answer while its schema was being read."


class SchemaUnreadable(Exception):
    """The error for a database that is locked or out of reach for now."""


@dataclass(frozen=True)
class _SchemaCache:
    """What has been read of one state of the schema."""

    fingerprint: object
    tables: tuple[schema.SqlTable, ...]
    samples: Callable[[], schema.Samples]
    descriptions: dict[tuple[int, bool], str] = field(default_factory=dict)


class Database:
    """A read-only database that conversations share. Each call has a connection of its own."""

    def __init__(self, location: str | Path, listener: Listener = ignore) -> None:
        self._backend = open_backend(location)
        self.location = str(location) if self._backend.is_file else _mask_url(_parse(str(location)))
        """Where it is, with no password."""
        self._lock = threading.RLock()
        self._cache = _SchemaCache(None, (), dict)
        try:
            if not self._backend.is_file:
                self._backend.engine.connect().close()
        # Drivers raise TypeError and ValueError for options in the URL that they don't know.
        except Exception as error:
            raise SettingsError(
                f"Cannot connect to the {self.dialect} database: {self._describe(error)}. "
                "Check that the server is running, and the address and account in `database`."
            ) from None
        if not self._backend.guarded:
            listener(Notice(self._explain_unguarded()))

    @property
    def dialect(self) -> str:
        """The engine's name, as people write it."""
        return self._backend.dialect

    @property
    def grammar(self) -> str:
        """The engine's name in sqlglot."""
        return self._backend.grammar

    @property
    def path(self) -> Path | None:
        """Its file. None for a server."""
        return self._backend.path

    @property
    def is_guarded(self) -> bool:
        """Whether the engine itself refuses writes, and stops a query at the deadline."""
        return self._backend.guarded

    def describe(self, max_chars: int, plain: bool = False) -> str:
        """The schema for a prompt, in as much detail as fits, or else `SchemaUnreadable`."""

        def read() -> str:
            cached, lookup = self._refresh(), self._backend.lookup
            if (max_chars, plain) not in cached.descriptions:
                text = schema.describe(cached.tables, cached.samples, max_chars, lookup, plain)
                cached.descriptions[max_chars, plain] = text
            return cached.descriptions[max_chars, plain]

        try:
            return self._read_locked(read)
        except self._backend.errors as error:
            if Deadline.current().expired:
                raise waiting.Expired(_SILENT) from None
            reason = self._describe(error)
            raise SchemaUnreadable(f"The database's schema cannot be read now: {reason}.") from None

    def tables(self) -> tuple[schema.SqlTable, ...]:
        """The tables, as they were when last described or queried."""
        return self._cache.tables

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        """The tables, then the views, as they are now."""
        try:
            return self._read_tables()
        except self._backend.errors as error:
            raise self._explain_unreadable(error) from None

    def list_tables(self) -> list[str]:
        return [table.name for table in self.read_tables()]

    def read_checksum(self, written: str) -> str:
        """A text that changes with a table's columns or rows. Empty if it cannot be had in time."""
        with suppress(waiting.Expired, *self._backend.errors):
            table = next((each for each in self._read_tables() if each.written == written), None)
            if table is None:
                return "no such table"
            checksum = self._backend.read_checksum(table)
            if checksum is not None and not Deadline.current().expired:
                return f"{table.outline} {checksum}"
        return ""

    def caution(self) -> str:
        """Why this connection is less safe than it could be; empty when it is not."""
        if not self._backend.guarded:
            return self._explain_unguarded()
        try:
            privileges = " and ".join(self._backend.list_privileges())
        except self._backend.errors as error:
            raise self._explain_unreadable(error) from None
        return privileges and f"The account can {privileges}. Use one that can only SELECT."

    def query(self, sql: str, max_rows: int, held_bytes: int = MAX_HELD_BYTES) -> Rows:
        """Run one reading statement within the current deadline, or raise `ToolError`."""
        backend = self._backend
        statement = check(sql, backend.grammar, backend.dialect, backend.guarded)
        try:
            with backend.run(statement, self._list_column_names) as stream:
                return fetch(stream, max_rows, backend.errors, held_bytes)
        except backend.errors as error:
            raise ToolError(self._explain(_unwrap(error), sql)) from None

    def close(self) -> None:
        self._backend.engine.dispose()

    def _read_tables(self) -> tuple[schema.SqlTable, ...]:
        return self._read_locked(self._refresh).tables

    def _refresh(self) -> _SchemaCache:
        if (fingerprint := self._backend.read_fingerprint()) != self._cache.fingerprint:
            tables = self._backend.read_tables()
            samples = cache(partial(self._backend.read_samples, tables))
            self._cache = _SchemaCache(fingerprint, tables, samples)
        return self._cache

    def _read_locked(self, read: Callable[[], T]) -> T:
        """Run `read` under the lock, which is released at the deadline even if the server hangs."""
        deadline = Deadline.current()
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if deadline.expired:
                raise waiting.Expired(_SILENT)
        try:
            if self._backend.is_file:
                return read()
            return waiting.finish(waiting.start(read, deadline), deadline)
        except waiting.Expired:
            raise waiting.Expired(_SILENT) from None
        finally:
            self._lock.release()

    def _list_column_names(self) -> list[str]:
        return [column.name for table in self._read_tables() for column in table.columns]

    def _explain(self, error: BaseException, sql: str) -> str:
        backend = self._backend
        if Deadline.current().expired:
            return OUT_OF_TIME
        if backend.is_refusal(error):
            return f"{READ_ONLY} Send a SELECT statement."
        try:
            tables = self._read_tables()
        except backend.errors:
            return f"The database cannot be read now: {self._describe(error)}."
        complaint = backend.describe_error(error) if backend.guarded else self._describe(error)
        return advise(complaint, sql, tables, backend)

    def _describe(self, error: BaseException) -> str:
        text = hide_secrets(self._backend.describe_error(_unwrap(error)), self._backend.engine.url)
        return " ".join(text.split()).rstrip(".")

    def _explain_unreadable(self, error: BaseException) -> SettingsError:
        return SettingsError(
            f"The database cannot be read: {self._describe(error)}. "
            "Check that it is reachable and undamaged, and that no program is locking it."
        )

    def _explain_unguarded(self) -> str:
        return (
            f"Only this library's own check keeps the {self.dialect} database read-only, and its "
            "queries may outlast the time limit. Use an account that can only SELECT."
        )


def find_database(workspace: Workspace, listener: Listener = ignore) -> Path | None:
    """The workspace's SQLite file or, if it has none, its DuckDB file. Of several, none is used."""
    suffixes = (*_SUFFIXES, *duckdb.SUFFIXES)
    named = (workspace.locate(n) for n in workspace.files() if n.lower().endswith(suffixes))
    paths = sorted({path for path in named if path})
    found = [
        path for path in paths if path.suffix.lower() in _SUFFIXES and sqlite.is_database(path)
    ]
    if not found and find_spec("duckdb"):
        found = list(filter(duckdb.is_database, paths))
    if len(found) > 1:
        names = ", ".join(path.relative_to(workspace.root).as_posix() for path in found[:5])
        listener(
            Notice(
                f"The workspace has {len(found)} databases ({names}), so there is no SQL tool. "
                "Pass the one to use as `database`."
            )
        )
    return found[0] if len(found) == 1 else None


def _unwrap(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error


def open_backend(location: str | Path) -> Backend:
    """The back end for a SQLite path or a SQLAlchemy URL. It connects to no server yet."""
    if not re.search(r"://|^[\w+]{2,}:/|password=", str(location), re.IGNORECASE):
        path = Path(location).expanduser().absolute()
        named = path.suffix.lower() in duckdb.SUFFIXES
        is_duckdb = named or (not sqlite.is_database(path) and duckdb.is_database(path))
        return duckdb.DuckDb(path) if is_duckdb else Sqlite(path)
    url = _parse(str(location))
    try:
        return _BACKENDS.get(url.get_backend_name(), _open_other)(url)
    except (ArgumentError, ImportError, ValueError, TypeError) as error:
        raise SettingsError(
            f"Cannot open a {url.drivername} database: {hide_secrets(str(error), url)}. "
            "Check the URL, and install its SQLAlchemy dialect and driver with pip."
        ) from None


def hide_secrets(text: str, url: sa.URL) -> str:
    """Redact the URL's passwords from a driver's message."""
    secrets = [url.password or ""]
    for name, values in url.normalized_query.items():
        secrets += values if _SECRET_OPTION.search(name) else ()
    return redact(text, secrets, error=True)


def _mask_url(url: sa.URL) -> str:
    hidden = {name: "***" for name in url.query if _SECRET_OPTION.search(name)}
    return url.update_query_dict(hidden).render_as_string().replace("%2A", "*")


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise SettingsError(
            "`database` is not a valid SQLAlchemy URL. Write it like sqlite:///research.db "
            "or postgresql://user:password@host/name."
        ) from None
    if url.password is not None and "@" in f"{url.host}{url.database}":
        raise SettingsError("`database` has an @ in its password. Write that as %40.")
    return url


def _extract_path(url: sa.URL) -> Path:
    if url.host or url.database in (None, "", ":memory:"):
        example = f"{url.get_backend_name()}:///research.db"
        raise SettingsError(f"`database` names no file. Write it like {example}.")
    name = str(url.database)
    return Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name)


def _open_other(url: sa.URL) -> Backend:
    name = url.get_backend_name()
    return Backend(sa.create_engine(url, poolclass=sa.NullPool), name, _GRAMMARS.get(name, name))


_BACKENDS: dict[str, Callable[[sa.URL], Backend]] = {
    "sqlite": lambda url: Sqlite(_extract_path(url)),
    "duckdb": lambda url: duckdb.DuckDb(_extract_path(url)),
    "postgresql": Postgres,
    "postgres": Postgres,
    "mysql": MySql,
    "mariadb": MySql,
}
