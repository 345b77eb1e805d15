"""Storing named conversations, which are called threads."""

import difflib
import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import StoreError
from research_assistant.results import Answer, format_now
from research_assistant.store import codec
from research_assistant.store.caches import INDEX, PARSED, remove_old_caches
from research_assistant.store.database import Store
from research_assistant.store.schema import threads, turns
from research_assistant.waiting import Expired
from research_assistant.workspace import CONVERSATION_FOLDERS


def make_folder_name(name: str) -> str:
    """A thread's folder name: safe anywhere, and distinct for names that differ only in case."""
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return "-".join([*re.findall(r"\w+", name[:40]), digest])


def get_inputs_folder(home: Path, folder: str) -> Path:
    """Where a conversation keeps its copies of the files handed in."""
    return home / "inputs" / folder


@dataclass(frozen=True)
class ThreadSummary:
    """What is stored about a thread, apart from its turns."""

    name: str
    title: str
    """The name, unless the page has given it another."""
    used_at: str
    question: dict[str, Any] | None
    """The latest that the page put to it."""
    branch: dict[str, Any] | None


def list_threads(store: Store) -> list[str]:
    """The names of the stored threads, the most recently used first."""
    return [each.name for each in summarise_threads(store)]


def summarise_threads(store: Store, *conditions: sa.ColumnElement[bool]) -> list[ThreadSummary]:
    """The threads that meet the conditions, or else all but the branches; the latest first."""
    last = sa.select(sa.func.max(turns.c.id)).where(turns.c.thread_id == threads.c.id)
    joined = threads.outerjoin(turns, turns.c.id == last.correlate(threads).scalar_subquery())
    times = (sa.func.coalesce(time, "") for time in (threads.c.asked_at, turns.c.finished_at))
    used_at = sa.func.max(*times).label("used_at")
    query = sa.select(threads, used_at).select_from(joined)
    query = query.where(*conditions or [threads.c.parent_id.is_(None)])
    with store.connect() as connection:
        rows = connection.execute(query.order_by(used_at.desc(), turns.c.id.desc())).all()
    return [
        ThreadSummary(
            row.name,
            row.title or row.name,
            row.used_at,
            json.loads(row.question or "null"),
            json.loads(row.branch or "null"),
        )
        for row in rows
    ]


