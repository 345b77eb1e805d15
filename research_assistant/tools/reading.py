"""Reading a slow document without outlasting the call, and only once for all its parts."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.documents import Document
from research_assistant.errors import ToolError


class LatestReading:
    """The document that a tool read last, or is still reading."""

    def __init__(self) -> None:
        self._latest: tuple[Hashable, Future[Document]] | None = None

    def get(self, key: Hashable, read: Callable[[], Document]) -> Document:
        """`key` must change whenever the document does."""
        latest = self._latest
        if latest is None or latest[0] != key:
            # A parser cannot be interrupted, so it is left to finish for the next call.
            latest = self._latest = (key, waiting.start(read, Deadline()))
        try:
            return waiting.finish(latest[1], Deadline.current())
        except waiting.Expired:
            raise ToolError("The document is long and is still being read. Call again.") from None
