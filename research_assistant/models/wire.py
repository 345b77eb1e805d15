"""Chat-completion replies as LangChain messages, with nothing lost or guessed on the way."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import UsageMetadata

from research_assistant.models.endings import check_complete

Json = dict[str, Any]

RAW_CALLS = "raw_calls"
"""The key in `additional_kwargs` for tool calls exactly as the server sent them."""
ECHOED = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")
"""Fields of a reply that some servers insist on getting back."""
OUTPUT_ITEMS = "output_items"
"""The key in `additional_kwargs` for a reply of the Responses API, exactly as it came."""

_KEPT = (*ECHOED, OUTPUT_ITEMS, "refusal", "function_call")
_TOTALS = ("id", "model", "usage", "service_tier")


def to_message(reply: Json) -> AIMessage:
    """The message of a whole, unstreamed reply."""
    choice = reply["choices"][0]
    check_complete(choice, needs_reason=False)
    message = choice.get("message") or {}
    return AIMessage(
        content=text_of(message.get("content")),
        **_build_fields(message, choice.get("finish_reason"), reply),
    )


def to_usage_message(reply: Json) -> AIMessage:
    """A message with just the model and usage of a reply, which may be broken."""
    return AIMessage("", **_build_fields({}, None, reply))


def to_chunks(events: Iterable[Json], totals: Json | None = None) -> Iterator[AIMessageChunk]:
    """A streamed reply's text as it comes, then all the rest in one last chunk.

    LangChain would complete half-sent arguments, and merge calls that share an index. `totals`
    gathers the model and usage, which the caller then has even if the stream breaks.
    """
    message: Json = {"tool_calls": []}
    by_index: dict[Any, Json] = {}
    totals = {} if totals is None else totals
    finish_reason = None
    for event in events:
        totals.update({key: event[key] for key in _TOTALS if event.get(key)})
        for choice in (event.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            finish_reason = choice.get("finish_reason") or finish_reason
            _extend(message, {key: delta.get(key) for key in _KEPT})
            for piece in _list_calls(delta):
                _extend_calls(message["tool_calls"], by_index, piece)
            if text := text_of(delta.get("content")):
                yield AIMessageChunk(content=text)
    check_complete({"finish_reason": finish_reason}, needs_reason=True)
    if isinstance(message.get("reasoning_details"), list):
        message["reasoning_details"] = _join_reasoning(message["reasoning_details"])
    yield AIMessageChunk(
        content="", chunk_position="last", **_build_fields(message, finish_reason, totals)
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
    return "".join(map(_get_block_text, content))


def _get_block_text(block: Any) -> str:
    if isinstance(block, dict) and block.get("type") in ("text", "output_text"):
        block = block.get("text")
    return block if isinstance(block, str) else ""


def _list_calls(message: Json) -> list[Json]:
    """List a message's tool calls. One that is not an object becomes {}, and is reported later."""
    calls = message.get("tool_calls") or []
    listed = calls if isinstance(calls, list) else [calls]
    return [call if isinstance(call, dict) else {} for call in listed]


def _build_fields(message: Json, finish_reason: str | None, reply: Json) -> Json:
    kept = {key: message[key] for key in _KEPT if message.get(key)}
    calls = _list_calls(message)
    metadata = {key: reply[key] for key in ("id", "service_tier") if reply.get(key)}
    metadata |= {"finish_reason": finish_reason, "model_name": reply.get("model")}
    return {
        "additional_kwargs": {**kept, RAW_CALLS: calls} if calls else kept,
        "tool_calls": [call for call in map(_parse_call, calls) if call],
        "response_metadata": metadata,
        "usage_metadata": _convert_usage(reply.get("usage")),
    }


def _parse_call(raw: Json) -> Json | None:
    try:
        name, args = raw["function"]["name"], json.loads(raw["function"]["arguments"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return None
    if not isinstance(name, str) or not isinstance(args, dict):
        return None
    return {"name": name, "args": args, "id": str(raw.get("id") or "") or None}


def _convert_usage(usage: Json | None) -> UsageMetadata | None:
    if not usage:
        return None
    # The Responses API has the second name of each pair.
    sent = usage.get("prompt_tokens") or usage.get("input_tokens") or 0
    received = usage.get("completion_tokens") or usage.get("output_tokens") or 0
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    cached = details.get("cached_tokens") or usage.get("cache_read_input_tokens") or 0
    total = usage.get("total_tokens") or 0
    if cached > sent or total == cached + sent + received:  # The count leaves them out.
        sent += cached
    # Gemini counts its thinking in the total alone, and bills it as output.
    received = max(received, total - sent) if sent else received
    return UsageMetadata(
        input_tokens=sent,
        output_tokens=received,
        total_tokens=sent + received,
        input_token_details={
            "cache_read": cached,
            "cache_creation": details.get("cache_write_tokens") or 0,
        },
    )


def _join_reasoning(fragments: list[Any]) -> list[Json]:
    """Join streamed fragments of reasoning into blocks, as OpenRouter signs only whole blocks."""
    blocks: list[Json] = []
    for piece in (piece for piece in fragments if isinstance(piece, dict)):
        last = blocks[-1] if blocks else {}
        same = blocks and all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if not same or last.get("data") or (last.get("signature") and piece.get("text")):
            blocks.append(dict(piece))
            continue
        for key, value in piece.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value
    return blocks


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
    if call is None or _is_new_call(call, piece):
        call = by_index[index] = {}
        calls.append(call)
    _extend(call, {**piece, "id": None if call.get("id") else piece.get("id")})


def _is_new_call(call: Json, piece: Json) -> bool:
    """Whether a piece begins a new call. Some servers give every call the same index, or none."""
    function = piece.get("function") or {}
    if not function.get("name"):
        return False
    if piece.get("id") and piece["id"] != call.get("id"):
        return True
    return _parse_call(call) is not None and bool(function.get("arguments"))
