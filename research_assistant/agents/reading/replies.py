"""One reader for every style. It sees the whole message, and why the message ended."""

import secrets
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.agents.reading.labels import read_labels, starts_labelled
from research_assistant.agents.reading.objects import read_bare
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.tags import read_python_calls, read_tags
from research_assistant.agents.reading.thinking import without_thinking
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.models.endings import BROKEN, FILTERED, LENGTH, ending_of
from research_assistant.models.wire import RAW_CALLS, text_of
from research_assistant.prompts import read_prompt

CUT_OFF = read_prompt("cut_off")

Notation = Callable[[str], Reading | None]


def read_reply(message: AIMessage, toolbox: Toolbox, notation: Notation, channel: str) -> Reading:
    """What the reply asks for, with every call fitted to its tool or given a problem.

    `notation` reads the style's own text format, and `channel` is where the style expects calls:
    "tool_calls", "function_call" or "text".
    """
    text = without_thinking(text_of(_content(message)))
    calls, used = _native_calls(message)
    if calls:
        reading = Reading(calls=calls, thought=text.strip(), repaired=used != channel)
    else:
        reading = notation(text) or _stray_notation(text, toolbox, channel)
        if reading.problem and (tagged := read_tags(text)) and starts_labelled(text):
            reading = tagged
    return check_reading(reading, message, toolbox, as_json=bool(calls))


def check_reading(reading: Reading, message: AIMessage, toolbox: Toolbox, as_json: bool) -> Reading:
    """The reading with its calls fitted to their tools, or the problem of a cut or empty reply."""
    if is_cut_off(message) and not reading.complete:
        return Reading(problem=CUT_OFF, answer=reading.answer)
    if reading.calls:
        return _fit_calls(reading, toolbox, as_json)
    if not reading.problem and not (reading.answer or "").strip():
        return Reading(problem=read_prompt("empty"), interim=reading.interim, plan=reading.plan)
    return reading


def is_cut_off(message: AIMessage) -> bool:
    return ending_of(message.response_metadata)[0] in LENGTH


def find_refusal(message: AIMessage) -> str | None:
    """Why the model or its server declined to answer or gave up, if it did."""
    blocks = [block for block in message.content if isinstance(block, dict)]
    for holder in (message.additional_kwargs, *blocks):
        if holder.get("refusal"):
            return f"The model refused: {holder['refusal']}"
    ending, said = ending_of(message.response_metadata)
    if ending in FILTERED:
        return f"The server's content filter stopped the reply ({said})."
    if ending in BROKEN:
        return f"The server broke off its reply ({said})."
    return None


def _content(message: AIMessage) -> Any:
    if isinstance(message.content, str):
        return message.content
    return [b for b in message.content if isinstance(b, str) or isinstance(b.get("text"), str)]


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _native_calls(message: AIMessage) -> tuple[tuple[Call, ...], str]:
    extras = message.additional_kwargs
    if raw_calls := extras.get(RAW_CALLS):
        raws = map(_fields, raw_calls if isinstance(raw_calls, list) else [raw_calls])
        return tuple(_raw(raw.get("function"), raw.get("id")) for raw in raws), "tool_calls"
    # A streamed message's `tool_calls` are guesses at how unfinished JSON would have ended.
    parsed: list[Any] = getattr(message, "tool_call_chunks", None) or [
        *message.tool_calls,
        *message.invalid_tool_calls,
    ]
    if parsed:
        calls = (Call(call["name"] or "", call["args"], call["id"] or "") for call in parsed)
        return tuple(calls), "tool_calls"
    if function := extras.get("function_call"):
        return (_raw(function, None),), "function_call"
    return (), "text"


def _raw(function: Any, call_id: Any) -> Call:
    fields = _fields(function)
    return Call(str(fields.get("name") or ""), fields.get("arguments"), str(call_id or ""))


def _stray_notation(text: str, toolbox: Toolbox, channel: str) -> Reading:
    """A call in another style's notation counts only where it cannot be a quotation."""
    plain = Reading(answer=text.strip(), repaired=channel == "text")
    if not toolbox.definitions:
        return plain
    if starts_labelled(text) and (reading := read_labels(text)):
        known = all(call.tool in toolbox for call in reading.calls)
        if channel == "text" or (known and not reading.problem):
            return replace(reading, repaired=True)
    return _unlabelled_calls(text, toolbox) or plain


def _unlabelled_calls(text: str, toolbox: Toolbox) -> Reading | None:
    """The notation that opens the text comes first: its arguments may quote another."""
    if reading := read_python_calls(text, toolbox):
        return reading
    if text.lstrip().startswith(("{", "[", "`")):
        return read_bare(text, toolbox) or read_tags(text)
    return read_tags(text) or read_bare(text, toolbox)


def _fit_calls(reading: Reading, toolbox: Toolbox, as_json: bool) -> Reading:
    calls: list[Call] = []
    ids: set[str] = set()
    repaired = reading.repaired
    for written in reading.calls:
        call, mended = toolbox.fit(written, as_json=as_json)
        call = with_new_id(call, ids)
        repaired |= mended
        ids.add(call.id)
        calls.append(call)
    return replace(reading, calls=tuple(calls), repaired=repaired)


def with_new_id(call: Call, taken: Collection[str]) -> Call:
    """Servers refuse a conversation in which an id is missing or appears twice."""
    if call.id and call.id not in taken:
        return call
    # Nine letters and digits is the one form that every server takes.
    return replace(call, id=secrets.token_hex(5)[:9])
