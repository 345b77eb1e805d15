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

# These libraries log each broken entry, which we report ourselves.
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
            fields = {field.key.lower(): _unwrap(str(field.value)) for field in entry.fields}
            entries.append((entry.key, fields))
        else:
            lines.append(str((block.start_line or 0) + 1))
    records = (_read_bibtex_entry(key, fields) for key, fields in entries)
    problem = f"Skipped the broken entries at line {', '.join(lines[:10])}." if lines else ""
    return Bibliography(tuple(records), problem)


def _read_bibtex_entry(key: str, fields: Mapping[str, str]) -> Record:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    def get_first(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    people = split_multiple_persons_names(get_first("author"))
    identity = Identity(
        title=_convert_latex(get_first("title")),
        authors=tuple(filter(None, map(_parse_bibtex_name, people))),
        year=_find_year(get_first("year", "date")),
        venue=_convert_latex(get_first("journal", "journaltitle", "booktitle")),
        doi=_find_doi(get_first("doi").replace("\\", "")) or _find_doi_in_url(get_first("url")),
    )
    return Record(identity, key, tuple(_parse_attachments(get_first("file", "pdf", "local-url"))))


def _unwrap(value: str) -> str:
    """Strip a value's braces or quotes, which the parser leaves on an entry that it rejected."""
    return value[1:-1] if value[:1] + value[-1:] in ("{}", '""') else value


def _parse_bibtex_name(name: str) -> str:
    if re.fullmatch(r"\{[^{}]*\}", name):
        return _convert_latex(name)
    return ET_AL if name == "others" else _reorder_name(_convert_latex(name))


def _parse_attachments(field: str) -> Iterator[str]:
    """The paths in "label:path:type;label:path:type", where label and type may be left out."""
    for attachment in re.split(r"(?<!\\);", field):
        parts = re.split(r"(?<!\\)(?<!\b[A-Za-z]):(?!//)", attachment)
        path = parts[0] if len(parts) == 1 else ":".join(parts[1:-1]) or parts[-1]
        if "{" in path:  # Mendeley writes paths as LaTeX.
            path = _convert_latex(path.replace("$\\backslash$", ""))
        if path := re.sub(r"\\([:;_&%])", r"\1", path).strip():
            yield _normalise_path(path)


def _read_ris(text: str) -> Bibliography:
    import rispy

    lists = [*rispy.LIST_TYPE_TAGS, "L1", "L2"]
    entries = rispy.loads(f"{text.lstrip()}\n", list_tags=lists, skip_unknown_tags=True)
    missed = len(re.findall(r"(?m)^\s*TY +-", text)) - len(entries)
    problem = f"Skipped {missed} of its entries, which are broken." if missed > 0 else ""
    return Bibliography(tuple(map(_read_ris_entry, entries)), problem)


def _read_ris_entry(entry: Mapping[str, Any]) -> Record:
    def get_first(*names: str) -> Any:
        return next(filter(None, map(entry.get, names)), "")

    venues = ("journal_name", "secondary_title", "alternate_title3", "alternate_title1")
    identity = Identity(
        title=get_first("title", "primary_title"),
        authors=tuple(filter(None, map(_reorder_name, get_first("authors", "first_authors")))),
        year=_find_year(get_first("year", "publication_year", "date")),
        venue=get_first(*venues),
        doi=_find_doi(get_first("doi")) or _find_doi_in_url(" ".join(get_first("urls"))),
    )
    files = [*get_first("file_attachments1"), *get_first("file_attachments2")]
    return Record(identity, get_first("id"), tuple(map(_normalise_path, files)))


def _reorder_name(name: str) -> str:
    """A name as "Given Family", unless that would hide where a double family name starts."""
    family, _, given = (part.strip() for part in name.partition(","))
    if re.fullmatch(r"[\u3400-\u9fff]+", family + given):
        return family + given
    plain = "," not in given and sum(word[:1].isupper() for word in family.split()) <= 1
    return f"{given} {family}".strip() if plain or not given else name.strip()


def _normalise_path(written: str) -> str:
    if found := re.match(r"(?:file|internal-pdf)://", written):
        written = unquote(written[found.end() :])
    return re.sub(r"[\\/]+", "/", written)


def _convert_latex(text: str) -> str:
    if re.search(r"[\\$~]|--", text):
        text = _load_latex_reader().latex_to_text(re.sub(r"(?<!\\)[%&]", r"\\\g<0>", text))
    return " ".join(unicodedata.normalize("NFC", re.sub("[{}]", "", text)).split())


@cache
def _load_latex_reader() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


def _find_year(date: str) -> int | None:
    return int(found[0]) if (found := re.search(r"(?<!\d)[12]\d{3}", date)) else None


def _find_doi(text: str) -> str:
    return found[0] if (found := re.search(r"10\.\d{4,9}/[^\s{}]+", text)) else ""


def _find_doi_in_url(url: str) -> str:
    return _find_doi(unquote(url)) if "doi.org/" in url else ""


def is_bibliography(name: str) -> bool:
    return name.lower().endswith((".bib", ".ris"))
