"""The merging of several back ends' rankings into one."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from research_assistant.results import PUBLICATION_DETAILS, Source

_RANK_OFFSET = 60
"""The usual constant of reciprocal rank fusion."""
_PREPRINT_DOI = "10.48550/"


@dataclass
class _Ranked:
    """A document, with its ranks in the rankings that are being merged."""

    source: Source
    ranks: dict[int, int] = field(default_factory=dict)
    """Its best rank in each ranking that has it."""

    @property
    def score(self) -> float:
        return sum(1 / (_RANK_OFFSET + rank) for rank in self.ranks.values())


def merge(rankings: Sequence[Sequence[Source]], *, library_first: bool = False) -> list[Source]:
    """Merge rankings by reciprocal rank fusion, best first. Ties go to the earlier back end.

    One back end's passages are all kept, though several may be of one paper.
    """
    documents: list[_Ranked] = []
    known: dict[tuple[str, str], _Ranked] = {}
    for origin, ranking in enumerate(rankings):
        for rank, source in enumerate(ranking, 1):
            keys = _make_keys(source)
            twins = (
                known[key]
                for key in keys
                if key in known and (key[0] != "title" or _is_same(known[key], source, origin))
            )
            document = None if library_first and origin == 0 else next(twins, None)
            if document is None or _is_new_passage(document, source, origin):
                documents.append(document := _Ranked(source))
            else:
                document.source = _combine(document.source, source)
            document.ranks.setdefault(origin, rank)
            for key in keys:
                known.setdefault(key, document)
    merged = [each.source for each in sorted(documents, key=lambda each: -each.score)]
    # A service's record is merged into only one of the passages of a file.
    retracted = {source.locator for source in merged if source.retracted}
    return [replace(s, retracted=True) if s.locator in retracted else s for s in merged]


def _is_new_passage(document: _Ranked, source: Source, origin: int) -> bool:
    """Whether this is another passage of a file or page that the same back end already gave."""
    again = origin in document.ranks and source.locator == document.source.locator
    return again and source.text != document.source.text


def _make_keys(source: Source) -> list[tuple[str, str]]:
    title = re.sub(r"[^\w+#]", "", unicodedata.normalize("NFKC", source.title).casefold())
    keys = [("doi", source.doi.casefold()), ("locator", source.locator), ("title", title)]
    return [key for key in keys if key[1]]


def _is_same(document: _Ranked, source: Source, origin: int) -> bool:
    """Whether a shared title means one document. Two files or two editorials can share one."""
    if origin in document.ranks and source.kind != "paper":
        return False
    dois = {each.doi.casefold() for each in (document.source, source)}
    return sum(bool(doi) and not doi.startswith(_PREPRINT_DOI) for doi in dois) < 2


def _combine(first: Source, second: Source) -> Source:
    """One source from two of a document. The user's own file wins, then whichever has text."""
    kept, other = sorted((first, second), key=lambda each: (each.kind != "file", not each.text))
    details = {name: getattr(kept, name) or getattr(other, name) for name in PUBLICATION_DETAILS}
    return replace(
        kept,
        **details,
        title=kept.title or other.title,
        authors=kept.authors or other.authors,
        year=kept.year or other.year,
        venue=kept.venue or (other.venue if other.kind == "paper" else ""),
        doi=kept.doi or other.doi,
        pmid=kept.pmid or other.pmid,
        retracted=other.retracted
        if kept.retracted is None
        else kept.retracted or bool(other.retracted),
    )
