"""Slowing a whole batch down when its server says 429."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.waiting import Expired


class Throttle:
    """A limit on concurrent requests, which a 429 halves and each success raises a little."""

    def __init__(self, most: float = math.inf) -> None:
        self._most = self._limit = most
        self._in_flight = 0
        self._held_until = self._halved_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self, deadline: Deadline) -> Iterator[None]:
        """Wait until a request may be sent. The deadline's clock is paused meanwhile."""
        with self._changed, deadline.pause():
            while self._in_flight + 1 > self._limit or time.monotonic() < self._held_until:
                if deadline.expired:
                    raise Expired
                self._changed.wait(POLL_SECONDS)
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify()

    def record_success(self) -> None:
        with self._changed:
            self._limit = min(self._most, self._limit + 1 / self._limit)

    def record_refusal(self, sent: float, pause: float) -> None:
        """Hold all requests for `pause`, and halve the limit unless that was done since `sent`."""
        with self._changed:
            now = time.monotonic()
            self._held_until = max(self._held_until, now + pause)
            if sent > self._halved_at:
                self._limit = max(1, min(self._limit, self._in_flight + 1) / 2)
                self._halved_at = now
