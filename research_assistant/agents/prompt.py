"""The first link of every pipeline: a style's prompt."""

import json
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

from research_assistant import prompts
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Round, Style
from research_assistant.models.model import Model


def build_prompt(style: Style, model: Model, toolbox: Toolbox, extra: str) -> ChatPromptTemplate:
    """What never changes comes first, so that a server can keep it cached."""
    parts = [
        prompts.read_prompt("system" if style.uses_tools else "direct"),
        # A small model makes the numbers up. Its figures are traced to their sources all the same.
        prompts.read_prompt("citing") if style.uses_tools and not model.small else "",
        style.instructions.replace("{tools}", toolbox.describe()),
        extra,
    ]
    system = "\n\n".join(filter(None, parts))
    opening: list[Any] = [("system", "{system}\n\n{context}")]
    # A small model follows examples better than rules, and heeds most what it read last.
    # Next to a question, the date gets into its sums.
    if model.small:
        examples = _examples(style, toolbox)
        opening = [("system", "{system}\n\n{today}"), *examples, ("system", "{context}")]
    template = ChatPromptTemplate(
        [
            *opening,
            MessagesPlaceholder("chat_history", optional=True),
            ("human", "{input}"),
            MessagesPlaceholder("agent_scratchpad", optional=True),
        ]
    )
    return template.partial(system=system, context="", **({"today": ""} if model.small else {}))


def _examples(style: Style, toolbox: Toolbox) -> Iterator[BaseMessage]:
    examples = json.loads(files(prompts).joinpath("examples.json").read_text(encoding="utf-8"))
    for number, example in enumerate(examples):
        if example["tool"] not in toolbox:
            continue
        call = Call(example["tool"], example["args"], id=f"example{number:02}")
        round_ = Round(
            reply=AIMessage(""),
            reading=Reading(calls=(call,)),
            observations=(example["observation"],),
        )
        yield HumanMessage(example["question"])
        yield from style.write_round(round_, toolbox)
        yield AIMessage(style.write_answer(example["answer"]))
