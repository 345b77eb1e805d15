"""The passages that say what a document is about: its abstract and its conclusion."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from research_assistant.library.index import get_id_range

_ABSTRACT = re.compile(r"^\W*(?:abstract|摘 ?要)\b", re.IGNORECASE | re.MULTILINE)
_CONCLUSION = re.compile(r"conclu|结 ?论", re.IGNORECASE)
_OPENING_PASSAGES = 3


def find_overview(connection: sqlite3.Connection, files: Iterable[int]) -> Iterator[int]:
    """The ids of abstracts (or openings) and conclusions, taken from each file in turn."""
    return filter(None, chain(*zip_longest(*(_find_in_file(connection, file) for file in files))))


def trim_to_abstract(text: str) -> str:
    """A passage less the title, authors and addresses that come before an abstract in it."""
    heading = _ABSTRACT.search(text)
    return text[heading.start() :].lstrip() if heading else text


def _find_in_file(connection: sqlite3.Connection, file: int) -> list[int]:
    query = "SELECT rowid, section FROM passages WHERE rowid BETWEEN ? AND ? AND NOT rowid & 1"
    rows = [(n, name.replace(" ", "")) for n, name in connection.execute(query, get_id_range(file))]
    abstract = [n for n, name in rows if _ABSTRACT.match(name)] or [n for n, _ in rows]
    opening = abstract[:_OPENING_PASSAGES]
    conclusion = [n for n, name in rows if _CONCLUSION.search(name) and n not in opening]
    return [*opening, *conclusion[-2:][:1]]
