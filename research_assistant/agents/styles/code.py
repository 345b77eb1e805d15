"""Code as actions: the model writes Python, in which the other tools are functions."""

import json
import re
import textwrap
from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.agents.reading.labels import has_opening_label
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect
from research_assistant.agents.styles.plain_answer import PlainStyle
from research_assistant.models import grammar
from research_assistant.models.model import Model
from research_assistant.prompts.loading import read_prompt
from research_assistant.tools.python.inside.host import function_name
from research_assistant.tools.python.tool_functions import PYTHON

_OPENING = re.compile(
    r"(?<!`)(`{3,}+)[ \t]*+(?:i?python3?|py|tool_code)[ \t]*+\r?\n", re.IGNORECASE
)
_INVENTED = re.compile(r"^\W{0,4}(?:observation|output|result|输出|结果)\b", re.IGNORECASE | re.M)
_OTHER_NOTATION = ("<", "[TOOL_CALLS]", '{"action"', '{"name"')
_BODY = '([^`] | "`" [^`])+'


class CodeStyle(PlainStyle):
    name = "code"
    instructions = read_prompt("code")
    calls_from_code = True

    def write_instructions(self, toolbox: Toolbox) -> str:
        kind = "with_sql" if "query_sqlite" in toolbox else "without_sql"
        results = json.loads(read_prompt("code_results", "json"))[kind]
        return super().write_instructions(toolbox).replace("{results}", results, 1)

    def bind(self, model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
        if options := expect.schema_options(model):
            return model.chat.bind(**options)
        if not model.embedded:
            return model.chat.bind(stop=["\nObservation:"]) if expect.terse else model.chat
        free = expect.answer or PYTHON in expect.tools
        bodies = [_BODY] if free else [_write_call_rule(name) for name in expect.tools]
        blocks = [f'"```python\\n" {body} "```"' for body in bodies] if expect.tools else []
        answers = [expect.value_rule or r"[^` \t\r\n] [^\x00]*"] if expect.answer else []
        allowed = grammar.build_grammar([*blocks, *answers])
        return model.chat.bind(grammar=allowed, stop=["\nObservation:"])

    def read(self, text: str) -> Reading | None:
        """The blocks are run as one, up to any result that the model has made up."""
        blocks: list[str] = []
        end, closed = 0, False
        while opening := _OPENING.search(text, end):
            if blocks and _INVENTED.search(text, end, opening.start()):
                break
            closing = re.compile(rf"(?m)(?:^[ \t]*+|(?<=\))){opening[1]}`*+[ \t\r]*+$").search(
                text, opening.end()
            )
            blocks.append(text[opening.end() : closing.start() if closing else None])
            end, closed = closing.end() if closing else len(text), bool(closing)
        if blocks:
            code = "\n".join(_dedent(block.removesuffix("\n")) for block in blocks)
            thought = _OPENING.split(text, maxsplit=1)[0].strip()
            call = Call(PYTHON, {"code": code})
            return Reading(calls=(call,), thought=thought, repaired=not closed, complete=closed)
        if has_opening_label(text) or text.lstrip().startswith(_OTHER_NOTATION):
            return None
        return Reading(answer=text.strip())

    def answer_so_far(self, text: str) -> str:
        return super().answer_so_far(text).partition("```")[0].rstrip("`")

    def write_call(self, call: Call, thought: str, toolbox: Toolbox) -> str:
        arguments = [f"{name}={value!r}" for name, value in call.args.items()]
        code = f"print({function_name(call.tool)}({', '.join(arguments)}))"
        if call.tool in toolbox and list(call.args) == [toolbox.sole_argument(call.tool)]:
            code = f"print({function_name(call.tool)}({_quote(*call.args.values())}))"
        code = str(call.args.get("code", "")) if call.tool == PYTHON else code
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
        return f"{thought}\n{fence}python\n{code}\n{fence}".lstrip()


def _dedent(code: str) -> str:
    """A block in a Markdown list is indented as a whole."""
    return textwrap.dedent(code) if re.match(r"[ \t]++\w", code) else code


def _quote(value: Any) -> str:
    plain = isinstance(value, str) and value.isprintable() and not set(value) & set('"\\')
    return f'"{value}"' if plain else repr(value)


def _write_call_rule(name: str) -> str:
    """The expression for a block that starts by calling this function."""
    opening = f"print({function_name(name)}("
    return f"{grammar.literal(opening)} {_BODY}"
