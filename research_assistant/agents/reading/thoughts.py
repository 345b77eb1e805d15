"""The thought of a reply: all the reasoning that the model wrote before its calls."""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.agents.reading.labels import read_labels
from research_assistant.agents.reading.objects import read_action
from research_assistant.agents.reading.results import Reading
from research_assistant.agents.reading.thinking import read_thinking, strip_thinking
from research_assistant.models.wire import OUTPUT_ITEMS, text_of

_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
"""Where servers put reasoning. Some fill several with the same words."""
_BLOCKS = ("thinking", "reasoning", "reasoning_content")
_TEXT_KEYS = ("text", "summary", "content", *_BLOCKS)


def read_thought(reply: AIMessage, reading: Reading) -> str:
    """The reasoning that the server set apart, then any think blocks, then the words before a call.

    Of a reply that could not be used, every word is kept, as no other record of it is.
    """
    text = text_of(reply.content)
    parts = (*_list_reasoning(reply), read_thinking(text), _read_words(reply, reading))
    return "\n\n".join(dict.fromkeys(filter(None, map(str.strip, parts))))


def _read_words(reply: AIMessage, reading: Reading) -> str:
    if reading.thought or reading.interim or not (reading.calls or reading.problem):
        return reading.thought
    text = strip_thinking(text_of(reply.content))
    if reading.problem or reply.tool_calls or reply.additional_kwargs.get("function_call"):
        return text
    other = read_labels(text) or read_action(text)  # A user's own parser gives no thought.
    return other.thought if other else ""


def _list_reasoning(reply: AIMessage) -> Iterator[str]:
    extras = reply.additional_kwargs
    yield next(filter(None, (_gather_text(extras.get(name)) for name in _FIELDS)), "")
    blocks = reply.content if isinstance(reply.content, list) else []
    for block in (*blocks, *extras.get(OUTPUT_ITEMS, ())):
        if isinstance(block, dict) and (
            block.get("type") in _BLOCKS or block.get("phase") == "commentary"
        ):
            yield _gather_text(block)


def _gather_text(value: Any) -> str:
    """The readable text in nested blocks, without signatures and encrypted parts."""
    if isinstance(value, dict):
        value = [value.get(key) for key in _TEXT_KEYS]
    if isinstance(value, list):
        return "\n\n".join(filter(None, map(_gather_text, value)))
    return value.strip() if isinstance(value, str) else ""
