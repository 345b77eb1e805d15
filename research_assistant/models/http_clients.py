"""HTTP clients for a model's server, with the right proxy and certificates."""

from typing import Any

from research_assistant.network import is_loopback, proxy_for, ssl_context

OPENAI_URL = "https://api.openai.com/v1"
NO_KEY = "no-key-needed"
"""For a server that needs none, as OpenAI's client insists on one."""


def client_arguments(url: str, proxy: str | None = None) -> dict[str, Any]:
    """The arguments of an httpx client for this server. `proxy` is the provider's own variable."""
    through = None if is_loopback(url) else proxy or proxy_for(url)
    return {"proxy": through, "verify": ssl_context(), "trust_env": False}


def openai_clients(url: str, proxy: str | None = None) -> dict[str, Any]:
    """The same as ready clients, under the names that LangChain's models give them."""
    import openai

    arguments = client_arguments(url, proxy)
    return {
        "http_client": openai.DefaultHttpxClient(**arguments),
        "http_async_client": openai.DefaultAsyncHttpxClient(**arguments),
    }
