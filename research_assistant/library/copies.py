"""Telling the items that are one paper: copies of a file, and the records that stand for it."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from research_assistant.documents import Document
from research_assistant.documents.identity import fold_text
from research_assistant.library.bibliography import Record
from research_assistant.library.catalogue import PAPERS, Catalogue, is_meeting
from research_assistant.library.identity import get_first_surname, has_other_doi, is_same_venue
from research_assistant.library.index import Entry

_EDGE_LINES = 3
_LONGEST_STAMP = 400
_SHORTEST_TITLE = 12
_TELLING_CHARS = 2000
"""How much equal text makes two files one paper, where neither has a DOI or an author."""
_DOI = re.compile(r"\b10\.\d{4,9}/\S")
_STAMP = re.compile(
    r"\bDownloaded\b|This (?:\w+ ){1,2}downloaded|licensed use limited to|Licensed to "
    r"|For personal use only|Brought to you by|View publication stats|下载[自于时日]|中国知网"
)
_STAMP_AT_EDGE = re.compile(
    r"https?://|www\.|\w@\w|\b\d{1,3}(?:\.\d{1,3}){3}\b|\b\d{4}[-/年]\d\d?[-/月]\d\d?\b"
    r"|\b\d\d?/\d\d?/\d{2,4}\b|\b(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? "
    r"(?:\d\d?, )?\d{4}\W*$|©|(?i:copyright|all rights reserved|terms (?:of use|(?:and|&) cond))"
)
_COVER = re.compile(
    r"download|to cite this|(?:recommended|suggested) citation|terms (?:of use|(?:and|&) cond)"
    r"|repository|stable url|see discussions|interlibrary|cover (?:page|sheet)|下载|引用本文",
    re.IGNORECASE,
)
_ABSTRACT = re.compile(r"^\W*(?:abstract|summary|摘 ?要)\b", re.IGNORECASE | re.MULTILINE)
_COMPANION = re.compile(
    r"^\W*(?:(?:author|publisher|online|electronic|web) )?(?:errat(?:um|a)|corrigend(?:um|a)"
    r"|(?:correction|retraction|supplement|appendix)(?= *(?:$|:|to\b|for\b|not))"
    r"|(?:supplementa\w+|supporting) (?:info|material|appendix|data|table|figure|method|online)"
    r"|补充材料|勘误|更正)",
    re.IGNORECASE | re.MULTILINE,
)
_LESS_FIRST_PAGE = "-"


class Copies:
    """The groups of items that are each one paper."""

    def __init__(self, groups: Iterable[Sequence[str]] = ()) -> None:
        self._groups = {name: group for group in groups for name in group}

    def among(self, names: Iterable[str]) -> dict[str, str]:
        """For each of these items that is a copy of a better one of them, that one."""
        chosen = dict.fromkeys(name for name in names if name in self._groups)
        best = ((n, next(filter(chosen.__contains__, self._groups[n]))) for n in chosen)
        return {name: kept for name, kept in best if kept != name}


def make_fingerprints(document: Document) -> list[str]:
    """Digests of a paper's text without its download stamps, which equal those of its copies.

    The last is of the text less its first page, in case that is a cover.
    """
    pages = _strip_stamps([page.text for page in document.pages])
    is_paper = document.doi or document.authors or any(_DOI.search(p.text) for p in document.pages)
    is_telling = is_paper or sum(map(len, pages)) >= _TELLING_CHARS
    if not is_telling or sum(map(bool, pages)) < len(pages) / 2:
        return []
    first, rest = document.pages[0].text, _hash("".join(pages[1:]))
    whole = [_hash("".join(pages))] if any(pages) else []
    if not any(pages[1:]) or _COMPANION.search(first):
        return whole
    title = fold_text(pages[1].partition("\n")[0])
    is_reprinted = len(title) >= _SHORTEST_TITLE and title in fold_text(first)
    if is_reprinted and _COVER.search(first) and not _ABSTRACT.search(first):
        return [*whole, rest]
    return [*whole, _LESS_FIRST_PAGE + rest] if is_reprinted or _COVER.search(first) else whole


def find_copies(files: Sequence[Entry], records: Mapping[str, Record], known: Catalogue) -> Copies:
    """Group the items. Each group starts with its best: a full text, or else the fullest record."""
    files = sorted(files, key=_rank_file)
    records = dict(sorted(records.items(), key=lambda each: _rank_record(each[1])))
    groups = {name: [name] for name in (*(each.name for each in files), *records)}
    places = {name: place for place, name in enumerate(groups)}

    def join(one: str, other: str) -> None:
        larger, smaller = sorted((groups[one], groups[other]), key=len, reverse=True)
        if larger is not smaller:
            larger += smaller
            groups.update(dict.fromkeys(smaller, larger))

    for pair in (*_pair_files(files), *_pair_records(records)):
        join(*pair)
    # A record joins one file alone, so that it cannot tie two versions of a paper together.
    taken: set[str] = set()
    for file in files:
        for name in _list_own_records(file, known):
            if name in records and name not in taken:
                taken.update(groups[name])
                join(file.name, name)
    distinct = {id(group): group for group in groups.values() if group[1:]}
    return Copies(sorted(group, key=places.__getitem__) for group in distinct.values())


def find_full_texts(files: Sequence[Entry], known: Catalogue) -> dict[str, str]:
    """For each record whose full text is among the files, the best copy of it."""
    worst_first = sorted(files, key=_rank_file, reverse=True)
    return {name: file.name for file in worst_first for name in _list_own_records(file, known)}


def _strip_stamps(texts: Sequence[str]) -> list[str]:
    """The pages' texts without the lines that a publisher adds to each download."""
    pages = [[line for line in text.splitlines() if line.strip()] for text in texts]
    edges = [{*lines[:_EDGE_LINES], *lines[-_EDGE_LINES:]} for lines in pages]

    def is_stamp(line: str, edge: set[str]) -> bool:
        found = _STAMP.search(line) or (line in edge and _STAMP_AT_EDGE.search(line))
        return bool(found) and len(line) <= _LONGEST_STAMP

    return [
        "\n".join(line for line in lines if not is_stamp(line, edge))
        for lines, edge in zip(pages, edges, strict=True)
    ]


