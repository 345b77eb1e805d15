"""Jobs: the short requests that a guide makes of the model, each with a prompt of its own.

A job's prompt is a file in `prompts/guided`: a system message and worked examples. It is the same
for every question, so the embedded server reads it once and keeps it on disk. A job that
`answers` the user has examples that reply in their language. It gets their instructions, as does
one that writes a query or code.
"""

import math
import tomllib
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

from langchain_core.callbacks import Callbacks
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.tools import BaseTool

from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.decisions import Move, get_first
from research_assistant.agents.examples import write_example
from research_assistant.agents.language import ENGLISH, Language, detect_language
from research_assistant.agents.limits import CUT_OFF_ERROR, check_budget
from research_assistant.agents.output import OutputType
from research_assistant.agents.reading.replies import CUT_OFF
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.request import Request
from research_assistant.agents.style import Expect, Round, Style
from research_assistant.agents.styles.direct import DirectStyle
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.prompts.loading import LAST_FIXED, read_prompt
from research_assistant.redaction import redact
from research_assistant.tools.base import ToolContext, ToolResult

T = TypeVar("T")
Moves = Generator[Move, None, T]
"""A piece of a guide's work: it yields the calls that the executor is to make, and returns a T."""

NOT_FOUND = "NOT FOUND"
"""What the examples teach the model to say when it has nothing to answer from."""

_DIRECT = DirectStyle()
_NO_TOOLS = Toolbox(())


@cache
def read_job(name: str) -> dict[str, Any]:
    return tomllib.loads(read_prompt(f"guided/{name}", "toml"))


@dataclass
class Jobs:
    """What a guide can do in one turn: have the model do a job, and have a call made."""

    agent: ResearchAgent
    turn: Turn
    callbacks: Callbacks
    _results: dict[str, ToolResult] = field(default_factory=dict)

    @property
    def question(self) -> str:
        """The user's message, as they typed it."""
        return self.turn.input.question

    @property
    def context(self) -> ToolContext:
        """What all the tools share."""
        return next(iter(self.turn.tools.values())).context

    @property
    def steps_left(self) -> float:
        return (self.turn.limits.steps or math.inf) - self.turn.iterations

    def write(
        self,
        job: str,
        text: str,
        *,
        history: Any = (),
        form: str = "",
        output: OutputType | None = None,
        streaming: bool = False,
        language: Language | None = None,
    ) -> str:
        """The model's reply to a job that has no tool. `form` is a grammar's expression for it."""
        expect = Expect(tools=(), form=form, output=output)
        request = self._make_request(job, _DIRECT, _NO_TOOLS, text, expect, language)
        reading = self._ask(replace(request, inputs={"chat_history": history}, streaming=streaming))
        if reading.problem == CUT_OFF:
            raise Stopped("cut_off", CUT_OFF_ERROR, "" if form else reading.answer or "")
        return reading.answer or ""

    def act(
        self, job: str, tool: BaseTool, text: str, rounds: Sequence[Round], expect: Expect
    ) -> Reading:
        """The model's next reply in a job that has a tool, in the notation of the turn's style."""
        text = redact(text, self.context.secrets)
        request = self._make_request(job, self.turn.style, Toolbox([tool]), text, expect)
        return self._ask(replace(request, rounds=list(rounds)))

    def run(self, *calls: Call) -> Moves[list[ToolResult]]:
        """The results of these calls. One that has been made before is not made again."""
        keys = [repr((call.tool, call.args)) for call in calls]
        new = {key: call for key, call in zip(keys, calls, strict=True) if key not in self._results}
        if new:
            yield Move(calls=tuple(new.values()))
            self._results |= zip(new, self.turn.results[-len(new) :], strict=True)
        return [self._results[key] for key in keys]

    def _ask(self, request: Request) -> Reading:
        check_budget(self.turn)
        return get_first(self.agent.ask(request, self.turn)).reading

    def _make_request(
        self,
        job: str,
        style: Style,
        toolbox: Toolbox,
        text: str,
        expect: Expect,
        language: Language | None = None,
    ) -> Request:
        return Request(
            prompt=self._build_prompt(job, style, toolbox, language),
            style=style,
            toolbox=toolbox,
            expect=expect,
            question=text,
            budget=self.agent.budget,
            callbacks=self.callbacks,
        )

    def _build_prompt(
        self, name: str, style: Style, toolbox: Toolbox, language: Language | None
    ) -> ChatPromptTemplate:
        job = read_job(name)
        language = language or (detect_language(self.question) if job.get("answers") else ENGLISH)
        notation = style.write_instructions(toolbox)
        instructions = self.agent.instructions if job.get("answers") or toolbox.definitions else ""
        system = [job["system"].strip(), notation, instructions]
        messages: list[BaseMessage] = [SystemMessage("\n\n".join(filter(None, system)))]
        for number, example in enumerate(job.get("examples", ())):
            asked, reply = example["user"].strip(), example.get(language.name, example["reply"])
            if "call" in example:
                (tool,) = toolbox.definitions
                arguments = {toolbox.sole_argument(tool): example["call"].strip()}
                call = Call(tool, arguments, id=f"example{number:02}")
                result = language.remind(example["result"].strip())
                messages += [HumanMessage(asked), *write_example(call, result, style, toolbox)]
            else:
                messages.append(
                    HumanMessage(asked if toolbox.definitions else language.remind(asked))
                )
            messages.append(AIMessage(style.write_answer(reply.strip())))
        messages[-1].additional_kwargs[LAST_FIXED] = True
        history, work = MessagesPlaceholder("chat_history"), MessagesPlaceholder("agent_scratchpad")
        return ChatPromptTemplate([*messages, history, ("human", "{input}"), work])
