"""An answer as HTML: its text, its evidence and how it was reached."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markupsafe import Markup

from research_assistant.display.markdown import prose_html, used_numbers
from research_assistant.display.markup import render
from research_assistant.display.pictures import NotShown, data_uri, is_picture
from research_assistant.display.plain import doubts_of
from research_assistant.results import Answer, Source, Step

_ENDINGS = {
    "step_limit": "Stopped at the step limit",
    "timeout": "Ran out of time",
    "budget": "Reached the cost limit",
    "cut_off": "The reply was cut off",
    "error": "Failed",
}
_LANGUAGES = {"sql_query": "sql", "code": "python"}


@dataclass(frozen=True)
class Room:
    """How much of an answer to show. None is no limit."""

    chars: int | None
    """Of each source, argument and tool result."""
    figures: int | None


WHOLE = Room(chars=None, figures=None)
CELL = Room(chars=2000, figures=12)
GLANCE = Room(chars=400, figures=0)


@dataclass(frozen=True)
class Argument:
    name: str
    text: str
    language: str


@dataclass(frozen=True)
class File:
    name: str
    uri: str = ""
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class AnswerView:
    """What the templates show of one answer."""

    answer: Answer
    anchor: str
    ending: str
    prose: Markup
    doubts: list[str]
    files: list[File]
    used: list[Source]
    """The sources that the text cites or rests on."""
    others: list[Source]
    steps: list[tuple[Step, list[Argument]]]
    chars: int | None


def answer_html(answer: Answer) -> str:
    """A fragment for a notebook's cell. It needs no script and loads nothing."""
    return render("answer", view=view_of(answer, CELL))


def view_of(answer: Answer, room: Room) -> AnswerView:
    anchor = f"ra{secrets.token_hex(5)}"
    used = used_numbers(answer) or {each.number for each in answer.sources}
    return AnswerView(
        answer=answer,
        anchor=anchor,
        ending=_ENDINGS.get(answer.status, ""),
        prose=prose_html(answer, anchor),
        doubts=doubts_of(answer),
        files=_files(answer.artifacts, room.figures),
        used=[source for source in answer.sources if source.number in used],
        others=[source for source in answer.sources if source.number not in used],
        steps=[(step, [_argument(*each) for each in step.args.items()]) for step in answer.steps],
        chars=room.chars,
    )


def _argument(name: str, value: Any) -> Argument:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return Argument(name, text, _LANGUAGES.get(name, ""))


def _files(paths: tuple[Path, ...], figures: int | None) -> list[File]:
    shown = [path for path in paths if is_picture(path)][:figures]
    return [_figure(path) if path in shown else File(path.name) for path in paths]


def _figure(path: Path) -> File:
    try:
        return File(path.name, uri=data_uri(path))
    except NotShown as reason:
        return File(path.name, note=str(reason))
