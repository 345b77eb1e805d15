"""Which of a database's tables a question is about, by the words that they share."""

import re
from collections.abc import Sequence

from research_assistant.tools.sql.schema import SqlTable

_NO_SIGNAL = {"th", "thi", "and", "for", "ar", "wa", "ha", "all", "with", "you", "from", "number"}
_MOST_TABLES = 3


def stems(text: str) -> set[str]:
    """A text's words, roughly stemmed: enough for "countries" to meet `CountryCode`."""
    words = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])", text)
    found = {re.sub(r"(ies|es|s|ed|ing|e|y)$", "", word.lower())[:6] for word in words}
    return {stem for stem in found if len(stem) >= 2} - _NO_SIGNAL


def tables_for(question: str, tables: Sequence[SqlTable]) -> list[SqlTable]:
    """The few tables that between them have the question's words, best first."""
    words = {table: _words(table) for table in tables}
    wanted = stems(question.lower())

    def merit(table: SqlTable) -> tuple[int, int]:
        name = stems(table.name)
        return len(wanted & words[table]) + len(wanted & name), -len(name - wanted)

    chosen: list[SqlTable] = []
    while len(tables) > 1 and len(chosen) < _MOST_TABLES:
        best = max(tables, key=merit)
        if not wanted & words[best]:
            break
        chosen.append(best)
        wanted -= words[best]
    return chosen


def _words(table: SqlTable) -> set[str]:
    """A column that only points to another table leaves its words to that table."""
    own = [column.name for column in table.columns if not column.references]
    return stems(" ".join([table.name, *own]))
