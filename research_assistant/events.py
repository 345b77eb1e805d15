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
    """The tool that is called, on `tool_start` and `tool_end`."""
    args: Mapping[str, Any] = field(default_factory=dict)
    """The call's arguments, on `tool_start` and `tool_end`."""
    step: Step | None = None
    """The finished step, on `tool_end`."""
    answer: Answer | None = None
    """The result, on `answer`."""


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far a long job has come, such as indexing or a batch. Its `kind` is `progress`."""

    kind: ClassVar[str] = "progress"
    task: str
    """What is being done; the same in every report of one job."""
    done: int
    total: int | None
    """What `done` counts up to; `None` when that is not known."""
    unit: str = "files"
    """What is counted, such as `files` or `bytes`."""
    detail: str = ""
    """A short extra text, often empty."""
    finished: bool = False
    """True in the job's last report."""


@dataclass(frozen=True)
class Notice:
    """Something that you should know, though the work goes on. Its `kind` is `notice`."""

    kind: ClassVar[str] = "notice"
    text: str


Report = Event | Progress | Notice
Listener = Callable[[Report], None]


def ignore(report: Report) -> None:
    """A listener that does nothing."""
