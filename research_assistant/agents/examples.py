"""Worked examples of tool calls, which a small model follows better than rules."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Round, Style
from research_assistant.prompts.loading import LAST_FIXED, read_prompt


def write_opening(style: Style, toolbox: Toolbox) -> list[Any]:
    """The messages before the conversation, for a guided model that leads a question itself."""
    examples = json.loads(read_prompt("examples", "json"))
    messages: list[Any] = []
    for number, example in enumerate(examples):
        if example["tool"] in toolbox:
            call = Call(example["tool"], example["args"], id=f"example{number:02}")
            messages.append(HumanMessage(example["question"]))
            messages += write_example(call, example["observation"], style, toolbox)
            messages.append(AIMessage(style.write_answer(example["answer"])))
    if messages:
        messages[-1].additional_kwargs[LAST_FIXED] = True
    # The date is an exchange of its own. If it stood beside the question, the model would use its
    # digits in calculations. If it came before the examples, their cache would expire every day.
    today = style.write_answer("TODAY").replace("{", "{{").replace("}", "}}")
    date = [HumanMessage(read_prompt("date")), ("ai", today.replace("TODAY", "{today}"))]
    return [("system", "{system}"), *messages, *date, ("system", "{context}")]


def write_example(call: Call, result: str, style: Style, toolbox: Toolbox) -> list[BaseMessage]:
    """The messages of a call that was never made, and its result."""
    round_ = Round(reply=AIMessage(""), reading=Reading(calls=(call,)), observations=(result,))
    return style.write_round(round_, toolbox)
