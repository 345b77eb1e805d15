"""A bibliography: the records of one file, and what could not be read in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from research_assistant.documents.identity import fold_text
from research_assistant.library.identity import Identity
from research_assistant.results import PUBLICATION_DETAILS, Source

_PROBLEMS_NAMED = 10
_KINDS = (
    (r"conf|cpaper|proceedings|meeting|会议", "CONF", "inproceedings"),
    (r"chap|book section|incollection|inbook", "CHAP", "incollection"),
    (r"thes|dissertation|学位|硕士|博士", "THES", "phdthesis"),
    (r"^e?book", "BOOK", "book"),
    (r"^(?:tech)?report|rprt", "RPRT", "techreport"),
    (
        r"^(?:misc|gen|elec|online|web|data|comp|software|unp|pat)(?!\w* (?:study|paper))",
        "GEN",
        "misc",
    ),
    (r"", "JOUR", "article"),
)
"""A pattern for a record's `kind`, and the type that it has in RIS and in BibTeX."""
_ENTRY_TYPE = re.compile(
    "article|book(?:let)?|in(?:book|collection|proceedings)|conference|collection|proceedings|misc"
    "|(?:phd|masters)?thesis|(?:tech)?report|manual|unpublished|online|dataset|software|patent"
)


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
    publisher: str = field(default="", compare=False)
    """Or a thesis's school, or a report's institution."""
    place: str = field(default="", compare=False)
    """Where it starts in its file, such as "line 12" or "row 4"."""

    @property
    def entry_type(self) -> str:
        """Its own type if that is one of BibTeX's, or else the nearest; empty if it has none."""
        own = self.kind.partition(";")[0]
        return own if not own or _ENTRY_TYPE.fullmatch(own) else find_types(self)[1]


def find_types(record: Record) -> tuple[str, str]:
    """A record's type in RIS and in BibTeX."""
    kind = record.kind.lower()
    return next((ris, bib) for pattern, ris, bib in _KINDS if re.search(pattern, kind))


def add_details(source: Source, records: Sequence[Record]) -> Source:
    """The source with the key, type, volume and so on of the first of its records to give each."""
    # A meeting's abstracts may share a DOI, and a talk may have its paper's title and authors.
    for name in ("title", "venue"):
        own = fold_text(getattr(source, name))
        same = [each for each in records if fold_text(getattr(each.identity, name)) == own]
        is_agreed = len({fold_text(getattr(each.identity, name)) for each in records} - {""}) < 2
        records = records if is_agreed else same
    found: dict[str, Any] = {
        name: next(filter(None, (getattr(each, name) for each in (*records, source))), "")
        for name in PUBLICATION_DETAILS
    }
    return replace(source, **found) if records else source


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
