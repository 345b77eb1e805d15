"""Noticing that a server cut a prompt to fit its context, when only its count of tokens says so.

A low count alone proves nothing: the server may leave cached tokens out, or count roughly. So in
doubt it is sent the prompt's text again, and twice that text. Cut prompts get the same count.
"""

import math
import re
import secrets
from collections.abc import Callable, Iterator
from typing import Any

from research_assistant.models.failures import ContextOverflow, is_overflow, is_transient

Count = Callable[[str], int]
"""Sends a text as one message, and gives the server's count of its tokens, or else 0."""

_FEWEST_TOKENS = 1023
"""No context is so small that a cut prompt would have fewer."""
_SHORT = 0.75
_SAME = 3
"""Counts this close are the same: a prompt may be cut a few tokens off the limit."""
_PIECE = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|[^\w\s]+|\w{1,2}")
"""About the most text that a tokenizer puts in one token."""
_FILLER = " ".join(map(str, range(500)))


class TruncationCheck:
    """What one server's counts have shown about the prompts that it reads whole."""

    def __init__(self) -> None:
        self._highest_count = 0
        self._fitting_pieces = 0.0
        self._cut_at: int | None = None

    def check(self, counted: int, messages: Any, tools: Any, count: Count) -> None:
        """Raise `ContextOverflow` if the prompt was cut."""
        if counted < _FEWEST_TOKENS:
            return
        said = "\n".join(walk_texts([m.get("content") or m.get("output") for m in messages]))
        # Few texts have a token for every two characters, so most need no closer look.
        is_short = counted < len(said) / 2 * _SHORT and counted < _count_pieces(said) * _SHORT
        is_highest = counted + _SAME >= self._highest_count
        self._highest_count = max(self._highest_count, counted)
        if _are_same(counted, self._cut_at) or (is_short and _is_context_size(counted)):
            raise self._make_error(counted)
        in_doubt = is_short or (is_highest and _is_context_size(counted))
        if in_doubt and _count_pieces(said) > self._fitting_pieces:
            try:
                copies = self._measure(counted, "\n".join(walk_texts([messages, tools])), count)
                self._fitting_pieces = copies * _count_pieces(said)
            except _CannotTell:
                self._fitting_pieces = math.inf

    def _measure(self, counted: int, text: str, count: Count) -> int:
        """How many copies of the text are known to fit: one or two. Raises if none does."""
        least = _count_afresh("", count)
        if not least or least > counted / 2:  # Its count does not follow the text.
            raise _CannotTell
        twice = _count_afresh(f"{text}\n{_FILLER}\n{text}", count)
        once = counted if _are_same(counted, twice) else _count_afresh(text, count)
        if once is None or _are_same(once, twice):
            raise self._make_error(once or counted)
        return 2 if (twice or 0) > once * 1.9 else 1

    def _make_error(self, counted: int) -> ContextOverflow:
        self._cut_at = counted
        return ContextOverflow(
            f"The server read only {counted:,} tokens of the prompt, and dropped the rest. Give "
            "the model a larger context there; on Ollama, set OLLAMA_CONTEXT_LENGTH.",
            context_tokens=counted,
        )


class _CannotTell(Exception):
    """The signal that a server's counts say nothing about its context."""


def walk_texts(value: Any) -> Iterator[str]:
    """The keys and values of a request's JSON, as texts. A picture's bytes are not text."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for part in value:
            yield from walk_texts(part)
    elif value is not None and not str(value).startswith("data:image/"):
        yield str(value)


def _count_afresh(text: str, count: Count) -> int | None:
    """The count for a text whose random start no cache holds. None if it is refused as too long."""
    try:
        counted = count(f"{secrets.randbelow(9 * 10**8) + 10**8}. Reply with OK.\n{text}")
    except Exception as error:
        if is_overflow(error):
            return None
        if is_transient(error):
            raise
        raise _CannotTell from None
    if not counted:
        raise _CannotTell
    return counted


def _count_pieces(text: str) -> int:
    return len(_PIECE.findall(text))


def _is_context_size(count: int) -> bool:
    """Whether it is a multiple of 1,024, or next to a power of two, as Ollama's cuts are."""
    return count % 1024 == 0 or _are_same(count, 2 ** round(math.log2(count)))


def _are_same(count: int, other: int | None) -> bool:
    return other is not None and abs(count - other) <= _SAME
