"""The reader of CSL-JSON, which Zotero and Pandoc write."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from research_assistant.library.bibliography import Problem, Record
from research_assistant.library.exports.fields import make_record
from research_assistant.library.exports.names import parse_name, reorder_name

_FIELDS = {
    "title": "title",
    "venue": "container-title",
    "doi": "DOI",
    "abstract": "abstract",
    "keywords": "keyword",
    "kind": "type",
    "volume": "volume",
    "issue": "issue",
    "pages": "page",
    "publisher": "publisher",
    "pmid": "PMID",
    "url": "URL",
}
_START = re.compile(r'\s*(?:\{\s*"items"\s*:\s*(?=\[))?\[?\s*(?=\{)')
_OWN_KEY = re.compile(
    r'"(?:container-title|date-parts|family|DOI|citation-key)"\s*:'
    r'|"type"\s*:\s*"(?:article-journal|paper-conference)"'
)
_GAP = re.compile(r"[\s,]*")


def is_csl(head: str) -> bool:
    return bool(_START.match(head) and _OWN_KEY.search(head) and '"title"' in head)


def read_csl(text: str) -> Iterator[Record | Problem]:
    """An item at a time, so that a file that is cut off gives those before the cut."""
    start = _START.match(text)
    at, line, counted, decoder = start.end() if start else 0, 1, 0, json.JSONDecoder(strict=False)
    while at < len(text) and text[at] != "]":
        line, counted = line + text.count("\n", counted, at), at
        try:
            item, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            cause = "Skipped the rest of the file, as its JSON is broken or cut off here."
            yield Problem(f"line {line}", cause, skipped=True)
            return
        yield _read_item(item if isinstance(item, dict) else {}, f"line {line}")
        at = gap.end() if (gap := _GAP.match(text, at)) else at
    if at == len(text) and start and "[" in start[0]:
        yield Problem(f"line {line}", "The file is cut off after this record.")


def _read_item(item: Mapping[str, Any], place: str) -> Record:
    values = {name: _to_text(item.get(key)) for name, key in _FIELDS.items()}
    values["year"] = str(item.get("issued") or "")
    values["key"] = _to_text(item.get("citation-key") or item.get("id"))
    people = item.get("author") or []
    names = map(_read_name, people if isinstance(people, list) else [people])
    return make_record(values, filter(None, names), place)


def _read_name(person: Any) -> str:
    if not isinstance(person, dict):
        return parse_name(_to_text(person))
    parts = ("dropping-particle", "non-dropping-particle", "family")
    family = " ".join(filter(None, (_to_text(person.get(part)) for part in parts)))
    name = ", ".join(filter(None, [family, *map(_to_text, map(person.get, ("given", "suffix")))]))
    return reorder_name(name) or _to_text(person.get("literal") or person.get("name"))


def _to_text(value: Any) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value or "")
