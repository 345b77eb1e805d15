"""The kernel's working directory. Code can plant links there, so none is ever followed."""

import itertools
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_SECOND = 10**9


def mirror(outputs: Path, links: Mapping[str, str]) -> None:
    """Make `links` (relative name to target) the folder's only links, keeping its own files."""
    wanted: dict[str, dict[str, str]] = {}
    for path, target in links.items():
        folder, _, name = path.rpartition("/")
        wanted.setdefault(folder, {})[name] = target
    outputs.mkdir(parents=True, exist_ok=True)
    for place, _, _, descriptor in os.fwalk(outputs.resolve()):
        folder = os.path.relpath(place, outputs.resolve())
        _prune_links(descriptor, wanted.get("" if folder == "." else folder, {}))
    for folder, targets in wanted.items():
        # An earlier result may have taken the name of a folder or file that the workspace now has.
        with suppress(NotADirectoryError, PermissionError):
            descriptor = _open_folder(outputs, folder, create=True)
            try:
                for name in targets.keys() - set(os.listdir(descriptor)):
                    os.symlink(targets[name], name, dir_fd=descriptor)
            finally:
                os.close(descriptor)


def _prune_links(descriptor: int, targets: Mapping[str, str]) -> None:
    with os.scandir(descriptor) as entries:
        links = [entry.name for entry in entries if entry.is_symlink()]
    for name in links:
        with suppress(OSError):
            if os.readlink(name, dir_fd=descriptor) != targets.get(name):
                os.unlink(name, dir_fd=descriptor)


def _open_folder(root: Path, folder: str, create: bool = False) -> int:
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    for name in filter(None, folder.split("/")):
        parent = descriptor
        try:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=parent)
            descriptor = os.open(name, _FOLDER, dir_fd=parent)
        finally:
            os.close(parent)
    return descriptor


@dataclass(frozen=True)
class _Listing:
    stamp: tuple[int, int] | None
    """The folder's inode and time of change; None if too recent to tell a later change by."""
    files: list[str]
    folders: list[str]


class OutputFolder:
    """Finds what code wrote, without listing unchanged folders full of links again."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._prefix = f"{root}/"
        self._listings: dict[str, _Listing] = {}
        self._files: dict[str, tuple[int, int, int]] = {}

    def changes(self) -> tuple[Path, ...]:
        """The regular files that are new or changed since the last look."""
        before, self._files = self._files, dict(self._scan())
        for name in before.keys() - self._files.keys():
            self._remove_link_at(name)
        changed = [name for name, stamp in self._files.items() if before.get(name) != stamp]
        return tuple(self._root / name for name in sorted(changed))

    def save_figure(self, png: bytes) -> None:
        for number in itertools.count(1):
            # Exclusive creation refuses links too, dangling ones included.
            with suppress(FileExistsError), (self._root / f"figure_{number}.png").open("xb") as new:
                new.write(png)
                return

    def _scan(self) -> Iterator[tuple[str, tuple[int, int, int]]]:
        pending = [""]
        while pending:
            try:
                listing = self._listing(pending.pop())
            except OSError:
                continue
            pending += listing.folders
            for name in listing.files:
                with suppress(OSError):
                    status = os.lstat(self._prefix + name)
                    if stat.S_ISREG(status.st_mode):
                        yield name, (status.st_ino, status.st_mtime_ns, status.st_size)

    def _listing(self, folder: str) -> _Listing:
        status = os.lstat(self._prefix + folder)
        stamp = (status.st_ino, status.st_ctime_ns)
        if (known := self._listings.get(folder)) and known.stamp == stamp:
            return known
        tick = _SECOND // 50 if status.st_ctime_ns % _SECOND else 2 * _SECOND
        listing = _Listing(stamp if time.time_ns() - status.st_ctime_ns > tick else None, [], [])
        descriptor = _open_folder(self._root, folder)
        try:
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    if entry.is_symlink() or entry.name.startswith((".", "__pycache__")):
                        continue
                    names = listing.folders if entry.is_dir() else listing.files
                    names.append(f"{folder}/{entry.name}" if folder else entry.name)
        finally:
            os.close(descriptor)
        self._listings[folder] = listing
        return listing

    def _remove_link_at(self, path: str) -> None:
        """An artifact's path has been handed out, so it must not come to lead through a link."""
        parts = path.split("/")
        for depth, name in enumerate(parts):
            with suppress(OSError):
                descriptor = _open_folder(self._root, "/".join(parts[:depth]))
                try:
                    if stat.S_ISLNK(os.lstat(name, dir_fd=descriptor).st_mode):
                        os.unlink(name, dir_fd=descriptor)
                finally:
                    os.close(descriptor)
