"""The marks for raised, lowered and struck text, for tick boxes, and for what was not read."""

import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from research_assistant.documents.notation.symbol_fonts import decode_symbols

Shift = Literal["", "^", "_"]
"""Whether text is on the baseline, raised or lowered."""

SHIFTS: dict[str, Shift] = {"superscript": "^", "subscript": "_"}
EDGE = "\ufdd0"
"""Marks the boundary of an exponent or equation, until `remove_edges` removes it."""
HIDDEN_NOTE = "Hidden text is left out."

_LONGEST_QUOTED = 200
_NEEDS_NO_BRACKETS = re.compile(r"[-−–+]?[^\W_]+(?:\.\d+)?|\d*[-−+]|[*†‡§′″®™°]+")
_EDGE_IN_DIGITS = re.compile(rf"(?<=\d){EDGE}+(?=\.?\d)")


@dataclass(frozen=True)
class Style:
    """The formatting that changes what text means."""

    shift: Shift = ""
    struck: bool = False
    hidden: bool = False
    font: str = ""


PLAIN = Style()


class Run(NamedTuple):
    """A stretch of text in one style."""

    text: str
    style: Style = PLAIN


def render_runs(runs: Iterable[Run]) -> str:
    """Write runs as marked text. Editors may split an exponent into runs, so those are joined."""
    shown = (run for run in runs if run.text and not run.style.hidden)
    parts = []
    for is_struck, stretch in groupby(shown, lambda run: run.style.struck):
        text = "".join(
            mark_shift("".join(decode_symbols(run.text, run.style.font) for run in level), shift)
            for shift, level in groupby(stretch, lambda run: run.style.shift)
        )
        parts.append(mark_struck(text) if is_struck else text)
    return remove_edges("".join(parts))


def mark_shift(text: str, shift: Shift) -> str:
    """Raised text as `^3`, or lowered text as `_2`. A citation such as `[1]` needs no mark."""
    core = text.strip()
    if not shift or not core or core.startswith("["):
        return text
    return text.replace(core, mark_script(core.strip(EDGE), shift) + EDGE, 1)


def mark_script(text: str, shift: Shift) -> str:
    return shift + (text if _NEEDS_NO_BRACKETS.fullmatch(text) else f"({text})")


def mark_struck(text: str) -> str:
    """Struck text as `~~400~~`, line by line."""
    return re.sub(r"\S(?:[^\n]*\S)?", r"~~\g<0>~~", text)


def remove_edges(text: str) -> str:
    """Remove each `EDGE`, leaving a space where two digits would otherwise join."""
    return _EDGE_IN_DIGITS.sub(" ", text).replace(EDGE, "") if EDGE in text else text


def quote_commented(runs: Iterable[Run]) -> str:
    """The opening of a comment, which quotes the text that it is about."""
    words = " ".join(render_runs(runs).split())
    start, *rest = textwrap.wrap(words, _LONGEST_QUOTED) or [""]
    return f"On “{start}{'…' if rest else ''}”: " if words else ""


def mark_tick(ticked: bool) -> str:
    return "☑" if ticked else "☐"


def mark_unread(thing: str) -> str:
    return f"[{thing} not read]"
