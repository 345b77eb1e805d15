"""A conversation: its finished turns, and the buffer memory that shows them to the model."""

import json
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import Field

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.evidence.ledger import Ledger
from research_assistant.models.wire import ECHOED
from research_assistant.results import PLAN, Answer, Step
from research_assistant.store.threads import Thread
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.waiting import Expired

RESULTS = "results"
"""The key in a question's `additional_kwargs` for its tool calls and their results."""
BUFFER_TURNS = 100
"""The most turns that the model is shown, so that a long thread costs no more than a short one."""

_CALL_CHARS = 600
_STEPS_KEPT = 100
_ENDING_CHARS = 1000


class _Messages(BaseChatMessageHistory):
    """The latest messages. LangChain's own list warns that it is deprecated when one is made."""

    def __init__(self) -> None:
        self.messages = []

    def add_message(self, message: BaseMessage) -> None:
        self.messages.append(message)
        del self.messages[: -2 * BUFFER_TURNS]

    def clear(self) -> None:
        self.messages = []


class ResearchMemory(ConversationBufferMemory):
    """A buffer of questions, answers and tool results, in no style's notation, so any can go on."""

    chat_memory: BaseChatMessageHistory = Field(default_factory=_Messages)
    memory_key: str = "chat_history"
    input_key: str | None = "input"
    output_key: str | None = "output"
    return_messages: bool = True

    def add(self, answer: Answer, reply: AIMessage | None = None) -> None:
        """Keep a turn, unless it ended with nothing to say."""
        if not answer.text:
            return
        results = [
            (f"{step.tool} {_write_arguments(dict(step.args))}", step.observation)
            for step in answer.steps
            if step.fault is None and step.tool != PLAN
        ]
        echoes = {k: v for k, v in reply.additional_kwargs.items() if k in ECHOED} if reply else {}
        question = HumanMessage(answer.question, additional_kwargs={RESULTS: results})
        self.chat_memory.add_messages([question, AIMessage(answer.text, additional_kwargs=echoes)])


def _write_arguments(args: dict[str, object]) -> str:
    written = json.dumps(args, ensure_ascii=False, default=str)
    return written if len(written) <= _CALL_CHARS else f"{written[:_CALL_CHARS]}…"


class Conversation:
    """The finished turns and their sources. With a thread, they are read from the store."""

    def __init__(self, thread: Thread | None = None) -> None:
        self.memory = ResearchMemory()
        self.ledger = Ledger(BUFFER_TURNS)
        self._thread = thread
        self._unstored: list[Answer] = []
        self._steps: deque[Step] = deque(maxlen=_STEPS_KEPT)
        self._lock = threading.RLock()
        self._catch_up()

    @property
    def history(self) -> list[Answer]:
        return self._thread.answers() if self._thread else list(self._unstored)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait until no other call, in this process or another, is using the conversation."""
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if Deadline.current().expired:
                raise Expired
        try:
            with self._thread.lock() if self._thread else nullcontext():
                self._catch_up()
                yield
        finally:
            self._lock.release()

    def remember(self, answer: Answer, reply: AIMessage | None) -> None:
        if self._thread:
            self._thread.append(answer)
        else:
            self._unstored.append(answer)
        self._add(answer, reply)

    def add_earlier_steps(self, answer: Answer) -> Answer:
        """The answer with what its notebook needs of earlier turns, if it ran any Python."""
        if not (self._steps and any(step.tool == PYTHON for step in answer.steps)):
            return answer
        return replace(answer, origin=replace(answer.origin, earlier_steps=tuple(self._steps)))

    def _add(self, answer: Answer, reply: AIMessage | None = None) -> None:
        self.memory.add(answer, reply)
        self.ledger.add(answer)
        self._steps += [
            replace(step, observation=step.observation[-_ENDING_CHARS:])
            for step in answer.steps
            if step.tool == PYTHON or answer.artifacts
        ]

    def reset(self) -> None:
        if self._thread:
            self._thread.reset()
        self._unstored.clear()
        self._forget()

    def _forget(self) -> None:
        self.memory.clear()
        self.ledger.clear()
        self._steps.clear()

    def _catch_up(self) -> None:
        """Take in the turns that other processes have added to the thread."""
        if self._thread:
            answers, earlier_ones_stand = self._thread.catch_up(BUFFER_TURNS)
            if not earlier_ones_stand:
                self._forget()
            for answer in answers:
                self._add(answer)
