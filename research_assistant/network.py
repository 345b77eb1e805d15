"""The rules that all HTTP requests share: `offline`, proxies, certificates, `Retry-After`."""

import ipaddress
import os
import re
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import truststore

from research_assistant.errors import SettingsError

LANGSMITH_URL = "https://api.smith.langchain.com"

_USUAL_PORTS = {"http": 80, "https": 443}
_TELEMETRY_SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")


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


def is_listed(url: str, allow_hosts: Iterable[str]) -> bool:
    """Whether `allow_hosts` has the URL's host, for any port or as `host:port`."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or _USUAL_PORTS.get(parts.scheme)
    except ValueError:
        return False
    names = {host.rstrip("."), f"[{host}]"}
    names |= {f"{name}:{port}" for name in names}
    return any(entry.strip().lower() in names for entry in allow_hosts)


def check_reachable(url: str, allow_hosts: Iterable[str], user: str) -> None:
    """Refuse a server that `offline` rules out: one on another machine that is not listed."""
    if not (is_loopback(url) or is_listed(url, allow_hosts)):
        raise SettingsError(
            f"`offline` keeps {user} from the server {urlsplit(url).hostname}. "
            "Add it to `allow_hosts`, or turn `offline` off."
        )


@contextmanager
def guard_tracing(offline: bool, allow_hosts: Iterable[str] = ()) -> Iterator[None]:
    """If `offline`, keep LangChain from tracing the block to a LangSmith that is not listed."""
    if not offline or _is_untraced() or is_listed(_find_langsmith_url(), allow_hosts):
        yield
        return
    from langchain_core.tracers.context import tracing_v2_callback_var
    from langsmith import tracing_context

    token = tracing_v2_callback_var.set(None)
    try:
        with tracing_context(enabled=False, parent=False):
            yield
    finally:
        tracing_v2_callback_var.reset(token)


def _is_untraced() -> bool:
    """Whether an outer block has already turned tracing off."""
    from langchain_core.tracers.context import tracing_v2_callback_var
    from langsmith import get_tracing_context

    context = get_tracing_context()
    return context["enabled"] is False and not (context["parent"] or tracing_v2_callback_var.get())


def _find_langsmith_url() -> str:
    from langsmith import get_tracing_context

    if client := get_tracing_context()["client"]:
        return str(client.api_url)
    named = os.environ.get("LANGSMITH_ENDPOINT") or os.environ.get("LANGCHAIN_ENDPOINT")
    return named or LANGSMITH_URL


def disable_telemetry() -> None:
    """Stop ONNX Runtime and Hugging Face reporting on their use. Each reads this as it loads."""
    for name in _TELEMETRY_SWITCHES:
        os.environ.setdefault(name, "1")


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
