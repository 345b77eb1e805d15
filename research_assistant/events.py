"""Reports of what is happening (events, progress and notices), and the listeners they go to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from research_assistant.results import Answer, Step


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened while a question was being answered."""

    kind: Literal["token", "tool_start", "tool_end", "answer"]
    text: str = ""
    """The next piece of the answer, a tool's result, or the whole answer."""
    tool: str = ""
    args: Mapping[str, Any] = field(default_factory=dict)
    step: Step | None = None
    """Set on `tool_end`."""
    answer: Answer | None = None
    """Set on `answer`."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a long job has come. The job's last report has `finished` set."""

    kind: ClassVar[str] = "progress"
    task: str
    """What is being done; the same in every report of one job."""
    done: int
    total: int | None
    unit: str = "files"
    """A plural noun; "bytes" is shown as a size."""
    detail: str = ""
    finished: bool = False


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the work goes on."""

    kind: ClassVar[str] = "notice"
    text: str


Report = Event | Progress | Notice
Listener = Callable[[Report], None]


def ignore(report: Report) -> None:
    """The listener for when nobody is watching."""
