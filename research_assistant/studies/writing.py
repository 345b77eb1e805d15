"""Writing a file for the user, so that no failure and no later save destroys anyone's work."""

import hashlib
import logging
import os
import shutil
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from research_assistant.errors import SettingsError
from research_assistant.stamps import hash_content

_WRITING = threading.Lock()


def check_format(path: str | os.PathLike[str], what: str, suffixes: Sequence[str]) -> Path:
    """The absolute path to save `what` to, if its name ends in one of the suffixes."""
    target = Path(path).expanduser().absolute()
    if target.suffix.lower() not in suffixes:
        raise SettingsError(
            f"Cannot save {what} as `{target.name}`: end its name in one of {', '.join(suffixes)}."
        )
    return target


def write_atomically(path: Path, data: bytes) -> None:
    """Write a temporary file and rename it, so that a failure leaves any earlier file whole.

    A file that was edited since we wrote it is refused. One that we have no record of is first
    copied to a backup beside it.
    """
    target, digest = Path(os.path.realpath(path)), hashlib.sha256(data).hexdigest()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        with suppress(OSError):
            draft.chmod(target.stat().st_mode)
        with _WRITING:
            if _hash_existing(target) not in ("", digest, _load_digest(target)):
                check_unedited(path)
                _back_up(target)
            draft.replace(target)
            _save_digest(target, digest)
    except OSError as error:
        raise SettingsError(
            f"Cannot write `{path}`: {error.strerror or error}. "
            "Close it if it is open in another program, such as Excel, or save it elsewhere."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_unedited(path: Path) -> None:
    """Raise if we wrote this file, and someone has changed it since."""
    target = Path(os.path.realpath(path))
    with suppress(OSError):  # Writing reports a file that cannot be read.
        if (written := _load_digest(target)) and _hash_existing(target) not in ("", written):
            raise SettingsError(
                f"`{path}` has been edited since it was saved, so it was left as it is. Save under "
                f"another name, such as `{_find_free_name(target, '_new').name}`, or move or "
                "delete the file first."
            )


def _hash_existing(path: Path) -> str:
    """A file's digest. It is empty if there is nothing to lose."""
    return hash_content(path) if path.is_file() and path.stat().st_size else ""


def _back_up(path: Path) -> None:
    backup = shutil.copy2(path, _find_free_name(path, ".backup"))
    logging.getLogger(__name__).warning("The earlier `%s` is kept as `%s`.", path.name, backup)


def _find_free_name(path: Path, label: str) -> Path:
    names = (path.with_stem(f"{path.stem}{label}{n if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _locate_digest(path: Path) -> Path:
    """Where a saved file's digest is kept. It is not in `home`, as an `Answer` has none."""
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
    name = hashlib.sha256(os.fsencode(os.path.normcase(path))).hexdigest()
    return state / "research-assistant" / "saved" / name


def _load_digest(path: Path) -> str:
    with suppress(OSError, RuntimeError, ValueError):
        # One that cannot be updated may be older than our own last save.
        if os.access(record := _locate_digest(path), os.W_OK):
            return record.read_text(encoding="ascii")
    return ""


def _save_digest(path: Path, digest: str) -> None:
    """Remember what was written. If that fails, the next save only makes a needless backup."""
    with suppress(OSError, RuntimeError):
        record = _locate_digest(path)
        record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        record.touch(mode=0o600)
        record.write_text(digest, encoding="ascii")
