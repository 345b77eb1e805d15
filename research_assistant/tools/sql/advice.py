"""Advice that helps a small model mend a query, made from the engine's error."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import pairwise

from research_assistant.tools.sql.backend import Backend
from research_assistant.tools.sql.check import split_tokens
from research_assistant.tools.sql.schema import Lookup, SqlTable

_LIST_CHARS = 600
_MORE = " more names"
_KNOWN_WORDING = ("SQLite", "PostgreSQL", "MySQL", "MariaDB")
_ABOUT_ENUM = re.compile(r"\benum\b|operator does not exist|convert string", re.IGNORECASE)


def advise(
    complaint: str,
    sql: str,
    used: Sequence[SqlTable],
    tables: Sequence[SqlTable],
    backend: Backend,
    lookup: Lookup,
) -> str:
    """Return the engine's complaint, followed by the real names that the query may have meant."""
    (cause, _, name), dialect = complaint.partition(": "), backend.dialect
    if cause == "no such table":
        advice = _advise_on_table(name.rpartition(".")[2], tables)
    elif cause == "no such column":
        advice = _advise_on_column(name, split_tokens(sql, backend.grammar), used, tables)
    elif cause == "ambiguous column name":
        choices = [f"{table.written}.{name}" for table in _find_holders(name, used)]
        advice = f"Put its table or alias first, as in {' or '.join(choices) or f'table.{name}'}."
    elif cause == "no such function":
        advice = f"Use {dialect}'s own functions, or select the values and calculate in Python."
    elif cause.startswith("misuse of aggregate"):
        advice = "Put a condition on an aggregate in HAVING, or in a subquery."
    elif cause.startswith("user-defined aggregate"):
        return "A statistic was given a value that is no number. Leave such rows out with WHERE."
    elif _ABOUT_ENUM.search(complaint) and (choices := _list_choices(sql, used)):
        advice = " ".join(choices)
    elif "one statement at a time" in complaint:
        return "Send one SQL statement in each call."
    elif "syntax error" in complaint or cause in ("incomplete input", "unrecognized token"):
        advice = f"Send one {dialect} SELECT statement. Tables: {_outline_tables(used or tables)}."
    else:
        advice = "" if dialect in _KNOWN_WORDING else f"Tables: {_outline_tables(used or tables)}."
    if _MORE in advice:
        advice += f" Find tables with {lookup.tables}, and columns with {lookup.columns}."
    return f"{complaint.rstrip('.')}. {advice}".strip()


def _advise_on_table(name: str, tables: Sequence[SqlTable]) -> str:
    if not tables:
        return "The database has no tables."
    near = _find_nearest(name, {table.name: table.outline for table in reversed(tables)})
    return f"{_suggest(near)}Tables: {join_names(table.written for table in tables)}."


def _advise_on_column(
    written: str, tokens: list[str], used: Sequence[SqlTable], tables: Sequence[SqlTable]
) -> str:
    name = written.rpartition(".")[2]
    holders = _find_holders(name, used)
    spelt = [c.written for t in holders for c in t.columns if c.name.lower() == name.lower()]
    if spelt and spelt[0].startswith('"') and spelt[0] not in tokens:
        advice = f"Write it with its quotes: {spelt[0]}. "
    elif holders:
        advice = f"{name} is in {holders[0].written}: put that table in FROM and use its alias. "
    elif holders := _find_holders(name, tables):
        advice = f"{name} is in {join_names(t.written for t in holders)}: select from or JOIN it. "
    else:
        columns = {c.name: c.written for table in used or tables for c in table.columns}
        near = _find_nearest(name, columns)
        advice = _suggest(near)
        is_compared = any(a.endswith(("=", "LIKE")) and b == name for a, b in pairwise(tokens))
        if not near and (is_compared or f'"{name}"' in tokens):
            advice = f"If it is a text value, write '{name}'. "
    relevant = list(dict.fromkeys([*used, *holders])) or tables
    return f"{advice}Columns: {_outline_tables(relevant)}."


def find_mentioned(sql: str, tables: Sequence[SqlTable]) -> list[SqlTable]:
    """Find the tables that the SQL names. Tokens would split a name that lacks its quotes."""
    return [table for table in tables if _has_word(sql, table.name)]


def _has_word(sql: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", sql, re.IGNORECASE) is not None


def _list_choices(sql: str, used: Sequence[SqlTable]) -> list[str]:
    columns = (c for table in used for c in table.columns if c.values and _has_word(sql, c.name))
    return list(dict.fromkeys(f"{column.written} is {column.choices}." for column in columns))


def _find_holders(column: str, tables: Sequence[SqlTable]) -> list[SqlTable]:
    return [t for t in tables if any(c.name.lower() == column.lower() for c in t.columns)]


def _find_nearest(name: str, shown_by_name: dict[str, str]) -> list[str]:
    shown = {real.lower(): text for real, text in shown_by_name.items()}
    near = get_close_matches(name.lower(), shown, n=2)
    near = near or [real for real in shown if len(name) > 1 and name.lower() in real][:2]
    return [shown[real] for real in near]


def _suggest(near: Sequence[str]) -> str:
    return f"Did you mean {join_names(near, ' or ')}? " if near else ""


def _outline_tables(tables: Sequence[SqlTable]) -> str:
    return join_names((table.outline for table in tables), "; ")


def join_names(items: Iterable[str], separator: str = ", ") -> str:
    """Join as many names as a message has room for, and count the rest."""
    text = separator.join(items)
    if len(text) <= _LIST_CHARS:
        return text
    shown = text[:_LIST_CHARS].rpartition(", ")[0]
    left = text[len(shown) :].count(", ")
    return f"{shown} and about {left}{_MORE}"
