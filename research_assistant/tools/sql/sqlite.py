"""The back end for SQLite, which also tells a double-quoted value from a misspelt column."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from difflib import get_close_matches
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import SettingsError
from research_assistant.stamps import read_stamp
from research_assistant.tools.sql.aggregates import add_statistics
from research_assistant.tools.sql.backend import LOCK_WAIT_SECONDS, Backend, Names, Stream
from research_assistant.tools.sql.check import LISTING_PRAGMAS, READABLE_SETTINGS
from research_assistant.tools.sql.create_text import TOKEN, annotate, is_comment
from research_assistant.tools.sql.schema import Lookup, SqlTable

SIDE_FILES = ("-wal", "-shm", "-journal")
MAX_VALUE_BYTES = 100_000_000
_SMALLEST_PAGE = 512
_STEPS_BETWEEN_CHECKS = 10_000

# Virtual tables (FTS5, R*Tree, json_each) prepare writes when they are opened, so row changes
# must pass the authorizer. It is `mode=ro` that stops them from running.
_ALLOWED_ACTIONS = frozenset(
    {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
    | {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
)
_REFUSED_FUNCTIONS = frozenset({"load_extension", "fts3_tokenizer"})
_DEFINITIONS = "SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'"
_BEFORE_VALUES = frozenset(
    {"=", "==", "!=", "<>", "<", ">", "<=", ">=", "->", "->>"}
    | {"IS", "LIKE", "GLOB", "REGEXP", "MATCH", "ESCAPE", "BETWEEN"}
)
_SUMS = frozenset({"SUM", "AVG", "TOTAL"})
_AGGREGATES = _SUMS | {"MIN", "MAX", "COUNT"}
_MISSING = "no such column: "


class Sqlite(Backend):
    """A SQLite file, whose connections change none of its data and stop when time is up."""

    guarded = True
    is_file = True
    path: Path
    _last_look: tuple[object, object] = None, None
    errors = (*Backend.errors, sqlite3.Error)
    lookup = Lookup(
        tables="SELECT name FROM sqlite_master WHERE name LIKE '%word%'",
        columns="SELECT name, type FROM pragma_table_info('table')",
        notes="SELECT sql FROM sqlite_master WHERE name = 'table'",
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
        self.path = path
        engine = sa.create_engine("sqlite://", creator=lambda: connect(path), poolclass=sa.NullPool)
        super().__init__(engine, "SQLite", "sqlite")

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        before = read_stamp(self.path).drop_ctime()
        with (
            self.engine.connect() as connection,
            _refuse_if_changed(connection.connection.driver_connection, self.path, before),
        ):
            yield from run_statement(connection, sql, column_names)

    def read_fingerprint(self) -> object:
        stamp = read_stamp(self.path).drop_ctime()
        if stamp != self._last_look[0]:
            # `schema_version` would miss a file that was replaced by another.
            with closing(connect(self.path)) as connection:
                found = connection.execute("SELECT group_concat(sql) FROM sqlite_master").fetchone()
            self._last_look = (stamp if stamp.is_settled else None), found
        return self._last_look[1]

    def read_tables(self) -> tuple[SqlTable, ...]:
        tables, texts = super().read_tables(), dict(self.select(_DEFINITIONS))
        return tuple(annotate(table, texts.get(table.name, "")) for table in tables)

    def is_refusal(self, error: BaseException) -> bool:
        return is_refusal(error)


def run_statement(connection: Connection, sql: str, column_names: Names) -> Iterator[Stream]:
    """The body of `Backend.run`, on any guarded connection."""
    resolved, values = resolve_quotes(connection, sql, column_names)
    with connection.exec_driver_sql(resolved) as result:
        columns = tuple(result.keys()) if result.returns_rows else ()
        yield Stream(columns, iter(result) if columns else iter(()), values)


def is_refusal(error: BaseException) -> bool:
    refusals = (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY)
    return getattr(error, "sqlite_errorcode", 0) in refusals or "not authorized" in str(error)


def connect(path: Path) -> sqlite3.Connection:
    """Open a guarded connection for one piece of work."""
    return guard(_open_locking(path, wait=min(LOCK_WAIT_SECONDS, Deadline.current().remaining)))


def guard(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Keep a connection to the files that it has open, and bind it to the current deadline."""
    deadline = Deadline.current()
    connection.text_factory = lambda data: data.decode(errors="replace")
    # ATTACH and VACUUM INTO create files even under `mode=ro`.
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    add_statistics(connection)
    connection.set_authorizer(_authorize)
    connection.set_progress_handler(lambda: deadline.expired, _STEPS_BETWEEN_CHECKS)
    return connection


