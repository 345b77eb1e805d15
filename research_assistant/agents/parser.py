"""The output parser: it turns a model's reply into LangChain's `AgentAction`s or `AgentFinish`."""

from typing import Any

from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import BaseOutputParser
from langchain_core.outputs import Generation, LLMResult
from pydantic import ConfigDict

from research_assistant.agents.decisions import Decision, ReplyAction, ReplyFinish, make_decision
from research_assistant.agents.output import OutputType
from research_assistant.agents.reading.fences import strip_fence
from research_assistant.agents.reading.labels import has_opening_label
from research_assistant.agents.reading.replies import CUT_OFF, check_reading, read_reply
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Style
from research_assistant.errors import SettingsError
from research_assistant.models.wire import text_of
from research_assistant.prompts.loading import read_prompt


class ReplyParser(BaseOutputParser[list[AgentAction] | AgentFinish]):
    """Reads a reply in one style. What cannot be used becomes an action that says why."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    style: Style
    toolbox: Toolbox
    output: OutputType | None = None

    def parse(self, text: str) -> Any:
        return self.decide(AIMessage(text))

    def parse_result(self, result: list[Generation], *, partial: bool = False) -> Any:
        message = getattr(result[0], "message", None)
        return self.decide(message) if message else self.parse(result[0].text)

    def convert(self, parsed: Any, reply: AIMessage) -> Decision:
        """A decision from what a user's runnable gave or raised. It may end in another parser."""
        parts: Any = parsed if isinstance(parsed, list) else [parsed]
        if parts and all(isinstance(part, ReplyAction | ReplyFinish) for part in parts):
            return parsed if isinstance(parsed, ReplyFinish) else parts
        if isinstance(parsed, OutputParserException):
            reading = Reading(problem=parsed.observation or str(parsed).partition("\n")[0])
        elif isinstance(parsed, AgentFinish):
            reading = Reading(answer=text_of(parsed.return_values.get("output", parsed.log)))
        elif all(isinstance(part, AgentAction) for part in parts):
            calls = (Call(a.tool, a.tool_input, getattr(a, "tool_call_id", "")) for a in parts)
            reading = Reading(calls=tuple(calls))
        else:
            raise SettingsError(
                f"`agent.runnable` gave a {type(parsed).__name__}. End it with an output parser, "
                "which gives `AgentAction`s or an `AgentFinish`."
            )
        reading = check_reading(reading, reply, self.toolbox, as_json=False)
        decision = make_decision(reply, reading, self.style)
        if isinstance(decision, list) and reading.calls:
            for action, original in zip(decision, parts, strict=True):
                action.original = original
        return decision

    def decide(self, reply: AIMessage) -> Decision:
        reading = read_reply(reply, self.toolbox, self.style.read, self.style.channel)
        if value := self._find_bare_value(reply, reading):
            reading = Reading(answer=value)
        if reading.calls and not self.toolbox.definitions:
            reading = Reading(problem=read_prompt("no_tools"))
        return make_decision(reply, reading, self.style)

    def _find_bare_value(self, reply: AIMessage, reading: Reading) -> str:
        """The reply, if it is just the typed value, which may look like a call or lack a label."""
        if not self.output or reading.problem == CUT_OFF or reading.interim:
            return ""
        text = strip_thinking(text_of(reply.content)).strip()
        is_call = any(call.tool in self.toolbox for call in reading.calls) or reply.tool_calls
        is_read = reading.answer and not (reading.repaired and strip_fence(text).strip() == text)
        if is_call or is_read or "action_input" in text or has_opening_label(text):
            return ""
        is_prose = self.output.schema == {"type": "string"} and not text.startswith('"')
        return text if not is_prose and self.output.accepts(text) else ""


class LastReply(BaseCallbackHandler):
    """Keeps the model's reply, with its usage, which a user's own parser does not pass on."""

    reply = AIMessage("")

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        generation = response.generations[0][0]
        self.reply = getattr(generation, "message", None) or AIMessage(generation.text)
