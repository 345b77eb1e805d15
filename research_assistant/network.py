"""The rules that all HTTP requests share: proxies, certificates and `Retry-After`."""

import ipaddress
import os
import re
import ssl
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore


def is_loopback(url: str) -> bool:
    """Whether the URL names this machine. No name is looked up."""
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    # Servers announce themselves as 0.0.0.0, and a connection to that stays on this machine.
    return address.is_loopback or address.is_unspecified


def find_proxy(url: str) -> str | None:
    """The environment's proxy for the URL; None for this machine and for a host in NO_PROXY."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    scheme, _, place = proxy.rpartition("://")
    # Desktops write a SOCKS 5 proxy as socks://, which httpx refuses.
    return f"{'socks5' if scheme == 'socks' else scheme or 'http'}://{place}"


def make_ssl_context() -> ssl.SSLContext:
    """Make a TLS context that trusts the system's certificates and those the environment names.

    Each call makes a new context: truststore locks one for a whole handshake, so if it were
    shared, one stalled server would hold up every other.
    """
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # On macOS and Windows truststore does not read these variables itself.
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        context.set_default_verify_paths()
    if (bundle := os.environ.get("REQUESTS_CA_BUNDLE")) and Path(bundle).is_file():
        context.load_verify_locations(bundle)
    return context


def open_transport(proxy: str | None) -> httpx.HTTPTransport:
    """Open a transport, through the proxy if any. An unusable proxy raises `httpx.ProxyError`."""
    if proxy is None:
        return httpx.HTTPTransport(verify=make_ssl_context())
    try:
        to_proxy = make_ssl_context() if proxy.startswith("https:") else None
        route = httpx.Proxy(proxy, ssl_context=to_proxy)
    except (ValueError, httpx.InvalidURL):
        raise httpx.ProxyError("it is not an http, https or socks5 URL") from None
    return httpx.HTTPTransport(verify=make_ssl_context(), proxy=route)


def explain_failure(error: BaseException, proxy: str | None) -> str | None:
    """Give the cause and the fix, if a request failed because of a certificate or the proxy."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause:
        return (
            f"its certificate is not trusted ({getattr(cause, 'verify_message', cause)}); if your "
            "network signs its own, add that authority to the system's store or to SSL_CERT_FILE"
        )
    if proxy and isinstance(error, httpx.ProxyError | httpx.ConnectError | httpx.ConnectTimeout):
        return (
            f"the proxy {proxy.rpartition('@')[2]} did not connect to it ({error}); "
            "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"
        )
    return None


def read_retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds in a response's `Retry-After` or `retry-after-ms`; None if there are none."""
    try:
        for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
            if re.fullmatch(r"[\d.]+", value := headers.get(name, "").strip()):
                return float(value) / unit
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
