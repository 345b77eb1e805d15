"""HTTP clients for a model's server, with the right proxy and certificates."""

from typing import Any

from research_assistant.network import find_proxy, is_loopback, make_ssl_context

OPENAI_URL = "https://api.openai.com/v1"
NO_KEY = "no-key-needed"
"""A placeholder key for a server that needs none, as OpenAI's client insists on one."""


def build_client_arguments(url: str, proxy: str | None = None) -> dict[str, Any]:
    """The arguments of an httpx client for this server. `proxy` is the provider's own variable."""
    through = None if is_loopback(url) else proxy or find_proxy(url)
    return {"proxy": through, "verify": make_ssl_context(), "trust_env": False}


def make_openai_clients(url: str, proxy: str | None = None) -> dict[str, Any]:
    """Make the sync and async clients for a server, keyed as LangChain's models take them."""
    import openai

    arguments = build_client_arguments(url, proxy)
    return {
        "http_client": openai.DefaultHttpxClient(**arguments),
        "http_async_client": openai.DefaultAsyncHttpxClient(**arguments),
    }
