"""The arms of a comparison, from the styles and models or the settings that the user gave."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.agents.styles.registry import BUILT_IN, check_style
from research_assistant.errors import SettingsError
from research_assistant.models.choose import inherit_access, name_of
from research_assistant.runtime.arm import AGENT_SETTINGS, NAMED, ArmSettings
from research_assistant.runtime.session import Session
from research_assistant.settings import Settings
from research_assistant.tools.python.tool_functions import PYTHON

_SHARED = ("home", "thread", "record", "replay", "retractions")


def make_arms(settings: Settings, styles: Any, models: Any, arms: Any) -> list[ArmSettings]:
    """Check the arguments of `compare`, and make its arms."""
    if arms is None:
        return _cross_styles_and_models(settings, styles, models)
    if styles is not None or models is not None:
        raise SettingsError(
            "`arms` cannot go with `styles` or `models`. Give each arm its `style` and `model`."
        )
    if not (isinstance(arms, Mapping) and arms):
        raise SettingsError(
            '`arms` must map names to settings, as in {"coder": {"style": "code"}}.'
        )
    return [_make_named_arm(settings, name, changes) for name, changes in arms.items()]


def _make_named_arm(base: Settings, name: Any, changes: Any) -> ArmSettings:
    changes = {"agent": changes} if _is_agent(changes) else changes
    if not (isinstance(name, str) and name.strip() and isinstance(changes, Mapping)):
        raise SettingsError(
            f"The arm {name!r} needs a text as its name, and a dict of settings or an agent: a "
            "Runnable (a graph must be compiled), an assistant or a function."
        )
    if "agent" in changes:
        return _make_agent_arm(base, name, changes)
    for shared in changes.keys() & _SHARED:
        raise SettingsError(f"The arm `{name}` cannot have a `{shared}` of its own. Leave it out.")
    own = [setting for setting, value in changes.items() if value is not None]
    settings = _change_settings(base, name, changes)
    return ArmSettings(name, inherit_access(base, settings, own), NAMED + name)


def _change_settings(base: Settings, name: str, changes: Mapping[str, Any]) -> Settings:
    inherited = {field: getattr(base, field) for field in base.model_fields_set}
    try:
        settings = Settings.load(**inherited | dict(changes))
        check_style(settings.style)
    except SettingsError as error:
        raise SettingsError(f"In the arm `{name}`: {error}") from None
    return settings


def _is_agent(thing: Any) -> bool:
    return callable(thing) or isinstance(thing, Runnable) or _find_session(thing) is not None


def _find_session(thing: Any) -> Session | None:
    """The session of a `ResearchAssistant`, which this layer cannot import."""
    session = getattr(thing, "_session", None)
    return session if isinstance(session, Session) else None


def _make_agent_arm(base: Settings, name: str, changes: Mapping[str, Any]) -> ArmSettings:
    agent, version = changes["agent"], str(changes.get("version", ""))
    if not _is_agent(agent) or changes.keys() - {"agent", "version", *AGENT_SETTINGS}:
        raise SettingsError(
            f"The arm `{name}` takes a Runnable, an assistant or a function as its `agent`, and "
            f"beside it only a `version`, {', '.join(f'`{each}`' for each in AGENT_SETTINGS)}."
        )
    session = _find_session(agent)
    own = session.arm.given.settings if session else base
    checked = _change_settings(own, name, {k: changes[k] for k in changes.keys() & AGENT_SETTINGS})
    own = own.model_copy(update={k: getattr(checked, k) for k in changes.keys() & AGENT_SETTINGS})
    if own.replay and own.replay != base.replay:
        raise SettingsError(f"The arm `{name}` cannot have a `replay` of its own. Leave it out.")
    own = own.model_copy(update={shared: getattr(base, shared) for shared in _SHARED})
    if not session or session.has_changed_executor:
        agent = session.executor() if session else agent
        return ArmSettings(name, own, NAMED + name, agent=agent, version=version)
    alias = f"{NAMED}{name} {version}" if version else NAMED + name
    return ArmSettings(name, own, alias, version=version, frames=dict(session.arm.frames))


def _cross_styles_and_models(settings: Settings, styles: Any, models: Any) -> list[ArmSettings]:
    """An arm for every style on every model. With no `styles`, all the built-in ones."""
    # The `code` style needs the Python tool, and cannot run on a PandoraBox server.
    lacks_code = "://" in settings.sandbox or PYTHON in settings.without
    usual = [style for style in BUILT_IN if not (style == "code" and lacks_code)]
    styles = usual if styles is None else read_list("styles", styles)
    for style in styles:
        check_style(style)
    aliased = {"": settings.model} if models is None else {}
    for number, model in enumerate([] if models is None else read_list("models", models), 1):
        name = name_of(model)
        aliased[f"{name}#{number}" if name in aliased else name] = model
    arms = []
    for (alias, model), style in product(aliased.items(), styles):
        name = f"{alias}/{style}" if len(aliased) > 1 else style
        own = settings.model_copy(update={"model": model, "style": style})
        arms.append(ArmSettings(name, inherit_access(settings, own), alias))
    return arms


def read_list(name: str, value: Any) -> list[Any]:
    """The items of an argument that is a list, a text with commas, or a single value."""
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    # A chat model is one item, although every pydantic model is iterable.
    items = list(value) if isinstance(value, Iterable) and not hasattr(value, "invoke") else [value]
    if not items:
        raise SettingsError(f"`{name}` is empty. Give at least one, or leave it out.")
    for place, item in enumerate(items):
        if isinstance(item, str) and item in items[:place]:
            raise SettingsError(f"`{name}` has `{item}` twice. To run it again, use `repeats`.")
    return items
