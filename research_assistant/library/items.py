"""The records of an export as items of the library, each with a name and a text of its own.

An item is what is searched, cited and extracted from. Most are files, and are named by their path.
A record is named after its file too, as in `exports/scopus.csv#kim2021-qfxe`.
"""

import base64
import hashlib
import re
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from research_assistant.documents import Document, Page, can_read
from research_assistant.documents.identity import fold_text
from research_assistant.errors import DocumentError
from research_assistant.library.bibliography import Record
from research_assistant.library.cache import read_stamp
from research_assistant.library.exports.reader import (
    BIBLIOGRAPHIES,
    MAY_BE_EXPORTS,
    is_export,
    read_export,
)
from research_assistant.library.identity import get_first_surname
from research_assistant.results import split_item_name

_NO_ABSTRACT = "The record has no abstract."
_ABSTRACT_ONLY = "Only the abstract was read, not the full text."
_TITLE_ONLY = "Only the title and citation were read: the record has no abstract."
_SUFFIXES = tuple(filter(None, MAY_BE_EXPORTS))
_lock = threading.Lock()


@dataclass(frozen=True)
class Export:
    """The records of one file. A file that is no export has none."""

    records: Mapping[str, Record] = field(default_factory=dict)
    """By the label that follows `#` in their names."""
    problem: str = ""
    """What could not be read."""


def is_readable(name: str) -> bool:
    """Whether a file's format has a reader, of its text or of its records."""
    return can_read(name) or name.lower().removesuffix(".gz").endswith(BIBLIOGRAPHIES)


def may_be_export(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and is_readable(name)


def load_export(path: Path) -> Export:
    """Read a file's records, or give those that were read while it was as it is now."""
    if not (may_be_export(path.name) and _is_export(path, stamp := read_stamp(path))):
        return Export()
    with _lock:
        return _read_version(path, stamp)


def read_record(path: Path, name: str) -> Document:
    """Read the text of the record with that name, whose file is at `path`."""
    file, label = split_item_name(name)
    if not (record := load_export(path).records.get(label)):
        raise DocumentError(f"There is no `{name}` now: `{file}` has no such record.")
    return make_document(record)


def make_document(record: Record) -> Document:
    about = record.identity
    details = {
        "Keywords": "; ".join(record.keywords),
        "Authors": "; ".join(about.authors),
        "Published in": about.venue,
        "Year": about.year,
        "DOI": about.doi,
        "Type": record.kind,
    }
    lines = "\n".join(f"{name}: {value}" for name, value in details.items() if value)
    parts = [about.title and f"# {about.title}", record.abstract or _NO_ABSTRACT, lines]
    page = Page(None, "\n\n".join(filter(None, parts)))
    note = _ABSTRACT_ONLY if record.abstract else _TITLE_ONLY
    return Document(pages=(page,), note=note, **vars(about))


@lru_cache(maxsize=4096)
def _is_export(path: Path, stamp: str) -> bool:
    return is_export(path)


@lru_cache(maxsize=32)
def _read_version(path: Path, stamp: str) -> Export:
    try:
        bibliography = read_export(path)
    except (DocumentError, ValueError, LookupError, OSError) as error:
        return Export(problem=f"Not read as a bibliography: {error}")
    records, used = {}, Counter[str]()
    for record in bibliography.records:
        used[label := _make_label(record)] += 1
        records[label if used[label] == 1 else f"{label}-{used[label]}"] = record
    return Export(records, bibliography.problem)


def _make_label(record: Record) -> str:
    """A label that outlasts a new export, in any order. Stored rows have it: never change it."""
    about = record.identity
    clue = about.doi.lower() or record.pmid or fold_text(about.title + about.venue) or record.key
    digest = base64.b32encode(hashlib.sha256(clue.encode(errors="replace")).digest())
    letters = re.sub(r"[\d=]", "", digest.decode().lower())
    return f"{get_first_surname(about)[:20] or 'record'}{about.year or ''}-{letters[:4]}"
