"""Work in the background, such as a question or a study. It goes on whatever a browser does."""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.events import Event, Notice, Progress, Report

_STOP_SECONDS = 10.0


class Work:
    """A job on a thread of its own, with what it has reported so far."""

    def __init__(self, key: str, job: Callable[["Work"], Any]) -> None:
        self.key, self.id, self._began = key, secrets.token_hex(6), time.monotonic()
        self.steps: list[Event] = []
        self.text = ""
        """What the model has written since the last step."""
        self.notices: dict[str, None] = {}
        self.progress: dict[str, Progress] = {}
        self.under_way = threading.Event()
        """Set at its first progress, by when its input has been accepted, or else at its end."""
        self.deadline = Deadline()
        self.future: Future[Any] = waiting.start(lambda: job(self), self.deadline)
        self.future.add_done_callback(lambda _: self.under_way.set())

    @property
    def running(self) -> bool:
        return not self.future.done()

    @property
    def stopped(self) -> bool:
        """Whether a person stopped it before it had a result."""
        return self.deadline.cancelled and (self.running or self.future.exception() is not None)

    @property
    def error(self) -> BaseException | None:
        return None if self.running or self.stopped else self.future.exception()

    @property
    def result(self) -> Any:
        """What the job returned; None until then, and if it failed."""
        return None if self.running or self.future.exception() else self.future.result()

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self._began)

    def listen(self, report: Report) -> None:
        if isinstance(report, Notice):
            self.notices = self.notices | {report.text: None}
        elif isinstance(report, Progress):
            # A new dict each time, as a request may be reading the old one.
            latest = self.progress | {report.task: report}
            self.progress = {task: each for task, each in latest.items() if not each.finished}
            self.under_way.set()
        elif report.kind == "token":
            self.text += report.text
        elif report.kind == "tool_start":
            self.steps, self.text = [*self.steps, report], ""

    def stop(self) -> None:
        if self.running:
            self.deadline.cancel()
            wait([self.future], _STOP_SECONDS)


class Works:
    """The latest work under each key. One key never has two jobs running."""

    def __init__(self) -> None:
        self._latest: dict[str, Work] = {}
        self._lock = threading.Lock()

    def start(self, key: str, job: Callable[[Work], Any]) -> Work:
        """Start the job, unless one with its key is running; give whichever is."""
        with self._lock:
            if not self.is_running(key):
                self._latest[key] = Work(key, job)
            return self._latest[key]

    def get(self, key: str) -> Work | None:
        return self._latest.get(key)

    def is_running(self, key: str) -> bool:
        return bool((work := self.get(key)) and work.running)

    def select(self, prefix: str) -> dict[str, Work]:
        """Those whose keys start so, by the rest of the key."""
        with self._lock:
            found = [(key, work) for key, work in self._latest.items() if key.startswith(prefix)]
        return {key.removeprefix(prefix): work for key, work in found}

    def list_running(self) -> list[Work]:
        return [work for work in self.select("").values() if work.running]

    def dismiss(self, key: str) -> None:
        """Forget work that has ended."""
        with self._lock:
            if not self.is_running(key):
                self._latest.pop(key, None)

    def close(self) -> None:
        works = self.select("").values()
        for work in works:
            work.deadline.cancel()
        wait([work.future for work in works], _STOP_SECONDS)
