"""Reading and writing in a conversation's folder, where untrusted code may leave links."""

import base64
import itertools
import os
import secrets
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from research_assistant.errors import ReplayError

_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
# A named pipe would otherwise hold `open` for ever.
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)
_NAMING = threading.Lock()


def list_outputs(outputs: Path) -> Iterator[str]:
    """The relative paths of the ordinary files, leaving out links and dot-paths."""
    for folder, subfolders, names in os.walk(outputs):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(outputs).as_posix()


def read_output(outputs: Path, name: Path, limit: int) -> bytes:
    """Up to `limit` bytes of an ordinary file; `OSError` if any part of `name` is a link."""
    with open_output(outputs, name) as file:
        return file.read(min(limit, os.fstat(file.fileno()).st_size))


@contextmanager
def open_output(outputs: Path, name: Path, mode: str = "rb") -> Iterator[IO[bytes]]:
    """Open an ordinary file that exists; `OSError` if any part of `name` is a link."""
    with _open_parent(outputs, name, create=False) as (folder, leaf):

        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | _NO_FOLLOW | _NO_WAIT, dir_fd=folder)

        with open(leaf, mode, opener=opener) as file:
            status = os.fstat(file.fileno())
            # Writing to a hard link would change the file elsewhere too.
            if not stat.S_ISREG(status.st_mode) or (file.writable() and status.st_nlink > 1):
                raise OSError(0, "Not an ordinary file")
            yield file


def write_output(outputs: Path, name: Path, data: bytes) -> None:
    """Write to a temporary file and rename it, so that a link is replaced and never followed."""
    outputs.mkdir(parents=True, exist_ok=True)
    with _open_parent(outputs, name, create=True) as (folder, leaf):
        opener = partial(os.open, mode=0o666, dir_fd=folder)
        draft = leaf.with_name(f".{secrets.token_hex(8)}")
        try:
            with open(draft, "xb", opener=opener) as file:
                file.write(data)
            os.replace(draft, leaf, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


@contextmanager
def _open_parent(outputs: Path, name: Path, *, create: bool) -> Iterator[tuple[int | None, Path]]:
    """Hold the folder of `name` open, so that running code cannot swap it for a link."""
    if os.open not in os.supports_dir_fd:
        path = outputs.resolve() / name
        if path.parent.resolve() != path.parent:
            raise OSError(0, "Its folder is a link")
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield None, path
        return
    with open_folder(outputs, "/".join(name.parent.parts), create) as folder:
        yield folder, Path(name.name)


@contextmanager
def open_folder(root: Path, folder: str, create: bool = False) -> Iterator[int]:
    """A descriptor of a folder below the root, reached without passing a link."""
    if os.open not in os.supports_dir_fd:
        raise OSError("Windows cannot open a folder, and runs no kernel that could write in one.")
    flags = os.O_RDONLY | os.O_DIRECTORY
    descriptor = os.open(root, flags)
    try:
        for name in filter(None, folder.split("/")):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, flags | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def save_numbered(outputs: Path, stem: str, suffix: str, data: bytes) -> Path:
    """Write `stem_1.suffix`, or the first such name that is free."""
    with _NAMING:
        names = (outputs / f"{stem}_{number}{suffix}" for number in itertools.count(1))
        path = next(name for name in names if not os.path.lexists(name))
        write_output(outputs, Path(path.name), data)
    return path


def pack_files(paths: tuple[Path, ...], outputs: Path) -> dict[str, str]:
    """The files that a tool wrote, by their names in the conversation's folder."""
    packed = {}
    for name in (path.relative_to(outputs) for path in paths):
        with suppress(OSError):  # The code that wrote it may have removed it since.
            data = read_output(outputs, name, sys.maxsize)
            packed[name.as_posix()] = base64.b64encode(data).decode()
    return packed


def unpack_files(packed: dict[str, str], outputs: Path) -> tuple[Path, ...]:
    """Write what `pack_files` gave into a conversation's folder."""
    for name, data in packed.items():
        if Path(name).anchor or ".." in Path(name).parts:
            raise ReplayError(f"The file `{name}` would land outside the outputs. Record it anew.")
        write_output(outputs, Path(name), base64.b64decode(data))
    return tuple(outputs / name for name in packed)
