"""The state that survives Streamlit's reruns: the site, each tab's conversation, running work."""

import re
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from research_assistant import waiting
from research_assistant.assistant import ResearchAssistant
from research_assistant.deadline import Deadline
from research_assistant.errors import ResearchAssistantError, SettingsError
from research_assistant.events import Event, Listener, Notice, Progress, Report, ignore
from research_assistant.redaction import find_secrets, redact
from research_assistant.results import Answer
from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings, read_environment
from research_assistant.store.studies import list_names
from research_assistant.store.threads import Thread

Uploads = Mapping[str, bytes]

_FIRST_FILES = 200
_TITLE_CHARS = 48
_STOP_SECONDS = 10.0
_GRACE_SECONDS = 8.0


class Work:
    """A job on a background thread, with what it has reported so far for the page to show."""

    def __init__(self, title: str, job: Callable[["Work"], Any]) -> None:
        self.title, self.began = title, time.monotonic()
        self.events: list[Event] = []
        self.notices: dict[str, None] = {}
        self.progress: dict[str, Progress] = {}
        self.deadline = Deadline()
        self.future: Future[Any] = waiting.start(lambda: job(self), self.deadline)

    def listen(self, report: Report) -> None:
        if isinstance(report, Notice):
            self.notices[report.text] = None
        elif isinstance(report, Event):
            self.events.append(report)
        elif report.finished:
            self.progress.pop(report.task, None)
        else:
            self.progress[report.task] = report

    def stop(self) -> None:
        self.deadline.cancel()
        wait([self.future], _STOP_SECONDS)


class Site:
    """What all tabs share: the settings, and the tables that are being made."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options, self.settings = options, Settings.load(**options)
        self.tables: dict[str, Work] = {}
        self.tabs: set[Tab] = set()
        # This assistant only searches and manages threads, so it never starts a kernel.
        self.reader = self.make_assistant(ignore, mcp={"mcpServers": {}})
        self._resources = Resources(ignore)

    def make_assistant(self, listener: Listener, **changes: Any) -> ResearchAssistant:
        return ResearchAssistant(**{**self.options, **changes}, listener=listener)

    def list_contents(self) -> tuple[list[str], list[str]]:
        """The workspace's first files and the database's tables, found without the model."""
        workspace = self._resources.workspace(self.settings)
        database = None if self.settings.replay else self._resources.database(self.settings)
        files = list(islice(workspace.files(), _FIRST_FILES)) if workspace else []
        return files, list(database.list_tables()) if database else []

    def list_table_names(self) -> list[str]:
        """The stored batches and extractions."""
        store = self._resources.store(self.settings)
        return list_names(store, "batch", "extract")

    def read_history(self, thread: str) -> list[Answer]:
        return Thread(self._resources.store(self.settings), thread).answers()

    def explain(self, error: BaseException) -> str:
        """Turn an error into the message that the page shows, with keys masked."""
        key = [self.settings.api_key.get_secret_value()] if self.settings.api_key else []
        kind = "" if isinstance(error, ResearchAssistantError) else f"{type(error).__name__}: "
        return redact(f"{kind}{error}", [*key, *find_secrets(read_environment())])

    def close(self) -> None:
        for work in list(self.tables.values()):
            work.stop()
        for tab in list(self.tabs):
            tab.close()
        self.reader.close()
        self._resources.close()


class Tab:
    """One browser tab: its open thread, with an assistant and a kernel of its own."""

    def __init__(self, site: Site, thread: str | None) -> None:
        self._site, self.thread = site, thread
        self._assistant: ResearchAssistant | None = None
        self.work: Work | None = None
        """The latest question."""
        self.pair: dict[str, Answer] = {}
        """The latest question's answers by thread, if it was put to two styles."""
        self.indexing: Work | None = None
        self._closing: threading.Timer | None = None
        site.tabs.add(self)

    @property
    def busy(self) -> bool:
        return bool(self.work and not self.work.future.done())

    def ask(self, question: str, style: str, uploads: Uploads) -> None:
        thread = self.thread = self.thread or _name_thread(question)

        def job(work: Work) -> Answer:
            assistant = self._assistant or self._site.make_assistant(ignore, thread=thread)
            if work.deadline.cancelled and assistant is not self._assistant:
                assistant.close()  # The tab may have gone on to another thread.
                raise waiting.Expired
            self._assistant = assistant
            return _run_question(assistant, work, question, style, uploads)

        self.pair, self.work = {}, Work(question, job)

    def ask_both(self, question: str, styles: Sequence[str], uploads: Uploads) -> None:
        """Ask with each style in a new thread, so that neither sees the other's work."""

        def job(work: Work) -> None:
            for style in styles:
                thread = _name_thread(f"{style}: {question}")
                work.events = []
                with self._site.make_assistant(work.listen, thread=thread) as assistant:
                    pair[thread] = _run_question(assistant, work, question, style, uploads)

        self.open(None)
        pair = self.pair
        self.work = Work(question, job)

    def open(self, thread: str | None) -> None:
        """Leave this conversation, ending its kernel, for a stored one or a new one."""
        work, self.work, self.pair, self.thread = self.work, None, {}, thread
        if work:
            work.stop()
        if assistant := self._assistant:
            self._assistant = None
            assistant.close()

    def close(self) -> None:
        self._site.tabs.discard(self)
        if self.indexing:
            self.indexing.stop()
        self.open(self.thread)

    def close_soon(self) -> None:
        """Close, unless the browser connects again in a moment."""
        self._closing = threading.Timer(_GRACE_SECONDS, self.close)
        self._closing.daemon = True
        self._closing.start()

    def resume(self) -> bool:
        """Cancel `close_soon`. Return False if the tab has already closed."""
        if self._closing:
            self._closing.cancel()
        return self in self._site.tabs


def title_of(thread: str) -> str:
    return re.sub(r" #[0-9a-f]{6}$", "", thread)


def _name_thread(question: str) -> str:
    """Make a unique name, as two questions may start alike."""
    words = " ".join(question.split())
    return f"{words[:_TITLE_CHARS]}{'…' * (len(words) > _TITLE_CHARS)} #{secrets.token_hex(3)}"


def _run_question(
    assistant: ResearchAssistant, work: Work, question: str, style: str, uploads: Uploads
) -> Answer:
    with write_uploads(uploads) as files:
        for report in assistant.stream(question, style, files=files or None, progress=True):
            work.listen(report)
            if isinstance(report, Event) and report.answer:
                answer = report.answer
    return answer


@contextmanager
def write_uploads(uploads: Uploads) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, Path(name).name) for name in uploads]
        for path, data in zip(paths, uploads.values(), strict=True):
            path.write_bytes(data)
        yield paths


def read_uploads(files: Sequence[Any]) -> Uploads:
    uploads = {file.name: file.getvalue() for file in files}
    if len(uploads) < len(files):
        raise SettingsError("Two of the files have the same name. Rename one.")
    return uploads
