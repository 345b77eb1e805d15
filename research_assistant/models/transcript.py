"""Putting a request's messages in a form that the server, or its chat template, accepts."""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from research_assistant.models.failures import describe_error
from research_assistant.models.wire import ECHOED

Messages = list[BaseMessage]

_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_FILLER = "Noted."
"""Mistral refuses an empty reply too."""


def merge_system_messages(messages: Messages) -> Messages:
    """Join the opening system messages, and make any later one a part of the user's next message.

    This waits for no refusal, as some templates drop a later one without a word.
    """
    merged = messages[:1]
    is_open = False
    for message in messages[1:]:
        is_system = isinstance(message, SystemMessage)
        if is_system and len(merged) == 1 and isinstance(merged[0], SystemMessage):
            merged[0] = _join(merged[0], message)
        elif message.content or not is_system:
            said = HumanMessage(message.content) if is_system else message
            joins = is_open and isinstance(said, HumanMessage)
            merged.append(_join(merged.pop(), said) if joins else said)
            is_open = is_system
    return merged


def revise_messages(messages: Messages, refusal: Exception) -> Messages | None:
    """The messages to send in place of refused ones, or None if no change would help.

    Nothing is remembered, as a refusal costs nothing and the next conversation may be in order.
    """
    complaint = describe_error(refusal).lower()
    for sign, revise in _REVISIONS.items():
        if re.search(sign, complaint) and (revised := revise(messages)) != messages:
            return revised
    return None


def _drop_thinking(messages: Messages) -> Messages:
    """Leave out the reasoning, which Claude signs together with all that came before it."""

    def drop(message: BaseMessage) -> BaseMessage:
        content = message.content
        if isinstance(content, list):
            content = [b for b in content if isinstance(b, str) or b.get("type") not in _THINKING]
        extras = {k: v for k, v in message.additional_kwargs.items() if k not in ECHOED}
        return message.model_copy(update={"content": content, "additional_kwargs": extras})

    return list(map(drop, messages))


def _alternate_roles(messages: Messages) -> Messages:
    """Put a reply between a tool's result and the user's message, and join the user's messages."""
    turns = messages[:1]
    for message in messages[1:]:
        if isinstance(message, HumanMessage):
            if isinstance(turns[-1], ToolMessage | FunctionMessage):
                turns.append(AIMessage(_FILLER))
            elif isinstance(turns[-1], HumanMessage):
                message = _join(turns.pop(), message)
        turns.append(message)
    return turns


def _remove_system_role(messages: Messages) -> Messages:
    return _alternate_roles(
        [HumanMessage(m.content) if isinstance(m, SystemMessage) else m for m in messages]
    )


def _join(first: BaseMessage, second: BaseMessage) -> BaseMessage:
    return replace_content(second, first.content, second.content)


def replace_content(message: BaseMessage, *contents: str | list[Any]) -> BaseMessage:
    """A copy of a message with these contents, joined. It is plain text if they all are."""
    parts = [content for content in contents if content]
    texts = [part for part in parts if isinstance(part, str)]
    blocks = [block for part in parts for block in _list_blocks(part)]
    return message.model_copy(update={"content": "\n\n".join(texts) if texts == parts else blocks})


def _list_blocks(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


_REVISIONS: dict[str, Callable[[Messages], Messages]] = {
    r"signature.{0,20}thinking|thinking.{0,80}(cannot be modified|must match)": _drop_thinking,
    r"role \W*user\W* after role|roles must alternate": _alternate_roles,
    r"system role (is )?not supported|developer instruction is not enabled": _remove_system_role,
}
