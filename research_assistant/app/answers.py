"""An answer as the notebook shows it, with its files and exports to download."""

import io
import tempfile
import zipfile
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import streamlit as st

from research_assistant.app.widgets import escape_label, show_html
from research_assistant.display.answer import can_open, render_answer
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
_MAX_BYTES = 2**31
_BUTTONS = 6

_render_cached = lru_cache(maxsize=64)(partial(render_answer, links=False))


def show_answer(answer: Answer, key: str) -> None:
    show_html(_render_cached(answer), key)
    written = list(filter(can_open, answer.artifacts))
    read = {locate(s.locator, answer.origin) for s in answer.sources if s.kind == "file"}
    with st.container(horizontal=True):
        for path in written[:_BUTTONS]:
            offer_download(path.name, partial(_read_written, path), path.name, f"{key}{path}")
        with st.popover("Download", icon=":material/download:", key=f"more-{key}"):
            for label, name in _EXPORTS.items():
                zipped = label.endswith("(zip)")
                data = partial(export_bytes, answer, name, zipped)
                offer_download(label, data, f"{name}.zip" if zipped else name, key + label)
            for path in written[_BUTTONS:]:
                offer_download(path.name, partial(_read_written, path), path.name, f"{key}{path}")
            for path in sorted(filter(None, read)):
                offer_download(f"Source: {path.name}", path.read_bytes, path.name, f"{key}<{path}")


def offer_download(label: str, data: Any, name: str, key: str) -> None:
    """Draw a download button. The file is sent as binary, so a browser never runs it as a page."""
    st.download_button(
        escape_label(label), data, name, "application/octet-stream", f"get-{key}", on_click="ignore"
    )


def export_bytes(result: Any, name: str, zipped: bool = False) -> bytes:
    """Return what `result.save(name)` writes; if `zipped`, with the files that go beside it."""
    with tempfile.TemporaryDirectory() as folder:
        path: Path = result.save(Path(folder, name))
        if not zipped:
            return path.read_bytes()
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in Path(folder).rglob("*"):
                archive.write(file, file.relative_to(folder))
        return packed.getvalue()


def _read_written(path: Path) -> bytes:
    """Read a tool's file, unless code has replaced it with a link since its button was drawn."""
    return read_output(path.parent, Path(path.name), _MAX_BYTES) if can_open(path) else b""
