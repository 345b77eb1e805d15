"""Reading a database's tables and columns, and describing them in few tokens."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import NullType, UserDefinedType

SAMPLE_ROWS = 20
_SAMPLE_CHARS = 24
_MOST_CATEGORIES = 4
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

    @property
    def outline(self) -> str:
        return f"{self.written}({', '.join(column.written for column in self.columns)})"


@dataclass(frozen=True, kw_only=True)
class Lookup:
    """The queries with which a model can list the tables and columns that its prompt left out."""

    tables: str
    columns: str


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
            except SQLAlchemyError as error:
                # A view of a dropped table, say, must not hide the other tables.
                if isinstance(error, _UNREADABLE) or re.search("no such|denied", str(error)):
                    continue
                raise
            tables.append(SqlTable(name, _quote_name(engine.dialect, name), columns, name in views))
    return tuple(tables)


def read_schemas(engine: sa.Engine, schemas: Sequence[str]) -> tuple[SqlTable, ...]:
    """The tables and views of several schemas, in a few queries for each."""
    tables, dialect = [], engine.dialect
    with _hide_warnings(), engine.connect() as connection:
        inspector = sa.inspect(connection)
        # With no schema given, SQLAlchemy lists all that the search path makes visible.
        for schema in [None, *(s for s in schemas if s != inspector.default_schema_name)]:
            stored = set(inspector.get_table_names(schema))
            keys = inspector.get_multi_pk_constraint(schema)
            links = inspector.get_multi_foreign_keys(schema)
            found = inspector.get_multi_columns(schema, kind=sa.engine.ObjectKind.ANY)
            for at in sorted(found):
                columns = _to_columns(dialect, found[at], keys.get(at, {}), links.get(at, []))
                written = _quote_name(dialect, at[1], schema)
                tables.append(SqlTable(at[1], written, columns, at[1] not in stored, schema))
    return tuple(sorted(tables, key=lambda table: table.is_view))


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


def describe(
    tables: Sequence[SqlTable],
    samples: Callable[[], Samples],
    max_chars: int,
    lookup: Lookup,
    plain: bool = False,
) -> str:
    """Describe the tables as fully as fits: with samples, with types, with keys, or by name alone.

    A `plain` one has no types or samples, which a small model copies into its queries.
    """
    if not tables:
        return "The database has no tables."
    typed = "\n".join(_format(table, {}, typed=True) for table in tables)
    if len(typed) <= max_chars and not plain:
        values = samples()
        for most in (_MOST_CATEGORIES, 1):
            text = "\n".join(_format(t, values.get(t.written, {}), True, most) for t in tables)
            if len(text) <= max_chars:
                return text
        return typed
    keyed = "\n".join(_format(table, {}, typed=False) for table in tables)
    outlined = "\n".join(table.outline for table in tables)
    fitting = [text for text in (keyed, outlined) if len(text) <= max_chars]
    return fitting[0] if fitting else _describe_names(tables, max_chars, lookup)


def _describe_names(tables: Sequence[SqlTable], max_chars: int, lookup: Lookup) -> str:
    columns = f"\nFor a table's columns: {lookup.columns}"
    names = [table.written for table in tables]
    if len(whole := f"Tables: {', '.join(names)}{columns}") <= max_chars:
        return whole
    rest = "{} more: " + lookup.tables + columns
    budget = max_chars - len("Tables: " + rest.format(len(names)))
    shown = []
    for name in names:
        budget -= len(name) + 2
        if budget < 0:
            break
        shown.append(name)
    return "Tables: " + ", ".join([*shown, rest.format(len(names) - len(shown))])


def _format(
    table: SqlTable, samples: Mapping[str, Sequence[str]], typed: bool, most: int = 0
) -> str:
    columns = ", ".join(
        " ".join(filter(None, [column.written, column.type if typed else "", column.role]))
        for column in table.columns
    )
    examples = "; ".join(f"{name}: {', '.join(found[:most])}" for name, found in samples.items())
    return f"{table.written}({columns})" + (f"\n  e.g. {examples}" if examples else "")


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
        is_category = len(distinct) < len(values) and len(distinct) <= _MOST_CATEGORIES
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
    text = "".join(char if char.isprintable() else " " for char in value[:_SAMPLE_CHARS])
    return "'" + text.replace("'", "''") + ("…'" if len(value) > _SAMPLE_CHARS else "'")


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
