"""Filling the parse cache on all cores.

The workers are plain subprocesses. `multiprocessing` would run the user's script again in each.
"""

import json
import os
import queue
import subprocess
import sys
from collections.abc import Generator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import DocumentError
from research_assistant.library.cache import ParseCache

_MOST_WORKERS = 16
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from research_assistant.library.parallel_parsing import serve; serve(sys.argv[2])"
)


def count_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)


def parse_all(
    paths: Sequence[Path], home: Path, secrets: Sequence[str]
) -> Generator[tuple[Path, str]]:
    """Each path once it is in the cache, or with the reason why it cannot be read."""
    left = list(reversed(paths))
    done: queue.SimpleQueue[tuple[Path, str]] = queue.SimpleQueue()
    workers = [_Worker(home, secrets) for _ in range(min(count_workers(), len(paths)))]

    def feed(worker: _Worker) -> None:
        with suppress(IndexError):
            while path := left.pop():
                done.put((path, worker.parse(path)))

    for worker in workers:
        waiting.start(partial(feed, worker), Deadline())
    try:
        for _ in paths:
            yield done.get()
    finally:
        left.clear()
        for worker in workers:
            worker.close()


class _Worker:
    """A process that parses one file at a time. It is started again if a file crashes it."""

    def __init__(self, home: Path, secrets: Sequence[str]) -> None:
        self._secrets = secrets  # They go through the pipe, as anyone can read a command line.
        self._command = [sys.executable, "-c", _START, json.dumps(sys.path), str(home)]
        self._process: subprocess.Popen[bytes] | None = None

    def parse(self, path: Path) -> str:
        pipe = subprocess.PIPE
        try:
            process = self._process = self._process or subprocess.Popen(
                self._command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        except OSError:
            return ""  # No process could be started, so the caller will parse the file itself.
        assert process.stdin and process.stdout
        try:
            process.stdin.write(f"{json.dumps([str(path), self._secrets])}\n".encode())
            return str(json.loads(process.stdout.readline()))
        except (OSError, ValueError):
            self.close()
            return f"Cannot read `{path.name}`: it crashed the reader; get another copy."

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with process:
                process.kill()


def serve(home: str) -> None:
    """A worker's loop: read a path, parse the file, reply. It ends when its owner does."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Send what parsers print to stderr, so it is not taken for a reply.
    cache = ParseCache(Path(home))
    for line in sys.stdin:
        problem, (path, secrets) = "", json.loads(line)
        cache.add_secrets(secrets)
        try:
            cache.read(Path(path), pictures=False)
        except DocumentError as error:
            problem = str(error)
        print(json.dumps(problem), file=replies, flush=True)
