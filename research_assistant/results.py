"""The result types: an `Answer`, with its sources, steps, checks and usage."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal

Status = Literal["answered", "step_limit", "timeout", "budget", "cut_off", "invalid", "error"]
Fault = Literal["format", "arguments", "tool", "loop", "evidence"]
Verdict = Literal["found", "derived", "seen", "not_checked", "not_found", "contradicted"]
SUPPORTING: tuple[Verdict, ...] = ("found", "derived")
UNCHECKED: tuple[Verdict, ...] = ("seen", "not_checked")
State = Literal["supported", "flagged", "not checked"]
"""What is shown of a claim's or a cell's check."""
SourceKind = Literal["file", "page", "paper", "sql", "code", "tool"]

ET_AL = "et al."
"""The last of a source's authors, when the others are not known."""

RETRACTED = "RETRACTED"
"""The word beside a retracted paper, wherever it is named."""

PUBLICATION_DETAILS = ("key", "entry_type", "volume", "issue", "pages", "publisher")
"""The fields of a `Source` that only a bibliography or a service can give."""

PLAN = "plan"
"""The `tool` of a step that shows the model's plan."""
UNUSABLE = "unusable_reply"
"""The `tool` of a step whose reply named no tool, and of an action that must not run."""

DATABASE = "/database"
"""The database's name among the names of files, none of which starts with a slash.

Each of several database files is called this, then a slash and its alias.
"""

_REPR_CHARS = 160
_RECORD_NAME = re.compile(r"(.+\.\w+)#([\w-]+)", re.DOTALL)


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
    """Evidence that a tool returned. A detail that is not known is empty or `None`."""

    number: int = 0
    """The `n` that the model cites it by, as `[n]`; 0 outside a question."""
    kind: SourceKind
    """Where it came from. `tool` is a tool of your own."""
    locator: str
    """A path within the workspace (`file#label` for a record), a URL, or what was run."""
    page: int | None = None
    title: str = ""
    text: str
    """The part that the model was shown."""
    authors: tuple[str, ...] = ()
    """The last is `et al.` when there are others that are not known."""
    year: int | None = None
    venue: str = ""
    volume: str = ""
    issue: str = ""
    pages: str = ""
    """Its pages in the journal or book, such as "101-109"."""
    publisher: str = ""
    key: str = ""
    """Its citation key in your own bibliography."""
    entry_type: str = ""
    """Its type as BibTeX names it, such as `article` or `inproceedings`."""
    doi: str = ""
    pmid: str = ""
    """Its PubMed id."""
    retracted: bool | None = None
    """Whether the paper is retracted, by the `retractions` list, OpenAlex, PubMed or its own
    record; `None` if nothing could be checked."""
    ocr: bool = False
    """Whether the text was recognised in a scan, so that a digit may be wrong."""
    picture: bool = False
    """Whether the model saw it as a picture. It then has no `text` to check a claim against."""
    unseen: bool = False
    """Whether it is a picture that the model asked for, but could not be shown."""


def format_now() -> str:
    """The present time, as `Answer.finished_at` has it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def make_item_name(file: str, label: str) -> str:
    """The name of one record of an export."""
    return f"{file}#{label}"


def split_item_name(name: str) -> tuple[str, str]:
    """Split a record's name into its file and its label. A file's own label is empty."""
    found = _RECORD_NAME.fullmatch(name) if "#" in name else None
    return (found[1], found[2]) if found else (name, "")


def is_record(source: Source) -> bool:
    """Whether a source is a record of an export, so that the paper's full text was not read."""
    return source.kind == "file" and bool(split_item_name(source.locator)[1])


def format_page(source: Source) -> str:
    """What follows a source's name in a reference: ", p. 4", ", p. 4 (OCR)" or nothing."""
    page = "" if source.page is None else f", p. {source.page}"
    return page + format_reading(source)


def format_retraction(source: Source) -> str:
    """What follows the name of a retracted paper: " (RETRACTED)", or else nothing."""
    return f" ({RETRACTED})" if source.retracted else ""


def format_reading(source: Source) -> str:
    """How a source was read, if not as plain text: " (OCR)", " (seen in a picture)" and so on."""
    ways = {
        "abstract only": is_record(source),
        "OCR": source.ocr,
        "seen in a picture": source.picture,
        "picture not seen": source.unseen,
    }
    return "".join(f" ({way})" for way, applies in ways.items() if applies)


