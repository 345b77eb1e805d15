"""The kernel's working directory. Code can plant links there, so none is ever followed."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from research_assistant.stamps import is_settled
from research_assistant.tools.outputs import open_folder, save_numbered


def link(outputs: Path, name: str, target: Path) -> bool:
    """Make `name` a link to the target. False if something that the code wrote is in the way."""
    folder, _, leaf = name.rpartition("/")
    with suppress(OSError), open_folder(outputs, folder, create=True) as at:
        with suppress(FileNotFoundError):
            if os.readlink(leaf, dir_fd=at) == str(target):
                return True
            os.unlink(leaf, dir_fd=at)
        os.symlink(target, leaf, dir_fd=at)
        return True
    return False


def unlink(outputs: Path, name: str) -> None:
    """Remove `name`, if it is a link."""
    folder, _, leaf = name.rpartition("/")
    with suppress(OSError), open_folder(outputs, folder) as at:
        if stat.S_ISLNK(os.lstat(leaf, dir_fd=at).st_mode):
            os.unlink(leaf, dir_fd=at)


@dataclass(frozen=True)
class _Listing:
    """One folder's contents at the last look."""

    stamp: tuple[int, int] | None
    """The folder's inode and ctime; None if so recent that a later change could share it."""
    files: list[str]
    folders: list[str]


class OutputFolder:
    """The kernel's folder, in which new files are found without listing unchanged folders again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._prefix = f"{root}/"
        self._listings: dict[str, _Listing] = {}
        self._files: dict[str, tuple[int, int, int]] = {}

    def find_changes(self) -> tuple[Path, ...]:
        """The regular files that are new or changed since the last look."""
        before, self._files = self._files, dict(self._scan())
        for name in before.keys() - self._files.keys():
            self._remove_link_at(name)
        changed = [name for name, stamp in self._files.items() if before.get(name) != stamp]
        return tuple(self._root / name for name in sorted(changed))

    def save_figure(self, png: bytes) -> Path:
        return save_numbered(self._root, "figure", ".png", png)

    def _scan(self) -> Iterator[tuple[str, tuple[int, int, int]]]:
        pending = [""]
        while pending:
            try:
                listing = self._list_folder(pending.pop())
            except OSError:
                continue
            pending += listing.folders
            for name in listing.files:
                with suppress(OSError):
                    status = os.lstat(self._prefix + name)
                    if stat.S_ISREG(status.st_mode):
                        yield name, (status.st_ino, status.st_mtime_ns, status.st_size)

    def _list_folder(self, folder: str) -> _Listing:
        status = os.lstat(self._prefix + folder)
        stamp = (status.st_ino, status.st_ctime_ns)
        if (known := self._listings.get(folder)) and known.stamp == stamp:
            return known
        listing = _Listing(stamp if is_settled(status.st_ctime_ns) else None, [], [])
        with open_folder(self._root, folder) as at, os.scandir(at) as entries:
            for entry in entries:
                if not (entry.is_symlink() or entry.name.startswith((".", "__pycache__"))):
                    is_folder = entry.is_dir(follow_symlinks=False)
                    names = listing.folders if is_folder else listing.files
                    names.append(f"{folder}/{entry.name}" if folder else entry.name)
        self._listings[folder] = listing
        return listing

    def _remove_link_at(self, path: str) -> None:
        """Remove a link, so that an artifact's path, once handed out, never leads through one."""
        parts = path.split("/")
        for depth in range(len(parts)):
            unlink(self._root, "/".join(parts[: depth + 1]))
