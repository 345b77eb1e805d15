"""The cache of parsed documents. It is keyed by content, so each file is parsed once."""

import hashlib
import json
import os
import tempfile
import threading
from array import array
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

from research_assistant import documents, waiting
from research_assistant.deadline import Deadline
from research_assistant.documents import Document, Outline, Page, read_bytes
from research_assistant.documents.ocr import has_ocr
from research_assistant.documents.reader import load
from research_assistant.errors import DocumentError
from research_assistant.workspace import prepare_home

MAX_CACHE_BYTES = 2_000_000_000

_PLAIN_TEXT = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".tex", ".rst")
_SMALL_BYTES = 64_000
_KEPT_IN_MEMORY = 4


class ParseCache:
    """Documents that have been parsed: the latest few in memory, and the rest under `home`.

    A parser cannot be interrupted. When the deadline passes, a read raises `waiting.Expired`, and
    the parse goes on in the background for the next one.
    """

    def __init__(self, home: Path | None = None) -> None:
        self.home = home
        self._latest: dict[Hashable, Future[Document]] = {}
        self._lock = threading.Lock()
        self._written = 0

    def read(self, path: Path) -> Document:
        """Read a file's current content."""
        if is_quick(path):
            return read_bytes(load(path), path.name)
        return self.once((path, read_stamp(path)), lambda: self.parse(load(path), path.name))

    def read_bytes(self, data: bytes, name: str, **origin: Any) -> Document:
        """Read bytes. `origin` has the other arguments of `documents.read_bytes`."""
        key = hashlib.sha256(data).digest(), name, *origin.items()
        return self.once(key, partial(self.parse, data, name, **origin))

    def once(self, key: Hashable, parse: Callable[[], Document]) -> Document:
        """Run `parse` and return its result. Callers with the same key share one run."""
        with self._lock:
            future = self._latest.pop(key, None)
            if future is None or (future.done() and future.exception()):
                future = waiting.start(parse, Deadline())
            self._latest[key] = future
            finished = [each for each, other in self._latest.items() if other.done()]
            for each in finished[:-_KEPT_IN_MEMORY]:
                del self._latest[each]
        return waiting.finish(future, Deadline.current())

    def parse(self, data: bytes, name: str, **origin: Any) -> Document:
        """The document from the disk cache or, failing that, from its parser."""
        # Web pages are not cached on disk: they change often, and their text depends on the URL.
        if self.home is None or (origin and not data.startswith((b"%PDF", b"PK"))):
            return read_bytes(data, name, **origin)
        path = self._locate(data, origin.get("suffix") or PurePath(name).suffix)
        with suppress(OSError, ValueError, LookupError, TypeError):
            document = _decode(path.read_bytes())
            path.touch()
            return document
        document = read_bytes(data, name, **origin)
        with suppress(OSError):  # A full disk should not keep a file from being read.
            self._save(path, _encode(document))
        return document

    def has_parsed(self, path: Path) -> bool:
        """Whether the file's present content is in the disk cache."""
        try:
            return self.home is not None and self._locate(load(path), path.suffix).exists()
        except DocumentError:
            return False

    def _locate(self, data: bytes, suffix: str) -> Path:
        assert self.home is not None
        digest = hashlib.sha256(os.fsencode(f"{_get_version(suffix)} {suffix.lower()} "))
        digest.update(data)
        return self.home / "parsed" / f"{digest.hexdigest()}.json"

    def _save(self, path: Path, encoded: bytes) -> None:
        if not path.parent.exists():
            prepare_home(path.parent.parent)
            path.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(encoded)
        Path(draft.name).replace(path)
        if not self._written or self._written > MAX_CACHE_BYTES // 20:
            self._written = 0
            _prune(path.parent)
        self._written += len(encoded)


def is_quick(path: Path) -> bool:
    """Whether a file is small plain text, which is read as fast as a cached copy would be."""
    try:
        return path.suffix.lower() in _PLAIN_TEXT and path.stat().st_size < _SMALL_BYTES
    except OSError:
        return True  # Reading it will fail at once, with a clear error.


def read_stamp(path: str | Path) -> str:
    """A text that differs whenever the file, or the way that it would be read, has changed."""
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return "missing"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {_get_version(str(path))}"


def _get_version(name: str) -> str:
    return _hash_readers() + ("+ocr" if name.lower().endswith(".pdf") and has_ocr() else "")


@cache
def _hash_readers() -> str:
    """A digest of the readers' code, so that changing a reader invalidates the cache."""
    files = sorted(Path(documents.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


def _prune(folder: Path) -> None:
    """Delete the least recently used files, down to the limit."""
    budget = MAX_CACHE_BYTES
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        if (budget := budget - entry.stat().st_size) < 0:
            Path(entry.path).unlink()


def _encode(document: Document) -> bytes:
    def to_json(value: Any) -> Any:
        return list(value) if isinstance(value, array | range) else vars(value)

    return json.dumps(document, default=to_json).encode()


def _decode(encoded: bytes) -> Document:
    fields = json.loads(encoded)
    for page in fields["pages"]:
        if outline := page["outline"]:
            page["outline"] = Outline(**outline | {"row_starts": array("q", outline["row_starts"])})
    pages = tuple(Page(**page) for page in fields["pages"])
    return Document(**fields | {"pages": pages, "authors": tuple(fields["authors"])})
