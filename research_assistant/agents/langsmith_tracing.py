"""LangSmith tracing that `.env` turns on. LangChain itself reads only `os.environ`."""

import functools
import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import urlsplit

import langsmith

from research_assistant.events import Listener, Notice

_PREFIXES = ("LANGSMITH_", "LANGCHAIN_")


def read_tracing_options(
    environment: Mapping[str, str], listener: Listener, *, offline: bool
) -> dict[str, Any]:
    """The options for `traced`; empty when LangChain needs none."""

    def read(*names: str) -> str | None:
        places = [prefix + name for name in names for prefix in _PREFIXES]
        values = (source.get(place) for source in (os.environ, environment) for place in places)
        return next(filter(None, values), None)

    if read("TRACING_V2", "TRACING") != "true":
        return {}
    if offline:
        host = urlsplit(read("ENDPOINT") or "https://api.smith.langchain.com").hostname
        listener(
            Notice(
                f"LangSmith tracing is on, so questions and results are uploaded to {host} even "
                "with `offline`. To stop that, unset LANGSMITH_TRACING and LANGCHAIN_TRACING_V2."
            )
        )
    if any(name.startswith(_PREFIXES) and not os.environ.get(name) for name in environment):
        client = _get_client(
            api_url=read("ENDPOINT"),
            api_key=read("API_KEY"),
            workspace_id=read("WORKSPACE_ID"),
            hide_inputs=read("HIDE_INPUTS") == "true",
            hide_outputs=read("HIDE_OUTPUTS") == "true",
            hide_metadata=read("HIDE_METADATA") == "true",
            tracing_sampling_rate=float(rate) if (rate := read("TRACING_SAMPLING_RATE")) else None,
        )
        return {"enabled": True, "client": client, "project_name": read("PROJECT")}
    return {}


def trace(options: dict[str, Any]) -> AbstractContextManager[None]:
    """The context to answer a question in. The caller's own `tracing_context` comes first."""
    if not options:
        return nullcontext()
    own = {
        name: value for name, value in langsmith.get_tracing_context().items() if value is not None
    }
    return langsmith.tracing_context(**options | own)


@functools.cache
def _get_client(**options: Any) -> langsmith.Client:
    """One client for each set of options, because a client keeps a thread."""
    return langsmith.Client(**options)
