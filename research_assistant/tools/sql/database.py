"""The user's read-only database, from a path or URL. No message repeats a URL's password."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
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
from research_assistant.tools.sql.advice import advise, find_mentioned
from research_assistant.tools.sql.backend import MAX_HELD_BYTES, OUT_OF_TIME, Backend, Rows, fetch
from research_assistant.tools.sql.check import READ_ONLY, check, split_tokens
from research_assistant.tools.sql.combined import Combined
from research_assistant.tools.sql.description import describe
from research_assistant.tools.sql.files import split_location
from research_assistant.tools.sql.mysql import MySql
from research_assistant.tools.sql.postgres import Postgres
from research_assistant.tools.sql.sqlite import Sqlite

T = TypeVar("T")

_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_GRAMMARS = {"mssql": "tsql", "cockroachdb": "postgres", "awsathena": "athena"}
_SILENT = "The database did not answer while its schema was being read."
_CHECK_IT = "Check that it is reachable and undamaged, and that no program is locking it."


class SchemaUnreadable(Exception):
    """The error for a database that is locked or out of reach for now."""

    def __init__(self, problem: str, readable: str = "") -> None:
        super().__init__(problem)
        self.schema = f"{readable}\n{problem}".strip()
        """The problem, after the description of any files that could be read."""


@dataclass(frozen=True)
class _SchemaCache:
    """What has been read of one state of the schema."""

    fingerprint: object
    tables: tuple[schema.SqlTable, ...]
    partitions: tuple[schema.SqlTable, ...]
    samples: Callable[[], schema.Samples]
    descriptions: dict[tuple[int, bool], str] = field(default_factory=dict)


class Database:
    """A read-only database that conversations share. Each call has a connection of its own."""

    def __init__(self, location: str | Path, listener: Listener = ignore) -> None:
        self._backend = open_backend(location)
        self.location = str(location) if self._backend.is_file else _mask_url(_parse(str(location)))
        """Where it is, with no password."""
        self._lock = threading.RLock()
        self._cache = _SchemaCache(None, (), (), dict)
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
    def is_guarded(self) -> bool:
        """Whether the engine itself refuses writes, and stops a query at the deadline."""
        return self._backend.guarded

    def describe(self, max_chars: int, plain: bool = False) -> str:
        """The schema for a prompt, in as much detail as fits, or else `SchemaUnreadable`."""
        backend = self._backend
        preface = backend.preface if isinstance(backend, Combined) else ""

        def read() -> str:
            cached, room = self._refresh(), max_chars - len(preface)
            if (max_chars, plain) not in cached.descriptions:
                text = describe(cached.tables, cached.samples, room, backend.lookup, plain)
                cached.descriptions[max_chars, plain] = preface + text
            return cached.descriptions[max_chars, plain]

        try:
            text, problem = self._read_locked(read), self._describe_problems()
        except backend.errors as error:
            text = ""
            problem = f"The database's schema cannot be read now: {self._describe(error)}."
        if problem and Deadline.current().expired:
            raise waiting.Expired(_SILENT)
        if problem:
            raise SchemaUnreadable(problem, text if self.tables() else "")
        return text

    def tables(self, sql: str = "") -> tuple[schema.SqlTable, ...]:
        """The tables, as they were when last described or queried.

        With `sql`, those that it could read: partitions too, but none of a file that it leaves out.
        """
        cached = self._cache
        if sql and isinstance(self._backend, Combined):
            aliases = self._backend.find_aliases(sql)
            return tuple(table for table in cached.tables if table.schema in aliases)
        return cached.tables + cached.partitions if sql else cached.tables

    def list_files(self, sql: str = "") -> dict[str, Path]:
        """Its files by alias or, with `sql`, those that it reads. A lone file's alias is empty."""
        if not isinstance(backend := self._backend, Combined):
            return {"": backend.path} if backend.path else {}
        aliases = backend.find_aliases(sql) if sql else backend.files
        return {alias: backend.files[alias].path for alias in aliases}

    def find_file(self, written: str) -> Path | None:
        """The file that a table's name points to, or else the first. None on a server."""
        files = self.list_files()
        return files.get(written.partition(".")[0]) or next(iter(files.values()), None)

    def find_dialect(self, sql: str) -> str:
        """The name of the engine that would run a query."""
        return self._find_backend(sql).dialect

    def split_tokens(self, sql: str) -> list[str]:
        """Each token as it is written, for a query that has run."""
        return split_tokens(sql, self._find_backend(sql).grammar)

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        """The tables and views, as they are now. Partitions are left to their table."""
        try:
            tables = self._read_tables()
        except self._backend.errors as error:
            raise self._explain_unreadable(error) from None
        if problems := self._describe_problems():
            raise SettingsError(f"{problems} {_CHECK_IT}")
        return tables

    def list_tables(self) -> list[str]:
        return [table.name for table in self.read_tables()]

    def read_checksum(self, written: str) -> str:
        """A text that changes with a table's columns or rows. Empty if it cannot be had in time."""
        with suppress(waiting.Expired, *self._backend.errors):
            cached = self._read_locked(self._refresh)
            table = next(
                (t for t in cached.tables + cached.partitions if t.written == written), None
            )
            if table is None:
                return "" if self._describe_problems() else "no such table"
            checksum = self._backend.read_checksum(table)
            if checksum is not None and not Deadline.current().expired:
                return " ".join([table.outline, *table.notes, str(checksum)])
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
        try:
            backend, routed = self._route(sql)
            statement = check(routed, backend.grammar, backend.dialect, backend.guarded)
            with backend.run(statement, self._list_column_names) as stream:
                return fetch(stream, max_rows, self._backend.errors, held_bytes)
        except self._backend.errors as error:
            raise ToolError(self._explain(_unwrap(error), sql, backend)) from None

    def close(self) -> None:
        self._backend.engine.dispose()

    def _route(self, sql: str) -> tuple[Backend, str]:
        backend = self._backend
        return backend.route(sql) if isinstance(backend, Combined) else (backend, sql)

    def _find_backend(self, sql: str) -> Backend:
        with suppress(ToolError, *self._backend.errors):
            return self._route(sql)[0]
        return self._backend

    def _describe_problems(self) -> str:
        """Why some of several files could not be read when the schema last was."""
        problems = self._backend.problems if isinstance(self._backend, Combined) else {}
        return " ".join(
            f"`{name}` cannot be read now: {' '.join(reason.split()).rstrip('.')}."
            for name, reason in problems.items()
        )

    def _read_tables(self) -> tuple[schema.SqlTable, ...]:
        return self._read_locked(self._refresh).tables

    def _refresh(self) -> _SchemaCache:
        if (fingerprint := self._backend.read_fingerprint()) != self._cache.fingerprint:
            found = self._backend.read_tables()
            tables = tuple(table for table in found if not table.is_partition)
            partitions = tuple(table for table in found if table.is_partition)
            samples = cache(partial(self._backend.read_samples, tables))
            self._cache = _SchemaCache(fingerprint, tables, partitions, samples)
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

    def _explain(self, error: BaseException, sql: str, backend: Backend) -> str:
        if Deadline.current().expired:
            return OUT_OF_TIME
        if backend.is_refusal(error):
            return f"{READ_ONLY} Send a SELECT statement."
        try:
            tables = self._read_tables()
        except self._backend.errors:
            return f"The database cannot be read now: {self._describe(error)}."
        complaint = backend.describe_error(error) if backend.guarded else self._describe(error)
        used = find_mentioned(sql, self.tables(sql))
        advice = advise(complaint, sql, used, tables, backend, self._backend.lookup)
        return f"{advice} {self._describe_problems()}".strip()

    def _describe(self, error: BaseException) -> str:
        text = hide_secrets(self._backend.describe_error(_unwrap(error)), self._backend.engine.url)
        return " ".join(text.split()).rstrip(".")

    def _explain_unreadable(self, error: BaseException) -> SettingsError:
        return SettingsError(f"The database cannot be read: {self._describe(error)}. {_CHECK_IT}")

    def _explain_unguarded(self) -> str:
        return (
            f"Only this library's own check keeps the {self.dialect} database read-only, and its "
            "queries may outlast the time limit. Use an account that can only SELECT."
        )


def _unwrap(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error


def open_backend(location: str | Path) -> Backend:
    """The back end for a path, several files or a SQLAlchemy URL. It connects to no server yet."""
    if paths := split_location(location):
        return Combined({alias: _open_file(path) for alias, path in paths.items()})
    if not re.search(r"://|^[\w+]{2,}:/|password=", str(location), re.IGNORECASE):
        return _open_file(Path(location).expanduser().absolute())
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


def mask_location(location: str) -> str:
    """A location with no password. Of a URL that cannot be read, only the scheme is left."""
    if "://" not in location:
        return re.sub(r"(?is)((?:password|pwd)\s*=).*", r"\1***", location)
    try:
        url = _parse(location)
    except SettingsError:
        return f"{location.partition('://')[0]}://***"
    has_secret = url.password is not None or any(map(_SECRET_OPTION.search, url.query))
    return _mask_url(url) if has_secret else location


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


def _open_file(path: Path) -> Sqlite | duckdb.DuckDb:
    named = path.suffix.lower() in duckdb.SUFFIXES
    is_duckdb = named or (not sqlite.is_database(path) and duckdb.is_database(path))
    return duckdb.DuckDb(path) if is_duckdb else Sqlite(path)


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
