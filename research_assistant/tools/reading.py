"""Reading a slow document without outlasting the call, and only once for all its parts."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from itertools import accumulate, pairwise

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.redaction import redact, redact_all


class LatestReading:
    """The document that a tool read last, or is still reading."""

    def __init__(self) -> None:
        self._latest: tuple[Hashable, Future[Document]] | None = None

    def get(
        self, key: Hashable, read: Callable[[], Document], secrets: Sequence[str] = ()
    ) -> Document:
        """The document, less the secrets. `key` must change whenever the document does."""
        latest = self._latest
        if latest is None or latest[0] != key:
            # A parser cannot be interrupted, so it is left to finish for the next call.
            latest = self._latest = (
                key,
                waiting.start(lambda: _redacted(read(), secrets), Deadline()),
            )
        try:
            return waiting.finish(latest[1], Deadline.current())
        except waiting.Expired:
            raise ToolError("The document is long and is still being read. Call again.") from None


def _redacted(document: Document, secrets: Sequence[str]) -> Document:
    if not secrets:
        return document
    pages = tuple(_redacted_page(page, secrets) for page in document.pages)
    return replace(document, title=redact(document.title, secrets), pages=pages)


def _redacted_page(page: Page, secrets: Sequence[str]) -> Page:
    """A mask is shorter than its key, so a table's later rows start sooner."""
    text = redact(page.text, secrets)
    if not page.outline or text == page.text:
        return replace(page, text=text)
    rows = (page.text[start:end] for start, end in pairwise([0, *page.outline.row_starts]))
    starts = list(accumulate(len(redact(row, secrets)) for row in rows))
    outline = replace(redact_all(page.outline, secrets), row_starts=starts)
    return replace(page, text=text, outline=outline)
