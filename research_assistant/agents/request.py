"""One request to the model: what it is shown, fitted to its context, and what it may reply."""

from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.messages import BaseMessage
from langchain_core.prompts import ChatPromptTemplate

from research_assistant.agents import context_window as window
from research_assistant.agents.parser import ReplyParser
from research_assistant.agents.pictures import State, add_as_user, leave_out
from research_assistant.agents.prompt import find_text_variables, write_as_text
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Round, Style
from research_assistant.models.vision import MOST_PICTURES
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
    most_pictures: int = MOST_PICTURES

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
        rounds = window.fit_rounds(self._limit_pictures(), budget - used)
        used += window.measure_rounds(rounds)
        history = window.fit_history(history, self.style, budget - used)
        work = self.style.scratchpad(rounds, self.toolbox)
        work = add_as_user(work, read_prompt("closing")) if work and self.closing else work
        if "today" in self.prompt.partial_variables:
            context = context.removeprefix(today).lstrip()
        variables = {
            **self.inputs,
            "input": question,
            "today": today,
            "context": context,
            "chat_history": history,
            "agent_scratchpad": work,
        }
        for name in find_text_variables(self.prompt):
            variables[name] = write_as_text(name, variables[name])
        return variables, used + sum(window.measure(str(message.content)) for message in history)

    def _limit_pictures(self) -> list[Round]:
        """The rounds, with only as many of the latest pictures as the request can carry."""
        is_text = "agent_scratchpad" in find_text_variables(self.prompt)
        most = 0 if is_text else self.most_pictures
        shown = [p for round_ in self.rounds for p in round_.pictures if p.state == "shown"]
        kept = set(map(id, shown[::-1][:most]))
        limited = []
        for round_ in self.rounds:
            is_refused = is_text or (not most and round_ is self.rounds[-1])
            state: State = "refused" if is_refused else "dropped"
            pictures = leave_out(round_.pictures, state, lambda each: id(each) not in kept)
            limited.append(replace(round_, pictures=pictures))
        return limited
