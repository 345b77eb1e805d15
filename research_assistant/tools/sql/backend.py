"""What differs between engines. The base class serves any that has no file of its own."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.tools.sql import schema

CONNECT_SECONDS = 10
LOCK_WAIT_SECONDS = 5
_LONGEST_SECONDS = 86_400

Names = Callable[[], Sequence[str]]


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
            with on_expiry(stop), connection.exec_driver_sql(sql, None, options) as result:
                yield Stream(tuple(result.keys()) if result.returns_rows else (), iter(result))

    def fingerprint(self) -> object:
        """Something cheap to read that changes when the schema does."""
        inspector = sa.inspect(self.engine)
        return inspector.get_table_names(), inspector.get_view_names()

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        return schema.read_tables(self.engine)

    def complaint(self, error: BaseException) -> str:
        """The error in SQLite's words, where it has some, so that one adviser serves all."""
        return str(error)

    def is_refusal(self, error: BaseException) -> bool:
        """Whether a statement failed because it would have changed something."""
        return False

    def powers(self) -> list[str]:
        """What the account may do beyond reading, each to follow "The account can"."""
        return []

    def select(self, sql: str) -> list[Any]:
        """All the rows of one of our own statements."""
        with self.engine.connect() as connection:
            return list(connection.exec_driver_sql(sql, None, {"no_parameters": True}))


def seconds_left() -> float:
    """The current deadline as a server's limit, which is finite and to which 0 means none."""
    return min(Deadline.current().remaining, _LONGEST_SECONDS) + POLL_SECONDS


@contextmanager
def on_expiry(stop: Callable[[], object]) -> Iterator[None]:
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
