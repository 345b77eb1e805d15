"""The workspace: the user's folder, and the one rule for what the tools may see in it."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import cast

from research_assistant.errors import SettingsError

HOME_MARKER = ".research-assistant-home"
"""Left in every `home`, so that one assistant's results are hidden from another's tools too."""

CONVERSATION_FOLDERS = ("outputs", "inputs", "kept")
"""The folders of a `home` in which each conversation has a folder of its own."""
STORE_NAME = "store.sqlite"

_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_WRITTEN_BY_ANY = (*CONVERSATION_FOLDERS, "locks")
_OWN_FOLDERS = {*_WRITTEN_BY_ANY, "parsed", "index", "prompts", "tables", "sample", "page"}
_PRIVATE_FOLDER_MARKERS = (HOME_MARKER, "pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Workspace:
    """The user's folder. It hides dot-files, `home`s, virtual environments and links out of it."""

    root: Path
    """Absolute, with symlinks resolved."""
    hidden: frozenset[Path] = frozenset()
    """More files, folders and records to hide, absolute and resolved."""

    def locate(self, name: str | Path) -> Path | None:
        """The real path of a visible file or folder; None when it is hidden or missing."""
        try:
            written = Path(os.path.normpath(self.root / name))
            real = written.resolve(strict=True)
        except (OSError, RuntimeError, ValueError):
            return None
        if written.is_relative_to(self.root) and not self._is_visible(written):
            return None
        is_inside = (real.is_file() or real.is_dir()) and real.is_relative_to(self.root)
        return real if is_inside and self._is_visible(real) else None

    def files(
        self, folder: str = "", on_enter: Callable[[Path], None] = lambda folder: None
    ) -> Iterator[str]:
        """Every visible file below a visible folder, as sorted workspace-relative paths.

        `on_enter` is called with each folder, before it is listed.
        """

        def walk(place: Path, prefix: str, ancestors: tuple[Path, ...]) -> Iterator[str]:
            real = place.resolve()
            # A Windows junction can lead outside, and does not count as a link.
            if real in ancestors or not real.is_relative_to(self.root):
                return
            on_enter(real)
            for name, is_folder in self.entries(real):
                if is_folder:
                    yield from walk(real / name, f"{prefix}{name}/", (*ancestors, real))
                else:
                    yield prefix + name

        return walk(self.root / folder, f"{folder}/" if folder else "", ())

    def entries(self, real: Path) -> Iterator[tuple[str, bool]]:
        """The visible names in a folder that `locate` gave, and whether each is a folder."""
        try:
            with os.scandir(real) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError:
            return
        hidden_names = {path.name for path in self.hidden if path.parent == real}
        for entry in entries:
            if _is_private_name(entry.name) or entry.name in hidden_names:
                continue
            if entry.is_symlink() and self.locate(entry.path) is None:
                continue
            if entry.is_file():
                yield entry.name, False
            elif entry.is_dir() and not _is_private_folder(Path(entry.path)):
                yield entry.name, True

    def _is_visible(self, path: Path) -> bool:
        while path != self.root:
            if _is_private_name(path.name) or path in self.hidden or _is_private_folder(path):
                return False
            path = path.parent
        return True


@dataclass(frozen=True)
class UserFiles:
    """Several folders seen as one. Where two have a file of one name, the earlier folder wins."""

    folders: tuple[Workspace, ...]

    def locate(self, name: str | Path) -> Path | None:
        return next(filter(None, (folder.locate(name) for folder in self.folders)), None)

    def files(self, below: str = "") -> Iterator[str]:
        return chain.from_iterable(f.files(below) for f in self.folders if f.locate(below))

    def entries(self, below: str) -> dict[str, bool]:
        """The names in one folder, and whether each is a folder."""
        found = ((folder, folder.locate(below)) for folder in reversed(self.folders))
        return dict(entry for folder, real in found if real for entry in folder.entries(real))


def parse_patterns(files: object) -> list[str] | None:
    """Turn a `files` argument, which may be one name or several, into a list."""
    if files is None:
        return None
    one = isinstance(files, str) or not isinstance(files, Iterable)
    names = [files] if one else list(cast(Iterable[object], files))
    if not all(isinstance(each, str | os.PathLike) and str(each).strip() for each in names):
        raise SettingsError(f"`files` must be a name, a glob or a list of them, not {files!r}.")
    return list(map(str, names))


def select_matching(names: Sequence[str], pattern: str, root: Path) -> list[str]:
    """Select the names that match a file, folder or glob. One with no slash matches anywhere."""
    path = Path(pattern).expanduser() if pattern.startswith("~/") else Path(pattern)
    text = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
    if exact := [name for name in names if text in (".", name) or name.startswith(f"{text}/")]:
        return exact
    parts = text.casefold().split("/") if "/" in text else ["**", text.casefold()]
    return [name for name in names if _is_match(name.casefold().split("/"), parts)]


def _is_match(parts: list[str], globs: list[str]) -> bool:
    if globs[:1] == ["**"]:
        return any(_is_match(parts[skipped:], globs[1:]) for skipped in range(len(parts) + 1))
    if not (parts and globs):
        return parts == globs
    fits = parts[0] == globs[0] or fnmatchcase(parts[0], globs[0])
    return fits and _is_match(parts[1:], globs[1:])


def prepare_home(home: Path) -> Path:
    """Create a `home` folder, marked so that no workspace shows it, and close it to other accounts.

    A folder that the user keeps other things in stays as it is, and only our part is closed.
    """
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        (home / HOME_MARKER).touch(0o600)
        if home.stat().st_mode & _OTHERS and all(map(_is_own_entry, home.iterdir())):
            restrict_to_owner(home)
        if home.stat().st_mode & _OTHERS:
            for name in _WRITTEN_BY_ANY:
                make_private_folder(home / name)
        for file in home.glob(f"{STORE_NAME}*"):
            restrict_to_owner(file)
    except OSError as error:
        raise SettingsError(
            f"Cannot write to `{home}`: {error.strerror}. Choose another `home`."
        ) from None
    return home


def make_private_folder(folder: Path) -> Path:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    restrict_to_owner(folder)
    return folder


def restrict_to_owner(path: Path) -> None:
    """Take away the rights of other accounts, where the file is ours and its disk has rights."""
    with suppress(OSError):
        mode = path.stat().st_mode
        # A sticky folder, such as /tmp, is everyone's by design, and so is a device.
        if mode & _OTHERS and not mode & stat.S_ISVTX and (path.is_dir() or path.is_file()):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)


def _is_own_entry(path: Path) -> bool:
    return path.name in _OWN_FOLDERS or path.name.startswith((STORE_NAME, HOME_MARKER, ".DS_Store"))


def _is_private_name(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"


def _is_private_folder(path: Path) -> bool:
    return any(os.path.lexists(path / marker) for marker in _PRIVATE_FOLDER_MARKERS)
