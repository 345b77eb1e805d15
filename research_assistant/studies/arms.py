"""The arms of a comparison, from the styles and models or the settings that the user gave."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from research_assistant.agents.styles.registry import BUILT_IN, check_style
from research_assistant.errors import SettingsError
from research_assistant.models.choose import inherit_access, name_of
from research_assistant.runtime.arm import NAMED, ArmSettings
from research_assistant.settings import Settings

_SHARED = ("home", "thread", "record", "replay")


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
    changes = {"agent": changes} if callable(changes) else changes
    if not (isinstance(name, str) and name.strip() and isinstance(changes, Mapping)):
        raise SettingsError(
            f"The arm {name!r} needs a text as its name, and a dict of settings or a function."
        )
    if "agent" in changes:
        return _make_function_arm(base, name, changes)
    for shared in changes.keys() & _SHARED:
        raise SettingsError(f"The arm `{name}` cannot have a `{shared}` of its own. Leave it out.")
    inherited = {field: getattr(base, field) for field in base.model_fields_set}
    try:
        settings = Settings.load(**inherited | dict(changes))
        check_style(settings.style)
    except SettingsError as error:
        raise SettingsError(f"In the arm `{name}`: {error}") from None
    own = [setting for setting, value in changes.items() if value is not None]
    return ArmSettings(name, inherit_access(base, settings, own), NAMED + name)


def _make_function_arm(base: Settings, name: str, changes: Mapping[str, Any]) -> ArmSettings:
    if not callable(changes["agent"]) or changes.keys() - {"agent", "version"}:
        raise SettingsError(
            f"The arm `{name}` takes a function as its `agent`, and beside it only a `version`."
        )
    if base.record or base.replay:
        raise SettingsError(
            f"The arm `{name}` is a function, whose requests cannot be recorded or replayed. "
            "Leave out `record` and `replay`."
        )
    version = str(changes.get("version", ""))
    return ArmSettings(name, base, NAMED + name, agent=changes["agent"], version=version)


def _cross_styles_and_models(settings: Settings, styles: Any, models: Any) -> list[ArmSettings]:
    """An arm for every style on every model. With no `styles`, all the built-in ones."""
    is_remote = "://" in settings.sandbox  # A PandoraBox server cannot run the `code` style.
    usual = [style for style in BUILT_IN if not (style == "code" and is_remote)]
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
