"""One request to the model: what it is shown, fitted to its context, and what it may reply."""

from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate

from research_assistant.agents import context_window as window
from research_assistant.agents.parser import ReplyParser
from research_assistant.agents.prompt import find_text_variables, write_as_text
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Round, Style
from research_assistant.prompts.loading import read_prompt


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the model is asked, and what it may reply."""

    prompt: ChatPromptTemplate
    style: Style
    toolbox: Toolbox
    expect: Expect
    question: str
    budget: window.Budget
    context: str = ""
    """What the model is told of its surroundings. The first line gives the date."""
    rounds: list[Round] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    """The memory's variables, and any others that the caller gave."""
    callbacks: Callbacks = None
    closing: bool = False
    """Whether the model is ordered to answer now."""
    streaming: bool = False

    @property
    def parser(self) -> ReplyParser:
        return ReplyParser(style=self.style, toolbox=self.toolbox, output=self.expect.output)

    def write_messages(self) -> list[BaseMessage]:
        return self.prompt.format_messages(**self.fit_variables(self.budget.bytes)[0])

    def fit_variables(self, budget: int) -> tuple[dict[str, Any], int]:
        """The prompt's variables, shortened to about this many bytes, and their size."""
        context, today = self.context, self.context.partition("\n")[0]
        history = self.inputs.get("chat_history", self.inputs.get("history", ()))
        history, recalled = window.split_memory(history, budget // 2)
        question = recalled + self.question
        question += f"\n\n{self.expect.output.instruction}" if self.expect.output else ""
        used = window.measure(context + question)
        rounds = window.fit_rounds(self.rounds, budget - used)
        used += window.measure_rounds(rounds)
        history = window.fit_history(history, self.style, budget - used)
        work = self.style.scratchpad(rounds, self.toolbox)
        if "today" in self.prompt.partial_variables:
            context = context.removeprefix(today).lstrip()
        variables = {
            **self.inputs,
            "input": question,
            "today": today,
            "context": context,
            "chat_history": history,
            "agent_scratchpad": _add_closing(work) if work and self.closing else work,
        }
        for name in find_text_variables(self.prompt):
            variables[name] = write_as_text(name, variables[name])
        return variables, used + sum(window.measure(str(message.content)) for message in history)


def _add_closing(work: list[BaseMessage]) -> list[BaseMessage]:
    """The scratchpad, and the order to answer now. Some templates refuse two user messages."""
    closing = read_prompt("closing")
    if isinstance(work[-1], HumanMessage):
        return [*work[:-1], HumanMessage(f"{work[-1].content}\n\n{closing}")]
    return [*work, HumanMessage(closing)]
