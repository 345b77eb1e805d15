"""The base class of the database engines, and fetching a result in bounded memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import takewhile
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ToolError
from research_assistant.tools.sql import schema
from research_assistant.tools.sql.saving import SavedRows
from research_assistant.tools.tables.calls import Call

CONNECT_SECONDS = 10
LOCK_WAIT_SECONDS = 5
_LONGEST_SECONDS = 86_400

Names = Callable[[], Sequence[str]]
MAX_SAVED_ROWS = 1_000_000
MAX_SAVED_BYTES = 100_000_000
MAX_HELD_BYTES = 10_000_000
SAVING_SECONDS = 15.0
OUT_OF_TIME = "The query ran out of time. Add a WHERE or LIMIT, and give each JOIN an ON."


@dataclass(frozen=True)
class Stream:
    """A result whose rows are fetched as they are asked for."""

    columns: tuple[str, ...]
    rows: Iterator[Sequence[Any]]
    read_as_text: tuple[str, ...] = ()


class Backend:
    """A SQLAlchemy engine on which nothing is ever committed."""

    guarded = False
    """Whether the engine itself is made to refuse writes."""
    is_file = False
    """Whether it is a local file, so that there is no connection that could hang."""
    path: Path | None = None
    errors: tuple[type[Exception], ...] = (sa.exc.SQLAlchemyError,)
    lookup = schema.Lookup(
        tables="SELECT table_name FROM information_schema.tables WHERE table_name LIKE '%word%'",
        columns="SELECT column_name, data_type FROM information_schema.columns "
        "WHERE table_name = 'table'",
    )

    def __init__(self, engine: sa.Engine, dialect: str, grammar: str) -> None:
        self.engine, self.dialect, self.grammar = engine, dialect, grammar

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        """Start one statement, which stops when the current deadline expires."""
        with self.engine.connect() as connection:
            driver = connection.connection.driver_connection
            stop = getattr(driver, "interrupt", None) or getattr(driver, "cancel", lambda: None)
            options = {"no_parameters": True, "stream_results": True}
            with stop_on_expiry(stop), connection.exec_driver_sql(sql, None, options) as result:
                yield Stream(tuple(result.keys()) if result.returns_rows else (), iter(result))

    def read_fingerprint(self) -> object:
        """Something cheap to read that changes when the schema does."""
        inspector = sa.inspect(self.engine)
        return inspector.get_table_names(), inspector.get_view_names()

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        return schema.read_tables(self.engine)

    def read_samples(self, tables: Sequence[schema.SqlTable]) -> schema.Samples:
        return schema.read_samples(self.engine, tables)

    def read_checksum(self, table: schema.SqlTable) -> object:
        """A sum over a table's rows. None on an unknown server, which may charge for the scan."""
        if not self.path:
            return None
        deadline, count, total = Deadline.current(), 0, 0
        with self.run(f"SELECT * FROM {table.written}", list) as stream:
            for row in takewhile(lambda _: not deadline.expired, stream.rows):
                count, total = (
                    count + 1,
                    total + int(blake2b(ascii(tuple(row)).encode()).hexdigest(), 16),
                )
        return count, total

    def describe_error(self, error: BaseException) -> str:
        """Describe an error, in SQLite's wording if it has one, as `advise` matches on that."""
        return str(error)

    def is_refusal(self, error: BaseException) -> bool:
        """Whether a statement failed because it would have changed something."""
        return False

    def list_privileges(self) -> list[str]:
        """What the account may do beyond reading, each to follow "The account can"."""
        return []

    def select(self, sql: str) -> list[Any]:
        """All the rows of one of our own statements."""
        with self.engine.connect() as connection:
            return list(connection.exec_driver_sql(sql, None, {"no_parameters": True}))


def list_columns(cursor: Any) -> tuple[str, ...]:
    """Return the names of the columns in a driver's cursor."""
    return tuple(column[0] for column in cursor.description or ())


def compute_timeout() -> float:
    """Return the seconds left as a timeout for a server: finite, and never 0, which means none."""
    return min(Deadline.current().remaining, _LONGEST_SECONDS) + POLL_SECONDS


@contextmanager
def stop_on_expiry(stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` from another thread while the block outlasts the current deadline."""
    deadline, done = Deadline.current(), threading.Event()

    def watch() -> None:
        while not done.wait(POLL_SECONDS):
            if deadline.expired:
                # If this fails, the server's own time limit still holds.
                with suppress(Exception):
                    stop()

    watcher = threading.Thread(target=watch, name="sql-deadline", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The first rows of a query's result, with their count and a CSV of all that were fetched."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    total: int
    exact: bool
    """False when fetching stopped early, so that `total` is a lower bound."""
    csv: bytes = field(repr=False)
    """A header and `total` rows, in UTF-8."""
    call: Call
    """The call that reads `csv` back."""
    read_as_text: tuple[str, ...] = ()
    """What the query put in double quotes, though it names no column."""


def fetch(
    stream: Stream, max_rows: int, errors: tuple[type[Exception], ...], held_bytes: int
) -> Rows:
    """Hold up to `max_rows` or `held_bytes`, and write as many rows as the limits allow."""
    if not stream.columns:
        raise ToolError("That statement gives no rows. Send one SELECT statement.")
    deadline = Deadline.current()
    saving = deadline.within(min(SAVING_SECONDS, deadline.remaining / 2))
    saved = SavedRows(stream.columns)
    rows: list[tuple[Any, ...]] = []
    total, exact, full = 0, False, False
    try:
        for row in stream.rows:
            full = len(rows) >= max_rows or saved.data.tell() > held_bytes
            if not full:
                rows.append(tuple(row))
            elif total >= MAX_SAVED_ROWS or saved.data.tell() > MAX_SAVED_BYTES or saving.expired:
                break
            saved.add(row)
            total += 1
        else:
            exact = not deadline.expired
    except errors:
        # The rows in hand are still good if time runs out while the rest are saved.
        if not deadline.expired:
            raise
    # MySQL answers some interrupted queries with a made-up value in place of an error.
    if not exact and not full:
        raise ToolError(OUT_OF_TIME)
    return Rows(
        columns=stream.columns,
        rows=tuple(rows),
        total=total,
        exact=exact,
        csv=saved.data.getvalue(),
        call=saved.write_call(),
        read_as_text=stream.read_as_text,
    )
