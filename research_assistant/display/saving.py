"""Saving an answer as a file, in the format that its suffix names."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from research_assistant.display.answer import (
    NotShown,
    answer_page,
    is_picture,
    left_out_figures,
    read_picture,
)
from research_assistant.display.latex import OURS, to_latex
from research_assistant.display.notebook import to_notebook
from research_assistant.display.references import as_markdown, to_markdown
from research_assistant.display.word import to_word
from research_assistant.errors import SettingsError
from research_assistant.results import Answer
from research_assistant.studies.export import write_atomically

Files = dict[Path, str | bytes]


def check_destination(path: Path) -> Path:
    if path.suffix.lower() not in _FORMATS:
        raise SettingsError(f"Cannot save `{path.name}`. Use one of: {', '.join(_FORMATS)}.")
    return path.expanduser().absolute()


def save_answer(answer: Answer, path: Path) -> Path:
    path = check_destination(path)
    for place, content in _FORMATS[path.suffix.lower()](answer, path).items():
        write_atomically(
            place, content if isinstance(content, bytes) else content.encode(errors="replace")
        )
    return path


def _figures(answer: Answer) -> dict[str, bytes]:
    """The figures that can still be read, under names that are safe in any format."""
    figures: dict[str, bytes] = {}
    for path in filter(is_picture, answer.artifacts):
        with suppress(NotShown):
            kind, data = read_picture(path)
            name = f"{_safe(path.stem)}.{kind.removeprefix('image/')}"
            figures[f"{len(figures)}-{name}" if name in figures else name] = data
    return figures


def _beside(answer: Answer, path: Path) -> dict[Path, bytes]:
    """The figures, by their places relative to the saved file."""
    folder = Path(f"{_safe(path.stem)}_files")
    return {folder / name: data for name, data in _figures(answer).items()}


def _safe(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name)


def _markdown(answer: Answer, path: Path) -> Files:
    figures = _beside(answer, path)
    files: Files = {path.parent / name: data for name, data in figures.items()}
    notes = "".join(f"\n{as_markdown(note)}\n" for note in left_out_figures(answer))
    return files | {path: to_markdown(answer, figures) + notes}


def _latex(answer: Answer, path: Path) -> Files:
    figures, stem = _beside(answer, path), _safe(path.stem)
    article, bibliography = to_latex(answer, stem, (name.as_posix() for name in figures))
    theirs = path.with_name(f"{stem}.bib")
    if theirs.is_file() and not theirs.read_bytes().startswith(OURS.encode()):
        raise SettingsError(f"`{theirs}` is a bibliography of your own. Save under another name.")
    files: Files = {path.parent / name: data for name, data in figures.items()}
    return files | {theirs: bibliography, path: article}


_FORMATS: dict[str, Callable[[Answer, Path], Files]] = {
    ".md": _markdown,
    ".html": lambda answer, path: {path: answer_page(answer, path.parent)},
    ".docx": lambda answer, path: {path: to_word(answer, _figures(answer))},
    ".tex": _latex,
    ".ipynb": lambda answer, path: {path: to_notebook(answer)},
}
