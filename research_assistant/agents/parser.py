"""The last link of every pipeline: the reader, as a LangChain output parser."""

from typing import Any

from langchain_core.agents import AgentAction, AgentActionMessageLog, AgentFinish
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.outputs import Generation
from pydantic import ConfigDict, Field, SkipValidation

from research_assistant.agents.reading.reader import read_reply
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Reading
from research_assistant.agents.styles.base import Style

UNUSABLE = "unusable_reply"
"""Stands for the tool in a step whose reply named none."""

Decision = list[AgentAction] | AgentFinish


class ReadAction(AgentActionMessageLog):
    """One call of a reply, or a reply that could not be used."""

    reply: SkipValidation[AIMessage] = Field(repr=False, exclude=True)
    reading: SkipValidation[Reading] = Field(repr=False, exclude=True)


class ReadFinish(AgentFinish):
    """A reply that answers."""

    reply: SkipValidation[AIMessage] = Field(repr=False, exclude=True)
    reading: SkipValidation[Reading] = Field(repr=False, exclude=True)


class ReplyParser(BaseOutputParser[Decision]):
    """Never raises: what cannot be used becomes an action that tells the model why."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    style: Style
    toolbox: Toolbox

    def parse(self, text: str) -> Decision:
        return self._decide(AIMessage(text))

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Decision:
        message = getattr(result[0], "message", None)
        return self._decide(message) if message else self.parse(result[0].text)

    def _decide(self, reply: AIMessage) -> Decision:
        reading = read_reply(reply, self.toolbox, self.style.read, self.style.channel)
        read: dict[str, Any] = {"reply": reply, "reading": reading}
        if not reading.problem and not reading.calls:
            return ReadFinish(
                return_values={"output": reading.answer}, log=reading.answer or "", **read
            )
        requests = [(call.tool or UNUSABLE, call.args) for call in reading.calls]
        return [
            ReadAction(tool=tool, tool_input=args, log=reading.thought, message_log=[reply], **read)
            for tool, args in requests or [(UNUSABLE, {})]
        ]


def unpack(decision: Any) -> tuple[AIMessage, Reading]:
    """The reply behind a parser's output, and what it says."""
    carrier = decision[0] if isinstance(decision, list) else decision
    return carrier.reply, carrier.reading
