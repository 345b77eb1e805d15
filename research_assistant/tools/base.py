"""The base class of the five tools, with the context that they get and the result they give."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from langchain_core.tools import BaseTool
from pydantic import SkipValidation, ValidationError

from research_assistant.deadline import Deadline
from research_assistant.documents.rendering import Rendering
from research_assistant.errors import ResearchAssistantError
from research_assistant.events import Listener, ignore
from research_assistant.library.cache import ParseCache
from research_assistant.library.library import Library
from research_assistant.library.retractions import flag_source
from research_assistant.models.vision import Vision
from research_assistant.network import guard_tracing
from research_assistant.redaction import redact_all
from research_assistant.results import RETRACTED, Fault, Source, is_record
from research_assistant.tools.tables.calls import Call
from research_assistant.workspace import UserFiles, Workspace

_TITLE_CHARS = 120
_RETRACTION = f"\n{RETRACTED}: this paper was retracted. Say so wherever you use it."
_PICTURE_NOTE = (
    "It follows, for this question only. If you cannot see it, say so, and do not guess."
)

called_from_code: ContextVar[bool] = ContextVar("called_from_code", default=False)
"""Whether the present call was made by the model's Python code, which wants a `value`."""


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """The folders, limits and keys with which one conversation's tools work."""

    workspace: Workspace | None
    outputs: Path
    """The conversation's own folder, absolute. Whoever first writes to it creates it."""
    inputs: Path | None = None
    """The folder of the files that the user has handed in. It may not exist yet."""
    documents: ParseCache = field(default_factory=ParseCache)
    library: Library | None = None
    """The workspace's library, which knows the title and authors of each file."""
    retractions: Path | None = None
    without: tuple[str, ...] = ()
    """The built-in tools that are left out, which no hint may name."""
    timeout: float = 60.0
    max_chars: int = 8000
    """How much text one call may show the model."""
    compact: bool = False
    """Whether a search shows only a few sentences, for a model that is slow or small."""
    vision: Vision | None = None
    """The model's, if it is to be offered pictures."""
    offline: bool = False
    allow_hosts: tuple[str, ...] = ()
    listener: Listener = ignore
    saved_calls: dict[Path, Call] = field(default_factory=dict, repr=False, compare=False)
    """By its path, the call that reads each result that a query has saved."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Keys to redact from every result, as an error that quotes a URL often quotes its key.

    A tool that cuts a text must redact it first, as half a key would not be found.
    """
    owner: Any = field(default=None, repr=False, compare=False)
    """The arm that can make these tools again, for an outside agent that borrows them."""

    def flag(self, source: Source) -> Source:
        """The source, saying whether its paper is retracted."""
        return self.library.flag(source) if self.library else flag_source(source, self.retractions)

    @property
    def uploads(self) -> Workspace | None:
        """The files that were handed in, once there are any."""
        return Workspace(self.inputs) if self.inputs and self.inputs.is_dir() else None

    @property
    def user_files(self) -> UserFiles:
        """The handed-in files and the workspace as one view. Handed-in files come first."""
        own = self.workspace
        own = own and replace(own, hidden=own.hidden | {self.outputs})
        return UserFiles(tuple(filter(None, [self.uploads, own])))


class Table(NamedTuple):
    """The rows of a query, which code gets as a DataFrame."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]


@dataclass(frozen=True, kw_only=True)
class ToolResult:
    """The result of one tool call. The model sees each source, then the note."""

    sources: tuple[Source, ...] = ()
    """What an answer may rest on: passages, rows, output."""
    note: str = ""
    """What is not evidence: an error, how much was left out and how to get it."""
    failed: bool = False
    artifacts: tuple[Path, ...] = field(default=())
    value: Any = field(default=None, repr=False)
    """What code gets in place of the text, if anything: a `Table`, or plain JSON values."""
    picture: Rendering | None = None
    """What its source with `picture` looks like. It is never stored."""

    @classmethod
    def failure(cls, message: str) -> "ToolResult":
        return cls(note=f"Error: {message}", failed=True)

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [*map(_format_source, self.sources), self.note]))


class Observation(str):
    """A result's text that still has its picture, as a stock `AgentExecutor` keeps only text."""

    result: ToolResult


@dataclass(frozen=True)
class Outcome:
    """A call's result, with how the call went."""

    result: ToolResult
    fault: Fault | None = None
    seconds: float = 0.0
    from_code: bool = False


def _format_source(source: Source) -> str:
    number = f"[{source.number}]" if source.number else ""
    if source.kind in ("sql", "code", "tool"):
        return "\n".join(filter(None, [number, source.text]))
    place = f"{source.locator}, page {source.page}" if source.page else source.locator
    place += ", abstract only" if is_record(source) else ""
    place += ", read by OCR, so digits may be wrong" if source.ocr else ""
    place += ", as a picture" if source.picture else ""
    title = source.title
    if len(title) > _TITLE_CHARS:
        title = title[: _TITLE_CHARS - 1] + "…"
    heading = f"{title} ({place})" if title else place
    heading += _RETRACTION if source.retracted else ""
    return f"{number} {heading}\n{_PICTURE_NOTE if source.picture else source.text}".lstrip()


def describe_invalid(error: ValidationError) -> str:
    """Describe a validation error in one line that a model can act on."""
    return "; ".join(
        f"`{'.'.join(map(str, problem['loc']))}`: {problem['msg'].lower()}"
        for problem in error.errors()
    )


def _explain_arguments(error: Any) -> str:
    return ToolResult.failure(f"wrong arguments. {describe_invalid(error)}.").text


find_stand_in: ContextVar[Callable[["ResearchTool"], "ResearchTool"] | None] = ContextVar(
    "find_stand_in", default=None
)
"""In an outside agent's run, gives that run's own copy of a tool that an assistant has lent."""


class ResearchTool(BaseTool):
    """A LangChain tool that never raises, and whose `ToolMessage` carries a `ToolResult`."""

    context: SkipValidation[ToolContext]
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    handle_validation_error: Any = _explain_arguments

    @abstractmethod
    def work(self, *args: Any, **kwargs: Any) -> ToolResult:
        """Do the job before `Deadline.current()` expires; raise `ToolError` if it can't be done."""

    @property
    def time_limit(self) -> float:
        return self.context.timeout

    def has_effects(self, args: Mapping[str, Any]) -> bool:
        """Whether this call changes something that a later call may read."""
        return False

    def reserve(self, deadline: Deadline) -> None:
        """Wait for any resource shared with other conversations, before the call's clock starts."""

    def close(self) -> None:
        """Release what this conversation's tool holds."""

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with guard_tracing(self.context.offline, self.context.allow_hosts):
            return super().run(*args, **kwargs)

    async def arun(self, *args: Any, **kwargs: Any) -> Any:
        with guard_tracing(self.context.offline, self.context.allow_hosts):
            return await super().arun(*args, **kwargs)

    def _run(self, *args: Any, **kwargs: Any) -> tuple[str, ToolResult]:
        try:
            tool = find(self) if self.context.owner and (find := find_stand_in.get()) else self
            with Deadline.current().within(self.time_limit).apply():
                result = tool.work(*args, **kwargs)
        except ResearchAssistantError as error:
            result = ToolResult.failure(str(error))
        except Exception as error:
            result = ToolResult.failure(f"{type(error).__name__}: {error}")
        result = redact_all(result, self.context.secrets)
        if not result.picture:
            return result.text, result
        text = Observation(result.text)
        text.result = result
        return text, result
