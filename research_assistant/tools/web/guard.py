"""The guard on which hosts may be fetched, applied to each request and to its real address."""

import ipaddress
import re
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import httpx

from research_assistant.errors import ToolError
from research_assistant.network import explain_failure, find_proxy, open_transport

Resolver = Callable[[str], Sequence[str]]

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_PRIVATE_ENDINGS = "arpa|corp|home|internal|intra|intranet|lan|local|localdomain|localhost|private"
_PUBLIC_NAME = re.compile(rf"([\w-]+\.)+(?!({_PRIVATE_ENDINGS})\.?$)[a-z][a-z0-9-]+\.?")


def resolve(host: str) -> list[str]:
    """The host's addresses, by the system's resolver."""
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def choose_proxy(url: str) -> str | None:
    """The proxy for a server that the user named. One on a private network is reached directly."""
    proxy = find_proxy(url)
    return proxy if proxy and all(map(_is_public, _look_up(httpx.URL(url), resolve))) else None


@dataclass(frozen=True, kw_only=True)
class HostGuard:
    """The rule for hosts: it allows public addresses, and whatever is in `allow_hosts`."""

    offline: bool
    allow_hosts: tuple[str, ...]
    resolver: Resolver = resolve

    def find_addresses(self, url: httpx.URL, *, proxied: bool = False) -> Sequence[str]:
        """Where a request for this URL may connect; `ToolError` if nowhere.

        Behind a proxy, often only the proxy can find outside hosts. Such a host has no addresses,
        and is judged by its name.
        """
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError(f"Only http(s) URLs with a host can be fetched, not `{url}`.")
        allowed = any(_is_match(entry, url) for entry in self.allow_hosts)
        if self.offline and not allowed:
            raise ToolError(
                f"The assistant is offline and `{url.host}` is not in `allow_hosts`. "
                "Use the workspace instead."
            )
        addresses = _look_up(url, self.resolver)
        if not addresses and not proxied:
            raise ToolError(f"Cannot find the host `{url.host}`. Check the URL.")
        named_public = _PUBLIC_NAME.fullmatch(url.raw_host.decode())
        if not allowed and not (all(map(_is_public, addresses)) if addresses else named_public):
            raise ToolError(
                f"`{url.host}` is a private or local address. "
                "It can be fetched only if the user adds it to `allow_hosts`."
            )
        return addresses


class GuardedTransport(httpx.BaseTransport):
    """A transport that connects to the very address that was checked, with no second look-up.

    A proxy is given the host's name instead, which it needs for its own rules.
    """

    def __init__(self, guard: HostGuard) -> None:
        self._guard = guard
        self._opened = ExitStack()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = find_proxy(str(request.url))
        addresses = self._guard.find_addresses(request.url, proxied=proxy is not None)
        if not all(map(_is_public, addresses)):
            proxy = None
        *others, last = [request] if proxy else [_pin_address(request, each) for each in addresses]
        try:
            # A new pool each time, as a reused connection would skip a host's certificate check.
            transport = self._opened.enter_context(open_transport(proxy))
            for attempt in others:
                with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                    return transport.handle_request(attempt)
            return transport.handle_request(last)
        except httpx.TransportError as error:
            if cause := explain_failure(error, proxy):
                raise ToolError(f"Could not fetch from `{request.url.host}`: {cause}.") from error
            raise

    def close(self) -> None:
        self._opened.close()


def _look_up(url: httpx.URL, resolver: Resolver) -> Sequence[str]:
    try:
        return resolver(url.raw_host.decode())
    except (OSError, UnicodeError):
        return []


def _pin_address(request: httpx.Request, address: str) -> httpx.Request:
    return httpx.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )


def _is_match(entry: str, url: httpx.URL) -> bool:
    """Whether an entry of `allow_hosts` fits: a host, for any port, or `host:port`."""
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
