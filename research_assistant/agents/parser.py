"""The output parser: it turns a model's reply into LangChain's `AgentAction`s or `AgentFinish`."""

from typing import Any

from langchain_core.agents import AgentAction, AgentActionMessageLog, AgentFinish
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.outputs import Generation
from pydantic import ConfigDict, Field, SkipValidation

from research_assistant.agents.output import OutputType
from research_assistant.agents.reading.fences import unfenced
from research_assistant.agents.reading.labels import starts_labelled
from research_assistant.agents.reading.reader import CUT_OFF, read_reply
from research_assistant.agents.reading.thinking import without_thinking
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Style
from research_assistant.models.wire import text_of
from research_assistant.prompts import read_prompt
from research_assistant.results import UNUSABLE, Step


class ReplyAction(AgentActionMessageLog):
    """One call of a reply, or a whole reply that could not be used."""

    call: SkipValidation[Call] = Field(repr=False, exclude=True)
    reply: SkipValidation[AIMessage] = Field(repr=False, exclude=True)
    reading: SkipValidation[Reading] = Field(repr=False, exclude=True)
    style: Any = Field(default=None, repr=False, exclude=True)
    """The style that read the reply, with any state that it keeps for this question."""
    step: SkipValidation[Step | None] = Field(default=None, repr=False, exclude=True)
    """How the call went. Only `ResearchExecutor` fills it in."""


class ReplyFinish(AgentFinish):
    """A reply that answers the question."""

    reply: SkipValidation[AIMessage] = Field(repr=False, exclude=True)
    reading: SkipValidation[Reading] = Field(repr=False, exclude=True)


Decision = list[ReplyAction] | ReplyFinish


class ReplyParser(BaseOutputParser[list[AgentAction] | AgentFinish]):
    """Reads a reply in one style. What cannot be used becomes an action that says why."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    style: Style
    toolbox: Toolbox
    output: OutputType | None = None

    def parse(self, text: str) -> Any:
        return self._decide(AIMessage(text))

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        message = getattr(result[0], "message", None)
        return self._decide(message) if message else self.parse(result[0].text)

    def _decide(self, reply: AIMessage) -> Decision:
        reading = read_reply(reply, self.toolbox, self.style.read, self.style.channel)
        if value := self._bare_value(reply, reading):
            reading = Reading(answer=value)
        if reading.calls and not self.toolbox.definitions:
            reading = Reading(problem=read_prompt("no_tools"))
        if reading.problem or reading.calls:
            calls = reading.calls or [Call("", {}, problem=reading.problem)]
            return [action_for(call, reply, reading, self.style) for call in calls]
        answer = reading.answer or ""
        return ReplyFinish(
            return_values={"output": answer}, log=answer, reply=reply, reading=reading
        )

    def _bare_value(self, reply: AIMessage, reading: Reading) -> str:
        """The reply, if it is just the typed value, which may look like a call or lack a label."""
        if not self.output or reading.problem == CUT_OFF or reading.interim:
            return ""
        text = without_thinking(text_of(reply.content)).strip()
        is_call = any(call.tool in self.toolbox for call in reading.calls) or reply.tool_calls
        is_read = reading.answer and not (reading.repaired and unfenced(text).strip() == text)
        if is_call or is_read or "action_input" in text or starts_labelled(text):
            return ""
        is_prose = self.output.schema == {"type": "string"} and not text.startswith('"')
        return text if not is_prose and self.output.accepts(text) else ""


def action_for(call: Call, reply: AIMessage, reading: Reading, style: Style) -> ReplyAction:
    """The action for one call. Its `log` is what `verbose=True` prints."""
    said = f"Invoking `{call.tool}` with {call.args}" if call.tool else "The reply was not used."
    return ReplyAction(
        tool=UNUSABLE if call.problem else call.tool,
        tool_input=call.args,
        log=f"{reading.thought}\n{said}\n".lstrip(),
        message_log=[reply],
        call=call,
        reply=reply,
        reading=reading,
        style=style,
    )


def first_of(decision: Decision) -> ReplyAction | ReplyFinish:
    """The part of a decision that has its `reply` and `reading`."""
    return decision[0] if isinstance(decision, list) else decision
