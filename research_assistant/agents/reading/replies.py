"""Reads a reply for every style, from the whole message and the reason why it ended."""

import secrets
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.agents.reading.labels import has_opening_label, read_labels
from research_assistant.agents.reading.objects import read_bare
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.tags import read_python_calls, read_tags
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.models.endings import BROKEN, FILTERED, LENGTH, read_ending
from research_assistant.models.wire import RAW_CALLS, text_of
from research_assistant.prompts.loading import read_prompt

CUT_OFF = read_prompt("cut_off")

Notation = Callable[[str], Reading | None]


def read_reply(message: AIMessage, toolbox: Toolbox, notation: Notation, channel: str) -> Reading:
    """What the reply asks for, with every call fitted to its tool or given a problem.

    `notation` reads the style's own text format, and `channel` is where the style expects calls:
    "tool_calls", "function_call" or "text".
    """
    content = message.content
    if not isinstance(content, str):
        content = [b for b in content if isinstance(b, str) or isinstance(b.get("text"), str)]
    text = strip_thinking(text_of(content))
    calls, used = _read_native_calls(message)
    if calls:
        reading = Reading(calls=calls, thought=text.strip(), repaired=used != channel)
    else:
        reading = notation(text) or _read_other_notation(text, toolbox, channel)
        if reading.problem and (tagged := read_tags(text)) and has_opening_label(text):
            reading = tagged
    return check_reading(reading, message, toolbox, as_json=bool(calls))


def check_reading(reading: Reading, message: AIMessage, toolbox: Toolbox, as_json: bool) -> Reading:
    """The reading with its calls fitted to their tools, or the problem of a cut or empty reply."""
    is_cut_off = read_ending(message.response_metadata)[0] in LENGTH
    if is_cut_off and not reading.complete:
        return Reading(problem=CUT_OFF, answer=reading.answer)
    if reading.calls:
        return _fit_calls(reading, toolbox, as_json)
    if not reading.problem and not (reading.answer or "").strip():
        return Reading(problem=read_prompt("empty"), interim=reading.interim, plan=reading.plan)
    return reading


def find_refusal(message: AIMessage) -> str | None:
    """Why the model or its server declined to answer or gave up, if it did."""
    blocks = [block for block in message.content if isinstance(block, dict)]
    for holder in (message.additional_kwargs, *blocks):
        if holder.get("refusal"):
            return f"The model refused: {holder['refusal']}"
    ending, said = read_ending(message.response_metadata)
    if ending in FILTERED:
        return f"The server's content filter stopped the reply ({said})."
    if ending in BROKEN:
        return f"The server broke off its reply ({said})."
    return None


def _ensure_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _read_native_calls(message: AIMessage) -> tuple[tuple[Call, ...], str]:
    extras = message.additional_kwargs
    if raw_calls := extras.get(RAW_CALLS):
        raws = map(_ensure_dict, raw_calls if isinstance(raw_calls, list) else [raw_calls])
        return tuple(_read_raw(raw.get("function"), raw.get("id")) for raw in raws), "tool_calls"
    # A streamed message's `tool_calls` are guesses at how unfinished JSON would have ended.
    chunks: Any = getattr(message, "tool_call_chunks", None)
    if parsed := chunks or [*message.tool_calls, *message.invalid_tool_calls]:
        calls = (Call(call["name"] or "", call["args"], call["id"] or "") for call in parsed)
        return tuple(calls), "tool_calls"
    if function := extras.get("function_call"):
        return (_read_raw(function, None),), "function_call"
    return (), "text"


def _read_raw(function: Any, call_id: Any) -> Call:
    fields = _ensure_dict(function)
    return Call(str(fields.get("name") or ""), fields.get("arguments"), str(call_id or ""))


def _read_other_notation(text: str, toolbox: Toolbox, channel: str) -> Reading:
    """Read a call in another style's notation, unless it may be a quotation; else an answer."""
    plain = Reading(answer=text.strip(), repaired=channel == "text")
    if not toolbox.definitions:
        return plain
    if has_opening_label(text) and (reading := read_labels(text)):
        known = all(call.tool in toolbox for call in reading.calls)
        if channel == "text" or (known and not reading.problem):
            return replace(reading, repaired=True)
    return _read_unlabelled_calls(text, toolbox) or plain


def _read_unlabelled_calls(text: str, toolbox: Toolbox) -> Reading | None:
    """Read Python, JSON or tagged calls. The one that opens the text wins: it may quote another."""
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
        calls.append(ensure_unique_id(call, ids))
        ids.add(calls[-1].id)
        repaired |= mended
    return replace(reading, calls=tuple(calls), repaired=repaired)


def ensure_unique_id(call: Call, taken: Collection[str]) -> Call:
    """The call with a unique id, as servers refuse a conversation with a missing or reused one."""
    if call.id and call.id not in taken:
        return call
    # Nine letters and digits is the one form that every server takes.
    return replace(call, id=secrets.token_hex(5)[:9])
