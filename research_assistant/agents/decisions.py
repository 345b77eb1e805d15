"""What the agent decides at each step: LangChain's actions and finish, with the reply behind."""

from dataclasses import dataclass
from typing import Any

from langchain_core.agents import AgentAction, AgentActionMessageLog, AgentFinish
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from pydantic import Field, SkipValidation

from research_assistant.agents.pictures import Picture
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.style import Style
from research_assistant.results import UNUSABLE, Step

Steps = list[tuple[AgentAction, Any]]
"""LangChain's `intermediate_steps`: each action so far, with its observation."""


class ReplyAction(AgentActionMessageLog):
    """One call of a reply, or a whole reply that could not be used."""

    call: SkipValidation[Call] = Field(repr=False, exclude=True)
    reply: SkipValidation[AIMessage] = Field(repr=False, exclude=True)
    reading: SkipValidation[Reading] = Field(repr=False, exclude=True)
    style: Any = Field(default=None, repr=False, exclude=True)
    """The style that read the reply, with any state that it keeps for this question."""
    step: SkipValidation[Step | None] = Field(default=None, repr=False, exclude=True)
    """How the call went. Only `ResearchExecutor` fills it in."""
    pictures: SkipValidation[tuple[Picture, ...]] = Field(default=(), repr=False, exclude=True)
    """What the call returned as pictures, and the calls that its code made."""
    original: SkipValidation[AgentAction | None] = Field(default=None, repr=False, exclude=True)
    """The action as a user's own parser made it, which their runnable expects to get back."""


class ReplyFinish(AgentFinish):
    """A reply that answers the question."""

    reply: SkipValidation[AIMessage] = Field(repr=False, exclude=True)
    reading: SkipValidation[Reading] = Field(repr=False, exclude=True)


Decision = list[ReplyAction] | ReplyFinish


@dataclass(frozen=True, kw_only=True)
class Move:
    """What a guide does next. With neither calls nor an answer, it lets the model lead."""

    calls: tuple[Call, ...] = ()
    answer: str | None = None
    first_tools: tuple[str, ...] = ()
    """The tools of which the model must then call one."""


class UnusableReply(OutputParserException):
    """A reply, or a call in one, that cannot be used. `handle_parsing_errors` deals with it."""

    def __init__(self, action: ReplyAction) -> None:
        problem = action.call.problem
        super().__init__(problem, f"Error: {problem}", action.reply.text, send_to_llm=True)
        self.action = action


def make_decision(reply: AIMessage, reading: Reading, style: Style) -> Decision:
    """An action for each call, or one that says why the reply is unusable, or else the finish."""
    if reading.problem or reading.calls:
        calls = reading.calls or [Call("", {}, problem=reading.problem)]
        return [make_action(call, reply, reading, style) for call in calls]
    answer = reading.answer or ""
    return ReplyFinish(return_values={"output": answer}, log=answer, reply=reply, reading=reading)


def make_action(call: Call, reply: AIMessage, reading: Reading, style: Style) -> ReplyAction:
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


def get_first(decision: Decision) -> ReplyAction | ReplyFinish:
    """The part of a decision that has its `reply` and `reading`."""
    return decision[0] if isinstance(decision, list) else decision
