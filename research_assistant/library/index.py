"""The SQLite file that holds one workspace's passages. Threads and processes may share it."""

import hashlib
import json
import math
import os
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from research_assistant.deadline import Deadline
from research_assistant.library.identity import Identity
from research_assistant.library.passages import Passage
from research_assistant.library.terms import TOKENIZER, group_spellings, prepare_for_index
from research_assistant.results import Source
from research_assistant.store.caches import INDEX, get_cache_folder
from research_assistant.workspace import make_private_folder, prepare_home, restrict_to_owner

FORMAT_VERSION = 7
"""Part of the file's name. Raise it when the tables, or how text is cut into passages, change."""
FILES = f"*.v{FORMAT_VERSION}.fts"
PASSAGE_BITS = 24
"""A passage's id is its file's id followed by these bits, so a file's passages are one range.

The last bit is set for a reference list, so that ranking need not read each passage's row.
"""
REFERENCES_WEIGHT = 0.15

_LOCK_WAIT_SECONDS = 60.0
_FIRST_FETCH = 200
_TABLES = f"""
CREATE TABLE IF NOT EXISTS files(id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB UNIQUE,
    stamp TEXT, problem TEXT, note TEXT, pages INTEGER, own TEXT, identity TEXT, opening TEXT,
    fingerprints TEXT, export INTEGER);
CREATE INDEX IF NOT EXISTS by_export ON files(export);
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5(heading, section, body,
    page UNINDEXED, ocr UNINDEXED, original UNINDEXED, tokenize='{TOKENIZER}');
CREATE TABLE IF NOT EXISTS looked_up(doi TEXT PRIMARY KEY, identity TEXT);
CREATE TABLE IF NOT EXISTS embedders(id INTEGER PRIMARY KEY, name TEXT, probe BLOB);
CREATE TABLE IF NOT EXISTS vectors(embedder INTEGER, digest BLOB, vector BLOB,
    UNIQUE(embedder, digest));
CREATE TABLE IF NOT EXISTS embedded(passage INTEGER, embedder INTEGER, digest BLOB,
    PRIMARY KEY(passage, embedder)) WITHOUT ROWID;
"""
_UNKNOWN = Identity()


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One item, a file or a record of an export, as it was when it was read."""

    name: str
    stamp: str
    """Differs whenever the file has changed."""
    problem: str = ""
    """Why it could not be read."""
    note: str = ""
    """What part of it could not be read faithfully."""
    pages: int | None = None
    own: Identity = _UNKNOWN
    """What the file itself says that it is."""
    identity: Identity = _UNKNOWN
    """The same, corrected and completed from bibliographies and look-up services."""
    opening: str = ""
    fingerprints: str = ""
    """Digests, with spaces between them, of which a copy of this paper has one too."""
    passages: tuple[Passage, ...] = ()
    records: tuple["Entry", ...] = ()
    """An export's own items, which come and go with it."""
    is_title_only: bool = False
    """Whether it is a record with no abstract."""
    duplicate_of: str | None = None
    """The item that is kept in its place. It is not stored, as it depends on what is visible."""


