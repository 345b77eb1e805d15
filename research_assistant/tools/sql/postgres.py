"""The back end for PostgreSQL."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from research_assistant.errors import import_extra
from research_assistant.tools.sql import backend, schema
from research_assistant.tools.sql.backend import Backend, Names, Stream
from research_assistant.tools.sql.check import read_first_word

# Python's types cannot hold 'infinity', years BC or months, and would show JSON as a dict.
_READ_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval", "json", "jsonb")
_OWN = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_RELATIONS = (
    "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
    f"AND {_OWN} AND c.relkind IN ('r', 'p', 'v', 'm', 'f')"
)
_FINGERPRINT = f"""
SELECT count(*), sum(hashtext(fact)) FROM (
    SELECT concat_ws(' ', nspname, relname, relispartition, attname, atttypid)
    FROM {_RELATIONS} JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    UNION ALL SELECT concat_ws(' ', objoid, objsubid, description) FROM pg_description
    WHERE classoid = 'pg_class'::regclass
    UNION ALL SELECT concat_ws(' ', enumtypid, enumlabel) FROM pg_enum
    UNION ALL SELECT oid::text FROM pg_constraint
) facts(fact)"""
# Before version 10, and in TimescaleDB, a partition is a child that adds a CHECK and no column.
_PARTITIONS = f"""
SELECT nspname, relname, pg_table_is_visible(c.oid)
FROM {_RELATIONS} JOIN pg_inherits ON inhrelid = c.oid
WHERE (relispartition OR (
    EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c' AND conislocal)
    AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
                    AND attinhcount = 0 AND NOT attisdropped)))
AND (has_table_privilege(inhparent, 'SELECT') OR NOT has_table_privilege(c.oid, 'SELECT'))"""
_SCHEMAS = f"SELECT nspname FROM pg_namespace n WHERE {_OWN} AND has_schema_privilege(oid, 'USAGE')"
# A superuser can read the server's files even in a read-only transaction. The role that it
# steps down to would not see rows under row security or on foreign servers, hence the exceptions.
_STEP_DOWN = """
SELECT set_config('search_path', (SELECT coalesce(string_agg(quote_ident(s), ','), '')
                                  FROM unnest(current_schemas(false)) s), true),
       set_config('role', rolname, true)
FROM pg_roles WHERE rolname = 'pg_read_all_data'
AND NOT EXISTS (SELECT FROM pg_class WHERE relrowsecurity OR relkind = 'f')"""
_PRIVILEGES = {
    "change tables": f"EXISTS (SELECT FROM {_RELATIONS} "
    "WHERE has_table_privilege(c.oid, 'DELETE, TRUNCATE') "
    "OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))",
    "create tables": "has_database_privilege(current_database(), 'CREATE') OR EXISTS "
    f"(SELECT FROM pg_namespace n WHERE {_OWN} AND has_schema_privilege(oid, 'CREATE'))",
    "reach the server's files": "EXISTS (SELECT FROM pg_roles "
    "WHERE rolname ~ '^pg_.*_server_' AND pg_has_role(oid, 'MEMBER'))",
}
_CAUSES = {
    r'relation "(.+)" does not exist': "no such table",
    r"column (.+) does not exist": "no such column",
    r"column reference (.+) is ambiguous": "ambiguous column name",
}


class Postgres(Backend):
    """A PostgreSQL database, where each statement gets a read-only transaction, rolled back."""

    guarded = True
    lookup = replace(
        Backend.lookup,
        notes="SELECT attname, atttypid::regtype, col_description(attrelid, attnum) "
        "FROM pg_attribute WHERE attrelid = 'table'::regclass AND attnum > 0",
    )

    def __init__(self, url: sa.URL) -> None:
        self._driver = import_extra("psycopg", "postgres")
        self.errors = (*Backend.errors, self._driver.Error)
        defaults = {"connect_timeout": str(backend.CONNECT_SECONDS), "client_encoding": "utf8"}
        engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={**defaults, **url.query}),
            poolclass=sa.NullPool,
            use_native_hstore=False,
        )
        sa.event.listen(engine, "begin", _restrict)
        super().__init__(engine, "PostgreSQL", "postgres")

    @contextmanager
    def run(self, sql: str, column_names: Names) -> Iterator[Stream]:
        with self.engine.connect() as connection:
            connection.begin()
            session: Any = connection.connection.driver_connection
            if session.info.parameter_status("is_superuser") == "on":
                session.execute(_STEP_DOWN)
            for name in _READ_AS_TEXT:
                session.adapters.register_loader(name, self._driver.types.string.TextLoader)
            with backend.stop_on_expiry(session.cancel_safe):
                if read_first_word(sql) in ("EXPLAIN", "SHOW"):
                    # A prepared statement cannot have a second one after it.
                    cursor = session.execute(sql, prepare=True)
                    yield Stream(backend.list_columns(cursor), iter(cursor))
                    return
                # Only one query can be declared as a cursor: no COPY, SET or COMMIT.
                with session.cursor("probe") as probe:
                    columns = backend.list_columns(probe.execute(sql))
                with closing(session.cursor().stream(sql)) as rows:
                    yield Stream(columns, rows)

    def read_checksum(self, table: schema.SqlTable) -> object:
        total = "sum(hashtextextended(ROW(t.*)::text, 0))"
        return self.select(f"SELECT count(*), {total} FROM {table.written} t")

    def read_fingerprint(self) -> object:
        return self.select(_FINGERPRINT)

    def read_tables(self) -> tuple[schema.SqlTable, ...]:
        schemas, found = sorted(name for (name,) in self.select(_SCHEMAS)), self.select(_PARTITIONS)
        partitions = {(space, name) for space, name, _ in found}
        partitions |= {(None, name) for _, name, is_visible in found if is_visible}
        return schema.read_schemas(self.engine, schemas, partitions)

    def describe_error(self, error: BaseException) -> str:
        found = getattr(error, "diag", None)
        if not (found and found.message_primary):
            return str(error)
        for pattern, cause in _CAUSES.items():
            if match := re.fullmatch(pattern, found.message_primary):
                return f"{cause}: " + match[1].replace('"', "")
        return ". ".join(filter(None, [found.message_primary, found.message_hint]))

    def is_refusal(self, error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) == "25006"

    def list_privileges(self) -> list[str]:
        (held,) = self.select(f"SELECT {', '.join(_PRIVILEGES.values())}")
        return [name for name, has in zip(_PRIVILEGES, held, strict=True) if has]


def _restrict(connection: sa.Connection) -> None:
    """Make this transaction read-only and timed. Nothing outlives it, which suits a pooler."""
    session: Any = connection.connection.driver_connection
    session.read_only = True
    # After this first query the transaction can no longer be made writable.
    session.execute(
        "SELECT set_config('statement_timeout', %s, true), set_config('lock_timeout', %s, true), "
        "set_config('standard_conforming_strings', 'on', true)",
        [f"{backend.compute_timeout() * 1000:.0f}", f"{backend.LOCK_WAIT_SECONDS}s"],
    )
