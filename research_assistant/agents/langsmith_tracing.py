"""LangSmith tracing, which `offline` turns off and `.env` can turn on.

LangChain itself reads only `os.environ`.
"""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from urllib.parse import urlsplit

import langsmith

from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Notice
from research_assistant.network import LANGSMITH_URL, guard_tracing, is_listed

_PREFIXES = ("LANGSMITH_", "LANGCHAIN_")
_FORBIDDEN = {"enabled": False}


def read_tracing_options(
    environment: Mapping[str, str],
    listener: Listener,
    *,
    offline: bool,
    allow_hosts: Sequence[str] = (),
) -> dict[str, Any]:
    """The options for `trace`; empty when LangChain needs none."""

    def read(*names: str) -> str | None:
        places = [prefix + name for name in names for prefix in _PREFIXES]
        values = (source.get(place) for source in (os.environ, environment) for place in places)
        return next(filter(None, values), None)

    is_on, url = read("TRACING_V2", "TRACING") == "true", read("ENDPOINT") or LANGSMITH_URL
    if offline and not is_listed(url, allow_hosts):
        if os.environ.get("LANGCHAIN_TRACING") == "true":  # LangChain raises if this is overruled.
            raise SettingsError(
                "`offline` cannot turn LANGCHAIN_TRACING off. Unset it, or set LANGSMITH_TRACING "
                "in its place."
            )
        if is_on:
            fix = f"To trace it, add {urlsplit(url).hostname} to `allow_hosts`."
            listener(Notice(f"The assistant is offline, so LangSmith does not trace it. {fix}"))
        return _FORBIDDEN
    if not is_on:
        return {}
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
    """The context to answer a question in. The caller's own `tracing_context` comes first,
    unless `offline` forbids tracing.
    """
    if not options:
        return nullcontext()
    if options == _FORBIDDEN:
        return guard_tracing(offline=True)
    own = {
        name: value for name, value in langsmith.get_tracing_context().items() if value is not None
    }
    return langsmith.tracing_context(**options | own)


@functools.cache
def _get_client(**options: Any) -> langsmith.Client:
    """One client for each set of options, because a client keeps a thread."""
    return langsmith.Client(**options)
