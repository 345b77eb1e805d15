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
from research_assistant.models.choose import find_provider, name_of
from research_assistant.models.options import drop_secrets
from research_assistant.redaction import find_secrets, redact
from research_assistant.settings import Settings
from research_assistant.studies.fixed_settings import LIMITS, is_raised
from research_assistant.studies.study import make_key

_OF_THE_CALLER = ("api_key", "home", "thread", "record", "replay")
_URL = "OPENAI_BASE_URL"
_VARIABLES = {"MODEL_NAME": "model", _URL: "base_url"}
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
    about = {"given": given, "home": str(settings.home), "has_key": bool(settings.api_key)}
    return {"values": values, "described": described, **about}


def show_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The stored settings for a person to read."""
    return {**stored["values"], **stored["described"]}


def decode_settings(
    stored: Mapping[str, Any], own: Settings, environment: Mapping[str, str], server: str | None
) -> Settings:
    """The stored settings, with the objects of the caller's `own`, and its key where that belongs.

    `server` is where the study's assistant had its model, which may since have changed its port.
    """
    held = show_settings(encode_settings(own, environment))
    values = dict(stored["values"])
    for name in values.keys() & _PATHS:
        values[name] = _follow_move(values[name], Path(stored["home"]), own)
    url = own.base_url or environment.get(_URL)
    if server and values.get("base_url") == server and _get_host(url) == _get_host(server):
        values["base_url"] = url
    for name, description in stored["described"].items():
        if held.get(name) != description:
            raise NotStored(f"the setting `{name}` ({_shorten(description)})")
        values[name] = getattr(own, name)
    values |= {name: getattr(own, name) for name in _list_overriding(values, own)}
    values["retractions"] = own.retractions or find_retractions(stored)
    loaded = Settings.load(**values, home=own.home)
    settings = own.model_copy(
        update={
            name: getattr(loaded, name) if name in values else field.default
            for name, field in Settings.model_fields.items()
            if name not in _OF_THE_CALLER
        }
    )
    settings.model_fields_set.intersection_update({*stored["given"], "home", "record", "replay"})
    # One server's key does not go to another. One that came with no server is for the study's.
    is_same_server = (settings.base_url or environment.get(_URL)) == (url or server)
    providers = {find_provider(each.model) for each in (own, settings)} - {None}
    if is_same_server and (settings.base_url or len(providers) < 2):
        return settings
    if stored["has_key"]:
        raise NotStored("the `api_key`")
    return settings.model_copy(update={"api_key": None})


def find_retractions(stored: Mapping[str, Any] | None) -> Path | None:
    """The list of retractions that a study ran with, if it is still there."""
    location = stored and stored["values"].get("retractions")
    return Path(location) if location and Path(location).is_file() else None


def encode_environment(settings: Settings, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that stood in for a setting, unless they hold a key."""
    secrets = list_secrets(settings, environment)
    used = (name for name, setting in _VARIABLES.items() if getattr(settings, setting) is None)
    values = {name: environment[name] for name in used if name in environment}
    return {name: each for name, each in values.items() if mask_passwords(each, secrets) == each}


def decode_environment(
    stored: Mapping[str, str], own: Settings, environment: Mapping[str, str]
) -> dict[str, str]:
    """The caller's variables with the study's. Its address stays, as its key is for that one."""
    url = own.base_url or environment.get(_URL)
    return {**environment, **stored, **({_URL: url} if url and _URL in stored else {})}


def _list_overriding(values: Mapping[str, Any], own: Settings) -> list[str]:
    """The caller's settings that hold: a raised limit, and what forbids more than the study did."""
    was = {name: values.get(name, Settings.model_fields[name].default) for name in LIMITS}
    raised = [n for n in LIMITS if _is_given(own, n) and is_raised(n, was[n], getattr(own, n))]
    return [*raised, *(["offline"] if own.offline else [])]


def _is_given(settings: Settings, name: str) -> bool:
    return name in settings.model_fields_set and getattr(settings, name) is not None


def _get_host(url: str | None) -> str | None:
    return urlsplit(url or "").hostname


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
