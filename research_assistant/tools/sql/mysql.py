"""The back end for MySQL and MariaDB."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import sqlalchemy as sa

from research_assistant.errors import SettingsError, import_extra
from research_assistant.tools.sql import backend, schema
from research_assistant.tools.sql.backend import Backend, Names, Stream
from research_assistant.tools.sql.check import read_first_word

_FINGERPRINT = """
SELECT count(*), sum(crc32(concat_ws(' ', table_name, column_name, column_type, column_comment)))
FROM information_schema.columns WHERE table_schema = database()
UNION ALL SELECT count(*), sum(crc32(concat_ws(' ', table_name, table_comment, create_time)))
FROM information_schema.tables WHERE table_schema = database()
UNION ALL SELECT count(*), sum(crc32(concat_ws(' ', table_name, constraint_name)))
FROM information_schema.table_constraints WHERE table_schema = database()"""
# SQLAlchemy misses a CHECK that MariaDB keeps in a column's definition.
_MARIADB_CHECKS = """
SELECT table_name, check_clause FROM information_schema.check_constraints
WHERE constraint_schema = database()"""
_PRIVILEGES = {
    "change tables": r"ALL PRIVILEGES|INSERT|UPDATE|DELETE|DROP|ALTER",
    "create tables": r"ALL PRIVILEGES|CREATE(,| ON)",
    "reach the server's files": r"FILE|ALL PRIVILEGES ON \*\.\*",
}
_CAUSES = {1146: "no such table", 1054: "no such column", 1052: "ambiguous column name"}
_SYNTAX_ERROR, _READ_ONLY = 1064, 1792
_VALUE_LOST = (1260, 1301)
"""The warnings for a GROUP_CONCAT that was cut, and for a long text that became NULL."""


class MySql(Backend):
    """A MySQL or MariaDB database, where each statement gets a read-only session of its own."""

    guarded = True
    lookup = schema.Lookup(
        tables="SHOW TABLES LIKE '%word%'",
        columns="DESCRIBE table_name",
        notes="SHOW FULL COLUMNS FROM table_name",
    )

    def __init__(self, url: sa.URL) -> None:
        self._driver = import_extra("pymysql", "mysql")
        if not url.database:
            raise SettingsError("`database` names no database. Write it like mysql://me@host/name.")
        self.errors = (*Backend.errors, self._driver.Error)
        engine = sa.create_engine(url.set(drivername="mysql+pymysql"), poolclass=sa.NullPool)
        sa.event.listen(engine, "do_connect", self._connect)
        super().__init__(engine, "MySQL", "mysql")

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        with self.engine.connect() as connection:
            session: Any = connection.connection.driver_connection
            cursor = session.cursor(self._driver.cursors.SSCursor)
            stop = partial(self._kill, session.thread_id())
            finished = False

            def rows() -> Iterator[Any]:
                nonlocal finished
                yield from iter(cursor.fetchone, None)
                finished = True
                for _, code, text in session.show_warnings():
                    if code in _VALUE_LOST:
                        raise self._driver.DataError(code, f"{text}. Select the rows themselves")

            try:
                with backend.stop_on_expiry(stop):
                    if read_first_word(sql) not in ("SHOW", "DESCRIBE", "DESC", "EXPLAIN"):
                        # A read-only session still allows INTO OUTFILE, and SET can end it.
                        # Neither is valid as a subquery, so the statement is prepared as one first.
                        cursor.execute("PREPARE probe FROM %s", [f"SELECT EXISTS ({sql}\n)"])
                    cursor.execute(sql)
                    yield Stream(backend.list_columns(cursor), rows())
            finally:
                # Closing reads whatever the server still has to send.
                if not finished:
                    with suppress(*self.errors):
                        stop()
                with suppress(*self.errors):
                    cursor.close()
                connection.invalidate()

    def read_checksum(self, table: schema.SqlTable) -> object:
        cells = ", ".join(f"md5(quote({column.written}))" for column in table.columns)
        total = f"sum(crc32(md5(concat({cells}))))"
        return self.select(f"SELECT count(*), {total} FROM {table.written}")

    def read_fingerprint(self) -> object:
        return self.select(_FINGERPRINT)

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        tables, checks = super().read_tables(), defaultdict(list)
        for name, condition in self.select(_MARIADB_CHECKS) if self.dialect == "MariaDB" else ():
            checks[name].append(condition)
        return tuple(schema.apply_checks(table, checks[table.name], "mysql") for table in tables)

    def describe_error(self, error: BaseException) -> str:
        if len(error.args) != 2:
            return str(error)
        code, text = error.args
        if code in _CAUSES and (name := re.search(r"'(.+?)'", text)):
            return f"{_CAUSES[code]}: {name[1]}"
        if code == _SYNTAX_ERROR and "near " in text:
            return "syntax error near " + text.partition("near ")[2].replace("\n)'", "'")
        return str(text)

    def is_refusal(self, error: BaseException) -> bool:
        return error.args[:1] == (_READ_ONLY,)

    def list_privileges(self) -> list[str]:
        grants = [re.sub(r"`[^`]*`| TO .*", "", row[0]) for row in self.select("SHOW GRANTS")]
        return [name for name, words in _PRIVILEGES.items() if re.search(words, "\n".join(grants))]

    def _connect(self, dialect: object, record: object, args: Any, options: dict[str, Any]) -> Any:
        seconds = backend.compute_timeout()
        waits = {
            "connect_timeout": backend.CONNECT_SECONDS,
            "read_timeout": seconds + backend.CONNECT_SECONDS,
        }
        flags = options.get("client_flag", 0) & ~self._driver.constants.CLIENT.MULTI_STATEMENTS
        session = self._driver.connect(
            *args, **{**waits, **options, "client_flag": flags, "local_infile": False}
        )
        if "MariaDB" in session.get_server_info():
            self.dialect, limit = "MariaDB", f"max_statement_time = {seconds:.3f}"
        else:
            limit = f"max_execution_time = {seconds * 1000:.0f}"
        # Python's timedelta would show a TIME as "1 day, 2:00:00".
        session.decoders.pop(self._driver.constants.FIELD_TYPE.TIME, None)
        with session.cursor() as cursor:
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            cursor.execute(
                f"SET SESSION {limit}, lock_wait_timeout = {backend.LOCK_WAIT_SECONDS}, "
                "group_concat_max_len = @@max_allowed_packet"  # MySQL's default is 1,024 bytes.
            )
        return session

    def _kill(self, thread: int) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql(f"KILL QUERY {thread}")
