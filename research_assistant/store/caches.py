"""Where `home` caches the text of documents, so that one conversation's part can be deleted."""

import re
from contextlib import suppress
from pathlib import Path

from research_assistant.workspace import CONVERSATION_FOLDERS

PARSED, INDEX = "parsed", "index"

_UNSORTED = {PARSED: r"[0-9a-f]{64}\.json", INDEX: r"[0-9a-f]{16}\.v[1-4]\.fts(-journal)?"}
"""The names of what earlier releases cached: with keys, and with no sign of its conversation."""


def get_cache_folder(home: Path, cache: str, path: Path) -> Path:
    """The folder of a cache for what is read from `path`. A conversation's files have their own."""
    parts = path.relative_to(home).parts if path.is_relative_to(home) else ()
    is_owned = len(parts) > 1 and parts[0] in CONVERSATION_FOLDERS
    return home / cache / parts[1] if is_owned else home / cache


def remove_old_caches(home: Path) -> None:
    for cache, pattern in _UNSORTED.items():
        with suppress(OSError):
            for file in (home / cache).iterdir():
                if re.fullmatch(pattern, file.name):
                    file.unlink(missing_ok=True)
