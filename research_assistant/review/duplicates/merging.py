"""One record from several of the same publication."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from research_assistant.library.bibliography import Record
from research_assistant.library.retractions import is_retracted
from research_assistant.results import ET_AL


def merge(records: Sequence[Record]) -> Record:
    """The fullest record, with its gaps filled from the others."""
    kept, *others = sorted(records, key=rank_by_fullness)
    for other in others:
        identity = kept.identity.fill_from(other.identity)
        if ET_AL in identity.authors and len(other.identity.authors) >= len(identity.authors):
            identity = replace(identity, authors=other.identity.authors)
        filled = {name: value or getattr(other, name) for name, value in vars(kept).items()}
        if is_retracted(other, None) and not is_retracted(kept, None):
            # Only the title or the kind may say so.
            identity = replace(identity, title=other.identity.title or identity.title)
            filled["kind"] = other.kind
        files = tuple(dict.fromkeys(kept.files + other.files))
        kept = replace(Record(**filled), identity=identity, files=files, id=kept.id)
    return kept


def rank_by_fullness(record: Record) -> tuple[Any, ...]:
    """A key that sorts the fullest record first. Only equal records tie."""
    paper = record.identity
    known = (*vars(paper).values(), record.volume, record.issue, record.pages, record.pmid)
    return (
        not paper.title,
        not record.abstract,
        -sum(map(bool, known)),
        -len(record.abstract),
        -len(paper.authors),
        *(str(value) for name, value in vars(record).items() if name != "identity"),
        *map(str, vars(paper).values()),
    )
