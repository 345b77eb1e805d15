"""A working copy of the sample workspace."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory

from research_assistant.errors import SettingsError


def copy_sample(destination: Path) -> Path:
    """Copy the sample workspace into `destination`, and return that. Existing files are kept."""
    try:
        destination.mkdir(parents=True, exist_ok=True)
        for name, source in _walk(files("research_assistant.data") / "workspace", Path()):
            target = destination / (name.with_suffix(".db") if name.suffix == ".sql" else name)
            if not os.path.lexists(target):
                _install(source, target)
    except OSError as error:
        raise SettingsError(
            f"Cannot copy the sample workspace to `{destination}`: {error.strerror}. "
            "Choose a folder that you can write to."
        ) from error
    return destination


def _walk(folder: Traversable, prefix: Path) -> Iterator[tuple[Path, Traversable]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _walk(entry, prefix / entry.name)
        else:
            yield prefix / entry.name, entry


def _install(source: Traversable, target: Path) -> None:
    """Write a temporary file and rename it, so that an interrupt leaves no half-written file."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        if source.name.endswith(".sql"):
            with closing(sqlite3.connect(draft)) as database:
                database.executescript(source.read_text(encoding="utf-8"))
        else:
            draft.write_bytes(source.read_bytes())
        # Another process may have finished first.
        if not os.path.lexists(target):
            draft.replace(target)
