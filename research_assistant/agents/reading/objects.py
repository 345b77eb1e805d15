"""Calls written as JSON: {"action": …, "action_input": …} and {"name": …, "arguments": …}."""

import json
import re
from collections.abc import Container
from dataclasses import replace
from typing import Any

from research_assistant.agents.reading.fences import scan_lines, strip_fence
from research_assistant.agents.reading.lenient import Unreadable, read_value
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.prompts.loading import read_prompt

FINAL = "Final Answer"

_NAME_KEYS = ("action", "name", "tool", "tool_name", "function")
_INPUT_KEYS = ("action_input", "arguments", "parameters", "args", "input", "tool_input")
_THOUGHT_KEYS = ("thought", "thoughts", "thinking", "reasoning")
_OPEN_FENCE = re.compile(r"(?<!`)`{3,}+\w*+\Z")
_OPENING = re.compile(r"""(?:\[\s{0,40}+)?\{\s*+["'“]?[\w ]{1,40}+["'”]?\s*+[:：]""")
_ACTION_KEY = re.compile(r"""[{,，]\s*+["'“]?action(?:_input)?["'”]?\s*+[:：]""", re.IGNORECASE)
_NAMED = re.compile(r"""\[?\s*+\{\s*+["'](?:name|action|tool)["']\s*+:\s*+["']([\w.-]++)["']""")
_BETWEEN = re.compile(r"[\s;,]*+")


def fold_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def is_final(name: str) -> bool:
    return fold_name(name) in ("finalanswer", "最终答案")


def _to_call(value: Any) -> Call | None:
    """The call that a JSON value describes, if it has that shape."""
    if not isinstance(value, dict):
        return None
    if isinstance(value.get("function"), dict):
        value = value["function"]
    fields = {key.lower().replace(" ", "_"): item for key, item in value.items()}
    name_key = next((key for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)
    if name_key is None:
        return None
    not_arguments = (name_key, "thought", "type", "id")
    beside = {key: item for key, item in value.items() if key.lower() not in not_arguments}
    args = next((fields[key] for key in _INPUT_KEYS if key in fields), beside or None)
    return Call(fields[name_key], args)


def to_calls(value: Any) -> tuple[Call, ...]:
    calls = [_to_call(item) for item in (value if isinstance(value, list) else [value])]
    return tuple(filter(None, calls)) if all(calls) else ()


def read_action(text: str) -> Reading | None:
    """The first action object in the text, with or without prose around it."""
    position = 0
    while opening := _OPENING.search(text, position):
        start = opening.start()
        try:
            value, position, mended = read_value(text, start)
        except Unreadable as error:
            position = max(error.position, opening.end())
            if _ACTION_KEY.search(text, start, position + 20):
                return Reading(problem=f"Your JSON could not be read: {error}.")
            continue
        keys = list(value) if isinstance(value, dict) else []
        if _ACTION_KEY.search(text, start, position) and (calls := to_calls(value)):
            stray = strip_fence(text).strip() != text[start:position]
            closed = not mended and bool(text[position:].strip())
            reading = replace(_make_reading(calls), repaired=mended or stray, complete=closed)
            thought = _read_thought(text[:start], value) if reading.calls else ""
            return replace(reading, thought=thought)
        if "action_input" in keys or (keys == ["thought"] and not text[position:].strip()):
            return Reading(problem=read_prompt("no_action"))
        if keys and is_final(keys[-1]) and keys[:-1] in ([], ["thought"]):
            return replace(_make_reading((Call(FINAL, value[keys[-1]]),)), repaired=True)
    return None


def _read_thought(before: str, value: Any) -> str:
    """The prose before an action object, and the reasoning that the object has beside its input."""
    first = value[0] if isinstance(value, list) else value
    inside = (
        item
        for key, item in first.items()
        if fold_name(key) in _THOUGHT_KEYS and isinstance(item, str)
        if fold_name(key) == "thought" or first.keys() & _INPUT_KEYS
    )
    parts = (_OPEN_FENCE.sub("", before.rstrip()), *inside)
    return "\n\n".join(filter(None, map(str.strip, parts)))


def read_bare(text: str, tools: Container[str]) -> Reading | None:
    """Read JSON calls of real tools, or a JSON answer, that end the text and have no markup."""
    body = strip_fence(text).strip()
    starts = (at for at, line, fenced in scan_lines(body) if not fenced and line[:1] in ("{", "["))
    start = next((at for at in starts if _OPENING.match(body, at)), None)
    if start is None:
        return None
    try:
        calls = _read_calls_to_end(body, start)
    except Unreadable as error:
        if (named := _NAMED.match(body)) and named[1] in tools:
            return Reading(problem=f"Your tool call could not be read: {error}.")
        return None
    if calls and all(c.args is not None and (c.tool in tools or is_final(c.tool)) for c in calls):
        return replace(_make_reading(calls), thought=body[:start].strip(), repaired=True)
    return None


def _read_calls_to_end(text: str, position: int) -> tuple[Call, ...]:
    calls: list[Call] = []
    while _OPENING.match(text, position):
        value, position, _ = read_value(text, position)
        if not (found := to_calls(value)):
            return ()
        calls += found
        if between := _BETWEEN.match(text, position):
            position = between.end()
    return () if text[position:].strip("}]") else tuple(calls)


def _make_reading(calls: tuple[Call, ...]) -> Reading:
    if not is_final(calls[0].tool):
        return Reading(calls=tuple(call for call in calls if not is_final(call.tool)))
    answer = calls[0].args
    if isinstance(answer, dict) and list(answer) in (["answer"], ["text"], ["final_answer"]):
        answer = next(iter(answer.values()))
    if answer is None or isinstance(answer, str):
        return Reading(answer=answer or "")
    return Reading(answer=json.dumps(answer, ensure_ascii=False))
