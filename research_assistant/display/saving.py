"""Saving an answer as a file, in the format that its suffix names."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from research_assistant.display.answer import (
    NotShown,
    is_picture,
    list_omitted_figures,
    read_picture,
    render_page,
)
from research_assistant.display.citations import References
from research_assistant.display.csl import StyledReferences, load_style
from research_assistant.display.latex import SIGNATURE, to_latex
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.display.notebook import Notebook
from research_assistant.display.references import escape_markdown, to_markdown
from research_assistant.display.word import to_word
from research_assistant.errors import SettingsError
from research_assistant.results import Answer
from research_assistant.studies.writing import check_format, check_unedited, write_atomically
from research_assistant.workspace import HOME_MARKER

Files = dict[Path, str | bytes | Path]
"""The contents to write, or a file to copy, by path. Paths start in the saved file's folder."""

_MAX_COPIED_BYTES = 200_000_000
"""A notebook reads a larger file from `home`."""


def check_destination(path: Path, csl: str | PathLike[str] | None = None) -> Path:
    """The absolute path to save to, unless its format, its style or an edit forbids it."""
    target = check_format(path, "the answer", _SUFFIXES)
    if csl is not None:
        if target.suffix.lower() not in _STYLED_FORMATS:
            raise SettingsError(
                f"`{path.name}` cannot take a `csl` style. Leave `csl` out, or use one of: "
                f"{', '.join(_STYLED_FORMATS)}."
            )
        load_style(csl)
    check_unedited(path.expanduser())
    return target


def save_answer(answer: Answer, path: Path, csl: str | PathLike[str] | None = None) -> Path:
    path = check_destination(path, csl)
    if export := _STYLED_FORMATS.get(path.suffix.lower()):
        answer = hide_local_paths(answer)
        listed = References(answer) if csl is None else StyledReferences(answer, load_style(csl))
        files = export(answer, path, listed)
    else:
        files = _OTHER_FORMATS[path.suffix.lower()](answer, path)
    _write_files(files, path.parent)
    return path


def save_conversation(answers: Sequence[Answer], path: Path) -> Path:
    if path.suffix.lower() != ".ipynb":
        raise SettingsError(
            f"Cannot save the conversation as `{path.name}`. Use .ipynb, or save one answer."
        )
    if not answers:
        raise SettingsError("The conversation has no turns to save. Ask a question first.")
    path = path.expanduser().absolute()
    _write_files(_export_notebook(answers, path), path.parent)
    return path


def _write_files(files: Files, folder: Path) -> None:
    for place, content in files.items():
        data = content.read_bytes() if isinstance(content, Path) else content
        data = data if isinstance(data, bytes) else data.encode(errors="replace")
        write_atomically(folder / place, data)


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


def _export_markdown(answer: Answer, path: Path, references: References) -> Files:
    figures = _place_figures(answer, path)
    notes = "".join(f"\n{escape_markdown(note)}\n" for note in list_omitted_figures(answer))
    return figures | {path: to_markdown(answer, figures, references) + notes}


def _export_latex(answer: Answer, path: Path) -> Files:
    figures, stem = _place_figures(answer, path), _sanitize_name(path.stem)
    article, bibliography = to_latex(answer, stem, {each.name: each.as_posix() for each in figures})
    bib_path = path.with_name(f"{stem}.bib")
    if bib_path.is_file() and not bib_path.read_bytes().startswith(SIGNATURE.encode()):
        raise SettingsError(f"`{bib_path}` is a bibliography of your own. Save under another name.")
    return figures | {bib_path: bibliography, path: article}


def _export_notebook(answers: Sequence[Answer], path: Path) -> Files:
    """The notebook, and a folder of its data. A file's name there has the hash of its content."""
    notebook, folder = Notebook(answers), path.with_name(f"{_sanitize_name(path.stem)}_data")
    files: Files = {
        folder / name: copy
        for name, copy in notebook.copies.items()
        if copy.is_file() and copy.stat().st_size <= _MAX_COPIED_BYTES
    }
    # The marker keeps old versions of files out of sight, if the folder is in a workspace.
    files = files and {folder / HOME_MARKER: b"", **files}
    missing: Files = {place: data for place, data in files.items() if not place.exists()}
    return {path: notebook.to_json(folder)} | missing


_STYLED_FORMATS: dict[str, Callable[[Answer, Path, References], Files]] = {
    ".md": _export_markdown,
    ".html": lambda answer, path, listed: {path: render_page(answer, path.parent, listed)},
    ".docx": lambda answer, path, listed: {path: to_word(answer, _read_figures(answer), listed)},
}
_OTHER_FORMATS: dict[str, Callable[[Answer, Path], Files]] = {
    ".tex": _export_latex,
    ".ipynb": lambda answer, path: _export_notebook([answer], path),
}
_SUFFIXES = (*_STYLED_FORMATS, *_OTHER_FORMATS)
