"""Which hosts may be fetched, checked for each request and for the address that it goes to."""

import ipaddress
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import httpx

from research_assistant.errors import ToolError

Resolver = Callable[[str], Sequence[str]]

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def resolve(host: str) -> list[str]:
    """The host's addresses, by the system's resolver."""
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


@dataclass(frozen=True, kw_only=True)
class HostGuard:
    """Lets through public addresses, and whatever is in `allow_hosts`."""

    offline: bool
    allow_hosts: tuple[str, ...]
    resolver: Resolver = resolve

    def addresses(self, url: httpx.URL) -> Sequence[str]:
        """Where a request for this URL may connect; `ToolError` if nowhere."""
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError(f"Only http(s) URLs with a host can be fetched, not `{url}`.")
        allowed = any(_matches(entry, url) for entry in self.allow_hosts)
        if self.offline and not allowed:
            raise ToolError(
                f"The assistant is offline and `{url.host}` is not in `allow_hosts`. "
                "Use the workspace instead."
            )
        try:
            addresses = self.resolver(url.raw_host.decode())
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise ToolError(f"Cannot find the host `{url.host}`. Check the URL.")
        if not allowed and not all(map(_is_public, addresses)):
            raise ToolError(
                f"`{url.host}` is a private or local address. "
                "It can be fetched only if the user adds it to `allow_hosts`."
            )
        return addresses


class GuardedTransport(httpx.HTTPTransport):
    """Connects to the very address that was checked, so a second look-up cannot change it."""

    def __init__(self, guard: HostGuard) -> None:
        # The pool knows only addresses, so reuse would skip a second host's certificate check.
        super().__init__(limits=httpx.Limits(max_keepalive_connections=0))
        self._guard = guard

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        *others, last = self._guard.addresses(request.url)
        for address in others:
            try:
                return super().handle_request(_pinned(request, address))
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return super().handle_request(_pinned(request, last))


def _pinned(request: httpx.Request, address: str) -> httpx.Request:
    return httpx.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )


def _matches(entry: str, url: httpx.URL) -> bool:
    """An entry is a host, for any port, or `host:port`."""
    port = url.port or (443 if url.scheme == "https" else 80)
    hosts = {url.host.rstrip("."), url.raw_host.decode(), f"[{url.host}]"}
    return entry.strip().lower() in hosts | {f"{host}:{port}" for host in hosts}


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if address in _NAT64:
            return _is_public(str(ipaddress.IPv4Address(address.packed[-4:])))
        if inner := address.ipv4_mapped or address.sixtofour:
            return _is_public(str(inner))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)
