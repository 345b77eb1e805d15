"""Python's file functions, made to show the user's files as if they were in the working folder.

The kernel may not read the workspace. These ask the host, which copies in what is visible now.
They are a convenience and no barrier: the confinement is what keeps other files out of reach.
"""

import builtins
import errno
import functools
import io
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from stat import S_ISREG
from typing import Any, Self
from urllib.parse import quote, unquote

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_CREAT
# For each audit event, the positions of its path arguments, each with that of its `dir_fd`.
_CHANGES: dict[str, dict[int, int | None]] = {
    "open": {0: None},
    "os.chmod": {0: 2},
    "os.chown": {0: 3},
    "os.link": {0: 2, 1: 3},
    "os.mkdir": {0: 2},
    "os.remove": {0: 1},
    "os.rename": {0: 2, 1: 3},
    "os.rmdir": {0: 1},
    "os.symlink": {1: 2},
    "os.truncate": {0: None},
    "os.utime": {0: 3},
    "shutil.rmtree": {0: None},
}
_READERS = ("read_csv", "read_excel", "read_parquet", "read_spss", "read_stata")
_PATH_ARGUMENTS = ("file", "path", "database")


class _Entry:
    """Like `os.DirEntry`, for a file or folder that has not been copied in."""

    def __init__(self, folder: str, name: str, is_folder: bool) -> None:
        self.name, self.path, self._is_folder = name, os.path.join(folder, name), is_folder

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is_folder

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self._is_folder

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)

    def __fspath__(self) -> str:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"


