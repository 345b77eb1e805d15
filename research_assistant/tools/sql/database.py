"""The user's database: read-only, and shared by many conversations."""

import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.tools.sql import schema, sqlite
from research_assistant.tools.sql.advice import advise
from research_assistant.tools.sql.quotes import settle_quotes
from research_assistant.workspace import Workspace

MAX_COUNTED_ROWS = 100_000
MAX_HELD_CHARS = 10_000_000
_COUNTING_SECONDS = 2.0
_SUFFIXES = (".db", ".db3", ".s3db", ".sl3", ".sqlite", ".sqlite3")


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The start of a query's result."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    total: int
    exact: bool
    """False when counting stopped early, so that `total` is a lower bound."""
    read_as_text: tuple[str, ...] = ()
    """What the query put in double quotes, though it names no column."""


class Database:
    """A SQLite file, by path or SQLAlchemy URL. Each call has a connection of its own."""

    dialect = "SQLite"

    def __init__(self, location: str | Path, listener: Listener = ignore) -> None:
        self.path = _sqlite_path(location)
        self._listener = listener
        self._engine = sa.create_engine(
            "sqlite://", creator=partial(sqlite.connect, self.path), poolclass=sa.NullPool
        )
        self._lock = threading.RLock()
        self._definitions: list[Any] | None = None
        self._known: tuple[schema.Table, ...] = ()
        self._samples: schema.Samples | None = None

    def describe(self, max_chars: int) -> str:
        """The schema for a prompt, in as much detail as fits."""
        with self._lock:
            try:
                return schema.describe(self._tables(), self._sampled, max_chars)
            except DBAPIError as error:
                text = f"The schema of {self.path.name} cannot be read now: {error.orig}."
        self._listener(Notice(text))
        return text

    def table_names(self) -> list[str]:
        """The tables, then the views."""
        try:
            return [table.name for table in self._tables()]
        except DBAPIError as error:
            raise SettingsError(
                f"The database {self.path} cannot be read: {error.orig}. "
                "Close any program that is writing to it, or restore it from a copy."
            ) from None

    def query(self, sql: str, max_rows: int) -> Rows:
        """Run one reading statement within the current deadline, or raise `ToolError`."""
        try:
            with self._engine.connect() as connection:
                settled, values = settle_quotes(connection, sql, self._column_names)
                with connection.exec_driver_sql(settled) as result:
                    return _fetch(result, max_rows, values)
        except DBAPIError as error:
            raise ToolError(self._explain(error.orig or error, sql)) from None

    def close(self) -> None:
        self._engine.dispose()

    def _tables(self) -> tuple[schema.Table, ...]:
        with self._lock:
            # `schema_version` would miss a file that was replaced by another.
            with self._engine.connect() as connection:
                definitions = list(connection.exec_driver_sql("SELECT sql FROM sqlite_master"))
            if definitions != self._definitions:
                self._known = schema.read_tables(self._engine)
                self._definitions, self._samples = definitions, None
            return self._known

    def _sampled(self) -> schema.Samples:
        if self._samples is None:
            self._samples = schema.read_samples(self._engine, self._known)
        return self._samples

    def _column_names(self) -> list[str]:
        return [column.name for table in self._tables() for column in table.columns]

    def _explain(self, error: BaseException, sql: str) -> str:
        if Deadline.current().expired:
            return "The query ran out of time. Add a WHERE or LIMIT, and give each JOIN an ON."
        if sqlite.is_refusal(error):
            return "The database is read-only, so nothing was changed. Send a SELECT statement."
        try:
            return advise(str(error), sql, self._tables())
        except DBAPIError:
            return f"The database cannot be read now: {error}."


def find_database(workspace: Workspace) -> Path | None:
    """The workspace's SQLite file, if it has exactly one."""
    named = (workspace.locate(n) for n in workspace.files() if n.lower().endswith(_SUFFIXES))
    found = {path for path in named if path and sqlite.is_database(path)}
    return found.pop() if len(found) == 1 else None


def _fetch(result: sa.CursorResult[Any], max_rows: int, values: tuple[str, ...]) -> Rows:
    if not result.returns_rows:
        raise ToolError("That statement gives no rows. Send one SELECT statement.")
    columns = tuple(result.keys())
    rows, held = [], 0
    for row in islice(result, max_rows):
        rows.append(tuple(row))
        held += sum(len(cell) for cell in row if isinstance(cell, str | bytes))
        if held > MAX_HELD_CHARS:
            break
    total, exact = len(rows), False
    counting = Deadline.current().within(_COUNTING_SECONDS)
    # The rows in hand are still good if time runs out while the rest are counted.
    with suppress(DBAPIError):
        while total < MAX_COUNTED_ROWS and not exact and not counting.expired:
            exact = result.fetchone() is None
            total += not exact
    return Rows(columns=columns, rows=tuple(rows), total=total, exact=exact, read_as_text=values)


def _sqlite_path(location: str | Path) -> Path:
    is_url = re.search(r"://|^[\w+]{2,}:/|password=", str(location), re.IGNORECASE)
    path = Path(_path_in_url(str(location)) if is_url else location).expanduser().resolve()
    if not path.is_file():
        raise SettingsError(
            f"There is no database file at {path}. Pass `database=` the path of a SQLite file."
        )
    if not sqlite.is_database(path):
        raise SettingsError(
            f"{path} is not a SQLite database, or is empty, damaged or unreadable. "
            "Pass `database=` a SQLite file; spreadsheets and CSV files go in the workspace."
        )
    return path


def _path_in_url(text: str) -> str:
    """No message repeats the URL, since a password may be anywhere in it."""
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        raise SettingsError(
            "`database` is not a valid SQLAlchemy URL. Write it like sqlite:///research.db."
        ) from None
    if url.get_backend_name() != "sqlite":
        raise SettingsError(
            f"`database` is a {url.get_backend_name()} URL, and only SQLite can be kept "
            "read-only in this release. Export the tables to a SQLite file and pass its path."
        )
    if url.host or url.database in (None, "", ":memory:"):
        raise SettingsError("`database` names no file. Write it like sqlite:///research.db.")
    name = str(url.database)
    return unquote(name.removeprefix("file:")) if "uri" in url.query else name
