"""The input and the output of a study: a `Question`, and a `Run` of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from research_assistant.results import Answer


@dataclass(frozen=True, kw_only=True)
class Question:
    """One row of the user's questions."""

    id: str
    """The user's own, or the position counted from 1."""
    text: str
    expected: Any = None
    """A text, a number or a tuple of acceptable ones; None when there is none."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The whole row, under the user's own headings."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One arm's answer to one question."""

    arm: str
    position: int
    """The question's place in the input, from 0. Ids and texts need not be unique."""
    repeat: int
    """Counted from 0."""
    question: Question
    answer: Answer


Consult = Callable[[Sequence[str], Any], Sequence[Answer]]
"""Puts prompts to a model (None for the assistant's own), with no tools, and saves the replies."""
