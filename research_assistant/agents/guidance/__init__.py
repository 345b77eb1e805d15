"""Guidance: extra help for a model that is too small to use tools well by itself.

The agent asks one `Guidance` object at each point where such help can be given. The base class
gives none.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage

from research_assistant import prompts
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.guidance.quantities import left_out
from research_assistant.agents.guidance.shortlist import shortlist
from research_assistant.agents.guidance.tables import tables_for
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Expect, Round, Style
from research_assistant.models.grammar import Syntax
from research_assistant.models.model import Model
from research_assistant.prompts import LAST_FIXED, read_prompt
from research_assistant.results import Step

_LONG_RESULT = 400
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_WORD = re.compile(r"[^\W\d_\u4e00-\u9fff]+")


class Guidance:
    """No help, which is right for a capable model."""

    style: str | None = None
    """What the style `auto` should mean."""
    cites = True
    """Whether the model is asked to cite its sources by number."""
    plain_schema = False
    """Whether the schema leaves out types and sample values."""
    terse = False
    """Whether a text reply is held to just a call or an answer."""

    def opening(self, style: Style, toolbox: Toolbox) -> list[Any]:
        """The prompt's messages before the conversation, as templates."""
        return [("system", "{system}\n\n{context}")]

    def briefing(self, briefing: Briefing, question: str) -> Briefing:
        """The briefing for this question."""
        return briefing

    def observation(self, step: Step, question: str, is_first: bool) -> str:
        """What the model is told of a call's result."""
        return step.observation

    def expect(
        self,
        question: str,
        briefing: Briefing,
        tools: Mapping[str, Syntax],
        steps: Sequence[Step],
    ) -> Expect:
        """What the next reply may be. `tools` has the grammar of each tool's input."""
        return Expect(tools=tuple(tools))


class SmallModelGuidance(Guidance):
    """Worked examples, reminders, and a first tool call that follows the question."""

    cites = False  # It makes the numbers up. Its figures are traced to their sources all the same.
    plain_schema = True  # It copies types and sample values into its queries.
    terse = True  # It would go on to invent the result, for minutes.

    def __init__(self, model: Model) -> None:
        # The styles score alike, and `react` takes the fewest tokens, but it needs a grammar.
        self.style = "react" if model.embedded else None

    def opening(self, style: Style, toolbox: Toolbox) -> list[Any]:
        """The system prompt, then examples, which a small model follows better than rules."""
        examples = json.loads(files(prompts).joinpath("examples.json").read_bytes())
        messages: list[Any] = []
        for number, example in enumerate(examples):
            if example["tool"] in toolbox:
                call = Call(example["tool"], example["args"], id=f"example{number:02}")
                round_ = Round(
                    reply=AIMessage(""),
                    reading=Reading(calls=(call,)),
                    observations=(example["observation"],),
                )
                messages += [HumanMessage(example["question"]), *style.write_round(round_, toolbox)]
                messages.append(AIMessage(style.write_answer(example["answer"])))
        if messages:
            messages[-1].additional_kwargs[LAST_FIXED] = True
        # Next to the question, the date gets into its sums. Before the examples, it would put
        # their cache out of date every day.
        today = style.write_answer("TODAY").replace("{", "{{").replace("}", "}}")
        date = [HumanMessage(read_prompt("date")), ("ai", today.replace("TODAY", "{today}"))]
        return [("system", "{system}"), *messages, *date, ("system", "{context}")]

    def briefing(self, briefing: Briefing, question: str) -> Briefing:
        tables = tables_for(question, briefing.tables)
        hint = f"Tables: {'; '.join(table.outline for table in tables)}\n" if tables else ""
        if values := briefing.values_in(question):
            hint += f"Values: {values}\n"
        return replace(briefing, hint=briefing.hint + hint)

    def observation(self, step: Step, question: str, is_first: bool) -> str:
        """The result, with reminders of the question and of its language."""
        if step.failed:
            return step.observation
        if is_first and (unused := left_out(question, step)):
            advice = read_prompt("left_out").format(quantities=" and ".join(unused))
            return f"{step.observation}\n\n{advice}"
        parts = [step.observation]
        if len(step.observation) > _LONG_RESULT:
            parts.append(read_prompt("reminder").replace("{question}", question))
        if len(_CHINESE.findall(question)) > len(_WORD.findall(question)):
            parts.append(read_prompt("in_chinese"))
        return "\n\n".join(parts)

    def expect(
        self,
        question: str,
        briefing: Briefing,
        tools: Mapping[str, Syntax],
        steps: Sequence[Step],
    ) -> Expect:
        if not (names := shortlist(question, briefing, tools, steps)):
            return super().expect(question, briefing, tools, steps)
        # A grammar has only the usual forms, so a second try is left free.
        syntaxes = {} if steps else {name: tools[name] for name in names}
        return Expect(tools=tuple(names), answer=False, syntaxes=syntaxes)


def guidance_for(model: Model) -> Guidance:
    return SmallModelGuidance(model) if model.small else Guidance()
