"""Removing what was cached with a key in it, before that text was known to be a key."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from research_assistant.library import cache, index
from research_assistant.store.caches import INDEX, PARSED, remove_old_caches
from research_assistant.workspace import HOME_MARKER

_LOG = f"{HOME_MARKER}.checked"
"""When the caches were last searched for each key, so that only newer files need be read."""
_MOST_LOGGED = 200
_CLOCK_SLACK_SECONDS = 2.0
_CACHES = ((PARSED, cache.FILES, cache.holds_any), (INDEX, index.FILES, index.holds_any))


def scrub_caches(home: Path, secrets: Collection[str]) -> None:
    """Delete each parsed document and index that has one of the secrets. They are made again."""
    remove_old_caches(home)
    if not secrets:
        return
    began, checked = time.time() - _CLOCK_SLACK_SECONDS, _read_log(home)
    since = {secret: checked.pop(_make_label(secret), 0.0) for secret in secrets}
    complete = True
    for folder, pattern, holds_any in _CACHES:
        for file in (home / folder).rglob(pattern):
            try:
                changed = file.stat().st_ctime
                new = [secret for secret, when in since.items() if changed >= when]
                if new and holds_any(file, new):
                    file.unlink()
            except (OSError, sqlite3.Error):
                complete = False
    if complete:
        checked |= dict.fromkeys(map(_make_label, secrets), began)
        with suppress(OSError):
            (home / _LOG).touch(0o600)
            (home / _LOG).write_text(json.dumps(list(checked.items())[-_MOST_LOGGED:]))


def _make_label(secret: str) -> str:
    """A few bits of a digest: enough to know a key again, and too few to recover it."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:6]


def _read_log(home: Path) -> dict[str, float]:
    try:
        return dict(json.loads((home / _LOG).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
