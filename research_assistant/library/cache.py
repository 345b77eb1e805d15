"""The cache of parsed documents. It is keyed by content, so each file is parsed once."""

import hashlib
import json
import os
import tempfile
import threading
from array import array
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from pathlib import Path, PurePath
from typing import Any

from research_assistant import documents, stamps, waiting
from research_assistant.deadline import Deadline
from research_assistant.documents import Document, Outline, Page, read_bytes
from research_assistant.documents.document import UnreadPicture
from research_assistant.documents.ocr import has_ocr
from research_assistant.documents.pictures import FORMATS, can_read_pictures, read_pictures
from research_assistant.documents.reader import load
from research_assistant.errors import DocumentError
from research_assistant.redaction import redact, redact_all
from research_assistant.store.caches import PARSED, get_cache_folder
from research_assistant.workspace import make_private_folder, prepare_home

MAX_CACHE_BYTES = 2_000_000_000
_SUFFIX = ".v3.json"
FILES = f"*{_SUFFIX}"

_PLAIN_TEXT = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".tex", ".rst")
_SMALL_BYTES = 64_000
_KEPT_IN_MEMORY = 8
_SHARE_OF_TIME_FOR_PICTURES = 0.75


class ParseCache:
    """Documents that have been parsed: the latest few in memory, and the rest under `home`.

    A parser cannot be interrupted. When the deadline passes, a read raises `waiting.Expired`, and
    the parse goes on in the background for the next one.

    The secrets are masked in each document, before it is stored, indexed or embedded.
    """

    def __init__(self, home: Path | None = None, secrets: Sequence[str] = ()) -> None:
        self.home, self.secrets = home, tuple(secrets)
        self._latest: dict[Hashable, Future[Document]] = {}
        self._lock = threading.Lock()
        self._written = 0

    def add_secrets(self, secrets: Sequence[str]) -> None:
        with self._lock:
            self.secrets = tuple({*self.secrets, *secrets})
            self._latest.clear()

    def read(self, path: Path, *, pictures: bool = True) -> Document:
        """Read a file's current content. Without `pictures`, those are named but cost no OCR."""
        if is_quick(path):
            return self._parse(load(path), path.name, None)
        folder = self._get_folder(path)
        key = path, read_stamp(path)

        def parse(pictures: bool) -> Document:
            return self._parse(load(path), path.name, folder, pictures)

        return self._read_whole(key, parse) if pictures else self.once(key, partial(parse, False))

    def read_bytes(self, data: bytes, name: str, **origin: Any) -> Document:
        """Read bytes. `origin` has the other arguments of `documents.read_bytes`."""
        key = hashlib.sha256(data).digest(), name, *origin.items()
        # Of these, only downloaded documents go to disk. Web pages change often, and what a tool
        # wrote must go with its conversation.
        is_download = origin and data.startswith((b"%PDF", b"PK"))
        folder = self.home / PARSED if self.home and is_download else None
        return self._read_whole(key, partial(self._parse, data, name, folder, **origin))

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

    def has_parsed(self, path: Path) -> bool:
        """Whether the file's present content is in the disk cache."""
        try:
            folder = self._get_folder(path)
            return folder is not None and _locate(folder, load(path), path.suffix).exists()
        except DocumentError:
            return False

    def _read_whole(self, key: Hashable, parse: Callable[[bool], Document]) -> Document:
        """A document with its pictures read or, while OCR is still at them, with them named."""
        document = self.once(key, partial(parse, False))
        if can_read_pictures(document):
            outer = Deadline.current()
            deadline = outer.within(outer.remaining * _SHARE_OF_TIME_FOR_PICTURES)
            try:
                with deadline.apply():
                    return self.once((key, "pictures"), partial(parse, True))
            except waiting.Expired:
                if outer.expired:
                    raise
                note = f"{document.note} OCR is still reading the pictures: read it again for them."
                return replace(document, note=note)
        return document

    def _get_folder(self, path: Path) -> Path | None:
        return self.home and get_cache_folder(self.home, PARSED, path)

    def _parse(
        self, data: bytes, name: str, folder: Path | None, pictures: bool = False, **origin: Any
    ) -> Document:
        """The document from a folder of the disk cache or, failing that, from its parser."""
        if folder is None:
            document = read_bytes(data, name, **origin)
            document = read_pictures(document, data) if pictures else document
            return redact_document(document, self.secrets)
        path = _locate(folder, data, origin.get("suffix") or PurePath(name).suffix, pictures)
        with suppress(OSError, ValueError, LookupError, TypeError):
            document = _decode(path.read_bytes())
            path.touch()
            return redact_document(document, self.secrets)
        document = self._parse(data, name, None, pictures, **origin)
        with suppress(OSError):  # A full disk should not keep a file from being read.
            self._save(path, _encode(document))
        return document

    def _save(self, path: Path, encoded: bytes) -> None:
        assert self.home is not None
        if not (self._written and path.parent.exists()):
            make_private_folder(prepare_home(self.home) / PARSED)
            make_private_folder(path.parent)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as draft:
            draft.write(encoded)
        Path(draft.name).replace(path)
        if not self._written or self._written > MAX_CACHE_BYTES // 20:
            self._written = 0
            _prune(self.home / PARSED)
        self._written += len(encoded)


