"""Handing files in: copying them from anywhere into a conversation's own folder of inputs."""

import os
import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from research_assistant.errors import SettingsError
from research_assistant.tools.sql import sqlite

MAX_INPUT_BYTES = 2_000_000_000


def copy_uploads(files: Sequence[str], inputs: Path) -> list[str]:
    """Copy the files, and give their names. If one cannot be used, none is copied."""
    paths = list(dict.fromkeys(Path(file).expanduser().absolute() for file in files))
    for path in paths:
        _check(path, paths)
    for path in paths:
        draft = inputs / ".draft"
        try:
            inputs.mkdir(parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            if sqlite.is_database(path):
                sqlite.snapshot(path.resolve(), draft)
            else:
                shutil.copyfile(path, draft)
            draft.replace(inputs / path.name)
        except (OSError, sqlite3.Error) as error:
            raise SettingsError(f"`{path}` in `files` cannot be copied: {error}.") from None
    return [path.name for path in paths]


def _check(path: Path, paths: Sequence[Path]) -> None:
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises for a name that is too long)
        problem = "is a folder. Name the files in it, or make it the `workspace`"
    elif not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        problem = "is missing or cannot be read. Check the path"
    elif path.name.startswith("."):
        problem = "is a hidden file, which no tool may read. Copy it under another name"
    elif path.stat().st_size > MAX_INPUT_BYTES:
        problem = f"is over {MAX_INPUT_BYTES // 10**9} GB. Put it in the workspace instead"
    elif sum(other.name == path.name for other in paths) > 1:
        problem = "has the same name as another of them. Rename one"
    else:
        return
    raise SettingsError(f"`{path}` in `files` {problem}.")
