"""The workspace: the user's folder, and the one rule for what the tools may see in it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import cast

from research_assistant.errors import SettingsError

HOME_MARKER = ".research-assistant-home"
"""Left in every `home`, so that one assistant's results are hidden from another's tools too."""

_PRIVATE_FOLDER_MARKERS = (HOME_MARKER, "pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Workspace:
    """The user's folder. It hides dot-files, `home`s, virtual environments and links out of it."""

    root: Path
    """Absolute, with symlinks resolved."""
    hidden: frozenset[Path] = frozenset()
    """More files and folders to hide, absolute and resolved."""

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

    def files(self, folder: str = "") -> Iterator[str]:
        """Every visible file below a visible folder, as sorted workspace-relative paths."""
        return self._walk(self.root / folder, f"{folder}/" if folder else "", ())

    def _walk(self, folder: Path, prefix: str, ancestors: tuple[Path, ...]) -> Iterator[str]:
        real = folder.resolve()
        # A Windows junction can lead outside, and does not count as a link.
        if real in ancestors or not real.is_relative_to(self.root):
            return
        for name, is_folder in self.entries(real):
            if is_folder:
                yield from self._walk(real / name, f"{prefix}{name}/", (*ancestors, real))
            else:
                yield prefix + name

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
    """Create a `home` folder, marked so that no workspace shows it."""
    try:
        home.mkdir(parents=True, exist_ok=True)
        (home / HOME_MARKER).touch()
    except OSError as error:
        raise SettingsError(
            f"Cannot write to `{home}`: {error.strerror}. Choose another `home`."
        ) from None
    return home


def _is_private_name(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"


def _is_private_folder(path: Path) -> bool:
    return any(os.path.lexists(path / marker) for marker in _PRIVATE_FOLDER_MARKERS)
