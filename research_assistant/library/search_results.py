"""The findings of a search, in the workspace or anywhere else."""

from dataclasses import dataclass

from research_assistant.results import Source


@dataclass(frozen=True)
class Findings:
    """The passages that a search found, and what it could not look at."""

    sources: tuple[Source, ...] = ()
    """Best first."""
    gaps: tuple[str, ...] = ()
    """Notes on what was not searched, so that it is not mistaken for having no results."""
    partial: bool = False
    """Whether a back end failed or did not finish, so that the same search may yet find more."""
