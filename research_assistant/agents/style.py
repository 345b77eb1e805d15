"""The base class of styles. A style is the notation in which a model asks for tools."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable

from research_assistant.agents.output import OutputType
from research_assistant.agents.pictures import Picture, add_pictures
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.models.grammar import build_grammar, json_value
from research_assistant.models.model import Model
from research_assistant.models.schemas import build_response_format, make_closed_object, make_strict
from research_assistant.models.wire import text_of

_UNUSABLE_CHARS = 400


@dataclass(frozen=True, kw_only=True)
class Expect:
    """What the next reply may be. `Style.bind` can pass this on to a server that enforces it."""

    tools: tuple[str, ...]
    """The names of the tools that it may call. Empty when the model must answer now."""
    answer: bool = True
    """Whether it may answer instead."""
    terse: bool = False
    """Whether it should be just the call or the answer, with no thought before or after."""
    output: OutputType | None = None
    """Private: the type that an answer must have."""
    form: str = ""
    """Private: a grammar's expression for the whole of a reply that has no tools on offer."""

    @property
    def value_rule(self) -> str | None:
        """Private: the grammar's expression for a typed answer."""
        return json_value(self.output.schema) if self.output else None

    def schema_options(self, model: Model) -> dict[str, Any]:
        """Private: the options that make a server enforce the answer's type.

        There are none while a tool may be called, as on several servers a schema prevents that.
        """
        if not (self.output and model.speaks_openai) or self.tools:
            return {}
        if model.embedded:
            return {"grammar": build_grammar([json_value(self.output.schema)])}
        schema = self.output.schema
        schema = schema if schema.get("type") == "object" else make_closed_object({"value": schema})
        enforced = make_strict(schema)
        return {
            "response_format": build_response_format("answer", enforced or schema, bool(enforced))
        }

    @property
    def embedded_options(self) -> dict[str, Any]:
        """Private: the options that make the embedded model call a tool, or give the right type."""
        calls: dict[str, Any] = {} if self.answer else {"must_call": self.tools}
        return calls | ({"answer_rule": self.value_rule} if self.output else {})


def make_grammar_option(model: Model, alternatives: Sequence[str]) -> dict[str, Any]:
    """The option that holds a reply to one of these expressions, on llama.cpp's server.

    Other servers ignore it, or refuse it once.
    """
    option = {"grammar": build_grammar(alternatives)}
    return option if model.embedded else {"extra_body": option} if model.speaks_openai else {}


@dataclass(frozen=True, kw_only=True)
class Round:
    """One reply of the model, and what it was told in return."""

    reply: AIMessage
    reading: Reading
    observations: tuple[str, ...]
    """One for each call; for a reply with no usable call, just what was wrong with it."""
    failed: bool = False
    """Whether any of its steps failed."""
    pictures: tuple[Picture, ...] = ()
    """Private: what its calls returned as pictures. `Style.scratchpad` shows them."""


class Style:
    """A notation in which the model asks for tools.

    A subclass needs `name`, `read` and `write_call`.
    """

    name: str
    """What `style=` calls it."""
    instructions: str = ""
    """Added to the system prompt, with the tools' descriptions in place of `{tools}`."""
    channel: Literal["text", "tool_calls", "function_call"] = "text"
    """Where in a reply the calls are expected."""
    uses_tools: bool = True
    calls_from_code: bool = False
    """Whether the model's Python code has the other tools as functions."""

    def start(self) -> Self:
        """The object that serves one question. A style that keeps state returns a new one."""
        return self

    def prepare(self, rounds: Sequence[Round], expect: Expect) -> None:
        """Called before each request, for a style whose state depends on the work so far."""

    def write_instructions(self, toolbox: Toolbox) -> str:
        """The `instructions`, for these tools."""
        return self.instructions.replace("{tools}", toolbox.describe())

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        """The middle of the pipeline: `model.chat`, with any options bound to it."""
        return model.chat

    def read(self, text: str) -> Reading | None:
        """What a reply says. With None, the shared reader takes plain text as the answer."""
        return None

    def answer_so_far(self, text: str) -> str:
        """The part of an unfinished reply that surely starts the answer, and can be streamed."""
        return ""

    def write_call(self, call: Call, thought: str, toolbox: Toolbox) -> str:
        """A call as the model should have written it."""
        raise NotImplementedError(f"The style `{self.name}` needs a `write_call` method.")

    def write_answer(self, answer: str) -> str:
        """An answer as the model should have written it."""
        return answer

    def write_round(self, round_: Round, toolbox: Toolbox) -> list[BaseMessage]:
        """The messages that show a round: each call, then `Observation:` and its result."""
        messages: list[BaseMessage] = []
        for call, observation in zip(round_.reading.calls, round_.observations, strict=True):
            thought = "" if messages else round_.reading.thought
            messages.append(AIMessage(self.write_call(call, thought, toolbox)))
            messages.append(HumanMessage(f"Observation: {observation}"))
        return messages

    def scratchpad(self, rounds: Sequence[Round], toolbox: Toolbox) -> list[BaseMessage]:
        """This question's work so far, as messages."""
        messages: list[BaseMessage] = []
        for round_ in rounds:
            if round_.reading.calls:
                messages += add_pictures(self.write_round(round_, toolbox), round_.pictures)
            elif not round_.reading.problem:
                draft = self.write_answer(round_.reading.answer or "")
                messages += [AIMessage(draft), HumanMessage(round_.observations[0])]
            else:
                said = strip_thinking(text_of(round_.reply.content)).strip()
                shown = said if len(said) <= _UNUSABLE_CHARS else f"{said[:_UNUSABLE_CHARS]}…"
                messages += [AIMessage(shown or "…"), HumanMessage(round_.observations[0])]
        return messages
