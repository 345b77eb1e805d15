"""The ways in which a model can ask for a tool."""

from langchain_core.language_models import BaseChatModel

from research_assistant.agents.styles.base import Style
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
    style.name: style
    for style in (ToolsStyle(), FunctionsStyle(), ReactStyle(), JsonStyle(), DirectStyle())
}
COMPARED = tuple(_STYLES)
"""What `compare` runs when it is given no styles."""
_PLANS = {name: PlanStyle(_STYLES[name]) for name in ("tools", "react", "json")}
"""The `plan` style, for each style that `auto` can mean."""
_STYLES |= {"code": CodeStyle(), "plan": _PLANS["tools"]}


def register_style(style: Style) -> None:
    """Make a style of your own available under its name, in this process."""
    name = getattr(style, "name", None)
    if not isinstance(style, Style) or not isinstance(name, str):
        raise SettingsError("Pass an instance of a `Style` subclass that has a `name`.")
    # A user's style may replace the built-in `code` or `plan`.
    if name in (AUTO, *COMPARED):
        raise SettingsError(f"`{name}` is a built-in style. Give yours another `name`.")
    _STYLES[name] = style


def style_names() -> list[str]:
    return [AUTO, *_STYLES]


def check_style(name: str) -> None:
    if name not in style_names():
        raise SettingsError(f"There is no style `{name}`. Use one of: {', '.join(style_names())}.")


def find_style(name: str, model: Model) -> Style:
    check_style(name)
    native = type(model.chat).bind_tools is not BaseChatModel.bind_tools
    usual = model.auto_style or ("tools" if native else "json")
    style = _STYLES[usual if name == AUTO else name]
    return _PLANS[usual] if style is _PLANS["tools"] else style
