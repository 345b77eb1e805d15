"""The result of parsing a reply: a `Reading`, and the `Call`s in it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    """A request to run a tool."""

    tool: str
    """The tool's name."""
    args: Any
    """A dict, or the input as the model wrote it. It is a dict by the time `write_call` sees it."""
    id: str = ""
    """One is made if you give none."""
    problem: str = ""
    """Why it cannot run, in words for the model; usually empty."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a reply says. Set one of `calls`, `answer`, `problem` and `interim`, by keyword."""

    calls: tuple[Call, ...] = ()
    answer: str | None = None
    problem: str = ""
    """Why the reply cannot be used, in words for the model."""
    thought: str = ""
    """What the model said before its calls."""
    repaired: bool = False
    """Whether the reply strayed from the style's format. It counts in `Answer.repairs`."""
    interim: bool = False
    """Whether the reply only changed the style's state, so that the model is asked again."""
    plan: str = ""
    """A plan that the reply sets out, which is shown as a step."""
    complete: bool = False
    """Whether the calls visibly ended, so that they may run even if the reply was cut off later."""
