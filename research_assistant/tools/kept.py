"""The copies that finished answers keep, of the files that they wrote and read.

A copy is at `home/kept/<conversation or study>/<hash of its content>/<its name>`. Nothing writes
to it again, and no tool can reach it.
"""

import filecmp
import hashlib
import itertools
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from research_assistant import stamps
from research_assistant.results import FileVersion, Origin
from research_assistant.tools.masking import mask_file
from research_assistant.tools.outputs import open_output
from research_assistant.tools.sql import sqlite

MAX_KEPT_BYTES = 50_000_000
"""Of a larger file in the workspace, or a larger database, only the stamp is kept."""

_HASH_CHARS = 16


@dataclass(frozen=True)
class Kept:
    """One folder of copies. Each method gives a copy's path in it, or "" if none could be made."""

    root: Path
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The keys that are masked in every copy."""

    @classmethod
    def beside(cls, outputs: Path, home: Path, secrets: tuple[str, ...]) -> Self:
        """The folder that goes with a folder of outputs. The runs of a study share one."""
        top = home / "outputs"
        name = outputs.relative_to(top).parts[0] if top in outputs.parents else outputs.name
        return cls(home / "kept" / name, secrets)

    def add_output(self, outputs: Path, path: Path) -> str:
        """Keep a file that a tool wrote."""
        name = path.relative_to(outputs)

        def write(draft: Path) -> None:
            with open_output(outputs, name) as source, draft.open("wb") as target:
                shutil.copyfileobj(source, target)

        return self._add(name.as_posix(), write)

    def add_bytes(self, name: str, data: bytes) -> str:
        copy = f"{hashlib.sha256(data).hexdigest()[:_HASH_CHARS]}/{name}"
        if (self.root / copy).is_file():
            return copy
        return self._add(name, lambda draft: draft.write_bytes(data), copy.partition("/")[0])

    def add_version(self, name: str, path: Path) -> FileVersion:
        """Keep one of the user's files as it is now. It is read once for each stamp."""
        stamp = read_stamp(path)
        copy = _add_once(self, name, path, stamp) if stamps.read_stamp(path).is_settled else ""
        if not (copy and (self.root / copy).is_file()):
            copy = _add_once.__wrapped__(self, name, path, stamp)
        return FileVersion(copy=copy, stamp=stamp)

    def gather(self, versions: Mapping[str, FileVersion]) -> Path | None:
        """A folder that has these copies under their names; None if it cannot be made."""
        listing = repr(sorted((name, version.copy) for name, version in versions.items()))
        folder = self.root / f"inputs-{hashlib.sha256(listing.encode()).hexdigest()[:_HASH_CHARS]}"
        try:
            for name, version in versions.items():
                if not (folder / name).exists():
                    folder.mkdir(exist_ok=True)
                    if not _link(self.root / version.copy, folder / name):
                        shutil.copyfile(self.root / version.copy, folder / ".draft")
                        (folder / ".draft").replace(folder / name)
        except OSError:
            return None
        return folder

    def _add(
        self, name: str, write: Callable[[Path], object], digest: str = "", share: bool = False
    ) -> str:
        draft = self.root / f".{secrets.token_hex(8)}"
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            write(draft)
            with draft.open("r+b") as file:
                mask_file(file, self.secrets)
                file.seek(0)
                digest = digest or hashlib.file_digest(file, "sha256").hexdigest()[:_HASH_CHARS]
            return self._place(draft, digest, name, share)
        except (OSError, sqlite3.Error):
            return ""
        finally:
            with suppress(OSError):
                draft.unlink()

    def _place(self, draft: Path, digest: str, name: str, share: bool) -> str:
        # The user may have edited an earlier answer's file. It then stays that answer's alone.
        copies = (f"{digest}{f'-{n}' if n else ''}/{name}" for n in itertools.count())
        copy = next(c for c in copies if _is_free_or_same(self.root / c, draft))
        if not (target := self.root / copy).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            others = (folder / copy for folder in self.root.parent.iterdir() if share)
            twin = next((each for each in others if each.is_file()), None)
            if not (twin and _is_free_or_same(twin, draft) and _link(twin, target)):
                draft.replace(target)
        return copy


@lru_cache(maxsize=4096)
def _add_once(kept: Kept, name: str, path: Path, stamp: str) -> str:
    """Conversations that read the same file share its copy's place on the disk."""
    copy = kept._add(name, partial(copy_file, path), share=True)
    return copy if read_stamp(path) == stamp else ""


def copy_file(path: Path, copy: Path) -> None:
    """Copy a file, or one committed state of a SQLite database."""
    if sqlite.is_database(path):
        sqlite.snapshot(path.resolve(), copy)
    else:
        shutil.copyfile(path, copy)


def read_stamp(path: Path) -> str:
    """A text that differs once a file, or a database's log, has been written to."""
    stamp = stamps.read_stamp(path)
    return (stamp if stamp.size <= MAX_KEPT_BYTES else stamp.drop_ctime()).text


def has_changed(path: Path, version: FileVersion, kept: Path) -> bool:
    """Whether the file is no longer that version. One that was only saved again is the same."""
    if read_stamp(path) == version.stamp:
        return False
    with suppress(OSError):
        # Opening a database as a plain file would drop this process's locks on it.
        if version.copy and not sqlite.is_database(path):
            return not filecmp.cmp(path, kept / version.copy, shallow=False)
    return True


def locate_version(name: str, origin: Origin) -> Path | None:
    """The copy of a file that an answer read, if the workspace no longer has that version."""
    version, kept = origin.files.get(name), Path(origin.kept)
    if not (version and version.copy and (kept / version.copy).is_file()):
        return None
    is_there = origin.workspace and not has_changed(Path(origin.workspace, name), version, kept)
    return None if is_there else kept / version.copy


def _is_free_or_same(path: Path, draft: Path) -> bool:
    return not path.exists() or filecmp.cmp(path, draft, shallow=False)


def _link(source: Path, target: Path) -> bool:
    try:
        target.hardlink_to(source)
    except OSError:  # Some file systems have no hard links.
        return False
    return True
