"""Keeping the index up to date with the workspace."""

import math
import threading
import time
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from research_assistant import waiting
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.documents import Document
from research_assistant.documents.pictures import offer_ocr
from research_assistant.events import Listener, Notice, Progress
from research_assistant.library.bibliography import Record
from research_assistant.library.cache import ParseCache, is_quick, read_stamp, redact_document
from research_assistant.library.catalogue import PAPERS, Catalogue, is_titled
from research_assistant.library.copies import Copies, find_copies, make_fingerprints
from research_assistant.library.identity import Identity, get_opening
from research_assistant.library.index import Entry, Index
from research_assistant.library.items import is_readable, make_document
from research_assistant.library.parallel_parsing import count_workers, parse_all
from research_assistant.library.passages import split_passages
from research_assistant.library.watcher import Watcher
from research_assistant.results import ET_AL, split_item_name
from research_assistant.stamps import hash_content
from research_assistant.workspace import Workspace

LARGE_WORKSPACE = 500
"""Above this many files, looking for changes costs more than a search, so they are watched for."""

_REST_PER_FILE_SECONDS = 0.001
"""How long a quiet watch is trusted. It misses what other machines change in a network folder."""
_SAVE_EVERY_SECONDS = 0.5
_FEWEST_FOR_WORKERS = 4
_TASK = "Indexing the workspace"
_OTHER_DOCUMENTS = {
    **dict.fromkeys([".doc", ".dot", ".pages", ".wpd", ".wps"], ".docx"),
    **dict.fromkeys([".ppt", ".pps", ".odp", ".key"], ".pptx"),
    **dict.fromkeys([".xlsb", ".numbers"], ".xlsx"),
    **dict.fromkeys([".djvu", ".ps", ".xps", ".caj", ".mobi", ".mht", ".mhtml"], ".pdf"),
    **dict.fromkeys([".msg", ".mbox"], ".eml"),
}
"""Formats of documents that have no reader, and what to save each as."""


@dataclass(frozen=True)
class Coverage:
    """Which of the workspace's files the index holds."""

    items: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each file in a format that has a reader, its records' names, or else its own."""
    copies: Copies = field(default_factory=Copies)
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """By name, the reason why a document is not searched."""
    passed_over: tuple[str, ...] = ()
    """The files that are not documents, such as pictures and programs."""

    @cached_property
    def names(self) -> Collection[str]:
        """The names of all the items."""
        return dict.fromkeys(name for names in self.items.values() for name in names)

    @cached_property
    def kept_for(self) -> Mapping[str, str]:
        """For each copy, the item that is kept in its place."""
        return self.copies.among(self.names)


@dataclass(frozen=True)
class _Scan:
    """What the last look at the workspace saw, if all of that was indexed."""

    began: float = -math.inf
    names: Sequence[str] = ()
    stamps: Mapping[str, str] = field(default_factory=dict)
    index_stamp: str = ""


