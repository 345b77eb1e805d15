"""A back end whose work is done elsewhere: its replies are cached, its failures explained."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.library.search_results import Findings
from research_assistant.library.terms import find_key_words, join_within
from research_assistant.redaction import find_secrets, redact
from research_assistant.results import Source
from research_assistant.tools.search.online.client import RateLimiter
from research_assistant.waiting import start

CACHE_SECONDS = 3600.0
_CACHED_QUERIES = 1000
_FEWEST_FETCHED = 10
_LONGEST_CAUSE = 300


@dataclass(frozen=True)
class _CachedSearch:
    """One query's request, still running or finished."""

    future: Future[Findings]
    deadline: Deadline
    stale_at: float

    @property
    def is_reusable(self) -> bool:
        """Whether to use it again. A failure or an empty reply may be a glitch, so it is not."""
        if not self.future.done():
            return not self.deadline.expired
        found = not self.future.exception() and bool(self.future.result().sources)
        return found and time.monotonic() < self.stale_at


class Remote:
    """A back end that searches in the background. Callers with the same query share a request."""

    def __init__(
        self,
        name: str,
        about: str,
        fetch: Callable[[str, int], Sequence[Source]],
        environment: Mapping[str, str],
        *,
        limiter: RateLimiter | None = None,
        cache_seconds: float = CACHE_SECONDS,
        longest_query: int | None = None,
    ) -> None:
        self.name, self.about = name, about
        self._fetch = fetch
        self._limiter = limiter
        self._cache_seconds = cache_seconds
        self._longest_query = longest_query
        self._secrets = find_secrets(environment)
        self._lock = threading.Lock()
        self._lookups: dict[tuple[str, int], _CachedSearch] = {}

    @property
    def backlog(self) -> float:
        """About how many seconds its rate limit will hold a new search back."""
        return self._limiter.backlog if self._limiter else 0.0

    def begin(self, query: str, k: int, deadline: Deadline) -> Future[Findings]:
        """The findings to come, or a `ToolError` that names this back end and the cause."""
        key = " ".join(query.split()), max(k, _FEWEST_FETCHED)
        with self._lock:
            lookup = self._lookups.pop(key, None)
            if lookup is None or not lookup.is_reusable:
                own = deadline.within()
                future = start(lambda: self._find(*key), own)
                lookup = _CachedSearch(future, own, time.monotonic() + self._cache_seconds)
            self._lookups[key] = lookup
            if len(self._lookups) > _CACHED_QUERIES:
                del self._lookups[next(iter(self._lookups))]
            return lookup.future

    def close(self) -> None:
        with self._lock:
            for lookup in self._lookups.values():
                lookup.deadline.cancel()
            self._lookups.clear()

    def explain_failure(self, cause: str) -> ToolError:
        cause = " ".join(redact(cause, self._secrets, error=True).split()).rstrip(".")
        if len(cause) > _LONGEST_CAUSE:
            cause = f"{cause[:_LONGEST_CAUSE]}…"
        return ToolError(f"{self.name} was not searched: {cause}.")

    def _find(self, query: str, k: int) -> Findings:
        gaps: tuple[str, ...] = ()
        if (limit := self._longest_query) and len(query) > limit:
            query = join_within(limit, find_key_words(query))
            gaps = (f"{self.name} takes {limit} characters, so it got only the first key words.",)
        try:
            return Findings(tuple(self._fetch(query, k)), gaps, partial=bool(gaps))
        except ToolError as error:
            cause = str(error)
        except Exception as error:  # Whatever one service sends, the others must go on.
            cause = f"its reply could not be read ({type(error).__name__}: {error})"
        # Raised out here, so that no traceback carries the original text with a key in it.
        raise self.explain_failure(cause)