def can_attach(path: Path) -> bool:
    """Whether ATTACH can read it: it needs locks, and the encoding of the main database."""
    with closing(connect(path)) as connection:
        (encoding,) = connection.execute("PRAGMA encoding").fetchone()
        return encoding == "UTF-8" and not isinstance(connection, _Unlocked)


def is_database(path: Path) -> bool:
    """Whether this is a SQLite file, busy or not."""
    try:
        # Reading the header ourselves would drop this process's locks on the file.
        with closing(_open(path, "immutable=1")) as connection:
            connection.execute("PRAGMA schema_version")
        return path.stat().st_size >= _SMALLEST_PAGE  # SQLite takes one byte for an empty file.
    except sqlite3.Error as error:
        # Without locks, a file that is being written can look damaged.
        written = any(Path(f"{path}{side}").exists() for side in SIDE_FILES)
        return written and error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT
    except OSError:
        return False


def snapshot(path: Path, copy: Path) -> None:
    """Make `copy` hold one committed state of a database. Connections to the copy see it too."""
    patience, before = Deadline.current().within(LOCK_WAIT_SECONDS), read_stamp(path).drop_ctime()

    def watch(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) and patience.expired:
            raise sqlite3.OperationalError("database is locked")

    with (
        closing(_open_locking(path, patience.remaining)) as source,
        closing(sqlite3.connect(copy, timeout=0)) as target,
        _refuse_if_changed(source, path, before),
    ):
        target.execute("PRAGMA synchronous=OFF")
        source.backup(target, progress=watch, sleep=POLL_SECONDS)
        target.execute("PRAGMA journal_mode=DELETE")


def _open_locking(path: Path, wait: float) -> sqlite3.Connection:
    """Open it with SQLite's own locks, by which each statement sees one committed state."""
    connection = _open(path, "", wait)
    if os.access(path.parent, os.W_OK):
        return connection
    try:
        connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        connection.close()
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            raise
        # A WAL database's locks are in a side file, which cannot be made in this folder.
        vfs = "vfs=win32-none" if os.name == "nt" else "vfs=unix-none"
        connection = _open(path, vfs, factory=_Unlocked)
        connection.execute("PRAGMA locking_mode=EXCLUSIVE")
    return connection


class _Unlocked(sqlite3.Connection):
    """A connection that holds no lock, so that what it read is good only if nothing changed."""


@contextmanager
def _refuse_if_changed(connection: object, path: Path, before: object) -> Iterator[None]:
    yield
    if isinstance(connection, _Unlocked) and read_stamp(path).drop_ctime() != before:
        raise sqlite3.OperationalError(
            "the database changed while it was read, and cannot be locked in a read-only folder"
        )


