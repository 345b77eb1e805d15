"""The settings that must stay the same while a study goes on under one name."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import sqlalchemy as sa

from research_assistant.errors import SettingsError
from research_assistant.models.choose import name_of
from research_assistant.models.embeddings import embeddings_name
from research_assistant.models.model import EMBEDDED_REPLY_TOKENS
from research_assistant.models.options import without_secrets
from research_assistant.redaction import redact, secrets_in
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.workers import Plan
from research_assistant.settings import Settings

_PLAIN = (
    *("temperature", "max_tokens", "instructions", "max_steps", "timeout", "max_cost"),
    *("on_limit", "tool_timeout", "max_observation_chars", "verify", "context_tokens", "guidance"),
)
_ADDED = {
    **dict.fromkeys(("context_tokens", "embeddings", "python", "output", "judge", "mcp")),
    "guidance": "auto",
    "model_options": "{}",
}
"""Settings that older studies do not hold, with the defaults that those studies ran under."""
LIMITS = {
    "timeout": "timeout",
    "max_steps": "step_limit",
    "max_cost": "budget",
    "max_tokens": "cut_off",
    "tool_timeout": None,
}
"""The settings that may be raised, each with the status of a question that hit it."""
_SAMPLING = ("temperature", "top_p", "max_tokens", "reasoning_effort")
_SHOWN_CHARS = 60


def model_entry(alias: str) -> str:
    """The name under which an arm's model is stored."""
    return f"model {alias}" if alias else "model"


def describe_plan(plan: Plan, settings: Settings) -> dict[str, Any]:
    """A study's settings as JSON, with no key or password."""
    named = [arm for arm in plan.arms if arm.is_named]
    fixed = {"kind": plan.kind} | ({} if named else _describe(plan, settings))
    for arm in (arm for arm in named if not arm.agent):
        own = _describe(replace(plan, arms=(arm,)), arm.settings) | {"style": arm.settings.style}
        fixed |= {term(name, arm): value for name, value in own.items()}
    return fixed


def term(name: str, arm: ArmSettings) -> str:
    """The name under which one of an arm's settings is stored."""
    return f"{name} of {arm.alias}" if arm.is_named and arm.alias not in name else name


def _describe(plan: Plan, settings: Settings) -> dict[str, Any]:
    models = {arm.alias: arm.settings.model for arm in plan.arms}
    fixed = {name: getattr(settings, name) for name in _PLAIN}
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
        "judge": None if settings.judge is None else name_of(settings.judge),
        "mcp": sorted(settings.mcp["mcpServers"]) or None if settings.mcp else None,
        "offline": settings.offline,
        "allow_hosts": sorted({host.rpartition(":")[0] or host for host in settings.allow_hosts}),
        "sandbox": _host(settings.sandbox) or settings.sandbox,
    }


def check_unchanged(name: str, stored: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Apart from `_ADDED`, a setting that only one side knows of is no difference."""
    stored = {**_ADDED, **stored} if stored else stored
    changes = [
        f"`{key}` was {_shown(stored[key])} and is now {_shown(value)}"
        for key, value in now.items()
        if key in stored and not (_same(stored[key], value) or _is_raised(key, stored[key], value))
    ]
    if changes:
        raise SettingsError(
            f"`{name}` was started with other settings: {'; '.join(changes)}. Its answers are "
            "kept. Set that back to go on, or use another `name`."
        )


def raised_limits(stored: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """The limits that are higher than they were, with what they were."""
    return {k: stored[k] for k in now if k in stored and _is_raised(k, stored[k], now[k])}


def has_hit(answer: Answer, limit: str, was: float) -> bool:
    """Whether a higher limit might have changed this answer."""
    if limit == "tool_timeout":
        return any(step.failed and step.seconds >= was * 0.9 for step in answer.steps)
    return answer.status == LIMITS[limit]


def _is_raised(key: str, old: Any, new: Any) -> bool:
    name = key.partition(" ")[0]
    if name not in LIMITS or old == new:
        return False
    if old is None:
        return bool(name == "max_tokens" and new > EMBEDDED_REPLY_TOKENS)
    return new is None or new > old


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
