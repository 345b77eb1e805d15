"""A service's rate limit, shared by every conversation in the process."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ToolError

SHORT_REST_SECONDS = 2.0
"""A search waits out a rest this short. A longer one makes it fail at once."""


class Pace:
    """Spaces requests out, and keeps them from a service that is throttled or silent."""

    def __init__(self, interval: float, connections: int) -> None:
        self._interval = interval
        self._connections = connections
        self._lock = threading.Lock()
        self._waiting = self._open = 0
        self._next_start = self._rest_end = 0.0
        self._why = ""

    @property
    def backlog(self) -> float:
        """About how many seconds a new request would wait for its turn."""
        return self._waiting * self._interval + max(0.0, self._next_start - time.monotonic())

    def rest(self, seconds: float, why: str) -> None:
        with self._lock:
            if (end := time.monotonic() + seconds) > self._rest_end:
                self._rest_end, self._why = end, why

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until one request may be made; `ToolError` if that would take too long."""
        deadline = Deadline.current()
        with self._lock:
            self._waiting += 1
        try:
            while not self._begin(deadline):
                deadline.sleep(POLL_SECONDS)
        finally:
            with self._lock:
                self._waiting -= 1
        try:
            yield
        finally:
            with self._lock:
                self._open -= 1

    def _begin(self, deadline: Deadline) -> bool:
        with self._lock:
            now = time.monotonic()
            if (rest := self._rest_end - now) > min(SHORT_REST_SECONDS, deadline.remaining):
                raise ToolError(f"{self._why}; it can be asked again in {math.ceil(rest)} s")
            if deadline.expired:
                raise ToolError("time ran out before its rate limit allowed a request")
            if now < max(self._next_start, self._rest_end) or self._open >= self._connections:
                return False
            self._next_start = now + self._interval
            self._open += 1
            return True


_PACES: dict[tuple[str, str, float], Pace] = {}


def shared_pace(name: str, url: str, interval: float, connections: int) -> Pace:
    return _PACES.setdefault((name, url, interval), Pace(interval, connections))