class Thread:
    """One conversation in the store. It is created by the first thing that is stored in it."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self.name = store, name
        self._named = threads.c.name == name
        self._row = sa.select(threads.c.id, threads.c.reset_after).where(self._named)
        self._id = sa.select(threads.c.id).where(self._named).correlate(None).scalar_subquery()
        self._lock = FileLock(store.home / "locks" / f"thread-{make_folder_name(name)}")
        self._seen_row: tuple[int, ...] | None = None
        self._seen_turn = 0

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait until no other process is taking a turn in this thread."""
        while True:
            try:
                held = self._lock.acquire(timeout=POLL_SECONDS)
                break
            except Timeout:
                if Deadline.current().expired:
                    raise Expired from None
        with held:
            yield

    def answers(self) -> list[Answer]:
        """Every turn since the last reset."""
        with self._store.connect() as connection:
            row = connection.execute(self._row).first()
            answers = self._load(connection, row.id, row.reset_after, None)[0] if row else []
        return codec.link_cells(answers)

    def catch_up(self, most: int) -> tuple[list[Answer], bool]:
        """The latest turns not yet seen, and whether the earlier ones are still valid.

        They are not if another process has reset or deleted the thread.
        """
        with self._store.connect() as connection:
            row = connection.execute(self._row).first()
            still_valid = (row and tuple(row)) == self._seen_row
            self._seen_row = row and tuple(row)
            if row is None:
                return [], still_valid
            after = self._seen_turn if still_valid else row.reset_after
            answers, self._seen_turn = self._load(connection, row.id, after, most)
        return answers, still_valid

    def append(self, answer: Answer) -> None:
        with self._store.begin() as connection:
            row = self._create(connection)
            turn = {
                "thread_id": row.id,
                "finished_at": format_now(),
                "answer": codec.encode(answer, self._store.home),
            }
            added = connection.execute(turns.insert(), turn).lastrowid
        self._seen_row, self._seen_turn = tuple(row), added

    def summarise(self) -> ThreadSummary | None:
        """Its summary, if it exists."""
        return next(iter(summarise_threads(self._store, self._named)), None)

    def rename(self, title: str) -> None:
        """Give it a title. Its name stays, as its folders and its address are made from that."""
        self._update(title=title)

    def save_question(self, question: dict[str, Any] | None) -> None:
        """Keep a question that is about to be asked, so that it outlasts the process."""
        self._update(question=json.dumps(question), asked_at=format_now())

    def list_branches(self) -> list[ThreadSummary]:
        return summarise_threads(self._store, threads.c.parent_id == self._id)

    def fork(self, name: str, about: dict[str, Any]) -> None:
        """Make a branch: an unlisted thread with copies of this one's turns and files."""
        home = self._store.home
        for folder in ("inputs", "outputs"):
            source, copy = (home / folder / make_folder_name(n) for n in (self.name, name))
            if source.is_dir():
                shutil.copytree(source, copy, True, _list_uncopied, dirs_exist_ok=True)
        with self._store.begin() as connection:
            own = connection.execute(self._row).one()
            row = {"name": name, "reset_after": 0, "parent_id": own.id, "branch": json.dumps(about)}
            added = connection.execute(threads.insert(), row).lastrowid
            copies = sa.select(sa.literal(added), turns.c.finished_at, turns.c.answer)
            copies = copies.where(turns.c.thread_id == own.id, turns.c.id > own.reset_after)
            columns = ["thread_id", "finished_at", "answer"]
            connection.execute(turns.insert().from_select(columns, copies.order_by(turns.c.id)))

    def reset(self) -> None:
        """Start again with no turns. The earlier ones stay stored until the thread is deleted."""
        last = sa.select(sa.func.coalesce(sa.func.max(turns.c.id), 0)).scalar_subquery()
        with self._store.begin() as connection:
            values = {"reset_after": last, "question": None}
            connection.execute(threads.update().where(self._named).values(values))

    def check_exists(self) -> None:
        if not self.summarise():
            names = list_threads(self._store)
            nearest = difflib.get_close_matches(self.name, names, n=5, cutoff=0)
            hint = f"The nearest are: {', '.join(nearest)}." if names else "It has none."
            raise StoreError(f"There is no thread `{self.name}` in `{self._store.home}`. {hint}")

    def delete(self) -> None:
        """Remove its turns, its files and what was cached of them, once no turn is under way."""
        home, own = self._store.home, make_folder_name(self.name)
        folders = [home / name / own for name in (*CONVERSATION_FOLDERS, PARSED, INDEX)]
        if not any(map(os.path.lexists, folders)):  # An interrupted first turn leaves only files.
            self.check_exists()
        for branch in self.list_branches():
            Thread(self._store, branch.name).delete()
        with self.lock():
            remove_old_caches(home)
            for folder in folders:
                _remove_folder(folder)
            with self._store.begin() as connection:
                connection.execute(turns.delete().where(turns.c.thread_id == self._id))
                connection.execute(threads.delete().where(self._named))
        with suppress(OSError):  # Its name has the thread's first words.
            Path(self._lock.lock_file).unlink()
        self._store.erase_deleted()

    def _create(self, connection: sa.Connection) -> Any:
        """Its row, which is added if it has none."""
        if connection.execute(self._row).first() is None:
            connection.execute(threads.insert(), {"name": self.name, "reset_after": 0})
        return connection.execute(self._row).one()

    def _update(self, **values: str) -> None:
        with self._store.begin() as connection:
            self._create(connection)
            connection.execute(threads.update().where(self._named), values)

    def _load(
        self, connection: sa.Connection, thread_id: int, after: int, most: int | None
    ) -> tuple[list[Answer], int]:
        rows = connection.execute(
            sa.select(turns.c.id, turns.c.answer)
            .where(turns.c.thread_id == thread_id, turns.c.id > after)
            .order_by(turns.c.id.desc())
            .limit(most)
        ).all()
        answers = [codec.decode(row.answer, self._store.home) for row in reversed(rows)]
        return answers, rows[0].id if rows else after


def _list_uncopied(folder: str, names: list[str]) -> list[str]:
    """A conversation's own notes, and any pipe or socket that code has left."""
    paths = (Path(folder, name) for name in names)
    return [p.name for p in paths if p.name.startswith(".") or not (p.is_file() or p.is_dir())]


def _remove_folder(folder: Path) -> None:
    """Remove a folder with all that is in it, read-only or not. No link is followed."""
    try:
        if folder.is_symlink():
            folder.unlink()
        elif folder.is_dir():
            _allow_removal(folder)
            shutil.rmtree(folder)
    except OSError as error:
        raise StoreError(
            f"Cannot delete `{error.filename or folder}`: {error.strerror}. Close any program "
            "that has it open, and delete the thread again."
        ) from None


def _allow_removal(folder: Path) -> None:
    folder.chmod(stat.S_IRWXU)
    for path in folder.iterdir():
        if stat.S_ISDIR(mode := path.lstat().st_mode):
            _allow_removal(path)
        elif os.name == "nt" and stat.S_ISREG(mode):  # Elsewhere only the folder's rights count.
            path.chmod(stat.S_IWRITE)
