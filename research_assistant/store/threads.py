"""Storing named conversations, which are called threads."""

import difflib
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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


def list_threads(store: Store) -> list[str]:
    """The names of the stored threads, the most recently used first."""
    latest = sa.select(sa.func.max(turns.c.id)).where(turns.c.thread_id == threads.c.id)
    with store.connect() as connection:
        query = sa.select(threads.c.name).order_by(latest.scalar_subquery().desc())
        return list(connection.scalars(query))


class Thread:
    """One conversation in the store. It is created by its first turn."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self.name = store, name
        self._named = threads.c.name == name
        self._row = sa.select(threads.c.id, threads.c.reset_after).where(self._named)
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
            if connection.execute(self._row).first() is None:
                connection.execute(threads.insert(), {"name": self.name, "reset_after": 0})
            row = connection.execute(self._row).one()
            turn = {
                "thread_id": row.id,
                "finished_at": format_now(),
                "answer": codec.encode(answer, self._store.home),
            }
            added = connection.execute(turns.insert(), turn).lastrowid
        self._seen_row, self._seen_turn = tuple(row), added

    def reset(self) -> None:
        """Start again with no turns. The earlier ones stay stored until the thread is deleted."""
        last = sa.select(sa.func.max(turns.c.id)).scalar_subquery()
        with self._store.begin() as connection:
            connection.execute(threads.update().where(self._named).values(reset_after=last))

    def check_exists(self) -> None:
        names = list_threads(self._store)
        if self.name not in names:
            nearest = difflib.get_close_matches(self.name, names, n=5, cutoff=0)
            hint = f"The nearest are: {', '.join(nearest)}." if names else "It has none."
            raise StoreError(f"There is no thread `{self.name}` in `{self._store.home}`. {hint}")

    def delete(self) -> None:
        """Remove its turns, its files and what was cached of them, once no turn is under way."""
        home, own = self._store.home, make_folder_name(self.name)
        folders = [home / name / own for name in (*CONVERSATION_FOLDERS, PARSED, INDEX)]
        if not any(map(os.path.lexists, folders)):  # An interrupted first turn leaves only files.
            self.check_exists()
        with self.lock():
            remove_old_caches(home)
            for folder in folders:
                _remove_folder(folder)
            with self._store.begin() as connection:
                thread_id = sa.select(threads.c.id).where(self._named).scalar_subquery()
                connection.execute(turns.delete().where(turns.c.thread_id == thread_id))
                connection.execute(threads.delete().where(self._named))
        with suppress(OSError):  # Its name has the thread's first words.
            Path(self._lock.lock_file).unlink()
        self._store.erase_deleted()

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
