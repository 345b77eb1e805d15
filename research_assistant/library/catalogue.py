"""The catalogue, which says what paper a file is, from the exports in the workspace."""

import posixpath
import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import PurePosixPath

from research_assistant.documents.identity import fold_text
from research_assistant.library.bibliography import Record
from research_assistant.library.cache import read_stamp
from research_assistant.library.identity import (
    Identity,
    get_first_surname,
    has_other_doi,
    is_same_venue,
)
from research_assistant.library.items import Export, load_export, may_be_export
from research_assistant.results import make_item_name
from research_assistant.workspace import Workspace

_MIN_TITLE_LETTERS = 20
"""The fewest letters in a title that is likely to be unique, unlike "Editorial"."""
PAPERS = (".pdf", ".docx", ".odt", ".rtf", ".epub", ".html", ".htm", ".xml")
"""The formats that papers come in. A note or a table named after a paper is not that paper."""
_MEETING = re.compile(
    r"\b(?:conf|cpaper|abst|abstracts?|suppl?)\b|conference|congress|meeting|symposium|poster"
    r"|inproceedings|supplement|会议|年会",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")

Records = dict[str, Record]
"""By their names as items."""


class Catalogue:
    """The records of the workspace's exports, by attachment, DOI, key and title."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._names: Sequence[str] = ()
        self._read: dict[str, tuple[str, Export]] = {}
        self._by_clue: dict[tuple[str, str], Records] = {}
        self._by_paper: dict[object, list[Record]] = {}
        self._by_file: dict[str, Records] = {}

    def __bool__(self) -> bool:
        return any(export.records for _, export in self._read.values())

    def get_problem(self, name: str) -> str:
        """What could not be read in that export."""
        return self._read[name][1].problem if name in self._read else ""

    def list_records(self, name: str) -> Records:
        """A file's records. Unless it is an export, it has none."""
        _, export = self._read.get(name) or ("", Export())
        return {make_item_name(name, label): each for label, each in export.records.items()}

    def refresh(self, names: Sequence[str]) -> None:
        """Read the exports among all the workspace's files, where they have changed."""
        root = self._workspace.root
        with self._lock:
            read = {}
            for name in filter(may_be_export, names):
                stamp, known = read_stamp(root / name), self._read.get(name)
                is_current = known and known[0] == stamp
                read[name] = known if known and is_current else (stamp, load_export(root / name))
            if (read, names) != (self._read, self._names):
                self._read, self._names = read, names
                self._by_clue = self._index_clues(names) if self else {}
                by_paper = defaultdict(list)
                # A `.bib` comes first, as its keys are the ones that the user's LaTeX cites.
                ordered = sorted(read, key=lambda name: not name.lower().endswith(".bib"))
                for record in (r for name in ordered for r in read[name][1].records.values()):
                    by_paper[_make_paper_key(record.identity)].append(record)
                self._by_paper, self._by_file = by_paper, {}

    def hold(self, exports: Mapping[str, Export], names: Sequence[str]) -> None:
        """Match the files of these names to these exports, in place of the workspace's own."""
        self._read = {name: ("", export) for name, export in exports.items()}
        self._by_clue = self._index_clues(names)

    def find_records(self, paper: Identity, name: str) -> list[Record]:
        """The entries from which a paper, or the file of that name, has its identity."""
        keys = dict.fromkeys([_make_paper_key(paper), _make_paper_key(replace(paper, doi=""))])
        found = [record for key in keys if key for record in self._by_paper.get(key, ())]
        # A file that has filled its entry's gaps no longer looks like it.
        return found or list(self._by_file.get(name, {}).values())

    def identify(self, name: str, own: Identity, opening: str) -> Identity:
        """A file's identity: its record's, with the gaps filled from what the file itself says."""
        self._by_file[name] = records = self.match_file(name, own, opening)
        if not records:
            return own
        entry, *others = (record.identity for record in records.values())
        for other in others:
            entry = entry if has_other_doi(entry, other) else entry.fill_from(other)
        # If DOI and title both differ, the file was misread, so none of its details are used.
        disagree = has_other_doi(entry, own) and fold_text(entry.title) != fold_text(own.title)
        return entry if disagree else entry.fill_from(own)

    def match_file(self, name: str, own: Identity, opening: str) -> Records:
        """The records of the paper that a file is."""
        if not (clues := self._by_clue):
            return {}
        path = PurePosixPath(name)
        if linked := clues.get(("file", _fold_path(name))):
            return linked
        if path.suffix.lower() not in PAPERS:
            return {}
        if found := clues.get(("doi", own.doi.lower())):
            # All the abstracts of one meeting may share a DOI.
            titled = {n: r for n, r in found.items() if is_titled(r.identity, own, opening)}
            titles = {fold_text(record.identity.title) for record in found.values()} - {""}
            return found if len(titles) <= 1 else titled
        # Keys such as "smith2020" are shared by chance.
        if found := {
            n: r
            for n, r in clues.get(("key", path.stem), {}).items()
            if not has_other_doi(r.identity, own)
            and (not own.title or is_titled(r.identity, own, opening))
        }:
            return found
        for title in [fold_text(own.title), *_list_printed_titles(opening)]:
            alike = clues.get(("title", title), {})
            if found := {n: r for n, r in alike.items() if _is_borne_out(r, own, opening)}:
                return {} if _have_conflict(found) else found
        return {}

    def _index_clues(self, names: Iterable[str]) -> dict[tuple[str, str], Records]:
        by_base: dict[str, list[str]] = defaultdict(list)
        for name in map(_fold_path, names):
            by_base[posixpath.basename(name)].append(name)
        clues: dict[tuple[str, str], Records] = defaultdict(dict)
        links: dict[str, list[tuple[int, str, Records]]] = defaultdict(list)
        for name in self._read:
            for item, record in self.list_records(name).items():
                entry, title = record.identity, fold_text(record.identity.title)
                title = title if len(title) >= _MIN_TITLE_LETTERS or _is_chinese(title) else ""
                for clue in (("doi", entry.doi.lower()), ("key", record.key), ("title", title)):
                    if clue[1]:
                        clues[clue][item] = record
                for file in map(_fold_path, record.files):
                    path = posixpath.normpath(posixpath.join(_fold_path(name), "..", file))
                    for shared, match in _match_path(path, by_base[posixpath.basename(path)]):
                        links[match].append((shared, path, {item: record}))
        for name, rivals in links.items():
            best = max(shared for shared, _, _ in rivals)
            # Many attachments are called "Full Text.pdf", so ignore a link that is ambiguous.
            if len({path for shared, path, _ in rivals if shared == best}) == 1:
                for shared, _, records in rivals:
                    clues["file", name] |= records if shared == best else {}
        return dict(clues)


def is_meeting(record: Record) -> bool:
    """Whether a record is of a talk or poster, which often has the later paper's very title."""
    described = f"{record.kind} {record.identity.venue} {record.issue}"
    return bool(_MEETING.search(described) or re.match(r"S\d", record.pages))


def _is_borne_out(record: Record, own: Identity, opening: str) -> bool:
    """Whether a file with a record's title has its first author too, and nothing against it."""
    entry, printed = record.identity, fold_text(opening)
    surname = get_first_surname(entry)
    names = " ".join(own.authors[:1]) or opening
    words = {fold_text(word) for word in (*names.split(), *re.findall(r"[^\W\d]+", names))}
    has_author = surname in (words if surname.isascii() else fold_text(names))
    years = [own.year] if own.year else list(map(int, _YEAR.findall(opening)))
    if not (surname and has_author) or has_other_doi(entry, own):
        return False
    if entry.year and years and entry.year not in years:
        return False
    if entry.venue and own.venue:
        return is_same_venue(entry.venue, own.venue) and not re.search("(?i)abst", record.kind)
    return not is_meeting(record) or bool(entry.venue and fold_text(entry.venue) in printed)


def _have_conflict(records: Mapping[str, Record]) -> bool:
    """Whether the records are of several papers, between which a title cannot choose."""
    return any(
        has_other_doi(one, other)
        or (one.year and other.year and one.year != other.year)
        or (one.venue and other.venue and not is_same_venue(one.venue, other.venue))
        for one, other in combinations((record.identity for record in records.values()), 2)
    )


def is_titled(entry: Identity, own: Identity, opening: str) -> bool:
    """Whether an entry's title is the one that a file gives, or prints at its start."""
    title = fold_text(entry.title)
    return bool(title) and any(title in fold_text(text) for text in (own.title, opening))


def _list_printed_titles(opening: str) -> list[str]:
    """Each run of whole lines that could be the title. "Reply to: X" is not the paper X."""
    lines = [line for line in map(fold_text, opening.splitlines()) if line][:12]
    return ["".join(lines[a:b]) for a in range(len(lines)) for b in range(a + 1, a + 6)]


def _match_path(path: str, names: Sequence[str]) -> list[tuple[int, str]]:
    """The one name that ends most like the path, since exported paths may be another machine's."""
    parts = path.split("/")[::-1]
    shared = {n: len(posixpath.commonprefix([parts, n.split("/")[::-1]])) for n in names}
    best = [(count, name) for name, count in shared.items() if count == max(shared.values())]
    return [(len(parts) + 1, path)] if path in shared else best if len(best) == 1 else []


def _make_paper_key(paper: Identity) -> object:
    return paper.doi.lower() or ((paper.title, paper.authors, paper.year) if paper.title else None)


def _is_chinese(title: str) -> bool:
    return sum("\u3400" <= character <= "\u9fff" for character in title) >= _MIN_TITLE_LETTERS // 3


def _fold_path(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
