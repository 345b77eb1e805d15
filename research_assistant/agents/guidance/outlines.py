"""What the model is told of the tables: those that a question needs, and their columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from research_assistant.agents.guidance.matching import Match
from research_assistant.tools.profiles import ColumnProfile

_MOST_TABLES, _MOST_COLUMNS, _ROOM_FOR_COLUMNS = 4, 30, 20
_VALUE_CHARS, _LABEL_CHARS = 40, 400


def choose_tables(matches: Sequence[Match]) -> list[Match]:
    """The few tables that between them have the question's words, and some that are linked."""
    chosen: list[Match] = []
    covered: dict[str, float] = {}

    def gain(match: Match) -> tuple[float, int]:
        new = {word: n - covered.get(word, 0) for word, n in match.words.items()}
        named = sum(n for word, n in match.named.items() if new[word] > 0)
        return sum(n for n in new.values() if n > 0) + named, -len(match.table.name)

    while matches and len(chosen) < _MOST_TABLES and gain(best := max(matches, key=gain))[0] > 0:
        chosen.append(best)
        covered |= {word: max(n, covered.get(word, 0)) for word, n in best.words.items()}
    chosen += [m for m in matches if m not in chosen and any(_is_twin(m, c) for c in chosen)]
    names = {match.table.name for match in chosen}
    links = [m for m in matches if m not in chosen and len(_list_references(m) & names) > 1]
    chosen += links[:2]
    for known in chosen:
        for match in (m for m in matches if m not in chosen):
            is_linked = known.table.name in _list_references(
                match
            ) or match.table.name in _list_references(known)
            columns = sum(len(each.table.columns) for each in [*chosen, match])
            if is_linked and columns <= _ROOM_FOR_COLUMNS:
                chosen.append(match)
    pairings = [m for m in chosen if all(column.references for column in m.table.columns)]
    paired = {name for match in pairings for name in _list_references(match)}
    chosen += [match for match in matches if match not in chosen and match.table.name in paired]
    return chosen or list(matches[:_MOST_TABLES])


def _is_twin(match: Match, other: Match) -> bool:
    """Whether it is another file's table of that name, which fits the question just as well."""
    names = {each.table.name.rpartition(".")[2] for each in (match, other)}
    return len(names) == 1 and match.words.keys() >= other.words.keys()


def _list_references(match: Match) -> set[str]:
    return {column.references[0] for column in match.table.columns if column.references}


def convert_to_frame(match: Match) -> Match:
    """A database's table, with its columns' names as a DataFrame has them."""
    columns = tuple(replace(c, name=c.name.strip('"`')) for c in match.table.columns)
    values = {name.strip('"`'): found for name, found in match.values.items()}
    return replace(match, table=replace(match.table, columns=columns), values=values)


def write_outline(match: Match, write_name: Callable[[Any], str]) -> str:
    """A list of a table's columns."""
    kept, others = _choose_columns(match, write_name)
    lines = [
        f"- {write_name(column.name)}"
        + (f" ({label})" if (label := _write_label(column)) else "")
        + (" = {}.{}".format(*column.references) if column.references else "")
        + (f": {contents}" if (contents := _write_contents(column, match, 1)) else "")
        for column in kept
    ]
    return "\n".join([*lines, f"- and {others}"] if others else lines)


def write_definition(name: str, match: Match, write_name: Callable[[Any], str]) -> str:
    """A table as the SQL statement that would create it."""
    kept, others = _choose_columns(match, write_name)
    lines = [f"CREATE TABLE {write_name(name)} ("]
    for column in kept:
        kind = "DATE" if column.is_date else "NUMERIC" if column.is_number else "TEXT"
        line = f"  {write_name(column.name)}{f' {kind}' if column.examples else ''}"
        line += " REFERENCES {}({})".format(*column.references) if column.references else ""
        contents = ": ".join(
            filter(None, [_write_label(column), _write_contents(column, match, 2)])
        )
        lines.append(f"{line}, -- {contents}" if contents else f"{line},")
    return "\n".join([*lines, f"  {others}\n);" if others else ");"])


def _choose_columns(
    match: Match, write_name: Callable[[Any], str]
) -> tuple[list[ColumnProfile], str]:
    """The columns to describe, and the other ones' names.

    One with a single value is left out, as the model would only filter on it.
    """
    columns = [c for c in match.table.columns if not c.is_constant or c.name in match.columns]
    kept = sorted(columns, key=lambda column: column.name not in match.columns)[:_MOST_COLUMNS]
    others = ", ".join(write_name(column.name) for column in columns if column not in kept)
    return [column for column in columns if column in kept], others[:600]


def _write_label(column: ColumnProfile) -> str:
    label = " ".join(column.label.split())
    return label if len(label) <= _LABEL_CHARS else f"{label[:_LABEL_CHARS]}…"


def _write_contents(column: ColumnProfile, match: Match, count: int) -> str:
    """A category's values, or those that the question names, or else some examples."""
    if column.references or not column.examples:
        return ""
    if column.is_category:
        return " or ".join(map(_write_value, column.examples))
    if column.is_date:
        return f"{column.examples[0]}, …"
    named = ", ".join(map(repr, match.values.get(column.name, ())))
    return f"{named or ', '.join(map(_write_value, column.examples[:count]))}, …"


def _write_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.5g}"
    if not isinstance(value, str):
        return "NULL" if value is None else str(value)
    return repr(value if len(value) <= _VALUE_CHARS else f"{value[:_VALUE_CHARS]}…")
