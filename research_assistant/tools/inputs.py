"""Handing files in: copying them into a conversation's own folder, and keeping them up to date."""

import filecmp
import json
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.results import FileVersion
from research_assistant.stamps import read_stamp
from research_assistant.tools.kept import Kept, copy_file
from research_assistant.workspace import Workspace

MAX_INPUT_BYTES = 2_000_000_000

_ORIGINALS = ".originals.json"
"""For each name: the `original` that it came from, that one's `stamp`, and the kept `version`."""


def check_uploads(files: Sequence[str]) -> list[Path]:
    """The files' paths, if every one can be handed in."""
    paths = list(dict.fromkeys(Path(file).expanduser().absolute() for file in files))
    for path in paths:
        _check(path, paths)
    return paths


def copy_uploads(files: Sequence[str], inputs: Path, kept: Kept) -> list[str]:
    """Copy the files, and give their names. If one cannot be used, none is copied."""
    paths, originals = check_uploads(files), _read_originals(inputs)
    for path in paths:
        _copy(path, inputs, kept, originals)
    return [path.name for path in paths]


def refresh_uploads(inputs: Path, kept: Kept) -> dict[str, FileVersion]:
    """Copy again each file whose original has changed, and give the version of every one.

    Where the original has gone, the copy stands.
    """
    originals, versions = _read_originals(inputs), {}
    for name in Workspace(inputs).files():
        if name not in originals:  # An earlier release did not note where it came from.
            versions[name] = kept.add_version(name, inputs / name)
            continue
        path = Path(originals[name]["original"])
        if os.path.isfile(path) and str(read_stamp(path.resolve())) != originals[name]["stamp"]:  # noqa: PTH113
            _check(path, [path])
            _copy(path, inputs, kept, originals)
        versions[name] = FileVersion(**originals[name]["version"])
    return versions


def _copy(path: Path, inputs: Path, kept: Kept, originals: dict[str, Any]) -> None:
    draft, copy = inputs / ".draft", inputs / path.name
    try:
        stamp = str(now) if (now := read_stamp(path.resolve())).is_settled else ""
        inputs.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        copy_file(path, draft)
        if not (copy.exists() and filecmp.cmp(draft, copy, shallow=False)):
            draft.replace(copy)
        version = vars(kept.add_version(path.name, copy))
        originals[path.name] = {"original": str(path), "stamp": stamp, "version": version}
        draft.write_text(json.dumps(originals), encoding="utf-8")
        draft.replace(inputs / _ORIGINALS)
    except (OSError, sqlite3.Error) as error:
        raise SettingsError(f"`{path}` in `files` cannot be copied: {error}.") from None


def _read_originals(inputs: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((inputs / _ORIGINALS).read_bytes()))
    except FileNotFoundError:
        return {}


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
