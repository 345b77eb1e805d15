"""Plan and execute: the model writes a plan first, then carries it out in another style."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable

from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Round, Style
from research_assistant.models import grammar
from research_assistant.models.model import Model
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import PLAN

_LABELLED = re.compile(
    r"[\W_]{0,8}(?:\w+ ){0,2}plan\b[^\w\n]{0,4}[:\n]|[\W_]{0,8}\w{0,4}计划[*\s]{0,4}[:：\n]",
    re.IGNORECASE,
)
_STEPS = re.compile(
    r"^[ \t*#]{0,8}(?:1[.)、]|step 1|第一步|[-•] |first\b|首先|I(?: will|'ll) |let me |我[将会先])",
    re.IGNORECASE | re.MULTILINE,
)
_CALLS = re.compile(r'^\W{0,4}Action\W{0,4}:|"action"|<tool_call>', re.MULTILINE)
_MOST_PLANS = 3
_WRITTEN = '"Plan:\\n1. " [^\\n]{8,160} ("\\n" [2-4] ". " [^\\n]{8,160}){0,3}'
"""The grammar of the embedded model's plan."""
_ONLY_STEPS = re.compile(r"\s*Plan:(?:\n\d\. .*)+\s*")


class PlanStyle(Style):
    name = PLAN

    def __init__(self, calling: Style) -> None:
        """`calling` is the style in which the plan's calls are written."""
        self._calling, self.channel = calling, calling.channel
        self.instructions = f"{calling.instructions}\n\n{read_prompt('plan')}".lstrip()
        self._plans: list[tuple[AIMessage | None, str]] = []
        """Each plan, after the reply that it followed."""
        self._asked: list[AIMessage | None] = []
        """The replies after which a plan was asked for. What was once sent must stay as it was."""
        self._latest: AIMessage | None = None
        self._wanted = False

    def start(self) -> Self:
        return type(self)(self._calling)

    def prepare(self, rounds: Sequence[Round], expect: Expect) -> None:
        self._latest = rounds[-1].reply if rounds else None
        due = not rounds or (rounds[-1].failed and bool(rounds[-1].reading.calls))
        made = any(after is self._latest for after, _ in self._plans)
        self._wanted = bool(expect.tools) and due and not made and len(self._plans) < _MOST_PLANS
        self._asked += [self._latest] if self._wanted else []

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        if self._wanted and model.embedded:
            return model.chat.bind(grammar=grammar.build_grammar([_WRITTEN]))
        if self._wanted and self.channel == "text":
            return model.chat
        free = Expect(tools=tuple(toolbox.definitions))
        return self._calling.bind(model, toolbox, free if self._wanted else expect)

    def read(self, text: str) -> Reading | None:
        reading, start = self._calling.read(text), text[:4000]
        acts = (reading and (reading.calls or reading.answer)) or _CALLS.search(start)
        # A call among a plan's steps is not run: the grammar may have cut its line short.
        if acts and not (self._wanted and _ONLY_STEPS.fullmatch(text)):
            return reading
        unlabelled = not self._plans and _STEPS.search(start)
        if _LABELLED.match(start) or (self._wanted and unlabelled):
            self._plans.append((self._latest, text.strip()))
            return Reading(interim=True, plan=text.strip())
        return reading

    def answer_so_far(self, text: str) -> str:
        undecided = len(text) < 32 or _LABELLED.match(text) or (self._wanted and not self._plans)
        return "" if undecided else self._calling.answer_so_far(text)

    def write_call(self, call: Call, thought: str, toolbox: Toolbox) -> str:
        return self._calling.write_call(call, thought, toolbox)

    def write_answer(self, answer: str) -> str:
        return self._calling.write_answer(answer)

    def write_round(self, round_: Round, toolbox: Toolbox) -> list[BaseMessage]:
        return self._calling.write_round(round_, toolbox)

    def scratchpad(self, rounds: Sequence[Round], toolbox: Toolbox) -> list[BaseMessage]:
        messages = self._write_plan_after(None)
        for round_ in rounds:
            revised = self._write_plan_after(round_.reply)
            if round_.failed and any(after is round_.reply for after in self._asked):
                *earlier, last = round_.observations
                told = f"{last}\n\n{read_prompt('revise_plan')}"
                round_ = replace(round_, observations=(*earlier, told))
            messages += [*super().scratchpad([round_], toolbox), *revised]
        return messages

    def _write_plan_after(self, reply: AIMessage | None) -> list[BaseMessage]:
        plans = [plan for after, plan in self._plans if after is reply]
        return [AIMessage(plans[-1]), HumanMessage(read_prompt("carry_out"))] if plans else []
