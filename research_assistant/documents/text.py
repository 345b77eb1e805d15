"""The readers of plain text, Markdown, JSON and Jupyter notebooks."""

import json
import re
from typing import Any

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.errors import DocumentError

_OPENING_HEADING = re.compile(r"(?:---\n.*?\n---\n)?\s*# +([^\n]+)", re.DOTALL)
_JSON_ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-9])[0-9a-fA-F]{4})+)")
_COLOURS_AND_PICTURES = re.compile(r"\x1b\[[\d;]*m|data:image/[\w+]+;base64,[\w+/=]+")


def read_plain(content: Content) -> Document:
    return Document("", (Page(None, decode(content.data, content.charset)),))


def read_markdown(content: Content) -> Document:
    text = decode(content.data, content.charset)
    heading = _OPENING_HEADING.match(text[:4000])
    return Document(heading[1].strip() if heading else "", (Page(None, text),))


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
    data = output.get("data", {})
    text = output.get("text") or data.get("text/markdown") or data.get("text/plain")
    return "".join(text or ("[not text]" if data else ""))
