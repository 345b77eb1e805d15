"""A look inside any file for questions: a quick one at its opening, or a full one at its tables."""

import html
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from research_assistant.documents import read_bytes, read_tables, read_text
from research_assistant.documents.decoding import decode
from research_assistant.documents.reader import load
from research_assistant.errors import ResearchAssistantError
from research_assistant.studies.questions.formats import read_json
from research_assistant.studies.questions.grid import Rows, is_saved_result
from research_assistant.studies.rows import is_saved_extraction, to_plain

_JSON = ("json", "jsonl", "ndjson")
_ZIPPED = ("xlsx", "xlsm", "ods", "docx", "odt")
TABLES = ("csv", "tsv", "xls", "xlsx", "xlsm", "ods", "parquet", *_JSON)
CODE = ("py", "ipynb", "r", "toml")
_PROSE = ("txt", "text", "md", "markdown", "yaml", "yml", "html", "htm", "docx", "odt", "pdf")
_KINDS = frozenset((*TABLES, *CODE, *_PROSE))

_OPENING_BYTES = {**dict.fromkeys((*TABLES, "html", "htm"), 16_000), **dict.fromkeys(CODE, 10**6)}
_PROSE_OPENING_BYTES = 2000
_TEXT_MEMBERS = re.compile(
    r"xl/(?:sharedStrings|worksheets/sheet\d)\.xml|(?:word/document|content)\.xml"
)
_LITERAL = re.compile(
    r""""((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|(-?\b\d[\d.]*|\b[Tt]rue|\b[Ff]alse)"""
)
_UNREADABLE = (ResearchAssistantError, OSError, ValueError, ImportError)


def find_kind(name: str) -> str:
    """A file's format, as a suffix. `q.csv.bak` is `csv`; one that is not looked into is empty."""
    suffixes = name.lower().rpartition("/")[2].rstrip("~").split(".")[1:]
    if suffixes[-1:] in (["bak"], ["old"], ["orig"], ["backup"]):
        suffixes.pop()
    kind = suffixes[-1] if suffixes else "txt"
    return kind if kind in _KINDS else ""


def read_opening(path: Path, kind: str) -> str | None:
    """The start of a file's text, found with no parser. None for a format that needs one."""
    size = _OPENING_BYTES.get(kind, _PROSE_OPENING_BYTES)
    if kind in ("pdf", "xls"):
        return None
    try:
        if kind in _ZIPPED:
            with zipfile.ZipFile(path) as archive:
                members = filter(_TEXT_MEMBERS.fullmatch, archive.namelist())
                xml = b"".join(archive.open(member).read(32_000) for member in members)
            return html.unescape(re.sub(r"(?:<[^<>]*>)+", "\t", xml.decode(errors="replace")))
        with path.open("rb") as file:
            if kind == "parquet":  # Its columns are named at its end.
                file.seek(max(0, path.stat().st_size - size))
                return "\t".join(
                    dict.fromkeys(re.findall(r"\w{5,}", file.read().decode("latin-1"), re.A))
                )
            data = file.read(size)
        text = data.decode("utf-8-sig", errors="replace")
        return _unescape(decode(data) if "\ufffd" in text[:-1] or "\0" in text else text)
    except Exception:  # A damaged archive can raise anything.
        return ""


def read_contents(path: Path, kind: str) -> tuple[list[Rows], list[str]]:
    """A file's tables, and its lines if it is prose. What cannot be read has neither."""
    tables: list[Rows] = []
    lines: list[str] = []
    with suppress(*_UNREADABLE):
        if kind == "parquet":
            import pandas as pd

            frame = pd.read_parquet(path)
            tables.append([list(map(_to_text, row)) for row in [frame.columns, *frame.to_numpy()]])
        elif kind in _JSON:
            grid = read_json(read_text(path), None, path.name)
            tables.append([grid.headings, *(list(map(_to_text, row)) for _, row in grid.rows)])
        elif kind in TABLES and kind != "ods":
            tables += [table.rows for table in read_tables(path)]
        elif kind not in CODE:
            lines = _read_document(path, kind).splitlines()
            tables.append([line.strip().strip("|").split("|") for line in lines if "|" in line])
            if kind in ("txt", "text"):
                tables += [table.rows for table in read_tables(path)]
    return tables, lines


def read_literals(path: Path, kind: str) -> Iterator[str]:
    """The quoted texts, numbers and truth values in code or JSON, in order."""
    with suppress(*_UNREADABLE):
        if kind in CODE or kind in _JSON:
            text = _read_document(path, kind) if kind == "ipynb" else read_text(path)
            yield from (_unescape("".join(groups)) for groups in _LITERAL.findall(text))


def read_saved_rows(path: Path) -> Rows:
    """The header and rows of a table that `save` wrote. Any other file has none."""
    kind = find_kind(path.name)
    if kind not in ("xlsx", "csv", "jsonl") or "status" not in (read_opening(path, kind) or ""):
        return ()
    rows = next(iter(read_contents(path, kind)[0]), ())
    return rows if rows and (is_saved_result(rows[0]) or is_saved_extraction(rows[0])) else ()


def _read_document(path: Path, kind: str) -> str:
    document = read_bytes(load(path), path.name, suffix=f".{kind}")
    return "\n".join(page.text for page in document.pages)


def _unescape(text: str) -> str:
    """Undo JSON's escapes of line ends and of letters outside ASCII."""
    return re.sub(r"\\(?:u([0-9a-fA-F]{4})|n)", lambda m: chr(int(m[1] or "20", 16)), text)


def _to_text(value: Any) -> str:
    value = to_plain(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
