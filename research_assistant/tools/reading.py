"""Reading a slow document without outlasting the call, and only once for all its parts."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait

from research_assistant.deadline import POLL_SECONDS, Deadline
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
            latest = self._latest = (key, _started(read))
        deadline = Deadline.current()
        while not wait([latest[1]], POLL_SECONDS).done:
            if deadline.expired:
                raise ToolError("The document is long and is still being read. Call again.")
        return latest[1].result()


def _started(read: Callable[[], Document]) -> Future[Document]:
    outcome: Future[Document] = Future()

    def work() -> None:
        try:
            outcome.set_result(read())
        except Exception as error:
            outcome.set_exception(error)

    # A parser cannot be interrupted, so it is left to finish for the next call.
    threading.Thread(target=work, name="read-document", daemon=True).start()
    return outcome
