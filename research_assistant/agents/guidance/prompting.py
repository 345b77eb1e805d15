"""The main prompt of a guided model, for the questions that it leads itself."""

import json
from importlib.resources import files
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from research_assistant import prompts
from research_assistant.agents.guidance.language import language_of
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Round, Style
from research_assistant.models.model import Model
from research_assistant.prompts import LAST_FIXED, read_prompt
from research_assistant.results import Step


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

    def observation(self, step: Step, question: str) -> str:
        """What the model is told of a call's result."""
        return step.observation


class SmallModelGuidance(Guidance):
    """Worked examples, and replies that are held to a call or an answer."""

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
                messages.append(HumanMessage(example["question"]))
                messages += write_example(call, example["observation"], style, toolbox)
                messages.append(AIMessage(style.write_answer(example["answer"])))
        if messages:
            messages[-1].additional_kwargs[LAST_FIXED] = True
        # Next to the question, the date gets into its sums. Before the examples, it would put
        # their cache out of date every day.
        today = style.write_answer("TODAY").replace("{", "{{").replace("}", "}}")
        date = [HumanMessage(read_prompt("date")), ("ai", today.replace("TODAY", "{today}"))]
        return [("system", "{system}"), *messages, *date, ("system", "{context}")]

    def observation(self, step: Step, question: str) -> str:
        return step.observation if step.failed else language_of(question).remind(step.observation)


def write_example(call: Call, result: str, style: Style, toolbox: Toolbox) -> list[BaseMessage]:
    """The messages of a call that was never made, and its result."""
    round_ = Round(reply=AIMessage(""), reading=Reading(calls=(call,)), observations=(result,))
    return style.write_round(round_, toolbox)


def guidance_for(model: Model) -> Guidance:
    return SmallModelGuidance(model) if model.small else Guidance()
