"""The back end for DuckDB. It uses the driver itself, as SQLAlchemy 2.1 has no working dialect."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from research_assistant.errors import SettingsError, import_extra
from research_assistant.tools.sql import backend, schema
from research_assistant.tools.sql.backend import Backend, Names, Stream
from research_assistant.tools.sql.constraints import quote_text

SUFFIXES = (".duckdb", ".ddb")

_OPTIONS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_IS_OPEN = "SELECT current_setting('enable_external_access')"
_LOCK_DOWN = (
    "SET temp_directory = ''; SET enable_external_access = false; SET lock_configuration = true"
)
_LOCKING_DOWN = threading.Lock()
_COLUMNS = """
SELECT t.table_type = 'VIEW', c.table_schema, c.table_name, coalesce(t.table_comment, ''),
       (SELECT list(expression ORDER BY expression) FROM duckdb_constraints() k
        WHERE k.schema_name = c.table_schema AND k.table_name = c.table_name
        AND constraint_type = 'CHECK'),
       c.column_name, c.data_type, coalesce(c.column_comment, '')
FROM information_schema.columns c JOIN information_schema.tables t
USING (table_catalog, table_schema, table_name)
WHERE table_catalog = current_database()
ORDER BY 1, table_schema <> 'main', 2, 3, ordinal_position"""
_KEYS = """
SELECT schema_name, table_name, constraint_column_names[1], referenced_table,
       referenced_column_names[1]
FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
AND len(constraint_column_names) = 1"""
_RESERVED = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
_CAUSES = {
    r'Table with name "?(.+?)"? does not exist': "no such table",
    r'does not have a column named "(.+?)"': "no such column",
    r'Referenced column "(.+?)" not found': "no such column",
    r'Ambiguous reference to column name "(.+?)"': "ambiguous column name",
}
_ENUM = re.compile(r"ENUM(\(.*\))((?:\[\d*\])*)", re.DOTALL)
_ROWS_AT_ONCE = 2048


class _Engine(Backend):
    """DuckDB, opened for each statement, with no access to any file but its databases."""

    guarded = True
    is_file = True

    def __init__(self) -> None:
        self._driver = import_extra("duckdb", "duckdb")
        self.errors = (self._driver.Error,)
        # This engine is never connected.
        super().__init__(sa.create_engine("sqlite://"), "DuckDB", "duckdb")

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        with self._connect() as connection:
            result = connection.execute(sql)
            pieces = iter(lambda: result.fetchmany(_ROWS_AT_ONCE), [])
            yield Stream(backend.list_columns(result), chain.from_iterable(pieces))

    def select(self, sql: str) -> list[Any]:
        with self._connect() as connection:
            return list(connection.execute(sql).fetchall())

    def describe_error(self, error: BaseException) -> str:
        text = str(error)
        for pattern, cause in _CAUSES.items():
            if match := re.search(pattern, text):
                return f"{cause}: {match[1]}"
        if re.search("different configuration|Could not set lock|file handle conflict", text):
            return "another connection has it open for writing. The user must close that one"
        return text.partition("\n\nLINE")[0]

    def is_refusal(self, error: BaseException) -> bool:
        return "read-only mode" in str(error)

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        """A connection that is soon closed, as no program can write while one is open."""
        with self._open() as connection, backend.stop_on_expiry(connection.interrupt):
            with _LOCKING_DOWN:  # Connections to one file share their settings.
                if connection.execute(_IS_OPEN).fetchone()[0]:
                    connection.execute(_LOCK_DOWN)
            yield connection

    def _open(self) -> AbstractContextManager[Any]:
        raise NotImplementedError


class Attached(_Engine):
    """Several DuckDB files, attached read-only under their aliases."""

    def __init__(self, paths: Mapping[str, Path]) -> None:
        super().__init__()
        self._paths = paths

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with closing(self._driver.connect(":memory:", config=_OPTIONS)) as connection:
            for alias, path in self._paths.items():
                connection.execute(f'ATTACH {quote_text(str(path))} AS "{alias}" (READ_ONLY)')
            yield connection


class DuckDb(_Engine):
    """A DuckDB file, opened read-only."""

    path: Path
    lookup = replace(
        Backend.lookup,
        notes="SELECT column_name, data_type, comment FROM duckdb_columns() "
        "WHERE table_name = 'table'",
    )

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path.expanduser().resolve()
        if not is_database(self.path):
            raise SettingsError(
                f"There is no DuckDB database at {self.path}. Check the path in `database`."
            )

    def read_fingerprint(self) -> object:
        return self.select(_COLUMNS)

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        reserved, keys = {word for (word,) in self.select(_RESERVED)}, self.select(_KEYS)

        def quote(name: str, space: str = "main") -> str:
            plain = name.isidentifier() and name.lower() not in reserved
            own = name if plain else '"{}"'.format(name.replace('"', '""'))
            return own if space == "main" else f"{quote(space)}.{own}"

        primary = {key[:3] for key in keys if not key[3]}
        links = {key[:3]: (quote(key[3], key[0]), quote(key[4])) for key in keys if key[3]}
        tables = []
        for head, rows in groupby(self.select(_COLUMNS), lambda row: row[:5]):
            is_view, space, table, about, checks = head
            columns, conditions = [], []
            for *_, name, kind, comment in rows:
                if enum := _ENUM.fullmatch(kind):
                    kind = f"ENUM{enum[2]}"
                    conditions.append(f"{quote(name)} IN {enum[1]}")
                at = space, table, name
                columns.append(
                    schema.Column(name, quote(name), kind, at in primary, links.get(at), comment)
                )
            named = None if space == "main" else space
            found = schema.SqlTable(table, quote(table, space), (*columns,), is_view, named, about)
            tables.append(schema.apply_checks(found, [*conditions, *(checks or ())], "duckdb"))
        return tuple(tables)

    def read_samples(self, tables: Sequence[schema.SqlTable]) -> schema.Samples:
        samples = {}
        with self._connect() as connection:
            for table in (table for table in tables if not table.is_view):
                first = connection.execute(f"FROM {table.written} LIMIT {schema.SAMPLE_ROWS}")
                rows = [list(map(schema.format_literal, row)) for row in first.fetchall()]
                samples[table.written] = schema.pick_examples(table, rows)
        return samples

    def _open(self) -> AbstractContextManager[Any]:
        return closing(self._driver.connect(str(self.path), read_only=True, config=_OPTIONS))


def is_database(path: Path) -> bool:
    """Whether this is a DuckDB file. One with the usual suffix is not opened to find out."""
    if path.suffix.lower() in SUFFIXES or not path.is_file():
        return path.is_file()  # Closing it would drop any lock that this process has on it.
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"
