"""Time limits for questions and tool calls, which the caller can also cancel."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

POLL_SECONDS = 0.05
"""How often waiting code should look at `Deadline.expired`."""


class Deadline:
    """A time limit that can also be cancelled, and that never outlasts its parent."""

    def __init__(self, seconds: float = math.inf, parent: Deadline | None = None) -> None:
        self._end = time.monotonic() + seconds
        self._parent = parent
        self._cancelled = False
        self._pauses, self._paused_at = 0, 0.0
        self._lock = threading.Lock()
        self.paused_seconds = 0.0

    @staticmethod
    def current() -> Deadline:
        """The deadline of the running question or tool call; an unlimited one outside those."""
        return _current.get() or Deadline()

    @property
    def cancelled(self) -> bool:
        return self._cancelled or (self._parent is not None and self._parent.cancelled)

    @property
    def remaining(self) -> float:
        if self._cancelled:
            return 0.0
        own = math.inf if self._pauses else max(0.0, self._end - time.monotonic())
        return own if self._parent is None else min(own, self._parent.remaining)

    @property
    def expired(self) -> bool:
        return self.remaining <= 0

    def cancel(self) -> None:
        self._cancelled = True

    def within(self, seconds: float = math.inf) -> Deadline:
        return Deadline(seconds, parent=self)

    def sleep(self, seconds: float) -> None:
        """Wait that long, or until this deadline expires."""
        pause = self.within(seconds)
        while not pause.expired:
            time.sleep(min(pause.remaining, POLL_SECONDS))

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Stop this deadline's own clock inside the block. Pauses that overlap count once."""
        with self._lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                if self._pauses == 1:
                    waited = time.monotonic() - self._paused_at
                    self._end += waited
                    self.paused_seconds += waited
                self._pauses -= 1

    @contextmanager
    def apply(self) -> Iterator[Deadline]:
        """Make this the current deadline inside the block."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


_current: ContextVar[Deadline | None] = ContextVar("deadline", default=None)
