"""A paper's identity: its title, authors, year, venue and DOI."""

import json
import re
from dataclasses import dataclass
from typing import Self

from research_assistant.documents import Document
from research_assistant.documents.identity import fold_text
from research_assistant.results import ET_AL, Source

_OPENING_CHARS = 1200
_SMALL_WORDS = ("the", "of", "and", "for", "in", "on", "de")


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


def has_other_doi(one: Identity, other: Identity) -> bool:
    return bool(one.doi and other.doi) and one.doi.lower() != other.doi.lower()


def get_first_surname(paper: Identity) -> str:
    """The folded last word of the first author's surname, in "Ada Kim", "Kim, A." or "Kim AB"."""
    words = paper.authors[0].partition(",")[0].split() if paper.authors else []
    named = [word for word in words if not re.fullmatch(r"(?:[A-Z][.-]*){1,3}|[JS]r\.?", word)]
    return fold_text((named or words[:1] or [""])[-1])


def is_same_venue(one: str, other: str) -> bool:
    """Whether two names are those of one journal, in full or abbreviated word by word."""
    names = (re.sub(r"\(.*|\s*:.*", "", each).casefold() for each in (one, other))
    ours, theirs = ([w for w in re.findall(r"\w+", n) if w not in _SMALL_WORDS] for n in names)
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(a.startswith(b) or b.startswith(a) for a, b in pairs)


def get_opening(document: Document) -> str:
    """The start of a document, where its title is printed."""
    return next((page.text[:_OPENING_CHARS] for page in document.pages if page.text.strip()), "")