@dataclass(frozen=True, kw_only=True)
class Step:
    """One tool call, or one reply of the model that could not be used."""

    tool: str
    """The tool's name, `plan` for a plan, or `unusable_reply` when the reply named none."""
    args: Mapping[str, Any]
    """The call's arguments, as a read-only dict."""
    observation: str
    """What the model was told in return."""
    failed: bool = False
    fault: Fault | None = None
    """What went wrong: `format` (an unreadable reply or an unknown tool), `arguments` (they did
    not fit), `tool` (its error), `loop` (a repeated call) or `evidence` (an answer sent back)."""
    seconds: float = 0.0
    from_code: bool = False
    """Whether the model's code made the call. It then comes before that code's own step."""
    thought: str = ""
    """The reasoning that the model wrote before the call. Of a reply's calls, the first has it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "args", _FrozenDict(self.args))


@dataclass(frozen=True, kw_only=True)
class Check:
    """One claim in an answer, and whether it was found in the sources."""

    kind: Literal["number", "quote", "citation", "link", "statement"]
    text: str
    """The claim as the answer wrote it."""
    supported: bool
    """Whether it was found or derived. That does not prove it true."""
    source: Source | None = None
    """The source where it was found, or that a citation names."""
    start: int = 0
    """Where `text` begins in the answer's text."""
    verdict: Verdict = "not_found"
    """`derived`: it follows from other figures in its sentence. `contradicted`: the source says
    otherwise. `not_checked`: code cannot tell. `seen`: nor can it, as it rests on a picture."""
    reason: str = ""
    """Why it is not supported, in a few words, where the verdict does not say."""

    def __post_init__(self) -> None:
        if self.verdict in UNCHECKED:
            object.__setattr__(self, "supported", False)
        elif self.supported != (self.verdict in SUPPORTING):
            object.__setattr__(self, "verdict", "found" if self.supported else "not_found")

    @property
    def flagged(self) -> bool:
        """Whether the check failed. One that could not be made is neither supported nor flagged."""
        return not self.supported and self.verdict not in UNCHECKED

    @property
    def state(self) -> State:
        """`supported`, `flagged` or `not checked`."""
        return "supported" if self.supported else "flagged" if self.flagged else "not checked"


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The number of the model's replies, with their total tokens and cost.

    A count is NaN where an outside agent did not show it.
    """

    requests: float = 0
    input_tokens: float = 0
    output_tokens: float = 0
    cost: float | None = None
    """In US dollars; `None` when the model's price is not known."""

    @property
    def tokens(self) -> float:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens


UNSEEN = Usage(requests=math.nan, input_tokens=math.nan, output_tokens=math.nan)
"""The usage of an outside agent that was not seen to ask a model."""


@dataclass(frozen=True, kw_only=True)
class FileVersion:
    """One state of a file of the user's."""

    copy: str = ""
    """The path of its copy in `Origin.kept`; empty if there is none."""
    stamp: str = ""
    """The file's size and times."""


