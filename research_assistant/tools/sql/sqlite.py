"""SQLite connections that can change nothing on disk and that stop when time is up."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError
from research_assistant.tools.sql.backend import LOCK_WAIT_SECONDS, Backend, Names, Stream
from research_assistant.tools.sql.check import LISTING_PRAGMAS, READABLE_SETTINGS
from research_assistant.tools.sql.quotes import settle_quotes
from research_assistant.tools.sql.schema import Lookup

MAX_VALUE_BYTES = 100_000_000
_STEPS_BETWEEN_CHECKS = 10_000

# Virtual tables (FTS5, R*Tree, json_each) prepare writes when they are opened, so row changes
# must pass the authorizer. It is `mode=ro` that stops them from running.
_ALLOWED_ACTIONS = frozenset(
    {
        sqlite3.SQLITE_SELECT,
        sqlite3.SQLITE_READ,
        sqlite3.SQLITE_RECURSIVE,
        sqlite3.SQLITE_INSERT,
        sqlite3.SQLITE_UPDATE,
        sqlite3.SQLITE_DELETE,
    }
)
_REFUSED_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer"})


class Sqlite(Backend):
    guarded = True
    errors = (*Backend.errors, sqlite3.Error)
    lookup = Lookup(
        tables="SELECT name FROM sqlite_master WHERE name LIKE '%word%'",
        columns="SELECT name, type FROM pragma_table_info('table')",
    )

    def __init__(self, path: Path) -> None:
        path = path.expanduser().resolve()
        if not path.is_file():
            raise SettingsError(
                f"There is no database file at {path}. Pass `database=` the path of a SQLite file."
            )
        if not is_database(path):
            raise SettingsError(
                f"{path} is not a SQLite database, or is empty, damaged or unreadable. "
                "Pass `database=` a SQLite file; spreadsheets and CSV files go in the workspace."
            )
        self._connect = partial(connect, path)
        engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        super().__init__(engine, "SQLite", "sqlite")

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        with self.engine.connect() as connection:
            settled, values = settle_quotes(connection, sql, column_names)
            with connection.exec_driver_sql(settled) as result:
                columns = tuple(result.keys()) if result.returns_rows else ()
                yield Stream(columns, iter(result) if columns else iter(()), values)

    def fingerprint(self) -> object:
        # `schema_version` would miss a file that was replaced by another.
        with closing(self._connect()) as connection:
            return connection.execute("SELECT group_concat(sql) FROM sqlite_master").fetchone()

    def is_refusal(self, error: BaseException) -> bool:
        refusals = (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY)
        return getattr(error, "sqlite_errorcode", 0) in refusals or "not authorized" in str(error)


def connect(path: Path) -> sqlite3.Connection:
    """Open a connection for one piece of work, bound to the current deadline."""
    deadline = Deadline.current()
    connection = _open_without_trace(path, wait=min(LOCK_WAIT_SECONDS, deadline.remaining))
    connection.text_factory = lambda data: data.decode(errors="replace")
    # ATTACH and VACUUM INTO create files even under `mode=ro`.
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.set_authorizer(_authorize)
    connection.set_progress_handler(lambda: deadline.expired, _STEPS_BETWEEN_CHECKS)
    return connection


def is_database(path: Path) -> bool:
    """Whether this is a SQLite file, busy or not."""
    try:
        with closing(_open(path, "immutable=1")) as connection:
            connection.execute("PRAGMA schema_version")
        return path.stat().st_size > 0
    except (sqlite3.Error, OSError):
        return False


def _open_without_trace(path: Path, wait: float) -> sqlite3.Connection:
    """Even a read-only connection creates or changes the side files of a WAL database."""
    log = Path(f"{path}-wal")
    if not (log.exists() and log.stat().st_size):
        return _open(path, "immutable=1" if _uses_wal(path) else "", wait)
    if Path(f"{path}-shm").exists():
        return _open(path, "readonly_shm=1", wait)
    # A log without its index, as in a copied folder. Exclusive mode builds the index in memory.
    connection = _open(path, "vfs=win32-none" if os.name == "nt" else "vfs=unix-none")
    connection.execute("PRAGMA locking_mode=EXCLUSIVE")
    return connection


def _uses_wal(path: Path) -> bool:
    # Reading the header ourselves would drop this process's POSIX locks on the file when we
    # closed it. SQLite tells us instead, by refusing to open a WAL database without locks.
    try:
        with closing(_open(path, "nolock=1")) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN
    return False


def _open(path: Path, option: str, wait: float = 0.0) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=ro&{option}"
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None)


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        name = (first or "").lower()
        allowed = name in LISTING_PRAGMAS or (name in READABLE_SETTINGS and second is None)
    elif action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in _REFUSED_FUNCTIONS
    else:
        allowed = action in _ALLOWED_ACTIONS
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
