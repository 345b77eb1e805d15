"""The back end for several SQLite and DuckDB files, whose tables are called `file.table`.

A query on one file runs on that file, as if it were the only one. A query on several runs in
DuckDB if all are DuckDB, and otherwise in SQLite.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from research_assistant.errors import ToolError
from research_assistant.tools.sql import duckdb, sqlite
from research_assistant.tools.sql.advice import join_names
from research_assistant.tools.sql.backend import Backend
from research_assistant.tools.sql.check import check
from research_assistant.tools.sql.duckdb import DuckDb
from research_assistant.tools.sql.joined import MOST_ATTACHED, Copy, Joined, quote_name
from research_assistant.tools.sql.mentions import Mention, find_mentions, rewrite
from research_assistant.tools.sql.schema import Lookup, Samples, SqlTable
from research_assistant.tools.sql.sqlite import Sqlite

_CATALOG = "all_columns"
_ENGINE_CATALOG = re.compile(
    r"^\s*SHOW\b|\b(pragma|sqlite_(master|schema)|information_schema|duckdb_)", re.IGNORECASE
)

Places = dict[Mention, tuple[str, int]]
"""For each table in a query, its file's alias, and how many parts of its name say so: 1 or 0."""


class Combined(Backend):
    """Several files seen as one database. One that cannot be read leaves the others usable."""

    guarded = True
    is_file = True
    lookup = Lookup(
        tables=f"SELECT DISTINCT table_name FROM {_CATALOG} WHERE table_name LIKE '%word%'",
        columns=f"SELECT * FROM {_CATALOG} WHERE table_name = 'file.table'",
    )

    def __init__(self, files: Mapping[str, Sqlite | DuckDb]) -> None:
        """`files` are by alias."""
        self.files = files
        self.problems: dict[str, str] = {}
        """Why a file could not be read when the schema last was, by the file's name."""
        self.errors = (*Sqlite.errors, *{kind for file in files.values() for kind in file.errors})
        self._known: dict[str, tuple[object, tuple[SqlTable, ...]]] = {}
        kinds = {file.dialect: file.grammar for file in files.values()}
        self._grammars = dict(sorted(kinds.items(), reverse=True))
        grammar = next(iter(self._grammars.values()), "sqlite")
        # This engine is never connected.
        super().__init__(sa.create_engine("sqlite://"), " and ".join(self._grammars), grammar)

    @property
    def preface(self) -> str:
        """A line to put before the schema, if the model has two dialects to choose from."""
        if len(self._grammars) < 2:
            return ""
        ducks = join_names(alias for alias, file in self.files.items() if isinstance(file, DuckDb))
        return f"A query only on the tables of {ducks} is DuckDB SQL. Any other is SQLite SQL.\n"

    def read_fingerprint(self) -> object:
        problems = {}
        for alias, file in self.files.items():
            try:
                self._refresh(alias)
            except self.errors as error:
                problems[file.path.name] = file.describe_error(getattr(error, "orig", error))
        self.problems = problems
        return {alias: known[0] for alias, known in self._known.copy().items()}

    def read_tables(self) -> tuple[SqlTable, ...]:
        return tuple(_qualify(t, alias) for alias in self.files for t in self._get_tables(alias))

    def read_samples(self, tables: Sequence[SqlTable]) -> Samples:
        samples: dict[str, Mapping[str, Sequence[str]]] = {}
        for alias, file in self.files.items():
            with suppress(*self.errors):
                found = file.read_samples(self._get_tables(alias))
                samples |= {f"{alias}.{written}": values for written, values in found.items()}
        return samples

    def read_checksum(self, table: SqlTable) -> object:
        alias, _, written = table.written.partition(".")
        return self.files[alias].read_checksum(replace(table, written=written))

    def find_aliases(self, sql: str) -> list[str]:
        """The files that a query reads, or all of them if it cannot be run."""
        try:
            return _list_aliases(self._locate(sql))
        except ToolError:
            return list(self.files)

    def route(self, sql: str) -> tuple[Backend, str]:
        """The back end that can run a query, and the query as that one needs it."""
        places = self._locate(sql)
        files = {alias: self.files[alias] for alias in _list_aliases(places)}
        if len(files) == 1:
            own = {m: ("main", *m.written[1:])[-2:] for m, (_, said) in places.items() if said}
            (file,) = files.values()
            return file, rewrite(sql, {mention: ".".join(parts) for mention, parts in own.items()})
        if not files and _ENGINE_CATALOG.search(sql):
            raise ToolError(
                f"There are several files. Find tables with {self.lookup.tables}, "
                f"and columns with {self.lookup.columns}."
            )
        names = {m: ".".join((alias, *m.written[said:])) for m, (alias, said) in places.items()}
        if not files and _CATALOG in sql.lower():
            return Joined({}, {_CATALOG: self._copy_catalog()}), sql
        if all(isinstance(file, DuckDb) for file in (files or self.files).values()):
            paths = {alias: file.path for alias, file in files.items()}
            return duckdb.Attached(paths), rewrite(sql, names)
        able = [a for a, f in files.items() if isinstance(f, Sqlite) and sqlite.can_attach(f.path)]
        attached, copies = {alias: files[alias].path for alias in able[:MOST_ATTACHED]}, {}
        for alias in files.keys() - attached.keys():
            self._refresh(alias)
        for mention, (alias, said) in places.items():
            if alias not in attached and (table := self._find_table(alias, mention.names[said:])):
                name = f"{alias}.{table.written}"
                copies[name] = Copy.of_table(files[alias], table, sql)
                renamed = f" AS {mention.written[-1]}" if mention.is_implied_alias else ""
                names[mention] = quote_name(name) + renamed
        return Joined(attached, copies), rewrite(sql, names)

    def _locate(self, sql: str) -> Places:
        """Find each table's file. A name may leave that out, if only one file has such a table."""
        places: Places = {}
        for mention in find_mentions(sql, self._check(sql)):
            if mention.names[1:] and mention.names[0] in self.files:
                places[mention] = mention.names[0], 1
                continue
            if not (holders := self._find_holders(mention)):
                self.read_fingerprint()
                holders = self._find_holders(mention)
            if holders[1:]:
                name = ".".join(mention.written)
                choices = join_names(f"{alias}.{name}" for alias in holders)
                raise ToolError(f"Several files have a table {name}. Say which: {choices}.")
            if holders:
                places[mention] = holders[0], 0
        return places

    def _check(self, sql: str) -> list[str]:
        """The grammars in which the query is a single read, or else `ToolError`."""
        grammars, refusals = [], []
        for grammar in self._grammars.values():
            try:
                check(sql, grammar, self.dialect, self.guarded)
                grammars.append(grammar)
            except ToolError as error:
                refusals.append(error)
        if not grammars:
            raise refusals[0]
        return grammars

    def _find_holders(self, mention: Mention) -> list[str]:
        if len(self._known) < len(self.files):
            self.read_fingerprint()
        return [alias for alias in self.files if self._find_table(alias, mention.names)]

    def _find_table(self, alias: str, names: tuple[str, ...]) -> SqlTable | None:
        wanted = ("main", *names)[-2:]
        for table in self._get_tables(alias):
            if ((table.schema or "main").lower(), table.name.lower()) == wanted:
                return table
        return None

    def _get_tables(self, alias: str) -> tuple[SqlTable, ...]:
        return self._known[alias][1] if alias in self._known else ()

    def _refresh(self, alias: str) -> None:
        file = self.files[alias]
        if (fingerprint := file.read_fingerprint()) != self._known.get(alias, [None])[0]:
            self._known[alias] = fingerprint, file.read_tables()

    def _copy_catalog(self) -> Copy:
        self.read_fingerprint()
        rows = [
            (table.written, table.comment, column.written, column.type, column.note)
            for table in self.read_tables()
            for column in table.columns
        ]
        return Copy.of_rows(("table_name", "table_comment", "column_name", "type", "comment"), rows)


def _list_aliases(places: Places) -> list[str]:
    return list(dict.fromkeys(alias for alias, _ in places.values()))


def _qualify(table: SqlTable, alias: str) -> SqlTable:
    columns = tuple(
        replace(column, references=(f"{alias}.{column.references[0]}", column.references[1]))
        if column.references
        else column
        for column in table.columns
    )
    return replace(table, written=f"{alias}.{table.written}", columns=columns, schema=alias)
