"""Reading a database's tables and columns, with their comments and some of their values."""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import NullType, UserDefinedType

from research_assistant.tools.sql.constraints import find_allowed_values, quote_text

SAMPLE_ROWS = 20
MOST_CATEGORIES = 4
_SAMPLE_CHARS = 24
_MOST_LISTED = 40
_UNREADABLE = (sa.exc.NoSuchTableError, sa.exc.UnreflectableTableError)


@dataclass(frozen=True)
class Column:
    """A column of a database table."""

    name: str
    written: str
    """The name as a query must write it."""
    type: str
    primary: bool = False
    """Whether it is the primary key by itself."""
    references: tuple[str, str] | None = None
    """The table and column that it points to as a foreign key, as a query must write them."""
    comment: str = ""
    values: tuple[str, ...] = ()
    """All that its enum type or a CHECK constraint allows, as SQL literals."""
    is_caseless: bool = False
    """Whether SQLite compares it with COLLATE NOCASE."""

    @property
    def choices(self) -> str:
        """Its allowed values in words; empty if it has no list of them."""
        left = len(self.values) - _MOST_LISTED
        listed = ", ".join(self.values[:_MOST_LISTED]) + (f" and {left} more" if left > 0 else "")
        return listed and _make_printable(f"one of {listed}")

    @property
    def note(self) -> str:
        """Its comment and its allowed values, on one line."""
        return "; ".join(filter(None, [_join_lines(self.comment), self.choices]))

    @property
    def role(self) -> str:
        """Its part in the primary key or a foreign key, in SQL's words."""
        if self.references:
            return "REFERENCES {}({})".format(*self.references)
        return "PRIMARY KEY" if self.primary else ""


@dataclass(frozen=True)
class SqlTable:
    """A table or view of the database."""

    name: str
    written: str
    columns: tuple[Column, ...]
    is_view: bool
    schema: str | None = None
    """Its schema, if a query has to name that."""
    comment: str = ""
    is_partition: bool = False
    """Whether it is a part of another table, whose queries read its rows too."""

    @property
    def note(self) -> str:
        """Its comment, on one line."""
        return _join_lines(self.comment)

    @property
    def notes(self) -> list[str]:
        """Its own note, and those of its columns."""
        own = [f"{column.written}: {note}" for column in self.columns if (note := column.note)]
        return [self.note, *own] if self.note else own

    @property
    def outline(self) -> str:
        return f"{self.written}({', '.join(column.written for column in self.columns)})"


@dataclass(frozen=True, kw_only=True)
class Lookup:
    """The queries with which a model can list the tables and columns that its prompt left out."""

    tables: str
    columns: str
    notes: str = ""
    """The one for a table's columns with their comments, if `columns` leaves those out."""


Samples = Mapping[str, Mapping[str, Sequence[str]]]
"""Text values as SQL literals, by table and column."""


def read_tables(engine: sa.Engine) -> tuple[SqlTable, ...]:
    """Every table and view that can be queried."""
    tables = []
    with _hide_warnings(), engine.connect() as connection:
        inspector = sa.inspect(connection)
        views = inspector.get_view_names()
        for name in [*inspector.get_table_names(), *views]:
            try:
                columns = _to_columns(
                    engine.dialect,
                    inspector.get_columns(name),
                    inspector.get_pk_constraint(name),
                    inspector.get_foreign_keys(name),
                )
                comment, checks = _read_notes(inspector, name)
            except SQLAlchemyError as error:
                # A view of a dropped table, say, must not hide the other tables.
                if isinstance(error, _UNREADABLE) or re.search("no such|denied", str(error)):
                    continue
                raise
            written = _quote_name(engine.dialect, name)
            table = SqlTable(name, written, columns, name in views, comment=comment)
            tables.append(apply_checks(table, checks, engine.dialect.name))
    return tuple(tables)


def read_schemas(
    engine: sa.Engine, schemas: Sequence[str], partitions: Collection[tuple[str | None, str]]
) -> tuple[SqlTable, ...]:
    """The tables and views of several of PostgreSQL's schemas, in a few queries for each."""
    tables, dialect, kind = [], engine.dialect, sa.engine.ObjectKind.ANY
    with _hide_warnings(), engine.connect() as connection:
        inspector = sa.inspect(connection)
        # With no schema given, SQLAlchemy lists all that the search path makes visible.
        for schema in [None, *(s for s in schemas if s != inspector.default_schema_name)]:
            stored = set(inspector.get_table_names(schema))
            keys = inspector.get_multi_pk_constraint(schema)
            links = inspector.get_multi_foreign_keys(schema)
            checks = inspector.get_multi_check_constraints(schema)
            comments = inspector.get_multi_table_comment(schema, kind=kind)
            found = inspector.get_multi_columns(schema, kind=kind)
            for at in sorted(found):
                # A foreign key to a partitioned table is repeated for each partition.
                own = [k for k in links.get(at, []) if _get_target(k) not in partitions]
                table = SqlTable(
                    name=at[1],
                    written=_quote_name(dialect, at[1], schema),
                    columns=_to_columns(dialect, found[at], keys.get(at, {}), own),
                    is_view=at[1] not in stored,
                    schema=schema,
                    comment=(comments[at]["text"] or "") if at in comments else "",
                    is_partition=at in partitions,
                )
                conditions = [] if table.is_partition else checks.get(at, [])
                tables.append(apply_checks(table, (c["sqltext"] for c in conditions), "postgres"))
    return tuple(sorted(tables, key=lambda table: table.is_view))


