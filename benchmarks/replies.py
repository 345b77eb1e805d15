"""A cache of the embedded model's replies, so that a variant pays only for what it changes.

At temperature 0 the same request gets the same reply. In an answer's time, a reply from the cache
counts for as long as it first took.
"""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.turn import Turn
from research_assistant.deadline import Deadline
from research_assistant.models.embedded.chat import EmbeddedChat


def _clock() -> float:
    """Seconds, less those that are no question's time, such as loading the model."""
    return time.monotonic() - Deadline.current().paused_seconds


@contextmanager
def cached_replies(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    served, ask_model = EmbeddedChat._ask_server, ResearchAgent.ask
    saved: list[float] = []

    def events(chat: EmbeddedChat, payload: dict[str, Any]) -> Iterator[dict[str, Any]]:
        key = hashlib.sha256(json.dumps(payload, sort_keys=True).encode()).hexdigest()
        if (path := folder / f"{key}.json").exists():
            reply = json.loads(path.read_text(encoding="utf-8"))
            saved.append(reply["seconds"])
        else:
            began = _clock()
            reply = {"events": list(served(chat, payload)), "seconds": _clock() - began}
            path.write_text(json.dumps(reply), encoding="utf-8")
        yield from reply["events"]

    def timed(agent: ResearchAgent, request: Any, turn: Turn) -> Any:
        decision = ask_model(agent, request, turn)
        turn.started -= sum(saved)
        saved.clear()
        return decision

    with (
        patch.object(EmbeddedChat, "_ask_server", events),
        patch.object(ResearchAgent, "ask", timed),
    ):
        yield
