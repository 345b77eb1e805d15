"""A conversation: its finished turns, and the buffer memory that shows them to the model."""

import atexit
import errno
import json
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import Field

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import StoreError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.evidence.ledger import Ledger
from research_assistant.models.wire import ECHOED
from research_assistant.results import PLAN, Answer, FileVersion, NotebookCell
from research_assistant.store.codec import add_earlier_cells
from research_assistant.store.threads import Thread
from research_assistant.tools.base import ToolResult
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.waiting import Expired

RESULTS = "results"
"""The key in a question's `additional_kwargs` for its tool calls and their results."""
BUFFER_TURNS = 100
"""The most turns that the model is shown, so that a long thread costs no more than a short one."""

_CALL_CHARS = 600
_STORING_SECONDS = 1.0
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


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
        if answer.style == "report":  # Its steps have each section's own numbering.
            results = [("report {}", ToolResult(sources=answer.sources).text)]
        echoes = {k: v for k, v in reply.additional_kwargs.items() if k in ECHOED} if reply else {}
        question = HumanMessage(answer.question, additional_kwargs={RESULTS: results})
        self.chat_memory.add_messages([question, AIMessage(answer.text, additional_kwargs=echoes)])


def _write_arguments(args: dict[str, object]) -> str:
    written = json.dumps(args, ensure_ascii=False, default=str)
    return written if len(written) <= _CALL_CHARS else f"{written[:_CALL_CHARS]}…"


class Conversation:
    """The finished turns and their sources. With a thread, they are read from the store."""

    def __init__(self, thread: Thread | None = None, listener: Listener = ignore) -> None:
        self.memory = ResearchMemory()
        self.ledger = Ledger(BUFFER_TURNS)
        self.last_kernel: int | None = None
        """The id of the kernel that ran the latest Python; 0 if unknown, and None if none has."""
        self._thread, self._listener = thread, listener
        self._unstored: list[Answer] = []
        """All the turns if there is no thread, and otherwise those that found no room in it."""
        self._files: deque[Mapping[str, FileVersion]] = deque(maxlen=BUFFER_TURNS)
        self._cells: dict[int, list[NotebookCell]] = {}
        self._lock = threading.RLock()
        self._catch_up()

    @property
    def history(self) -> list[Answer]:
        self.store_waiting()
        return [*(self._thread.answers() if self._thread else ()), *self._unstored]

    @property
    def versions(self) -> dict[str, FileVersion]:
        """The latest version of each file that the remembered turns have read."""
        return {name: version for files in self._files for name, version in files.items()}

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Wait until no other call, in this process or another, is using the conversation."""
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if Deadline.current().expired:
                raise Expired
        with ExitStack() as held:
            held.callback(self._lock.release)
            if self._thread:
                try:
                    held.enter_context(self._thread.lock())
                except OSError as error:
                    if error.errno not in _NO_ROOM:
                        raise
                self._catch_up()
                self._store()
            yield

    def remember(self, answer: Answer, reply: AIMessage | None) -> Answer:
        """Add a turn, and give its answer with the earlier code that its notebook needs."""
        answer = add_earlier_cells(answer, self._cells)
        self._unstored.append(answer)
        self._add(answer, reply)
        if problem := self._store():
            atexit.unregister(self.store_waiting)
            atexit.register(self.store_waiting)
            self._listener(
                Notice(
                    f"This answer is not stored yet. {problem} It is in `history`, and is stored "
                    "once there is room, if that is before this program ends."
                )
            )
        return answer

    def store_waiting(self) -> None:
        """Store the turns that found no room in the thread, if there is some now."""
        if self._thread and self._unstored:
            with suppress(Expired, StoreError), Deadline(_STORING_SECONDS).apply(), self.lock():
                if not self._unstored:
                    atexit.unregister(self.store_waiting)

    def reset(self) -> None:
        if self._thread:
            self._thread.reset()
        self._unstored.clear()
        self._cells.clear()
        self._forget()

    def _store(self) -> str:
        """Add the unstored turns to the thread, and say what stopped that, if anything did."""
        try:
            while self._thread and self._unstored:
                self._thread.append(self._unstored[0])
                del self._unstored[0]
        except (StoreError, OSError) as error:
            return str(error)
        return ""

    def _add(self, answer: Answer, reply: AIMessage | None = None) -> None:
        self.memory.add(answer, reply)
        self.ledger.add(answer)
        self._files.append(answer.origin.files)
        if answer.style == "report":  # Its code ran in kernels of its own.
            return
        if kernels := [cell.kernel for cell in answer.origin.cells if cell.language == "python"]:
            self.last_kernel = kernels[-1]
        elif any(step.tool == PYTHON and not step.failed for step in answer.steps):
            self.last_kernel = 0

    def _forget(self) -> None:
        self.memory.clear()
        self.ledger.clear()
        self._files.clear()
        self.last_kernel = None

    def _catch_up(self) -> None:
        """Take in the turns that other processes have added to the thread."""
        if self._thread:
            answers, earlier_ones_stand = self._thread.catch_up(BUFFER_TURNS)
            if not earlier_ones_stand:
                self._forget()
                answers += self._unstored
            for answer in answers:
                self._add(answer)