class Index:
    """The full-text index of passages. Each call is one short transaction on its own connection."""

    def __init__(self, home: Path, root: Path) -> None:
        self._key = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self._home = home
        self.path = get_cache_folder(home, INDEX, root) / f"{self._key}.v{FORMAT_VERSION}.fts"

    def read_stamps(self) -> dict[str, str]:
        """The stamp of every stored file, by name."""
        with self.connect() as connection:
            rows = connection.execute("SELECT name, stamp FROM files WHERE export IS NULL")
            return {os.fsdecode(name): stamp for name, stamp in rows}

    def select(self, where: str = "1", *, records: bool = False) -> Iterator[Entry]:
        """The files, and perhaps records, that meet an SQL condition, without their passages."""
        columns = "stamp, problem, note, pages, opening, fingerprints"
        where = where if records else f"export IS NULL AND ({where})"
        with self.connect() as connection:
            query = f"SELECT name, own, identity, {columns} FROM files WHERE {where}"
            for name, own, identity, *rest in connection.execute(query):
                yield Entry(
                    name=os.fsdecode(name),
                    own=Identity.from_json(own),
                    identity=Identity.from_json(identity),
                    **dict(zip(columns.split(", "), rest, strict=True)),
                )

    def update(self, entries: Sequence[Entry] = (), removed: Iterable[str] = ()) -> None:
        with self.transact() as connection:
            for name in [*removed, *(entry.name for entry in entries)]:
                _delete(connection, name)
            for entry in entries:
                _insert(connection, entry)

    def set_identities(self, identities: Mapping[str, Identity]) -> None:
        """Change files' identities, and the headings by which their passages are found."""
        with self.transact() as connection:
            for name, identity in identities.items():
                for file in find_file_ids(connection, [name]):
                    change = "UPDATE files SET identity = ? WHERE id = ?"
                    connection.execute(change, (identity.to_json(), file))
                    change = "UPDATE passages SET heading = ? WHERE rowid BETWEEN ? AND ?"
                    connection.execute(change, (_make_heading(name, identity), *get_id_range(file)))

    def read_lookups(self) -> dict[str, Identity]:
        """The identities that look-up services have given, by DOI."""
        with self.connect() as connection:
            rows = connection.execute(
                "SELECT doi, json_remove(identity, '$.retracted') FROM looked_up"
            )
            return {doi: Identity.from_json(identity) for doi, identity in rows}

    def read_retracted(self) -> set[str]:
        """The DOIs that those services gave as retracted. Their "no" goes stale, so is not kept."""
        query = "SELECT doi FROM looked_up WHERE json_extract(identity, '$.retracted')"
        with self.connect() as connection:
            return {doi for (doi,) in connection.execute(query)}

    def save_lookups(self, found: Iterable[Source]) -> None:
        rows = [
            (
                paper.doi.lower(),
                json.dumps(vars(Identity.of(paper)) | {"retracted": paper.retracted}),
            )
            for paper in found
        ]
        with self.transact() as connection:
            connection.executemany("INSERT OR REPLACE INTO looked_up VALUES (?, ?)", rows)

    def read_generation(self) -> int:
        """A number that differs once the file has been deleted and made again."""
        with self.connect() as connection:
            return int(connection.execute("PRAGMA application_id").fetchone()[0])

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    @contextmanager
    def transact(self) -> Iterator[sqlite3.Connection]:
        with self.connect() as connection, connection:
            connection.execute("PRAGMA secure_delete=ON")
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        if not self.path.exists():
            make_private_folder(prepare_home(self._home) / INDEX)
            make_private_folder(self.path.parent)
        wait = min(_LOCK_WAIT_SECONDS, Deadline.current().remaining)
        with closing(sqlite3.connect(self.path, timeout=wait, isolation_level=None)) as connection:
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                restrict_to_owner(self.path)
                connection.executescript(
                    f"BEGIN IMMEDIATE; {_TABLES} PRAGMA user_version={FORMAT_VERSION}; "
                    f"PRAGMA application_id={secrets.randbits(31)}; COMMIT"
                )
                for older in range(FORMAT_VERSION):
                    self.path.with_name(f"{self._key}.v{older}.fts").unlink(missing_ok=True)
            yield connection


def holds_any(file: Path, texts: Sequence[str]) -> bool:
    """Whether an index has one of the texts. Opening it plainly would undo this process's locks."""
    query = (
        "SELECT 1 FROM passages WHERE instr(section || ' ' || coalesce(original, body), ?1) "
        "UNION ALL SELECT 1 FROM files WHERE instr(opening || own, ?1) LIMIT 1"
    )
    address = f"{file.absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, uri=True)) as connection:
        return any(connection.execute(query, (_drop_surrogates(t),)).fetchall() for t in texts)


def search_words(
    connection: sqlite3.Connection, terms: Sequence[str], files: Collection[int] | None
) -> Iterator[tuple[int, float]]:
    """The id and BM25 score of each passage that has one of the terms, best first."""
    if not terms or (files is not None and not files):
        return
    within = ""
    if files is not None:
        first, last = get_id_range(min(files))[0], get_id_range(max(files))[1]
        within = (
            f"WHERE passages.rowid BETWEEN {first} AND {last} "
            f"AND passages.rowid >> {PASSAGE_BITS} IN (SELECT value FROM json_each(:files))"
        )
    query = (
        "WITH hits AS MATERIALIZED (SELECT passages.rowid AS id, "
        "-bm25(passages, 2, 1, 1) * part.value AS score "
        f"FROM json_each(:weights) AS part CROSS JOIN passages(part.key) {within}) "
        f"SELECT id, sum(score) * iif(id & 1, {REFERENCES_WEIGHT}, 1) AS total FROM hits "
        "GROUP BY id ORDER BY total DESC, id LIMIT :limit OFFSET :offset"
    )
    weights = _weigh_terms(connection, terms)
    values = {"weights": json.dumps(weights), "files": json.dumps(list(files or ()))}
    offset, limit = 0, _FIRST_FETCH
    while True:
        rows = connection.execute(query, values | {"limit": limit, "offset": offset}).fetchall()
        yield from rows
        if len(rows) < limit:
            return
        offset, limit = offset + limit, limit * 20


