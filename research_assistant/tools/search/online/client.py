"""Requests to one service: in turn, limited in time and size, and tried once more."""

import functools
import json
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import httpx

from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.tools.search.online.pace import SHORT_REST_SECONDS, Pace

REQUEST_SECONDS = 15.0
MAX_REPLY_BYTES = 10_000_000
_REST_AFTER_SILENCE_SECONDS = 30.0
_LONGEST_REST_SECONDS = 3600


@dataclass(frozen=True, kw_only=True)
class Client:
    url: str
    """The base URL, in which `{lang}` may stand for a language."""
    pace: Pace
    allowed: Callable[[str], bool]
    key: str = field(default="", repr=False)
    key_variable: str = ""
    contact: str = ""
    throttled: tuple[int, ...] = (429,)

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def send(
        self, method: str, url: str, headers: Mapping[str, str] | None = None, **request: Any
    ) -> bytes:
        """The body of a good reply; otherwise `ToolError`, with the cause as a clause."""
        if not self.allowed(url):
            raise ToolError(
                f"the assistant is offline and `{httpx.URL(url).host}` is not in `allow_hosts`"
            )
        agent = f"research-assistant/{_version()} ({self.contact or 'a Python library'})"
        request["headers"] = {"User-Agent": agent, **(headers or {})}
        reply, body = self._exchange(method, url, request)
        if reply.is_server_error or reply.status_code in self.throttled:
            reply, body = self._exchange(method, url, request)
        if not reply.is_success:
            raise ToolError(self._explain(reply.status_code, body))
        return body

    def _exchange(
        self, method: str, url: str, request: Mapping[str, Any]
    ) -> tuple[httpx.Response, bytes]:
        with self.pace.turn():
            deadline = Deadline.current().within(REQUEST_SECONDS)
            timeout = max(deadline.remaining, 0.001)
            try:
                with httpx.stream(method, url, timeout=timeout, verify=_tls(), **request) as reply:
                    body = _read(reply, deadline)
            except httpx.TimeoutException:
                if not Deadline.current().expired:
                    self.pace.rest(_REST_AFTER_SILENCE_SECONDS, "it did not answer in time")
                raise ToolError("it did not answer in time") from None
            except httpx.HTTPError as error:
                # Only the class is named, because the text can quote a header.
                raise ToolError(f"it is down or out of reach ({type(error).__name__})") from None
            if reply.status_code in self.throttled:
                self.pace.rest(_retry_after(reply), self._explain(reply.status_code, body))
            return reply, body

    def _explain(self, status: int, body: bytes) -> str:
        said = f"HTTP {status}{_message(body)}"
        if status in self.throttled:
            hint = f"; a key in {self.key_variable} raises the limit"
            return f"it is throttled ({said}){hint if self.key_variable and not self.key else ''}"
        if status in (401, 403) and self.key_variable:
            return f"it refused access ({said}); check {self.key_variable}"
        return f"it is down ({said})" if status >= 500 else f"it refused the request ({said})"


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


@functools.cache
def _version() -> str:
    return version("research-assistant")


def _read(reply: httpx.Response, deadline: Deadline) -> bytes:
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise ToolError(f"its reply is over {MAX_REPLY_BYTES // 1_000_000} MB")
        if deadline.expired:
            raise httpx.ReadTimeout("The reply came too slowly.")
    return bytes(body)


def _retry_after(reply: httpx.Response) -> float:
    seconds = reply.headers.get("Retry-After", "")
    return min(int(seconds), _LONGEST_REST_SECONDS) if seconds.isdecimal() else SHORT_REST_SECONDS


def _message(body: bytes) -> str:
    try:
        said = json.loads(body)
    except ValueError:
        return ""
    while isinstance(said, dict):
        said = said.get("message") or said.get("detail") or said.get("error")
    return f": {said}" if isinstance(said, str) else ""
