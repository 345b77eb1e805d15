"""Replies that were paid for but not used, such as one that broke off and was asked for again."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from langchain_core.messages import AIMessage

_collected: ContextVar[list[AIMessage] | None] = ContextVar("unused_replies", default=None)


@contextmanager
def collect_unused() -> Iterator[list[AIMessage]]:
    """Gather the unused replies to requests that start inside the block, on any thread."""
    replies: list[AIMessage] = []
    token = _collected.set(replies)
    try:
        yield replies
    finally:
        _collected.reset(token)


def note_unused(reply: AIMessage) -> None:
    if (replies := _collected.get()) is not None:
        replies.append(reply)
