"""A bibliography: the records of one file, and what could not be read in it."""

from dataclasses import dataclass, field

from research_assistant.library.identity import Identity

_PROBLEMS_NAMED = 10


@dataclass(frozen=True)
class Record:
    """One entry of a bibliography."""

    identity: Identity
    key: str = ""
    """The citation key, after which many people name the PDF."""
    files: tuple[str, ...] = ()
    """The paths of its attachments, with forward slashes."""
    id: str = ""
    """The value of its file's own `id` column."""
    abstract: str = ""
    keywords: tuple[str, ...] = ()
    kind: str = ""
    """The type of publication as its file gives it, such as "JOUR" or "Conference Abstract"."""
    volume: str = ""
    issue: str = ""
    pages: str = ""
    pmid: str = ""
    url: str = ""
    place: str = field(default="", compare=False)
    """Where it starts in its file, such as "line 12" or "row 4"."""


@dataclass(frozen=True)
class Problem:
    """A record or a file that could not be read, or not wholly."""

    place: str
    """Such as "line 12"; empty if it is about the whole file."""
    cause: str
    skipped: bool = False
    """Whether it was left out. If not, what could be read of it was kept."""
    file: str = ""

    def __str__(self) -> str:
        where = ", ".join(filter(None, [self.file, self.place]))
        return f"{where}: {self.cause}" if where else self.cause


@dataclass(frozen=True)
class Bibliography:
    """The entries of one file."""

    records: tuple[Record, ...] = ()
    problems: tuple[Problem, ...] = ()

    @property
    def problem(self) -> str:
        """The first few problems, as one text."""
        more = len(self.problems) - _PROBLEMS_NAMED
        named = " ".join(map(str, self.problems[:_PROBLEMS_NAMED]))
        return f"{named} And {more:,} more." if more > 0 else named