class Indexer:
    """Reads new and changed files into the index, and says which paper each is."""

    def __init__(
        self, workspace: Workspace, index: Index, cache: ParseCache, listener: Listener
    ) -> None:
        self._workspace, self._index = workspace, index
        self._cache, self._listener = cache, listener
        self.catalogue = Catalogue(workspace)
        self.coverage = Coverage()
        self._lock = threading.Lock()
        self._next_scan = self._next_listing = 0.0
        self._identified: object = None
        self._watcher = Watcher()
        self._scan = _Scan()

    def force_rescan(self) -> None:
        """Make the next `refresh` look at every file, however large the workspace."""
        self._next_scan = self._next_listing = 0.0
        self._scan = _Scan()

    def retry_failed(self) -> None:
        """Forget failed files, as the cause may have passed: a lock, or too little memory."""
        self._index.update(removed=[entry.name for entry in self._index.select("problem != ''")])

    def refresh(self, deadline: Deadline, *, all_cores: bool = False) -> bool:
        """Index what has changed. False if the deadline left some of it for the next call."""
        asked = time.perf_counter()
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if deadline.expired:
                return False
        try:
            return self._is_current(asked) or self._catch_up(deadline, all_cores)
        finally:
            self._lock.release()

    def identify(self, name: str, document: Document) -> Identity:
        """The identity of a file that has been read, whether or not it is indexed."""
        if time.monotonic() >= self._next_listing:
            self._read_catalogue(list(self._workspace.files()))
        own = Identity.of(document)
        looked_up = self._index.read_lookups() if own.doi and self._index.path.exists() else {}
        return self._resolve_identity(name, own, get_opening(document), looked_up)

    def find_copies(self, names: Sequence[str]) -> dict[str, str]:
        """For each of these items that is a copy of another of them, that one.

        No other file is indexed, so that a study of a few papers need not wait for the rest.
        """
        root, files = self._workspace.root, {split_item_name(name)[0] for name in names}
        with self._lock:
            self._read_catalogue(list(self._workspace.files()))
            papers = [n for n in names if n.lower().endswith(PAPERS)]
            stamps, stored = {n: read_stamp(root / n) for n in papers}, self._index.read_stamps()
            if changed := {n: stamp for n, stamp in stamps.items() if stored.get(n) != stamp}:
                self._add(changed, Deadline(), all_cores=True)
            self.identify_all()
            return self._group_copies(stamps, self._list_records(sorted(files))).among(names)

    def identify_all(self) -> None:
        """Bring each indexed file's identity into line with the bibliographies and services."""
        looked_up = self._index.read_lookups()
        entries = self._index.select("1" if self.catalogue or looked_up else "identity != own")
        now = ((e, self._resolve_identity(e.name, e.own, e.opening, looked_up)) for e in entries)
        if changed := {entry.name: new for entry, new in now if new != entry.identity}:
            self._index.set_identities(changed)

    def _resolve_identity(
        self, name: str, own: Identity, opening: str, looked_up: Mapping[str, Identity]
    ) -> Identity:
        identity = self.catalogue.identify(name, own, opening)
        found = looked_up.get(identity.doi.lower())
        # A DOI that was read from the page may be that of a paper which it cites.
        if found and (identity.doi != own.doi or is_titled(found, identity, opening)):
            if identity.authors[-1:] == (ET_AL,) and found.authors:
                identity = replace(identity, authors=())  # The service has the full list.
            return identity.fill_from(found)
        return identity

    def _read_catalogue(self, names: Sequence[str]) -> None:
        self.catalogue.refresh(names)
        self._next_listing = _plan_next_scan(len(names))

    def _is_current(self, asked: float) -> bool:
        """Whether the index has every change made before `asked`. Waiting searches share a scan."""
        if self._scan.index_stamp != read_stamp(self._index.path):
            return False
        if self._scan.began > asked:
            return True
        return time.monotonic() < self._next_scan and self._watcher.is_quiet()

    def _catch_up(self, deadline: Deadline, all_cores: bool) -> bool:
        began, last, self._scan = time.perf_counter(), self._scan, _Scan()
        if len(self.coverage.items) + len(self.coverage.passed_over) > LARGE_WORKSPACE:
            self._watcher.restart()
        root, names = str(self._workspace.root), list(self._workspace.files("", self._watcher.add))
        readable = last.stamps if names == last.names else filter(is_readable, names)
        stamps = {name: read_stamp(f"{root}/{name}") for name in readable}
        if last != _Scan(last.began, names, stamps, read_stamp(self._index.path)):
            self._read_catalogue(names)
            if not self._update(names, stamps, deadline, all_cores):
                return False
        self._scan = _Scan(began, names, stamps, read_stamp(self._index.path))
        self._next_scan = _plan_next_scan(len(names))
        return True

    def _update(
        self, names: Sequence[str], present: dict[str, str], deadline: Deadline, all_cores: bool
    ) -> bool:
        root = self._workspace.root
        stored = self._index.read_stamps()
        # Keep files that this workspace only hides, as others on the same folder share the index.
        gone = [n for n in stored if n not in present and Workspace(root).locate(n) is None]
        if gone:
            self._index.update(removed=gone)
        changed = {name: stamp for name, stamp in present.items() if stored.get(name) != stamp}
        complete = not changed or self._add(changed, deadline, all_cores)
        if (state := hash(tuple(present.items()))) != self._identified:
            self.identify_all()
            self._identified = state
        self._update_coverage(present, [name for name in names if name not in present])
        return complete

    def _add(self, stamps: dict[str, str], deadline: Deadline, all_cores: bool) -> bool:
        done, total, looked_up = 0, len(stamps), self._index.read_lookups()
        batch: list[Entry] = []
        save = Deadline(_SAVE_EVERY_SECONDS)
        try:
            with closing(self._schedule(list(stamps), all_cores)) as files, deadline.apply():
                for name, problem in files:
                    self._listener(Progress(task=_TASK, done=done, total=total, detail=name))
                    if deadline.expired:
                        break
                    batch.append(self._read(name, stamps[name], problem, looked_up))
                    done += 1
                    if save.expired and not deadline.expired:
                        self._index.update(batch)
                        batch, save = [], Deadline(_SAVE_EVERY_SECONDS)
        except waiting.Expired:
            pass
        finally:
            self._listener(Progress(task=_TASK, done=done, total=total, finished=True))
        self._index.update(batch)
        return done == total

    def _schedule(self, names: list[str], all_cores: bool) -> Generator[tuple[str, str]]:
        """The names, quick files first, each with the problem that a worker met in it."""
        root, slow = self._workspace.root, {}
        for name in names:
            is_read = is_quick(path := root / name) or self.catalogue.list_records(name)
            if is_read or (all_cores and self._cache.has_parsed(path)):
                yield name, ""
            else:
                slow[path] = name
        home = self._cache.home
        if not (all_cores and home and count_workers() > 1 and len(slow) >= _FEWEST_FOR_WORKERS):
            yield from ((name, "") for name in slow.values())
            return
        with closing(parse_all(list(slow), home, self._cache.secrets)) as parsed:
            yield from ((slow[path], problem) for path, problem in parsed)

    def _read(
        self, name: str, stamp: str, problem: str, looked_up: Mapping[str, Identity]
    ) -> Entry:
        unread, path = self.catalogue.get_problem(name), self._workspace.root / name
        if records := self.catalogue.list_records(name):
            items = (self._read_record(item, stamp, each) for item, each in records.items())
            return Entry(name=name, stamp=stamp, note=unread, records=tuple(items))
        if problem:
            return Entry(name=name, stamp=stamp, problem=problem)
        try:
            document, is_paper = (
                self._cache.read(path, pictures=False),
                name.lower().endswith(PAPERS),
            )
            fingerprints = [hash_content(path), *make_fingerprints(document)] if is_paper else []
        except waiting.Expired:
            raise
        except Exception as error:  # One bad file must not stop the others being indexed.
            return Entry(name=name, stamp=stamp, problem=str(error) or type(error).__name__)
        own, opening = Identity.of(document), get_opening(document)
        opening = opening if own.doi or is_paper else ""
        document = offer_ocr(document)
        return Entry(
            name=name,
            stamp=stamp,
            note=document.note or unread,
            pages=document.pages[-1].number if document.pages else None,
            own=own,
            identity=self._resolve_identity(name, own, opening, looked_up),
            opening=opening,
            fingerprints=" ".join(fingerprints),
            passages=tuple(split_passages(document)),
        )

    def _read_record(self, name: str, stamp: str, record: Record) -> Entry:
        document = redact_document(make_document(record), self._cache.secrets)
        identity, passages = Identity.of(document), split_passages(document, is_record=True)
        return Entry(
            name=name,
            stamp=stamp,
            own=identity,
            identity=identity,
            is_title_only=not record.abstract,
            passages=tuple(passages),
        )

    def _list_records(self, files: Iterable[str]) -> dict[str, Record]:
        return {n: r for file in files for n, r in self.catalogue.list_records(file).items()}

    def _list_items(self, file: str) -> Sequence[str]:
        root, hidden = self._workspace.root, self._workspace.hidden
        records = self.catalogue.list_records(file)
        return [name for name in records if root / name not in hidden] if records else (file,)

    def _group_copies(self, files: Collection[str], records: Mapping[str, Record]) -> Copies:
        entries = self._index.select("problem = ''" if records else "fingerprints != ''")
        return find_copies([e for e in entries if e.name in files], records, self.catalogue)

    def _update_coverage(self, present: Mapping[str, str], others: list[str]) -> None:
        """Work out the coverage, and tell the listener of documents that are newly left out."""
        failed = self._index.select("problem != ''")
        unreadable = {entry.name: entry.problem for entry in failed if entry.name in present}
        others = [name for name in others if not PurePosixPath(name).name.startswith("~$")]
        for name in others:
            if better := _OTHER_DOCUMENTS.get(PurePosixPath(name).suffix.lower()):
                unreadable[name] = f"Its format cannot be read; save it as {better}."
        known = self.coverage.unreadable
        new = [f"{name}: {why}" for name, why in unreadable.items() if known.get(name) != why]
        passed_over = tuple(name for name in others if name not in unreadable)
        copies = self._group_copies(present, self._list_records(present))
        items = {name: self._list_items(name) for name in present}
        self.coverage = Coverage(items, copies, unreadable, passed_over)
        if new:
            self._listener(Notice("\n  ".join(["Search skips what it cannot read:", *new])))


def _plan_next_scan(files: int) -> float:
    """Until when what was seen of a workspace of this many files is trusted."""
    return time.monotonic() + files * _REST_PER_FILE_SECONDS if files > LARGE_WORKSPACE else 0.0
