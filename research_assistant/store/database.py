"""Opening the store: its version is checked before anything is written."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from research_assistant.errors import StoreError
from research_assistant.store.migrations import MIGRATIONS
from research_assistant.workspace import STORE_NAME, restrict_to_owner

_BUSY_SECONDS = 60


class Store:
    """The open SQLite file. Threads, and processes on one machine, can share it."""

    def __init__(self, home: Path) -> None:
        self.home, self.path = home, home / STORE_NAME
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": _BUSY_SECONDS},
            isolation_level="AUTOCOMMIT",
            pool_size=1,
        )
        # With a write-ahead log, this level survives a crash of the process and needs few fsyncs.
        sa.event.listen(self._engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous=1"))
        self._lock = threading.RLock()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        try:
            with self._lock, self._engine.connect() as connection:
                yield connection
        except sa.exc.DatabaseError as error:
            raise StoreError(
                f"The store `{self.path}` cannot be used: {error.orig}. Check the disk and the "
                "file's permissions, or choose another `home`."
            ) from None

    @contextmanager
    def begin(self) -> Iterator[sa.Connection]:
        """A write transaction. It locks at once, as SQLite may refuse to upgrade a read lock."""
        with self.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            try:
                yield connection
            except BaseException:
                connection.connection.rollback()
                raise
            connection.exec_driver_sql("COMMIT")

    def erase_deleted(self) -> None:
        """Rewrite the file and empty its log, as deleted rows stay readable in both."""
        with self.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
        if is_busy:
            raise StoreError(
                f"The deleted text is still in `{self.path}`, which another program is reading. "
                "It goes once every program has closed that file."
            )

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        if self._version() == len(MIGRATIONS):
            return
        restrict_to_owner(self.path)  # SQLite gives the log the same rights.
        with FileLock(self.home / f"{STORE_NAME}.lock"):
            version = self._version()
            with self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.begin() as connection:
                for step in MIGRATIONS[version:]:
                    for statement in step:
                        connection.exec_driver_sql(statement)
                connection.exec_driver_sql(f"PRAGMA user_version={len(MIGRATIONS)}")

    def _version(self) -> int:
        with self.connect() as connection:
            version: int = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version > len(MIGRATIONS):
            raise StoreError(
                f"`{self.path}` was written by a newer release (store version {version}; this one "
                f"reads up to {len(MIGRATIONS)}). Upgrade, or use another `home`."
            )
        return version
