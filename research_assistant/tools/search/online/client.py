"""Requests to a search service: within its rate limit, bounded in time and size, retried once."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ToolError
from research_assistant.network import explain_failure, find_proxy, open_transport, read_retry_after
from research_assistant.tools.web.contact import CONTACT_ADVICE, build_user_agent
from research_assistant.tools.web.download import read_body

SHORT_BACKOFF_SECONDS = 2.0
"""The longest back-off that a search waits for. A longer one makes it fail at once."""
REQUEST_SECONDS = 15.0
MAX_REPLY_BYTES = 10_000_000
BACKOFF_SECONDS = 30.0
"""How long a service is left alone when it is silent, or throttled and names no time."""
_MAX_BACKOFF_SECONDS = 3600


class RateLimiter:
    """A service's rate limit, shared in the process. It backs off after a 429 or a timeout."""

    def __init__(self, interval: float, connections: int) -> None:
        self._interval = interval
        self._connections = connections
        self._lock = threading.Lock()
        self._waiting = self._open = 0
        self._next_start = self._backoff_end = 0.0
        self._why = ""

    @property
    def backlog(self) -> float:
        """About how many seconds a new request would wait for a slot."""
        return self._waiting * self._interval + max(0.0, self._next_start - time.monotonic())

    def back_off(self, seconds: float, why: str) -> None:
        with self._lock:
            if (end := time.monotonic() + seconds) > self._backoff_end:
                self._backoff_end, self._why = end, why

    @contextmanager
    def slot(self) -> Iterator[None]:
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
            if (rest := self._backoff_end - now) > min(SHORT_BACKOFF_SECONDS, deadline.remaining):
                raise ToolError(f"{self._why}; it can be asked again in {math.ceil(rest)} s")
            if deadline.expired:
                raise ToolError("time ran out before its rate limit allowed a request")
            if now < max(self._next_start, self._backoff_end) or self._open >= self._connections:
                return False
            self._next_start = now + self._interval
            self._open += 1
            return True


_LIMITERS: dict[tuple[str, str, float], RateLimiter] = {}


def get_limiter(name: str, url: str, interval: float, connections: int) -> RateLimiter:
    return _LIMITERS.setdefault((name, url, interval), RateLimiter(interval, connections))


@dataclass(frozen=True, kw_only=True)
class Client:
    """The HTTP client of one search service, with the user's key and the service's rate limit."""

    url: str
    """The base URL, in which `{lang}` may stand for a language."""
    limiter: RateLimiter
    allowed: Callable[[str], bool]
    key: str = field(default="", repr=False)
    key_variable: str = ""
    contact: str = ""
    wants_contact: bool = False
    throttled: tuple[int, ...] = (429,)

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    @property
    def advice(self) -> str:
        """What would raise its rate limit, as a clause to append; empty if nothing would."""
        if self.key_variable and not self.key:
            return f"; a key in {self.key_variable} raises the limit"
        return f"; {CONTACT_ADVICE}" if self.wants_contact and not self.contact else ""

    def send(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, **request: Any
    ) -> bytes:
        """The body of a good reply; otherwise `ToolError`, with the cause as a clause."""
        if not self.allowed(url):
            raise ToolError(
                f"the assistant is offline and `{httpx.URL(url).host}` is not in `allow_hosts`"
            )
        request["headers"] = {"User-Agent": build_user_agent(self.contact), **(headers or {})}
        reply, body = self._exchange(method, url, request)
        if reply.is_server_error or reply.status_code in self.throttled:
            reply, body = self._exchange(method, url, request)
        if reply.status_code in self.throttled and "Retry-After" not in reply.headers:
            self.limiter.back_off(BACKOFF_SECONDS, self._explain(reply.status_code, body))
        if not reply.is_success:
            raise ToolError(self._explain(reply.status_code, body))
        return body

    def _exchange(
        self, method: str, url: str, request: Mapping[str, Any]
    ) -> tuple[httpx.Response, bytes]:
        with self.limiter.slot():
            deadline = Deadline.current().within(REQUEST_SECONDS)
            timeout = max(deadline.remaining, 0.001)
            proxy = find_proxy(url)
            try:
                with (
                    httpx.Client(transport=open_transport(proxy), timeout=timeout) as http,
                    http.stream(method, url, **request) as reply,
                ):
                    too_large = f"its reply is over {MAX_REPLY_BYTES // 1_000_000} MB"
                    body = read_body(reply, MAX_REPLY_BYTES, too_large, deadline)
            except httpx.TimeoutException as error:
                why = explain_failure(error, proxy) or "it did not answer in time"
                if not Deadline.current().expired:
                    self.limiter.back_off(BACKOFF_SECONDS, why)
                raise ToolError(why) from None
            except httpx.HTTPError as error:
                # Only the class is named, because the text can quote a header.
                why = f"it is down or out of reach ({type(error).__name__})"
                raise ToolError(explain_failure(error, proxy) or why) from None
            if reply.status_code in self.throttled:
                asked = read_retry_after(reply.headers)
                seconds = (
                    SHORT_BACKOFF_SECONDS if asked is None else min(asked, _MAX_BACKOFF_SECONDS)
                )
                self.limiter.back_off(seconds, self._explain(reply.status_code, body))
            return reply, body

    def _explain(self, status: int, body: bytes) -> str:
        said = f"HTTP {status}{_extract_message(body)}"
        if status in self.throttled:
            return f"it is throttled ({said}){self.advice}"
        if status in (401, 403) and self.key_variable:
            return f"it refused access ({said}); check {self.key_variable}"
        return f"it is down ({said})" if status >= 500 else f"it refused the request ({said})"


def _extract_message(body: bytes) -> str:
    try:
        said = json.loads(body)
    except ValueError:
        return ""
    while isinstance(said, dict):
        said = said.get("message") or said.get("detail") or said.get("error")
    return f": {said}" if isinstance(said, str) else ""
