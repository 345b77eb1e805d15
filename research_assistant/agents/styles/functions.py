"""OpenAI's legacy function calling."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, FunctionMessage
from langchain_core.runnables import Runnable

from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Round
from research_assistant.agents.styles.direct import DirectStyle
from research_assistant.agents.styles.plain_answer import PlainStyle
from research_assistant.models.model import Model
from research_assistant.models.wire import ECHOED


class FunctionsStyle(PlainStyle):
    name = "functions"
    channel = "function_call"

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        if not toolbox.definitions:  # Servers refuse an empty list of functions.
            return DirectStyle().bind(model, toolbox, expect)
        options: dict[str, Any] = {"functions": list(toolbox.definitions.values())}
        if not expect.tools:
            typed = expect.embedded_options if model.embedded else expect.schema_options(model)
            options |= {"function_call": "none", **typed}
        elif model.embedded:
            options |= expect.embedded_options
        elif not expect.answer and len(expect.tools) == 1:
            options["function_call"] = {"name": expect.tools[0]}
        return model.chat.bind(**options)

    def write_round(self, round_: Round, toolbox: Toolbox) -> list[BaseMessage]:
        echoes = {k: v for k, v in round_.reply.additional_kwargs.items() if k in ECHOED}
        messages: list[BaseMessage] = []
        for call, observation in zip(round_.reading.calls, round_.observations, strict=True):
            name = call.tool or "unnamed"
            function = {"name": name, "arguments": json.dumps(call.args, ensure_ascii=False)}
            thought = "" if messages else round_.reading.thought
            messages.append(
                AIMessage(thought, additional_kwargs={**echoes, "function_call": function})
            )
            messages.append(FunctionMessage(content=observation, name=name))
        return messages
