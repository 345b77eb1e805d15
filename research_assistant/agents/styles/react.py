"""Thought, Action and Action Input, as text.

A stop sequence would also cut an answer or code that has such a line, so the reader drops an
invented Observation instead. Only a guided model is stopped, as it would invent one for minutes.
"""

import json
import re
from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.agents.reading.labels import find_answer_start, read_labels
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Style, make_grammar_option
from research_assistant.models import grammar
from research_assistant.models.model import Model
from research_assistant.prompts.loading import read_prompt

_NEXT_QUESTION = re.compile(r"\n[\W\d]{0,16}(?:question|问题|(?:q\w{0,6}|问)?\Z)", re.IGNORECASE)


class ReactStyle(Style):
    name = "react"
    instructions = read_prompt("react")

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        if not model.embedded and not expect.terse:
            return model.chat
        calls = [
            grammar.literal(f"Action: {name}\nAction Input: ") + _write_input_rule(name, toolbox)
            for name in expect.tools
        ]
        final = f'"Final Answer: " {expect.value_rule or grammar.TEXT}'
        allowed = [*calls, final] if expect.answer else calls
        if expect.terse:
            return model.chat.bind(stop=["\nObservation:"], **make_grammar_option(model, allowed))
        thought = r'("Thought: " [^\n]+ "\n")? '
        return model.chat.bind(grammar=grammar.build_grammar([thought + grammar.one_of(allowed)]))

    def read(self, text: str) -> Reading | None:
        return read_labels(text)

    def answer_so_far(self, text: str) -> str:
        start = find_answer_start(text)
        answer = "" if start is None else text[start:].lstrip()
        if not answer.strip("*_"):
            return ""
        return _NEXT_QUESTION.split(answer, maxsplit=1)[0]

    def write_call(self, call: Call, thought: str, toolbox: Toolbox) -> str:
        opening = f"Thought: {thought}\n" if thought else ""
        start = f"{opening}Action: {call.tool}\nAction Input: "
        if call.tool in toolbox and toolbox.takes_text(call.tool) and len(call.args) == 1:
            bare = f"{start}{next(iter(call.args.values()))}"
            reading = read_labels(bare)
            if reading and reading.calls:
                fitted, _ = toolbox.fit(reading.calls[0], as_json=False)
                if fitted.args == call.args and not fitted.problem:
                    return bare
        return start + json.dumps(call.args, ensure_ascii=False)

    def write_answer(self, answer: str) -> str:
        return f"Final Answer: {answer}"


def _write_input_rule(name: str, toolbox: Toolbox) -> str:
    write = grammar.sole_argument if toolbox.takes_text(name) else grammar.arguments
    return f" {write(toolbox.parameters(name))}"
