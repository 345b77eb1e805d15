"""A paper's identity: its title, authors, year, venue and DOI."""

import json
from dataclasses import dataclass
from typing import Self

from research_assistant.documents import Document
from research_assistant.results import ET_AL, Source

_OPENING_CHARS = 1200


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What a reference says of a paper. A field that is not known is empty."""

    title: str = ""
    authors: tuple[str, ...] = ()
    year: int | None = None
    venue: str = ""
    doi: str = ""

    @classmethod
    def of(cls, work: Document | Source) -> Self:
        authors = tuple(ET_AL if name == "others" else name for name in work.authors)
        return cls(
            title=work.title, authors=authors, year=work.year, venue=work.venue, doi=work.doi
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"authors": tuple(fields["authors"])})

    def to_json(self) -> str:
        return json.dumps(vars(self))

    @property
    def has_gaps(self) -> bool:
        return not all(vars(self).values()) or ET_AL in self.authors

    def fill_from(self, other: Self) -> Self:
        """This identity, with the other's values where it has none."""
        return type(self)(**{k: value or getattr(other, k) for k, value in vars(self).items()})


def get_opening(document: Document) -> str:
    """The start of a document, where its title is printed."""
    return next((page.text[:_OPENING_CHARS] for page in document.pages if page.text.strip()), "")
