"""No tools: the baseline of a comparison."""

from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Reading
from research_assistant.agents.styles.base import Expect, grammar_option
from research_assistant.agents.styles.plain import PlainStyle
from research_assistant.models.model import Model


class DirectStyle(PlainStyle):
    name = "direct"
    uses_tools = False

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        held = grammar_option(model, [expect.form]) if expect.form else expect.held_to_type(model)
        return model.chat.bind(**held) if held else model.chat

    def read(self, text: str) -> Reading:
        return Reading(answer=text.strip())
