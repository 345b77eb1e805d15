"""The library: the workspace's documents, parsed once, identified and searched by passage."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.documents import Document
from research_assistant.documents.identity import fold_text
from research_assistant.errors import ModelError, ToolError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.library.bibliography import add_details
from research_assistant.library.cache import ParseCache, read_stamp
from research_assistant.library.catalogue import Catalogue
from research_assistant.library.copies import find_full_texts
from research_assistant.library.identity import Identity
from research_assistant.library.index import (
    PASSAGE_BITS,
    Entry,
    Index,
    count_passages,
    find_file_ids,
    load_source,
    search_words,
)
from research_assistant.library.indexing import Indexer
from research_assistant.library.items import Export
from research_assistant.library.overview import find_overview
from research_assistant.library.retractions import flag_source
from research_assistant.library.search_results import Findings, fuse
from research_assistant.library.terms import find_key_words, make_terms
from research_assistant.results import Source, split_item_name
from research_assistant.workspace import Workspace, select_matching

if TYPE_CHECKING:
    from research_assistant.library.vectors import Floats, Vectors
    from research_assistant.models.embeddings import Embedder

T = TypeVar("T")
LookUp = Callable[[Sequence[str]], Sequence[Source]]
"""Finds papers by their DOIs, in a service that the user has chosen."""

_SHARE_OF_TIME_TO_INDEX = 0.8
_MOST_NAMED = 3
_DATABASES = (".db", ".sqlite", ".sqlite3", ".duckdb", "-wal", "-shm", "-journal", ".wal")


class Library:
    """The documents that one workspace shows. Nothing is read until it is first used."""

    def __init__(
        self,
        workspace: Workspace,
        home: Path,
        listener: Listener = ignore,
        cache: ParseCache | None = None,
        embedder: "Embedder | None" = None,
        retractions: Path | None = None,
    ) -> None:
        self._retractions = retractions
        self._workspace, self._listener = workspace, listener
        self._index = Index(home, workspace.root)
        self._indexer = Indexer(workspace, self._index, cache or ParseCache(home), listener)
        self._vectors: Vectors | None = None
        if embedder:
            from research_assistant.library import vectors

            self._vectors = vectors.Vectors(self._index, embedder, listener)

    def find(
        self, query: str, k: int, files: Sequence[str] | None = None, per_document: int = 1
    ) -> Findings:
        """The `k` best passages, of the named `files` if any are given.

        With no query, they are each file's abstract and conclusion.
        """
        return self._use_index(lambda: self._find(query, k, files, per_document))

    @property
    def names(self) -> list[str]:
        """The items that the last search could see, each paper once."""
        coverage = self._indexer.coverage
        return sorted(name for name in coverage.names if name not in coverage.kept_for)

    def mentions(self, words: Sequence[str]) -> dict[str, dict[str, int]]:
        """For each word, the documents that had it at the last search, and in how many passages."""

        def count() -> dict[str, dict[str, int]]:
            with self._index.connect() as connection:
                return {word: count_passages(connection, make_terms(word)[:2]) for word in words}

        copies, found = self._indexer.coverage.kept_for, self._use_index(count)
        return {word: {n: found[word][n] for n in found[word] if n not in copies} for word in found}

    def find_copies(self, names: Sequence[str]) -> dict[str, str]:
        """For each of these items that is a copy of another of them, the one that is kept."""
        return self._use_index(lambda: self._indexer.find_copies(names))

    def find_full_texts(self, exports: Mapping[str, Export]) -> dict[str, str]:
        """For each item of these exports, which may lie anywhere, the file that is its paper."""
        files = [e for e in self.holdings() if not split_item_name(e.name)[1]]
        catalogue = Catalogue(self._workspace)
        catalogue.hold(exports, [file.name for file in files])
        return find_full_texts(files, catalogue)

    def identify(self, name: str, document: Document) -> Identity:
        """Which paper a file of the workspace is."""
        return self._use_index(lambda: self._indexer.identify(name, document))

    def flag(self, source: Source) -> Source:
        """The source, with its record's details, and whether that or the list has it retracted."""
        if source.doi.lower() in self._said_retracted:
            source = replace(source, retracted=True)
        records = self._indexer.catalogue.find_records(Identity.of(source), source.locator)
        return flag_source(add_details(source, records), self._retractions, records)

    def list_retracted(self, entries: Sequence[Entry]) -> list[bool | None]:
        """Whether each document is retracted."""
        papers = (Source(kind="file", locator=e.name, text="", **vars(e.identity)) for e in entries)
        return [self.flag(paper).retracted for paper in papers]

    @cached_property
    def _said_retracted(self) -> set[str]:
        return self._index.read_retracted() if self._index.path.exists() else set()

    def holdings(self, look_up: LookUp | None = None) -> list[Entry]:
        """Every item, in the order of their files' names."""
        return self._use_index(lambda: self._list_holdings(look_up))

    def index(self, look_up: LookUp | None = None) -> None:
        """Bring the index up to date, vectors included, and try again the files that failed."""
        self._use_index(self._indexer.retry_failed)
        self.holdings(look_up)
        if vectors := self._vectors:
            self._use_index(lambda: vectors.refresh(self._indexer.coverage.names, Deadline()))
            self._use_index(vectors.prune)
        if names := self._list_non_documents():
            self._listener(Notice(f"Not documents, so not searched: {_list_some(names, 20)}."))

    def _use_index(self, work: Callable[[], T]) -> T:
        """Run `work`, and run it again on a new index if the index file is damaged."""
        try:
            try:
                return work()
            except sqlite3.DatabaseError as error:
                if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                    raise
                self._index.discard()
                self._indexer.force_rescan()
                return work()
        except (sqlite3.Error, OSError) as error:
            raise ToolError(
                f"The workspace was not searched: its index cannot be used ({error}). "
                "Check that `home` is writable and has room."
            ) from error

    def _list_holdings(self, look_up: LookUp | None) -> list[Entry]:
        indexer = self._indexer
        indexer.force_rescan()
        indexer.refresh(Deadline(), all_cores=True)
        names = set(indexer.coverage.names)
        if look_up:
            papers = (e.identity for e in self._index.select() if e.name in names)
            dois = {each.doi.lower() for each in papers if each.doi and each.has_gaps}
            if dois := dois - self._index.read_lookups().keys():
                self._index.save_lookups(look_up(sorted(dois)))
                self._said_retracted = self._index.read_retracted()
                indexer.identify_all()
        unreadable = indexer.coverage.unreadable
        found = {name: Entry(name=name, stamp="", problem=why) for name, why in unreadable.items()}
        for entry in self._index.select("problem = ''", records=True):
            # An export is no paper, so it has a row only to name the records that it lost.
            if entry.name in names or (entry.note and entry.name in indexer.coverage.items):
                kept = indexer.coverage.kept_for.get(entry.name)
                found[entry.name] = replace(entry, problem=entry.note, duplicate_of=kept)
        return sorted(found.values(), key=lambda entry: split_item_name(entry.name)[0])

    def _find(self, query: str, k: int, files: Sequence[str] | None, per_document: int) -> Findings:
        outer = Deadline.current()
        deadline = outer.within(outer.remaining * _SHARE_OF_TIME_TO_INDEX)
        known = self._indexer.coverage
        if not all(name in known.names or name in known.items for name in files or ()):
            self._indexer.force_rescan()
        for last_try in (False, True):
            complete = self._indexer.refresh(deadline)
            names = None if files is None else self._resolve_files(files)
            vector, failure = self._embed_query(query, names, deadline) if query else (None, "")
            sources, stale = self._select_best(query, vector, k, names, per_document)
            if last_try or not (stale and complete):
                break
            self._indexer.force_rescan()
        gaps = [] if complete else ["Not every file is indexed yet: search again to cover more."]
        gaps += [failure] if failure else []
        partial = bool(gaps)
        return Findings(tuple(sources), (*gaps, *self._list_gaps(names, bool(sources))), partial)

    def _embed_query(
        self, query: str, names: Sequence[str] | None, deadline: Deadline
    ) -> "tuple[Floats | None, str]":
        """The query's vector, and a note if the search by meaning is incomplete."""
        if not self._vectors:
            return None, ""
        try:
            whole = self._vectors.refresh(names or self._indexer.coverage.names, deadline)
            gap = "" if whole else "Some passages were searched by their words alone so far."
            return self._vectors.embed_query(query), gap
        except waiting.Expired:
            return None, "Searched by words alone, as the embedding model was too slow."
        except ModelError as error:
            return None, f"Searched by words alone. {error}"

    def _select_best(
        self, query: str, vector: "Floats | None", k: int, names: list[str] | None, per_file: int
    ) -> tuple[list[Source], bool]:
        """The best visible passages, and whether a file was passed over for having changed."""
        best: list[Source] = []
        taken: Counter[int] = Counter()
        first_name: dict[tuple[Path, str], str] = {}
        coverage = self._indexer.coverage
        copies = coverage.kept_for if names is None else {}
        stale = False
        with self._index.connect() as connection:
            connection.execute("BEGIN")
            files = None if names is None else find_file_ids(connection, names)
            nearest = {}
            if self._vectors and vector is not None:
                nearest = self._vectors.score_passages(connection, vector, files)
            ranked = fuse(search_words(connection, make_terms(query), files), nearest)
            for passage in ranked if query else find_overview(connection, files or ()):
                if taken[file := passage >> PASSAGE_BITS] >= per_file:
                    continue
                source, stamp = load_source(connection, passage)
                own, label = split_item_name(name := source.locator)
                path = self._workspace.locate(own)
                changed = path and read_stamp(self._workspace.root / own) != stamp
                stale |= bool(changed)
                is_left_out = changed or name in copies or (label and name not in coverage.names)
                # A file that has a second name through a link is shown under only one.
                if not path or is_left_out or first_name.setdefault((path, label), name) != name:
                    taken[file] = per_file
                    continue
                taken[file] += 1
                best.append(self.flag(source))
                if len(best) == k:
                    break
        return best, stale

    def _resolve_files(self, files: Sequence[str]) -> list[str]:
        """The items that these names, globs or folders mean, or else these titles, less copies."""
        coverage, found = self._indexer.coverage, []
        known = list(dict.fromkeys([*coverage.items, *coverage.unreadable]))
        for pattern in files:
            file, label = split_item_name(pattern)
            matches = select_matching(known, file, self._workspace.root)
            names = [item for match in matches for item in coverage.items.get(match, [match])]
            names = [n for n in names if not label or n.endswith(f"#{label}")]
            if not (names := names or self._find_by_title(pattern)):
                some = f" There are: {_list_some(known, 10)}." if known else ""
                raise ToolError(f"`files` has `{pattern}`, which names no document.{some}")
            found += names
        copies = coverage.copies.among(found)
        return [name for name in dict.fromkeys(found) if name not in copies]

    def _find_by_title(self, description: str) -> list[str]:
        """The documents that have all of a description's words in title, authors, year or name."""
        wanted = {fold_text(word) for word in find_key_words(description)} - {"", "et", "al"}
        visible, found = set(self._indexer.coverage.names), []
        for entry in self._index.select(records=True) if wanted else ():
            about = entry.identity
            text = " ".join([about.title, *about.authors, str(about.year), about.doi])
            words = {fold_text(word) for word in find_key_words(f"{text} {Path(entry.name).stem}")}
            is_title = fold_text(description) == fold_text(about.title)
            if entry.name in visible and (is_title or wanted <= words):
                found.append(entry.name)
        return found

    def _list_gaps(self, names: Sequence[str] | None, found_any: bool) -> list[str]:
        """Sentences that name what the search could not look at."""
        coverage, gaps = self._indexer.coverage, []
        if unreadable := [n for n in coverage.unreadable if names is None or n in names]:
            why = f" {coverage.unreadable[unreadable[0]]}" if names else ""
            gaps.append(f"Unreadable, so not searched: {_list_some(unreadable)}.{why}")
        if found_any:
            return gaps
        chosen = coverage.items if names is None else {split_item_name(n)[0] for n in names}
        if partly := [e.name for e in self._index.select("note != ''") if e.name in chosen]:
            gaps.append(f"Perhaps not read in full: {_list_some(partly)}.")
        if names is None and (others := self._list_non_documents()):
            gaps.append(f"Not documents, so not searched: {_list_some(others)}.")
        return gaps

    def _list_non_documents(self) -> list[str]:
        names = self._indexer.coverage.passed_over
        return [name for name in names if not name.lower().endswith(_DATABASES)]


def _list_some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most} more" if names[most:] else ""
    return ", ".join(names[:most]) + more
