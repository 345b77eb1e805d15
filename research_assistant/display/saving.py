"""Saving an answer as a file, in the format that its suffix names."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from research_assistant.display.answer import (
    NotShown,
    is_picture,
    list_omitted_figures,
    read_picture,
    render_page,
)
from research_assistant.display.latex import SIGNATURE, to_latex
from research_assistant.display.notebook import to_notebook
from research_assistant.display.references import escape_markdown, to_markdown
from research_assistant.display.word import to_word
from research_assistant.errors import SettingsError
from research_assistant.results import Answer
from research_assistant.studies.export import write_atomically

Files = dict[Path, str | bytes]
"""The contents to write, by path. A relative path starts in the saved file's folder."""


def check_destination(path: Path) -> Path:
    if path.suffix.lower() not in _FORMATS:
        raise SettingsError(f"Cannot save `{path.name}`. Use one of: {', '.join(_FORMATS)}.")
    return path.expanduser().absolute()


def save_answer(answer: Answer, path: Path) -> Path:
    path = check_destination(path)
    for place, content in _FORMATS[path.suffix.lower()](answer, path).items():
        data = content if isinstance(content, bytes) else content.encode(errors="replace")
        write_atomically(path.parent / place, data)
    return path


def _read_figures(answer: Answer) -> dict[str, bytes]:
    """Read the figures that are still there, under names that are safe in any format."""
    figures: dict[str, bytes] = {}
    for path in filter(is_picture, answer.artifacts):
        with suppress(NotShown):
            kind, data = read_picture(path)
            name = f"{_sanitize_name(path.stem)}.{kind.removeprefix('image/')}"
            figures[f"{len(figures)}-{name}" if name in figures else name] = data
    return figures


def _place_figures(answer: Answer, path: Path) -> Files:
    """Give each figure a relative path in a folder beside the saved file."""
    folder = Path(f"{_sanitize_name(path.stem)}_files")
    return {folder / name: data for name, data in _read_figures(answer).items()}


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name)


def _export_markdown(answer: Answer, path: Path) -> Files:
    figures = _place_figures(answer, path)
    notes = "".join(f"\n{escape_markdown(note)}\n" for note in list_omitted_figures(answer))
    return figures | {path: to_markdown(answer, figures) + notes}


def _export_latex(answer: Answer, path: Path) -> Files:
    figures, stem = _place_figures(answer, path), _sanitize_name(path.stem)
    article, bibliography = to_latex(answer, stem, (name.as_posix() for name in figures))
    bib_path = path.with_name(f"{stem}.bib")
    if bib_path.is_file() and not bib_path.read_bytes().startswith(SIGNATURE.encode()):
        raise SettingsError(f"`{bib_path}` is a bibliography of your own. Save under another name.")
    return figures | {bib_path: bibliography, path: article}


_FORMATS: dict[str, Callable[[Answer, Path], Files]] = {
    ".md": _export_markdown,
    ".html": lambda answer, path: {path: render_page(answer, path.parent)},
    ".docx": lambda answer, path: {path: to_word(answer, _read_figures(answer))},
    ".tex": _export_latex,
    ".ipynb": lambda answer, path: {path: to_notebook(answer)},
}
