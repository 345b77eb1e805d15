"""The list of files that hold answers, such as recordings, which no later study may see."""

import os
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

from research_assistant.errors import ResearchAssistantError
from research_assistant.store.database import Store
from research_assistant.store.schema import saved_files
from research_assistant.workspace import prepare_home


def mark_private(home: Path, path: Path) -> None:
    """Add a file to the list, both as it is and relative to `home`, as either may be moved."""
    real = path.resolve()
    names = [{"path": str(real)}]
    with suppress(ValueError):  # On Windows no relative path leads to another drive.
        names.append({"path": os.path.relpath(real, home)})
    with closing(Store(prepare_home(home))) as store, store.begin() as connection:
        connection.execute(saved_files.insert().prefix_with("OR IGNORE"), names)


def mark_private_if_possible(home: Path, path: Path) -> None:
    """Add a saved result to the list. A full or read-only `home` must not keep it from the user."""
    with suppress(ResearchAssistantError, OSError):
        mark_private(home, path)


def unmark_private(store: Store, paths: Collection[Path]) -> None:
    if not paths:
        return
    with store.begin() as connection:
        names = connection.scalars(sa.select(saved_files)).all()
        gone = [name for name in names if (store.home / name).resolve() in paths]
        connection.execute(saved_files.delete().where(saved_files.c.path.in_(gone)))


def list_private_files(store: Store) -> set[Path]:
    with store.connect() as connection:
        names = connection.scalars(sa.select(saved_files))
        return {(store.home / name).resolve() for name in names}
