"""What the Python tool needs from whatever runs the code."""

from dataclasses import dataclass
from typing import Literal, Protocol

from research_assistant.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class Execution:
    """What one piece of code did."""

    output: str = ""
    """What it printed, then its last expression."""
    omitted: int = 0
    """How many characters are missing from the middle of `output`."""
    error: str = ""
    images: tuple[bytes, ...] = ()
    """The figures that it showed, as PNG."""
    ending: Literal["finished", "interrupted", "killed", "died"] = "finished"
    """Variables survive the first two. "killed" is for code that ignored an interrupt."""


class Kernel(Protocol):
    """A Python session that keeps its variables. It is given one call at a time."""

    @property
    def alive(self) -> bool:
        """Whether it can still run code."""

    def is_outdated_for(self, code: str) -> bool:
        """Whether the code names a workspace file that only a new kernel would see as it is."""

    def wait_until_ready(self, deadline: Deadline) -> None:
        """Return once it can take code, or raise `ToolError`."""

    def execute(self, code: str, deadline: Deadline) -> Execution:
        """Run the code, stopping it at the deadline or before a KeyboardInterrupt is passed on."""

    def close(self) -> None:
        """End the session and all that it started."""
