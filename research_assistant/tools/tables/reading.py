"""A table's reading: the call that gives it, what that gives, and what is ambiguous about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from research_assistant.tools.tables.calls import Call


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """One table of a file, as it is meant."""

    call: Call
    frame: Any
    """What the call gives, or its first rows."""
    notes: Sequence[str] = ()
    """What was left out or guessed, in sentences for both the model and the user."""
    is_whole: bool = True
    """Whether the frame has every row."""
    sheet: str = ""
    """The sheet's name, if the file has several."""
    labels: Mapping[Any, str] = field(default_factory=dict)
    """What the file says that its columns hold."""
