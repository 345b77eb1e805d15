"""Native tool calls, several at once."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable

from research_assistant.agents.pipeline import bind_tools
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Round
from research_assistant.agents.styles.direct import DirectStyle
from research_assistant.agents.styles.plain_answer import PlainStyle
from research_assistant.models.model import Model
from research_assistant.models.wire import text_of


class ToolsStyle(PlainStyle):
    name = "tools"
    channel = "tool_calls"

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        if not toolbox.definitions:  # Servers refuse an empty list of tools.
            return DirectStyle().bind(model, toolbox, expect)
        bound = bind_tools(model, toolbox, expect)
        options = {} if model.embedded else expect.schema_options(model)
        return bound.bind(**options) if options else bound

    def write_round(self, round_: Round, toolbox: Toolbox) -> list[BaseMessage]:
        reply, calls = round_.reply, round_.reading.calls
        # Content blocks may hold signed reasoning, which has to go back untouched.
        signed = bool(reply.tool_calls) and reply.content != text_of(reply.content)
        extras = reply.additional_kwargs
        request = AIMessage(
            content=reply.content if signed else round_.reading.thought,
            tool_calls=[
                {
                    "name": call.tool or "unnamed",
                    "args": call.args,
                    "id": call.id,
                    "type": "tool_call",
                }
                for call in calls
            ],
            additional_kwargs={k: v for k, v in extras.items() if k != "function_call"},
            response_metadata=reply.response_metadata,
        )
        results = zip(calls, round_.observations, strict=True)
        return [request, *(ToolMessage(text, tool_call_id=call.id) for call, text in results)]