def _weigh_terms(connection: sqlite3.Connection, terms: Sequence[str]) -> dict[str, float]:
    """The parts of a query, each with the factor for its score.

    BM25 favours rare terms, but a rare spelling of a common name is no rarer than the name.
    """

    def count(spellings: Sequence[str]) -> int:
        query = "SELECT count(*) FROM passages(?)"
        return int(connection.execute(query, (" OR ".join(spellings),)).fetchone()[0])

    weights: dict[str, float] = {}
    for group in (each for each in group_spellings(terms) if len(each) > 1):
        counts = {term: found for term in group if (found := count([term]))}
        if len(counts) > 1:
            total = connection.execute("SELECT count(*) FROM passages_docsize").fetchone()[0]
            rarity = _compute_idf(count(group), total)
            weights |= {term: rarity / _compute_idf(n, total) for term, n in counts.items()}
    others = " OR ".join(term for term in terms if term not in weights)
    return weights | ({others: 1.0} if others else {})


def _compute_idf(found: int, total: int) -> float:
    """The weight that FTS5's `bm25` gives to a term that is in `found` of the passages."""
    return max(math.log((total - found + 0.5) / (found + 0.5)), 1e-6)


def count_passages(connection: sqlite3.Connection, terms: Sequence[str]) -> dict[str, int]:
    """For each file, how many of its passages have one of the terms, references aside."""
    query = (
        f"SELECT name, n FROM files JOIN (SELECT rowid >> {PASSAGE_BITS} AS id, count(*) AS n "
        "FROM passages(?) WHERE NOT rowid & 1 GROUP BY 1) USING (id)"
    )
    rows = connection.execute(query, (" OR ".join(terms),)) if terms else ()
    return {os.fsdecode(name): count for name, count in rows}


def load_source(connection: sqlite3.Connection, passage: int) -> tuple[Source, str]:
    """A passage as a source, with its file's stamp."""
    name, stamp, identity, page, ocr, text = connection.execute(
        "SELECT name, stamp, identity, page, ocr, coalesce(original, body) FROM files, passages "
        "WHERE files.id = ? AND passages.rowid = ?",
        (passage >> PASSAGE_BITS, passage),
    ).fetchone()
    about = vars(Identity.from_json(identity))
    name = os.fsdecode(name)
    return Source(kind="file", locator=name, page=page, text=text, ocr=bool(ocr), **about), stamp


def find_file_ids(connection: sqlite3.Connection, names: Iterable[str]) -> list[int]:
    query = "SELECT id FROM files WHERE name = ?"
    return [file for name in names for (file,) in connection.execute(query, (os.fsencode(name),))]


def get_id_range(file: int) -> tuple[int, int]:
    """The first and last id that a file's passages can have."""
    return file << PASSAGE_BITS, ((file + 1) << PASSAGE_BITS) - 1


def _delete(connection: sqlite3.Connection, name: str) -> None:
    query = "SELECT id FROM files WHERE id = ?1 OR export = ?1"
    own = find_file_ids(connection, [name])
    for file in [item for each in own for (item,) in connection.execute(query, (each,))]:
        connection.execute("DELETE FROM files WHERE id = ?", (file,))
        connection.execute("DELETE FROM passages WHERE rowid BETWEEN ? AND ?", get_id_range(file))
        connection.execute("DELETE FROM embedded WHERE passage BETWEEN ? AND ?", get_id_range(file))


def _insert(connection: sqlite3.Connection, entry: Entry, export: int | None = None) -> None:
    texts = map(_drop_surrogates, (entry.problem, entry.note, entry.opening))
    about = entry.own.to_json(), entry.identity.to_json(), entry.fingerprints, export
    file = connection.execute(
        "INSERT INTO files(name, stamp, pages, problem, note, opening, own, identity, "
        "fingerprints, export) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (os.fsencode(entry.name), entry.stamp, entry.pages, *texts, *about),
    ).lastrowid
    assert file is not None
    for record in entry.records:
        _insert(connection, record, file)
    # A bare title is not counted twice, which would put it above the passages that say something.
    named = "" if export else entry.name
    heading = "" if entry.is_title_only else _make_heading(named, entry.identity)
    for place, passage in enumerate(entry.passages):
        rowid = file << PASSAGE_BITS | place << 1 | passage.is_references
        text = _drop_surrogates(passage.text)
        body, section = (
            prepare_for_index(text),
            prepare_for_index(_drop_surrogates(passage.section)),
        )
        original = None if body == text else text
        connection.execute(
            "INSERT INTO passages(rowid, heading, section, body, page, ocr, original) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (rowid, heading, section, body, passage.page, passage.ocr, original),
        )


def _make_heading(name: str, identity: Identity) -> str:
    """The words by which a query may name a file. They count for each of its passages."""
    year = str(identity.year or "")
    words = [identity.title, Path(name).stem, *identity.authors[:3], year]
    return prepare_for_index(_drop_surrogates(" ".join(words)))


def _drop_surrogates(text: str) -> str:
    """The text without lone surrogates, which odd file names and PDFs give and SQLite refuses."""
    return text.encode(errors="replace").decode()