def _hash(text: str) -> str:
    squeezed = "".join(unicodedata.normalize("NFKC", text).split())
    return hashlib.sha256(squeezed.encode(errors="replace")).hexdigest()[:24]


def _pair_files(files: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    holders: dict[str, list[Entry]] = defaultdict(list)
    for file in files:
        for fingerprint in file.fingerprints.split():
            holders[fingerprint].append(file)
    for file in files:
        # Two first pages that differ, and may be no covers, are two versions.
        for fingerprint in file.fingerprints.split():
            alike = holders.get(fingerprint.removeprefix(_LESS_FIRST_PAGE), ())
            if twin := next((e for e in alike if not has_other_doi(e.own, file.own)), None):
                yield twin.name, file.name


def _pair_records(records: Mapping[str, Record]) -> Iterator[tuple[str, str]]:
    """Pair each record with an earlier one that is surely of the same publication."""
    holders: dict[tuple[object, ...], list[str]] = defaultdict(list)
    groups: dict[str, list[Record]] = {}
    for name, record in records.items():
        about, title = record.identity, fold_text(record.identity.title)
        # All the abstracts of one meeting may share a DOI.
        clues: list[tuple[object, ...]] = [(about.doi.lower(), title), (record.pmid,)]
        clues += [(title, about.year, get_first_surname(about))]
        keys = [clue for clue in clues if all(clue)]
        alike = (first for key in keys for first in holders[key])
        first = next((n for n in alike if all(_agree(record, r) for r in groups[n])), name)
        groups.setdefault(first, []).append(record)
        for key in keys:
            holders[key] += [] if first in holders[key] else [first]
        yield first, name


def _agree(one: Record, other: Record) -> bool:
    """Whether nothing tells two records apart, as it does a meeting's abstract from the paper."""
    for ours, theirs in ((one.identity.doi, other.identity.doi), (one.pmid, other.pmid)):
        if ours and theirs:
            return ours.lower() == theirs.lower()
    places = [[re.findall(r"\d+", text)[:1] for text in (r.volume, r.pages)] for r in (one, other)]
    venues = one.identity.venue, other.identity.venue
    return (
        is_meeting(one) == is_meeting(other)
        and all(a == b for a, b in zip(*places, strict=True) if a and b)
        and (not all(venues) or is_same_venue(*venues))
    )


def _list_own_records(file: Entry, catalogue: Catalogue) -> list[str]:
    """The records of which a file is the full text. A supplement or an erratum is not."""
    start = "\n".join([file.own.title, *file.opening.splitlines()[:_EDGE_LINES]])
    found = catalogue.match_file(file.name, file.own, file.opening)
    return [
        name
        for name, record in found.items()
        if file.opening or not record.abstract  # A scan may have no text, and a note is no paper.
        if not _COMPANION.search(start) or _COMPANION.search(record.identity.title)
    ]


def _rank_file(file: Entry) -> tuple[object, ...]:
    """Lowest for the copy to keep: `kim.pdf` before `kim (1).pdf`, or one with a cover."""
    gaps = sum(not value for value in vars(file.identity).values())
    return not file.name.lower().endswith(PAPERS), gaps, file.pages or 0, len(file.name), file.name


def _rank_record(record: Record) -> tuple[int, ...]:
    gaps = sum(not value for value in vars(record.identity).values())
    return -len(record.abstract), gaps
