"""A cache of the embedded model's replies, so that a variant pays only for what it changes.

At temperature 0 the same request gets the same reply. Times mean nothing while it is in use.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from research_assistant.models.embedded.chat import EmbeddedChat


def cached_replies(folder: Path) -> AbstractContextManager[Any]:
    folder.mkdir(parents=True, exist_ok=True)
    served = EmbeddedChat._served_events

    def events(chat: EmbeddedChat, payload: dict[str, Any]) -> Iterator[dict[str, Any]]:
        key = hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()
        if not (path := folder / f"{key}.json").exists():
            path.write_text(json.dumps(list(served(chat, payload))), encoding="utf-8")
        yield from json.loads(path.read_text(encoding="utf-8"))

    return patch.object(EmbeddedChat, "_served_events", events)
