"""Passing on the answer's tokens as they come, and none of the protocol's."""

import threading
import time
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.style import Style
from research_assistant.events import Event, Listener
from research_assistant.models.wire import text_of

_PREAMBLE_SECONDS = 0.6
"""The first words wait this long, as a tool call or unrun code may follow them."""
_LONG_REPLY = 30_000


class TokenStream(BaseCallbackHandler):
    """The answer's tokens in one reply. The model's thread adds them; the waiting one `tick`s."""

    run_inline = True

    def __init__(self, style: Style, listener: Listener) -> None:
        self._style, self._listener = style, listener
        self._lock = threading.Lock()
        self._pieces: list[str] = []
        self._length, self._scanned = 0, 0
        self._found, self._sent = "", ""
        self._held: list[str] = []
        self._release_at: float | None = None
        self._closed = False

    def on_llm_new_token(self, token: Any, **kwargs: Any) -> None:
        with self._lock:
            self._pieces.append(text_of(token))
            self._length += len(self._pieces[-1])
            # Reading a long reply again only as it grows by a share keeps the work linear.
            growth = 1.005 if self._length < _LONG_REPLY else 1.1
            if not self._closed and self._length > self._scanned * growth:
                text = "".join(self._pieces)
                self._pieces, self._scanned = [text], self._length
                self._note(self._style.answer_so_far(strip_thinking(text)).rstrip())
        self.tick()

    def tick(self) -> None:
        with self._lock:
            due = self._held and time.monotonic() >= (self._release_at or 0)
            if due and not self._closed:
                self._release()

    def close(self, answer: str | None) -> bool:
        """Send the rest of the answer, if the reply was one. Returns whether anything was sent."""
        with self._lock:
            self._closed = True
            if answer is None:
                return bool(self._sent)
            if not answer.startswith(self._found):
                # What was sent cannot be taken back, but the answer must still arrive.
                goes_on = answer.startswith(self._sent)
                self._found, self._held = (self._sent, []) if goes_on else ("", ["\n\n"])
            self._note(answer)
            self._release()
            return True

    def _note(self, answer: str) -> None:
        if len(answer) > len(self._found) and answer.startswith(self._found):
            self._held.append(answer[len(self._found) :])
            self._found = answer
            self._release_at = self._release_at or time.monotonic() + _PREAMBLE_SECONDS

    def _release(self) -> None:
        for piece in self._held:
            self._listener(Event(kind="token", text=piece))
        self._held, self._sent = [], self._found
