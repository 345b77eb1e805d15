"""What one server has refused, learnt from its own errors and not from a list of model names."""

import re

from research_assistant.models.wire import ECHOED, Json

_DISPENSABLE = {
    "stop": r"""['"`]stop['"`]|\bstop (?:is|are|seq|word|param)|(?:parameter|argument|field|supplied|support)s?:? stop\b|^\W*stop\b""",  # noqa: E501
    "temperature": r"temperature",
    "response_format": r"response.format|json.schema|structured output",
    "stream_options": r"stream.options|include_usage",
    "tool_choice": r"tool.choice",
    "parallel_tool_calls": r"parallel_tool_calls",
}
_CAP_NAMES = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNKNOWN = r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed|unexpected"


class Quirks:
    """Changes to make to every request for one server."""

    def __init__(self) -> None:
        self._dropped: frozenset[str] = frozenset()
        self._cap_name: str | None = None
        self._wants_reasoning: bool | None = None

    def apply(self, payload: Json) -> Json:
        body = {key: value for key, value in payload.items() if key not in self._dropped}
        if self._cap_name and _CAP_NAMES[self._cap_name] in body:
            body[self._cap_name] = body.pop(_CAP_NAMES[self._cap_name])
        if self._wants_reasoning is not None:
            body["messages"] = [self._with_reasoning(message) for message in body["messages"]]
        return body

    def learn(self, body: Json, complaint: str) -> bool:
        """Take note of a refusal; True when the same request would now be sent differently."""
        complaint = complaint.lower()
        unknown = re.search(_UNKNOWN, complaint) is not None
        self._dropped |= {
            name
            for name, sign in _DISPENSABLE.items()
            if name in body and re.search(sign, complaint)
        }
        for name, other in _CAP_NAMES.items():
            if self._cap_name is None and unknown and name in body and name in complaint:
                self._cap_name = other
        if self._wants_reasoning is None and re.search(r"reasoning(_content)?['\"` ]", complaint):
            if unknown:
                self._wants_reasoning = False
            elif "reasoning_content" in complaint:
                self._wants_reasoning = True
        return self.apply(body) != body

    def _with_reasoning(self, message: Json) -> Json:
        if message["role"] != "assistant":
            return message
        if self._wants_reasoning:
            return {"reasoning_content": "", **message}
        return {key: value for key, value in message.items() if key not in ECHOED}
