"""The styles by name. A new one is a subclass of `Style`, and an entry in `_STYLES`."""

from langchain_core.language_models import BaseChatModel

from research_assistant.agents.style import Style
from research_assistant.agents.styles.code import CodeStyle
from research_assistant.agents.styles.direct import DirectStyle
from research_assistant.agents.styles.functions import FunctionsStyle
from research_assistant.agents.styles.json import JsonStyle
from research_assistant.agents.styles.plan import PlanStyle
from research_assistant.agents.styles.react import ReactStyle
from research_assistant.agents.styles.tools import ToolsStyle
from research_assistant.errors import SettingsError
from research_assistant.models.model import Model

AUTO = "auto"

_STYLES: dict[str, Style] = {
    "tools": ToolsStyle(),
    "functions": FunctionsStyle(),
    "react": ReactStyle(),
    "json": JsonStyle(),
    "code": CodeStyle(),
    "plan": PlanStyle(ToolsStyle()),
    "direct": DirectStyle(),
}
BUILT_IN = tuple(_STYLES)

_PLANS = {name: PlanStyle(_STYLES[name]) for name in ("tools", "react", "json")}
"""The `plan` style, for each style that `auto` can mean."""


def register_style(style: Style) -> None:
    """Make a style of your own available under its name, in this process."""
    name = getattr(style, "name", None)
    if not isinstance(style, Style) or not isinstance(name, str):
        raise SettingsError("Pass an instance of a `Style` subclass that has a `name`.")
    if name in (AUTO, *BUILT_IN):
        raise SettingsError(f"`{name}` is a built-in style. Give yours another `name`.")
    _STYLES[name] = style


def list_styles() -> list[str]:
    return [AUTO, *_STYLES]


def check_style(name: str) -> None:
    if name not in list_styles():
        raise SettingsError(f"There is no style `{name}`. Use one of: {', '.join(list_styles())}.")


def find_style(name: str, model: Model) -> Style:
    check_style(name)
    usual = model.auto_style or _choose_for(model)
    return _PLANS[usual] if name == "plan" else _STYLES[usual if name == AUTO else name]


def _choose_for(model: Model) -> str:
    """What `auto` means."""
    if model.guided and model.embedded:
        return "react"  # The styles score alike, and this takes the fewest tokens.
    return "json" if type(model.chat).bind_tools is BaseChatModel.bind_tools else "tools"
