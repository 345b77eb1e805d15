"""The back end for one query on several files, of which at least one is SQLite."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from research_assistant.deadline import Deadline
from research_assistant.tools.sql import sqlite
from research_assistant.tools.sql.backend import LOCK_WAIT_SECONDS, Backend, Names, Stream
from research_assistant.tools.sql.constraints import quote_text
from research_assistant.tools.sql.schema import SqlTable

MOST_ATTACHED = 10
"""SQLite's limit, unless it was compiled with another."""

_ROWS_AT_ONCE = 2048
_AFFINITIES = {
    r"(TINY|SMALL|BIG|UTINY|USMALL)INT|U?INTEGER|BOOLEAN": "INTEGER",
    r"DOUBLE|FLOAT|DECIMAL\(\d+,[1-9]\d*\)": "REAL",
    r"VARCHAR|ENUM|UUID": "TEXT",
}
"""SQLite's type for each of DuckDB's. Others get none, so that no value is converted."""
_TAKES_ALL_COLUMNS = re.compile(r"(?<!\()\*|\bNATURAL\b", re.IGNORECASE)


@dataclass(frozen=True)
class Copy:
    """A table that cannot be attached, and so is copied for the query."""

    columns: Sequence[str]
    """Their definitions, in SQLite's SQL."""
    open_rows: Callable[[], AbstractContextManager[Stream]]

    @classmethod
    def of_rows(cls, columns: tuple[str, ...], rows: Iterable[Sequence[Any]]) -> "Copy":
        return cls(columns, lambda: nullcontext(Stream(columns, iter(rows))))

    @classmethod
    def of_table(cls, source: Backend, table: SqlTable, sql: str) -> "Copy":
        """The copy of those of a table's columns that the query may use."""
        takes_all, text = _TAKES_ALL_COLUMNS.search(sql), sql.lower()
        used = [c for c in table.columns if takes_all or c.name.lower().split('"')[0] in text]
        used, types = used or list(table.columns[:1]), _read_types(source, table)
        columns = [
            f"{quote_name(column.name)} {types[column.name]}"
            + " COLLATE NOCASE" * column.is_caseless
            for column in used
        ]
        select = f"SELECT {', '.join(column.written for column in used)} FROM {table.written}"
        return cls(columns, partial(source.run, select, list))


class Joined(Backend):
    """A temporary SQLite database, with files attached read-only and other tables copied in."""

    guarded = True
    is_file = True

    def __init__(self, attached: Mapping[str, Path], copies: Mapping[str, Copy]) -> None:
        self._attached, self._copies = attached, copies
        engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        super().__init__(engine, "SQLite", "sqlite")

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        with self.engine.connect() as connection:
            yield from sqlite.run_statement(connection, sql, column_names)

    def is_refusal(self, error: BaseException) -> bool:
        return sqlite.is_refusal(error)

    def _connect(self) -> sqlite3.Connection:
        wait = min(LOCK_WAIT_SECONDS, Deadline.current().remaining)
        # With no name, it moves from memory to a temporary file when it grows.
        connection = sqlite3.connect("", timeout=wait, uri=True, isolation_level=None)
        try:
            for name, copy in self._copies.items():
                _insert(connection, name, copy)
            for alias, path in self._attached.items():
                connection.execute("ATTACH ? AS ?", [f"{path.as_uri()}?mode=ro", alias])
            connection.execute("PRAGMA query_only = ON")
        except BaseException:
            connection.close()
            raise
        return sqlite.guard(connection)


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _read_types(source: Backend, table: SqlTable) -> dict[str, str]:
    if source.grammar == "sqlite":
        # Outside a STRICT table, ANY would turn '007' into 7.
        sql = f"SELECT name, type FROM pragma_table_xinfo({quote_text(table.name)})"
        return {n: "" if t in ("", "ANY") else quote_name(t) for n, t in source.select(sql)}
    return {
        column.name: next((t for p, t in _AFFINITIES.items() if re.fullmatch(p, column.type)), "")
        for column in table.columns
    }


def _insert(connection: sqlite3.Connection, name: str, copy: Copy) -> None:
    insert = f"INSERT INTO {quote_name(name)} VALUES ({', '.join('?' * len(copy.columns))})"
    connection.execute("BEGIN")
    connection.execute(f"CREATE TABLE {quote_name(name)}({', '.join(copy.columns)})")
    with copy.open_rows() as stream:
        while rows := list(islice(stream.rows, _ROWS_AT_ONCE)):
            if Deadline.current().expired:
                raise sqlite3.OperationalError("interrupted")
            connection.executemany(insert, (tuple(map(_convert, row)) for row in rows))
    connection.execute("COMMIT")


def _convert(value: object) -> object:
    """A value of DuckDB's as SQLite would hold it: a date as ISO text, and a list as JSON."""
    if isinstance(value, Decimal):
        value = int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, str | float | bytes | None):
        return value
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
