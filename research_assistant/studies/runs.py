"""The input and the output of a study: a `Question`, and a `Run` of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from research_assistant.results import Answer
from research_assistant.store.marks import Marks


@dataclass(frozen=True, kw_only=True)
class Question:
    """One of the questions of a batch or a comparison."""

    id: str
    """Your id as a text, or else the position, counted from 1."""
    text: str
    expected: Any = None
    """A text, a number, a tuple of acceptable answers, or None."""
    columns: Mapping[str, Any] = field(default_factory=dict)
    """The whole row, under your own headings."""
    files: tuple[str, ...] = ()
    """The paths of the row's own files."""
    database: str = ""
    """The path or URL of the row's own database, with no password."""
    inputs: str = field(default="", repr=False)
    """Private: tells apart the rows that have this text and other files or another database."""
    variant: int = field(default=0, compare=False, repr=False)
    """Private: tells apart the rows that have this text and differ in their other cells."""
    row: int = field(default=0, compare=False, repr=False)
    """Private: its place in the input, counted from 1, empty rows included."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One arm's answer to one question."""

    arm: str
    """The arm's name."""
    position: int
    """The question's place in the input, counted from 0."""
    repeat: int
    """Counted from 0."""
    question: Question
    answer: Answer
    key: str = field(default="", compare=False, repr=False)
    """Private: its key in the store, which stays when its arm is renamed or the questions move."""
    marks: Marks | None = field(default=None, compare=False, repr=False)
    """Private: where its marks are, if it is from another study than the one that holds it."""


Consult = Callable[[Sequence[str], Any], Sequence[Answer]]
"""Puts prompts to a model (None for the assistant's own), with no tools, and saves the replies."""
