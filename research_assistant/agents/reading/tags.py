"""Native tool calls that the server left in the text, in the model's own markup."""

import re
from collections.abc import Container
from typing import Any

from research_assistant.agents.reading.fences import scan_lines
from research_assistant.agents.reading.lenient import Unreadable, read_keywords, read_value
from research_assistant.agents.reading.objects import to_calls
from research_assistant.agents.reading.results import Call, Reading

_NAME = r"([\w.-]{1,80}+)"
_JSON_FENCE = r"\s*+(?:```(?:json)?\s*+)?"
_MARKUPS = (
    # Qwen, Hermes and Llama
    rf"<(?:tool_call|function_call|\|python_tag\|)>{_JSON_FENCE}(?=[\[{{]|$)",
    rf"(?:<tool_call>\s*+)?<function={_NAME}>\s*+",
    # Mistral
    rf"\[TOOL_CALLS\]\s*+(?:{_NAME}(?:\[CALL_ID\]\w++)?(?:\[ARGS\])?)?(?=[\[{{]|$)",
    # GLM
    rf"<tool_call>{_NAME}\s*+(?=<arg_key>|$)",
    # DeepSeek
    r"(?:<｜tool▁calls▁begin｜>\s*+)?<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?"
    rf"{_NAME}(?:<｜tool▁sep｜>)?{_JSON_FENCE}",
    # Kimi
    rf"(?:<\|tool_calls_section_begin\|>\s*+)?<\|tool_call_begin\|>\s*+{_NAME}:\d++\s*+"
    r"<\|tool_call_argument_begin\|>\s*+",
    # gpt-oss
    rf"(?:<\|start\|>assistant)?<\|channel\|>commentary to={_NAME} ?(?:<\|constrain\|>)?"
    r"(?:json)?<\|message\|>",
)
_MARKER = re.compile(rf"(?<!`)(?:{'|'.join(_MARKUPS)})")
_PARAMETER = re.compile(rf"\s*+(?:<parameter={_NAME}>|<arg_key>{_NAME}</arg_key>\s*+<arg_value>)")
_GAP = re.compile(
    r"(?:[\s;]++|```|</\w{1,20}>|<\|(?:\w{0,24}(?:end|_id)|call)\|>|<｜[\w▁]{1,20}end｜>)*+"
)
_PYTHON_START = re.compile(r"\s*+(?:<\|python_(?:tag|start)\|>)?\[?")
_PYTHON_CALL = re.compile(rf",?\s*+{_NAME}\(")
_PYTHON_END = re.compile(r"\]?\s*+(?:<\|\w{1,20}\|>\s*+)*+")


def read_tags(text: str) -> Reading | None:
    """The calls from the first marker that is not a quotation; None when there is none."""
    if not (marker := _find_first_marker(text)):
        return None
    before = text[: marker.start()]
    calls: list[Call] = []
    while marker:
        try:
            found, end = _read_calls_after(marker, text)
        except Unreadable as error:
            return Reading(problem=f"Your tool call could not be read: {error}.")
        calls += found
        gap = _GAP.match(text, end)
        after = gap.end() if gap else end
        marker = _MARKER.match(text, after)
        if not marker and text.startswith("{", after):
            marker = re.compile("").match(text, after)
    inside_sentence = before.rpartition("\n")[2].strip() and "\n" not in text[end:after]
    if inside_sentence and after < len(text):
        return None
    return Reading(calls=tuple(calls), thought=before.strip(), repaired=True)


def read_python_calls(text: str, tools: Container[str]) -> Reading | None:
    """A text that is nothing but `[tool(a="x"), …]`, as Llama writes calls."""
    opening = _PYTHON_START.match(text)
    position, calls = opening.end() if opening else 0, []
    while (call := _PYTHON_CALL.match(text, position)) and call[1] in tools:
        try:
            args, position = read_keywords(text, call.end())
        except Unreadable as error:
            return Reading(problem=f"Your tool call could not be read: {error}.")
        if not text.startswith(")", position):
            return None
        calls.append(Call(call[1], args))
        position += 1
    if calls and _PYTHON_END.fullmatch(text, position):
        return Reading(calls=tuple(calls), repaired=True)
    return None


def _find_first_marker(text: str) -> re.Match[str] | None:
    for start, line, fenced in scan_lines(text):
        if fenced or line.startswith(">") or not (found := _MARKER.search(line)):
            continue
        in_code_span = line.count("`", 0, found.start()) % 2
        if not in_code_span and (marker := _MARKER.match(text, start + found.start())):
            return marker
    return None


def _read_calls_after(marker: re.Match[str], text: str) -> tuple[tuple[Call, ...], int]:
    name = next(filter(None, marker.groups()), "")
    if name and text.startswith("<", marker.end()):
        args, end = _read_parameters(text, marker.end())
        return (Call(name, args),), end
    value, end, _ = read_value(text, marker.end())
    calls = (Call(name, value),) if name else to_calls(value)
    if not calls:
        raise Unreadable("it names no tool", end)
    return calls, end


def _read_parameters(text: str, position: int) -> tuple[dict[str, Any], int]:
    args = {}
    while opening := _PARAMETER.match(text, position):
        close = "</parameter>" if opening[1] else "</arg_value>"
        end = text.find(close, opening.end())
        if end < 0:
            raise Unreadable("a parameter is not closed", len(text))
        value = text[opening.end() : end]
        args[opening[1] or opening[2]] = value.removeprefix("\n").removesuffix("\n")
        position = end + len(close)
    return args, position