def redact_document(document: Document, secrets: Sequence[str]) -> Document:
    if not secrets:
        return document
    pages = tuple(_redact_page(page, secrets) for page in document.pages)
    return replace(redact_all(replace(document, pages=()), secrets), pages=pages)


def _redact_page(page: Page, secrets: Sequence[str]) -> Page:
    """Redact a page, and move its table's row offsets to match."""
    text = redact(page.text, secrets)
    if text == page.text:
        return page
    if not page.outline:
        return replace(page, text=text)
    rows = (page.text[start:end] for start, end in pairwise([0, *page.outline.row_starts]))
    starts = list(accumulate(len(redact(row, secrets)) for row in rows))
    outline = replace(redact_all(page.outline, secrets), row_starts=starts)
    return replace(page, text=text, outline=outline)


def holds_any(file: Path, texts: Sequence[str]) -> bool:
    """Whether a file of the disk cache has one of the texts."""
    encoded = file.read_bytes()
    return any(json.dumps(text)[1:-1].encode() in encoded for text in texts)


def _locate(folder: Path, data: bytes, suffix: str, pictures: bool = False) -> Path:
    digest = hashlib.sha256(os.fsencode(f"{_get_version(suffix)} {suffix.lower()} {pictures} "))
    digest.update(data)
    return folder / f"{digest.hexdigest()}{_SUFFIX}"


def is_quick(path: Path) -> bool:
    """Whether a file is small plain text, which is read as fast as a cached copy would be."""
    try:
        return path.suffix.lower() in _PLAIN_TEXT and path.stat().st_size < _SMALL_BYTES
    except OSError:
        return True  # Reading it will fail at once, with a clear error.


def read_stamp(path: str | Path) -> str:
    """A text that differs whenever the file, or the way that it would be read, has changed."""
    return f"{stamps.read_stamp(path, logs=False).text} {_get_version(str(path))}"


def _get_version(name: str) -> str:
    return _hash_readers() + ("+ocr" if name.lower().endswith(FORMATS) and has_ocr() else "")


@cache
def _hash_readers() -> str:
    """A digest of the readers' code, so that changing a reader invalidates the cache."""
    folders = Path(documents.__file__).parent, Path(__file__).parent
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]


def _prune(folder: Path) -> None:
    """Delete the least recently used files, down to the limit."""
    budget = MAX_CACHE_BYTES
    files = ((file.stat(), file) for file in folder.rglob(FILES))
    for status, file in sorted(files, key=lambda each: -each[0].st_mtime):
        if (budget := budget - status.st_size) < 0:
            file.unlink()


def _encode(document: Document) -> bytes:
    def to_json(value: Any) -> Any:
        return list(value) if isinstance(value, array | range) else vars(value)

    return json.dumps(document, default=to_json).encode()


def _decode(encoded: bytes) -> Document:
    fields = json.loads(encoded)
    for page in fields["pages"]:
        page["pictures"] = tuple(UnreadPicture(**each) for each in page["pictures"])
        if outline := page["outline"]:
            page["outline"] = Outline(**outline | {"row_starts": array("q", outline["row_starts"])})
    pages = tuple(Page(**page) for page in fields["pages"])
    return Document(**fields | {"pages": pages, "authors": tuple(fields["authors"])})
