"""The settings that must stay the same while a study goes on under one name."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from research_assistant.errors import SettingsError
from research_assistant.models.embeddings import embeddings_name
from research_assistant.models.options import without_secrets
from research_assistant.redaction import redact, secrets_in
from research_assistant.runtime.workers import Plan
from research_assistant.settings import Settings

_PLAIN = (
    *("temperature", "max_tokens", "instructions", "max_steps", "timeout", "max_cost"),
    *("on_limit", "tool_timeout", "max_observation_chars", "verify", "context_tokens", "guidance"),
)
_ADDED = {
    **dict.fromkeys(("context_tokens", "embeddings", "python")),
    "guidance": "auto",
    "model_options": "{}",
}
"""Settings that older studies do not hold, with the defaults that those studies ran under."""
_SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
_SHOWN_CHARS = 60


def model_entry(alias: str) -> str:
    """The name under which an arm's model is stored."""
    return f"model {alias}" if alias else "model"


def describe_plan(plan: Plan, settings: Settings) -> dict[str, Any]:
    """A study's settings as JSON, with no key or password."""
    models = {arm.alias: arm.settings.model for arm in plan.arms}
    fixed = {"kind": plan.kind} | {name: getattr(settings, name) for name in _PLAIN}
    fixed["prompt"] = _prompt(settings.prompt)
    fixed["model_options"] = _options(settings.model_options, plan.environment)
    variables = map(plan.environment.get, ("OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"))
    for alias, model in models.items():
        options = (f"{name}={getattr(model, name, None)}" for name in _SAMPLING)
        given = [option for option in options if not option.endswith("=None")]
        if server := getattr(model, "openai_api_base", None) or getattr(model, "base_url", None):
            # Between the arms of a comparison, the port may be the only difference.
            port = urlsplit(str(server)).port if len(models) > 1 else None
            given.append(f"{_host(str(server))}:{port or ''}")
        fixed[f"options of {model_entry(alias)}"] = ", ".join(given)
    return fixed | {
        "base_url": _host(next(filter(None, [settings.base_url, *variables]), "")),
        "workspace": settings.workspace and _path(settings.workspace, settings),
        "database": settings.database and _database(settings.database, settings),
        "search": None if settings.search is None else sorted(map(_name, settings.search)),
        "embeddings": None if settings.embeddings is None else embeddings_name(settings.embeddings),
        "tools": sorted(map(_name, settings.tools)),
        "attach": sorted(f"{name} {frame.digest}" for name, frame in plan.frames.items()),
        "python": settings.python,
        "offline": settings.offline,
        "allow_hosts": sorted({host.rpartition(":")[0] or host for host in settings.allow_hosts}),
        "sandbox": _host(settings.sandbox) or settings.sandbox,
    }


def check_unchanged(name: str, stored: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Apart from `_ADDED`, a setting that only one side knows of is no difference."""
    stored = {**_ADDED, **stored} if stored else stored
    changes = [
        f"`{term}` was {_shown(stored[term])} and is now {_shown(value)}"
        for term, value in now.items()
        if term in stored and not _same(stored[term], value)
    ]
    if changes:
        raise SettingsError(
            f"`{name}` was started with other settings: {'; '.join(changes)}. Its answers are "
            "kept. Set that back to go on, or use another `name`."
        )


def _same(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return bool(old.items() & new.items())
    return bool(old == new)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return repr(value["path"])
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


def _path(path: Path, settings: Settings) -> dict[str, str]:
    """It is the same place if it has stayed where it was, or has moved along with `home`."""
    if path.drive != settings.home.drive:  # On Windows no relative path leads to another drive.
        return {"path": str(path)}
    return {"path": str(path), "from_home": os.path.relpath(path, settings.home)}


def _host(url: str) -> str | None:
    """A server of one's own often comes back on another port."""
    return urlsplit(url).hostname


def _database(location: str, settings: Settings) -> Any:
    if "://" not in location:
        return _path(Path(location).resolve(), settings)
    url = sa.make_url(location)
    return f"{url.drivername}://{url.host or ''}:{url.port or ''}/{url.database or ''}"


def _options(options: Mapping[str, Any], environment: Mapping[str, str]) -> str:
    text = json.dumps(without_secrets(options), sort_keys=True, default=_name)
    hosts_only = re.sub(r'"\w+://[^"\\]*"', lambda url: f'"{_host(url[0][1:-1])}"', text)
    return redact(hosts_only, secrets_in(environment))


def _name(given: Any) -> str:
    name = given if isinstance(given, str) else getattr(given, "name", None)
    return str(name or getattr(given, "__name__", type(given).__name__))


def _prompt(prompt: Any) -> str | None:
    if prompt is None or isinstance(prompt, str):
        return prompt
    digest = hashlib.sha256(prompt.pretty_repr().encode(errors="replace")).hexdigest()
    return f"template {digest[:8]}"
