"""The catalogue, which says what paper a file is, from the bibliographies in the workspace."""

import posixpath
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from research_assistant.documents.identity import fold_text
from research_assistant.errors import DocumentError
from research_assistant.library.bibliography import Bibliography, Problem, Record, is_bibliography
from research_assistant.library.cache import read_stamp
from research_assistant.library.exports.reader import read_export
from research_assistant.library.identity import Identity
from research_assistant.workspace import Workspace

_MIN_TITLE_LETTERS = 20
"""The fewest letters in a title that is likely to be unique, unlike "Editorial"."""
PAPERS = (".pdf", ".docx", ".odt", ".rtf", ".epub", ".html", ".htm", ".xml")
"""The formats that papers come in. A note or a table named after a paper is not that paper."""


class Catalogue:
    """The entries of the workspace's .bib and .ris files, by attachment, DOI, key and title."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._read: dict[str, tuple[str, Bibliography]] = {}
        self._by_clue: dict[tuple[str, str], list[Identity]] = {}
        self._by_paper: dict[object, list[Record]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_clue)

    def get_problem(self, name: str) -> str:
        """What could not be read in that bibliography."""
        return self._read[name][1].problem if name in self._read else ""

    def refresh(self, names: Sequence[str]) -> None:
        """Read the bibliographies among all the workspace's files, where they have changed."""
        root = self._workspace.root
        with self._lock:
            read = {}
            for name in filter(is_bibliography, names):
                stamp, known = read_stamp(root / name), self._read.get(name)
                read[name] = known if known and known[0] == stamp else (stamp, self._load(name))
            self._read = read
            self._by_clue = self._index_clues(names) if read else {}
            by_paper = defaultdict(list)
            for record in (r for _, each in read.values() for r in each.records):
                by_paper[_make_paper_key(record.identity)].append(record)
            self._by_paper = by_paper

    def find_records(self, paper: Identity) -> list[Record]:
        """The entries from which a paper has its identity."""
        keys = {_make_paper_key(paper), _make_paper_key(replace(paper, doi=""))}
        return [record for key in keys - {None} for record in self._by_paper.get(key, ())]

    def identify(self, name: str, own: Identity, opening: str) -> Identity:
        """A file's identity: its entry's, with the gaps filled from what the file itself says."""
        if not self._by_clue or not (entries := self._find_entries(name, own, opening)):
            return own
        entry = entries[0]
        for other in entries[1:]:
            entry = entry if _is_conflict(entry, other) else entry.fill_from(other)
        # If DOI and title both differ, the file was misread, so none of its details are used.
        disagree = _is_conflict(entry, own) and fold_text(entry.title) != fold_text(own.title)
        return entry if disagree else entry.fill_from(own)

    def _find_entries(self, name: str, own: Identity, opening: str) -> list[Identity]:
        path = PurePosixPath(name)
        if linked := self._by_clue.get(("file", _fold_path(name))):
            return linked
        if path.suffix.lower() not in PAPERS:
            return []
        if found := self._by_clue.get(("doi", own.doi.lower())):
            return found
        titles = [fold_text(own.title), *_list_printed_titles(opening)]
        for clue in [("key", path.stem), *(("title", title) for title in titles)]:
            found = [each for each in self._by_clue.get(clue, ()) if not _is_conflict(each, own)]
            if clue[0] == "key":  # Keys such as "smith2020" are shared by chance.
                found = [each for each in found if not own.title or is_titled(each, own, opening)]
            if found:
                return found
        return []

    def _index_clues(self, names: Iterable[str]) -> dict[tuple[str, str], list[Identity]]:
        by_base: dict[str, list[str]] = defaultdict(list)
        for name in map(_fold_path, names):
            by_base[posixpath.basename(name)].append(name)
        clues: dict[tuple[str, str], list[Identity]] = defaultdict(list)
        links: dict[str, list[tuple[int, str, Identity]]] = defaultdict(list)
        for name, (_, bibliography) in self._read.items():
            for record in bibliography.records:
                entry, title = record.identity, fold_text(record.identity.title)
                title = title if len(title) >= _MIN_TITLE_LETTERS or _is_chinese(title) else ""
                for clue in (("doi", entry.doi.lower()), ("key", record.key), ("title", title)):
                    if clue[1]:
                        clues[clue].append(entry)
                for file in map(_fold_path, record.files):
                    path = posixpath.normpath(posixpath.join(_fold_path(name), "..", file))
                    for shared, match in _match_path(path, by_base[posixpath.basename(path)]):
                        links[match].append((shared, path, entry))
        for name, rivals in links.items():
            best = max(shared for shared, _, _ in rivals)
            # Many attachments are called "Full Text.pdf", so ignore a link that is ambiguous.
            if len({path for shared, path, _ in rivals if shared == best}) == 1:
                clues["file", name] = [entry for shared, _, entry in rivals if shared == best]
        return dict(clues)

    def _load(self, name: str) -> Bibliography:
        try:
            return read_export(self._workspace.root / name)
        except (DocumentError, ValueError, LookupError, OSError) as error:
            return Bibliography(problems=(Problem("", f"Not read as a bibliography: {error}"),))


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


def _is_conflict(one: Identity, other: Identity) -> bool:
    return bool(one.doi and other.doi) and one.doi.lower() != other.doi.lower()


def _is_chinese(title: str) -> bool:
    return sum("\u3400" <= character <= "\u9fff" for character in title) >= _MIN_TITLE_LETTERS // 3


def _fold_path(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
