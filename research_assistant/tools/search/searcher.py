"""One search over the chosen back ends, shared by many conversations."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Listener, ignore
from research_assistant.results import Source
from research_assistant.tools.search.backend import Backend, Findings
from research_assistant.tools.search.library import Library
from research_assistant.tools.search.words import MAX_QUERY_CHARS
from research_assistant.workspace import Workspace

BACKENDS: dict[str, Callable[[Workspace | None, Path, Listener], Backend]] = {"library": Library}


class Searcher:
    """Ranks documents for a query. Nothing is read or written until the first search."""

    def __init__(
        self,
        backends: Sequence[str],
        workspace: Workspace | None,
        home: Path,
        listener: Listener = ignore,
    ) -> None:
        self.names = tuple(dict.fromkeys([backends] if isinstance(backends, str) else backends))
        for name in self.names:
            if name not in BACKENDS:
                raise SettingsError(
                    f"There is no search back end called {name!r}. "
                    f"For `search`, choose from: {', '.join(BACKENDS)}."
                )
        self._backends = [BACKENDS[name](workspace, home, listener) for name in self.names]

    def search(self, query: str, k: int = 10) -> list[Source]:
        """The best `k` documents, each with its best passage."""
        return list(self.find(query, k).sources)

    def find(self, query: str, k: int = 10) -> Findings:
        """Like `search`, but also saying what could not be searched."""
        if not self._backends:
            raise SettingsError("There is nothing to search. Pass `workspace=` a folder.")
        if k < 1:
            raise SettingsError(f"`k` is how many results to give: pass 1 or more, not {k}.")
        if len(query) > MAX_QUERY_CHARS:
            raise ToolError(f"The query is over {MAX_QUERY_CHARS:,} characters. Use a few words.")
        found = [backend.find(query, k) for backend in self._backends]
        by_rank = chain.from_iterable(zip_longest(*(each.sources for each in found)))
        gaps = tuple(gap for each in found for gap in each.gaps)
        return Findings(tuple(filter(None, by_rank))[:k], gaps)

    def close(self) -> None:
        for backend in self._backends:
            backend.close()
