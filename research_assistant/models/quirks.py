"""Adjusting requests to what a server accepts, as learnt from its own errors."""

import re
from collections.abc import Iterable
from typing import Any

from research_assistant.models.wire import ECHOED, Json

_OPTIONAL_PARAMETERS = {
    "stop": r"""['"`]stop['"`]|\bstop (?:is|are|seq|word|param)|(?:parameter|argument|field|supplied|support)s?:? stop\b|^\W*stop\b""",  # noqa: E501
    "temperature": r"temperature",
    "response_format": r"response.format|json.schema|json mode|structured output",
    "text": r"text\.format|response.format|json.schema|structured output",
    "include": r"""encrypted.content|['"`]include['"`]""",
    # A grammar that cannot be parsed is a mistake of ours, which must not be hidden.
    "grammar": r"(?<!parse )\bgrammar\b",
    "function_call": r"function_call\b",
    "cache_control": r"cache_control",
    "stream_options": r"stream.options|include_usage",
    "tool_choice": r"tool.choice",
    "parallel_tool_calls": r"parallel_tool_calls",
}
_CAP_NAMES = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN = r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed|unexpected"
_USE_RESPONSES = r"/responses\b|responses api|chatcompletion operation does not work"
_USE_STREAM = r"non.streaming|only supports? stream|not support http call|stream\W* must be"


class Quirks:
    """Changes to make to every request for one server."""

    def __init__(self, required: Iterable[str] = ()) -> None:
        self.required = frozenset(required)
        """The parameters that the user chose, which are never left out."""
        self.needs_stream = False
        """Whether the server gives only streamed replies, as DashScope's thinking models do."""
        self._dropped: frozenset[tuple[str, object]] = frozenset()
        self._for_responses: frozenset[bool] = frozenset()
        self._cap_name: str | None = None
        self._wants_reasoning: bool | None = None

    def apply(self, payload: Json) -> Json:
        body = {k: v for k, v in payload.items() if _identify_use(k, payload) not in self._dropped}
        if "text" in payload and "text" not in body:
            rest = {key: value for key, value in payload["text"].items() if key != "format"}
            body |= {"text": rest} if rest else {}
        if self._cap_name and _CAP_NAMES[self._cap_name] in body:
            body[self._cap_name] = body.pop(_CAP_NAMES[self._cap_name])
        if self._wants_reasoning is not None and "messages" in body:
            body["messages"] = [self._adjust_reasoning(message) for message in body["messages"]]
        return body

    def learn(self, body: Json, complaint: str) -> bool:
        """Learn from a refusal. Return whether the same request would now be sent differently."""
        complaint = complaint.lower()
        unknown = re.search(_UNKNOWN, complaint) is not None
        self._dropped |= {
            _identify_use(name, body)
            for name, sign in _OPTIONAL_PARAMETERS.items()
            if name in body and name not in self.required and re.search(sign, complaint)
        }
        for name, other in _CAP_NAMES.items():
            if self._cap_name is None and unknown and name in body and name in complaint:
                self._cap_name = other
        echoed = "messages" in body and re.search(r"reasoning(_content)?['\"` ]", complaint)
        if self._wants_reasoning is None and echoed:
            if unknown:
                self._wants_reasoning = False
            elif "reasoning_content" in complaint:
                self._wants_reasoning = True
        return self.apply(body) != body

    def needs_responses(self, request: Json) -> bool:
        """Whether the server takes such a request only through the Responses API."""
        return ("tools" in request) in self._for_responses

    def learn_api(self, body: Json, complaint: str) -> bool:
        """Return whether a refusal asks for the Responses API, and remember it if so."""
        if "messages" not in body or "functions" in body:
            return False
        moved = re.search(_USE_RESPONSES, complaint.lower()) is not None
        if moved:
            self._for_responses |= {"tools" in body}
        return moved

    def learn_stream(self, complaint: str) -> bool:
        """Return whether a refusal asks for a streamed request, and remember it if so."""
        asked = re.search(_USE_STREAM, complaint.lower()) is not None
        self.needs_stream |= asked
        return asked

    def _adjust_reasoning(self, message: Json) -> Json:
        if message["role"] != "assistant":
            return message
        if self._wants_reasoning:
            return {"reasoning_content": "", **message}
        return {key: value for key, value in message.items() if key not in ECHOED}


def require_parameters(chat: Any, names: Iterable[str]) -> Any:
    """A copy of the model that fails if one of these is refused, in place of leaving it out."""
    required = _OPTIONAL_PARAMETERS.keys() & names
    if not (required and hasattr(chat, "_quirks")):
        return chat
    copy = chat.model_copy()
    copy._quirks = Quirks(required)
    return copy


def _identify_use(name: str, body: Json) -> tuple[str, object]:
    """Identify a parameter with its use, as a server may refuse "required" but accept "none"."""
    if name in ("tool_choice", "function_call"):
        return name, body[name] if isinstance(body[name], str) else "named"
    return name, name == "grammar" and "tools" in body
