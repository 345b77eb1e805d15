"""What a question gives back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Status = Literal["answered", "step_limit", "timeout", "budget", "cut_off", "error"]
Fault = Literal["format", "arguments", "tool", "loop"]
SourceKind = Literal["file", "page", "paper", "sql", "code", "tool"]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Something that a tool returned."""

    number: int = 0
    """What the model cites it by, as [n]."""
    kind: SourceKind
    locator: str
    """A workspace-relative path, a URL, or the SQL or code that was run."""
    page: int | None = None
    title: str = ""
    text: str
    """The part that the model was shown."""
    authors: tuple[str, ...] = ()
    year: int | None = None
    venue: str = ""
    doi: str = ""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One tool call, or one reply of the model that could not be used."""

    tool: str
    args: Mapping[str, Any]
    observation: str
    """What the model was told in return."""
    failed: bool = False
    fault: Fault | None = None
    """What went wrong: the reply's format, the arguments, the tool, or a call made again."""
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What the model's replies cost."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars; None when the model's price is not known."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    """How one question ended, and how it got there."""

    question: str
    text: str
    status: Status
    error: str | None = None
    """Why the status is not "answered"."""
    steps: tuple[Step, ...] = ()
    sources: tuple[Source, ...] = ()
    artifacts: tuple[Path, ...] = ()
    """The files, figures included, that the tools wrote."""
    usage: Usage = Usage()
    repairs: int = 0
    """How many of the model's replies had to be mended or asked for again."""
    seconds: float = 0.0
    style: str = ""
    model: str = ""

    def __str__(self) -> str:
        return self.text
