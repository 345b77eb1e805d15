"""Search by meaning: the passages' vectors, kept in the index by the digest of their text."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from research_assistant import waiting
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.events import Listener, Progress
from research_assistant.library.index import PASSAGE_BITS, REFERENCES_WEIGHT, Index, get_id_range
from research_assistant.models.embeddings import Embedder

Floats = NDArray[np.float32]

MOST_PASSAGES = 5000
"""How many of one file's passages are embedded. A longer one is mostly a table of data."""

_BATCH = 32
_TASK = "Embedding passages"
_PROBE = "A short sentence, by whose vector a model is known again."
_SAME_MODEL = 0.995
_CANDIDATES = 1000


class Vectors:
    """The vectors that one embedding model gives for the index's passages."""

    def __init__(self, index: Index, embedder: Embedder, listener: Listener) -> None:
        self._index, self._embedder, self._listener = index, embedder, listener
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        """Forget all state, for when the index file has been recreated."""
        self._id = self._generation = 0
        self._finished: set[int] = set()
        """The files whose passages all have vectors. A changed file gets a new id."""
        self._loaded: tuple[object, NDArray[np.int64], Floats] | None = None

    def refresh(self, names: Collection[str], deadline: Deadline) -> bool:
        """Embed those files' new passages. False if the deadline left some for the next call."""
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if deadline.expired:
                return False
        try:
            if (generation := self._index.read_generation()) != self._generation:
                self._forget()
                self._generation = generation
            self._id = self._id or self._register(deadline)
            self._embed(*self._find_missing(set(names)), deadline)
        except waiting.Expired:
            return False
        finally:
            self._lock.release()
        return True

    def embed_query(self, text: str) -> Floats | None:
        """A query's vector; None if the model does not know its language."""
        if not (self._id and self._embedder.understands(text)):
            return None
        return _embed_normalised(lambda: [self._embedder.embed_query(text)], Deadline.current())[0]

    def score_passages(
        self, connection: sqlite3.Connection, query: Floats, files: Collection[int] | None
    ) -> dict[int, float]:
        """The nearest passages by id, from 1 for the nearest down to 0 for an average one."""
        ids, matrix = self._load_matrix(connection)
        nearness = matrix @ query if len(ids) else np.zeros(0, np.float32)
        if files is not None:
            chosen = np.isin(ids >> PASSAGE_BITS, list(files))
            ids, nearness = ids[chosen], nearness[chosen]
        if not len(ids):
            return {}
        # Models differ in how similar they rate unrelated texts, so scale by this search's scores.
        spread = nearness.max() - nearness.mean()
        scores = (nearness - nearness.mean()) / spread if spread > 0 else np.ones(len(ids))
        scores = np.where(ids & 1, np.minimum(scores, scores * REFERENCES_WEIGHT), scores)
        best = np.argsort(-scores)[:_CANDIDATES]
        return dict(zip(ids[best].tolist(), scores[best].tolist(), strict=True))

    def prune(self) -> None:
        """Delete this model's vectors of texts that no file holds any longer."""
        with self._index.transact() as connection:
            connection.execute(
                "DELETE FROM vectors WHERE embedder = ?1 "
                "AND digest NOT IN (SELECT digest FROM embedded WHERE embedder = ?1)",
                (self._id,),
            )

    def _register(self, deadline: Deadline) -> int:
        """The model's id. A name does not tell two models apart, so a vector is compared too."""
        name = self._embedder.name
        probe = _embed_normalised(lambda: [self._embedder.embed_query(_PROBE)], deadline)[0]
        with self._index.transact() as connection:
            known = connection.execute("SELECT id, probe FROM embedders WHERE name = ?", (name,))
            for number, stored in known.fetchall():
                other = np.frombuffer(stored, np.float32)
                is_near = len(other) == len(probe) and other @ probe > _SAME_MODEL
                if is_near or np.array_equal(other, probe):
                    return int(number)
            insert = "INSERT INTO embedders(name, probe) VALUES (?, ?)"
            return connection.execute(insert, (name, probe.tobytes())).lastrowid or 0

    def _find_missing(self, names: set[str]) -> tuple[list[int], list[int]]:
        """The files that are not known to be finished, and their passages that have no vector."""
        query = (
            "SELECT rowid FROM passages WHERE rowid BETWEEN ?1 AND ?2 AND rowid NOT IN "
            "(SELECT passage FROM embedded WHERE passage BETWEEN ?1 AND ?2 AND embedder = ?3)"
        )
        with self._index.connect() as connection:
            rows = connection.execute("SELECT id, name FROM files").fetchall()
            files = [f for f, n in rows if f not in self._finished and os.fsdecode(n) in names]
            starts = (get_id_range(file)[0] for file in files)
            spans = ((start, start + 2 * MOST_PASSAGES - 1, self._id) for start in starts)
            return files, [row[0] for span in spans for row in connection.execute(query, span)]

    def _embed(self, files: list[int], passages: list[int], deadline: Deadline) -> None:
        done, total = 0, len(passages)
        progress = partial(Progress, task=_TASK, total=total, unit="passages")
        try:
            while done < total:
                self._listener(progress(done=done))
                if deadline.expired:
                    raise waiting.Expired
                self._embed_batch(passages[done : done + _BATCH], deadline)
                done = min(done + _BATCH, total)
        finally:
            if total:
                self._listener(progress(done=done, finished=True))
        self._finished.update(files)

    def _embed_batch(self, passages: Sequence[int], deadline: Deadline) -> None:
        read = "SELECT section, coalesce(original, body) FROM passages WHERE rowid = ?"
        held = "SELECT 1 FROM vectors WHERE embedder = ? AND digest = ?"
        links, new = [], {}
        with self._index.connect() as connection:
            for passage in passages:
                for section, body in connection.execute(read, (passage,)).fetchall():
                    text = body if section in body[: len(section) + 10] else f"{section}\n{body}"
                    digest = hashlib.sha256(text.encode()).digest()[:16]
                    links.append((passage, self._id, digest))
                    if not connection.execute(held, (self._id, digest)).fetchone():
                        new[digest] = text
        texts = list(new.values())
        embed = partial(self._embedder.embed_documents, texts)
        vectors = list(_embed_normalised(embed, deadline)) if new else []
        rows = [(self._id, d, vector.tobytes()) for d, vector in zip(new, vectors, strict=True)]
        with self._index.transact() as connection:
            connection.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
            connection.executemany("INSERT OR IGNORE INTO embedded VALUES (?, ?, ?)", links)

    def _load_matrix(self, connection: sqlite3.Connection) -> tuple[NDArray[np.int64], Floats]:
        count = "SELECT count(*), max(passage) FROM embedded WHERE embedder = ?"
        state, loaded = connection.execute(count, (self._id,)).fetchone(), self._loaded
        if loaded is None or loaded[0] != state:
            rows = connection.execute(
                "SELECT passage, vector FROM embedded JOIN vectors USING (embedder, digest) "
                f"JOIN files ON files.id = passage >> {PASSAGE_BITS} WHERE embedder = ?",
                (self._id,),
            ).fetchall()
            flat = np.frombuffer(b"".join(vector for _, vector in rows), np.float32)
            ids = np.array([passage for passage, _ in rows], np.int64)
            loaded = self._loaded = state, ids, flat.reshape(len(rows), -1) if rows else flat
        return loaded[1:]


def _embed_normalised(embed: Callable[[], Any], deadline: Deadline) -> Floats:
    """Run `embed` in the background until the deadline, and scale its vectors to length 1."""
    vectors = np.array(waiting.finish(waiting.start(embed, deadline), deadline), np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)
