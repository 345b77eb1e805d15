"""The result types: an `Answer`, with its sources, steps, checks and usage."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

Status = Literal["answered", "step_limit", "timeout", "budget", "cut_off", "invalid", "error"]
Fault = Literal["format", "arguments", "tool", "loop", "evidence"]
Verdict = Literal["found", "derived", "not_found", "contradicted"]
SourceKind = Literal["file", "page", "paper", "sql", "code", "tool"]

ET_AL = "et al."
"""The last of a source's authors, when the others are not known."""

PLAN = "plan"
"""The `tool` of a step that shows the model's plan."""
UNUSABLE = "unusable_reply"
"""The tool of an action that must not run, and of a step whose reply named no tool."""

_REPR_CHARS = 160


class _FrozenDict(dict[str, Any]):
    """A read-only dict. Unlike `MappingProxyType`, it can be pickled and written as JSON."""

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("A step's arguments cannot be changed. Copy them with dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return _FrozenDict, (dict(self),)


@dataclass(frozen=True, kw_only=True)
class Source:
    """A piece of evidence that a tool returned: a passage, a query's rows or some output."""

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
    ocr: bool = False
    """Whether the text was recognised in a picture of the page, so that a digit may be wrong."""


def page_suffix(source: Source) -> str:
    """What follows a source's name in a reference: ", p. 4", ", p. 4 (OCR)" or nothing."""
    page = "" if source.page is None else f", p. {source.page}"
    return f"{page} (OCR)" if source.ocr else page


@dataclass(frozen=True, kw_only=True)
class Step:
    """One tool call, or one reply of the model that could not be used."""

    tool: str
    args: Mapping[str, Any]
    observation: str
    """What the model was told in return."""
    failed: bool = False
    fault: Fault | None = None
    """What went wrong: the reply's format, the arguments, the tool, a call made again, or an
    answer that was sent back for lack of evidence."""
    seconds: float = 0.0
    from_code: bool = False
    """Whether the model's code made the call. It then comes before that code's own step."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "args", _FrozenDict(self.args))


@dataclass(frozen=True, kw_only=True)
class Check:
    """One claim of an answer, looked for in the evidence. Found is not the same as true."""

    kind: Literal["number", "quote", "citation", "link", "statement"]
    text: str
    supported: bool
    source: Source | None = None
    """Where it was found."""
    start: int = 0
    """Where `text` begins in the answer's text."""
    verdict: Verdict = "not_found"

    def __post_init__(self) -> None:
        if self.supported != (self.verdict in ("found", "derived")):
            object.__setattr__(self, "verdict", "found" if self.supported else "not_found")


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The tokens, requests and cost of the model's replies."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars; None when the model's price is not known."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an answer's files and database were. It plays no part in comparing answers."""

    workspace: str = field(default="", compare=False)
    inputs: str = field(default="", compare=False)
    """The folder of the files that were handed in."""
    database: str = field(default="", compare=False)
    """A path, or a URL with its password masked."""
    frames: tuple[str, ...] = field(default=(), compare=False)
    """The names of the attached DataFrames."""
    earlier_steps: tuple[Step, ...] = field(default=(), compare=False)
    """The steps of earlier turns, whose variables and files this turn's code may have used."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Answer:
    """The result of one question: its text and status, its evidence, and the steps taken."""

    question: str
    text: str
    status: Status
    value: Any = field(default=None, hash=False)
    """The answer as the type that `output=` asked for."""
    error: str | None = None
    """Why the status is not "answered"."""
    steps: tuple[Step, ...] = ()
    sources: tuple[Source, ...] = ()
    """What the tools returned in this turn, and what the checks rest on from earlier ones."""
    checks: tuple[Check, ...] = ()
    artifacts: tuple[Path, ...] = ()
    """The files, figures included, that the tools wrote."""
    usage: Usage = Usage()
    repairs: int = 0
    """How many of the model's replies had to be mended or asked for again."""
    seconds: float = 0.0
    style: str = ""
    model: str = ""
    origin: Origin = field(default_factory=Origin)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        said = self.text or self.error or ""
        shown = said if len(said) <= _REPR_CHARS else f"{said[:_REPR_CHARS]}…"
        unsupported = sum(not check.supported for check in self.checks)
        doubts = f", {unsupported} unsupported" if unsupported else ""
        return f"<Answer {self.status}{doubts}: {shown!r}>"

    def to_markdown(self) -> str:
        """The answer with its references, and what was not found in them."""
        from research_assistant.display.references import to_markdown

        return to_markdown(self)

    def to_bibtex(self) -> str:
        """The papers among the sources."""
        from research_assistant.display.bibtex import to_bibtex

        return to_bibtex(self.sources)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write it to a file, in the format that the suffix names."""
        from research_assistant.display.saving import save_answer

        return save_answer(self, Path(path))

    def _repr_html_(self) -> str:
        from research_assistant.display.answer import answer_html

        return answer_html(self)
