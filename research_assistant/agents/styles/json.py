"""One JSON object a reply, held to a schema where the server can do that."""

import json
import re
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.agents.reading.labels import has_opening_label, read_labels
from research_assistant.agents.reading.lenient import unescape
from research_assistant.agents.reading.objects import FINAL, read_action
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.tags import read_tags
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect, Style
from research_assistant.models import grammar, schemas
from research_assistant.models.model import Model
from research_assistant.prompts.loading import read_prompt

_ANSWER_SO_FAR = re.compile(
    r'\s*+(?:```(?:json)?\s*+)?\{\s*+"action"\s*+:\s*+"Final Answer"\s*+,'
    r'\s*+"action_input"\s*+:\s*+"'
    r'((?:[^"\\]++|\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])\w{4})*+)'
)


class JsonStyle(Style):
    name = "json"
    instructions = read_prompt("json")

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        tools = list(expect.tools)
        if model.embedded:
            inputs = {name: grammar.arguments(toolbox.parameters(name)) for name in tools}
            inputs |= {FINAL: expect.value_rule or grammar.STRING} if expect.answer else {}
            replies = [
                f'{grammar.literal(_write_opening(name))} {value} "}}"'
                for name, value in inputs.items()
            ]
            return model.chat.bind(grammar=grammar.build_grammar(replies))
        if model.speaks_openai:
            return model.chat.bind(response_format=_make_response_format(toolbox, expect))
        return model.chat

    def read(self, text: str) -> Reading | None:
        # In another notation, an "action" key is a tool's argument or a quotation.
        labelled = read_labels(text) if has_opening_label(text) else None
        if labelled and not labelled.problem:
            return replace(labelled, repaired=True)
        if text.lstrip().startswith(("<", "[TOOL_CALLS]")) and (tagged := read_tags(text)):
            return tagged
        return read_action(text)

    def answer_so_far(self, text: str) -> str:
        match = _ANSWER_SO_FAR.match(text)
        return unescape(match[1]) if match else ""

    def write_call(self, call: Call, thought: str, toolbox: Toolbox) -> str:
        return f"{_write_opening(call.tool)}{json.dumps(call.args, ensure_ascii=False)}}}"

    def write_answer(self, answer: str) -> str:
        return f"{_write_opening(FINAL)}{json.dumps(answer, ensure_ascii=False)}}}"


def _write_opening(action: str) -> str:
    return f'{{"action": {json.dumps(action, ensure_ascii=False)}, "action_input": '


def _make_response_format(toolbox: Toolbox, expect: Expect) -> dict[str, Any]:
    """OpenAI enforces only a strict schema, in which an optional argument may be null."""
    answer = expect.output.schema if expect.output else {"type": "string"}
    loose = [*map(toolbox.parameters, expect.tools), answer]
    strict = [schemas.make_strict(each, nulls=each is not answer) for each in loose]
    actions = [*expect.tools, FINAL] if expect.answer else list(expect.tools)
    inputs = {"anyOf": strict if all(strict) else loose}
    schema = schemas.make_closed_object(
        {"action": {"type": "string", "enum": actions}, "action_input": inputs}
    )
    return schemas.build_response_format("action", schema, all(strict))
