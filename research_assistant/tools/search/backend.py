"""What every place to search has in common."""

from dataclasses import dataclass
from typing import Protocol

from research_assistant.results import Source


@dataclass(frozen=True)
class Findings:
    """What a search found, and what it could not look at."""

    sources: tuple[Source, ...] = ()
    """Best first, one for each document."""
    gaps: tuple[str, ...] = ()
    """Sentences that keep "not searched" from looking like "no results"."""


class Backend(Protocol):
    """A thread-safe place to search."""

    def find(self, query: str, k: int) -> Findings:
        """The best `k` documents, before `Deadline.current()`; `ToolError` if it can't look."""

    def close(self) -> None:
        """Release what it holds."""
