"""Writing records as RIS, BibTeX or a table, so that they read back the same."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.library.bibliography import Record, find_types
from research_assistant.library.exports.bibtex import ESCAPES
from research_assistant.library.exports.names import ORGANISATION, invert_name, parse_names
from research_assistant.library.exports.tagged import ID_LABEL
from research_assistant.results import ET_AL, RETRACTED
from research_assistant.studies.export import UNWRITABLE, save_rows
from research_assistant.studies.writing import check_format, write_atomically

Notes = Mapping[str, Mapping[str, Any]]
"""Further fields by a record's id, such as `{"r1": {"decision": "include"}}`."""

_SUFFIXES = (".ris", ".bib", ".csv", ".xlsx")
_LATEX = str.maketrans(ESCAPES)


def save_records(
    records: Sequence[Record],
    path: str | os.PathLike[str],
    inputs: Iterable[Path] = (),
    notes: Notes | None = None,
) -> Path:
    """Write the format that the suffix names. `notes` are columns, or else notes of the entry."""
    target, notes = check_destination(path, inputs), notes or {}
    if (suffix := target.suffix.lower()) in (".csv", ".xlsx"):
        save_rows([{**to_row(each), **notes.get(each.id, {})} for each in records], target)
        return target
    write = _write_ris if suffix == ".ris" else _write_bibtex
    keys = _make_keys(records) if suffix == ".bib" else (each.key or each.id for each in records)
    entries = (
        write(record, key, _list_notes(notes.get(record.id, {})))
        for record, key in zip(records, keys, strict=True)
    )
    write_atomically(target, b"".join(entry.encode() for entry in entries))
    return target


def check_destination(path: str | os.PathLike[str], inputs: Iterable[Path]) -> Path:
    """The absolute path to save to, unless it has another format or is one of the exports."""
    target = check_format(path, "records", _SUFFIXES)
    if target.exists() and any(each.exists() and target.samefile(each) for each in inputs):
        raise SettingsError(
            f"`{path}` is one of the exports, which are never overwritten. Save under another name."
        )
    return target


def to_row(record: Record) -> dict[str, Any]:
    """A record as a table's row. What it lacks is empty, and an unknown year is None."""
    paper = record.identity
    authors = "; ".join(paper.authors)
    if len(paper.authors) == 1 and len(parse_names(authors)) > 1:
        authors += ";"
    return {
        "id": record.id,
        "title": paper.title,
        "authors": authors,
        "year": paper.year,
        "venue": paper.venue,
        "doi": paper.doi,
        "abstract": record.abstract,
        "volume": record.volume,
        "issue": record.issue,
        "pages": record.pages,
        "pmid": record.pmid,
        "type": record.kind,
        "keywords": "; ".join(record.keywords),
        "url": record.url,
        "key": record.key,
    }


def _write_ris(record: Record, key: str, notes: Sequence[str]) -> str:
    paper, kind = record.identity, find_types(record)[0]
    first, _, last = (
        record.pages.partition("-") if record.pages.count("-") == 1 else (record.pages, "", "")
    )
    fields = [
        ("TY", kind),
        ("ID", key),
        ("TI", paper.title),
        *(("AU", name if name == ET_AL else invert_name(name)) for name in paper.authors),
        ("PY", str(paper.year or "")),
        ("T2", paper.venue),
        ("VL", record.volume),
        ("IS", record.issue),
        ("SP", record.pages if first == last else first),
        ("EP", last),
        ("DO", paper.doi),
        ("AN", record.pmid and f"PMID:{record.pmid}"),
        ("UR", record.url),
        ("M3", record.kind.removeprefix(kind).lstrip("; ")),
        ("AB", record.abstract),
        *(("KW", word) for word in record.keywords),
        *(("L1", file) for file in record.files),
        *(("N1", note) for note in notes),
        ("U5", record.id and ID_LABEL + record.id),
    ]
    lines = [f"{tag}  - {_to_line(value)}\r\n" for tag, value in fields if value]
    return "".join(lines) + "ER  - \r\n\r\n"


def _write_bibtex(record: Record, key: str, notes: Sequence[str]) -> str:
    paper, kind = record.identity, find_types(record)[1]
    fields = {
        # The inner braces stop a bibliography style from writing "BERT" in lower case.
        "title": paper.title and f"{{{_escape(paper.title)}}}",
        "author": " and ".join(map(_write_author, paper.authors)),
        "year": str(paper.year or ""),
        "booktitle" if kind.startswith("in") else "journal": _escape(paper.venue),
        "volume": _escape(record.volume),
        "number": _escape(record.issue),
        "pages": _escape(record.pages).replace("-", "--"),
        "doi": _quote(paper.doi),
        "pmid": record.pmid,
        "url": _quote(record.url),
        "abstract": _escape(record.abstract),
        "keywords": _escape("; ".join(record.keywords)),
        "file": ";".join(re.sub("[:;]", r"\\\g<0>", _quote(file)) for file in record.files),
        "note": RETRACTED if RETRACTED in notes else "",  # Styles print this, but not `annote`.
        "annote": _escape("; ".join(note for note in notes if note != RETRACTED)),
        "recordid": _escape(record.id),
    }
    body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{kind}{{{key},\n{body}}}\n\n"


def _make_keys(records: Sequence[Record]) -> Iterator[str]:
    """Each record's own key or else its id, made fit for BibTeX and unique."""
    wanted = [re.sub(r"""[\s,{}()"#%~\\=@]""", "-", each.key or each.id) for each in records]
    taken, counts = {key.lower() for key in wanted}, dict[str, int]()
    for key in wanted:
        number = counts[key.lower()] = counts.get(key.lower(), 0) + 1
        unique = key if number == 1 else f"{key}-{number}"
        while number > 1 and unique.lower() in taken:
            unique += "x"
        taken.add(unique.lower())
        yield unique


def _write_author(name: str) -> str:
    if name == ET_AL:
        return "others"
    is_whole = ORGANISATION.search(name) or re.search(r"\band\b|,.*,|=", name, re.IGNORECASE)
    return f"{{{_escape(name)}}}" if is_whole else _escape(invert_name(name))


def _list_notes(notes: Mapping[str, Any]) -> list[str]:
    said = {name: value for name, value in notes.items() if value not in (None, "")}
    warning = [RETRACTED] if said.pop("retracted", None) else []
    return [*warning, *(f"{name}: {value}" for name, value in said.items())]


def _escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _to_line(text).translate(_LATEX))


def _quote(address: str) -> str:
    """BibTeX takes an address as it is, so only what would end the field is changed."""
    return re.sub(r"[{}\\]", lambda found: f"%{ord(found[0]):X}", _to_line(address))


def _to_line(text: str) -> str:
    return " ".join(UNWRITABLE.sub(" ", text).split())
