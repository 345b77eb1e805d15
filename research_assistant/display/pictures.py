"""The figures that tools wrote, as data that a page can carry."""

import base64
import os
import stat
from pathlib import Path

_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_SUFFIXES = (".png", ".jpg", ".jpeg")
_MAX_BYTES = 5_000_000
_FLAGS = sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class NotShown(Exception):
    """Why a figure is only named."""


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def data_uri(path: Path) -> str:
    """The model's code can put a link or a pipe where its figure was, so neither is read."""
    try:
        if _is_linked(path):
            raise NotShown("a link, not shown")
        with os.fdopen(os.open(path, os.O_RDONLY | _FLAGS), "rb") as file:
            regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            data = file.read(_MAX_BYTES + 1) if regular else b""
    except FileNotFoundError:
        raise NotShown("no longer there") from None
    except (OSError, ValueError):
        raise NotShown("cannot be read") from None
    if len(data) > _MAX_BYTES:
        raise NotShown("too large to show")
    for start, kind in _TYPES.items():
        if data.startswith(start):
            return f"data:{kind};base64,{base64.b64encode(data).decode()}"
    raise NotShown("not a PNG or JPEG")


def _is_linked(path: Path) -> bool:
    """Links on the way to `home/outputs` are the user's own."""
    parts = path.parts
    own = parts.index("outputs") + 1 if "outputs" in parts[:-1] else 0
    return any(Path(*parts[: end + 1]).is_symlink() for end in range(own, len(parts)))
