"""The ways in which a model can ask for a tool."""

from research_assistant.agents.styles.base import Style
from research_assistant.agents.styles.direct import DirectStyle
from research_assistant.agents.styles.functions import FunctionsStyle
from research_assistant.agents.styles.json import JsonStyle
from research_assistant.agents.styles.react import ReactStyle
from research_assistant.agents.styles.tools import ToolsStyle
from research_assistant.errors import SettingsError
from research_assistant.models.model import Model

AUTO = "auto"
_BEST_FOR_SMALL_MODELS = "json"

_STYLES: dict[str, Style] = {
    style.name: style
    for style in (ToolsStyle(), FunctionsStyle(), ReactStyle(), JsonStyle(), DirectStyle())
}


def check_style(name: str) -> None:
    if name != AUTO and name not in _STYLES:
        raise SettingsError(
            f"There is no style `{name}`. Use one of: {', '.join([AUTO, *_STYLES])}."
        )


def find_style(name: str, model: Model) -> Style:
    check_style(name)
    if name == AUTO:
        name = _BEST_FOR_SMALL_MODELS if model.small else "tools"
    return _STYLES[name]
