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
from research_assistant.errors import ToolError
from research_assistant.library.cache import read_stamp
from research_assistant.tools.previews import SAMPLE_BYTES, SAMPLE_ROWS, read_tables
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.schema import SqlTable

_SECONDS = 1.5
_ROWS = 20_000
"""How many rows of each table are read. A value further down is just not suggested."""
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


@dataclass(frozen=True)
class TableProfile:
    name: str
    """A database's table as a query must write it, a file's path or a variable's name."""
    columns: tuple[ColumnProfile, ...]
    loader: str = ""
    """The Python expression that gives it as a DataFrame, if it is not one already."""


def normalise_words(text: str) -> str:
    """A text's words in lower case, each between spaces, so that `in` finds whole words."""
    words = re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", text.casefold())
    return f" {' '.join(words)} "


def profile_frame(name: str, frame: Any, loader: str = "", is_whole: bool = True) -> TableProfile:
    is_whole &= len(frame) < _ROWS
    columns = (_profile_column(n, cells, is_whole) for n, cells in frame.iloc[:_ROWS].items())
    return TableProfile(name, tuple(columns), loader)


def profile_file(name: str, path: Path) -> tuple[TableProfile, ...]:
    """A profile for each sheet; none if the file cannot be read."""
    return _profile_file(name, path, read_stamp(path))


@lru_cache(maxsize=128)
def _profile_file(name: str, path: Path, stamp: str) -> tuple[TableProfile, ...]:
    tables = read_tables(name, path)
    is_small = bool(tables) and path.stat().st_size <= SAMPLE_BYTES
    return tuple(
        profile_frame(name, frame, call, is_whole=is_small and len(frame) < SAMPLE_ROWS)
        for call, frame in tables
    )


def profile_database(database: Database, tables: Sequence[SqlTable]) -> Iterator[TableProfile]:
    """Profile the tables in order. Values are read while time lasts, if queries can be stopped."""
    import pandas as pd

    deadline = Deadline.current().within(_SECONDS)
    for table in tables:
        names = [column.written for column in table.columns if not _BULKY.search(column.type)]
        read: dict[str, ColumnProfile] = {}
        if database.is_guarded and names and not (table.is_view or deadline.expired):
            with suppress(ToolError), deadline.apply():
                sql = f"SELECT {', '.join(names)} FROM {table.written} LIMIT {_ROWS}"
                frame = pd.DataFrame(list(database.query(sql, _ROWS).rows), columns=names)
                read = {column.name: column for column in profile_frame("", frame).columns}
        columns = (
            replace(read.get(c.written, ColumnProfile(c.written)), references=c.references)
            for c in table.columns
        )
        yield TableProfile(table.written, tuple(columns))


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
