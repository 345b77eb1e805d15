"""The readers of .bib and .ris files, such as Zotero, JabRef, Mendeley and EndNote export."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from research_assistant.documents import read_text
from research_assistant.library.identity import Identity
from research_assistant.results import ET_AL

# It logs each broken entry, which we report ourselves.
for _name in ("bibtexparser", "pylatexenc"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Record:
    """One entry of a bibliography."""

    identity: Identity
    key: str = ""
    """The citation key, after which many people name the PDF."""
    files: tuple[str, ...] = ()
    """The paths of its attachments, with forward slashes."""


@dataclass(frozen=True)
class Bibliography:
    """The entries of one file."""

    records: tuple[Record, ...] = ()
    problem: str = ""
    """What could not be read."""


def read_bibliography(path: Path) -> Bibliography:
    text = read_text(path)
    return _read_ris(text) if path.suffix.lower() == ".ris" else _read_bibtex(text)


def _read_bibtex(text: str) -> Bibliography:
    import bibtexparser

    parsed = bibtexparser.parse_string(text)
    entries = [(e.key, {f.key.lower(): str(f.value) for f in e.fields}) for e in parsed.entries]
    lines = []
    for block in parsed.failed_blocks:
        # Merged exports repeat keys and fields, though each entry is sound.
        if isinstance(entry := block.ignore_error_block, bibtexparser.model.Entry):
            fields = {field.key.lower(): _unwrapped(str(field.value)) for field in entry.fields}
            entries.append((entry.key, fields))
        else:
            lines.append(str((block.start_line or 0) + 1))
    records = (_bibtex_record(key, fields) for key, fields in entries)
    problem = f"Skipped the broken entries at line {', '.join(lines[:10])}." if lines else ""
    return Bibliography(tuple(records), problem)


def _bibtex_record(key: str, fields: Mapping[str, str]) -> Record:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    def first(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    people = split_multiple_persons_names(first("author"))
    identity = Identity(
        title=_from_latex(first("title")),
        authors=tuple(filter(None, map(_bibtex_name, people))),
        year=_year(first("year", "date")),
        venue=_from_latex(first("journal", "journaltitle", "booktitle")),
        doi=_doi(first("doi").replace("\\", "")) or _doi_link(first("url")),
    )
    return Record(identity, key, tuple(_attachments(first("file", "pdf", "local-url"))))


def _unwrapped(value: str) -> str:
    """A value less its braces or quotes, which the parser leaves on an entry that it set aside."""
    return value[1:-1] if value[:1] + value[-1:] in ("{}", '""') else value


def _bibtex_name(name: str) -> str:
    if re.fullmatch(r"\{[^{}]*\}", name):
        return _from_latex(name)
    return ET_AL if name == "others" else _given_first(_from_latex(name))


def _attachments(field: str) -> Iterator[str]:
    """The paths in "label:path:type;label:path:type", where label and type may be left out."""
    for attachment in re.split(r"(?<!\\);", field):
        parts = re.split(r"(?<!\\)(?<!\b[A-Za-z]):(?!//)", attachment)
        path = parts[0] if len(parts) == 1 else ":".join(parts[1:-1]) or parts[-1]
        if "{" in path:  # Mendeley writes paths as LaTeX.
            path = _from_latex(path.replace("$\\backslash$", ""))
        if path := re.sub(r"\\([:;_&%])", r"\1", path).strip():
            yield _path(path)


def _read_ris(text: str) -> Bibliography:
    import rispy

    lists = [*rispy.LIST_TYPE_TAGS, "L1", "L2"]
    entries = rispy.loads(f"{text.lstrip()}\n", list_tags=lists, skip_unknown_tags=True)
    missed = len(re.findall(r"(?m)^\s*TY +-", text)) - len(entries)
    problem = f"Skipped {missed} of its entries, which are broken." if missed > 0 else ""
    return Bibliography(tuple(map(_ris_record, entries)), problem)


def _ris_record(entry: Mapping[str, Any]) -> Record:
    def first(*names: str) -> Any:
        return next(filter(None, map(entry.get, names)), "")

    venues = ("journal_name", "secondary_title", "alternate_title3", "alternate_title1")
    identity = Identity(
        title=first("title", "primary_title"),
        authors=tuple(filter(None, map(_given_first, first("authors", "first_authors")))),
        year=_year(first("year", "publication_year", "date")),
        venue=first(*venues),
        doi=_doi(first("doi")) or _doi_link(" ".join(first("urls"))),
    )
    files = [*first("file_attachments1"), *first("file_attachments2")]
    return Record(identity, first("id"), tuple(map(_path, files)))


def _given_first(name: str) -> str:
    """A name as "Given Family", unless that would hide where a double family name starts."""
    family, _, given = (part.strip() for part in name.partition(","))
    if re.fullmatch(r"[\u3400-\u9fff]+", family + given):
        return family + given
    plain = "," not in given and sum(word[:1].isupper() for word in family.split()) <= 1
    return f"{given} {family}".strip() if plain or not given else name.strip()


def _path(written: str) -> str:
    if found := re.match(r"(?:file|internal-pdf)://", written):
        written = unquote(written[found.end() :])
    return re.sub(r"[\\/]+", "/", written)


def _from_latex(text: str) -> str:
    if re.search(r"[\\$~]|--", text):
        text = _latex_reader().latex_to_text(re.sub(r"(?<!\\)[%&]", r"\\\g<0>", text))
    return " ".join(unicodedata.normalize("NFC", re.sub("[{}]", "", text)).split())


@cache
def _latex_reader() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


def _year(date: str) -> int | None:
    return int(found[0]) if (found := re.search(r"(?<!\d)[12]\d{3}", date)) else None


def _doi(text: str) -> str:
    return found[0] if (found := re.search(r"10\.\d{4,9}/[^\s{}]+", text)) else ""


def _doi_link(url: str) -> str:
    return _doi(unquote(url)) if "doi.org/" in url else ""


def is_bibliography(name: str) -> bool:
    return name.lower().endswith((".bib", ".ris"))