def apply_checks(table: SqlTable, checks: Iterable[str], grammar: str) -> SqlTable:
    """The table, with the values that these CHECK conditions allow in its columns."""
    allowed = find_allowed_values(checks, grammar)
    columns = (replace(c, values=allowed.get(c.name.lower()) or c.values) for c in table.columns)
    return replace(table, columns=tuple(columns))


def read_samples(engine: sa.Engine, tables: Sequence[SqlTable]) -> Samples:
    """A few values of each column. Views are left out, as one row may cost a whole scan."""
    stored = [table for table in tables if not table.is_view and not table.schema]
    # Left to reflect for itself, SQLDatabase drops untyped columns and fails on odd dates.
    metadata = sa.MetaData()
    for table in stored:
        columns = [sa.Column(column.name, _Sample()) for column in table.columns]
        sa.Table(table.name, metadata, *columns)
    with _hide_warnings():
        describer = _import_describer()(
            engine,
            metadata=metadata,
            sample_rows_in_table_info=SAMPLE_ROWS,
            lazy_table_reflection=True,
        )
        return {table.written: _read_sample(describer, table) for table in stored}


def _read_notes(inspector: sa.Inspector, name: str) -> tuple[str, list[str]]:
    """A table's comment and CHECK conditions. SQLite has both in its CREATE text."""
    comment, checks = "", []
    if inspector.dialect.supports_comments:
        with suppress(NotImplementedError):
            comment = inspector.get_table_comment(name)["text"] or ""
        with suppress(NotImplementedError):
            checks = [check["sqltext"] for check in inspector.get_check_constraints(name)]
    return comment, checks


def _get_target(link: Any) -> tuple[str | None, str]:
    return link["referred_schema"], link["referred_table"]


def _list_values(kind: Any) -> tuple[str, ...]:
    """The values of an enum type, or of a PostgreSQL array or domain that is built on a list."""
    if (condition := getattr(kind, "check", None)) is not None:
        return find_allowed_values([str(condition)], "postgres").get("value", ())
    if inner := getattr(kind, "item_type", None) or getattr(kind, "data_type", None):
        return _list_values(inner)
    return tuple(map(quote_text, getattr(kind, "enums", ())))


def _to_columns(dialect: sa.Dialect, columns: Any, primary: Any, links: Any) -> tuple[Column, ...]:
    key = primary.get("constrained_columns", [])
    references = {}
    for link in links:
        target = _quote_name(dialect, link["referred_table"], link["referred_schema"])
        for own, other in zip(link["constrained_columns"], link["referred_columns"], strict=False):
            references[own] = target, _quote_name(dialect, other)
    return tuple(
        Column(
            found["name"],
            _quote_name(dialect, found["name"]),
            "" if isinstance(found["type"], NullType) else type(found["type"]).__name__,
            key == [found["name"]],
            references.get(found["name"]),
            found.get("comment") or "",
            _list_values(found["type"]),
        )
        for found in columns
    )


def _quote_name(dialect: sa.Dialect, name: str, schema: str | None = None) -> str:
    if schema:
        return f"{_quote_name(dialect, schema)}.{_quote_name(dialect, name)}"
    preparer = dialect.identifier_preparer
    # SQLAlchemy quotes every name with a capital in it, which SQLite and MySQL do not need.
    plain = name.isidentifier() and name.lower() not in preparer.reserved_words
    if plain and (name == name.lower() or dialect.name in ("sqlite", "mysql")):
        return name
    # It also doubles % for drivers that take parameters; the model's queries have none.
    quoted = preparer.quote_identifier(name)
    return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted


def _read_sample(describer: Any, table: SqlTable) -> dict[str, list[str]]:
    try:
        description = describer.get_table_info([table.name])
    except (SQLAlchemyError, ValueError):
        return {}
    header = "\t".join(column.name for column in table.columns)
    body = description.partition(f" table:\n{header}\n")[2].removesuffix("\n*/")
    return pick_examples(table, [line.split("\t") for line in body.split("\n")])


def pick_examples(table: SqlTable, rows: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """From rows of literals: all the values of a column that has few, and one of any other."""
    samples = {}
    for column, cells in zip(table.columns, zip(*rows, strict=True), strict=False):
        values = list(filter(None, cells))
        distinct = list(dict.fromkeys(values))
        is_category = len(distinct) < len(values) and len(distinct) <= MOST_CATEGORIES
        if distinct:
            samples[column.written] = distinct if is_category else distinct[:1]
    return samples


class _Sample(UserDefinedType[str]):
    """A column type that reads text as a short one-line literal, and drops numbers."""

    cache_ok = True

    def get_col_spec(self, **kw: Any) -> str:
        return "TEXT"

    def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[Any], str]:
        return format_literal


def format_literal(value: object) -> str:
    """A text as a short SQL literal on one line; empty for any other value."""
    if not isinstance(value, str):
        return ""
    ellipsis = "…" if len(value) > _SAMPLE_CHARS else ""
    return quote_text(_make_printable(value[:_SAMPLE_CHARS]) + ellipsis)


def _make_printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def _join_lines(text: str) -> str:
    return " ".join(_make_printable(text).split())


@cache
def _import_describer() -> Any:
    with warnings.catch_warnings(action="ignore"):  # It announces its retirement on import.
        from langchain_community.utilities.sql_database import SQLDatabase
    return SQLDatabase


@contextmanager
def _hide_warnings() -> Iterator[None]:
    """Hide SQLAlchemy's warnings on odd schemas, without a lock, which a hung server would hold."""
    rule: Any = ("ignore", None, sa.exc.SAWarning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, rule)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(rule)