def _open(
    path: Path,
    option: str,
    wait: float = 0.0,
    factory: type[sqlite3.Connection] = sqlite3.Connection,
) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?mode=ro&{option}"
    return sqlite3.connect(uri, timeout=wait, uri=True, isolation_level=None, factory=factory)


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        name = (first or "").lower()
        allowed = name in LISTING_PRAGMAS or (name in READABLE_SETTINGS and second is None)
    elif action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in _REFUSED_FUNCTIONS
    else:
        allowed = action in _ALLOWED_ACTIONS
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def resolve_quotes(
    connection: Connection, sql: str, columns: Callable[[], Sequence[str]]
) -> tuple[str, tuple[str, ...]]:
    """Put double-quoted values in single quotes, and list them. A misspelt column name raises."""
    tokens = [token for token in TOKEN.finditer(sql) if not is_comment(token)]
    words = [token[0].upper() for token in tokens]
    names = {
        at: token[0][1:-1].replace('""', '"')
        for at, token in enumerate(tokens)
        if token[0].startswith('"') and len(token[0]) > 1
    }
    values: dict[int, str] = {}
    while names and words[0] not in ("EXPLAIN", "PRAGMA"):
        # A name in backticks is never taken for a value.
        strict = _rewrite(sql, tokens, _quote_all(names, "`") | _quote_all(values, "'"))
        try:
            connection.exec_driver_sql(f"EXPLAIN {strict}").close()
            break
        except DBAPIError as error:
            if not str(error.orig).startswith(_MISSING):
                break
            text = str(error.orig).removeprefix(_MISSING)
            places = [at for at, name in names.items() if name == text]
            as_values = [at for at in places if _is_value(words, at, text, columns)]
            if not as_values:
                raise
            values |= {at: names.pop(at) for at in as_values}
    return _rewrite(sql, tokens, _quote_all(values, "'")), tuple(dict.fromkeys(values.values()))


def _quote_all(texts: dict[int, str], mark: str) -> dict[int, str]:
    return {at: mark + text.replace(mark, mark * 2) + mark for at, text in texts.items()}


def _rewrite(sql: str, tokens: list[re.Match[str]], changes: dict[int, str]) -> str:
    for at in sorted(changes, reverse=True):
        sql = sql[: tokens[at].start()] + changes[at] + sql[tokens[at].end() :]
    return sql


def _is_value(words: list[str], at: int, text: str, columns: Callable[[], Sequence[str]]) -> bool:
    """Whether a quoted text that names no column stands where people write values."""
    before, after = words[at - 1], words[at + 1] if at + 1 < len(words) else ""
    owner, owner_at = _find_owner(words, at) if before in ("(", ",") else ("", 0)
    if (
        before in _BEFORE_VALUES
        or owner in ("IN", "VALUES")
        or (before == "AND" and words[max(at - 3, 0)] == "BETWEEN")
        or (before == "NOT" and words[at - 2] == "IS")
    ):
        return True
    if get_close_matches(text.lower(), [name.lower() for name in columns()], cutoff=0.75):
        return False
    # It is a misspelt column if aggregated, summed in a CASE, or a year among year columns.
    if owner in _AGGREGATES and (before, after) == ("(", ")"):
        return False
    if text.isidentifier() and before in ("THEN", "ELSE") and _find_owner(words, at)[0] in _SUMS:
        return False
    if text.isdigit() and any(name.isdigit() for name in columns()):
        return False
    compared_with_name = after == "=" and re.match(r"[^\W\d]", "".join(words[at + 2 : at + 3]))
    return bool(
        not re.match(r"[^\W\d]", text)
        or before in ("THEN", "ELSE")
        or after == "THEN"
        or ("||" in (before, after) and not text.isidentifier())
        or compared_with_name
        or (owner and text.lower() == "now")
        or (owner and (before == "," or words[owner_at - 1] in _BEFORE_VALUES))
    )


def _find_owner(words: list[str], at: int) -> tuple[str, int]:
    """The function or keyword whose brackets hold this token, and its place."""
    depth = 0
    for place in range(at - 1, 0, -1):
        depth += (words[place] == ")") - (words[place] == "(")
        if depth < 0:
            return words[place - 1], place - 1
        if depth == 0 and words[place] in ("SELECT", "BY"):
            break
    return "", 0
