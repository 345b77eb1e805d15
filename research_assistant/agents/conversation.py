"""One conversation: its finished turns, its buffer, and whose turn it is."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from research_assistant.agents.memory import ResearchMemory
from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.results import Answer
from research_assistant.waiting import Expired


class Conversation:
    """Shared by the executors of every style."""

    def __init__(self) -> None:
        self.memory = ResearchMemory()
        self._answers: list[Answer] = []
        self._lock = threading.RLock()

    @property
    def history(self) -> list[Answer]:
        return list(self._answers)

    @contextmanager
    def taking_turn(self) -> Iterator[None]:
        """Wait until no other call is using the conversation."""
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if Deadline.current().expired:
                raise Expired
        try:
            yield
        finally:
            self._lock.release()

    def remember(self, answer: Answer, echoes: dict[str, object]) -> None:
        self._answers.append(answer)
        self.memory.add(answer, echoes)

    def reset(self) -> None:
        self._answers.clear()
        self.memory.clear()
