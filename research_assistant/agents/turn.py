"""A turn: the state of one question, from what was asked to its steps, sources and cost so far."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate

from research_assistant.agents.briefing import Briefing
from research_assistant.agents.decisions import Decision
from research_assistant.agents.output import OutputType
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.thoughts import read_thought
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Style
from research_assistant.agents.traffic import Traffic
from research_assistant.deadline import Deadline
from research_assistant.events import Event, Listener, ignore
from research_assistant.evidence.ledger import Ledger
from research_assistant.models.model import Model
from research_assistant.redaction import redact
from research_assistant.results import (
    PLAN,
    UNUSABLE,
    Answer,
    Source,
    Status,
    Step,
    Usage,
    Verdict,
    format_now,
)
from research_assistant.tools.base import Outcome, ResearchTool, ToolResult
from research_assistant.tools.journal import Journal


@dataclass(frozen=True)
class TurnInput:
    """A question, with all that holds for it alone. The executor takes one as its input."""

    question: str
    style: str | None = None
    files: Sequence[str] = ()
    output: OutputType | None = None
    """The type that the answer must have."""
    form: str = ""
    """A grammar's expression for the answer of a style with no tools."""
    prompt: ChatPromptTemplate | None = None
    """A prompt in place of the agent's own."""
    passages: tuple[Source, ...] = ()
    """Sources that are shown with the question."""
    max_cost: float | None = None
    """What is left of a budget that several questions share."""
    listener: Listener | None = None
    streaming: bool = False
    """Whether the listener gets the answer's tokens."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that a turn may take. None is no limit."""

    steps: int | None = None
    seconds: float | None = None
    cost: float | None = None
    asks_for_best_answer: bool = True
    """Whether the model is asked for one when the steps run out."""


@dataclass(kw_only=True)
class Turn:
    """The state of one question."""

    # What it starts with.
    input: TurnInput
    model: Model
    style: Style
    """The agent's style, or the copy of it that keeps state for this question."""
    toolbox: Toolbox
    tools: dict[str, ResearchTool] = field(default_factory=dict)
    limits: Limits = Limits()
    deadline: Deadline = field(default_factory=Deadline.current)
    listener: Listener = ignore
    ledger: Ledger = field(default_factory=Ledger)
    """The sources of the conversation's earlier turns."""
    traffic: Traffic = field(default_factory=Traffic)
    journal: Journal | None = None
    briefing: Briefing = field(default_factory=Briefing)
    streams: bool = False
    """Whether an answer's tokens are sent as they come. One that may be sent back is held."""
    started: float = field(default_factory=time.monotonic)

    # What has happened so far.
    steps: list[Step] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    """Each step's."""
    sources: list[Source] = field(default_factory=list)
    seen: set[int] = field(default_factory=set)
    """The numbers of the pictures that a request has carried to the model."""
    refused: set[int] = field(default_factory=set)
    """The numbers of those that the server would not take."""
    usage: Usage = field(default_factory=Usage)
    iterations: int = 0
    """The replies that count towards `max_steps`."""
    repairs: int = 0
    cut_offs: int = 0
    invalid_values: int = 0
    """How many answers have been sent back for not being of the `output` type."""
    last_reply: AIMessage | None = None
    has_streamed: bool = False
    """Whether the listener has had tokens of the last reply."""
    draft: Answer | None = None
    """An answer that was sent back, and that stands if no better one comes."""
    verdicts: dict[str, Verdict | None] = field(default_factory=dict)
    """The judge's, by sentence, so that a repaired answer pays only for its new ones."""

    # What comes next.
    guide: Iterator[Decision] | None = None
    """The decisions of a small model's guide, for as long as it leads."""
    first_tools: tuple[str, ...] = ()
    """Until a call has succeeded, the model must call one of these."""
    must_answer: bool = False
    direct_result: str | None = None
    """The result of a tool with `return_direct`, which is the answer."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started - self.deadline.paused_seconds

    def add_source(self, source: Source) -> Source:
        """Keep a source, and return it with the number that it is cited by."""
        numbered = self.ledger.number_source(source, self.sources)
        if numbered not in self.sources:
            self.sources.append(numbered)
        return numbered

    def read_thought(self, reply: AIMessage, reading: Reading) -> str:
        """The reasoning in a reply, with keys and passwords masked."""
        known = (secret for tool in self.tools.values() for secret in tool.context.secrets)
        return redact(read_thought(reply, reading), {*self.model.secrets, *known})

    def add_step(self, call: Call, outcome: Outcome, thought: str = "") -> Step:
        """Keep a call's result, and report it. A call that only repeats one is marked as a loop."""
        if self.journal:
            self.journal.note_result(self.tools.get(call.tool), call.args, outcome)
        self.traffic.note_result(call, outcome)
        sources = tuple(map(self.add_source, outcome.result.sources))
        result = replace(outcome.result, sources=sources)
        step = Step(
            tool=call.tool or UNUSABLE,
            args=call.args,
            observation=result.text,
            failed=result.failed,
            fault=outcome.fault,
            seconds=outcome.seconds,
            from_code=outcome.from_code,
            thought=thought,
        )
        can_loop = not (step.fault in ("format", "evidence") or step.from_code or step.tool == PLAN)
        earlier = ((each.tool, each.args, each.observation) for each in self.steps)
        # The same words may come with a new picture, or with one that was dropped for room.
        can_loop = can_loop and not any(source.picture for source in sources)
        if can_loop and (step.tool, step.args, step.observation) in earlier:
            step = replace(step, fault="loop")
        self.steps.append(step)
        self.results.append(result)
        self.listener(
            Event(kind="tool_end", tool=step.tool, args=step.args, text=step.observation, step=step)
        )
        return step

    def to_answer(self, status: Status, text: str = "", error: str | None = None) -> Answer:
        """The turn so far as an `Answer`, not yet checked."""
        return Answer(
            question=self.input.question,
            text=text,
            status=status,
            error=error,
            steps=tuple(self.steps),
            sources=tuple(
                replace(s, picture=False, unseen=True)
                if s.picture and s.number not in self.seen
                else s
                for s in self.sources
            ),
            artifacts=tuple(dict.fromkeys(path for r in self.results for path in r.artifacts)),
            usage=self.usage,
            repairs=self.repairs,
            seconds=self.seconds,
            finished_at=format_now(),
            style=self.style.name,
            model=self.model.name,
        )


class Stopped(Exception):
    """The turn ends here, unanswered, with this status and this reason."""

    def __init__(self, status: Status, error: str, text: str = "") -> None:
        super().__init__(error)
        self.status, self.error, self.text = status, error, text
