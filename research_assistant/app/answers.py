"""An answer as the notebook shows it, with its files and exports to download."""

import io
import tempfile
import zipfile
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import streamlit as st

from research_assistant.app.widgets import plain, show_html
from research_assistant.display.answer import answer_html, can_open
from research_assistant.display.places import locate
from research_assistant.results import Answer
from research_assistant.tools.outputs import read_output

_EXPORTS = {
    "Word": "answer.docx",
    "Web page": "answer.html",
    "Markdown (zip)": "answer.md",
    "LaTeX (zip)": "answer.tex",
    "Notebook": "answer.ipynb",
}
_MOST_BYTES = 2**31
_BUTTONS = 6

_html = lru_cache(maxsize=64)(partial(answer_html, links=False))


def show_answer(answer: Answer, key: str) -> None:
    show_html(_html(answer), key)
    written = list(filter(can_open, answer.artifacts))
    read = {locate(s.locator, answer.origin) for s in answer.sources if s.kind == "file"}
    with st.container(horizontal=True):
        for path in written[:_BUTTONS]:
            download(path.name, partial(_read_written, path), path.name, f"{key}{path}")
        with st.popover("Download", icon=":material/download:", key=f"more-{key}"):
            for label, name in _EXPORTS.items():
                zipped = label.endswith("(zip)")
                data = partial(exported, answer, name, zipped)
                download(label, data, f"{name}.zip" if zipped else name, key + label)
            for path in written[_BUTTONS:]:
                download(path.name, partial(_read_written, path), path.name, f"{key}{path}")
            for path in sorted(filter(None, read)):
                download(f"Source: {path.name}", path.read_bytes, path.name, f"{key}<{path}")


def download(label: str, data: Any, name: str, key: str) -> None:
    """A button for a file. Its type is never one that a browser would show as part of our site."""
    st.download_button(
        plain(label), data, name, "application/octet-stream", f"get-{key}", on_click="ignore"
    )


def exported(result: Any, name: str, zipped: bool = False) -> bytes:
    """What `result.save(name)` writes; if `zipped`, with the files that go beside it."""
    with tempfile.TemporaryDirectory() as folder:
        path: Path = result.save(Path(folder, name))
        if not zipped:
            return path.read_bytes()
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in Path(folder).rglob("*"):
                archive.write(file, file.relative_to(folder))
        return packed.getvalue()


def _read_written(path: Path) -> bytes:
    """The model's code may have put a link in its place since the button was drawn."""
    return read_output(path.parent, Path(path.name), _MOST_BYTES) if can_open(path) else b""
