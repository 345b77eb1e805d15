"""Records' ids. A person's marks hang on them, so none depends on a file's name or order."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from research_assistant.documents.identity import fold_text
from research_assistant.library.bibliography import Record


def make_fingerprint(record: Record) -> str:
    """A digest of what says which paper this is. Many are called "Editorial", or share a DOI."""
    paper = record.identity
    if paper.doi or record.pmid:
        details = [paper.doi or record.pmid]
    elif paper.authors and paper.year:
        details = [paper.authors[0], str(paper.year), paper.venue, record.volume, record.pages]
    else:
        details = [*paper.authors[:1], str(paper.year), paper.venue, record.abstract[:200]]
    text = "|".join(map(fold_text, [paper.title, *details]))
    # The letter stops a spreadsheet from reading "12e45" as a number.
    return f"r{hashlib.sha256(text.encode()).hexdigest()[:12]}"


def assign_ids(
    records: Sequence[Record], fingerprints: Sequence[str], kept_for: Mapping[int, int]
) -> list[str]:
    """Each record's own id, unless another paper has that too; else its fingerprint.

    Where several records then have one id, the kept one has it plain, and the rest are numbered.
    """
    papers = {(record.id, kept_for.get(at, at)) for at, record in enumerate(records)}
    owners = Counter(id for id, _ in papers)
    claims: dict[str, list[int]] = defaultdict(list)
    for at, record in enumerate(records):
        claims[record.id if record.id and owners[record.id] == 1 else fingerprints[at]].append(at)
    ids = [""] * len(records)
    for id, places in claims.items():
        if places[1:]:
            places.sort(key=lambda at: (at in kept_for, repr(replace(records[at], place=""))))
        ids[places[0]], number = id, 1
        for at in places[1:]:
            while f"{id}-{(number := number + 1)}" in claims:
                pass
            ids[at] = f"{id}-{number}"
    return ids
