"""Which tables a question is about, by the words that they share."""

import re

_TABLE = re.compile(r"^(\S[^\n(]*)\((.*)\)$", re.MULTILINE)
_ROLE = re.compile(r" (?:PRIMARY KEY|REFERENCES [^(]*\([^)]*\))")
_NO_SIGNAL = {"th", "thi", "and", "for", "ar", "wa", "ha", "all", "with", "you", "from", "number"}
_MOST_TABLES = 3


def stems(text: str) -> set[str]:
    """Rough ones: enough for "countries" to meet `CountryCode`."""
    words = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])", _ROLE.sub("", text))
    found = {re.sub(r"(ies|es|s|ed|ing|e|y)$", "", word.lower())[:6] for word in words}
    return {stem for stem in found if len(stem) >= 2} - _NO_SIGNAL


def tables_for(question: str, schema: str) -> list[str]:
    """The lines of the few tables that between them have the question's words, best first."""
    lines = list(_TABLE.finditer(schema))
    wanted = stems(question.lower())
    chosen: list[str] = []
    while len(lines) > 1 and len(chosen) < _MOST_TABLES:
        best = max(lines, key=lambda line: _merit(line, wanted))
        if not (shared := wanted & _words(best)):
            break
        chosen.append(f"{best[1]}({_ROLE.sub('', best[2])})")
        wanted -= shared
    return chosen


def _words(line: re.Match[str]) -> set[str]:
    """A column that only points to another table leaves its words to that table."""
    own = [column for column in line[2].split(", ") if " REFERENCES " not in column]
    return stems(" ".join([line[1], *own]))


def _merit(line: re.Match[str], wanted: set[str]) -> tuple[int, int]:
    name = stems(line[1])
    return len(wanted & _words(line)) + len(wanted & name), -len(name - wanted)