class _Scan:
    """Like what `os.scandir` returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close


class Files:
    """The replacements for the file functions. `install` comes before any library is imported."""

    host: Any = None

    def __init__(self, workspace: str, copies: str) -> None:
        self._workspace, self._copies, self._outputs = workspace, copies, os.getcwd()
        self._runtime = tuple(f"{path}/" for path in (sys.prefix, sys.base_prefix, copies))

    def install(self) -> None:
        replacements = {
            builtins.open: self._open,
            os.open: self._open_descriptor,
            os.chdir: self._enter,
            os.stat: self._stat,
            os.lstat: self._stat,
            os.access: self._access,
            os.listdir: self._list,
            os.scandir: self._scan,
            sqlite3.connect: self._connect,
        }
        for real, replacement in replacements.items():
            wrapped = self._wrap(real, replacement)
            for module in (builtins, io, os, sqlite3, sqlite3.dbapi2):
                if vars(module).get(real.__name__) is real:
                    vars(module)[real.__name__] = wrapped
            for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                able.update([wrapped] if real in able else [])
        sys.addaudithook(self._audit)

    def watch_readers(self, module: Any) -> None:
        """Tell the host how pandas is asked to read each table, so that it can advise the model."""

        def watch(read: Any) -> Callable[..., Any]:
            @functools.wraps(read)
            def watched(*arguments: Any, **options: Any) -> Any:
                if name := self._locate(next(iter([*arguments, *options.values()]), None)):
                    sheet = options.get("sheet_name", arguments[1] if arguments[1:] else 0)
                    self.host.ask("read", name, sheet, list(options))
                return read(*arguments, **options)

            return watched

        for reader in _READERS:
            setattr(module, reader, watch(getattr(module, reader)))

    def _wrap(self, real: Any, replacement: Any) -> Callable[..., Any]:
        lists = replacement in (self._list, self._scan)

        def wrapper(*arguments: Any, **options: Any) -> Any:
            if not arguments:
                arguments = tuple(options.pop(key) for key in _PATH_ARGUMENTS if key in options)
            if lists and arguments in ((), (None,)):
                arguments = (".",)
            name = self._locate(arguments[0]) if arguments and not options.get("dir_fd") else None
            if name is None:
                return real(*arguments, **options)
            return replacement(real, name, *arguments, **options)

        # A partial, unlike a function, does not become a method when a class holds it.
        return functools.update_wrapper(functools.partial(wrapper), real)

    def _locate(self, path: Any) -> str | None:
        """The name that the path would have among the user's files, if it could have one."""
        if not (isinstance(path, str | os.PathLike) and self.host and self.host.listening):
            return None
        text = os.fspath(path)
        if not text or not isinstance(text, str):
            return None
        full = f"{os.path.abspath(text)}/"
        for root in (self._outputs, "" if full.startswith(self._runtime) else self._workspace):
            if root and full.startswith(f"{root}/"):
                return full[len(root) + 1 : -1]
        return None

    def _fetch(self, name: str, path: Any) -> Any:
        """The path at which the file, as it is now, can be opened."""
        place, problem = self.host.ask("fetch", name)
        if problem:
            raise OSError(errno.EIO, f"{name} cannot be read now: {problem}")
        keep = place is None or (self._is_in_outputs(path) and place.startswith(self._outputs))
        return path if keep else place

    def _is_in_outputs(self, path: Any) -> bool:
        return f"{os.path.abspath(path)}/".startswith(f"{self._outputs}/")

    def _open(
        self, real: Any, name: str, path: Any, mode: str = "r", *more: Any, **named: Any
    ) -> Any:
        writes = set(str(mode)) & set("wax+")
        return real(path if writes else self._fetch(name, path), mode, *more, **named)

    def _open_descriptor(
        self, real: Any, name: str, path: Any, flags: int, *more: Any, **named: Any
    ) -> Any:
        return real(path if flags & _WRITING else self._fetch(name, path), flags, *more, **named)

    def _enter(self, real: Any, name: str, path: Any) -> Any:
        return real(self._fetch(name, path))

    def _connect(self, real: Any, name: str, path: Any, *more: Any, **named: Any) -> Any:
        """Open a user's database read-only, as SQLite's writes bypass the audit hook."""
        if (address := os.fspath(path)).startswith("file:"):
            address = unquote(address.removeprefix("file:").partition("?")[0])
            name = self._locate("/" + address.lstrip("/") if address[:1] == "/" else address) or ""
        if not self._is_users_file(name):
            self.host.ask("fetch", name.rpartition("/")[0])
            return real(path, *more, **named)
        self._fetch(name, address)
        copy = quote(f"{self._copies}/{name}")
        return real(f"file:{copy}?mode=ro", *more, **named | {"uri": True})

    def _stat(self, real: Any, name: str, path: Any, **options: Any) -> Any:
        found = self.host.ask("stat", name)
        if found and (S_ISREG(found[0][0]) or not self._exists(real, path)):
            return os.stat_result(*found)
        return real(path, **options)

    def _exists(self, stat: Any, path: Any) -> bool:
        try:
            return bool(stat(path))
        except OSError:
            return False

    def _access(self, real: Any, name: str, path: Any, mode: int, **options: Any) -> bool:
        if not mode & os.W_OK and self.host.ask("stat", name):
            return True
        return bool(real(path, mode, **options))

    def _list(self, real: Any, name: str, path: Any) -> list[str]:
        return [entry.name for entry in os.scandir(path)]

    def _scan(self, real: Any, name: str, path: Any) -> Any:
        users_entries = self.host.ask("list", name)
        if users_entries is None:
            return real(path)
        entries: dict[str, Any] = {}
        if self._is_in_outputs(path) and self._exists(real, path):
            entries = {entry.name: entry for entry in real(path)}
        entries |= {key: _Entry(os.fspath(path), key, kind) for key, kind in users_entries.items()}
        return _Scan(list(entries.values()))

    def _is_users_file(self, name: str) -> bool:
        found = self.host.ask("stat", name)
        return bool(found and S_ISREG(found[0][0]))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Refuse a change to the user's files, with advice, and make the folders of a new file."""
        if event not in _CHANGES or (event == "open" and not arguments[2] & _WRITING):
            return
        for place, folder in _CHANGES[event].items():
            path = arguments[place]
            in_cwd = folder is None or arguments[folder] in (None, -1)
            if not in_cwd or (name := self._locate(path)) is None:
                continue
            if not self._is_in_outputs(path) or self._is_users_file(name):
                stem, suffix = os.path.splitext(os.path.basename(name))
                raise PermissionError(
                    errno.EACCES,
                    f"{stem}{suffix} is in the workspace, which is read-only. "
                    f"Save under another name, such as '{stem}_new{suffix}'",
                )
            if "/" in name:
                self.host.ask("fetch", name.rpartition("/")[0])
