"""Profiles of tables: their columns and values, for matching a question and for writing a query.

A database's table, a table file and a DataFrame all get the same profile, from their first rows.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from research_assistant.deadline import Deadline
from research_assistant.errors import DocumentError, ToolError
from research_assistant.library.cache import read_stamp
from research_assistant.tools.python.inside.host import make_frame
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.schema import SqlTable
from research_assistant.tools.tables.files import MAX_BYTES, read_table_file

_SECONDS = 1.5
_ROWS = 20_000
"""How many rows of each table are read. A value further down is just not suggested."""
_GLANCE_BYTES = 300_000
_LONGEST_VALUE = 80
_CATEGORIES = 8
_FEW_NUMBERS = 3
_YEARS = (1800, 2100)
_BULKY = re.compile(r"BLOB|BINARY|BYTEA|JSON|XML|GEO", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnProfile:
    name: Any
    """Its name as a query must write it, or as pandas has it."""
    is_number: bool = False
    is_date: bool = False
    values: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The texts and years in it: for each `plain` form, its spellings."""
    examples: tuple[Any, ...] = ()
    is_category: bool = False
    """Whether the examples are all the values that were seen, with None for a gap."""
    references: tuple[str, str] | None = None
    """The table and column that it points to."""
    is_constant: bool = False
    """Whether the whole table was read, and has one value in this column."""
    label: str = ""
    """What its file or database says that it holds."""


@dataclass(frozen=True)
class TableProfile:
    name: str
    """A database's table as a query must write it, a file's path or a variable's name."""
    columns: tuple[ColumnProfile, ...]
    loader: str = ""
    """The Python expression that gives it as a DataFrame, if it is not one already."""
    sheet: str = ""
    """Its sheet's name, if its file has several."""
    notes: Sequence[str] = ()
    """What is ambiguous about its file's reading, or its comment in a database."""


def normalise_words(text: str) -> str:
    """A text's words in lower case, each between spaces, so that `in` finds whole words."""
    words = re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", text.casefold())
    return f" {' '.join(words)} "


def profile_frame(name: str, frame: Any, loader: str = "", is_whole: bool = True) -> TableProfile:
    is_whole &= len(frame) < _ROWS
    columns = (_profile_column(n, cells, is_whole) for n, cells in frame.iloc[:_ROWS].items())
    return TableProfile(name, tuple(columns), loader)


def profile_file(name: str, path: Path, glance: bool = False) -> tuple[TableProfile, ...]:
    """A profile for each sheet; none if the file cannot be read.

    A `glance` reads only the start of a large file: enough to choose a table, but not to load it.
    """
    return _profile_file(name, path, _GLANCE_BYTES if glance else MAX_BYTES, read_stamp(path))


@lru_cache(maxsize=128)
def _profile_file(name: str, path: Path, max_bytes: int, stamp: str) -> tuple[TableProfile, ...]:
    profiles = []
    with suppress(DocumentError, ImportError):
        for table in read_table_file(path, max_bytes):
            found = profile_frame(name, table.frame, table.call.write(repr(name)), table.is_whole)
            columns = tuple(replace(c, label=table.labels.get(c.name, "")) for c in found.columns)
            profiles.append(replace(found, columns=columns, sheet=table.sheet, notes=table.notes))
    return tuple(profiles)


def profile_database(database: Database, tables: Sequence[SqlTable]) -> Iterator[TableProfile]:
    """Profile the tables in order. Values are read while time lasts, if queries can be stopped."""
    deadline = Deadline.current().within(_SECONDS)
    for table in tables:
        names = [column.written for column in table.columns if not _BULKY.search(column.type)]
        read: dict[str, ColumnProfile] = {}
        if database.is_guarded and names and not (table.is_view or deadline.expired):
            with suppress(ToolError), deadline.apply():
                sql = f"SELECT {', '.join(names)} FROM {table.written} LIMIT {_ROWS}"
                frame = make_frame(names, database.query(sql, _ROWS).rows)
                read = {column.name: column for column in profile_frame("", frame).columns}
        columns = (
            replace(
                read.get(c.written, ColumnProfile(c.written)), references=c.references, label=c.note
            )
            for c in table.columns
        )
        notes = [f"{table.written}: {table.note}"] if table.note else []
        yield TableProfile(table.written, tuple(columns), notes=tuple(notes))


def _profile_column(name: Any, column: Any, is_whole: bool) -> ColumnProfile:
    import pandas as pd

    known = column.dropna()
    try:
        distinct = known.unique().tolist()
    except TypeError:  # Cells that are lists, say.
        distinct = []
    if not distinct:
        return ColumnProfile(name)
    if pd.api.types.is_datetime64_any_dtype(known):
        years = {normalise_words(str(year)): [year] for year in known.dt.year.unique().tolist()}
        first = str(distinct[0]).removesuffix(" 00:00:00")
        return ColumnProfile(name, is_date=True, values=years, examples=(first,))
    is_number = pd.api.types.is_numeric_dtype(known) and not pd.api.types.is_bool_dtype(known)
    values: list[Any] = [
        each
        for each in distinct
        if isinstance(each, str) and 0 < len(each) <= _LONGEST_VALUE and each.isprintable()
    ]
    if is_number and all(_YEARS[0] <= n <= _YEARS[1] and n % 1 == 0 for n in distinct):
        values = list(map(int, distinct))
    is_category = len(distinct) <= min(_FEW_NUMBERS if is_number else _CATEGORIES, len(known) - 1)
    gaps = [None] if len(known) < len(column) else []
    spellings: dict[str, list[Any]] = {}
    for value in values:
        spellings.setdefault(normalise_words(str(value)), []).append(value)
    return ColumnProfile(
        name,
        is_number=is_number,
        values=spellings,
        examples=tuple(distinct + gaps if is_category else distinct[:2]),
        is_category=is_category,
        is_constant=is_whole and is_category and len(distinct + gaps) == 1,
    )
