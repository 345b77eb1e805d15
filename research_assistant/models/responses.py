"""OpenAI's Responses API, whose replies are put in the form of chat completions."""

from collections.abc import Iterable, Iterator

from langchain_core.messages import AIMessage, BaseMessage

from research_assistant.models.wire import OUTPUT_ITEMS, Json, text_of


def to_completion(response: Json) -> Json:
    """A whole response as a chat completion."""
    if response.get("error") or response.get("status") not in ("completed", "incomplete", None):
        said = response.get("error") or response["status"]
        raise ConnectionError(f"The server reported an error: {said}")
    if not isinstance(items := response.get("output"), list):
        raise ConnectionError("The server's reply has no output.")
    said = [item for item in items if item.get("type") == "message"]
    final = [item for item in said if item.get("phase") != "commentary"] or said
    parts = [part for item in final for part in item.get("content") or []]
    calls = [item for item in items if item.get("type") == "function_call"]
    message = {
        "content": text_of(parts),
        "refusal": "".join(part.get("refusal") or "" for part in parts),
        "tool_calls": [_convert_call(index, item) for index, item in enumerate(calls)],
        OUTPUT_ITEMS: items,
    }
    ending = "stop"
    if response.get("status") == "incomplete":
        reason = (response.get("incomplete_details") or {}).get("reason", "")
        endings = {"max_output_tokens": "length", "content_filter": "content_filter"}
        ending = endings.get(reason, "error")
    return {
        **{key: response.get(key) for key in ("id", "model", "service_tier")},
        "choices": [{"message": message, "finish_reason": ending}],
        "usage": response.get("usage"),
    }


def to_events(events: Iterable[Json]) -> Iterator[Json]:
    """Convert a stream to chat-completion events: the text as it comes, and the rest at the end."""
    streamed = commentary = False
    for event in events:
        kind = event.get("type")
        if kind == "error":
            raise ConnectionError(f"The server reported an error: {event}")
        if kind == "response.output_item.added":
            commentary = event["item"].get("phase") == "commentary"
        elif kind == "response.output_text.delta" and not commentary:
            streamed = True
            yield {"choices": [{"delta": {"content": event["delta"]}}]}
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            # A response that failed was paid for too.
            yield {key: event["response"].get(key) for key in ("model", "usage")}
            last = to_completion(event["response"])
            choice = last["choices"][0]
            choice["delta"] = choice.pop("message") | ({"content": ""} if streamed else {})
            yield last


def restore_items(message: BaseMessage, stored: bool) -> BaseMessage:
    """An earlier reply with its reasoning items, in the form that LangChain sends back.

    Its calls keep the ids and arguments that they were run with, which may have been mended.
    """
    items = message.additional_kwargs.get(OUTPUT_ITEMS)
    if not items or not isinstance(message, AIMessage):
        return message
    blocks: list[str | Json] = []
    for item in items:
        if item.get("type") == "message":
            text = {"type": "text", "text": text_of(item.get("content")), "id": item.get("id")}
            blocks.append(text | {"phase": item.get("phase")})
        elif item.get("type") != "function_call":
            blocks.append(item)
        elif stored and any(call["id"] == item.get("call_id") for call in message.tool_calls):
            # Stored reasoning must be followed by the very item that it led to.
            blocks.append(item)
    return message.model_copy(update={"content": blocks, "additional_kwargs": {}})


def _convert_call(index: int, item: Json) -> Json:
    function = {"name": item.get("name"), "arguments": item.get("arguments")}
    return {"index": index, "id": item.get("call_id"), "type": "function", "function": function}
