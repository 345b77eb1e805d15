"""What a reply turns out to say."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    """A request for a tool."""

    tool: str
    args: Any
    """A dict of arguments, or the input as the model wrote it; the reader fits it to the tool."""
    id: str = ""
    problem: str = ""
    """Why it cannot run, in words for the model."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Calls to make, an answer, or else a problem to tell the model."""

    calls: tuple[Call, ...] = ()
    answer: str | None = None
    problem: str = ""
    thought: str = ""
    """What the model said before its calls."""
    repaired: bool = False
    """Whether the reply strayed from the style's format."""
    interim: bool = False
    """Whether the reply only changed the style's state (a plan, say), so another is asked for."""
    plan: str = ""
    """A plan that the reply sets out, which is shown as a step."""
    complete: bool = False
    """Whether the calls visibly ended before the text did, so that a cut-off has spared them."""
