"""Settings as a definition keeps them: plain values, and only a description of keys and objects."""

import json
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from research_assistant.errors import SettingsError
from research_assistant.models.choose import name_of
from research_assistant.models.options import drop_secrets
from research_assistant.redaction import find_secrets, redact
from research_assistant.settings import Settings
from research_assistant.studies.fixed_settings import LIMITS, is_raised
from research_assistant.studies.study import make_key

_OF_THE_CALLER = ("api_key", "home", "thread", "record", "replay")
_PATHS = ("workspace", "database")
_IN_URL = re.compile(
    r"(?<=://)[^/\s]*(?=@)|(?<=[?&;])[^=&;\s]*(?:key|token|secret|pw|pass|sig)[^=&;\s]*=[^&;\s]*",
    re.I,
)
_MODEL_TRAITS = ("temperature", "top_p", "max_tokens", "reasoning_effort", "seed", "model_kwargs")


class NotStored(SettingsError):
    """The error for a part of a study that its definition could not hold. It names the part."""


def list_secrets(settings: Settings, environment: Mapping[str, str]) -> list[str]:
    """The environment's keys, and those that the settings and their models hold."""
    holders = (settings, settings.model, settings.judge, settings.embeddings)
    held = (value for each in holders for value in getattr(each, "__dict__", {}).values())
    own = [value.get_secret_value() for value in held if isinstance(value, SecretStr)]
    return [*find_secrets(environment), *own]


def mask_passwords(text: str, secrets: Collection[str]) -> str:
    """The text without keys, and without the logins in its URLs."""
    return redact(_IN_URL.sub("***", text) if "://" in text else text, secrets)


def encode_settings(settings: Settings, environment: Mapping[str, str]) -> dict[str, Any]:
    """The settings that were given, with those that cannot be stored `described`."""
    secrets, values, described = list_secrets(settings, environment), {}, {}
    for name, field in Settings.model_fields.items():
        value = getattr(settings, name)
        if name in _OF_THE_CALLER or (value == field.default and not _is_given(settings, name)):
            continue
        plain = _describe(value, secrets)
        if name == "mcp" and value:  # A key may be anywhere in a server's command or address.
            described[name] = sorted(value["mcpServers"])
        elif _is_same(plain, value):
            values[name] = plain
        else:
            described[name] = plain
    given = sorted(settings.model_fields_set & {*values, *described})
    return {"values": values, "described": described, "given": given, "home": str(settings.home)}


def show_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored settings for a person to read."""
    return {**stored["values"], **stored["described"]}


def decode_settings(
    stored: Mapping[str, Any],
    own: Settings,
    environment: Mapping[str, str],
    server: str | None = None,
) -> Settings:
    """The stored settings, with the keys and objects of the caller's `own`.

    `server` is where the study's assistant had its model, which may since have changed its port.
    """
    held = show_settings(encode_settings(own, environment))
    values = dict(stored["values"])
    for name in values.keys() & _PATHS:
        values[name] = _follow_move(values[name], Path(stored["home"]), own)
    server = values.get("base_url") if server is None else server
    url = own.base_url or environment.get("OPENAI_BASE_URL")
    if server and values.get("base_url") == server and _get_host(url) == _get_host(server):
        values["base_url"] = url
    for name, description in stored["described"].items():
        if held.get(name) != description:
            raise NotStored(f"the setting `{name}` ({_shorten(description)})")
        values[name] = getattr(own, name)
    values |= {name: getattr(own, name) for name in _list_overriding(values, own)}
    loaded = Settings.load(**values, home=own.home)
    settings = own.model_copy(
        update={
            name: getattr(loaded, name) if name in values else field.default
            for name, field in Settings.model_fields.items()
            if name not in _OF_THE_CALLER
        }
    )
    settings.model_fields_set.intersection_update({*stored["given"], "home", "record", "replay"})
    # One server's key does not go to another.
    is_elsewhere = own.base_url and settings.base_url != own.base_url
    if is_elsewhere or (own.model and _get_provider(own) != _get_provider(settings)):
        return settings.model_copy(update={"api_key": None})
    return settings


def _list_overriding(values: Mapping[str, Any], own: Settings) -> list[str]:
    """The caller's settings that hold: a raised limit, and what forbids more than the study did."""
    was = {name: values.get(name, Settings.model_fields[name].default) for name in LIMITS}
    raised = [n for n in LIMITS if _is_given(own, n) and is_raised(n, was[n], getattr(own, n))]
    return [*raised, *(["offline"] if own.offline else [])]


def _is_given(settings: Settings, name: str) -> bool:
    return name in settings.model_fields_set and getattr(settings, name) is not None


def _get_host(url: str | None) -> str | None:
    return urlsplit(url or "").hostname


def _get_provider(settings: Settings) -> str | None:
    if settings.base_url or not isinstance(settings.model, str):
        return settings.base_url
    return settings.model.partition(":")[0] if ":" in settings.model else "openai"


def _follow_move(location: str, home: Path, own: Settings) -> str:
    """Where a path is now, if it has been moved or copied together with `home`."""
    if "://" in location or own.home == home or Path(location).drive != home.drive:
        return location
    moved = (own.home / os.path.relpath(location, home)).resolve()
    return str(moved) if moved.exists() else location


def _describe(value: Any, secrets: Collection[str]) -> Any:
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, str | Path):
        return mask_passwords(str(value), secrets)
    if isinstance(value, Mapping):
        return {name: _describe(part, secrets) for name, part in drop_secrets(value).items()}
    if isinstance(value, list | tuple):
        return [_describe(part, secrets) for part in value]
    return mask_passwords(describe_object(value), secrets)


def describe_object(thing: Any) -> str:
    """What a function, a tool, a template or a model is called."""
    if hasattr(thing, "pretty_repr"):
        return f"template {make_key(thing.pretty_repr())[:8]}"
    if isinstance(thing, BaseChatModel):
        traits = {name: getattr(thing, name, None) for name in _MODEL_TRAITS}
        said = [f"{name}={drop_secrets(v)}" for name, v in traits.items() if v not in (None, {})]
        return f"{type(thing).__name__}({', '.join([name_of(thing), *said])})"
    name = getattr(thing, "name", None) or getattr(thing, "__name__", None)
    return name if isinstance(name, str) else type(thing).__name__


def _is_same(plain: Any, value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_same, plain, value))
    if isinstance(value, Mapping):
        return plain.keys() == value.keys() and all(_is_same(plain[n], value[n]) for n in plain)
    is_plain = isinstance(value, str | int | float | Path | None)
    return is_plain and plain == (str(value) if isinstance(value, Path) else value)


def _shorten(description: Any) -> str:
    text = description if isinstance(description, str) else json.dumps(description)
    return text if len(text) <= 80 else f"{text[:80]}…"
