"""The reader of BibTeX files, such as Zotero, JabRef, Mendeley and the databases export."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from research_assistant.errors import DocumentError
from research_assistant.library.bibliography import Problem, Record
from research_assistant.library.exports.fields import make_record, normalise_path
from research_assistant.library.exports.names import reorder_name
from research_assistant.library.identity import Identity
from research_assistant.results import ET_AL

# The parser logs each broken entry, which we report ourselves.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())

ENTRY = re.compile(r"(?m)^[ \t]*@(?:\w+\s*[{(][^,\n]*,\s*[\w-]+\s*=|(?i:string)\s*[{(])")
ESCAPES = {
    **{sign: f"\\{sign}" for sign in "%&$#_"},
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}
"""How LaTeX writes the signs that it would otherwise act on."""
_PART_CHARS = 200_000
_SIGNS = {written: sign for sign, written in ESCAPES.items()}
_ESCAPED = re.compile("|".join(map(re.escape, _SIGNS)) + r"|\{|\}")
_CITED = ("title", "author", "year", "date", "journal", "journaltitle", "booktitle")
_NAME_PART = re.compile(
    r'(?:^|,)[\s"]*([\w-]+)\s*=\s*((?:\{(?:[^{}]|\{[^{}]*\})*\}|\\.|[^,"{\\])*)'
)


def read_bibtex(text: str) -> Iterator[Record | Problem]:
    from bibtexparser.model import Entry, ParsingFailedBlock, String

    strings: dict[str, str] = {}
    records, undefined = [], list[str]()
    for place, block in _parse_blocks(text):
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
            record = _read_entry(sound.key, sound.entry_type, fields, place)
            records.append((record, _list_parents(fields)))
        elif isinstance(block, ParsingFailedBlock):
            yield Problem(place, "Skipped an entry that is broken or cut off.", skipped=True)
    by_key = {record.key.lower(): (record.identity, parents) for record, parents in records}
    for record, parents in records:
        undefined += [key for key in parents if key.lower() not in by_key]
        if record.kind != "xdata":
            whole = _inherit(record.identity, parents, by_key)
            yield replace(record, identity=whole) if parents else record
    if names := ", ".join(list(dict.fromkeys(undefined))[:10]):
        yield Problem("", f"It uses strings or entries that it does not define: {names}.")


def _parse_blocks(text: str) -> Iterator[tuple[str, Any]]:
    """Each block and its place. A part at a time, as the parser keeps three copies of its text."""
    import bibtexparser

    start, line = 0, 1
    while start < len(text):
        end = found.start() if (found := ENTRY.search(text, start + _PART_CHARS)) else len(text)
        # The parser's own steps neither join strings nor reach the entries that it rejects.
        for block in bibtexparser.parse_string(text[start:end], parse_stack=[]).blocks:
            yield f"line {line + (block.start_line or 0)}", block
        start, line = end, line + text.count("\n", start, end)


def _join_strings(value: str, strings: Mapping[str, str], undefined: list[str]) -> str:
    """The text of a value such as `name # " B"`. Names with no `@string` join `undefined`."""
    parts, start, depth, is_quoted = [], 0, 0, False
    for mark in re.finditer(r'(?<!\\)[{}"#]', value) if "#" in value else ():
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


def _read_entry(key: str, kind: str, fields: Mapping[str, str], place: str) -> Record:
    from bibtexparser.middlewares.names import split_multiple_persons_names

    def get_first(*names: str) -> str:
        return next(filter(None, map(fields.get, names)), "")

    is_pubmed = get_first("eprinttype").lower() == "pubmed"
    values = {
        "title": _convert_latex(get_first("title")),
        "year": get_first("year", "date"),
        "venue": _convert_latex(get_first("journal", "journaltitle", "booktitle")),
        "doi": get_first("doi").replace("\\", ""),
        # Databases write an abstract as plain text, in which "$5" and "~5" mean what they say.
        "abstract": _convert_latex(get_first("abstract"), marks=r"\\"),
        "keywords": _convert_latex(get_first("keywords", "author_keywords")),
        "kind": "; ".join(filter(None, [kind.lower(), _convert_latex(get_first("type"))])),
        "volume": _unescape(get_first("volume")),
        "issue": _unescape(get_first("number", "issue")),
        "pages": _unescape(get_first("pages", "article-number", "eid")),
        "publisher": _convert_latex(get_first("publisher", "school", "institution")),
        "pmid": get_first("pmid", "eprint" if is_pubmed else "pubmed_id"),
        "url": get_first("url"),
        "id": _unescape(get_first("recordid")),
        "key": key,
    }
    people = map(_parse_bibtex_name, split_multiple_persons_names(get_first("author")))
    files = _parse_attachments(get_first("file", "pdf", "local-url"))
    return make_record(values, filter(None, people), place, files)


def _parse_bibtex_name(name: str) -> str:
    if re.fullmatch(r"\{(?:[^{}]|\{[^{}]*\})*\}", name):
        return _convert_latex(name)
    parts = {part.lower(): _convert_latex(value) for part, value in _NAME_PART.findall(name)}
    if parts.keys() & {"family", "given"}:
        family = f"{parts.get('prefix', '')} {parts.get('family', '')}".strip()
        written = ", ".join(filter(None, [family, parts.get("suffix"), parts.get("given")]))
        return reorder_name(written) if "given" in parts else written
    return ET_AL if name == "others" else reorder_name(_convert_latex(name))


def _parse_attachments(field: str) -> Iterator[str]:
    """The paths in "label:path:type;label:path:type", where label and type may be left out."""
    for attachment in re.split(r"(?<!\\);", field):
        parts = re.split(r"(?<!\\)(?<!\b[A-Za-z]):(?!//)", attachment)
        path = parts[0] if len(parts) == 1 else ":".join(parts[1:-1]) or parts[-1]
        if "{" in path:  # Mendeley writes paths as LaTeX.
            path = _convert_latex(path.replace("$\\backslash$", ""))
        if path := re.sub(r"\\([:;_&%])", r"\1", path).strip():
            yield normalise_path(path)


def _convert_latex(text: str, marks: str = r"\\|\$|~|--") -> str:
    """LaTeX as text. The full conversion is slow, so it is only for a text with such `marks`."""
    from research_assistant.documents.notation.tex import convert_tex

    plain = _unescape(text)
    if re.search(marks, text) and re.search(marks, _ESCAPED.sub(" ", text)):
        with suppress(DocumentError):
            plain = convert_tex(re.sub(r"(?<!\\)[%&]", r"\\\g<0>", text))
    return " ".join(unicodedata.normalize("NFC", plain).split())


def _unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: _SIGNS.get(found[0], ""), text)
