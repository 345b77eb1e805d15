"""The user's read-only database, from a path or URL. No message repeats a URL's password."""

import re
import threading
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.redaction import redact
from research_assistant.tools.sql import schema, sqlite
from research_assistant.tools.sql.advice import advise
from research_assistant.tools.sql.backend import OUT_OF_TIME, Backend, Rows, fetch
from research_assistant.tools.sql.check import READ_ONLY, check
from research_assistant.tools.sql.mysql import MySql
from research_assistant.tools.sql.postgres import Postgres
from research_assistant.tools.sql.sqlite import Sqlite
from research_assistant.workspace import Workspace

_SUFFIXES = (".db", ".db3", ".s3db", ".sl3", ".sqlite", ".sqlite3")
_SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|odbc_connect", re.IGNORECASE)
_GRAMMARS = {"mssql": "tsql", "cockroachdb": "postgres", "awsathena": "athena"}


class Database:
    """A read-only database that conversations share. Each call has a connection of its own."""

    def __init__(self, location: str | Path, listener: Listener = ignore) -> None:
        self._backend = open_backend(location)
        self._listener = listener
        self._lock = threading.RLock()
        self._fingerprint: object = None
        self._known: tuple[schema.SqlTable, ...] = ()
        self._samples: schema.Samples | None = None
        self._descriptions: dict[tuple[int, bool], str] = {}
        if not isinstance(self._backend, sqlite.Sqlite):
            self._try_connecting()
        if not self._backend.guarded:
            listener(Notice(self._unguarded()))

    @property
    def dialect(self) -> str:
        """The engine's name, as people write it."""
        return self._backend.dialect

    def describe(self, max_chars: int, plain: bool = False) -> str:
        """The schema for a prompt, in as much detail as fits."""
        with self._lock:
            try:
                tables = self._tables()
                if (max_chars, plain) not in self._descriptions:
                    self._descriptions[max_chars, plain] = schema.describe(
                        tables, self._sampled, max_chars, self._backend.lookup, plain
                    )
                return self._descriptions[max_chars, plain]
            except self._backend.errors as error:
                text = f"The database's schema cannot be read now: {self._reason(error)}."
        self._listener(Notice(text))
        return text

    def tables(self) -> tuple[schema.SqlTable, ...]:
        """The tables, as they were when last described or queried."""
        with self._lock:
            return self._known

    def table_names(self) -> list[str]:
        """The tables, then the views."""
        try:
            return [table.name for table in self._tables()]
        except self._backend.errors as error:
            raise self._unreadable(error) from None

    def caution(self) -> str:
        """Why this connection is less safe than it could be; empty when it is not."""
        if not self._backend.guarded:
            return self._unguarded()
        try:
            powers = " and ".join(self._backend.powers())
        except self._backend.errors as error:
            raise self._unreadable(error) from None
        return powers and f"The account can {powers}. Use one that can only SELECT."

    def query(self, sql: str, max_rows: int) -> Rows:
        """Run one reading statement within the current deadline, or raise `ToolError`."""
        backend = self._backend
        statement = check(sql, backend.grammar, backend.dialect, backend.guarded)
        try:
            with backend.run(statement, self._column_names) as stream:
                return fetch(stream, max_rows, backend.errors)
        except backend.errors as error:
            raise ToolError(self._explain(_cause(error), sql)) from None

    def close(self) -> None:
        self._backend.engine.dispose()

    def _try_connecting(self) -> None:
        try:
            self._backend.engine.connect().close()
        # Drivers raise TypeError and ValueError for options in the URL that they don't know.
        except Exception as error:
            raise SettingsError(
                f"Cannot connect to the {self.dialect} database: {self._reason(error)}. "
                "Check that the server is running, and the address and account in `database`."
            ) from None

    def _tables(self) -> tuple[schema.SqlTable, ...]:
        with self._lock:
            fingerprint = self._backend.fingerprint()
            if fingerprint != self._fingerprint:
                self._known = self._backend.read_tables()
                self._fingerprint, self._samples, self._descriptions = fingerprint, None, {}
            return self._known

    def _sampled(self) -> schema.Samples:
        if self._samples is None:
            self._samples = schema.read_samples(self._backend.engine, self._known)
        return self._samples

    def _column_names(self) -> list[str]:
        return [column.name for table in self._tables() for column in table.columns]

    def _explain(self, error: BaseException, sql: str) -> str:
        backend = self._backend
        if Deadline.current().expired:
            return OUT_OF_TIME
        if backend.is_refusal(error):
            return f"{READ_ONLY} Send a SELECT statement."
        try:
            tables = self._tables()
        except backend.errors:
            return f"The database cannot be read now: {self._reason(error)}."
        complaint = backend.complaint(error) if backend.guarded else self._reason(error)
        return advise(complaint, sql, tables, self.dialect, backend.lookup)

    def _reason(self, error: BaseException) -> str:
        text = hide_secrets(self._backend.complaint(_cause(error)), self._backend.engine.url)
        return " ".join(text.split()).rstrip(".")

    def _unreadable(self, error: BaseException) -> SettingsError:
        return SettingsError(
            f"The database cannot be read: {self._reason(error)}. "
            "Check that it is reachable and undamaged, and that no program is locking it."
        )

    def _unguarded(self) -> str:
        return (
            f"Only this library's own check keeps the {self.dialect} database read-only, and its "
            "queries may outlast the time limit. Use an account that can only SELECT."
        )


def find_database(workspace: Workspace) -> Path | None:
    """The workspace's SQLite file, if it has exactly one."""
    named = (workspace.locate(n) for n in workspace.files() if n.lower().endswith(_SUFFIXES))
    found = {path for path in named if path and sqlite.is_database(path)}
    return found.pop() if len(found) == 1 else None


def _cause(error: BaseException) -> BaseException:
    return getattr(error, "orig", None) or error


def open_backend(location: str | Path) -> Backend:
    """The back end for a SQLite path or a SQLAlchemy URL. It connects to no server yet."""
    if not re.search(r"://|^[\w+]{2,}:/|password=", str(location), re.IGNORECASE):
        return Sqlite(Path(location))
    url = _parse(str(location))
    try:
        return _BACKENDS.get(url.get_backend_name(), _other)(url)
    except (ArgumentError, ImportError, ValueError, TypeError) as error:
        raise SettingsError(
            f"Cannot open a {url.drivername} database: {hide_secrets(str(error), url)}. "
            "Check the URL, and install its SQLAlchemy dialect and driver with pip."
        ) from None


def hide_secrets(text: str, url: sa.URL) -> str:
    """A driver's message, less the URL's passwords."""
    secrets = [url.password or ""]
    for name, values in url.normalized_query.items():
        secrets += values if _SECRET_OPTION.search(name) else ()
    return redact(text, secrets, error=True)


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


def _sqlite(url: sa.URL) -> Backend:
    if url.host or url.database in (None, "", ":memory:"):
        raise SettingsError("`database` names no file. Write it like sqlite:///research.db.")
    name = str(url.database)
    return Sqlite(Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name))


def _other(url: sa.URL) -> Backend:
    name = url.get_backend_name()
    return Backend(sa.create_engine(url, poolclass=sa.NullPool), name, _GRAMMARS.get(name, name))


_BACKENDS: dict[str, Callable[[sa.URL], Backend]] = {
    "sqlite": _sqlite,
    "postgresql": Postgres,
    "postgres": Postgres,
    "mysql": MySql,
    "mariadb": MySql,
}
