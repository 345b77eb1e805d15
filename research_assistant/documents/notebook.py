"""Jupyter notebooks: cells and their text outputs, without the pictures' bytes."""

import json
import re
from typing import Any

from research_assistant.documents.decoding import decode
from research_assistant.documents.document import Content, Document, Page
from research_assistant.errors import DocumentError

_COLOURS_AND_PICTURES = re.compile(r"\x1b\[[\d;]*m|data:image/[\w+]+;base64,[\w+/=]+")


def read_notebook(content: Content) -> Document:
    notebook = json.loads(decode(content.data, content.charset))
    if "cells" not in notebook:
        raise DocumentError("it is not a version 4 notebook; open it in Jupyter and save it again")
    text = _COLOURS_AND_PICTURES.sub("", "\n\n".join(map(_cell, notebook["cells"])))
    text = text.encode(errors="replace").decode()
    heading = re.match(r"\s*# +(.+)", text)
    return Document(heading[1].strip() if heading else "", (Page(None, text),))


def _cell(cell: dict[str, Any]) -> str:
    source = "".join(cell.get("source", ""))
    if cell.get("cell_type") != "code":
        return source
    outputs = "\n".join(_output(each).rstrip() for each in cell.get("outputs", ()))
    return f"```\n{source}\n```" + (f"\nOutput:\n{outputs}" if outputs else "")


def _output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "error":
        return f"{output.get('ename')}: {output.get('evalue')}"
    data = output.get("data", {})
    text = output.get("text") or data.get("text/markdown") or data.get("text/plain")
    return "".join(text or ("[not text]" if data else ""))
