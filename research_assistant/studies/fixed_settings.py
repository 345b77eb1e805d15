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
from research_assistant.models.embeddings import name_embeddings
from research_assistant.models.model import EMBEDDED_REPLY_TOKENS
from research_assistant.models.options import drop_secrets
from research_assistant.redaction import find_secrets, redact
from research_assistant.results import Answer
from research_assistant.runtime.arm import AGENT_SETTINGS, ArmSettings
from research_assistant.runtime.workers import Plan
from research_assistant.settings import Settings

_PLAIN = (
    *("temperature", "max_tokens", "instructions", "max_steps", "timeout", "max_cost"),
    *("on_limit", "tool_timeout", "max_observation_chars", "verify", "context_tokens", "guidance"),
)
_ADDED = {
    **dict.fromkeys(("context_tokens", "embeddings", "python", "output", "judge", "mcp")),
    **dict.fromkeys(("without", "prices")),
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


def name_model(alias: str) -> str:
    """The name under which an arm's model is stored."""
    return f"model {alias}" if alias else "model"


def describe_plan(plan: Plan, settings: Settings) -> dict[str, Any]:
    """A study's settings as JSON, with no key or password."""
    named = [arm for arm in plan.arms if arm.is_named]
    fixed = {"kind": plan.kind} | ({} if named else _describe_settings(plan, settings))
    for arm in named:
        frames = plan.frames if arm.frames is None else arm.frames
        own = _describe_settings(replace(plan, arms=(arm,), frames=frames), arm.settings)
        own["style"] = arm.settings.style
        own = {name: own[name] for name in AGENT_SETTINGS} if arm.agent else own
        fixed |= {name_setting(name, arm): value for name, value in own.items()}
    return fixed


def name_setting(name: str, arm: ArmSettings) -> str:
    """The name under which one of an arm's settings is stored."""
    return f"{name} of {arm.alias}" if arm.is_named and arm.alias not in name else name


def _describe_settings(plan: Plan, settings: Settings) -> dict[str, Any]:
    models = {arm.alias: arm.settings.model for arm in plan.arms}
    fixed = {name: getattr(settings, name) for name in _PLAIN}
    fixed["prompt"] = _describe_prompt(settings.prompt)
    fixed["model_options"] = _describe_options(settings.model_options, plan.environment)
    variables = map(plan.environment.get, ("OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"))
    for alias, model in models.items():
        sampling = {name: getattr(model, name, None) for name in _SAMPLING}
        if hasattr(model, "invoke") and "temperature" in settings.model_fields_set:
            sampling["temperature"] = settings.temperature
        options = (f"{name}={value}" for name, value in sampling.items())
        parts = [option for option in options if not option.endswith("=None")]
        if server := getattr(model, "openai_api_base", None) or getattr(model, "base_url", None):
            # The port counts only in a comparison, where it may be all that tells two arms apart.
            port = urlsplit(str(server)).port if len(models) > 1 else None
            parts.append(f"{_get_host(str(server))}:{port or ''}")
        fixed[f"options of {name_model(alias)}"] = ", ".join(parts)
    return fixed | {
        "base_url": _get_host(next(filter(None, [settings.base_url, *variables]), "")),
        "workspace": settings.workspace and _describe_path(settings.workspace, settings),
        "database": settings.database and _describe_database(settings.database, settings),
        "search": None if settings.search is None else sorted(map(_get_name, settings.search)),
        "embeddings": None if settings.embeddings is None else name_embeddings(settings.embeddings),
        "tools": sorted(map(_get_name, settings.tools)),
        "attach": sorted(f"{name} {frame.digest}" for name, frame in plan.frames.items()),
        "without": list(settings.without) or None,
        "prices": settings.prices and json.dumps(settings.prices, sort_keys=True),
        "python": settings.python,
        "judge": None if settings.judge in (None, "off") else name_of(settings.judge),
        "mcp": sorted(settings.mcp["mcpServers"]) or None if settings.mcp else None,
        "offline": settings.offline,
        "allow_hosts": sorted({host.rpartition(":")[0] or host for host in settings.allow_hosts}),
        "sandbox": _get_host(settings.sandbox) or settings.sandbox,
    }


def check_unchanged(name: str, stored: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    """Refuse to resume under changed settings. A raised limit is allowed.

    A setting that only one side has is no change, unless `_ADDED` gives its old value.
    """
    arms = [key.removeprefix("style") for key in stored if key.startswith("style of ")]
    added = {name + arm: value for name, value in _ADDED.items() for arm in ("", *arms)}
    stored = {**added, **stored} if stored else stored
    changes = [
        f"`{key}` was {_format_value(stored[key])} and is now {_format_value(value)}"
        for key, value in now.items()
        if key in stored and not _is_allowed(key, stored[key], value)
    ]
    if changes:
        raise SettingsError(
            f"`{name}` was started with other settings: {'; '.join(changes)}. Its answers are "
            "kept. Set that back to go on, or use another `name`."
        )


def has_hit(answer: Answer, limit: str, was: float) -> bool:
    """Whether a higher limit might have changed this answer."""
    if limit == "tool_timeout":
        return any(step.failed and step.seconds >= was * 0.9 for step in answer.steps)
    return answer.status == LIMITS[limit]


def is_raised(key: str, old: Any, new: Any) -> bool:
    """Whether the setting is a limit that is now higher than it was."""
    name = key.partition(" ")[0]
    if name not in LIMITS or old == new:
        return False
    if old is None:
        return bool(name == "max_tokens" and new > EMBEDDED_REPLY_TOKENS)
    return new is None or new > old


def _is_allowed(key: str, old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):  # The two forms of a path.
        return bool(old.items() & new.items())
    return bool(old == new) or is_raised(key, old, new)


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        return repr(value["path"])
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


def _describe_path(path: Path, settings: Settings) -> dict[str, str]:
    """A path both as it is and relative to `home`. It is unchanged if either form matches."""
    if path.drive != settings.home.drive:  # On Windows no relative path leads to another drive.
        return {"path": str(path)}
    return {"path": str(path), "from_home": os.path.relpath(path, settings.home)}


def _get_host(url: str) -> str | None:
    """A URL's host without its port, as a local server often restarts on another port."""
    return urlsplit(url).hostname


def _describe_database(location: str, settings: Settings) -> Any:
    if "://" not in location:
        return _describe_path(Path(location).resolve(), settings)
    url = sa.make_url(location)
    return f"{url.drivername}://{url.host or ''}:{url.port or ''}/{url.database or ''}"


def _describe_options(options: Mapping[str, Any], environment: Mapping[str, str]) -> str:
    text = json.dumps(drop_secrets(options), sort_keys=True, default=_get_name)
    hosts_only = re.sub(r'"\w+://[^"\\]*"', lambda url: f'"{_get_host(url[0][1:-1])}"', text)
    return redact(hosts_only, find_secrets(environment))


def _get_name(thing: Any) -> str:
    name = thing if isinstance(thing, str) else getattr(thing, "name", None)
    return str(name or getattr(thing, "__name__", type(thing).__name__))


def _describe_prompt(prompt: Any) -> str | None:
    if prompt is None or isinstance(prompt, str):
        return prompt
    digest = hashlib.sha256(prompt.pretty_repr().encode(errors="replace")).hexdigest()
    return f"template {digest[:8]}"
