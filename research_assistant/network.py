"""How a request leaves this machine: through which proxy, and trusting which certificates."""

import ipaddress
import os
import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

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


def proxy_for(url: str) -> str | None:
    """The environment's proxy for the URL; None for this machine and for a host in NO_PROXY."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    scheme, _, place = proxy.rpartition("://")
    # Desktops write a SOCKS 5 proxy as socks://, which httpx refuses.
    return f"{'socks5' if scheme == 'socks' else scheme or 'http'}://{place}"


def ssl_context() -> ssl.SSLContext:
    """TLS that trusts the system's certificates, and those in SSL_CERT_FILE and SSL_CERT_DIR.

    Each call gives a new one: truststore locks a context for a whole handshake, so with one for
    everybody a single stalled server would hold up every other.
    """
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # On macOS and Windows truststore does not read these variables itself.
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        context.set_default_verify_paths()
    return context
