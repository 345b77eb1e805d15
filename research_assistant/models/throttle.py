"""Slowing a whole study down when its server says 429, and stopping it when that is down."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ModelError
from research_assistant.waiting import Expired

_MOST_TIMEOUTS = 8
"""After this many in a row, the server is suspected. Fewer may just be hard questions."""


class Throttle:
    """A limit on concurrent requests, which a 429 halves and each success raises a little."""

    def __init__(self, most: float = math.inf) -> None:
        self._most = self._limit = most
        self._in_flight = 0
        self._held_until = self._halved_at = 0.0
        self._changed = threading.Condition()
        self._checking = threading.Lock()
        self._served_at = self._recovered_at = -math.inf
        self._timeouts = 0
        self._outage: str | None = None

    @contextmanager
    def slot(self, deadline: Deadline) -> Iterator[None]:
        """Wait until a request may be sent. The deadline's clock is paused meanwhile."""
        with self._changed, deadline.pause():
            while self._in_flight + 1 > self._limit or time.monotonic() < self._held_until:
                if deadline.expired:
                    raise Expired
                self._changed.wait(POLL_SECONDS)
            if self._outage:
                raise ModelError(self._outage)
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify()

    def record_success(self, sent: float) -> None:
        with self._changed:
            self._served_at, self._timeouts = max(self._served_at, sent), 0
            self._limit = min(self._most, self._limit + 1 / self._limit)

    def record_refusal(self, sent: float, pause: float) -> None:
        """Hold all requests for `pause`, and halve the limit unless that was done since `sent`."""
        with self._changed:
            now = time.monotonic()
            self._held_until = max(self._held_until, now + pause)
            if sent > self._halved_at:
                self._limit = max(1, min(self._limit, self._in_flight + 1) / 2)
                self._halved_at = now

    def record_timeout(self) -> bool:
        """Count a request that got no reply in time. Returns whether that is too many in a row."""
        with self._changed:
            self._timeouts += 1
            return self._timeouts >= _MOST_TIMEOUTS

    def check_server(self, since: float, wait_for_server: Callable[[], bool]) -> bool:
        """Return whether the server has been down since then, and is back. Raise if it still is.

        Unless a later request was served, one thread finds out for all with `wait_for_server`,
        which returns and raises likewise.
        """
        with self._checking:
            if not self._outage and self._served_at <= since:
                try:
                    was_down = wait_for_server()
                except ModelError as error:
                    self._outage = str(error)
                else:
                    self.record_success(now := time.monotonic())
                    self._recovered_at = now if was_down else self._recovered_at
            if self._outage:
                raise ModelError(self._outage)
            return self._recovered_at > since