@dataclass(frozen=True, kw_only=True)
class NotebookCell:
    """Code or a query that ran, with all that it ran on. Copies are paths in `Origin.kept`."""

    language: Literal["python", "sql"] = "python"
    code: str
    digest: str = ""
    """A hash of its output, which was cut to `max_chars`; empty if that is not known."""
    max_chars: int = 0
    failed: bool = False
    stopped_after: float = 0.0
    """The seconds after which it was interrupted, if it was."""
    crashed: bool = False
    """Whether it ended its kernel."""
    kernel: int = 0
    """The id of its kernel, which is also the seed of that kernel's random numbers."""
    files: Mapping[str, FileVersion] = field(default_factory=dict)
    """The files that were handed in, and the others that it read."""
    frames: Mapping[str, str] = field(default_factory=dict)
    """Copies of the attached DataFrames that were loaded just before it."""
    outputs: Mapping[str, str] = field(default_factory=dict)
    """Copies of the working folder's files that its kernel's earlier code did not write."""
    figures: Sequence[str] = ()
    """Copies of the pictures that it made."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an answer's files and database were. It plays no part in comparing answers."""

    workspace: str = field(default="", compare=False)
    inputs: str = field(default="", compare=False)
    """A folder of the files that were handed in, as they were then."""
    database: str = field(default="", compare=False)
    """A path, a URL with its password masked, or JSON of several files' paths."""
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """Those of the settings that its notebook needs."""
    kept: str = field(default="", compare=False)
    """The folder of its copies of files."""
    files: Mapping[str, FileVersion] = field(default_factory=dict, compare=False)
    """The versions of the files, and of the `DATABASE`, that it read or cites."""
    cells: tuple[NotebookCell, ...] = field(default=(), compare=False)
    earlier_cells: tuple[NotebookCell, ...] = field(default=(), compare=False, repr=False)
    """The code that earlier turns ran in its kernel. It is stored only with those turns."""
    frames: tuple[str, ...] = field(default=(), compare=False)
    """From a release with no `cells`: the names of the attached DataFrames."""
    earlier_steps: tuple[Step, ...] = field(default=(), compare=False)
    """From a release with no `cells`: the steps of earlier turns that its code may rely on."""
    versions: Mapping[str, str] | None = field(default=None, compare=False)
    """In a study, the version of each file, table and tool that the run used. None if unknown."""
    replaced_usage: Usage = field(default=Usage(), compare=False)
    """What was spent on the runs that this one replaced, because their data had changed."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Answer:
    """The result of one question, with its evidence and steps. `str(answer)` is its text."""

    question: str
    text: str
    """The answer. It may be empty unless the status is `answered`."""
    status: Status
    """How the question ended."""
    value: Any = field(default=None, hash=False)
    """The answer as the type that `output` asked for; otherwise `None`."""
    error: str | None = None
    """Why the status is not `answered`; otherwise `None`."""
    steps: tuple[Step, ...] = ()
    steps_seen: bool = True
    """False for an outside agent whose work could not be watched, so that `steps` says nothing."""
    sources: tuple[Source, ...] = ()
    """What the tools returned for this question, and earlier sources that its checks rely on."""
    checks: tuple[Check, ...] = ()
    """One for each number, quotation, citation and link, and each sentence that a judge read."""
    artifacts: tuple[Path, ...] = ()
    """Its own copies of the files, figures included, that the tools wrote."""
    usage: Usage = Usage()
    repairs: float = 0
    """How many of the model's replies had to be corrected or asked for again."""
    seconds: float = 0.0
    finished_at: str = field(default="", compare=False)
    """When it was made, in UTC, as "2026-01-31T09:30:00+00:00". Empty from an earlier release."""
    style: str = ""
    model: str = ""
    origin: Origin = field(default_factory=Origin)
    """Private: where its files and database were."""

    @property
    def step_count(self) -> float:
        """The number of steps, or NaN if they were not seen."""
        return len(self.steps) if self.steps_seen else math.nan

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        text = self.text or self.error or ""
        shown = text if len(text) <= _REPR_CHARS else f"{text[:_REPR_CHARS]}…"
        # A judge leaves most sentences unchecked, which would hide the figures that are.
        counts = Counter(c.state for c in self.checks if c.flagged or c.kind != "statement")
        note = "".join(f", {counts[s]} {s}" for s in ("flagged", "not checked") if counts[s])
        return f"<Answer {self.status}{note}: {shown!r}>"

    def to_markdown(self) -> str:
        """Return the text with its references, and the claims that are flagged or not checked."""
        from research_assistant.display.references import to_markdown

        return to_markdown(self)

    def to_bibtex(self) -> str:
        """Return BibTeX entries for the papers among the sources."""
        from research_assistant.display.bibtex import to_bibtex

        return to_bibtex(self.sources)

    def save(self, path: str | PathLike[str], csl: str | PathLike[str] | None = None) -> Path:
        """Write it as `.md`, `.html`, `.docx`, `.tex` or `.ipynb`, and return the path.

        `csl` is a citation style for the first three: a name, such as "apa", or a `.csl` file.
        """
        from research_assistant.display.saving import save_answer

        return save_answer(self, Path(path), csl)

    def _repr_html_(self) -> str:
        from research_assistant.display.answer import render_answer

        return render_answer(self)


def revise_sources(answer: Answer, revise: Callable[[Source], Source] | None) -> Answer:
    """The answer with each source revised, those of its checks too."""
    if not (revise and answer.sources):
        return answer
    checks = (replace(c, source=revise(c.source)) if c.source else c for c in answer.checks)
    return replace(answer, sources=tuple(map(revise, answer.sources)), checks=tuple(checks))
