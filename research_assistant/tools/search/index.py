"""The FTS5 file that holds one workspace's passages. Threads and processes may share it."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from research_assistant.deadline import Deadline
from research_assistant.documents import Page
from research_assistant.results import Source
from research_assistant.tools.search.words import TOKENIZER, indexable
from research_assistant.workspace import prepare_home

FORMAT_VERSION = 2
"""Part of the file's name. Raise it when the tables, or how text is read or cut, change."""

_LOCK_WAIT_SECONDS = 60.0
_FIRST_FETCH = 100
# A passage's rowid is its file's id followed by these bits, so a file's passages are one range.
_PASSAGE_BITS = 24
_TABLES = f"""
CREATE TABLE IF NOT EXISTS files(
    id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT, title TEXT, problem TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(
    heading, body, page UNINDEXED, original UNINDEXED, tokenize='{TOKENIZER}');
"""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One file, as it was when it was read."""

    name: str
    stamp: str
    """Differs whenever the file has changed."""
    title: str = ""
    passages: tuple[Page, ...] = ()
    problem: str = ""
    """Why it could not be read."""


class Index:
    """The full-text index of passages. Each call is one short transaction on its own connection."""

    def __init__(self, home: Path, root: Path) -> None:
        key = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._home = home
        self.path = home / "index" / f"{key}.v{FORMAT_VERSION}.fts"

    def stamps(self) -> dict[str, str]:
        """The stamp of every stored file, by name."""
        with self._connect() as connection:
            rows = connection.execute("SELECT name, stamp FROM files")
            return {os.fsdecode(name): stamp for name, stamp in rows}

    def problems(self) -> dict[str, str]:
        """Why each unreadable file is so, by name."""
        with self._connect() as connection:
            rows = connection.execute("SELECT name, problem FROM files WHERE problem != ''")
            return {os.fsdecode(name): problem for name, problem in rows}

    def update(self, entries: Sequence[Entry] = (), removed: Iterable[str] = ()) -> None:
        with self._connect() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            for name in [*removed, *(entry.name for entry in entries)]:
                _delete(connection, name)
            for entry in entries:
                _insert(connection, entry)

    def ranked(self, terms: Sequence[str]) -> Iterator[tuple[Source, str]]:
        """The best passage of each matching file, best first, with the file's stamp."""
        seen, limit = set(), _FIRST_FETCH
        with self._connect() as connection:
            connection.execute("BEGIN")
            while True:
                rows = connection.execute(
                    "SELECT rowid FROM passages(?) ORDER BY bm25(passages, 2, 1), rowid LIMIT ?",
                    (" OR ".join(terms), limit),
                ).fetchall()
                for (rowid,) in rows:
                    if rowid >> _PASSAGE_BITS not in seen:
                        seen.add(rowid >> _PASSAGE_BITS)
                        yield _passage(connection, rowid)
                if len(rows) < limit:
                    return
                limit *= 20

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        if not self.path.parent.exists():
            prepare_home(self._home)
            self.path.parent.mkdir(exist_ok=True)
        wait = min(_LOCK_WAIT_SECONDS, Deadline.current().remaining)
        with closing(sqlite3.connect(self.path, timeout=wait, isolation_level=None)) as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {_TABLES} PRAGMA user_version={FORMAT_VERSION}; COMMIT"
                )
            yield connection


def _delete(connection: sqlite3.Connection, name: str) -> None:
    rows = connection.execute("SELECT id FROM files WHERE name = ?", (os.fsencode(name),))
    for (file,) in rows.fetchall():
        connection.execute("DELETE FROM files WHERE id = ?", (file,))
        connection.execute(
            "DELETE FROM passages WHERE rowid >= ? AND rowid < ?",
            (file << _PASSAGE_BITS, (file + 1) << _PASSAGE_BITS),
        )


def _insert(connection: sqlite3.Connection, entry: Entry) -> None:
    file = connection.execute(
        "INSERT INTO files(name, stamp, title, problem) VALUES (?, ?, ?, ?)",
        (os.fsencode(entry.name), entry.stamp, _storable(entry.title), _storable(entry.problem)),
    ).lastrowid
    assert file is not None
    heading = indexable(_storable(f"{entry.title} {Path(entry.name).stem}"))
    for rowid, passage in enumerate(entry.passages, file << _PASSAGE_BITS):
        text = _storable(passage.text)
        body = indexable(text)
        connection.execute(
            "INSERT INTO passages(rowid, heading, body, page, original) VALUES (?, ?, ?, ?, ?)",
            (rowid, heading, body, passage.number, None if body == text else text),
        )


def _passage(connection: sqlite3.Connection, rowid: int) -> tuple[Source, str]:
    name, stamp, title, page, text = connection.execute(
        "SELECT name, stamp, title, page, coalesce(original, body) FROM files, passages "
        "WHERE files.id = ? AND passages.rowid = ?",
        (rowid >> _PASSAGE_BITS, rowid),
    ).fetchone()
    return Source(kind="file", locator=os.fsdecode(name), page=page, title=title, text=text), stamp


def _storable(text: str) -> str:
    """The text without lone surrogates, which odd file names and PDFs give and SQLite refuses."""
    return text.encode(errors="replace").decode()
