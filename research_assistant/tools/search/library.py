"""The back end that searches the workspace itself, and keeps its index up to date."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.documents import Page, can_read, read_document
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Listener, Notice, Progress
from research_assistant.results import Source
from research_assistant.tools.search.findings import Findings
from research_assistant.tools.search.index import Entry, Index
from research_assistant.tools.search.passages import split
from research_assistant.tools.search.words import indexable, terms
from research_assistant.workspace import Workspace

LARGE_WORKSPACE = 500
"""Above this many files, looking for changes costs more than a search, so it is done less often."""

_REST_PER_FILE_SECONDS = 0.001
_SHARE_OF_TIME_TO_INDEX = 0.8
_SAVE_EVERY_SECONDS = 0.5
_MOST_NAMED = 3
_TASK = "Indexing the workspace"
CANDIDATES = 40
"""How far down a ranking a named document is looked for."""

_MOST_MOVED_UP = 2
_QUALIFIER = re.compile(r"[(（][^()（）]*[)）]$")


class Library:
    """Ranked full-text search of the files that one workspace shows."""

    def __init__(self, workspace: Workspace | None, home: Path, listener: Listener) -> None:
        if workspace is None:
            raise SettingsError(
                'The "library" search looks through the workspace, and there is none. '
                "Pass `workspace=` a folder."
            )
        self._workspace = workspace
        self._listener = listener
        self._index = Index(home, workspace.root)
        self._lock = threading.Lock()
        self._next_look = 0.0
        self._unreadable: dict[str, str] = {}

    def find(self, query: str, k: int) -> Findings:
        try:
            try:
                return self._find(query, k)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                    self._index.discard()
                    self._next_look = 0.0
                    return self._find(query, k)
                raise
        except (sqlite3.Error, OSError) as error:
            raise ToolError(
                f"The workspace was not searched: its index cannot be used ({error}). "
                "Check that `home` is writable and has room."
            ) from error

    def _find(self, query: str, k: int) -> Findings:
        complete = self._refresh()
        sources, stale = self._best(query, k)
        if stale and complete:
            self._next_look = 0.0
            complete = self._refresh()
            sources, _ = self._best(query, k)
        gaps = [] if complete else ["Not every file is indexed yet: search again to cover more."]
        if names := list(self._unreadable):
            more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
            gaps.append(f"Unreadable, so not searched: {', '.join(names[:_MOST_NAMED])}{more}.")
        return Findings(tuple(sources), tuple(gaps), partial=not complete)

    def _best(self, query: str, k: int) -> tuple[list[Source], bool]:
        """The best visible documents, and whether one was passed over for having changed."""
        best: dict[Path, Source] = {}
        stale = False
        wanted = terms(query)
        for source, stamp in self._index.ranked(wanted) if wanted else ():
            path = self._workspace.locate(source.locator)
            if path is None:
                continue
            if _stamp(path) != stamp:
                stale = True
                continue
            best.setdefault(path, source)
            if len(best) == max(k, CANDIDATES):
                break
        return follow_names(list(best.values()), query)[:k], stale

    def _refresh(self) -> bool:
        """Index what changed, leaving time to search. False if some of it had to wait."""
        outer = Deadline.current()
        deadline = outer.within(outer.remaining * _SHARE_OF_TIME_TO_INDEX)
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if deadline.expired:
                return False
        try:
            return time.monotonic() < self._next_look or self._catch_up(deadline)
        finally:
            self._lock.release()

    def _catch_up(self, deadline: Deadline) -> bool:
        root = self._workspace.root
        present = {n: _stamp(f"{root}/{n}") for n in self._workspace.files() if can_read(n)}
        stored = self._index.stamps()
        # What only this workspace hides stays in the index, for the others that share it.
        gone = [n for n in stored if n not in present and Workspace(root).locate(n) is None]
        if gone:
            self._index.update(removed=gone)
        changed = {name: stamp for name, stamp in present.items() if stored.get(name) != stamp}
        complete = not changed or self._add(changed, deadline)
        self._report({n: why for n, why in self._index.problems().items() if n in present})
        if complete and len(present) > LARGE_WORKSPACE:
            self._next_look = time.monotonic() + len(present) * _REST_PER_FILE_SECONDS
        return complete

    def _add(self, stamps: dict[str, str], deadline: Deadline) -> bool:
        done, total = 0, len(stamps)
        batch: list[Entry] = []
        save = Deadline(_SAVE_EVERY_SECONDS)
        try:
            for name, stamp in stamps.items():
                self._listener(Progress(task=_TASK, done=done, total=total, detail=name))
                if deadline.expired:
                    break
                batch.append(self._read(name, stamp))
                done += 1
                if save.expired:
                    self._index.update(batch)
                    batch, save = [], Deadline(_SAVE_EVERY_SECONDS)
            self._index.update(batch)
        finally:
            self._listener(Progress(task=_TASK, done=done, total=total, finished=True))
        return done == total

    def _read(self, name: str, stamp: str) -> Entry:
        try:
            document = read_document(self._workspace.root / name)
        except Exception as error:  # Whatever a parser makes of one file, the rest must go on.
            return Entry(name=name, stamp=stamp, problem=str(error) or type(error).__name__)
        passages = tuple(
            Page(number=page.number, text=text)
            for page in document.pages
            for text in map(str.strip, split(page.text))
            if text
        )
        return Entry(name=name, stamp=stamp, title=document.title, passages=passages)

    def _report(self, unreadable: dict[str, str]) -> None:
        new = [f"{n}: {why}" for n, why in unreadable.items() if self._unreadable.get(n) != why]
        self._unreadable = unreadable
        if new:
            self._listener(Notice("\n  ".join(["Search skips what it cannot read:", *new])))


def _stamp(path: str | Path) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def follow_names(ranking: Sequence[Source], query: str) -> list[Source]:
    """The ranking with documents moved up that the query or the best results name by title.

    An answer often lies one step on, in a document that shares few words with the question.
    The best match by words stays among the first three.
    """
    leads = list(dict.fromkeys([*_named(ranking, query)[:_MOST_MOVED_UP], *ranking[:1]]))
    linked = _named([*leads, *ranking], " ".join(lead.text for lead in leads), leads)
    return list(dict.fromkeys([*leads, *linked[:1], *ranking]))


def _named(ranking: Sequence[Source], text: str, known: Sequence[Source] = ()) -> list[Source]:
    """The first document of each name. "Harbour survey" does not name "Survey" too."""
    words = _words(text)
    found: dict[str, Source] = {}
    for source in ranking:
        for name in _names(source):
            if name in words or source in known:
                found.setdefault(name, source)
    whole = (found[name] for name in found if sum(name in other for other in found) == 1)
    return [source for source in dict.fromkeys(whole) if source not in known]


def _names(source: Source) -> list[str]:
    names = [_QUALIFIER.sub("", source.title), PurePosixPath(source.locator).name]
    return [words for words in map(_words, names) if words.strip()]


def _words(text: str) -> str:
    """A text's words, with a space at each end so that only whole words are found in them."""
    words = re.findall(r"\w+", indexable(text).casefold())
    return f" {' '.join(words)} "
