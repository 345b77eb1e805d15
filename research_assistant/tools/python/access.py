"""The paths that a kernel may read and write."""

import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from research_assistant.workspace import Workspace

# Not all of /usr or of a Python prefix: projects live in /usr/src, and beside `pyvenv.cfg`.
_SYSTEM = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/bin /usr/local/lib
    /usr/share/fonts /usr/local/share/fonts /usr/share/fontconfig /usr/share/zoneinfo
    /usr/share/matplotlib /var/cache/fontconfig /etc/alternatives /etc/fonts /etc/ld.so.cache
    /etc/localtime /etc/mime.types /sys/devices/system/cpu /nix/store
"""
_IN_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg", "share/zoneinfo")


@dataclass(frozen=True, kw_only=True)
class WorkspaceView:
    """A workspace at one moment, in the forms that links, mounts and rules need."""

    root: str | None = None
    links: dict[str, str] = field(default_factory=dict)
    """Each visible file's relative name, and its real path."""
    folders: list[str] = field(default_factory=list)
    """Subfolders in which nothing is hidden."""
    files: dict[str, int] = field(default_factory=dict)
    """The visible files outside those folders, and their inodes."""
    hidden: list[str] = field(default_factory=list)
    symlinks: set[str] = field(default_factory=set)


@dataclass(frozen=True, kw_only=True)
class Access:
    """The paths that a confined process may read and write."""

    outputs: Path
    scratch: Path
    """A private folder for sockets, settings and temporary files."""
    workspace: WorkspaceView
    runtime: tuple[str, ...]
    """Python's own files, and the system's libraries and fonts."""

    @property
    def readable(self) -> list[str]:
        return [*self.runtime, *self.workspace.folders, *self.workspace.files]

    @property
    def writable(self) -> list[str]:
        return [str(self.outputs), str(self.scratch)]


def view_of(workspace: Workspace | None, outputs: Path) -> WorkspaceView:
    """Sort the workspace into what may be granted whole, file by file, or not at all."""
    if workspace is None:
        return WorkspaceView()
    names = list(replace(workspace, hidden=workspace.hidden | {outputs}).files())
    view = WorkspaceView(root=str(workspace.root))
    prefix = str(workspace.root).rstrip("/") + "/"
    visible = {prefix + name for name in names}
    parents = {path.rpartition("/")[0] for path in visible}
    for folder in list(parents):
        while (folder := folder.rpartition("/")[0]) and folder not in parents:
            parents.add(folder)
    # The root is never granted whole: that is where a `.env` or a home may yet appear.
    _divide(str(workspace.root), visible, parents, view, may_be_whole=False)
    view.links.update((name, _real(prefix + name, view)) for name in names)
    return view


def _real(path: str, view: WorkspaceView) -> str:
    """Resolve only the paths that lead through a link, as resolving is slow."""
    part = path if view.symlinks else ""
    while part and part not in view.symlinks:
        part = part.rpartition("/")[0]
    return os.path.realpath(path) if part else path


def _divide(
    folder: str, visible: set[str], parents: set[str], view: WorkspaceView, may_be_whole: bool
) -> bool:
    """Whether the folder can be granted whole. If not, its parts are added to the view."""
    hidden_before = len(view.hidden)
    files, folders = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                view.symlinks.add(entry.path)
            elif entry.path in visible:
                files.append(entry.path)
            elif entry.path not in parents:
                view.hidden.append(entry.path)
            elif _divide(entry.path, visible, parents, view, may_be_whole=True):
                folders.append(entry.path)
    if may_be_whole and len(view.hidden) == hidden_before:
        return True
    view.files.update((path, os.lstat(path).st_ino) for path in files)
    view.folders.extend(folders)
    return False


def package_folders() -> list[str]:
    """Where packages are installed. The rest of `sys.path` may be a checkout with its `.env`."""
    return [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]


def runtime_paths(*more: Path) -> tuple[str, ...]:
    """What Python needs in order to run, with no path inside another."""
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    paths = {*map(Path, [*_SYSTEM.split(), *package_folders()]), *more}
    paths |= {Path(prefix, part) for prefix in prefixes for part in _IN_PREFIX}
    program = Path(sys.executable)
    while program.is_symlink() and program not in paths:
        paths.add(program)
        program = Path(os.path.normpath(program.parent / program.readlink()))
    paths = {path for path in (*paths, program) if os.access(path, os.F_OK)}
    paths |= {path.resolve() for path in paths}
    return tuple(sorted(str(path) for path in paths if paths.isdisjoint(path.parents)))
