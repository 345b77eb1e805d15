"""The readers of plain text, Markdown, LaTeX, JSON and Jupyter notebooks."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.html.reader import convert_html
from research_assistant.documents.notation.marks import mark_unread
from research_assistant.documents.notation.ruled_tables import convert_ruled_tables
from research_assistant.errors import DocumentError

_OPENING_HEADING = re.compile(r"(?:---\n.*?\n---\n)?\s*# +([^\n]+)", re.DOTALL)
_JSON_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-9])[0-9a-fA-F]{4})+)")
_COLOURS_AND_PICTURES = re.compile(r"\x1b\[[\d;]*m|data:image/[\w+]+;base64,[\w+/=]+")
_OBJECT_NAME = re.compile(r"<[^\n]*>")


def read_plain(content: Content) -> Document:
    return Document("", (Page(None, decode(content.data, content.charset)),))


def read_markdown(content: Content) -> Document:
    text = convert_ruled_tables(decode(content.data, content.charset))
    heading = _OPENING_HEADING.match(text[:4000])
    return Document(heading[1].strip() if heading else "", (Page(None, text),))


def read_tex(content: Content) -> Document:
    text = _convert_tex(decode(content.data, content.charset))
    heading = re.search(r"^# (.+)", text[:4000], re.MULTILINE)
    return Document(heading[1] if heading else "", (Page(None, text),))


def _convert_tex(source: str) -> str:
    # pylatexenc builds its tables of symbols when it is imported.
    from research_assistant.documents.notation.tex import convert_tex

    return convert_tex(source)


def read_json(content: Content) -> Document:
    """The text as saved, so that numbers keep their digits, with escaped letters spelt out."""
    text = _JSON_ESCAPES.sub(_unescape, decode(content.data, content.charset))
    return Document("", (Page(None, text),))


def _unescape(match: re.Match[str]) -> str:
    letters = json.loads(f'"{match[1]}"') if match[1] else ""
    return letters if letters and not re.search("[\ud800-\udfff]", letters) else match[0]


def read_notebook(content: Content) -> Document:
    notebook = json.loads(decode(content.data, content.charset))
    if "cells" not in notebook:
        raise DocumentError("it is not a version 4 notebook; open it in Jupyter and save it again")
    text = _COLOURS_AND_PICTURES.sub("", "\n\n".join(map(_read_cell, notebook["cells"])))
    text = text.encode(errors="replace").decode()
    heading = re.match(r"\s*# +(.+)", text)
    return Document(heading[1].strip() if heading else "", (Page(None, text),))


def _read_cell(cell: dict[str, Any]) -> str:
    source = "".join(cell.get("source", ""))
    if cell.get("cell_type") != "code":
        return source
    outputs = "\n".join(_read_output(each).rstrip() for each in cell.get("outputs", ()))
    return f"```\n{source}\n```" + (f"\nOutput:\n{outputs}" if outputs else "")


def _read_output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return f"{output.get('ename')}: {output.get('evalue')}"
    if not (data := output.get("data")):
        return "".join(output.get("text", ""))
    if text := _read_rich_output(data):
        return text
    plain = "".join(data.get("text/plain", ""))
    if data.keys() == {"text/plain"}:
        return plain
    # Beside a picture or a widget, the plain form is mostly just the name of a Python object.
    is_picture = any(kind.startswith("image/") for kind in data)
    mark = mark_unread("picture" if is_picture else "interactive output")
    return mark if _OBJECT_NAME.fullmatch(plain) else f"{plain}\n{mark}".strip()


def _read_rich_output(data: dict[str, Any]) -> str:
    """The first form of an output that gives any text. The plain one may leave out columns."""
    readers: dict[str, Callable[[str], str]] = {
        "text/markdown": str,
        "text/html": convert_html,
        "text/latex": _convert_tex,
    }
    for kind, read in readers.items():
        with suppress(DocumentError):
            if kind in data and (text := read("".join(data[kind])).strip()):
                return text
    value = data.get("application/json")
    return "" if value is None else json.dumps(value, ensure_ascii=False)
