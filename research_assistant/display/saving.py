"""Saving an answer as a file, in the format that its suffix names."""

from collections.abc import Callable
from pathlib import Path

from research_assistant.display.notebook import to_notebook
from research_assistant.display.references import to_markdown
from research_assistant.errors import SettingsError
from research_assistant.results import Answer

_FORMATS: dict[str, Callable[[Answer], str]] = {".md": to_markdown, ".ipynb": to_notebook}


def check_destination(path: Path) -> Path:
    if path.suffix.lower() not in _FORMATS:
        raise SettingsError(f"Cannot save `{path.name}`. Use one of: {', '.join(_FORMATS)}.")
    return path.expanduser().absolute()


def save_answer(answer: Answer, path: Path) -> Path:
    path = check_destination(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_FORMATS[path.suffix.lower()](answer).encode(errors="replace"))
    except OSError as error:
        raise SettingsError(f"Cannot save `{path}`: {error.strerror}.") from None
    return path
