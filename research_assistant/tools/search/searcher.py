"""One search over the chosen back ends, shared by many conversations."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.runnables import Runnable

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.library.library import Library
from research_assistant.library.retractions import flag_source
from research_assistant.library.search_results import Findings
from research_assistant.library.terms import MAX_QUERY_CHARS
from research_assistant.provenance import note_input
from research_assistant.results import Source
from research_assistant.tools.search.merging import merge
from research_assistant.tools.search.online import arxiv, ddgs, openalex, pubmed, tavily, wikipedia
from research_assistant.tools.search.online.query_syntax import is_doi
from research_assistant.tools.search.online.service import SearchAccess, Service
from research_assistant.tools.search.remote import Remote
from research_assistant.tools.search.retriever import open_retriever
from research_assistant.workspace import Workspace

SERVICES: dict[str, Service] = {
    "arxiv": arxiv.SERVICE,
    "openalex": openalex.SERVICE,
    "pubmed": pubmed.SERVICE,
    "wikipedia": wikipedia.SERVICE,
    "tavily": tavily.SERVICE,
    "ddgs": ddgs.SERVICE,
}

SEARCH_SECONDS = 60.0
GRACE_SECONDS = 5.0
"""How long results wait for a slower back end, beyond what its rate limit explains."""
_SHARE_OF_TIME_TO_WAIT = 0.9
_KNOW_DOIS = ("openalex", "pubmed")
_DOIS_AT_ONCE = 20
_OFFLINE = (
    "Search leaves out {}, because the assistant is offline. "
    "Turn `offline` off, or add the service's host to `allow_hosts`."
)


class Searcher:
    """The search over all chosen back ends. Nothing is read or sent until it is first used."""

    def __init__(
        self,
        backends: Sequence[Any] | None,
        workspace: Workspace | None,
        home: Path,
        listener: Listener = ignore,
        access: SearchAccess | None = None,
        library: Library | None = None,
        retractions: Path | None = None,
    ) -> None:
        self._listener, self._retractions = listener, retractions
        self.library: Library | None = None
        self._remotes: list[Remote] = []
        access = access or SearchAccess()
        left_out = []
        for choice in _parse_backends(backends, workspace):
            if isinstance(choice, Runnable):
                self._remotes.append(open_retriever(choice, access))
            elif choice == "library":
                if workspace is None:
                    raise SettingsError(
                        'The "library" search looks through the workspace, and there is none. '
                        "Pass `workspace=` a folder."
                    )
                self.library = library or Library(workspace, home, listener)
            elif remote := SERVICES[choice].open(choice, access):
                self._remotes.append(remote)
            else:
                left_out.append(choice)
        self.left_out = _OFFLINE.format(", ".join(left_out)) if left_out else ""
        if left_out and backends is not None:
            listener(Notice(self.left_out))

    @property
    def names(self) -> tuple[str, ...]:
        return (*(["library"] if self.library else []), *(each.name for each in self._remotes))

    @property
    def about(self) -> tuple[str, ...]:
        """What is searched, in words for the model."""
        own = ["the papers and notes"] if self.library else []
        return tuple(dict.fromkeys([*own, *(each.about for each in self._remotes)]))

    def search(
        self, query: str, k: int = 10, files: Sequence[str] | None = None, per_document: int = 1
    ) -> list[Source]:
        """The best `k` passages. `ToolError` if every back end failed; a notice if some did."""
        found = self.find(query, k, files, per_document)
        if found.partial:
            self._listener(Notice(" ".join(found.gaps)))
        return list(found.sources)

    def find(
        self, query: str, k: int = 10, files: Sequence[str] | None = None, per_document: int = 1
    ) -> Findings:
        """Like `search`, but returning what could not be searched."""
        self._check(query, k, per_document)
        if not any(map(str.isalnum, query)) and (query or files is None):
            return Findings()
        for pattern in (files or [""]) if self.library else ():
            note_input("search", pattern)
        if files is not None:
            if not self.library:
                raise SettingsError('`files` needs a workspace, and "library" in `search`.')
            return self.library.find(query, k, files, per_document)
        if self._remotes:
            note_input("web")
        outcomes = self._ask_all(query, k, per_document)
        found = [each for each in outcomes if isinstance(each, Findings)]
        failures = [str(each) for each in outcomes if isinstance(each, ToolError)]
        if not found:
            raise ToolError(" ".join(failures))
        library_first = bool(self.library) and outcomes[0] is found[0]
        return Findings(
            tuple(merge([each.sources for each in found], library_first=library_first)[:k]),
            (*failures, *(gap for each in found for gap in each.gaps)),
            partial=bool(failures) or any(each.partial for each in found),
        )

    def look_up(self, dois: Sequence[str]) -> list[Source]:
        """The papers with these DOIs, from those of the chosen services that can find them."""
        found: dict[str, Source] = {}
        for remote in (each for each in self._remotes if each.name in _KNOW_DOIS):
            left = [doi for doi in dois if doi not in found and is_doi(doi)]
            try:
                for start in range(0, len(left), _DOIS_AT_ONCE):
                    some, deadline = left[start : start + _DOIS_AT_ONCE], Deadline(SEARCH_SECONDS)
                    papers = remote.begin(" ".join(some), len(some), deadline).result().sources
                    found |= {p.doi.lower(): p for p in papers if p.doi.lower() in some}
            except ToolError as error:
                self._listener(Notice(f"Some papers' details were not filled in. {error}"))
        return list(found.values())

    def close(self) -> None:
        for remote in self._remotes:
            remote.close()

    def _check(self, query: str, k: int, per_document: int) -> None:
        if not self.names:
            raise SettingsError(
                f"There is nothing to search. Pass `workspace=` a folder. {self.left_out}".strip()
            )
        if k < 1:
            raise SettingsError(f"`k` is how many results to give: pass 1 or more, not {k}.")
        if per_document < 1:
            raise SettingsError(f"`per_document` must be 1 or more, not {per_document}.")
        if len(query) > MAX_QUERY_CHARS:
            raise ToolError(f"The query is over {MAX_QUERY_CHARS:,} characters. Use a few words.")

    def _ask_all(self, query: str, k: int, per_document: int) -> list[Findings | ToolError]:
        outer = Deadline.current()
        deadline = outer.within(min(SEARCH_SECONDS, outer.remaining * _SHARE_OF_TIME_TO_WAIT))
        grace = Deadline(GRACE_SECONDS + max((each.backlog for each in self._remotes), default=0))
        futures = [remote.begin(query, k, deadline) for remote in self._remotes]
        try:
            own = self._ask_library(query, k, per_document)
            _wait(futures, any(map(_has_sources, own)), grace, deadline)
        except BaseException:
            deadline.cancel()
            raise
        return [*own, *map(self._flag, map(_get_outcome, self._remotes, futures))]

    def _flag(self, found: Findings | ToolError) -> Findings | ToolError:
        if isinstance(found, ToolError):
            return found
        sources = (flag_source(each, self._retractions) for each in found.sources)
        return replace(found, sources=tuple(sources))

    def _ask_library(self, query: str, k: int, per_document: int) -> list[Findings | ToolError]:
        try:
            return [self.library.find(query, k, None, per_document)] if self.library else []
        except ToolError as error:
            return [error]


def _parse_backends(backends: Sequence[Any] | None, workspace: Workspace | None) -> list[Any]:
    if backends is None:
        return ["library"] if workspace else ["arxiv", "wikipedia"]
    chosen: dict[object, Any] = {}
    for choice in [backends] if isinstance(backends, str) else backends:
        if isinstance(choice, Runnable):
            chosen[id(choice)] = choice
        elif isinstance(choice, str) and choice.lower() in ("library", *SERVICES):
            chosen[choice.lower()] = choice.lower()
        else:
            what = f"called {choice!r}" if isinstance(choice, str) else f"of {type(choice)}"
            raise SettingsError(
                f"There is no search back end {what}. For `search`, choose from: library, "
                f"{', '.join(SERVICES)}, or pass a LangChain retriever."
            )
    return list(chosen.values())


def _wait(
    futures: Sequence[Future[Findings]], found: bool, grace: Deadline, deadline: Deadline
) -> None:
    """Wait for the back ends. A slow one is left to finish, so the next search finds it cached."""
    pending = set(futures)
    while pending and not deadline.expired and not (found and grace.expired):
        done, pending = wait(pending, POLL_SECONDS, FIRST_COMPLETED)
        found = found or any(_has_sources(each.exception() or each.result()) for each in done)


def _has_sources(outcome: Findings | BaseException) -> bool:
    return isinstance(outcome, Findings) and bool(outcome.sources)


def _get_outcome(remote: Remote, future: Future[Findings]) -> Findings | ToolError:
    if not future.done():
        return remote.explain_failure("it did not answer in time")
    try:
        return future.result()
    except ToolError as error:
        return error
