"""The list of files that hold answers, such as saved results, which no later study may see."""

import os
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa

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


def list_private_files(store: Store) -> set[Path]:
    with store.connect() as connection:
        names = connection.scalars(sa.select(saved_files))
        return {(store.home / name).resolve() for name in names}
