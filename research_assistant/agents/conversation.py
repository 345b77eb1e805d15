"""One conversation: its finished turns, its buffer, and whose turn it is."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from research_assistant.agents.memory import BUFFER_TURNS, ResearchMemory
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.evidence.ledger import Ledger
from research_assistant.results import Answer
from research_assistant.store.threads import Thread
from research_assistant.waiting import Expired


class Conversation:
    """Shared by the executors of every style. With a thread, the store has the last word."""

    def __init__(self, thread: Thread | None = None) -> None:
        self.memory = ResearchMemory()
        self.ledger = Ledger(BUFFER_TURNS)
        self._thread = thread
        self._unstored: list[Answer] = []
        self._lock = threading.RLock()
        self._catch_up()

    @property
    def history(self) -> list[Answer]:
        return self._thread.answers() if self._thread else list(self._unstored)

    @contextmanager
    def taking_turn(self) -> Iterator[None]:
        """Wait until no other call, in this process or another, is using the conversation."""
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if Deadline.current().expired:
                raise Expired
        try:
            with self._thread.locked() if self._thread else nullcontext():
                self._catch_up()
                yield
        finally:
            self._lock.release()

    def remember(self, answer: Answer, echoes: dict[str, object]) -> None:
        if self._thread:
            self._thread.append(answer)
        else:
            self._unstored.append(answer)
        self.memory.add(answer, echoes)
        self.ledger.add(answer)

    def reset(self) -> None:
        if self._thread:
            self._thread.reset()
        self._unstored.clear()
        self._forget()

    def _forget(self) -> None:
        self.memory.clear()
        self.ledger.clear()

    def _catch_up(self) -> None:
        if self._thread:
            answers, earlier_ones_stand = self._thread.catch_up(BUFFER_TURNS)
            if not earlier_ones_stand:
                self._forget()
            for answer in answers:
                self.memory.add(answer)
                self.ledger.add(answer)
