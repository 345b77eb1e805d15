"""Chat-completion replies as LangChain messages, with nothing lost or guessed on the way."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata

Json = dict[str, Any]

RAW_CALLS = "raw_calls"
"""The key in `additional_kwargs` for tool calls exactly as the server sent them."""
ECHOED = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
"""Fields of a reply that some servers insist on getting back."""

_KEPT = (*ECHOED, "refusal", "function_call")


def to_message(reply: Json) -> AIMessage:
    """The message of a whole, unstreamed reply."""
    choice = reply["choices"][0]
    message = choice.get("message") or {}
    return AIMessage(
        content=text_of(message.get("content")),
        **_fields(message, choice.get("finish_reason"), reply),
    )


def to_chunks(events: Iterable[Json]) -> Iterator[AIMessageChunk]:
    """A streamed reply's text as it comes, then all the rest in one last chunk.

    LangChain would complete half-sent arguments, and merge calls that share an index.
    """
    message: Json = {"tool_calls": []}
    by_index: dict[Any, Json] = {}
    totals: Json = {}
    finish_reason = None
    for event in events:
        totals.update({key: event[key] for key in ("model", "usage") if event.get(key)})
        for choice in (event.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            finish_reason = choice.get("finish_reason") or finish_reason
            _extend(message, {key: delta.get(key) for key in _KEPT})
            for piece in _calls_in(delta):
                _extend_calls(message["tool_calls"], by_index, piece)
            if text := text_of(delta.get("content")):
                yield AIMessageChunk(content=text)
    if finish_reason is None:
        raise ConnectionError("The server's reply ended before it was complete.")
    yield AIMessageChunk(
        content="", chunk_position="last", **_fields(message, finish_reason, totals)
    )


def add_echoes(sent: Json, message: BaseMessage) -> None:
    """Put a reply's reasoning and thought signatures back on the message being sent."""
    sent.update({k: v for k, v in message.additional_kwargs.items() if k in ECHOED})
    raw_calls = message.additional_kwargs.get(RAW_CALLS, ())
    for call, raw in zip(sent.get("tool_calls", ()), raw_calls, strict=False):
        call.update({k: v for k, v in raw.items() if k not in ("id", "type", "function", "index")})


def text_of(content: Any) -> str:
    """The text of a message's content, which may be a list of blocks."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    return "".join(map(_block_text, content))


def _block_text(block: Any) -> str:
    if isinstance(block, dict) and block.get("type") in ("text", "output_text"):
        block = block.get("text")
    return block if isinstance(block, str) else ""


def _calls_in(message: Json) -> list[Json]:
    """An entry that is no object stays as a call with no name, which the model is told about."""
    calls = message.get("tool_calls") or []
    listed = calls if isinstance(calls, list) else [calls]
    return [call if isinstance(call, dict) else {} for call in listed]


def _fields(message: Json, finish_reason: str | None, reply: Json) -> Json:
    kept = {key: message[key] for key in _KEPT if message.get(key)}
    calls = _calls_in(message)
    return {
        "additional_kwargs": {**kept, RAW_CALLS: calls} if calls else kept,
        "tool_calls": [call for call in map(_well_formed, calls) if call],
        "response_metadata": {"finish_reason": finish_reason, "model_name": reply.get("model")},
        "usage_metadata": _usage(reply.get("usage")),
    }


def _well_formed(raw: Json) -> Json | None:
    try:
        name, args = raw["function"]["name"], json.loads(raw["function"]["arguments"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return None
    if not isinstance(name, str) or not isinstance(args, dict):
        return None
    return {"name": name, "args": args, "id": str(raw.get("id") or "") or None}


def _usage(usage: Json | None) -> UsageMetadata | None:
    if not usage:
        return None
    sent, received = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return UsageMetadata(
        input_tokens=sent,
        output_tokens=received,
        total_tokens=sent + received,
        input_token_details={"cache_read": cached},
    )


def _extend(whole: Json, piece: Mapping[str, Any]) -> None:
    for key, value in piece.items():
        if value is None:
            continue
        if not whole.get(key):
            whole[key] = value
        elif isinstance(value, dict) and isinstance(whole[key], dict):
            _extend(whole[key], value)
        elif key in ("id", "type", "name") and whole[key] == value:
            continue
        elif isinstance(value, str | list) and type(value) is type(whole[key]):
            whole[key] += value


def _extend_calls(calls: list[Json], by_index: dict[Any, Json], piece: Json) -> None:
    index = piece.get("index")
    call = by_index.get(index)
    if call is None or _starts_another(call, piece):
        call = by_index[index] = {}
        calls.append(call)
    _extend(call, {**piece, "id": None if call.get("id") else piece.get("id")})


def _starts_another(call: Json, piece: Json) -> bool:
    """Some servers give every call the same index, or none."""
    function = piece.get("function") or {}
    if not function.get("name"):
        return False
    if piece.get("id") and piece["id"] != call.get("id"):
        return True
    return _well_formed(call) is not None and bool(function.get("arguments"))
