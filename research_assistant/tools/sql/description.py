"""Describing a database's tables to a model, in few tokens."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from research_assistant.tools.sql.schema import MOST_CATEGORIES, Lookup, Samples, SqlTable


def describe(
    tables: Sequence[SqlTable],
    samples: Callable[[], Samples],
    max_chars: int,
    lookup: Lookup,
    plain: bool = False,
) -> str:
    """Describe the tables as fully as fits. Samples go first, then types, keys, notes and columns.

    A `plain` one has no types or samples, which a small model copies into its queries.
    """
    if not tables:
        return "The database has no tables."
    merged = _merge_twins(tables)
    for shown in (tables, merged):
        for text in _list_descriptions(shown, samples, max_chars, plain):
            if len(text) <= max_chars:
                return text
    return _describe_with_some_notes(merged, max_chars, lookup) or _describe_names(
        tables, max_chars, lookup
    )


def _list_descriptions(
    tables: Sequence[SqlTable], samples: Callable[[], Samples], max_chars: int, plain: bool
) -> Iterator[str]:
    typed = "\n".join(_format(table, {}, typed=True) for table in tables)
    if len(typed) <= max_chars and not plain:
        values = samples()
        for most in (MOST_CATEGORIES, 1):
            yield "\n".join(_format(t, values.get(t.written, {}), True, most) for t in tables)
        yield typed
    yield "\n".join(_format(table, {}, typed=False) for table in tables)
    yield "\n".join(table.outline + _format_notes(table.notes) for table in tables)


def _merge_twins(tables: Sequence[SqlTable]) -> list[SqlTable]:
    """Make one entry of the tables that several files or schemas have alike."""
    groups: defaultdict[object, list[SqlTable]] = defaultdict(list)
    for table in tables:
        columns = tuple(replace(column, references=None) for column in table.columns)
        groups[replace(table, written="", schema=None, columns=columns)].append(table)
    return [
        replace(twins[0], written=f"Each of {', '.join(twin.written for twin in twins)}: ")
        if twins[1:]
        else twins[0]
        for twins in groups.values()
    ]


def _describe_with_some_notes(tables: Sequence[SqlTable], max_chars: int, lookup: Lookup) -> str:
    """Every column, and the shortest notes. Empty if there is no room for the columns."""
    notes = sorted(((t.written, note) for t in tables for note in t.notes), key=lambda n: len(n[1]))
    rest = f" comments are left out. For a table's: {lookup.notes or lookup.columns}"
    room = max_chars - sum(len(table.outline) + 1 for table in tables) - len(f"{len(notes)}{rest}")
    if room < 0:
        return ""
    shown = {note for note in notes if (room := room - len(_format_notes([note[1]]))) >= 0}
    lines = [
        table.outline + _format_notes([n for n in table.notes if (table.written, n) in shown])
        for table in tables
    ]
    return "\n".join([*lines, f"{len(notes) - len(shown)}{rest}"])


def _describe_names(tables: Sequence[SqlTable], max_chars: int, lookup: Lookup) -> str:
    columns = f"\nFor a table's columns: {lookup.columns}"
    if lookup.notes and any(table.notes for table in tables):
        columns = f"\nFor a table's columns, and what they mean: {lookup.notes}"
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
    listed = {column.written for column in table.columns if column.values}
    examples = "; ".join(
        f"{name}: {', '.join(found[:most])}"
        for name, found in samples.items()
        if name not in listed
    )
    head = f"{table.written}({columns}){_format_notes(table.notes)}"
    return f"{head}\n  e.g. {examples}" if examples else head


def _format_notes(notes: Sequence[str]) -> str:
    return "".join(f"\n  -- {note}" for note in notes)
