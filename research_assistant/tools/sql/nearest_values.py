"""Looking words up among a database's text values, to say which column really holds them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import chain, islice

from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.tools.profiles import normalise_words, profile_database
from research_assistant.tools.sql.advice import find_mentioned
from research_assistant.tools.sql.constraints import quote_text
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.schema import Column, SqlTable
from research_assistant.waiting import Expired

_SECONDS = 1.5
_MOST_COMPARED = 20_000
_MOST_VALUES = 4
_MOST_COLUMNS = 3
_CATEGORIES = 8

Places = dict[str, list[str]]
"""For each value, the columns that hold it."""


def suggest_values(sql: str, database: Database) -> str:
    """Suggest real values for each text that a query filters on but its column does not hold."""
    sought = list(islice(_find_filters(database.split_tokens(sql)), _MOST_VALUES))
    if not (database.is_guarded and sought):
        return ""
    with suppress(SettingsError, Expired), Deadline.current().within(_SECONDS).apply():
        database.list_tables()  # The schema may not have been read yet.
    used = find_mentioned(sql, database.tables(sql))
    lacking = [(each[0], each[2]) for each in sought if _is_lacking(database, used, *each)]
    tables = list(dict.fromkeys([*used, *database.tables()]))
    places, advice = _read_values(database, tables) if lacking else {}, []
    for column, literal in lacking:
        found, text = _find_columns(used, column), literal.replace("''", "'").strip("%")
        names = {f"{table.written}.{c.written}" for table, c in found}
        own = [value for value, columns in places.items() if names.intersection(columns)]
        listed = [c for _, c in found if c.values]
        if any(f"'{literal}'" in c.values for c in listed):
            continue  # It is allowed, and no row has it.
        if near := _find_nearest(text, list(places)):
            conditions = "; ".join(_write_conditions(value, places) for value in near)
            advice.append(f"Like '{literal}': {conditions}.")
        if listed:
            advice.append(f"{column} is {listed[0].choices}.")
        elif not near and 0 < len(own) <= _CATEGORIES and not re.search(r"\d", literal):
            advice.append(f"{column} has values such as {', '.join(map(quote_text, own))}.")
    return " ".join(dict.fromkeys(advice))


def _find_filters(tokens: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the column, operator and text of each `= 'text'`, `LIKE 'text'` and `IN ('text'`."""
    for at, token in enumerate(tokens):
        if token.startswith("'") and token != "''":
            match [each.upper() for each in tokens[max(at - 3, 0) : at]]:
                case [*_, _, "=" | "==" | "LIKE" | "ILIKE" as operator]:
                    yield tokens[at - 2], operator, token[1:-1]
                case [_, "IN", "("]:
                    yield tokens[at - 3], "=", token[1:-1]


def _find_columns(tables: Sequence[SqlTable], name: str) -> list[tuple[SqlTable, Column]]:
    bare = name.strip('"`').lower()
    return [(table, c) for table in tables for c in table.columns if c.name.lower() == bare]


def _is_lacking(
    database: Database, tables: Sequence[SqlTable], column: str, operator: str, literal: str
) -> bool:
    """Whether the condition alone matches no row. If not, an empty result may well be right."""
    test = f"{operator} '{literal}' LIMIT 1"
    probes = [
        f"SELECT 1 FROM {t.written} WHERE {c.written} {test}"
        for t, c in _find_columns(tables, column)
    ]
    with suppress(ToolError), Deadline.current().within(_SECONDS).apply():
        return bool(probes) and not any(database.query(probe, 1).rows for probe in probes)
    return False


def _find_nearest(text: str, values: Sequence[str]) -> list[str]:
    """Find other spellings of the text. A date or an id with different digits does not count."""
    digits, wanted = re.findall(r"\d", text), normalise_words(text)
    values = [value for value in values if re.findall(r"\d", value) == digits]
    by_words = {normalise_words(value): value for value in values}
    if wanted in by_words:
        return [value for value in values if normalise_words(value) == wanted][:2]
    close = get_close_matches(wanted, list(by_words)[:_MOST_COMPARED], n=2, cutoff=0.85)
    return [by_words[w] for w in close or [w for w in by_words if wanted in w][:2]]


def _read_values(database: Database, tables: Sequence[SqlTable]) -> Places:
    """Each short text value with its columns, on the engines whose queries can be stopped."""
    places: Places = {}
    for table in profile_database(database, tables):
        for column in table.columns:
            for value in chain.from_iterable(column.values.values()):
                if isinstance(value, str):
                    places.setdefault(value, []).append(f"{table.name}.{column.name}")
    return places


def _write_conditions(value: str, places: Places) -> str:
    columns = places[value][:_MOST_COLUMNS]
    return " or ".join(f"{column} = {quote_text(value)}" for column in columns)
