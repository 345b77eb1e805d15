"""No tools: the baseline of a comparison."""

from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.agents.reading.results import Reading
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, make_grammar_option
from research_assistant.agents.styles.plain_answer import PlainStyle
from research_assistant.models.model import Model


class DirectStyle(PlainStyle):
    name = "direct"
    uses_tools = False

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        options = (
            make_grammar_option(model, [expect.form])
            if expect.form
            else expect.schema_options(model)
        )
        return model.chat.bind(**options) if options else model.chat

    def read(self, text: str) -> Reading:
        return Reading(answer=text.strip())
