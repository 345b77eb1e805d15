"""Native tool calls that the server left in the text, in the model's own markup."""

import re
from typing import Any

from research_assistant.agents.reading.fences import lines
from research_assistant.agents.reading.lenient import Unreadable, read_value
from research_assistant.agents.reading.objects import as_calls
from research_assistant.agents.reading.values import Call, Reading

_MARKER = re.compile(
    r"(?<!`)(?:<(?:tool_call|function_call|\|python_tag\|)>\s*+(?:```(?:json)?\s*+)?(?=[\[{]|$)"
    r"|\[TOOL_CALLS\]\s*+(?:(?P<named>[\w-]++)(?:\[ARGS\])?)?(?=[\[{]|$)"
    r"|(?:<tool_call>\s*+)?<function=(?P<function>[\w.-]{1,80}+)>\s*+)"
)
_PARAMETER = re.compile(r"\s*+<parameter=([\w-]{1,80}+)>")
_GAP = re.compile(r"(?:\s++|```|</\w{1,20}>|<\|\w{1,20}\|>)*+")


def read_tags(text: str) -> Reading | None:
    """The calls from the first marker that is not quoted as code; None when there is none."""
    marker = _first_marker(text)
    if marker is None:
        return None
    thought = text[: marker.start()].strip()
    calls: list[Call] = []
    while marker:
        try:
            found, end = _calls_after(marker, text)
        except Unreadable as error:
            return Reading(problem=f"Your tool call could not be read: {error}.")
        calls += found
        gap = _GAP.match(text, end)
        marker = _MARKER.match(text, gap.end() if gap else end)
    return Reading(calls=tuple(calls), thought=thought, repaired=True)


def _first_marker(text: str) -> re.Match[str] | None:
    for start, line, fenced in lines(text):
        if fenced or not (found := _MARKER.search(line)):
            continue
        in_code_span = line.count("`", 0, found.start()) % 2
        if not in_code_span and (marker := _MARKER.match(text, start + found.start())):
            return marker
    return None


def _calls_after(marker: re.Match[str], text: str) -> tuple[tuple[Call, ...], int]:
    name = marker["function"] or marker["named"]
    if name and text.startswith("<", marker.end()):
        args, end = _parameters(text, marker.end())
        return (Call(name, args),), end
    value, end, _ = read_value(text, marker.end())
    calls = (Call(name, value),) if name else as_calls(value)
    if not calls:
        raise Unreadable("it names no tool", end)
    return calls, end


def _parameters(text: str, position: int) -> tuple[dict[str, Any], int]:
    args = {}
    while opening := _PARAMETER.match(text, position):
        end = text.find("</parameter>", opening.end())
        if end < 0:
            raise Unreadable("a parameter is not closed", len(text))
        args[opening[1]] = text[opening.end() : end].removeprefix("\n").removesuffix("\n")
        position = end + len("</parameter>")
    return args, position
