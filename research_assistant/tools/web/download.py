"""Fetching a URL within limits of size and time."""

import re
from contextlib import closing
from dataclasses import dataclass

import httpx

from research_assistant import waiting
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ToolError
from research_assistant.settings import read_environment
from research_assistant.tools.web.contact import CONTACT_ADVICE, build_user_agent, read_contact
from research_assistant.tools.web.guard import GuardedTransport, HostGuard

MAX_DOWNLOAD_BYTES = 50_000_000
MAX_REDIRECTS = 10

_CONNECT_SECONDS = 10.0
_SILENT_SECONDS = 120.0
_WIKIMEDIA = re.compile(
    r"(^|\.)(wiki(pedia|media|data|source|books|quote|news|versity|voyage)|wiktionary)\.org\.?$"
)
# These expand a chunk about a thousandfold at most; other or stacked encodings have no bound.
_BOUNDED_ENCODINGS = ("", "identity", "none", "gzip", "deflate")


@dataclass(frozen=True, kw_only=True)
class Download:
    """A server's reply, decompressed."""

    url: str
    """Where the redirects ended, without any password."""
    data: bytes
    media_type: str
    charset: str | None


def download(url: str, guard: HostGuard) -> Download:
    """Fetch before `Deadline.current()` expires, or raise `ToolError`."""
    deadline = Deadline.current()
    # Name look-ups cannot be interrupted, and httpx's timeouts start again at every byte.
    fetching = waiting.start(lambda: _follow(url, guard, deadline), deadline)
    try:
        return waiting.finish(fetching, deadline)
    except (waiting.Expired, httpx.TimeoutException) as error:
        raise ToolError("The page did not arrive in time. Try another source.") from error
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"That is not a valid URL: {error}") from error
    except httpx.HTTPError as error:
        raise ToolError(f"Could not fetch the page: {error}. Try another source.") from error


def _follow(url: str, guard: HostGuard, deadline: Deadline) -> Download:
    seconds = min(deadline.remaining + POLL_SECONDS, _SILENT_SECONDS)
    with httpx.Client(
        transport=GuardedTransport(guard),
        headers={"Accept-Encoding": "gzip, deflate"},
        timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
        trust_env=False,
    ) as client:
        request = client.build_request("GET", url)
        # httpx would read each redirect's body with no limit if it followed them itself.
        for _ in range(MAX_REDIRECTS + 1):
            if deadline.expired:
                raise waiting.Expired
            request.headers["User-Agent"] = build_user_agent(_choose_contact(request.url))
            with closing(client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return _receive(response, deadline)
                request = response.next_request
    raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times. Try another source.")


def _choose_contact(url: httpx.URL) -> str:
    """The user's contact if the URL is Wikimedia's, which asks for it. No other site is told."""
    return read_contact(read_environment()) if _WIKIMEDIA.search(url.host) else ""


def _receive(response: httpx.Response, deadline: Deadline) -> Download:
    url = str(response.url.copy_with(userinfo=b""))
    if not response.is_success:
        status = httpx.codes.get_reason_phrase(response.status_code)
        throttled = response.status_code == 429 and _WIKIMEDIA.search(response.url.host)
        status += f"; {CONTACT_ADVICE}" if throttled and not _choose_contact(response.url) else ""
        raise ToolError(f"`{url}` answered {response.status_code} {status}. Try another source.")
    if response.headers.get("Content-Encoding", "").lower() not in _BOUNDED_ENCODINGS:
        raise ToolError(f"`{url}` is compressed in a way that cannot be read. Try another source.")
    declared = response.headers.get("Content-Length", "")
    too_large = (
        f"`{url}` is over the download limit of {MAX_DOWNLOAD_BYTES // 1_000_000} MB. "
        "The user can save it in the workspace instead."
    )
    if declared.isdecimal() and int(declared) > MAX_DOWNLOAD_BYTES:
        raise ToolError(too_large)
    return Download(
        url=url,
        data=read_body(response, MAX_DOWNLOAD_BYTES, too_large, deadline),
        media_type=response.headers.get("Content-Type", "").partition(";")[0].strip().lower(),
        charset=response.charset_encoding,
    )


def read_body(reply: httpx.Response, max_bytes: int, too_large: str, deadline: Deadline) -> bytes:
    """Read a streamed reply by the deadline. Past `max_bytes`, raise `ToolError(too_large)`."""
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise ToolError(too_large)
        if deadline.expired:
            raise httpx.ReadTimeout("The reply came too slowly.")
    return bytes(body)
