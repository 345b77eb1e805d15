"""Provenance: noting which files, tables and searches a run uses, as its tools come to them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from research_assistant import waiting
from research_assistant.deadline import Deadline

Kind = Literal[
    "file",
    "files",
    "upload",
    "folder",
    "search",
    "table",
    "schema",
    "tool",
    "agent",
    "web",
    "outline",
    "data",
]
"""An input is named by its kind, a space and its own name, as in "table papers"."""

_HEAD_START_SECONDS = 1.0

_note: ContextVar[Callable[[str], None] | None] = ContextVar("note", default=None)


def is_tracking() -> bool:
    return _note.get() is not None


def note_input(kind: Kind, name: str = "") -> None:
    """Say that an input is about to be read, so that a change from now on counts as a later one."""
    if note := _note.get():
        note(f"{kind} {name}")


@contextmanager
def track(read_version: Callable[[str], str]) -> Iterator[dict[str, str]]:
    """Give a dict that, once the block has ended, has the version of each input noted in it."""
    pending: dict[str, Future[str]] = {}
    deadline = Deadline.current()

    def note(name: str) -> None:
        if name not in pending:
            pending[name] = waiting.start(lambda: read_version(name), deadline)
            # The version of a large input is finished beside the tool, not at its time's expense.
            wait([pending[name]], min(_HEAD_START_SECONDS, Deadline.current().remaining / 10))

    versions: dict[str, str] = {}
    token = _note.set(note)
    try:
        yield versions
    finally:
        _note.reset(token)
    versions |= {name: waiting.finish(each, deadline) for name, each in list(pending.items())}
