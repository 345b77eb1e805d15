"""The readers of .bib and .ris files, such as Zotero, JabRef, Mendeley and EndNote export."""

import html
import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from research_assistant.documents import read_text
from research_assistant.documents.notation.marks import mark_shift, remove_edges
from research_assistant.errors import DocumentError
from research_assistant.library.identity import Identity
from research_assistant.results import ET_AL

# The parser logs each broken entry, which we report ourselves.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())

_CITED = ("title", "author", "year", "date", "journal", "journaltitle", "booktitle")
_NAME_PART = re.compile(
    r'(?:^|,)[\s"]*([\w-]+)\s*=\s*((?:\{(?:[^{}]|\{[^{}]*\})*\}|\\.|[^,"{\\])*)'
)
_ENTITY = re.compile(r"&(?:amp;)?#?\w+;")
_RAISED = re.compile(r"<sup>(.*?)</sup>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:[ibu]|em|strong|su[bp]|inf|sc|scp|italic|bold|tt|span|(?:mml|jats):[\w-]+)"
    r"""(?:\s+[\w:-]+=["'”][^<>]*)?/?>""",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Record:
    """One entry of a bibliography."""

    identity: Identity
    key: str = ""
    """The citation key, after which many people name the PDF."""
    files: tuple[str, ...] = ()
    """The paths of its attachments, with forward slashes."""
    id: str = ""
    """The value of its file's own `id` column."""
    abstract: str = ""
    keywords: tuple[str, ...] = ()
    kind: str = ""
    """The type of publication as its file gives it, such as "JOUR" or "Conference Abstract"."""
    volume: str = ""
    issue: str = ""
    pages: str = ""
    pmid: str = ""
    url: str = ""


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
    from bibtexparser.model import Entry, ParsingFailedBlock, String

    strings: dict[str, str] = {}
    entries, lines, undefined = [], [], list[str]()
    # The parser's own steps neither join strings nor reach the entries that it rejects.
    for block in bibtexparser.parse_string(text, parse_stack=[]).blocks:
        # Merged exports repeat keys and fields, though each entry is sound.
        sound = block.ignore_error_block if isinstance(block, ParsingFailedBlock) else block
        if isinstance(sound, String):
            strings[sound.key.lower()] = _join_strings(sound.value, strings, [])
        elif isinstance(sound, Entry):
            fields = {
                name: _join_strings(field.value, strings, undefined if name in _CITED else [])
                for field in sound.fields
                if (name := field.key.lower())
            }
            entries.append((sound.key, fields))
        elif isinstance(block, ParsingFailedBlock):
            lines.append(str((block.start_line or 0) + 1))
    records = [(_read_bibtex_entry(key, fields), _list_parents(fields)) for key, fields in entries]
    by_key = {record.key.lower(): (record.identity, parents) for record, parents in records}
    undefined += [key for _, parents in records for key in parents if key.lower() not in by_key]
    problems = [f"Skipped the broken entries at line {', '.join(lines[:10])}."] if lines else []
    if names := ", ".join(list(dict.fromkeys(undefined))[:10]):
        problems.append(f"It uses strings or entries that it does not define: {names}.")
    whole = (replace(r, identity=_inherit(r.identity, parents, by_key)) for r, parents in records)
    return Bibliography(tuple(whole), " ".join(problems))


def _join_strings(value: str, strings: Mapping[str, str], undefined: list[str]) -> str:
    """The text of a value such as `name # " B"`. Names with no `@string` join `undefined`."""
    parts, start, depth, is_quoted = [], 0, 0, False
    for mark in re.finditer(r'(?<!\\)[{}"#]', value):
        depth += (mark[0] == "{") - (mark[0] == "}")
        is_quoted ^= mark[0] == '"' and not depth
        if mark[0] == "#" and not depth and not is_quoted:
            parts.append(value[start : mark.start()].strip())
            start = mark.end()
    text = ""
    for part in [*parts, value[start:].strip()]:
        if part[:1] + part[-1:] in ("{}", '""'):
            text += part[1:-1]
            continue
        if part[:1].isalpha() and part.lower() not in strings:
            undefined.append(part)
        text += strings.get(part.lower(), part)
    return text


def _list_parents(fields: Mapping[str, str]) -> list[str]:
    """The keys of the entries from which one takes its missing fields."""
    return re.findall(r"[^\s,]+", f"{fields.get('xdata', '')},{fields.get('crossref', '')}")


def _inherit(
    own: Identity, parents: Sequence[str], entries: Mapping[str, tuple[Identity, list[str]]]
) -> Identity:
    """Fill an entry's gaps from the book or proceedings that it is in. Their DOI is not its own."""
    keys = [key.lower() for key in parents]
    for key in keys:
        if key in entries:
            parent, further = entries[key]
            own = own.fill_from(replace(parent, venue=parent.venue or parent.title, doi=""))
            keys += [each.lower() for each in further if each.lower() not in keys]
    return own


def _read_bibtex_entry(key: str, fields: Mapping[str, str]) -> Record:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    def get_first(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    people = split_multiple_persons_names(get_first("author"))
    identity = Identity(
        title=_strip_html(_convert_latex(get_first("title"))),
        authors=tuple(filter(None, map(_parse_bibtex_name, people))),
        year=_find_year(get_first("year", "date")),
        venue=_strip_html(_convert_latex(get_first("journal", "journaltitle", "booktitle"))),
        doi=_find_doi(get_first("doi").replace("\\", "")) or _find_doi_in_url(get_first("url")),
    )
    return Record(identity, key, tuple(_parse_attachments(get_first("file", "pdf", "local-url"))))


def _parse_bibtex_name(name: str) -> str:
    if re.fullmatch(r"\{(?:[^{}]|\{[^{}]*\})*\}", name):
        return _convert_latex(name)
    parts = {part.lower(): _convert_latex(value) for part, value in _NAME_PART.findall(name)}
    if parts.keys() & {"family", "given"}:
        family = f"{parts.get('prefix', '')} {parts.get('family', '')}".strip()
        written = ", ".join(filter(None, [family, parts.get("suffix"), parts.get("given")]))
        return _reorder_name(written) if "given" in parts else written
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
    people = map(_strip_html, get_first("authors", "first_authors"))
    identity = Identity(
        title=_strip_html(get_first("title", "primary_title")),
        authors=tuple(filter(None, map(_reorder_name, people))),
        year=_find_year(get_first("year", "publication_year", "date")),
        venue=_strip_html(get_first(*venues)),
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
    from research_assistant.documents.notation.tex import convert_tex

    plain = re.sub("[{}]", "", text)
    if re.search(r"[\\$~]|--", text):
        with suppress(DocumentError):
            plain = convert_tex(re.sub(r"(?<!\\)[%&]", r"\\\g<0>", text))
    return " ".join(unicodedata.normalize("NFC", plain).split())


def _strip_html(text: str) -> str:
    """A field without the tags and entities that publishers leave in it. `p < 0.05` is no tag."""
    text = _ENTITY.sub(lambda found: html.unescape(html.unescape(found[0])), text)
    text = _RAISED.sub(lambda found: mark_shift(_TAG.sub("", found[1]), "^"), text)
    return " ".join(remove_edges(_TAG.sub("", text)).split())


def _find_year(date: str) -> int | None:
    return int(found[0]) if (found := re.search(r"(?<!\d)[12]\d{3}", date)) else None


def _find_doi(text: str) -> str:
    return found[0] if (found := re.search(r"10\.\d{4,9}/[^\s{}]+", text)) else ""


def _find_doi_in_url(url: str) -> str:
    return _find_doi(unquote(url)) if "doi.org/" in url else ""


def is_bibliography(name: str) -> bool:
    return name.lower().endswith((".bib", ".ris"))
