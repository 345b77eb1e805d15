"""Taking this computer's paths out of an answer that is saved for others to read."""

import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from research_assistant.results import Answer, Check, Origin, Source, Step
from research_assistant.workspace import CONVERSATION_FOLDERS

_SEPARATOR = r"[/\\]+"
_START = r"(?<![\w.~…<-])(?<!:/)(?:file://)?"
"""Where a path can start: not within another path, a closing tag or a web address."""
_END = rf"(?:{_SEPARATOR}|(?![\w-]|\.\w))"
_FILE_URL = re.compile(r"\bfile:(?://localhost)?/+(?:[^\s/\"'<>]+/)*", re.IGNORECASE)


def hide_local_paths(answer: Answer) -> Answer:
    """The answer with its files named as the tools name them, and other folders cut to "…"."""
    written = {path.parent for path in answer.artifacts}
    hide = make_path_hider(answer.origin, *written)

    @cache
    def hide_source(source: Source) -> Source:
        locator = hide(source.locator)
        if source.kind == "file" and PurePath(locator).is_absolute():  # From a user's retriever.
            locator = PurePath(locator).name
        return replace(source, locator=locator, title=hide(source.title), text=hide(source.text))

    def hide_step(step: Step) -> Step:
        args, thought = _map_texts(step.args, hide), hide(step.thought)
        return replace(step, args=args, observation=hide(step.observation), thought=thought)

    def hide_check(check: Check) -> Check:
        source = check.source and hide_source(check.source)
        text, reason = hide(check.text), hide(check.reason)
        return replace(check, text=text, reason=reason, start=starts[check.start], source=source)

    text, starts, old, new = hide(answer.text), {}, 0, 0
    for check in sorted(answer.checks, key=lambda check: check.start):
        starts[check.start] = new + len(hide(answer.text[old : check.start]))
        if text.startswith(check.text, starts[check.start]):  # Else it was within a path.
            old, new = check.start, starts[check.start]
    return replace(
        answer,
        question=hide(answer.question),
        text=text,
        error=answer.error and hide(answer.error),
        model=hide(answer.model),
        steps=tuple(map(hide_step, answer.steps)),
        sources=tuple(map(hide_source, answer.sources)),
        checks=tuple(map(hide_check, answer.checks)),
    )


def make_path_hider(origin: Origin, *outputs: Path) -> Callable[[str], str]:
    """Make the function that shortens the paths in a text.

    Only known folders are cut, as a path such as /api/v1 may be what an answer is about.
    """
    own = [Path(origin.workspace), Path(origin.inputs), *outputs]
    homes = [up.parent for each in own for up in each.parents if up.name in CONVERSATION_FOLDERS]
    others = [*homes, Path(origin.database).parent, *(each.parent for each in own), Path.cwd()]
    others += [Path(sys.prefix), Path(sys.base_prefix), Path(tempfile.gettempdir())]
    with suppress(RuntimeError):  # An account may have no home folder.
        others.append(Path.home())
    return _compile(frozenset(own), frozenset(others))


@lru_cache(maxsize=64)
def _compile(own: frozenset[Path], others: frozenset[Path]) -> Callable[[str], str]:
    folders = [each for each in own | others if each.is_absolute() and each.name]
    folders.sort(key=lambda folder: -len(folder.parts))
    choices = "|".join(f"({_write_pattern(folder)})" for folder in folders) or "(?!)"
    pattern = re.compile(f"{_START}(?:{choices}){_END}")

    def shorten(found: re.Match[str]) -> str:
        goes_on = found[0].endswith(("/", "\\"))
        if folders[(found.lastindex or 1) - 1] in own:
            return "" if goes_on else "."
        return "…/" if goes_on else "…"

    return lambda text: _FILE_URL.sub("…/", pattern.sub(shorten, text))


def _write_pattern(folder: Path) -> str:
    """A pattern for a folder as it is written in text, in code or in a URL."""
    spellings = ({part, quote(part, errors="replace")} for part in folder.parts[1:])
    parts = (f"(?:{'|'.join(map(re.escape, sorted(each)))})" for each in spellings)
    root = rf"/?{re.escape(folder.drive)}{_SEPARATOR}" if folder.drive else "/"
    return root + _SEPARATOR.join(parts)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(partial(_map_texts, change=change), value))
    return change(value) if isinstance(value, str) else value
