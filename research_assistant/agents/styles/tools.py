"""Native tool calls, several at once."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable

from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.styles.base import Expect, Round
from research_assistant.agents.styles.plain import PlainStyle
from research_assistant.errors import StyleError
from research_assistant.models.model import Model
from research_assistant.models.wire import text_of


class ToolsStyle(PlainStyle):
    name = "tools"
    channel = "tool_calls"

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        tools = [{"type": "function", "function": tool} for tool in toolbox.definitions.values()]
        choice = expect.demands if model.embedded else {}
        if not expect.answer and model.speaks_openai and not model.embedded:
            choice["tool_choice"] = expect.tools[0] if len(expect.tools) == 1 else "required"
        # Other providers' classes read "none" as the name of a tool.
        if not expect.tools and model.speaks_openai:
            choice["tool_choice"] = "none"
        try:
            bound = model.chat.bind_tools(tools, **choice)
        except NotImplementedError:
            raise StyleError(
                f'`{model.name}` has no native tool calls. Use style="json" or style="react".'
            ) from None
        held = {} if model.embedded else expect.held_to_type(model)
        return bound.bind(**held) if held else bound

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
