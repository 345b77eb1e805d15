"""Finding the exports that a user names: in the workspace first, and then anywhere."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from research_assistant.errors import SettingsError
from research_assistant.workspace import Workspace, parse_patterns, select_matching


@dataclass(frozen=True)
class ExportFile:
    """A file to read records from."""

    name: str
    """Its path from the workspace, or else as the user wrote or named it."""
    path: Path
    is_named: bool
    """Whether the user named this very file, and not a folder or a glob."""


def find_exports(named: object, workspace: Workspace | None) -> list[ExportFile]:
    """The files of some patterns, or of a dict from each file's name to its path."""
    if not (isinstance(named, Mapping) and named):
        return find_files(parse_patterns(named), workspace)
    files = {}
    for name, path in named.items():
        file, *others = find_files(parse_patterns([path]), workspace)
        if others:
            raise SettingsError(f"`{path}` is several files. Give each a name of its own.")
        files[file.path] = ExportFile(str(name), file.path, is_named=True)
    return list(files.values())


def find_files(patterns: Sequence[str] | None, workspace: Workspace | None) -> list[ExportFile]:
    """The files of each pattern, each once. A pattern that matches nothing is an error."""
    if not patterns:
        raise SettingsError('Name the exports to read, such as `"exports/*"`.')
    names, files = list(workspace.files()) if workspace else [], dict[Path, ExportFile]()
    for pattern in patterns:
        inside = select_matching(names, pattern, workspace.root) if workspace else []
        root = workspace.root if workspace and inside else Path()
        # Office keeps a lock file beside each workbook that is open.
        found = [n for n in inside or _search_disk(pattern) if not Path(n).name.startswith("~$")]
        if not found:
            where = "in the workspace or the current folder" if workspace else f"in `{Path.cwd()}`"
            raise SettingsError(f"No file matches `{pattern}`. A relative path starts {where}.")
        for name in found:
            path, is_named = (root / name).resolve(), Path(name).name == Path(pattern).name
            if is_named or path not in files:
                files[path] = ExportFile(name, path, is_named)
    return list(files.values())


def _search_disk(pattern: str) -> list[str]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 - Path raises on an unknown user
    exists = os.path.lexists(pattern)
    found = []
    for path in map(Path, [pattern] if exists else sorted(glob.glob(pattern, recursive=True))):  # noqa: PTH207
        below = Workspace(path.resolve()).files() if path.is_dir() else [""]
        found += [(path / name).as_posix() for name in below]
    return found
